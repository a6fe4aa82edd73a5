//! Peers, subnets and rules come and go, and packets are tried between any two of kube-ovn's transactions.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use futures::{StreamExt, TryStreamExt};
use kube::runtime::{WatchStreamExt, watcher};
use marline_api::foreign::kube_ovn::Vpc;
use serde_json::json;

use super::scene::{Scene, manifest, peer};
use crate::rig::{
    Guest, KubeOvn, Ovn, eventually_within,
    kube_ovn::Step,
    ovn::{
        Probe::{self, Tcp, Udp},
        Server, echo,
    },
};

const GATEWAY: &str = "gateways: [{name: fw, addresses: [10.0.0.10]}]";
const TRANSIT: &str = "subnets: [firewall], allowTransit: {gateway: fw, destinations: [0.0.0.0/0]}";
const EVERYWHERE: &str = "transitTo: [0.0.0.0/0]";
const NEW_SUBNET: &str = "{apiVersion: kubeovn.io/v1, kind: Subnet, metadata: {name: one-more}, spec: {vpc: spoke01, cidrBlock: 10.1.1.0/27, private: true}}";

/// The hub of IPv4 alone, with a firewall that forwards anything, and two spokes that send it anything.
pub struct Star {
    pub scene: Scene,
    pub kube_ovn: KubeOvn,
    ovn: Ovn,
    pub service: Guest,
    pub one: Guest,
    two: Guest,
    outside: Guest,
    _firewall: Guest,
}

impl Star {
    pub async fn start(hub_terms: &str, spoke_terms: &str) -> Result<Self> {
        let (scene, ovn, kube_ovn) = Scene::with_ovn("hub-and-spokes").await?;
        scene.cluster.kubectl(&["delete", "subnet", "one-data", "internal"]).await?;
        scene
            .patch_subnet(
                "firewall",
                json!({ "spec": { "cidrBlock": "10.0.0.0/27", "gateway": "10.0.0.1" } }),
            )
            .await?;
        scene.cluster.apply(&hub(&[peer("spoke01", &format!("{TRANSIT}, {hub_terms}"))])).await?;
        scene.declare("spoke01", "hub", &format!("{EVERYWHERE}, {spoke_terms}")).await?;
        scene.declare("spoke02", "hub", &format!("{EVERYWHERE}, optional: true")).await?;
        scene.established(&["spoke01", "hub"], &kube_ovn).await?;

        let firewall = ovn.routed_guest("fw", "firewall", &["10.0.0.10/27"]).await?;
        firewall.enable_forwarding()?;
        Ok(Self {
            service: ovn.routed_guest("service", "firewall", &["10.0.0.2/27"]).await?,
            one: ovn.routed_guest("one", "one-apps", &["10.1.0.2/27"]).await?,
            two: ovn.routed_guest("two", "two-apps", &["10.2.0.2/27"]).await?,
            outside: firewall.outside_host("outside", &[("203.0.113.1/24", "203.0.113.9/24")]).await?,
            _firewall: firewall,
            scene,
            kube_ovn,
            ovn,
        })
    }

    /// Makes one change, and waits until the operator has finished with it.
    pub async fn change(&self, change: Change, rules: &str) -> Result<()> {
        let (cluster, first) = (&self.scene.cluster, peer("spoke01", &format!("{TRANSIT}, {rules}")));
        match change {
            Change::SubnetComes => cluster.apply(NEW_SUBNET).await?,
            Change::SubnetGoes => cluster.delete(NEW_SUBNET).await?,
            Change::PeerComes => cluster.apply(&hub(&[first, peer("spoke02", TRANSIT)])).await?,
            Change::PeerGoes | Change::Rules => cluster.apply(&hub(&[first])).await?,
        }
        eventually_within("the operator has finished", Duration::from_mins(4), || async {
            let status = self.scene.expect("hub", "Established").await?;
            let has_subnet = status.peers[0].remote_cidrs.iter().any(|cidr| cidr == "10.1.1.0/27");
            ensure!(!matches!(
                (change, has_subnet),
                (Change::SubnetComes, false) | (Change::SubnetGoes, true)
            ));
            self.scene.all_ready(&["spoke01", "spoke02"]).await
        })
        .await
    }

    async fn in_steps(
        &self,
        changes: &[(Change, &str)],
        open: &[Probe<'_>],
        shut: &[Probe<'_>],
        kept: &Server,
    ) -> Result<()> {
        let beyond = self.outside.serve("203.0.113.9", 80)?;
        let with_transit = [open, &[Tcp(&self.one, &beyond)]].concat();
        Probe::check(&with_transit, shut).await?;
        let mut stream = self.one.connect(kept).await?;
        for (change, rules) in changes {
            let check = async |step: &Step| {
                // Transit needs an entry in `spec.acls`, which kube-ovn restores last.
                let lacks_transit = matches!(step, Step::PrivateAclsRestored(name) if ["firewall", "one-apps"].contains(&name.as_str()));
                Probe::check(if lacks_transit { open } else { &with_transit }, shut).await?;
                echo(&mut stream).await
            };
            let steps = self
                .kube_ovn
                .in_steps(self.change(*change, rules), check)
                .await
                .with_context(|| format!("{change:?}"))?;
            println!("{change:?}: {steps} steps");
            ensure!(steps >= 4, "{change:?} took only {steps} steps");
        }
        self.kube_ovn.ensure_no_refusals().await?;
        self.ovn.ensure_matches_parse()
    }
}

#[derive(Debug, Clone, Copy)]
pub enum Change {
    SubnetComes,
    SubnetGoes,
    PeerComes,
    PeerGoes,
    Rules,
}

fn hub(peers: &[String]) -> String {
    manifest("hub", &format!("{GATEWAY}, peers: [{}]", peers.join(", ")))
}

/// TCP/5432 and UDP/53, and these TCP ports.
pub fn rules(ports: &str) -> String {
    format!(
        "inbound: {{default: Deny, allow: [{{protocol: TCP, ports: ['5432', {ports}]}}, {{protocol: UDP, ports: ['53']}}]}}"
    )
}

pub async fn an_open_link_loses_and_leaks_nothing() -> Result<()> {
    let star = Star::start("", "").await?;
    let (on_service, on_one, on_two) = (
        star.service.serve("10.0.0.2", 80)?,
        star.one.serve("10.1.0.2", 80)?,
        star.two.serve("10.2.0.2", 80)?,
    );
    let private = star.one.serve("10.1.0.2", 22)?;
    let open = [Tcp(&star.one, &on_service), Udp(&star.service, &on_one)];
    let shut = [Udp(&star.two, &private), Udp(&star.one, &on_two), Tcp(&star.outside, &private)];
    let changes =
        [Change::SubnetComes, Change::PeerComes, Change::SubnetGoes, Change::PeerGoes].map(|it| (it, ""));
    let ((), ()) =
        tokio::try_join!(guards_come_first(&star.scene), star.in_steps(&changes, &open, &shut, &on_service))?;
    Ok(())
}

/// Ends once the hub has its link to spoke02, which must come in a later write than that link's guard.
async fn guards_come_first(scene: &Scene) -> Result<()> {
    let hub = watcher::Config::default().fields("metadata.name=hub");
    let (mut versions, mut guarded) =
        (watcher(scene.cluster.all::<Vpc>(), hub).applied_objects().boxed(), false);
    loop {
        let spec = versions.try_next().await?.context("the watch ended")?.spec;
        if spec.vpc_peerings.iter().any(|link| link.remote_vpc.as_deref() == Some("spoke02")) {
            ensure!(guarded, "the link came in one write with its guards");
            return Ok(());
        }
        let is_guard = |text: &String| text == r#"inport == "hub-spoke02" && ip"#;
        guarded = spec.policy_routes.iter().any(|policy| policy.matches.as_ref().is_some_and(is_guard));
    }
}

pub async fn rules_hold_while_everything_changes() -> Result<()> {
    let (first, second) = (rules("'8080'"), rules("'5433-5440'"));
    let star = Star::start(&first, "inbound: {default: Deny}").await?;
    let [database, dns, shell, old] = [5432, 53, 22, 8080].map(|port| star.service.serve("10.0.0.2", port));
    let (database, dns, shell, old, on_one) =
        (database?, dns?, shell?, old?, star.one.serve("10.1.0.2", 5432)?);
    let mut doomed = star.one.connect(&old).await?;
    let open = [Tcp(&star.one, &database), Udp(&star.one, &dns)];
    let shut = [
        Tcp(&star.one, &shell),
        Udp(&star.one, &shell),
        Tcp(&star.service, &on_one),
        Udp(&star.service, &on_one),
        Tcp(&star.two, &on_one),
    ];
    let changes = [(Change::Rules, &*second), (Change::SubnetComes, &second), (Change::PeerComes, &second)];
    star.in_steps(&changes, &open, &shut, &database).await?;

    let silence = tokio::time::timeout(Duration::from_secs(1), echo(&mut doomed)).await;
    ensure!(silence.is_err(), "a connection that is no longer allowed goes on");
    Ok(())
}
