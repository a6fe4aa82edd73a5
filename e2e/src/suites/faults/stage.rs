//! Everything that runs: the control plane, OVN, Envoy, and two replicas with every controller.

use std::time::Duration;

use anyhow::Result;

use super::{checks::Findings, churn::Churn, proxy::Proxy};
use crate::{
    rig::{Cluster, ClusterBuilder, Envoy, KubeOvn, Operator, Ovn, Upstream, repo},
    traffic::{Balancer, Fleet},
};

/// Short, because each kill costs one.
pub const LEASE: Duration = Duration::from_secs(4);

pub struct Stage {
    pub replicas: [Operator; 2],
    pub envoy: Envoy,
    pub kube_ovn: KubeOvn,
    pub ovn: Ovn,
    pub cluster: Cluster,
    pub proxy: Proxy,
    pub findings: Findings,
}

impl Stage {
    pub async fn start(cluster: ClusterBuilder, churn: &Churn) -> Result<Self> {
        let cluster = cluster.upstream(Upstream::KubeOvn).upstream(Upstream::Cilium).start();
        let (cluster, ovn) = tokio::try_join!(cluster, Ovn::start())?;
        cluster.install_gateway_api().await?;
        cluster.apply_path(&repo("e2e/fixtures/faults-platform.yaml")).await?;
        churn.sync(&cluster).await?;
        let kube_ovn = KubeOvn::start(&cluster, &ovn).await?;

        let findings = Findings::default();
        let proxy = Proxy::new(&cluster, findings.clone()).await?;
        let replica = async |number| {
            let flags = ["--write-endpoint-slices".into(), format!("--lease-duration={LEASE:?}")];
            let kubeconfig = proxy.serve(number).await?;
            Operator::builder(&cluster)
                .args(flags)
                .env("KUBECONFIG", kubeconfig.to_string_lossy())
                .start()
                .await
        };
        let replicas = [replica(0).await?, replica(1).await?];
        let xds = Balancer::start(replicas.iter().map(Operator::xds_address).collect()).await?;
        let envoy = Fleet::new(&cluster, "edge", "envoy").start_envoy(xds.address).await?;
        Ok(Self { replicas, envoy, kube_ovn, ovn, cluster, proxy, findings })
    }
}
