//! What the operator has sent to Envoys, by its own count.

use anyhow::Result;

use crate::rig::Operator;

const TYPES: [&str; 5] = ["cluster", "endpoints", "secret", "listener", "routes"];

/// How many resources of each type. The default is none.
#[derive(Default)]
pub struct Sent([f64; TYPES.len()]);

/// What a replica has sent since it started; an error until it has answered an Envoy.
pub async fn resources_sent(operator: &Operator) -> Result<Sent> {
    let of = async |kind| operator.metric("marline_xds_resources_sent_total", &[("type", kind)]).await;
    // The first response on listeners is sent even if it is empty.
    of("listener").await?;
    let mut sent = Sent::default();
    for (count, kind) in sent.0.iter_mut().zip(TYPES) {
        *count = of(kind).await.unwrap_or_default();
    }
    Ok(sent)
}

impl Sent {
    /// Such as `1 cluster, 2 endpoints`; empty if nothing was sent.
    pub fn since(&self, before: &Self) -> String {
        let counts = self.0.iter().zip(before.0).map(|(now, before)| now - before).zip(TYPES);
        counts
            .filter(|(count, _)| *count > 0.0)
            .map(|(count, kind)| format!("{count} {kind}"))
            .collect::<Vec<_>>()
            .join(", ")
    }
}
