//! Breaks each rule by hand, to show that its check notices.

use anyhow::{Context, Result, ensure};
use kube::{Api, Client, Config, api::DeleteParams};
use marline_api::peering::VpcPeering;
use serde_json::{Value, json};

use super::{
    checks::{Breach, State},
    proxy::Proxy,
    run::Run,
    stage::Stage,
};
use crate::rig::eventually;

pub async fn break_every_rule(run: Run) -> Result<()> {
    let Run { stage, churn, undisturbed, .. } = &run;
    let follower = 1 - stage.proxy.leader().await?;
    stage.replicas[follower].kill();
    stage.replicas[1 - follower].kill();

    let as_follower =
        Api::<VpcPeering>::namespaced(Client::try_from(Config::new(Proxy::url(follower).parse()?))?, "acme");
    // Refused by RBAC, and seen by the proxy all the same.
    stage.cluster.allow_denials();
    let write = async {
        as_follower.delete("none", &DeleteParams::default()).await.err().map(drop).context("it went through")
    };
    causes(stage, &[Breach::WriteWithoutLease], write).await?;

    let lost = edit(stage, "Subnet", "hub-front", json!({"acls": null}));
    causes(stage, &[Breach::ForeignEntryLost], lost).await?;
    let (_, expected) = undisturbed.last().context("there was no undisturbed run")?;
    let difference = State::read(&stage.cluster, &churn.props).await?.ensure_equals(expected).err();
    ensure!(difference.is_some_and(|it| it.to_string().contains("hub-front")), "the states count as equal");

    let link = |remote, address| json!([{"remoteVpc": remote, "localConnectIP": address}]);
    let renumber = edit(stage, "Vpc", "spoke", json!({"vpcPeerings": link("hub", "169.254.8.2/30")}));
    causes(stage, &[Breach::LinkRenumbered, Breach::LinkFailed], renumber).await?;

    let trespass = async {
        let route = json!([{"cidr": "10.1.0.0/27", "nextHopIP": "169.254.9.2"}]);
        let lab = json!({"vpcPeerings": link("spoke", "169.254.9.1/30"), "staticRoutes": route});
        let spoke =
            json!({"vpcPeerings": link("lab", "169.254.9.2/30"), "staticRoutes": null, "policyRoutes": null});
        edit(stage, "Vpc", "lab", lab).await?;
        edit(stage, "Vpc", "spoke", spoke).await?;
        edit(stage, "Subnet", "lab-apps", json!({"private": false})).await?;
        edit(stage, "Subnet", "spoke-apps", json!({"private": false})).await
    };
    let breaches = [Breach::EntryWithoutConsent, Breach::PacketWithoutConsent, Breach::SettledEntryLost];
    causes(stage, &breaches, trespass).await?;

    let crash = async {
        stage.envoy.process().kill();
        Ok(())
    };
    causes(stage, &[Breach::ListenerFailed, Breach::ConnectionClosed], crash).await
}

async fn causes(stage: &Stage, breaches: &[Breach], deed: impl Future<Output = Result<()>>) -> Result<()> {
    ensure!(!breaches.iter().any(|breach| stage.findings.has(*breach)), "one of {breaches:?} came too soon");
    deed.await?;
    eventually("each breach is noticed", || async {
        let missed = breaches.iter().find(|breach| !stage.findings.has(**breach));
        ensure!(missed.is_none(), "{missed:?} is not");
        Ok(())
    })
    .await
}

async fn edit(stage: &Stage, kind: &str, name: &str, spec: Value) -> Result<()> {
    let object =
        json!({"apiVersion": "kubeovn.io/v1", "kind": kind, "metadata": {"name": name}, "spec": spec});
    stage.cluster.merge(&object.to_string()).await
}
