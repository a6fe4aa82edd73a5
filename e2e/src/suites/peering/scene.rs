//! A cluster with the four Cozystack VPCs, and short ways to declare and look.

use anyhow::{Context, Result};
use kube::{
    Api,
    api::{DeleteParams, Patch, PatchParams},
};
use marline_api::{
    foreign::kube_ovn::{Subnet, Vpc},
    peering::{VpcPeering, VpcPeeringStatus},
};
use serde_json::{Value, json};

use crate::rig::{Cluster, ClusterBuilder, KubeOvn, Operator, Ovn, Upstream, repo, wait_reason};

pub const HUB: &str = "vpc-1aa801";
pub const SPOKE01: &str = "vpc-ab2587";
pub const HUB_FIREWALL: &str = "subnet-1e9eabe5";
pub const HUB_INTERNAL: &str = "subnet-d428ec92";
pub const SPOKE01_APPS: &str = "subnet-10b34ed7";

pub struct Scene {
    pub cluster: Cluster,
    pub operator: Operator,
}

/// The namespace of a VPC in the fixtures.
fn tenant(vpc: &str) -> &'static str {
    if ["hub", "spoke01"].contains(&vpc) { "tenant-acme" } else { "tenant-globex" }
}

/// A `peers` entry, with further fields.
pub fn peer(vpc: &str, terms: &str) -> String {
    format!("{{tenantNamespace: {}, vpcName: {vpc}, {terms}}}", tenant(vpc))
}

/// The VpcPeering that is named after its VPC.
pub fn manifest(vpc: &str, spec: &str) -> String {
    let metadata = format!("{{name: {vpc}, namespace: {}}}", tenant(vpc));
    format!(
        "{{apiVersion: marline.dev/v1alpha1, kind: VpcPeering, metadata: {metadata}, spec: {{vpcName: {vpc}, {spec}}}}}"
    )
}

impl Scene {
    pub async fn start() -> Result<Self> {
        Self::on(Cluster::builder(), "cozystack-vpcs").await
    }

    pub async fn on(cluster: ClusterBuilder, fixture: &str) -> Result<Self> {
        let cluster = cluster.upstream(Upstream::KubeOvn).start().await?;
        cluster.apply_path(&repo(&format!("e2e/fixtures/{fixture}.yaml"))).await?;
        let operator = Operator::builder(&cluster).args(["--controllers=peering"]).start().await?;
        Ok(Self { cluster, operator })
    }

    pub async fn with_ovn(fixture: &str) -> Result<(Self, Ovn, KubeOvn)> {
        let (scene, ovn) = tokio::try_join!(Self::on(Cluster::builder(), fixture), Ovn::start())?;
        let kube_ovn = KubeOvn::start(&scene.cluster, &ovn).await?;
        Ok((scene, ovn, kube_ovn))
    }

    pub async fn all_ready(&self, vpcs: &[&str]) -> Result<()> {
        for vpc in vpcs {
            self.expect(vpc, "Established").await?;
        }
        Ok(())
    }

    /// Waits until these VPCs are Ready, and packets are treated accordingly.
    pub async fn established(&self, vpcs: &[&str], kube_ovn: &KubeOvn) -> Result<()> {
        self.all_ready(vpcs).await?;
        kube_ovn.settle().await
    }

    pub fn peerings(&self, vpc: &str) -> Api<VpcPeering> {
        self.cluster.namespaced(tenant(vpc))
    }

    /// Declares a VPC's only peer.
    pub async fn declare(&self, vpc: &str, to: &str, terms: &str) -> Result<()> {
        self.cluster.apply(&manifest(vpc, &format!("peers: [{}]", peer(to, terms)))).await
    }

    /// Peers the hub and spoke01, and waits for both.
    pub async fn link(&self) -> Result<()> {
        self.declare("hub", "spoke01", "").await?;
        self.declare("spoke01", "hub", "").await?;
        self.all_ready(&["hub", "spoke01"]).await
    }

    pub async fn withdraw(&self, vpc: &str) -> Result<()> {
        Ok(self.peerings(vpc).delete(vpc, &DeleteParams::default()).await.map(drop)?)
    }

    /// Waits for the reason of Ready.
    pub async fn expect(&self, vpc: &str, reason: &str) -> Result<VpcPeeringStatus> {
        wait_reason(&self.peerings(vpc), vpc, reason).await?.status.context("no status")
    }

    pub async fn vpc(&self, name: &str) -> Result<Vpc> {
        Ok(self.cluster.all().get(name).await?)
    }

    /// Edits a Vpc as the field manager `by-hand`.
    pub async fn patch_vpc(&self, name: &str, patch: Value) -> Result<()> {
        Ok(self.cluster.all::<Vpc>().patch(name, &by_hand(), &Patch::Merge(patch)).await.map(drop)?)
    }

    pub async fn patch_subnet(&self, name: &str, patch: Value) -> Result<()> {
        Ok(self.cluster.all::<Subnet>().patch(name, &by_hand(), &Patch::Merge(patch)).await.map(drop)?)
    }

    /// Adds someone else's entry to a list in the spec of a Vpc or a Subnet, and leaves the rest as it is.
    pub async fn append(&self, kind: &str, name: &str, list: &str, entry: &Value) -> Result<()> {
        let present =
            self.cluster.kubectl(&["get", kind, name, &format!("-o=jsonpath={{.spec.{list}}}")]).await?;
        let patch = if present.is_empty() {
            json!([{ "op": "add", "path": format!("/spec/{list}"), "value": [entry] }])
        } else {
            json!([{ "op": "add", "path": format!("/spec/{list}/-"), "value": entry }])
        };
        self.cluster
            .kubectl(&["patch", kind, name, "--type=json", "--patch", &patch.to_string()])
            .await
            .map(drop)
    }

    /// The annotations and spec of every Vpc and Subnet, by name, as far as marline could have changed them.
    pub async fn network(&self) -> Result<Value> {
        let listing: Value =
            serde_json::from_str(&self.cluster.kubectl(&["get", "vpc,subnet", "-o=json"]).await?)?;
        let objects = listing["items"].as_array().into_iter().flatten().map(|object| {
            let (name, metadata) =
                (object["metadata"]["name"].as_str().unwrap_or_default(), &object["metadata"]);
            (name.to_owned(), json!({ "annotations": metadata["annotations"], "spec": object["spec"] }))
        });
        Ok(objects.collect())
    }
}

fn by_hand() -> PatchParams {
    PatchParams { field_manager: Some("by-hand".into()), ..PatchParams::default() }
}
