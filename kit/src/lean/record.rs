//! All that is kept of an object that is not held.

use std::marker::PhantomData;

use kube::{api::ObjectMeta, core::PartialObjectMeta};

use super::{Label, Mark};
use crate::{Key, PAUSED, Version};

/// An object's uid, resourceVersion, labels and marks, and whether it is paused.
///
/// They are packed into one allocation, a line each: an `ObjectMeta` with one label takes over a kilobyte.
/// The server allows no comma or line break in any of them.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Record(Box<str>);

#[derive(Clone, Copy)]
enum Line {
    Uid,
    Version,
    Labels,
    Annotations,
}

impl Record {
    /// Cuts metadata down. Other annotations go, as kubectl's holds a copy of the whole object.
    pub fn of(meta: &ObjectMeta) -> Self {
        let pair = |(key, value): (&String, &String)| format!("{key}={value}");
        let labels: Vec<_> = meta.labels.iter().flatten().map(pair).collect();
        let ours = |(key, value): &(&String, &String)| {
            (*key == PAUSED && *value == "true") || Mark::parse(key, value).is_some()
        };
        let annotations: Vec<_> = meta.annotations.iter().flatten().filter(ours).map(pair).collect();
        let [uid, version] = [&meta.uid, &meta.resource_version].map(|text| text.as_deref().unwrap_or(""));
        Self([uid, version, &labels.join(","), &annotations.join(",")].join("\n").into())
    }

    /// Every label, as key and value.
    pub fn labels(&self) -> impl Iterator<Item = (&str, &str)> {
        self.pairs(Line::Labels)
    }

    /// The value of one label.
    pub fn label(&self, key: &str) -> Option<&str> {
        self.labels().find_map(|(other, value)| (other == key).then_some(value))
    }

    /// Whether the object has a label, with that value.
    pub fn has(&self, label: &Label) -> bool {
        self.label(&label.key) == Some(&label.value)
    }

    /// The marks of every consumer.
    pub fn marks(&self) -> impl Iterator<Item = Mark> {
        self.pairs(Line::Annotations).filter_map(|(key, value)| Mark::parse(key, value))
    }

    /// Whether the object asks to be left alone.
    pub fn is_paused(&self) -> bool {
        self.pairs(Line::Annotations).any(|(key, _)| key == PAUSED)
    }

    /// The object, as far as a [`Keeper`](crate::Keeper) needs it to patch this version and no other.
    pub fn observed<K>(&self, key: &Key) -> PartialObjectMeta<K> {
        let annotations = self.pairs(Line::Annotations).map(|(key, value)| (key.into(), value.into()));
        let metadata = ObjectMeta {
            namespace: key.namespace.clone(),
            name: Some(key.name.clone()),
            uid: Some(self.line(Line::Uid).into()),
            resource_version: Some(self.line(Line::Version).into()),
            annotations: Some(annotations.collect()),
            ..ObjectMeta::default()
        };
        PartialObjectMeta { types: None, metadata, _phantom: PhantomData }
    }

    pub(super) fn version(&self) -> Version {
        Version::parse(self.line(Line::Version))
    }

    /// Whether this is the same object at the same version.
    pub(super) fn describes(&self, meta: &ObjectMeta) -> bool {
        meta.uid.as_deref() == Some(self.line(Line::Uid))
            && meta.resource_version.as_deref() == Some(self.line(Line::Version))
    }

    fn line(&self, line: Line) -> &str {
        self.0.split('\n').nth(line as usize).unwrap_or_default()
    }

    fn pairs(&self, line: Line) -> impl Iterator<Item = (&str, &str)> {
        self.line(line).split(',').filter_map(|pair| pair.split_once('='))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn it_keeps_labels_marks_and_a_pause_and_no_payload() {
        let meta = json!({
            "uid": "u", "resourceVersion": "7", "labels": { "app": "shop", "empty": "" },
            "annotations": {
                "cache.marline.dev/a": "rule:app=shop",
                "cache.marline.dev/b": "hunter2",
                "kubectl.kubernetes.io/last-applied-configuration": "hunter2",
                PAUSED: "true",
            },
        });
        let mut meta: ObjectMeta = serde_json::from_value(meta).unwrap();
        let record = Record::of(&meta);
        assert_eq!(record.labels().collect::<Vec<_>>(), [("app", "shop"), ("empty", "")]);
        assert_eq!(record.marks().map(|mark| mark.consumer).collect::<Vec<_>>(), ["a"]);
        assert!(record.is_paused() && record.describes(&meta));
        assert!(!record.0.contains("hunter2"));

        meta.uid = Some("another".into());
        assert!(!record.describes(&meta));
    }
}
