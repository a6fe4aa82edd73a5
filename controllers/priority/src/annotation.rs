//! The annotation that Cilium reads, and the mark that says we set it.

use kube::{ResourceExt, api::ObjectMeta};
use marline_kit::{Edit, Index, PAUSED};
use serde_json::json;

use crate::plan::Namespace;

pub const KEY: &str = "cilium.io/ces-namespace";
const VALUE: &str = "priority";
const MARK: &str = "marline.dev/prioritized";

/// Namespaces that bear our mark, and those that are priority without it.
pub const BY_ANNOTATION: Index<Namespace> = Index::new("annotation", |namespace| {
    let unmanaged = (Annotation::of(namespace) == Annotation::Priority).then_some(UNMANAGED);
    let term = if is_marked(namespace) { Some(MARKED) } else { unmanaged };
    term.into_iter().map(Into::into).collect()
});
pub const MARKED: &str = "marked";
pub const UNMANAGED: &str = "unmanaged";

/// What a namespace's annotation says.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Annotation<'a> {
    Absent,
    Priority,
    /// A value that we never write.
    Other(&'a str),
}

impl<'a> Annotation<'a> {
    pub fn of(namespace: &'a Namespace) -> Self {
        match namespace.annotations().get(KEY).map(String::as_str) {
            None => Self::Absent,
            Some(VALUE) => Self::Priority,
            Some(other) => Self::Other(other),
        }
    }
}

pub fn is_marked(namespace: &Namespace) -> bool {
    namespace.annotations().contains_key(MARK)
}

/// The field manager that set the annotation, as far as `managedFields` tells.
pub fn setter(namespace: &Namespace) -> Option<&str> {
    namespace.managed_fields().first()?.manager.as_deref()
}

/// Keeps what planning reads: the labels, three annotations, and who owns Cilium's.
pub fn trim(mut namespace: Namespace) -> Namespace {
    let meta = &mut namespace.metadata;
    meta.annotations.iter_mut().for_each(|all| all.retain(|key, _| [KEY, MARK, PAUSED].contains(&&**key)));
    meta.annotations.take_if(|all| all.is_empty());
    let field = format!("f:{KEY}");
    let owners = meta.managed_fields.take().into_iter().flatten().filter_map(|mut entry| {
        entry.fields_v1.take()?.0["f:metadata"]["f:annotations"].get(&field)?;
        Some(entry)
    });
    let metadata = ObjectMeta { managed_fields: Some(owners.collect()), ..namespace.metadata };
    Namespace { metadata, types: None, ..namespace }
}

pub fn set() -> Edit {
    Edit::Apply(json!({ "metadata": { "annotations": { KEY: VALUE, MARK: "true" } } }))
}

/// Gives up both fields. The server keeps the annotation if someone else has applied it too.
pub fn withdraw() -> Edit {
    Edit::Apply(json!({}))
}

/// Removes both fields, for when a restore has lost the record that they are ours.
pub fn erase() -> Edit {
    Edit::Merge(json!({ "metadata": { "annotations": { KEY: null, MARK: null } } }))
}

pub fn unmark() -> Edit {
    Edit::Merge(json!({ "metadata": { "annotations": { MARK: null } } }))
}
