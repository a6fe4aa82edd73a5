//! Whether a policy's `track` rules choose an object.

use std::{borrow::Borrow, collections::BTreeMap, fmt};

use marline_api::cache::{TrackRule, TrackedKind};
use marline_kit::{Key, lean::Record};

/// A Secret or ConfigMap, as the rules see it.
#[derive(Debug, Clone, Copy)]
pub struct Target<'a> {
    /// Its kind.
    pub kind: TrackedKind,
    /// Its namespace and name.
    pub key: &'a Key,
    /// Its labels and marks.
    pub record: &'a Record,
    /// The labels of its namespace, if that is known.
    pub namespace_labels: Option<&'a BTreeMap<String, String>>,
}

/// What rules say of an object, from the weakest claim to the strongest.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Match {
    No,
    /// It depends on the labels of a namespace that is not known.
    Unknown,
    Yes,
}

impl Target<'_> {
    pub(super) fn matches(&self, rules: &[TrackRule]) -> Match {
        rules.iter().map(|rule| self.matches_one(rule)).max().unwrap_or(Match::No)
    }

    fn matches_one(&self, rule: &TrackRule) -> Match {
        let so_far = rule.kind == self.kind
            && allows(rule.namespaces.as_deref(), self.key.namespace.as_deref().unwrap_or_default())
            && allows(rule.names.as_deref(), &self.key.name)
            && rule.selector.as_ref().is_none_or(|selector| selector.matches(&self.owners_labels()));
        match (&rule.namespace_selector, self.namespace_labels) {
            _ if !so_far => Match::No,
            (Some(selector), None) if !selector.is_empty() => Match::Unknown,
            (Some(selector), Some(labels)) if !selector.matches(labels) => Match::No,
            _ => Match::Yes,
        }
    }

    /// Without our own labels, on which a selector could turn itself on and off for ever.
    fn owners_labels(&self) -> BTreeMap<String, String> {
        let mut labels: BTreeMap<_, _> =
            self.record.labels().map(|(key, value)| (key.to_owned(), value.to_owned())).collect();
        for mark in self.record.marks().filter(|mark| self.record.has(&mark.label)) {
            labels.remove(&mark.label.key);
        }
        labels
    }
}

impl fmt::Display for Target<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.kind, self.key)
    }
}

fn allows<Name: Borrow<str>>(list: Option<&[Name]>, name: &str) -> bool {
    list.is_none_or(|list| list.iter().any(|listed| listed.borrow() == name))
}
