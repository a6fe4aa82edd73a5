//! Hubs and spokes, in bulk.

use anyhow::Result;
use futures::{StreamExt, TryStreamExt, stream};
use serde_json::{Value, json};

use crate::rig::{Cluster, KubeOvn, Upstream};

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
    fn objects(self, number: usize, neighbours: &[String]) -> Vec<Value> {
        let Self { hub, spokes, subnets_each, transit } = self;
        let mut objects = vpc(hub, [format!("172.16.{number}.0/24")]);
        let mut peers: Vec<_> = neighbours.iter().map(|name| peer(name)).collect();
        let gateways = json!([{ "name": "firewall", "addresses": [format!("172.16.{number}.10")] }]);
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
        objects.push(peering(hub, &json!({ "vpcName": hub, "peers": peers, "gateways": gateways })));
        objects
    }
}

/// Hubs in a chain, so that all VPCs are one connected group.
#[derive(Clone, Copy)]
pub struct Group {
    pub hubs: usize,
    pub spokes: usize,
}

impl Group {
    pub fn objects(self, transit: bool) -> Vec<Value> {
        let star = |number: usize| {
            let neighbours =
                (0..self.hubs).filter(|other| other.abs_diff(number) == 1).map(|other| format!("h{other}"));
            let star = Star { hub: &format!("h{number}"), spokes: self.spokes, subnets_each: 1, transit };
            star.objects(number, &neighbours.collect::<Vec<_>>())
        };
        (0..self.hubs).flat_map(star).collect()
    }

    /// A cluster that has it, and how many VpcPeerings that is.
    pub async fn start(self) -> Result<(Cluster, KubeOvn, usize)> {
        // The spokes use all of 10.0.0.0/8, and a Service network there would not be accepted.
        let cluster = Cluster::builder().api_server_arg("--service-cluster-ip-range=192.168.0.0/16");
        let cluster = cluster.upstream(Upstream::KubeOvn).start().await?;
        cluster.operator_kubeconfig().await?;
        cluster
            .apply_object(&json!({ "apiVersion": "v1", "kind": "Namespace", "metadata": { "name": TENANT } }))
            .await?;
        apply(&cluster, &self.objects(false)).await?;
        let kube_ovn = KubeOvn::status_only(&cluster).await?;
        Ok((cluster, kube_ovn, self.hubs * (self.spokes + 1)))
    }
}

/// Creates a star, and returns how many VpcPeerings it has.
pub async fn create(cluster: &Cluster, star: Star<'_>) -> Result<usize> {
    apply(cluster, &star.objects(0, &[])).await.map(|()| star.spokes + 1)
}

async fn apply(cluster: &Cluster, objects: &[Value]) -> Result<()> {
    stream::iter(objects)
        .map(|object| cluster.apply_object(object))
        .buffer_unordered(AT_ONCE)
        .try_collect()
        .await
}

pub fn peer(vpc: &str) -> Value {
    json!({ "tenantNamespace": TENANT, "vpcName": vpc })
}

pub fn peering(name: &str, spec: &Value) -> Value {
    let metadata = json!({ "namespace": TENANT, "name": name });
    json!({ "apiVersion": "marline.dev/v1alpha1", "kind": "VpcPeering", "metadata": metadata, "spec": spec })
}

pub fn vpc(name: &str, cidrs: impl IntoIterator<Item = String>) -> Vec<Value> {
    let object = |kind, metadata, spec| json!({ "apiVersion": "kubeovn.io/v1", "kind": kind, "metadata": metadata, "spec": spec });
    let subnets = cidrs.into_iter().enumerate().map(|(number, cidr)| {
        let subnet = format!("{name}n{number}");
        let spec = json!({
            "vpc": name, "cidrBlock": cidr, "gateway": cidr.replace("0/24", "1"), "excludeIps": [cidr.replace("0/24", "10")],
            "provider": format!("{subnet}.{TENANT}.ovn"), "private": true,
        });
        object("Subnet", json!({ "name": subnet }), spec)
    });
    let metadata = json!({ "name": name, "labels": { "marline.dev/tenant": TENANT } });
    subnets.chain([object("Vpc", metadata, json!({}))]).collect()
}
