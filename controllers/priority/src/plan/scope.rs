//! Sets of namespaces, and finding their members without visiting the others.

use std::{collections::BTreeMap, sync::Arc};

use k8s_openapi::apimachinery::pkg::apis::meta::v1 as meta;
use kube::ResourceExt;
use marline_api::{LabelRequirement, LabelSelector, SelectorOperator};
use marline_kit::{Index, Key, Store};
use serde::{Deserialize, de::value::StrDeserializer};

use super::Namespace;

/// The label in which the API server repeats a namespace's name. Manifests do not have it yet.
pub const NAME: &str = "kubernetes.io/metadata.name";

const BY_LABEL: Index<Namespace> = Index::new("label", |namespace| {
    let labels = namespace.labels().iter().filter(|(key, _)| *key != NAME);
    labels.flat_map(|(key, value)| [key.clone(), format!("{key}={value}")]).collect()
});

/// The namespaces that a network policy's peer may be in.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Scope {
    Every,
    Matching(LabelSelector),
}

/// One term of someone else's selector, whose key may not be a label's.
pub struct Term<'a> {
    pub key: &'a str,
    operator: &'a str,
    values: &'a [String],
}

impl Term<'_> {
    pub fn all_of(selector: &meta::LabelSelector) -> impl Iterator<Item = Term<'_>> {
        let labels = selector.match_labels.iter().flatten();
        let labels =
            labels.map(|(key, value)| Term { key, operator: "In", values: std::slice::from_ref(value) });
        labels.chain(selector.match_expressions.iter().flatten().map(|term| Term {
            key: &term.key,
            operator: &term.operator,
            values: term.values.as_deref().unwrap_or_default(),
        }))
    }

    /// Whether only something that has the key can pass.
    pub fn needs_its_key(&self) -> bool {
        matches!(self.operator, "In" | "Exists")
    }

    /// The same test on a label. A key or operator that is not valid selects nothing.
    pub fn on(&self, label: &str) -> Option<LabelRequirement> {
        let operator = StrDeserializer::<serde::de::value::Error>::new(self.operator);
        Some(LabelRequirement {
            key: label.parse().ok()?,
            operator: SelectorOperator::deserialize(operator).ok()?,
            values: self.values.iter().filter_map(|value| value.parse().ok()).collect(),
        })
    }
}

impl Scope {
    pub fn of(mut terms: Vec<LabelRequirement>) -> Self {
        terms.retain(|term| (term.key.as_str(), term.operator) != (NAME, SelectorOperator::Exists));
        if terms.is_empty() {
            return Self::Every;
        }
        Self::Matching(LabelSelector { match_labels: BTreeMap::new(), match_expressions: terms })
    }

    pub fn named(name: &String) -> Option<Self> {
        let term = Term { key: NAME, operator: "In", values: std::slice::from_ref(name) };
        Some(Self::of(vec![term.on(NAME)?]))
    }

    pub fn contains(&self, namespace: &Namespace) -> bool {
        match self {
            Self::Every => true,
            Self::Matching(selector) => matches(selector, namespace),
        }
    }
}

pub fn matching(namespaces: &Store<Namespace>, selector: &LabelSelector) -> Vec<Arc<Namespace>> {
    let with = |key: &str, value: &str| match key {
        NAME => Vec::from_iter(namespaces.get(&Key::cluster(value))),
        _ => namespaces.lookup(&BY_LABEL, &format!("{key}={value}")),
    };
    let by_labels = selector.match_labels.iter().map(|(key, value)| with(key, value));
    let by_expressions = selector.match_expressions.iter().filter_map(|term| match term.operator {
        SelectorOperator::In => Some(term.values.iter().flat_map(|value| with(&term.key, value)).collect()),
        SelectorOperator::Exists if term.key.as_str() != NAME => {
            Some(namespaces.lookup(&BY_LABEL, &term.key))
        }
        _ => None,
    });
    // A selector that only excludes can match any namespace.
    let mut candidates = by_labels.chain(by_expressions).next().unwrap_or_else(|| namespaces.list());
    candidates.retain(|namespace| matches(selector, namespace));
    candidates
}

fn matches(selector: &LabelSelector, namespace: &Namespace) -> bool {
    let labels = namespace.labels();
    if labels.contains_key(NAME) {
        return selector.matches(labels);
    }
    selector.matches(&labels.clone().into_iter().chain([(NAME.into(), namespace.name_any())]).collect())
}
