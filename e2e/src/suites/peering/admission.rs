use anyhow::{Result, ensure};

use super::scene::{Scene, manifest, peer};
use crate::rig::{KubeOvn, write_file};

fn subnet(cidr: &str) -> String {
    format!(
        "{{apiVersion: kubeovn.io/v1, kind: Subnet, metadata: {{name: extra}}, spec: {{vpc: vpc-ab2587, cidrBlock: {cidr}}}}}"
    )
}

/// Applies a manifest as a user would, and returns the warnings, if any.
async fn warnings(scene: &Scene, manifest: &str) -> Result<String> {
    let file = write_file("warned.yaml", format!("---\n{manifest}"))?;
    let apply = [
        "apply",
        "--server-side",
        "--force-conflicts",
        "--warnings-as-errors",
        "-f",
        &file.to_string_lossy(),
    ];
    Ok(scene.cluster.kubectl(&apply).await.err().map(|error| error.to_string()).unwrap_or_default())
}

pub async fn a_new_overlap_is_denied_and_the_webhook_fails_open() -> Result<()> {
    let scene = Scene::start().await?;
    let (cluster, _kube_ovn) = (&scene.cluster, KubeOvn::status_only(&scene.cluster).await?);
    cluster.install_webhooks(&scene.operator).await?;
    scene.link().await?;

    let hub = manifest("hub", &format!("peers: [{}, {}]", peer("spoke01", ""), peer("lab", "")));
    ensure!(warnings(&scene, &hub).await?.is_empty(), "waiting for a peer is no cause for a warning");
    scene.expect("hub", "AwaitingRemoteDeclaration").await?;
    let lab = manifest("lab", &format!("peers: [{}]", peer("hub", "")));
    let refusal = cluster.refusal(&lab).await?;
    ensure!(refusal.contains("10.1.0.0/24") && !refusal.contains("spoke01"), refusal);

    let refusal = cluster.refusal(&subnet("169.254.8.0/24")).await?;
    ensure!(refusal.contains("spec.cidrBlock"), refusal);
    let warned = warnings(&scene, &subnet("10.0.0.0/24")).await?;
    ensure!(warned.contains("Warning: CIDROverlap"), "{warned:?}");
    scene.expect("spoke01", "CIDROverlap").await?;

    // With the operator away the same object is admitted, and its status is the backstop.
    let mut scene = scene;
    scene.operator.stop().await?;
    scene.cluster.apply(&lab).await?;
    scene.operator.restart().await?;
    scene.expect("lab", "CIDROverlap").await?;
    let edited = manifest("lab", &format!("peers: [{}], guestRoutes: {{pods: false}}", peer("hub", "")));
    let warned = warnings(&scene, &edited).await?;
    ensure!(warned.contains("Warning: CIDROverlap") && !warned.contains("denied"), "{warned:?}");
    Ok(())
}
