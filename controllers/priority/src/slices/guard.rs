//! Signs that cilium-operator writes slices too. It deletes every slice that it did not plan, so two writers
//! would undo each other for ever.

use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::api::apps::v1::Deployment;
use kube::{Resource, ResourceExt, api::ObjectMeta};
use marline_kit::Key;
use serde::Deserialize;

use super::View;
use crate::{
    author::{Author, last_write},
    plan::CiliumConfig,
};

pub const CILIUM_OPERATOR: &str = "cilium-operator";
const VARIABLE: &str = "CILIUM_ENABLE_CILIUM_ENDPOINT_SLICE";

/// How long after its last write a cilium-operator that was turned off is believed to be gone.
const QUIET: Duration = Duration::from_mins(1);

#[derive(Debug, PartialEq, Eq)]
pub struct Conflict {
    pub message: String,
    /// When it ends by itself, if it does.
    pub ends_in: Option<Duration>,
}

pub fn conflict(view: &View, now: Timestamp) -> Option<Conflict> {
    let key = Key::namespaced(view.observed.cilium_namespace(), CILIUM_OPERATOR);
    let configured = view.observed.cilium().is_some_and(|config| config.slices_enabled());
    let is_on = view.deployments.get(&key).map(|deployment| deployment.spec.writes_slices(configured));
    let fix = format!("run it with --{}=false, or drop --write-endpoint-slices", CiliumConfig::SLICES);
    let stopped = |sign: String, ends_in| Conflict {
        message: format!("marline writes no slices, because {sign}"),
        ends_in,
    };
    if is_on == Some(true) {
        return Some(stopped(format!("Deployment {key} is set to write them: {fix}"), None));
    }

    let theirs = view.slices.lookup(&Author::index(), Author::CiliumOperator.into());
    if is_on.is_none() {
        // managedFields shows a past writer. With no Deployment to say that it has stopped, assume not.
        let sign = format!(
            "cilium-operator wrote CiliumEndpointSlice {}: {fix}; as there is no Deployment {key} to show that it \
             has stopped, then clear the managedFields of its slices",
            theirs.first()?.name_any()
        );
        return Some(stopped(sign, None));
    }
    let (written, _) = theirs.iter().filter_map(|slice| last_write(&slice.metadata)).max()?;
    let left = Duration::try_from(now.duration_until(written.checked_add(QUIET).ok()?)).ok();
    let sign = format!(
        "cilium-operator wrote one less than a minute ago: if this lasts, check that no pod of an earlier Deployment {key} still runs"
    );
    left.filter(|left| !left.is_zero()).map(|left| stopped(sign, Some(left)))
}

/// cilium-operator's Deployment, as far as it turns slices on or off.
#[derive(Debug, Clone, Deserialize, Resource)]
#[resource(inherit = Deployment)]
pub struct OperatorDeployment {
    metadata: ObjectMeta,
    spec: DeploymentSpec,
}

#[derive(Debug, Clone, Deserialize)]
struct DeploymentSpec {
    replicas: Option<i32>,
    template: Template,
}

#[derive(Debug, Clone, Deserialize)]
struct Template {
    spec: PodSpec,
}

#[derive(Debug, Clone, Deserialize)]
struct PodSpec {
    containers: Vec<Container>,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
struct Container {
    command: Vec<String>,
    args: Vec<String>,
    env: Vec<Variable>,
}

#[derive(Debug, Clone, Deserialize)]
struct Variable {
    name: String,
    value: Option<String>,
}

impl DeploymentSpec {
    /// The last flag wins over the environment, and that over the ConfigMap.
    fn writes_slices(&self, configured: bool) -> bool {
        let containers = || self.template.spec.containers.iter();
        let words = containers().flat_map(|container| container.command.iter().chain(&container.args));
        let flag = words.rev().find_map(|word| {
            match word.strip_prefix("--")?.strip_prefix(CiliumConfig::SLICES)? {
                "" => Some("true"),
                rest => rest.strip_prefix('='),
            }
        });
        let variable = containers().flat_map(|container| &container.env).rfind(|it| it.name == VARIABLE);
        let setting = flag.or(variable.and_then(|variable| variable.value.as_deref()));
        self.replicas != Some(0) && setting.map_or(configured, CiliumConfig::is_true)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::plan::Observed;

    const OFF: &str = "--enable-cilium-endpoint-slice=false";

    /// A cluster whose agents use slices. Each write is a field manager and a second; now is second 100.
    fn conflict_in(container: Option<Value>, writes: &[(&str, i64)]) -> String {
        fn put<K: Resource + for<'a> Deserialize<'a>>(store: &marline_kit::Store<K>, object: Value) {
            store.insert(K::deserialize(object).unwrap());
        }
        let view = View::new(Observed::new(Key::namespaced("cni", "config")));
        let named = |name| json!({ "namespace": "cni", "name": name });
        put(
            &view.observed.config_maps,
            json!({ "metadata": named("config"), "data": { CiliumConfig::SLICES: "true" } }),
        );
        if let Some(container) = container {
            let spec = json!({ "replicas": container["replicas"], "template": { "spec": { "containers": [container] } } });
            put(&view.deployments, json!({ "metadata": named(CILIUM_OPERATOR), "spec": spec }));
        }
        let at = |second| Timestamp::from_second(second).unwrap();
        let managers: Vec<_> = writes
            .iter()
            .map(|(name, second)| json!({ "manager": name, "time": at(*second).to_string() }))
            .collect();
        put(&view.slices, json!({ "metadata": { "name": "ces-a", "managedFields": managers } }));
        match conflict(&view, at(100)) {
            None => "clear".into(),
            Some(Conflict { ends_in: None, .. }) => "conflict".into(),
            Some(Conflict { ends_in: Some(left), .. }) => format!("conflict for {left:?}"),
        }
    }

    #[test]
    fn a_deployment_that_is_set_to_write_is_a_conflict_before_it_has() {
        let variable = |value| json!([{ "name": VARIABLE, "value": value }]);
        for (container, expected) in [
            (json!({}), "conflict"),
            (json!({ "args": [OFF] }), "clear"),
            (json!({ "args": [OFF, "--enable-cilium-endpoint-slice"] }), "conflict"),
            (json!({ "args": ["--enable-cilium-endpoint-slice-other=false"] }), "conflict"),
            (json!({ "env": variable("false") }), "clear"),
            (json!({ "env": variable("true"), "command": ["cilium-operator", OFF] }), "clear"),
            (json!({ "replicas": 0 }), "clear"),
        ] {
            assert_eq!(conflict_in(Some(container.clone()), &[]), expected, "{container}");
        }
    }

    #[test]
    fn its_writes_are_history_only_once_it_is_off_and_quiet() {
        let (cilium, off) = ("cilium-operator-aws", || Some(json!({ "args": [OFF] })));
        assert_eq!(conflict_in(None, &[(cilium, 0)]), "conflict");
        assert_eq!(conflict_in(off(), &[(cilium, 0)]), "clear");
        assert_eq!(conflict_in(off(), &[(cilium, 90)]), "conflict for 50s");
        assert_eq!(conflict_in(None, &[(cilium, 0), ("marline-slices", 1)]), "clear");
        assert_eq!(conflict_in(None, &[(cilium, 1), ("marline-slices", 1), ("kubectl", 2)]), "conflict");
        assert_eq!(conflict_in(None, &[("velero", 99)]), "clear");
    }
}
