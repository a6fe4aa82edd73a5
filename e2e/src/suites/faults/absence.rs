//! What is really gone, and what an error only makes look so.

use anyhow::{Result, ensure};
use marline_api::peering::VpcPeering;
use tokio::process::Command;

use super::{
    checks::Findings,
    proxy::{Answer, Form, Proxy, Weather},
};
use crate::rig::{Cluster, KubeOvn, Operator, Upstream, eventually, repo, wait_ready, wait_reason};

async fn start() -> Result<(Cluster, Proxy, String)> {
    let cluster = Cluster::builder().upstream(Upstream::KubeOvn).start().await?;
    let proxy = Proxy::new(&cluster, Findings::default()).await?;
    cluster.apply_path(&repo("config/samples")).await?;
    let kubeconfig = proxy.serve(0).await?.to_string_lossy().into();
    Ok((cluster, proxy, kubeconfig))
}

/// The operator cannot see its objects go, and has only discovery to go by.
pub async fn a_crd_that_goes_unseen_is_missing_and_nothing_is_torn_down() -> Result<()> {
    let (cluster, proxy, kubeconfig) = start().await?;
    let kube_ovn = KubeOvn::status_only(&cluster).await?;
    let operator = Operator::builder(&cluster).env("KUBECONFIG", kubeconfig).start().await?;
    let peerings = cluster.namespaced::<VpcPeering>("tenant-acme");
    for name in ["hub", "spoke01"] {
        wait_ready(&peerings, name).await?;
    }
    kube_ovn.pause().await;

    proxy.set(Weather::scripted(|call| call.has("/subnets").then_some(Answer(404, Form::Text))));
    proxy.watches.end();
    eventually("the log says why the 404 is not believed", || async {
        ensure!(operator.log()?.contains("discovery lists the kind"));
        Ok(())
    })
    .await?;
    let mark = cluster.audit_mark().await?;
    cluster.kubectl(&["delete", "crd", "subnets.kubeovn.io"]).await?;
    wait_reason(&peerings, "hub", "DependencyMissing").await?;
    let writes = cluster.operator_writes_since(mark).await?;
    ensure!(writes.iter().all(|write| write.object.api_group != "kubeovn.io"), "{writes:?}");
    Ok(())
}

pub async fn a_command_takes_no_error_for_an_empty_cluster() -> Result<()> {
    let (cluster, proxy, kubeconfig) = start().await?;
    // The operator's account only watches some of what a reviewer gets.
    cluster.allow_denials();
    let plan = async || {
        let output = Command::new(Operator::binary()?)
            .args(["plan", "--live"])
            .env("KUBECONFIG", &kubeconfig)
            .output()
            .await?;
        anyhow::Ok((output.status.code(), String::from_utf8(output.stderr)?))
    };
    let (status, said) = plan().await?;
    ensure!(status != Some(2), "without errors: {said}");
    for (part, answer) in [
        ("/version", Answer(404, Form::Html)),
        ("/services", Answer(404, Form::Status)),
        ("/vpcs", Answer(404, Form::Status)),
        ("/apis", Answer(404, Form::Text)),
        ("kubeovn.io", Answer(404, Form::Empty)),
        ("/vpcpeerings", Answer(200, Form::Json)),
        ("/secrets", Answer(403, Form::Html)),
        ("/secrets/", Answer(404, Form::Html)),
    ] {
        proxy.set(Weather::scripted(move |call| call.has(part).then_some(answer)));
        let (status, said) = plan().await?;
        ensure!(
            status == Some(2) && said.lines().count() == 1,
            "{answer:?} to {part} gave {status:?}: {said}"
        );
    }
    Ok(())
}
