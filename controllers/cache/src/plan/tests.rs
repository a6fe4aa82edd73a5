use std::{collections::BTreeMap, fmt::Write};

use kube::api::ObjectMeta;
use marline_api::cache::{CacheTrackingPolicy, TrackedKind};
use marline_kit::{
    Key, Store,
    lean::{Record, Settings},
};
use proptest::{collection::vec, prelude::*, sample::select, test_runner::RngSeed};

use super::*;

const OURS: &str = "tracked-by.marline.dev/marline";

/// Policies named a, b and so on.
fn store(specs: &[&str]) -> Store<CacheTrackingPolicy> {
    let policy = |(name, spec): (char, &&str)| {
        CacheTrackingPolicy::new(&name.to_string(), serde_saphyr::from_str(spec).unwrap())
    };
    ('a'..).zip(specs).map(policy).collect()
}

/// The plan for the Secret shop/tls, whose namespace is labelled tier=gold if it is known.
fn plan_in(known: bool, specs: &[&str], meta: &ObjectMeta) -> Relabel {
    let (key, record) = (Key::namespaced("shop", "tls"), Record::of(meta));
    let labels = BTreeMap::from([("tier".into(), "gold".into())]);
    let namespace_labels = known.then_some(&labels);
    let target = Target { kind: TrackedKind::Secret, key: &key, record: &record, namespace_labels };
    relabel(&Policies::of(&store(specs)), target)
}

fn meta(yaml: &str) -> ObjectMeta {
    serde_saphyr::from_str(yaml).unwrap()
}

fn apply(plan: &Relabel, meta: &mut ObjectMeta) {
    for (changes, map) in [(&plan.labels, &mut meta.labels), (&plan.annotations, &mut meta.annotations)] {
        let map = map.get_or_insert_default();
        for (key, value) in changes.clone() {
            match value {
                Some(value) => map.insert(key, value),
                None => map.remove(&key),
            };
        }
    }
}

#[test]
fn every_field_of_a_rule_must_match() {
    for (rule, expected) in [
        ("kind: Secret, namespaces: [other, shop]", true),
        ("kind: ConfigMap, namespaces: [shop]", false),
        ("kind: Secret, namespaces: [sho]", false),
        ("kind: Secret, names: [tls]", true),
        ("kind: Secret, names: [tls], namespaces: [other]", false),
        ("kind: Secret, selector: {matchLabels: {app: shop}}", true),
        ("kind: Secret, selector: {matchLabels: {app: shop}}, names: [other]", false),
        ("kind: Secret, selector: {matchLabels: {tier: gold}}", false),
        ("kind: Secret, namespaceSelector: {matchLabels: {tier: gold}}", true),
        ("kind: Secret, namespaceSelector: {matchLabels: {app: shop}}", false),
    ] {
        let plan = plan_in(true, &[&format!("track: [{{{rule}}}]")], &meta("labels: {app: shop}"));
        assert_eq!(plan.labels.contains_key(OURS), expected, "{rule}");
    }
}

#[test]
fn an_unknown_namespace_decides_nothing() {
    let spec = "{label: {key: k}, track: [{kind: Secret, namespaceSelector: {matchLabels: {tier: gold}}}]}";
    for object in ["{}", "{labels: {k: 'true'}, annotations: {cache.marline.dev/marline: 'rule:k=true'}}"] {
        let plan = plan_in(false, &[spec], &meta(object));
        assert!(plan.is_settled() && plan.undecided.contains("marline"), "{object}: {plan:?}");
    }
}

#[test]
fn the_first_policy_by_name_sets_the_cache() {
    let policies = Policies::of(&store(&["{maxHeldBytes: 1Ki, labelOnRead: false}", "maxHeldBytes: 2Ki"]));
    let settings = policies.settings("marline");
    assert_eq!((settings.max_held_bytes, settings.tracking.unwrap().label_on_read), (1024, false));
    assert_eq!(policies.settings("other"), Settings::default());
    assert_eq!(Policies::of(&store(&["{}"])).settings("marline").max_held_bytes, 64 << 20);
}

#[test]
fn plans() {
    let chosen = "{label: {key: k}, track: [{kind: Secret, names: [tls]}]}";
    let no_rules = "label: {key: k}";
    let sharing = "{consumer: other, label: {key: k}, track: [{kind: Secret, names: [tls]}]}";
    let by = |cause: &str, value: &str| {
        format!("{{labels: {{k: '{value}'}}, annotations: {{cache.marline.dev/marline: '{cause}:k=true'}}}}")
    };
    let cases: [(&str, &[&str], &str); 12] = [
        ("chosen", &[chosen], "{}"),
        ("chosen, but labelled by someone else", &[chosen], "labels: {k: 'true'}"),
        ("chosen, but with someone else's value", &[chosen], "labels: {k: theirs}"),
        ("chosen, but paused", &[chosen], "annotations: {marline.dev/paused: 'true'}"),
        ("the label was removed", &[chosen], "annotations: {cache.marline.dev/marline: 'rule:k=true'}"),
        ("the rule went", &[no_rules], &by("rule", "true")),
        ("read, under a policy", &[no_rules], &by("read", "true")),
        ("read, and the policy went", &[], &by("read", "true")),
        ("the policy went, and someone changed the value", &[], &by("rule", "theirs")),
        ("the label changed", &["track: [{kind: Secret, names: [tls]}]"], &by("read", "true")),
        ("another consumer takes the label over", &[no_rules, sharing], &by("rule", "true")),
        ("a duplicate does nothing", &[no_rules, chosen], "{}"),
    ];
    let mut text = String::new();
    for (name, specs, object) in cases {
        let (plan, store) = (plan_in(true, specs, &meta(object)), store(specs));
        writeln!(text, "# {name}\npatch: {}", plan.patch().unwrap_or_default()).unwrap();
        for policy in store.list() {
            let troubles = plan.troubles.get(policy.spec.consumer()).into_iter().cloned().collect();
            let said = verdict(&Policies::of(&store), &policy, Progress::Done(troubles));
            writeln!(text, "{:?} {}: {}", said.standing, said.reason, said.message).unwrap();
        }
    }
    insta::assert_snapshot!(text);
}

fn any_spec() -> impl Strategy<Value = String> {
    let rule = select(vec![
        "names: [tls]",
        "names: [other]",
        "selector: {matchLabels: {k: x}}",
        "selector: {matchExpressions: [{key: k, operator: DoesNotExist}]}",
        "selector: {matchExpressions: [{key: l, operator: Exists}]}",
    ]);
    let parts = (select(vec!["one", "two", "three"]), select(vec!["k", "l"]), select(vec!["x", "z"]), rule);
    parts.prop_map(|(consumer, key, value, rule)| {
        format!("{{consumer: {consumer}, label: {{key: {key}, value: {value}}}, track: [{{kind: Secret, {rule}}}]}}")
    })
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default()
    })]

    #[test]
    fn one_patch_settles_it_and_other_peoples_labels_survive(
        theirs in select(vec!["{}", "{k: x}", "{k: z}", "{l: x, app: shop}"]),
        history in vec(vec(any_spec(), 0..4), 1..5),
    ) {
        let original = meta(&format!("{{labels: {theirs}, annotations: {{note: mine}}}}"));
        let mut object = original.clone();
        for specs in history.iter().chain([&Vec::new()]) {
            let specs: Vec<_> = specs.iter().map(String::as_str).collect();
            apply(&plan_in(true, &specs, &object), &mut object);
            prop_assert_eq!(plan_in(true, &specs, &object).patch(), None);
            for (key, value) in original.labels.iter().flatten() {
                prop_assert_eq!(object.labels.as_ref().unwrap().get(key), Some(value));
            }
        }
        prop_assert_eq!(object, original, "with the last policy, all that we wrote has gone");
    }
}
