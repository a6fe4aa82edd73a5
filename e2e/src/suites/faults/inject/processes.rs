//! Replicas and servers that die, freeze or lose their Lease.

use std::time::Duration;

use anyhow::{Result, ensure};
use k8s_openapi::api::coordination::v1::Lease;
use kube::api::DeleteParams;

use super::Scene;
use crate::{
    rig::{Signal, eventually},
    suites::faults::{
        proxy::{Proxy, Weather},
        stage::{LEASE, Stage},
    },
};

/// Kills the leader around one of its writes, and half the time its successor too, in its first plan.
pub async fn kill(Scene { stage, churn, mut dice, goal, kills, .. }: Scene<'_>) -> Result<()> {
    let Stage { replicas, cluster, proxy, .. } = stage;
    let mut leader = proxy.leader().await?;
    let killing = async {
        for most_writes in [40, 8].into_iter().take(1 + dice.roll(2)) {
            proxy.after_writes(dice.roll(most_writes), LEASE / 2).await;
            tokio::time::sleep(Duration::from_millis(dice.roll(15) as u64)).await;
            replicas[leader].process().ensure_running()?;
            replicas[leader].kill();
            *kills += 1;
            replicas[leader].restart().await?;
            leader = proxy.leader().await?;
        }
        Ok(())
    };
    tokio::try_join!(churn.walk_to(cluster, goal), killing).map(drop)
}

/// The leader wakes with work in hand that is no longer its own, and later leads again on the same caches.
pub async fn freeze(mut scene: Scene<'_>) -> Result<()> {
    scene.stage.proxy.set(Weather::WritesHang);
    while scene.stage.proxy.mishaps(|_, _| true) == 0 {
        scene.wander().await?;
    }
    let frozen = scene.stage.proxy.leader().await?;
    scene.stage.replicas[frozen].signal(Signal::SIGSTOP)?;
    scene.stage.proxy.set(Weather::Fair);
    scene.walk().await?;
    leads(&scene.stage.proxy, 1 - frozen).await?;
    scene.stage.replicas[frozen].signal(Signal::SIGCONT)?;
    scene.endure(LEASE / 2).await?;

    scene.stage.replicas[1 - frozen].stop().await?;
    leads(&scene.stage.proxy, frozen).await?;
    scene.stage.replicas[1 - frozen].restart().await
}

/// The leader cannot learn of it, and goes on until its term is over. It then starts without reaching the Lease.
pub async fn delete_the_lease(mut scene: Scene<'_>) -> Result<()> {
    let leader = scene.stage.proxy.leader().await?;
    // A follower can only respect a Lease that it has seen.
    scene.endure(LEASE / 4).await?;
    scene.stage.proxy.set(Weather::NoLease(leader));
    let leases = scene.stage.cluster.namespaced::<Lease>("marline-system");
    leases.delete("marline", &DeleteParams::default()).await?;
    scene.walk().await?;
    leads(&scene.stage.proxy, 1 - leader).await?;
    scene.stage.replicas[leader].restart().await?;
    scene.stage.proxy.set(Weather::Fair);
    Ok(())
}

pub async fn stop_the_api_server(mut scene: Scene<'_>) -> Result<()> {
    leave_work_undone(&mut scene).await?;
    scene.stage.cluster.stop_api_server().await?;
    scene.stage.proxy.set(Weather::Fair);
    scene.endure(scene.outage).await?;
    // An API server that is starting refuses everything until it has read the roles.
    scene.stage.cluster.allow_denials();
    scene.stage.cluster.start_api_server().await
}

pub async fn stop_etcd(mut scene: Scene<'_>) -> Result<()> {
    leave_work_undone(&mut scene).await?;
    scene.stage.cluster.stop_etcd()?;
    scene.stage.proxy.set(Weather::Fair);
    scene.endure(scene.outage).await?;
    scene.stage.cluster.start_etcd().await
}

async fn leave_work_undone(scene: &mut Scene<'_>) -> Result<()> {
    scene.wander().await?;
    scene.stage.proxy.set(Weather::WritesHang);
    scene.walk().await
}

async fn leads(proxy: &Proxy, replica: usize) -> Result<()> {
    eventually(&format!("replica {replica} leads"), || async {
        ensure!(proxy.leader().await? == replica, "the other does");
        Ok(())
    })
    .await
}
