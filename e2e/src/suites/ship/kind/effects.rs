//! What the samples make marline write into other objects.

use anyhow::{Result, ensure};

use crate::rig::kind::Kind;

/// An object, and the words in it that are there only while a sample is at work.
const EFFECTS: [(&str, &[&str]); 7] = [
    ("vpcs.kubeovn.io hub", &["remoteVpc: spoke01", "cidr: 10.1.0.0/27", "marline.dev/peering"]),
    ("subnets.kubeovn.io hub-services", &["- 10.1.0.0/27"]),
    ("namespace kube-system", &["cilium.io/ces-namespace: priority", "marline.dev/prioritized"]),
    ("secrets -n billing", &["tracked-by.marline.dev/marline", "cache.marline.dev/marline"]),
    ("service envoy -n marline-system", &["marline-tcp-5017", "marline-udp-53", "marline.dev/Programmed"]),
    ("secrets -n marline-system", &["name: envoy-xds"]),
    ("services -n storefront", &["ipMode: Proxy"]),
];

async fn ensure_each(kind: &Kind, present: bool) -> Result<()> {
    for (object, effects) in EFFECTS {
        let text = kind.kubectl(&format!("get {object} -o yaml")).await?;
        for effect in effects {
            ensure!(
                text.contains(effect) == present,
                "{object} {} {effect}",
                if present { "lacks" } else { "has" }
            );
        }
    }
    Ok(())
}

pub async fn ensure_all(kind: &Kind) -> Result<()> {
    ensure_each(kind, true).await
}

pub async fn ensure_none(kind: &Kind) -> Result<()> {
    ensure_each(kind, false).await
}

/// The spec and the annotations of every Vpc and Subnet.
pub async fn networks(kind: &Kind) -> Result<String> {
    let columns = "NAME:.metadata.name,ANNOTATIONS:.metadata.annotations,SPEC:.spec";
    kind.kubectl(&format!("get vpcs.kubeovn.io,subnets.kubeovn.io -o custom-columns={columns}")).await
}
