//! The annotations that say which entries are ours. They are stored in clusters: keep reading every form.

use std::collections::{BTreeMap, BTreeSet};

use kube::{Resource, ResourceExt};
use marline_api::foreign::kube_ovn::{Subnet, Vpc};
use marline_kit::Owned;
use serde::{Deserialize, Serialize, de::DeserializeOwned};

const MARK: &str = "marline.dev/peering";
/// After a provider's name, on a pod or a VirtualMachine.
const ROUTES_MARK: &str = ".marline.dev/routes";

/// Our entries in a Vpc.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct VpcMark {
    /// This side's addresses toward each remote Vpc, in full, so that an erased list renumbers nothing.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub links: BTreeMap<String, String>,
    /// Those of them that were made by hand.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub adopted: BTreeSet<String>,
    #[serde(skip_serializing_if = "Owned::is_empty")]
    pub routes: Owned,
    #[serde(skip_serializing_if = "Owned::is_empty")]
    pub policies: Owned,
    /// Those of the policies that are on their way out: the first go with the next write, and so on.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub retiring: Vec<Owned>,
    /// The bytes that each peer's inbound rules take, so that rules that grow displace no others.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub rules: BTreeMap<String, usize>,
}

/// Our entries in a Subnet.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct SubnetMark {
    #[serde(skip_serializing_if = "Owned::is_empty")]
    pub allow: Owned,
    #[serde(skip_serializing_if = "Owned::is_empty")]
    pub acls: Owned,
}

/// The lists of a Vpc's spec in which marline has entries.
pub fn vpc_lists_in_use(vpc: &Vpc) -> impl Iterator<Item = &'static str> + use<> {
    let VpcMark { links, routes, policies, .. } = read(vpc);
    unless_empty([
        ("vpcPeerings", links.is_empty()),
        ("staticRoutes", routes.is_empty()),
        ("policyRoutes", policies.is_empty()),
    ])
}

/// The lists of a Subnet's spec in which marline has entries.
pub fn subnet_lists_in_use(subnet: &Subnet) -> impl Iterator<Item = &'static str> + use<> {
    let SubnetMark { allow, acls } = read(subnet);
    unless_empty([("allowSubnets", allow.is_empty()), ("acls", acls.is_empty())])
}

fn unless_empty<const N: usize>(lists: [(&'static str, bool); N]) -> impl Iterator<Item = &'static str> {
    lists.into_iter().filter(|(_, is_empty)| !is_empty).map(|(name, _)| name)
}

pub fn is_marked(object: &impl Resource) -> bool {
    text(object).is_some()
}

pub fn text(object: &impl Resource) -> Option<&String> {
    object.meta().annotations.as_ref()?.get(MARK)
}

/// A mark that does not parse claims nothing; the links that stand are then adopted again.
pub fn read<Mark: DeserializeOwned + Default>(object: &impl Resource) -> Mark {
    text(object).and_then(|text| serde_json::from_str(text).ok()).unwrap_or_default()
}

/// An empty mark is removed, so that nothing of ours stays behind.
pub fn write<Mark: Serialize + Default + PartialEq>(object: &mut impl Resource, mark: &Mark) {
    let text = serde_json::to_string(mark).ok().filter(|_| *mark != Mark::default());
    set(&mut object.meta_mut().annotations, MARK, text);
}

/// Sets or removes one annotation, and leaves an absent map absent.
pub fn set(annotations: &mut Option<BTreeMap<String, String>>, key: &str, value: Option<String>) {
    match (value, annotations.as_mut()) {
        (Some(value), _) => annotations.get_or_insert_default().insert(key.into(), value),
        (None, Some(annotations)) => annotations.remove(key),
        (None, None) => None,
    };
}

/// The key of the mark on a workload that was given routes for one provider.
pub fn routes_mark(provider: &str) -> String {
    format!("{provider}{ROUTES_MARK}")
}

/// The providers for which a workload was given routes.
pub fn marked_providers(workload: &impl Resource) -> impl Iterator<Item = &str> {
    workload.annotations().keys().filter_map(|key| key.strip_suffix(ROUTES_MARK))
}
