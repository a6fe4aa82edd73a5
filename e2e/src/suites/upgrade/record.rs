//! All that the release stored. This build may add to an object, and must change nothing that is there.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Value, json};

use crate::rig::{Cluster, audit::Mark, eventually, status};

const KINDS: &str = "marline,services,secrets,namespaces,vpcs,subnets,ciliumendpointslices,\
                     validatingwebhookconfigurations,mutatingwebhookconfigurations";
/// No version has anything to add to these, so any write is a change, even one that is taken back at once.
const SETTLED: [&str; 3] = ["subnets", "namespaces", "ciliumendpointslices"];

pub struct Record {
    objects: BTreeMap<String, Value>,
    since: Mark,
}

impl Record {
    /// Taken while the release writes nothing.
    pub async fn at_rest(cluster: &Cluster) -> Result<Self> {
        eventually("the release falls silent", || async {
            let (since, objects) = (cluster.audit_mark().await?, objects(cluster).await?);
            let record = Self { objects, since };
            record.ensure_kept(cluster).await?;
            ensure!(cluster.operator_writes_since(since).await?.is_empty(), "it still writes");
            Ok(record)
        })
        .await
    }

    pub async fn ensure_kept(&self, cluster: &Cluster) -> Result<()> {
        let now = objects(cluster).await?;
        for (title, before) in &self.objects {
            ensure_includes(now.get(title).with_context(|| format!("{title} is gone"))?, before, title)?;
        }
        for write in cluster.operator_writes_since(self.since).await? {
            ensure!(!SETTLED.contains(&write.object.resource.as_str()), "the operator sent {write}");
            // A claim that changed hands and back again would show only here.
            if let Some(written) = write.written_object().filter(|_| write.object.namespace == "rival") {
                ensure!(
                    status::condition(&written, "Ready")?.status == "False",
                    "a rival was served: {written}"
                );
            }
        }
        Ok(())
    }
}

async fn objects(cluster: &Cluster) -> Result<BTreeMap<String, Value>> {
    let listing: Value = serde_json::from_str(&cluster.kubectl(&["get", KINDS, "-A", "-o=json"]).await?)?;
    Ok(listing["items"].as_array().into_iter().flatten().cloned().map(essence).collect())
}

/// An object's title, and the object without what time or the cache's pace changes.
fn essence(mut object: Value) -> (String, Value) {
    let metadata = object["metadata"].take();
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let (kind, namespace, name) =
        (text(&object["kind"]), text(&metadata["namespace"]), text(&metadata["name"]));
    object["metadata"] =
        json!({"uid": metadata["uid"], "labels": metadata["labels"], "annotations": metadata["annotations"]});
    match kind.as_str() {
        "EnvoyFleet" | "CacheTrackingPolicy" => {
            object["status"] = json!({"conditions": object["status"]["conditions"]});
        }
        // Its policies are rewritten, which the packets judge. Its links and routes stay, in the mark too.
        "Vpc" => {
            let mark = object["metadata"]["annotations"]["marline.dev/peering"].take();
            let mark: Value = serde_json::from_str(&text(&mark)).unwrap_or_default();
            object["mark"] = json!([mark["links"], mark["adopted"], mark["routes"]]);
            object["spec"]["policyRoutes"].take();
        }
        // The test itself points the webhooks at another replica.
        _ if kind.ends_with("WebhookConfiguration") => {
            object["webhooks"] = object["webhooks"][0]["clientConfig"]["caBundle"].take();
        }
        _ => {}
    }
    abridge_conditions(&mut object);
    (format!("{kind} {namespace}/{name}"), object)
}

/// Turns each list of conditions into a map from type to status and reason.
fn abridge_conditions(value: &mut Value) {
    if let Some(conditions) = value.get_mut("conditions") {
        let brief = |it: &Value| Some((it["type"].as_str()?.to_owned(), json!([it["status"], it["reason"]])));
        *conditions = conditions.as_array().into_iter().flatten().filter_map(brief).collect();
    }
    match value {
        Value::Object(fields) => fields.values_mut().for_each(abridge_conditions),
        Value::Array(items) => items.iter_mut().for_each(abridge_conditions),
        _ => {}
    }
}

fn ensure_includes(now: &Value, before: &Value, path: &str) -> Result<()> {
    match (now, before) {
        (_, Value::Null) => Ok(()),
        (Value::Object(_), Value::Object(fields)) => fields
            .iter()
            .try_for_each(|(name, before)| ensure_includes(&now[name], before, &format!("{path}.{name}"))),
        (Value::Array(now), Value::Array(before)) if now.len() == before.len() => {
            let mut pairs = now.iter().zip(before).enumerate();
            pairs.try_for_each(|(index, (now, before))| {
                ensure_includes(now, before, &format!("{path}[{index}]"))
            })
        }
        _ if now == before => Ok(()),
        _ if path.starts_with("Secret") => bail!("{path} has changed"),
        _ => bail!("{path} was {before}, and is {now}"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_addition_passes_and_a_change_does_not() {
        let service = |node_port: u16, conditions: Value| {
            let ports = json!([{"port": 5000, "nodePort": node_port}]);
            essence(json!({"metadata": {}, "spec": {"ports": ports}, "status": {"conditions": conditions}})).1
        };
        let is = |type_, status, message| json!({"type": type_, "status": status, "message": message});
        let before = service(30_001, json!([is("Ready", "True", "a")]));
        for (now, is_kept) in [
            (service(30_001, json!([is("New", "False", ""), is("Ready", "True", "b")])), true),
            (service(30_002, json!([is("Ready", "True", "a")])), false),
            (service(30_001, json!([is("Ready", "False", "a")])), false),
            (service(30_001, json!([])), false),
        ] {
            assert_eq!(ensure_includes(&now, &before, "Service").is_ok(), is_kept, "{now}");
        }
    }
}
