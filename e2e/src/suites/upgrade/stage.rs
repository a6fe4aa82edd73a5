//! The cluster, and the replicas of both versions.

use std::net::SocketAddr;

use anyhow::{Result, ensure};

use super::release::Release;
use crate::{
    rig::{Cluster, KubeOvn, Operator, Ovn, Upstream, eventually, repo},
    traffic::Balancer,
};

/// Every controller runs by default.
const FLAGS: [&str; 1] = ["--write-endpoint-slices"];

pub struct Stage {
    /// The release's leader, and its standby.
    replicas: [Operator; 2],
    pub kube_ovn: KubeOvn,
    pub ovn: Ovn,
    pub cluster: Cluster,
    pub release: Release,
    /// Leads to the replicas of either version, as their Service would.
    pub xds: SocketAddr,
}

impl Stage {
    /// Runs a release under its own CRDs and roles.
    pub async fn start(release: Release) -> Result<Self> {
        let cluster =
            Cluster::builder().without_crds().upstream(Upstream::KubeOvn).upstream(Upstream::Cilium);
        let (cluster, ovn) = tokio::try_join!(cluster.start(), Ovn::start())?;
        for folder in ["crds", "config/rbac"] {
            cluster.apply_path(&release.path(folder)?).await?;
        }
        cluster.apply_path(&repo("e2e/fixtures/upgrade-platform.yaml")).await?;
        let kube_ovn = KubeOvn::start(&cluster, &ovn).await?;

        let (binary, kubeconfig) =
            (release.binary()?, cluster.kubeconfig_as("marline-system", "marline").await?);
        let replica = || Operator::builder(&cluster).other_build(&binary, &kubeconfig).args(FLAGS).start();
        let leader = replica().await?;
        wait_for_lead(&leader).await?;
        cluster.install_webhooks(&leader).await?;
        let replicas = [leader, replica().await?];

        // Replicas take consecutive ports.
        let first = replicas[0].xds_address();
        let all = (0..4).map(|slot| SocketAddr::new(first.ip(), first.port() + slot));
        let xds = Balancer::start(all.collect()).await?.address;
        Ok(Self { replicas, kube_ovn, ovn, cluster, release, xds })
    }

    /// Applies this build's CRDs and roles, and replaces the replicas one by one. Returns the new ones.
    pub async fn upgrade(&self) -> Result<[Operator; 2]> {
        let (cluster, [leader, standby]) = (&self.cluster, &self.replicas);
        cluster.install_crds().await?;
        cluster.apply_path(&repo("config/rbac")).await?;
        let replica = || Operator::builder(cluster).args(FLAGS).start();

        let first = replica().await?;
        ensure!(standby.stop().await?.success(), "the release's standby did not end cleanly");
        wait_for_lead(leader).await?;
        // A replica that does not lead must already serve admission, under the release's authority.
        cluster.install_webhooks(&first).await?;
        ensure!(leader.stop().await?.success(), "the release's leader did not end cleanly");
        wait_for_lead(&first).await?;
        Ok([first, replica().await?])
    }
}

async fn wait_for_lead(replica: &Operator) -> Result<()> {
    eventually("the replica leads", || async {
        ensure!(replica.metric("marline_leader", &[]).await? > 0.0, "it does not");
        Ok(())
    })
    .await
}
