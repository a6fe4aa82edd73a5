use kube::Resource;
use marline_kit::Store;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::*;

pub const OFF: &str = "args: [--enable-cilium-endpoint-slice=false]";
pub const ENABLED: &str = "enable-cilium-endpoint-slice: 'true'";

/// The members of a YAML mapping.
pub fn yaml(members: &str) -> Value {
    serde_saphyr::from_str(&format!("{{{members}}}")).unwrap()
}

pub fn put<K: Resource + DeserializeOwned>(store: &Store<K>, name: &str, mut object: Value) {
    (object["metadata"]["namespace"], object["metadata"]["name"]) = (json!("cni"), json!(name));
    store.insert(K::deserialize(object).unwrap());
}

/// A cluster whose Cilium has a ConfigMap with this data.
pub fn configured(data: &str) -> Observed {
    let observed = Observed::new(Key::namespaced("cni", "config"));
    put(&observed.config_maps, "config", json!({ "data": yaml(data) }));
    observed
}

/// Sets cilium-operator's Deployment, which is in its second generation.
pub fn deploy(observed: &Observed, container: &str, replicas: u32, status: &str) {
    let (sidecar, mut container) =
        (yaml(&format!("name: proxy, image: 'proxy:v1.2.0', {OFF}")), yaml(container));
    container["name"] = json!(OPERATOR);
    let spec =
        json!({ "replicas": replicas, "template": { "spec": { "containers": [sidecar, container] } } });
    let deployment = json!({ "metadata": { "generation": 2 }, "spec": spec, "status": yaml(status) });
    put(&observed.deployments, OPERATOR, deployment);
}

pub fn deploy_agents(observed: &Observed, container: &str) {
    let spec = json!({ "template": { "spec": { "containers": [yaml(container)] } } });
    put(&observed.daemon_sets, AGENTS, json!({ "spec": spec }));
}

#[test]
fn a_flag_wins_over_a_variable_and_that_over_the_config_map() {
    let variable = |rest: &str| format!("env: [{{name: CILIUM_ENABLE_CILIUM_ENDPOINT_SLICE, {rest}}}]");
    let from = |name: &str, key: &str| {
        variable(&format!("valueFrom: {{configMapKeyRef: {{name: {name}, key: {key}}}}}"))
    };
    let flags = |words: &str| format!("args: [{}]", words.replace("FLAG", "--enable-cilium-endpoint-slice"));
    for (container, expected) in [
        (String::new(), "On"),
        (flags("FLAG=false"), "Off"),
        (flags("FLAG=0"), "Off"),
        (flags("FLAG=false, FLAG"), "On"),
        (flags("FLAG=false, FLAG=T"), "On"),
        (flags("FLAG, 'false'"), "On"),
        (flags("FLAG-other=false"), "On"),
        (flags("'--', FLAG=false"), "On"),
        (flags("FLAG=$(WRITE)") + ", env: [{name: A, value: F}, {name: WRITE, value: $(A)}]", "Off"),
        (flags("FLAG=$(WRITE)") + ", env: [{name: WRITE, value: $(WRITE)}]", "Hidden"),
        (variable("value: 'False'"), "Off"),
        (variable("value: ''"), "On"),
        (variable("value: 'true'") + ", command: [operator, --enable-cilium-endpoint-slice=f]", "Off"),
        (from("config", "never"), "OffByConfigMap"),
        (from("config", "absent"), "On"),
        (from("another", "never"), "Hidden"),
        (variable("valueFrom: {secretKeyRef: {name: a, key: b}}"), "Hidden"),
    ] {
        let observed = configured(&format!("{ENABLED}, never: 'false'"));
        deploy(&observed, &container, 1, "");
        let duty = format!("{:?}", Cilium::of(&observed).duty());
        assert_eq!(duty.split('(').next(), Some(expected), "{container}");
    }
}

#[test]
fn a_boolean_is_spelt_as_go_reads_it() {
    for (spellings, expected) in
        [(["true", "True", "TRUE", "t", "T", " 1\\n"], true), (["false", "F", "0", "yes", "tRUE", ""], false)]
    {
        for spelling in spellings {
            let cilium = Cilium::of(&configured(&format!("{NO_ENDPOINTS}: \"{spelling}\"")));
            assert_eq!(cilium.without_endpoints().is_some(), expected, "{spelling}");
        }
    }
}

#[test]
fn a_rollout_lasts_while_a_pod_of_an_earlier_template_may_run() {
    for (wanted, status, expected) in [
        (2, "", false),
        (2, "observedGeneration: 2, replicas: 2, updatedReplicas: 2", false),
        (2, "observedGeneration: 1, replicas: 2, updatedReplicas: 2", true),
        (2, "observedGeneration: 2, replicas: 2", true),
        (2, "observedGeneration: 2, replicas: 3, updatedReplicas: 2", true),
        (2, "observedGeneration: 2, replicas: 2, updatedReplicas: 2, terminatingReplicas: 1", true),
        // The strategy Recreate, while the old pods end.
        (2, "observedGeneration: 2", true),
        (0, "observedGeneration: 2, replicas: 1, updatedReplicas: 1", true),
        (0, "observedGeneration: 2", false),
    ] {
        let observed = configured("");
        deploy(&observed, "", wanted, status);
        assert_eq!(
            Cilium::of(&observed).operator().unwrap().is_rolling_out(),
            expected,
            "{wanted}, {status}"
        );
    }
}

#[test]
fn only_a_tag_that_is_a_version_names_a_release() {
    for (image, expected) in [
        ("cilium/operator-generic:v1.16.5@sha256:1c", Some("1.16")),
        ("mirror.example:5000/cilium/operator:1.9", Some("1.9")),
        ("operator:v1.17.0-rc.1", Some("1.17")),
        ("operator:v1.15-cee.1", Some("1.15")),
        ("mirror.example:1.2/operator", None),
        ("operator@sha256:1.16", None),
        ("operator:latest", None),
        ("operator:2024.10.1", None),
    ] {
        let observed = configured("");
        deploy(&observed, &format!("image: '{image}'"), 1, "");
        let release = Cilium::of(&observed).operator().unwrap().release();
        assert_eq!(release.map(|it| it.to_string()).as_deref(), expected, "{image}");
    }
}
