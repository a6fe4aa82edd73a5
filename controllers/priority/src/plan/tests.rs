use kube::Resource;
use marline_kit::{Error, Obstacle, Standing};
use proptest::{prelude::*, test_runner::RngSeed};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::*;
use crate::annotation::KEY;

const MARK: &str = "marline.dev/prioritized";

/// Adds objects given as a YAML list.
fn put<K: Resource + DeserializeOwned>(store: &Store<K>, yaml: &str) {
    for object in serde_saphyr::from_str::<Vec<Value>>(yaml).unwrap() {
        store.insert(K::deserialize(object).unwrap());
    }
}

fn policy(observed: &Observed, name: &str, spec: &str) {
    put(&observed.policies, &format!("[{{metadata: {{name: {name}}}, spec: {spec}}}]"));
}

/// A cluster whose Cilium has slices on, with the namespaces a, b and c.
fn cluster() -> Observed {
    let observed = Observed::new(Key::namespaced("cni", "config"));
    let config = "[{metadata: {namespace: cni, name: config}, data: {enable-cilium-endpoint-slice: 'true'}}]";
    put(&observed.config_maps, config);
    let namespaces =
        "[{metadata: {name: a}}, {metadata: {name: b, labels: {team: x}}}, {metadata: {name: c}}]";
    put(&observed.namespaces, namespaces);
    observed
}

fn reports(observed: &Observed) -> Vec<PolicyPlan> {
    plan(observed).reports(observed, &OwnWriter::Off, &BTreeMap::new())
}

/// The peers that namespace a leads to, and `*` if one was skipped.
fn followed(observed: &Observed) -> String {
    policy(observed, "p", "{namespaces: [a], followNetworkPolicies: {}}");
    let status = reports(observed).remove(0).status;
    let names = status.namespaces.iter().skip(1).map(|namespace| &*namespace.name);
    names.chain(status.skipped_peers.iter().map(|_| "*")).collect()
}

#[test]
fn peers_of_network_policies() {
    for (spec, expected) in [
        ("ingress: [{from: [{podSelector: {}}, {ipBlock: {cidr: 0.0.0.0/0}}]}]", ""),
        ("ingress: [{from: [{namespaceSelector: {matchLabels: {team: x}}, podSelector: {}}]}]", "b"),
        ("egress: [{to: [{namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: c}}}]}]", "c"),
        ("egress: [{to: [{namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: none}}}]}]", ""),
        (
            "egress: [{to: [{namespaceSelector: {matchExpressions: [{key: team, operator: DoesNotExist}]}}]}]",
            "c",
        ),
        ("egress: [{to: [{namespaceSelector: {matchExpressions: [{key: team, operator: Near}]}}]}]", ""),
        ("policyTypes: [Ingress], egress: [{to: [{namespaceSelector: {matchLabels: {team: x}}}]}]", ""),
        ("ingress: [{from: [{namespaceSelector: {}}, {namespaceSelector: {matchLabels: {team: x}}}]}]", "b*"),
        ("ingress: [{ports: [{port: 80}]}]", "*"),
        ("policyTypes: [Ingress, Egress]", ""),
    ] {
        let observed = cluster();
        put(
            &observed.network_policies,
            &format!("[{{metadata: {{namespace: a, name: np}}, spec: {{{spec}}}}}]"),
        );
        assert_eq!(followed(&observed), expected, "{spec}");
    }
}

#[test]
fn peers_of_cilium_policies_in_a_namespace_and_clusterwide() {
    let to = |labels: &str| format!("egress: [{{toEndpoints: [{{matchLabels: {{{labels}}}}}]}}]");
    let from = |term: &str| format!("ingress: [{{fromEndpoints: [{{matchExpressions: [{{{term}}}]}}]}}]");
    for (rule, namespaced, clusterwide) in [
        (to("app: db"), "", "*"),
        (to("io.kubernetes.pod.namespace: c"), "c", "c"),
        (to("'any:io.kubernetes.pod.namespace': c, 'k8s:app': db"), "c", "c"),
        (to("'k8s:io.cilium.k8s.namespace.labels.team': x"), "b", "b"),
        (to("io.cilium.k8s.namespace.labels.team: x, io.kubernetes.pod.namespace: c"), "", ""),
        (to("'reserved:host': ''"), "", ""),
        (to("io.kubernetes.pod.namespace: c, io.cilium.k8s.policy.cluster: remote"), "", ""),
        (to("io.kubernetes.pod.namespace: c, io.cilium.k8s.policy.cluster: default"), "c", "c"),
        (from("key: 'k8s:io.kubernetes.pod.namespace', operator: Exists"), "*", "*"),
        (from("key: io.kubernetes.pod.namespace, operator: NotIn, values: [b]"), "c", "c"),
        (from("key: io.kubernetes.pod.namespace, operator: In, values: [b, c]"), "bc", "bc"),
        (to("io.kubernetes.pod.namespace: c").replace("egress", "egressDeny"), "", ""),
        ("egress: [{toServices: [{k8sServiceSelector: {namespace: b, selector: {}}}]}]".into(), "b", "b"),
        ("egress: [{toServices: [{k8sService: {serviceName: db}}]}]".into(), "*", "*"),
        ("egress: [{toPorts: []}]".into(), "*", "*"),
        ("egress: [{toEndpoints: [], toPorts: []}, {toFQDNs: [], toPorts: []}, {}]".into(), "", ""),
        ("ingress: [{fromEntities: [world, host]}]".into(), "", ""),
        ("ingress: [{fromEntities: [cluster]}]".into(), "*", "*"),
    ] {
        let object =
            format!("[{{metadata: {{namespace: a, name: p}}, spec: {{endpointSelector: {{}}, {rule}}}}}]");
        let (one, other) = (cluster(), cluster());
        put(&one.cilium_policies, &object);
        put(&other.clusterwide_policies, &object);
        assert_eq!((&*followed(&one), &*followed(&other)), (namespaced, clusterwide), "{rule}");
    }
}

#[test]
fn a_clusterwide_rule_counts_only_if_it_selects_a_chosen_namespace() {
    for (subject, expected) in [
        ("endpointSelector: {matchLabels: {io.kubernetes.pod.namespace: a}}", "c"),
        ("endpointSelector: {matchLabels: {io.cilium.k8s.namespace.labels.team: x}}", ""),
        ("endpointSelector: {matchLabels: {'reserved:health': ''}}", ""),
        ("endpointSelector: {matchExpressions: [{key: 'reserved:health', operator: DoesNotExist}]}", "c"),
        ("nodeSelector: {}", ""),
    ] {
        let observed = cluster();
        let egress = "egress: [{toEndpoints: [{matchLabels: {io.kubernetes.pod.namespace: c}}]}]";
        put(
            &observed.clusterwide_policies,
            &format!("[{{metadata: {{name: p}}, specs: [{{{subject}, {egress}}}]}}]"),
        );
        assert_eq!(followed(&observed), expected, "{subject}");
    }
}

#[test]
fn a_troubled_cluster() {
    let observed = cluster();
    put(
        &observed.namespaces,
        "
- metadata: {name: batch, annotations: {cilium.io/ces-namespace: priority}}
- metadata: {name: former, annotations: {cilium.io/ces-namespace: priority, marline.dev/prioritized: 'true'}}
- metadata: {name: frozen, annotations: {marline.dev/paused: 'true'}}
- metadata:
    name: kept
    annotations: {cilium.io/ces-namespace: priority, marline.dev/prioritized: 'true', marline.dev/paused: 'true'}
- metadata: {name: slow, annotations: {cilium.io/ces-namespace: standard, marline.dev/prioritized: 'true'}}
",
    );
    let peers = "{matchExpressions: [{key: kubernetes.io/metadata.name, operator: In, values: [b, c]}]}";
    let spec = format!("{{egress: [{{to: [{{namespaceSelector: {peers}}}]}}, {{}}]}}");
    put(&observed.network_policies, &format!("[{{metadata: {{namespace: a, name: out}}, spec: {spec}}}]"));
    policy(&observed, "capped", "{namespaces: [a], followNetworkPolicies: {maxNamespaces: 1}}");
    policy(&observed, "contested", "{namespaces: [slow, batch]}");
    policy(&observed, "early", "{namespaces: [not-yet]}");
    policy(&observed, "fine", "{namespaceSelector: {matchLabels: {team: x}}}");
    policy(&observed, "paused", "{namespaces: [frozen]}");

    let changes =
        plan(&observed).changes.into_iter().map(|(name, change)| format!("{:?} {name}\n", change.action));
    let reports = reports(&observed).into_iter().map(|PolicyPlan { policy, verdict, mut status }| {
        status.conditions.clear();
        format!(
            "\n{}: {:?}, {}\n  {}\n  {}\n",
            policy.name_any(),
            verdict.standing,
            verdict.reason,
            verdict.message,
            json!(status)
        )
    });
    insta::assert_snapshot!(changes.chain(reports).collect::<String>());
}

#[test]
fn a_refusal_is_reported_and_passing_trouble_is_not() {
    let observed = cluster();
    policy(&observed, "one", "{namespaces: [a]}");
    policy(&observed, "other", "{namespaces: [b]}");
    let reasons = |error| -> Vec<_> {
        let obstacles = BTreeMap::from([("a".into(), Obstacle::Failed(error))]);
        plan(&observed)
            .reports(&observed, &OwnWriter::Off, &obstacles)
            .iter()
            .map(|it| it.verdict.reason)
            .collect()
    };
    assert_eq!(reasons(Error::Refused("no".into())), ["WriteRefused", "Prioritized"]);
    assert_eq!(reasons(Error::Stale), ["Prioritized"]);
}

#[test]
fn after_a_change_of_writers_the_newest_write_tells_who_is_left() {
    for (ciliums_year, expected) in [(2024, "SlicesDisabled"), (2026, "Prioritized")] {
        let observed = cluster();
        policy(&observed, "p", "{namespaces: [a]}");
        for (manager, year) in [("marline-slices", 2025), ("cilium-operator-generic", ciliums_year)] {
            let write = format!("{{manager: {manager}, time: '{year}-01-01T00:00:00Z'}}");
            put(&observed.slices, &format!("[{{metadata: {{name: {manager}, managedFields: [{write}]}}}}]"));
        }
        assert_eq!(reports(&observed)[0].verdict.reason, expected);
    }
}

#[test]
fn the_list_in_status_is_capped_and_the_count_is_not() {
    let observed = cluster();
    for number in 0..150 {
        put(&observed.namespaces, &format!("[{{metadata: {{name: n{number}, labels: {{team: x}}}}}}]"));
    }
    policy(&observed, "p", "{namespaceSelector: {matchExpressions: [{key: team, operator: Exists}]}}");
    let PolicyPlan { verdict, status, .. } = reports(&observed).remove(0);
    assert_eq!(
        (verdict.standing, status.prioritized, status.namespaces.len()),
        (Standing::Working, Some(151), 100)
    );
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::with_cases(64) })]

    #[test]
    fn one_round_of_changes_converges_and_spares_what_others_set(
        namespaces in prop::collection::vec((prop::option::of("priority|standard"), any::<(bool, bool, bool)>()), 1..12),
    ) {
        let observed = cluster();
        let insert = |number: usize, value: Option<&str>, marked: bool, selected: bool| {
            let annotations: BTreeMap<_, _> = value.map(|it| (KEY, it)).into_iter().chain(marked.then_some((MARK, "true"))).collect();
            let metadata = json!({ "name": format!("n{number}"), "labels": { "selected": selected.to_string() }, "annotations": annotations });
            put(&observed.namespaces, &json!([{ "metadata": metadata }]).to_string());
        };
        let mut listed = Vec::new();
        for (number, (value, (marked, selected, is_listed))) in namespaces.iter().enumerate() {
            insert(number, value.as_deref(), *marked, *selected);
            listed.extend(is_listed.then(|| format!("n{number}")));
        }
        policy(&observed, "by-name", &json!({ "namespaces": listed }).to_string());
        policy(&observed, "by-label", "{namespaceSelector: {matchLabels: {selected: 'true'}}}");
        let (changes, foreseen) = (plan(&observed).changes, reports(&observed));

        for (number, (before, (was_marked, selected, is_listed))) in namespaces.iter().enumerate() {
            let before = before.as_deref();
            let (after, marked) = match changes.get(&format!("n{number}")).map(|change| change.action) {
                Some(Action::Promote) => (Some("priority"), true),
                Some(Action::Demote) => (None, false),
                Some(Action::Disown) => (before, false),
                None => (before, *was_marked),
            };
            let is_theirs = before == Some("standard") || (before.is_some() && !was_marked);
            let expected = if is_theirs { before } else { (*selected || *is_listed).then_some("priority") };
            prop_assert_eq!((after, marked), (expected, !is_theirs && expected.is_some()));
            insert(number, after, marked, *selected);
        }
        prop_assert!(plan(&observed).changes.is_empty());
        for (before, after) in foreseen.iter().zip(reports(&observed)) {
            prop_assert_eq!(&before.status, &after.status);
        }
    }
}
