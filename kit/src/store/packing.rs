//! Keeping objects as compressed JSON. A parsed Service takes ten times the memory, and most are seldom read.

use std::sync::Arc;

use marline_pack::{MAX_BYTES, Packed};
use serde::{Serialize, de::DeserializeOwned};

pub(super) enum Entry<K> {
    Whole(Arc<K>),
    Packed(Packed),
}

impl<K> Entry<K> {
    /// With its store's packer it is never `None`, as each entry was unpacked once before it was stored.
    pub fn get(&self, packer: Option<&Packer<K>>) -> Option<Arc<K>> {
        match self {
            Self::Whole(object) => Some(object.clone()),
            Self::Packed(json) => (packer?.parse)(&json.unpack()).map(Arc::new),
        }
    }
}

pub(super) struct Packer<K> {
    is_quiet: fn(&K) -> bool,
    print: fn(&K) -> Option<Vec<u8>>,
    parse: fn(&[u8]) -> Option<K>,
    is_same: fn(&K, &K) -> bool,
    texts: marline_pack::Packer,
}

impl<K: Serialize + DeserializeOwned + PartialEq> Packer<K> {
    pub fn new(is_quiet: fn(&K) -> bool) -> Self {
        Self {
            is_quiet,
            print: |object| serde_json::to_vec(object).ok(),
            parse: |json| serde_json::from_slice(json).ok(),
            is_same: K::eq,
            texts: marline_pack::Packer::new(3),
        }
    }
}

impl<K> Packer<K> {
    /// `None` for an object that is to stay whole.
    pub fn pack(&mut self, object: &K) -> Option<Entry<K>> {
        let json =
            (self.is_quiet)(object).then(|| (self.print)(object))?.filter(|it| it.len() <= MAX_BYTES)?;
        let entry = Entry::Packed(self.texts.pack(&json));
        entry.get(Some(self)).is_some_and(|it| (self.is_same)(&it, object)).then_some(entry)
    }
}

#[cfg(test)]
mod tests {
    use k8s_openapi::api::core::v1::ConfigMap;
    use serde_json::json;

    use crate::{Key, Store};

    #[test]
    fn packed_objects_read_as_they_were_and_the_notable_stay_whole() {
        let map = |number: usize, size: usize| -> ConfigMap {
            let metadata = json!({"namespace": "a", "name": format!("map-{number}")});
            let data = json!({"text": (0..size).map(|at| (at * number).to_string()).collect::<String>()});
            serde_json::from_value(json!({"metadata": metadata, "data": data, "immutable": number == 7}))
                .unwrap()
        };
        let size = |number| if number == 9 { 5000 } else { number % 200 };
        let store = Store::packing(|it: &ConfigMap| it.immutable != Some(true));
        (0..1000).for_each(|number| drop(store.insert(map(number, size(number)))));
        for number in 0..1000 {
            assert_eq!(
                *store.get(&Key::namespaced("a", &format!("map-{number}"))).unwrap(),
                map(number, size(number))
            );
        }
        let whole: Vec<_> = store.unpacked().iter().map(|it| Key::of(&**it).name).collect();
        assert_eq!(whole, ["map-7", "map-9"]);
        assert_eq!(store.remove(&Key::namespaced("a", "map-3")).as_deref(), Some(&map(3, 3)));
    }
}
