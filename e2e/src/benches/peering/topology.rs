//! Hubs and spokes, in bulk.

use anyhow::Result;
use futures::{StreamExt, TryStreamExt, stream};
use serde_json::{Value, json};

use crate::rig::Cluster;

pub const TENANT: &str = "bench";
/// As many as the operator makes.
pub const AT_ONCE: usize = 16;

#[derive(Clone, Copy)]
pub struct Star<'a> {
    pub hub: &'a str,
    pub spokes: usize,
    pub subnets_each: usize,
    pub transit: bool,
}

impl Star<'_> {
    /// Its Vpcs, Subnets and VpcPeerings: one of the last for each VPC.
    fn objects(self) -> Vec<Value> {
        let Self { hub, spokes, subnets_each, transit } = self;
        let mut objects = vpc(hub, ["172.16.0.0/24".to_owned()]);
        let mut peers = Vec::new();
        for number in 0..spokes {
            let spoke = format!("{hub}s{number}");
            objects.extend(vpc(&spoke, (0..subnets_each).map(|subnet| format!("10.{number}.{subnet}.0/24"))));
            let (mut down, mut up) = (peer(&spoke), peer(hub));
            if transit {
                down["allowTransit"] = json!({ "gateway": "firewall", "destinations": ["0.0.0.0/0"] });
                up["transitTo"] = json!(["0.0.0.0/0"]);
            }
            peers.push(down);
            objects.push(peering(&spoke, &json!({ "vpcName": spoke, "peers": [up] })));
        }
        let gateways = json!([{ "name": "firewall", "addresses": ["172.16.0.10"] }]);
        objects.push(peering(hub, &json!({ "vpcName": hub, "peers": peers, "gateways": gateways })));
        objects
    }
}

/// Creates the stars, and returns how many VpcPeerings they have.
pub async fn create(cluster: &Cluster, stars: &[Star<'_>]) -> Result<usize> {
    cluster
        .apply_object(&json!({ "apiVersion": "v1", "kind": "Namespace", "metadata": { "name": TENANT } }))
        .await?;
    let objects: Vec<_> = stars.iter().flat_map(|star| star.objects()).collect();
    let applies = stream::iter(&objects).map(|object| cluster.apply_object(object));
    applies.buffer_unordered(AT_ONCE).try_collect::<()>().await?;
    Ok(stars.iter().map(|star| star.spokes + 1).sum())
}

pub fn peer(vpc: &str) -> Value {
    json!({ "tenantNamespace": TENANT, "vpcName": vpc })
}

pub fn peering(name: &str, spec: &Value) -> Value {
    let metadata = json!({ "namespace": TENANT, "name": name });
    json!({ "apiVersion": "marline.dev/v1alpha1", "kind": "VpcPeering", "metadata": metadata, "spec": spec })
}

fn vpc(name: &str, cidrs: impl IntoIterator<Item = String>) -> Vec<Value> {
    let object = |kind, metadata, spec| json!({ "apiVersion": "kubeovn.io/v1", "kind": kind, "metadata": metadata, "spec": spec });
    let subnets = cidrs.into_iter().enumerate().map(|(number, cidr)| {
        let subnet = format!("{name}n{number}");
        let spec = json!({
            "vpc": name, "cidrBlock": cidr, "gateway": cidr.replace("0/24", "1"),
            "provider": format!("{subnet}.{TENANT}.ovn"), "private": true,
        });
        object("Subnet", json!({ "name": subnet }), spec)
    });
    let metadata = json!({ "name": name, "labels": { "marline.dev/tenant": TENANT } });
    subnets.chain([object("Vpc", metadata, json!({}))]).collect()
}
