//! Links between VPCs, with real packets: one that the release adopted, and one that it allocated.

use anyhow::{Result, bail};
use marline_api::peering::VpcPeering;

use super::stage::Stage;
use crate::rig::{Guest, eventually, wait_ready};

const SPOKES: [&str; 2] = ["made-by-hand", "allocated"];
const HUB_ADDRESS: &str = "10.0.0.2";
/// Open vSwitch may be short of CPU. The record sees the shortest gap in what marline wrote.
const ROUNDS: usize = 5;

pub struct Links {
    hub: Guest,
    spokes: [Guest; 2],
}

impl Links {
    pub async fn store(stage: &Stage) -> Result<Self> {
        let all = [peering("hub", &SPOKES), peering(SPOKES[0], &["hub"]), peering(SPOKES[1], &["hub"])];
        stage.cluster.apply(&all.join("\n---\n")).await?;
        for name in ["hub", SPOKES[0], SPOKES[1]] {
            wait_ready(&stage.cluster.namespaced::<VpcPeering>("shop"), name).await?;
        }
        stage.kube_ovn.settle().await?;
        // Their routes come from the release's webhook.
        let guest = async |network, vpc| {
            let (name, address) = (format!("guest-{network}"), format!("10.{network}.0.2/27"));
            stage.cluster.pod_guest(&stage.ovn, &name, &format!("{vpc}-apps"), &[&address]).await
        };
        Ok(Self {
            hub: guest(0, "hub").await?,
            spokes: [guest(1, SPOKES[0]).await?, guest(2, SPOKES[1]).await?],
        })
    }

    /// Sends packets both ways over each link.
    pub async fn work(&self) -> Result<()> {
        for (network, spoke) in (1..).zip(&self.spokes) {
            crosses(spoke, &self.hub, HUB_ADDRESS).await?;
            crosses(&self.hub, spoke, &format!("10.{network}.0.2")).await?;
        }
        Ok(())
    }

    /// This build knows the release's entries for its own, and takes down one link without the other.
    pub async fn release(&self, stage: &Stage) -> Result<()> {
        let [kept, withdrawn] = &self.spokes;
        stage.cluster.delete(&peering(SPOKES[1], &[])).await?;
        eventually("the link is down", || withdrawn.is_blocked_from(&self.hub, HUB_ADDRESS)).await?;
        kept.reaches(&self.hub, HUB_ADDRESS).await?;
        stage.kube_ovn.ensure_no_refusals().await
    }
}

async fn crosses(from: &Guest, to: &Guest, address: &str) -> Result<()> {
    for _ in 0..ROUNDS {
        if from.delivers(None, to, address).await? {
            return Ok(());
        }
    }
    bail!("the link from {} to {} is down", from.name(), to.name())
}

fn peering(vpc: &str, peers: &[&str]) -> String {
    let peers: Vec<_> =
        peers.iter().map(|peer| format!("{{tenantNamespace: shop, vpcName: {peer}}}")).collect();
    format!(
        "apiVersion: marline.dev/v1alpha1\nkind: VpcPeering\nmetadata: {{name: {vpc}, namespace: shop}}\n\
         spec: {{vpcName: {vpc}, peers: [{}]}}",
        peers.join(", ")
    )
}
