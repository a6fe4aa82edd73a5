//! Both webhooks, through their Service. They fail open, so only their effect shows that they were reached.

use anyhow::{Context, Result, ensure};
use serde_json::json;

use crate::rig::{eventually, kind::Kind};

const IN_THE_POOL: &str = "
apiVersion: kubeovn.io/v1
kind: Subnet
metadata: {name: in-the-pool}
spec: {vpc: hub, cidrBlock: 169.254.1.0/24}
";

pub async fn both_answer(kind: &Kind) -> Result<()> {
    let overrides = json!({"metadata": {"annotations": {"k8s.v1.cni.cncf.io/networks": "spoke01-apps"}}});
    let run =
        format!("run probe -n tenant-acme --image=none --dry-run=server -o yaml --overrides={overrides}");
    eventually("a pod gets its route", || async {
        let pod = kind.kubectl(&run).await?;
        ensure!(pod.contains("spoke01-apps.tenant-acme.ovn.kubernetes.io/routes"), pod);
        ensure!(pod.contains("10.0.0.0/27") && !pod.contains("10.0.0.32/27"), pod);
        Ok(())
    })
    .await?;
    let refusal =
        kind.apply(IN_THE_POOL).await.err().context("a Subnet in the pool was admitted")?.to_string();
    ensure!(refusal.contains(r#"admission webhook "overlap.marline.dev" denied"#), refusal);
    Ok(())
}
