use std::time::Duration;

use anyhow::{Result, ensure};
use k8s_openapi::api::coordination::v1::Lease;
use marline_api::peering::VpcPeering;

use crate::rig::{Cluster, Operator, Signal, eventually, stays, wait_reason};

async fn replica(cluster: &Cluster) -> Result<Operator> {
    Operator::builder(cluster).args(["--controllers=peering", "--lease-duration=6s"]).start().await
}

async fn leads(operator: &Operator, expected: bool) -> Result<()> {
    ensure!((operator.metric("marline_leader", &[]).await? > 0.0) == expected);
    Ok(())
}

/// Gives the operator something to write, and waits until some replica has.
async fn work(cluster: &Cluster, name: &str) -> Result<()> {
    let peering = format!(
        "{{apiVersion: marline.dev/v1alpha1, kind: VpcPeering, metadata: {{name: {name}}}, spec: {{vpcName: a}}}}"
    );
    eventually("the object is stored", || cluster.apply(&peering)).await?;
    wait_reason(&cluster.namespaced::<VpcPeering>("default"), name, "DependencyMissing").await.map(drop)
}

async fn writes(operator: &Operator) -> Result<String> {
    Ok(operator
        .get("/metrics")
        .await?
        .lines()
        .filter(|line| line.starts_with("marline_writes_total"))
        .collect())
}

pub async fn only_the_holder_of_the_lease_writes() -> Result<()> {
    let mut cluster = Cluster::start().await?;
    let first = replica(&cluster).await?;
    let mut second = replica(&cluster).await?;
    work(&cluster, "one").await?;
    leads(&second, false).await?;
    ensure!(writes(&second).await?.is_empty(), "a follower wrote");

    // A leader that is frozen past its Lease wakes up to work that it must leave alone.
    eventually("the Event follows the status", || first.metric("marline_writes_total", &[("kind", "Event")]))
        .await?;
    let before = writes(&first).await?;
    first.signal(Signal::SIGSTOP)?;
    work(&cluster, "two").await?;
    leads(&second, true).await?;
    first.signal(Signal::SIGCONT)?;
    stays("the deposed leader writes nothing", Duration::from_secs(3), || async {
        leads(&first, false).await?;
        ensure!(writes(&first).await? == before);
        Ok(())
    })
    .await?;

    // The loss of the API server is the loss of the Lease, and no reason to exit.
    cluster.stop_api_server().await?;
    eventually("the leader steps down", || leads(&second, false)).await?;
    second.get("/healthz").await?;
    // An API server that is starting refuses everything until it has read the roles.
    cluster.allow_denials();
    cluster.start_api_server().await?;
    work(&cluster, "three").await?;

    first.kill();
    eventually("the survivor leads", || leads(&second, true)).await?;
    ensure!(second.stop().await?.success(), "SIGTERM is a clean exit");
    let lease = cluster.namespaced::<Lease>("marline-system").get("marline").await?;
    ensure!(lease.spec.is_some_and(|spec| spec.holder_identity.is_none()), "the Lease was not released");
    second.restart().await?;
    leads(&second, true).await
}
