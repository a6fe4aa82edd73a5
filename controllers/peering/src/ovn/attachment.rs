//! How a workload names its Multus networks, and how kube-ovn names the annotations that go with each.

use std::{
    collections::{BTreeMap, BTreeSet},
    net::IpAddr,
};

use marline_api::foreign::kubevirt::VirtualMachine;
use serde::Deserialize;

const NETWORKS: &str = "k8s.v1.cni.cncf.io/networks";
const ROUTES: &str = ".kubernetes.io/routes";
const DEFAULT_ROUTE: &str = ".kubernetes.io/default_route";
const SWITCH: &str = ".kubernetes.io/logical_switch";

pub type Annotations = BTreeMap<String, String>;

/// The annotation from which the CNI plugin reads the routes of one interface.
pub fn routes_key(provider: &str) -> String {
    format!("{provider}{ROUTES}")
}

/// The subnet that a workload chose among several of one provider.
pub fn chosen_subnet<'a>(annotations: &'a Annotations, provider: &str) -> Option<&'a str> {
    annotations.get(&format!("{provider}{SWITCH}")).map(String::as_str)
}

/// Whether kube-ovn has given a pod this address on a provider's network.
pub fn has_address(annotations: &Annotations, provider: &str, address: IpAddr) -> bool {
    let given = annotations.get(&format!("{provider}.kubernetes.io/ip_address"));
    given.is_some_and(|given| given.split(',').any(|one| one.parse() == Ok(address)))
}

/// Whether a pod's default route leads into a provider's network.
pub fn is_default_route(annotations: &Annotations, provider: &str) -> bool {
    annotations.get(&format!("{provider}{DEFAULT_ROUTE}")).is_some_and(|value| value == "true")
}

/// Whether a provider is that of pods' first interface, to which no Multus network leads.
pub fn is_primary(provider: &str) -> bool {
    provider.is_empty() || provider == "ovn"
}

/// The provider whose routes an annotation holds.
pub fn provider_of_routes(key: &str) -> Option<&str> {
    key.strip_suffix(ROUTES)
}

/// Whether the planner reads this annotation of a workload.
pub fn is_relevant(key: &str) -> bool {
    key == NETWORKS || key.ends_with("/routes") || key.ends_with(SWITCH) || key.ends_with(DEFAULT_ROUTE)
}

/// The providers of a pod's networks. The pod of a virtual machine has none: the machine stands for it.
pub fn of_pod(
    namespace: &str,
    labels: &BTreeMap<String, String>,
    annotations: &Annotations,
) -> BTreeSet<String> {
    #[derive(Deserialize)]
    struct Selection {
        name: String,
        #[serde(default)]
        namespace: String,
    }

    let is_launcher = labels.get("kubevirt.io").is_some_and(|role| role == "virt-launcher");
    let Some(networks) = annotations.get(NETWORKS).filter(|_| !is_launcher) else { return BTreeSet::new() };
    match serde_json::from_str::<Vec<Selection>>(networks) {
        Ok(selections) => selections
            .iter()
            .map(|network| match &*network.namespace {
                "" => provider(namespace, &network.name),
                elsewhere => provider(elsewhere, &network.name),
            })
            .collect(),
        Err(_) => networks.split(',').map(|network| provider(namespace, network)).collect(),
    }
}

/// The providers of a virtual machine's networks.
pub fn of_machine(machine: &VirtualMachine) -> BTreeSet<String> {
    let namespace = machine.metadata.namespace.as_deref().unwrap_or_default();
    let networks = machine.spec.template.spec.networks.iter().filter_map(|network| network.multus.as_ref());
    networks.map(|multus| provider(namespace, &multus.network_name)).collect()
}

/// The provider of `[namespace/]name[@interface]`.
fn provider(namespace: &str, network: &str) -> String {
    let network = network.split('@').next().unwrap_or_default().trim();
    let (namespace, name) = network.split_once('/').unwrap_or((namespace, network));
    format!("{name}.{namespace}.ovn")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_of_multus_notations_are_read() {
        for networks in
            ["a@eth1, other/b", r#"[{"name": "a", "ips": []}, {"name": "b", "namespace": "other"}]"#]
        {
            let providers = of_pod("own", &BTreeMap::new(), &[(NETWORKS.into(), networks.into())].into());
            assert_eq!(Vec::from_iter(providers), ["a.own.ovn", "b.other.ovn"], "{networks}");
        }
    }
}
