//! Whose a VPC is, and what its tenant may call it and its subnets.

use std::collections::BTreeMap;

use kube::ResourceExt;
use marline_api::{
    foreign::kube_ovn::{Subnet, Vpc},
    peering::{Peer, Via, VpcPeering},
};
use marline_kit::Key;

use super::NamespaceMeta;
use crate::ovn::DEFAULT_VPC;

/// The namespace that owns a Vpc. The default VPC is nobody's, whatever its labels say.
pub fn tenant(vpc: &Vpc) -> Option<&str> {
    let is_default = vpc.status.default || vpc.metadata.name.as_deref() == Some(DEFAULT_VPC);
    let label =
        ["marline.dev/tenant", "cozystack.io/tenantName"].iter().find_map(|key| vpc.labels().get(*key));
    label.filter(|_| !is_default).map(String::as_str)
}

/// The names of a Vpc in its tenant's namespace, strongest first. `prefix` is Cozystack's release prefix.
pub fn aliases(vpc: &Vpc, prefix: &str) -> Vec<Key> {
    let Some(tenant) = tenant(vpc) else { return Vec::new() };
    let release = vpc.labels().get("cozystack.io/vpcName").map(String::as_str);
    let short = release.filter(|_| !prefix.is_empty()).and_then(|release| release.strip_prefix(prefix));
    let names = [vpc.metadata.name.as_deref(), release, short];
    names.into_iter().flatten().map(|name| Key::namespaced(tenant, name)).collect()
}

/// The name that a tenant knows a Vpc by, if it has a tenant.
pub fn vpc_name(vpc: &Vpc, prefix: &str) -> Option<Key> {
    aliases(vpc, prefix).pop()
}

/// The name that a tenant knows a subnet by.
pub fn subnet_name(subnet: &Subnet) -> &str {
    let label = subnet.labels().get("cozystack.io/subnetName");
    label.or(subnet.metadata.name.as_ref()).map_or("", String::as_str)
}

/// The VPC that an object speaks for.
pub fn declared(peering: &VpcPeering) -> Key {
    Key::namespaced(peering.metadata.namespace.as_deref().unwrap_or_default(), &peering.spec.vpc_name)
}

/// The VPC that a peer names.
pub fn named(peer: &Peer) -> Key {
    Key::namespaced(&peer.tenant_namespace, &peer.vpc_name)
}

/// The hub that a peer is reached through.
pub fn hub(via: &Via) -> Key {
    Key::namespaced(&via.tenant_namespace, &via.vpc_name)
}

/// A namespace's labels, with the one that the API server gives to each.
pub fn labels(namespace: &NamespaceMeta) -> BTreeMap<String, String> {
    let mut labels = namespace.labels().clone();
    labels.insert("kubernetes.io/metadata.name".into(), namespace.name_any());
    labels
}
