//! A ping, an open port and a closed one, across the sample peering.

use anyhow::{Result, ensure};
use marline_api::peering::VpcPeering;

use crate::rig::{Cluster, KubeOvn, Ovn, Trace, ovn::Probe, wait_ready};

pub async fn show(cluster: &Cluster, ovn: &Ovn, kube_ovn: &KubeOvn) -> Result<()> {
    for name in ["hub", "spoke01"] {
        wait_ready(&cluster.namespaced::<VpcPeering>("tenant-acme"), name).await?;
    }
    kube_ovn.ensure_no_refusals().await?;
    let service = cluster.pod_guest(ovn, "service", "hub-services", &["10.0.0.2/27"]).await?;
    let _internal = cluster.pod_guest(ovn, "internal", "hub-internal", &["10.0.0.34/27"]).await?;
    let app = cluster.pod_guest(ovn, "app", "spoke01-apps", &["10.1.0.2/27"]).await?;
    let (database, shell) = (service.serve("10.0.0.2", 5432)?, service.serve("10.0.0.2", 22)?);
    Probe::check(&[Probe::Tcp(&app, &database)], &[Probe::Tcp(&app, &shell)]).await?;

    println!("\n== VpcPeering: a pod in spoke01, with only the routes that marline gave it, on real OVN");
    for command in ["ip route", "ping -n -c 2 -i 0.2 -w 10 10.0.0.2"] {
        println!("$ {command}\n{}", app.run(command).await?.trim_end());
    }
    println!("TCP to 10.0.0.2:5432, which inbound allows: open");
    println!("TCP to 10.0.0.2:22, where a server listens too: closed");
    ensure!(
        ovn.trace(&app, "10.1.0.2", "10.0.0.34").await? == Trace::Dropped,
        "the hub's other subnet is open"
    );
    println!("ovn-trace to 10.0.0.34, in the subnet that the hub did not offer: dropped");
    Ok(())
}
