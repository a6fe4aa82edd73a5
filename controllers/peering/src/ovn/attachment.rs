//! How a workload names its networks, and how kube-ovn names the annotations that go with each.

use std::{collections::BTreeMap, net::IpAddr};

use kube::ResourceExt;
use marline_api::foreign::{kube_ovn::Subnet, kubevirt::VirtualMachine};
use serde::Deserialize;

const NETWORKS: &str = "k8s.v1.cni.cncf.io/networks";
const DEFAULT_NETWORK: &str = "v1.multus-cni.io/default-network";
/// The provider of pods' first interface, to which no Multus network leads.
const PRIMARY: &str = "ovn";
const ROUTES: &str = ".kubernetes.io/routes";
const DEFAULT_ROUTE: &str = ".kubernetes.io/default_route";
const SWITCH: &str = ".kubernetes.io/logical_switch";
const ADDRESS: &str = ".kubernetes.io/ip_address";
const PRIMARY_ROUTER: &str = "ovn.kubernetes.io/logical_router";

pub type Annotations = BTreeMap<String, String>;

/// One interface of a workload.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Attachment {
    /// What its annotations begin with.
    pub provider: String,
    /// The name of the Subnet that it chose or was given, or else the provider that its Subnet has.
    pub network: String,
    pub default_route: DefaultRoute,
    /// Whether the workload learns of the routes in its annotation.
    pub takes_routes: bool,
}

/// Where a workload's default route leads, seen from one interface.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum DefaultRoute {
    Here,
    /// Into the cluster's network, as nothing else was asked for.
    Cluster,
    /// Somewhere else, by its own choice.
    Elsewhere,
    /// It is a machine that has no pod network.
    Nowhere,
}

/// The annotation from which the CNI plugin reads the routes of one interface.
pub fn routes_key(provider: &str) -> String {
    format!("{provider}{ROUTES}")
}

/// The addresses that a workload has asked for on an interface, or that kube-ovn has given it.
pub fn addresses(annotations: &Annotations, provider: &str) -> impl Iterator<Item = IpAddr> {
    let given = annotations.get(&format!("{provider}{ADDRESS}")).into_iter();
    given.flat_map(|given| given.split(',')).filter_map(|one| one.parse().ok())
}

pub fn is_primary(provider: &str) -> bool {
    provider.is_empty() || provider == PRIMARY
}

/// Whether a Subnet with this provider is a switch in OVN, and not only a pool of addresses.
pub fn is_ovns(provider: &str) -> bool {
    is_primary(provider) || provider.split('.').skip(2).eq([PRIMARY])
}

/// The values of [`Attachment::network`] that can mean a Subnet. Unrelated subnets share the primary provider.
pub fn networks_of(subnet: &Subnet) -> Vec<String> {
    let provider = Some(subnet.spec.provider.clone()).filter(|provider| !is_primary(provider));
    provider.into_iter().chain([subnet.name_any()]).collect()
}

/// The provider whose routes an annotation holds.
pub fn provider_of_routes(key: &str) -> Option<&str> {
    key.strip_suffix(ROUTES)
}

/// Whether the planner reads this annotation of a workload.
pub fn is_relevant(key: &str) -> bool {
    [NETWORKS, DEFAULT_NETWORK, PRIMARY_ROUTER].contains(&key)
        || ["/routes", SWITCH, DEFAULT_ROUTE, ADDRESS].iter().any(|suffix| key.ends_with(suffix))
}

/// A network, as Multus is asked for it.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Selection {
    name: String,
    namespace: String,
    interface: String,
    #[serde(rename = "default-route")]
    default_route: Option<Vec<String>>,
    #[serde(skip)]
    is_first: bool,
    #[serde(skip)]
    hides_routes: bool,
}

impl Selection {
    /// From `[namespace/]name[@interface]`.
    fn of(text: &str) -> Self {
        let (network, interface) = text.trim().split_once('@').unwrap_or((text.trim(), ""));
        let (namespace, name) = network.split_once('/').unwrap_or(("", network));
        Self {
            name: name.into(),
            namespace: namespace.into(),
            interface: interface.into(),
            ..Self::default()
        }
    }

    fn provider(&self, own_namespace: &str) -> String {
        match (&*self.name, &*self.namespace) {
            ("", _) => PRIMARY.into(),
            (name, "") => format!("{name}.{own_namespace}.{PRIMARY}"),
            (name, namespace) => format!("{name}.{namespace}.{PRIMARY}"),
        }
    }
}

/// The interfaces of a pod. That of a virtual machine has none: the machine stands for it.
pub fn of_pod(
    namespace: &str,
    labels: &BTreeMap<String, String>,
    annotations: &Annotations,
) -> Vec<Attachment> {
    if labels.get("kubevirt.io").is_some_and(|role| role == "virt-launcher") {
        return Vec::new();
    }
    let listed = |key: &str| match annotations.get(key).filter(|text| !text.trim().is_empty()) {
        Some(text) => {
            serde_json::from_str(text).unwrap_or_else(|_| text.split(',').map(Selection::of).collect())
        }
        None => Vec::<Selection>::new(),
    };
    let first = Selection { is_first: true, ..listed(DEFAULT_NETWORK).pop().unwrap_or_default() };
    resolve(namespace, annotations, &[first].into_iter().chain(listed(NETWORKS)).collect::<Vec<_>>())
}

/// The interfaces of a virtual machine.
pub fn of_machine(machine: &VirtualMachine) -> Vec<Attachment> {
    let spec = &machine.spec.template.spec;
    let interfaces = || spec.domain.iter().flat_map(|domain| &domain.devices.interfaces);
    let selections = spec.networks.iter().map(|network| {
        // Only the bridge binding, which is the default, has a DHCP server that passes routes on.
        let mut keys = interfaces().filter(|it| it.name == network.name).flat_map(|it| it.other.keys());
        let bindings = ["binding", "masquerade", "sriov", "macvtap", "passt", "passtBinding", "slirp"];
        Selection {
            is_first: network.multus.as_ref().is_none_or(|multus| multus.default),
            hides_routes: keys.any(|key| bindings.contains(&key.as_str())),
            ..network.multus.as_ref().map(|multus| Selection::of(&multus.network_name)).unwrap_or_default()
        }
    });
    let namespace = machine.metadata.namespace.as_deref().unwrap_or_default();
    resolve(namespace, template(machine), &selections.collect::<Vec<_>>())
}

/// The annotations that a machine's next instance gets.
pub fn template(machine: &VirtualMachine) -> &Annotations {
    const NONE: &Annotations = &Annotations::new();
    machine.spec.template.metadata.as_ref().and_then(|metadata| metadata.annotations.as_ref()).unwrap_or(NONE)
}

fn resolve(namespace: &str, annotations: &Annotations, selections: &[Selection]) -> Vec<Attachment> {
    let networks: Vec<_> = selections.iter().map(|selection| selection.provider(namespace)).collect();
    let providers = selections.iter().zip(&networks).map(|(selection, network)| {
        // Each of two interfaces on one network has annotations of its own.
        let is_repeated = networks.iter().filter(|other| *other == network).count() > 1;
        let interface = Some(&selection.interface).filter(|it| is_repeated && !it.is_empty());
        interface.map_or_else(|| network.clone(), |interface| format!("{network}.{interface}"))
    });
    let providers: Vec<_> = providers.collect();
    let wish = |at: usize| {
        let annotated = annotations.get(&format!("{}{DEFAULT_ROUTE}", providers[at]));
        selections[at].default_route.as_ref().map(|_| true).or(annotated.and_then(|it| it.parse().ok()))
    };
    let chosen = (0..selections.len()).find(|at| wish(*at) == Some(true));
    let first = selections.iter().position(|it| it.is_first).filter(|at| wish(*at) != Some(false));

    let mut attachments = Vec::<Attachment>::new();
    for (at, (provider, network)) in providers.iter().zip(networks).enumerate() {
        let subnet = annotations.get(&format!("{provider}{SWITCH}")).filter(|name| !name.is_empty());
        let is_in_the_cluster = is_primary(provider)
            && (subnet.is_none()
                || annotations.get(PRIMARY_ROUTER).is_some_and(|it| it == super::DEFAULT_VPC));
        let network = subnet.cloned().unwrap_or(network);
        // Two interfaces on one subnet cannot both have its routes.
        if is_in_the_cluster || attachments.iter().any(|earlier| earlier.network == network) {
            continue;
        }
        let default_route = match (chosen, first) {
            _ if chosen.or(first) == Some(at) => DefaultRoute::Here,
            _ if chosen.is_some() || wish(at) == Some(false) => DefaultRoute::Elsewhere,
            (_, Some(_)) => DefaultRoute::Cluster,
            (_, None) => DefaultRoute::Nowhere,
        };
        let takes_routes = !selections[at].hides_routes;
        attachments.push(Attachment { provider: provider.clone(), network, default_route, takes_routes });
    }
    attachments
}

#[cfg(test)]
mod tests {
    use super::{DefaultRoute::*, *};

    #[test]
    fn each_way_of_attaching_a_pod_is_read() {
        let (a, b) = ("a.own.ovn", "b.other.ovn");
        let both = |first, second| vec![(a, a, first), (b, b, second)];
        let switch = |provider| format!("{provider}{SWITCH}");
        for (annotations, expected) in [
            (vec![(NETWORKS, "a@eth1, other/b")], both(Cluster, Cluster)),
            (
                vec![(NETWORKS, r#"[{"name": "a", "ips": []}, {"name": "b", "namespace": "other"}]"#)],
                both(Cluster, Cluster),
            ),
            (vec![(DEFAULT_NETWORK, "own/a"), (NETWORKS, "other/b")], both(Here, Cluster)),
            (
                vec![(
                    NETWORKS,
                    r#"[{"name": "a"}, {"name": "b", "namespace": "other", "default-route": ["10.0.0.1"]}]"#,
                )],
                both(Elsewhere, Here),
            ),
            (
                vec![(NETWORKS, "a, other/b"), ("a.own.ovn.kubernetes.io/default_route", "true")],
                both(Here, Elsewhere),
            ),
            (vec![(NETWORKS, "a"), (&switch(a), "chosen")], vec![(a, "chosen", Cluster)]),
            (
                vec![(NETWORKS, "a@net1, a@net2"), (&switch("a.own.ovn.net2"), "second")],
                vec![("a.own.ovn.net1", a, Cluster), ("a.own.ovn.net2", "second", Cluster)],
            ),
            (vec![(&switch("ovn"), "apps")], vec![("ovn", "apps", Here)]),
            (vec![(&switch("ovn"), "ovn-default"), (PRIMARY_ROUTER, "ovn-cluster")], vec![]),
        ] {
            let annotations =
                annotations.iter().map(|(key, value)| ((*key).into(), (*value).into())).collect();
            let found = of_pod("own", &BTreeMap::new(), &annotations);
            let found: Vec<_> =
                found.iter().map(|it| (&*it.provider, &*it.network, it.default_route)).collect();
            assert_eq!(found, expected, "{annotations:?}");
        }
    }
}
