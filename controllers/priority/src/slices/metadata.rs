//! Metadata that takes no room once it is dropped. Even an empty `ObjectMeta` takes hundreds of bytes.

use std::{
    ops::{Deref, DerefMut},
    sync::LazyLock,
};

use kube::api::ObjectMeta;

#[derive(Debug, Clone, Default)]
pub struct Metadata(Option<Box<ObjectMeta>>);

impl From<ObjectMeta> for Metadata {
    fn from(metadata: ObjectMeta) -> Self {
        Self(Some(Box::new(metadata)))
    }
}

impl Deref for Metadata {
    type Target = ObjectMeta;

    fn deref(&self) -> &ObjectMeta {
        static EMPTY: LazyLock<ObjectMeta> = LazyLock::new(ObjectMeta::default);
        self.0.as_deref().unwrap_or(&EMPTY)
    }
}

impl DerefMut for Metadata {
    fn deref_mut(&mut self) -> &mut ObjectMeta {
        self.0.get_or_insert_default()
    }
}
