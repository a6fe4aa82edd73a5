//! Links between VPCs, with real packets: one that the release adopted, and one that it allocated,
//! which has two subnets and transit.

use anyhow::{Result, bail, ensure};
use marline_api::{foreign::kube_ovn::Vpc, peering::VpcPeering};

use super::stage::Stage;
use crate::rig::{
    Guest, eventually,
    ovn::Probe::{self, Tcp, Udp},
    wait_ready,
};

const SPOKES: [&str; 2] = ["made-by-hand", "allocated"];
const HUB_ADDRESS: &str = "10.0.0.2";
/// Open vSwitch may be short of CPU. The record sees the shortest gap in what marline wrote.
const ROUNDS: usize = 5;

pub struct Links {
    hub: Guest,
    spokes: [Guest; 2],
    /// In the subnet that the hub does not offer, and behind its gateway.
    back: Guest,
    outside: Guest,
}

impl Links {
    pub async fn store(stage: &Stage) -> Result<Self> {
        let transit = "allowTransit: {gateway: fw, destinations: [0.0.0.0/0]}";
        let hub = [
            peer(SPOKES[0], "subnets: [hub-apps]"),
            peer(SPOKES[1], &format!("subnets: [hub-apps], {transit}")),
        ];
        let all = [
            peering(
                "hub",
                &format!("gateways: [{{name: fw, addresses: [{HUB_ADDRESS}]}}], peers: [{}]", hub.join(", ")),
            ),
            peering(SPOKES[0], &format!("peers: [{}]", peer("hub", ""))),
            peering(SPOKES[1], &format!("peers: [{}]", peer("hub", "transitTo: [0.0.0.0/0]"))),
        ];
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
        let (hub, spokes) =
            (guest(0, "hub").await?, [guest(1, SPOKES[0]).await?, guest(2, SPOKES[1]).await?]);
        hub.enable_forwarding()?;
        for (spoke, router) in spokes.iter().zip(["10.1.0.1", "10.2.0.1"]) {
            spoke.add_route("default", Some(router)).await?;
        }
        Ok(Self {
            outside: hub.outside_host("outside", &[("203.0.113.1/24", "203.0.113.9/24")]).await?,
            back: stage.ovn.routed_guest("back", "hub-back", &["10.0.1.2/27"]).await?,
            hub,
            spokes,
        })
    }

    /// Runs the upgrade until the release's policies have become this build's, and tries packets after each of
    /// kube-ovn's transactions. Only the routers keep the hub's other subnet shut meanwhile.
    pub async fn migrate<T>(&self, stage: &Stage, upgrade: impl Future<Output = Result<T>>) -> Result<T> {
        let [plain, client] = &self.spokes;
        let (on_hub, on_client) = (self.hub.serve(HUB_ADDRESS, 80)?, client.serve("10.2.0.2", 80)?);
        let (on_plain, on_back) = (plain.serve("10.1.0.2", 80)?, self.back.serve("10.0.1.2", 80)?);
        let beyond = self.outside.serve("203.0.113.9", 80)?;
        let open =
            [Tcp(plain, &on_hub), Tcp(client, &on_hub), Tcp(&self.hub, &on_client), Tcp(client, &beyond)];
        let shut = [
            Udp(client, &on_back),
            Udp(client, &on_plain),
            Udp(&self.back, &on_client),
            Tcp(&self.outside, &on_client),
        ];
        stage.kube_ovn.withhold_acls(Some("hub-back")).await?;
        let mut upgraded = None;
        let work = async {
            upgraded = Some(upgrade.await?);
            eventually("no list of the release's is left", || async {
                for vpc in ["hub", SPOKES[1]] {
                    let policies = stage.cluster.all::<Vpc>().get(vpc).await?.spec.policy_routes;
                    let mut agreed =
                        policies.iter().filter(|it| it.priority == Some(31400)).flat_map(|it| &it.matches);
                    ensure!(agreed.all(|text| !text.contains('{')), "{policies:?}");
                }
                Ok(())
            })
            .await
        };
        let steps = stage.kube_ovn.in_steps(work, async |_| Probe::check(&open, &shut).await).await?;
        ensure!(steps >= 10, "the policies changed in only {steps} steps");
        stage.kube_ovn.withhold_acls(None).await?;
        upgraded.ok_or_else(|| anyhow::anyhow!("the upgrade did not run"))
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
        stage.cluster.delete(&peering(SPOKES[1], "")).await?;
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

fn peer(vpc: &str, terms: &str) -> String {
    format!("{{tenantNamespace: shop, vpcName: {vpc}, {terms}}}")
}

fn peering(vpc: &str, spec: &str) -> String {
    format!(
        "apiVersion: marline.dev/v1alpha1\nkind: VpcPeering\nmetadata: {{name: {vpc}, namespace: shop}}\n\
         spec: {{vpcName: {vpc}, {spec}}}"
    )
}
