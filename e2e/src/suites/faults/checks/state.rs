//! The state of the cluster and of Envoy, less what differs between two equal runs.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, ensure};
use futures::future::try_join_all;
use kube::{ResourceExt, api::DynamicObject};
use marline_api::foreign::gateway::GROUP;
use marline_kit::Version;
use serde_json::{Value, json};

use super::probes;
use crate::{
    rig::{Cluster, gateway, status},
    suites::faults::{
        kinds::Kind,
        knobs::{Knob, Props, Setting},
    },
    traffic,
};

/// Times, counters, what the API server allocates, and the cache's figures, which are paced.
const INCIDENTAL: [&str; 9] = [
    "lastTransitionTime",
    "observedGeneration",
    "clusterIP",
    "clusterIPs",
    "nodePort",
    "healthCheckNodePort",
    "tracked",
    "untracked",
    "heldBytes",
];
/// The reasons that time alone changes.
const PASSING: [&str; 6] =
    ["SlicesWiped", "Pending", "AwaitingDataplane", "Labelling", "AwaitingSync", "WriterStarting"];

pub struct State {
    parts: BTreeMap<String, Value>,
    /// Our resources whose status is not yet the last word.
    unsettled: Vec<String>,
    /// The newest among the objects.
    pub version: Version,
}

impl State {
    pub async fn read(cluster: &Cluster, props: &Props) -> Result<Self> {
        let kinds: Vec<_> = Kind::written().collect();
        let lists = try_join_all(kinds.iter().map(|kind| kind.list(cluster.client()))).await?;
        let mut state = Self { parts: BTreeMap::new(), unsettled: Vec::new(), version: Version::default() };
        let mut rivals = BTreeSet::new();
        for (kind, objects) in kinds.iter().zip(lists) {
            for object in objects {
                state.version = state.version.max(Version::of(&object.metadata));
                let reason = status::condition(&object, "Ready").ok().map(|ready| ready.reason);
                if kind.0.group == "marline.dev" && reason.as_deref().is_none_or(|it| PASSING.contains(&it)) {
                    state.unsettled.push(format!("{} is {reason:?}", kind.title(&object)));
                }
                if kind.0.group == GROUP {
                    let found = gateway::conditions(&object);
                    if found.is_empty() || found.iter().any(|it| it.ends_with(" Pending")) {
                        state.unsettled.push(format!("{} is {found:?}", kind.title(&object)));
                    }
                }
                // Either may win, but one must.
                if object.name_any() == "rival" {
                    rivals.insert(reason.is_some_and(|reason| reason == "HostnameConflict"));
                } else {
                    state.parts.insert(kind.title(&object), essence(&object));
                }
            }
        }
        let rivals = rivals.into_iter().map(|lost| if lost { "HostnameConflict" } else { "holds it" });
        state.parts.insert("the rivals".into(), rivals.collect());

        for port in [5001, 5002, 5004, 5005, 5200, 5202] {
            let answer = async { traffic::connect(probes::envoy(port)).await?.say("ping").await };
            state.parts.insert(format!("Envoy port {port}"), json!(answer.await.ok()));
        }
        let served = probes::secure(props.authority.client(None)?).await?.certificate;
        let leaf = props.leaves.iter().position(|leaf| leaf.der().ok() == served);
        state.parts.insert("the shop's certificate".into(), json!(leaf));
        Ok(state)
    }

    /// Fails unless each knob has had its effect.
    pub fn ensure_shows(&self, setting: &Setting) -> Result<()> {
        for knob in Knob::ALL {
            let Some((title, mention)) = knob.evidence() else { continue };
            let part = self.parts.get(title).unwrap_or(&Value::Null).to_string();
            ensure!(
                part.contains(mention) == setting.contains(&knob),
                "{knob:?} has not acted on {title}: {part}"
            );
        }
        Ok(())
    }

    pub fn ensure_settled(&self) -> Result<()> {
        ensure!(self.unsettled.is_empty(), "{}", self.unsettled.join("; "));
        Ok(())
    }

    pub fn ensure_equals(&self, expected: &Self) -> Result<()> {
        for title in self.parts.keys().chain(expected.parts.keys()) {
            let [found, expected] =
                [self, expected].map(|state| state.parts.get(title).unwrap_or(&Value::Null));
            ensure!(found == expected, "{title} is\n  {found}\nand was, undisturbed,\n  {expected}");
        }
        Ok(())
    }
}

fn essence(object: &DynamicObject) -> Value {
    let (spec, status) = (&object.data["spec"], &object.data["status"]);
    let mut essence = json!({"labels": object.labels(), "annotations": object.annotations(), "spec": spec, "status": status});
    tidy(&mut essence);
    essence
}

/// The order in these lists is that of arrival, and an empty one means the same as none.
fn tidy(value: &mut Value) {
    match value {
        Value::Object(fields) => {
            fields.values_mut().for_each(tidy);
            fields.retain(|name, value| {
                !INCIDENTAL.contains(&name.as_str()) && ![json!([]), json!({}), Value::Null].contains(value)
            });
        }
        Value::Array(items) => {
            items.iter_mut().for_each(tidy);
            items.sort_by_cached_key(ToString::to_string);
        }
        // The mark on what is made for a Gateway ends in its uid, which a restore changes.
        Value::String(text) if text.contains("Gateway:") => {
            text.truncate(text.rfind(':').unwrap_or_default());
        }
        _ => {}
    }
}
