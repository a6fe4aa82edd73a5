//! Which of the two slice writers wrote a slice last, as `managedFields` tells.

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ManagedFieldsEntry;
use kube::{Resource, api::ObjectMeta};
use marline_kit::{Index, Store};

/// Our field manager on slices.
pub const SLICE_MANAGER: &str = "marline-slices";

/// In a tie within one second, the later variant counts as the last.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, strum::IntoStaticStr)]
pub enum Author {
    Marline,
    CiliumOperator,
}

impl Author {
    /// Slices by the name of their last author.
    pub const fn index<K: Resource>() -> Index<K> {
        Index::new("author", |slice| Self::of(slice).map(|it| <&str>::from(it).into()).into_iter().collect())
    }

    pub fn of(slice: &impl Resource) -> Option<Self> {
        last_write(slice.meta()).map(|(_, author)| author)
    }
}

/// Who wrote any slice last. One that is right is not rewritten, so an earlier writer's name lives on.
pub fn last_author<K: Resource>(slices: &Store<K>) -> Option<Author> {
    let wrote = |author: Author| slices.count(&Author::index(), author.into()) > 0;
    if !wrote(Author::Marline) {
        return wrote(Author::CiliumOperator).then_some(Author::CiliumOperator);
    }
    slices.list().iter().filter_map(|slice| last_write(slice.meta())).max().map(|(_, author)| author)
}

/// When a slice was last written by either, and by which.
pub fn last_write(slice: &ObjectMeta) -> Option<(Timestamp, Author)> {
    slice.managed_fields.iter().flatten().filter_map(write).max()
}

/// Keeps that one entry of `managedFields`, without its list of fields.
pub fn trim(slice: &mut ObjectMeta) {
    let last = slice.managed_fields.take().into_iter().flatten().max_by_key(write);
    slice.managed_fields = last.map(|entry| vec![ManagedFieldsEntry { fields_v1: None, ..entry }]);
}

fn write(entry: &ManagedFieldsEntry) -> Option<(Timestamp, Author)> {
    let author = match entry.manager.as_deref()? {
        SLICE_MANAGER => Author::Marline,
        // Its binary is named for the cloud: cilium-operator-generic, cilium-operator-aws and so on.
        name if name.starts_with("cilium-operator") => Author::CiliumOperator,
        _ => return None,
    };
    Some((entry.time.as_ref().map_or(Timestamp::UNIX_EPOCH, |time| time.0), author))
}
