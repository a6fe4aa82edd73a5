//! Cozystack's VirtualPrivateCloud, and the Vpc and Subnets that its chart makes of one.

use std::net::Ipv4Addr;

use kube::api::ObjectMeta;
use marline_api::foreign::kube_ovn::{LinkEnd, StaticRoute, Subnet, SubnetSpec, Vpc, VpcSpec};
use marline_kit::{Key, ShortHash};
use serde::Deserialize;

use crate::plan::interconnect::first_choice;

/// The `spec` of a VirtualPrivateCloud.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub struct VirtualPrivateCloud {
    subnets: Vec<Network>,
    peers: Vec<Peer>,
    routes: Vec<StaticRoute>,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Network {
    name: String,
    #[serde(default)]
    cidr: String,
    #[serde(default)]
    allow_subnets: Vec<String>,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Peer {
    tenant_namespace: String,
    vpc_name: String,
}

impl VirtualPrivateCloud {
    /// The objects that it becomes under this name. `prefix` is Cozystack's release prefix.
    pub fn objects(&self, name: &Key, prefix: &str) -> (Vpc, Vec<Subnet>) {
        let (id, tenant) = (vpc_id(name, prefix), name.namespace.clone().unwrap_or_default());
        let metadata = |own: &str, labels: &[(&str, &str)]| {
            let release = format!("{prefix}{}", name.name);
            let common = [("tenantName", &*tenant), ("vpcName", &release)];
            let labels = common
                .iter()
                .chain(labels)
                .map(|(key, value)| (format!("cozystack.io/{key}"), (*value).into()));
            ObjectMeta { name: Some(own.into()), labels: Some(labels.collect()), ..ObjectMeta::default() }
        };
        let subnets = self.subnets.iter().map(|network| {
            let own = format!("subnet-{}", digits(&format!("{tenant}/{id}/{}", network.name), 8));
            Subnet {
                metadata: metadata(&own, &[("vpcId", &id), ("subnetName", &network.name)]),
                spec: SubnetSpec {
                    vpc: id.clone(),
                    cidr_block: network.cidr.clone(),
                    provider: format!("{own}.{tenant}.ovn"),
                    private: true,
                    allow_subnets: network.allow_subnets.clone(),
                    ..SubnetSpec::default()
                },
                status: None,
            }
        });
        let spec = VpcSpec {
            namespaces: vec![tenant.clone()],
            vpc_peerings: self.peers(prefix).map(|(remote, _)| link(&id, remote)).collect(),
            static_routes: self.routes.clone(),
            ..VpcSpec::default()
        };
        (Vpc { metadata: metadata(&id, &[]), spec, ..Vpc::default() }, subnets.collect())
    }

    /// Its peers: the name of each one's Vpc, and what its tenant calls it.
    pub fn peers(&self, prefix: &str) -> impl Iterator<Item = (String, Key)> {
        let names = self.peers.iter().map(|peer| Key::namespaced(&peer.tenant_namespace, &peer.vpc_name));
        names.map(move |name| (vpc_id(&name, prefix), name))
    }
}

fn vpc_id(name: &Key, prefix: &str) -> String {
    format!(
        "vpc-{}",
        digits(&format!("{}/{prefix}{}", name.namespace.as_deref().unwrap_or_default(), name.name), 6)
    )
}

/// The first hex digits of a SHA-256.
fn digits(text: &str, count: usize) -> String {
    format!("{:.count$}", ShortHash::of(text).to_string())
}

/// The chart of Cozystack 1.6 writes the address without a mask.
fn link(own: &str, remote: String) -> LinkEnd {
    let (pair, host) = if own < &*remote { ([own, &remote], 1) } else { ([&*remote, own], 2) };
    let address = Ipv4Addr::from_bits(first_choice(pair).to_bits() + host);
    LinkEnd { remote_vpc: Some(remote), local_connect_ip: Some(address.to_string()), ..LinkEnd::default() }
}

#[cfg(test)]
mod tests {
    use kube::ResourceExt;

    use super::*;

    #[test]
    fn names_and_addresses_are_the_charts() {
        let spec = "{subnets: [{name: firewall, cidr: 10.0.0.0/27}], peers: [{tenantNamespace: tenant-acme, vpcName: spoke01}]}";
        let cloud: VirtualPrivateCloud = serde_saphyr::from_str(spec).unwrap();
        let (vpc, subnets) = cloud.objects(&Key::namespaced("tenant-acme", "hub"), "virtualprivatecloud-");
        assert_eq!((vpc.name_any(), subnets[0].name_any()), ("vpc-1aa801".into(), "subnet-1e9eabe5".into()));
        let link = serde_json::json!([{ "remoteVpc": "vpc-ab2587", "localConnectIP": "169.254.132.233" }]);
        assert_eq!(serde_json::json!(vpc.spec.vpc_peerings), link);
    }
}
