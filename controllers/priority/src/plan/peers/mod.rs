//! Where the network policies of some namespaces allow traffic to or from.
//!
//! Only policies that apply to those namespaces are read, so nobody is promoted by a policy of their own.

mod cilium;
pub mod kubernetes;

use kube::{Resource, ResourceExt};
use marline_kit::Key;

use super::{Namespace, Observed, scope::Scope};
use crate::cilium::Cilium;

/// Each peer, with the policy that names it, such as `NetworkPolicy payments/allow-ledger`.
pub(super) fn of(origins: &[&Namespace], observed: &Observed) -> Vec<(String, Scope)> {
    let cluster = Cilium::of(observed).cluster_name();
    let reader = cilium::Reader { cluster: cluster.as_deref().unwrap_or("default") };
    let mut peers = Vec::new();
    for origin in origins.iter().map(|namespace| namespace.name_any()) {
        for policy in observed.network_policies.in_namespace(&origin) {
            peers.extend(via(&*policy, kubernetes::of(&policy)));
        }
        for policy in observed.cilium_policies.in_namespace(&origin) {
            peers.extend(via(&*policy, reader.namespaced(&policy)));
        }
    }
    for policy in observed.clusterwide_policies.list() {
        peers.extend(via(&*policy, reader.clusterwide(&policy, origins)));
    }
    peers
}

fn via<K: Resource<DynamicType = ()>>(
    policy: &K,
    scopes: Vec<Scope>,
) -> impl Iterator<Item = (String, Scope)> {
    std::iter::repeat(format!("{} {}", K::kind(&()), Key::of(policy))).zip(scopes)
}
