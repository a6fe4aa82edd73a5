//! Keeping objects as compressed JSON. A parsed Service takes ten times the memory, and most are seldom read.

use std::sync::Arc;

use serde::{Serialize, de::DeserializeOwned};

/// A larger object stays as it is, as unpacking it for each reader would cost more than it saves.
const MAX_BYTES: usize = 4096;
/// Objects of one kind differ in little but their names, so some earlier ones serve as the dictionary.
const DICTIONARY_BYTES: usize = 8192;
/// A dictionary lives as long as any object that was packed with it, so it must be shared by this many.
const MIN_USES: usize = 128;

pub(super) enum Entry<K> {
    Whole(Arc<K>),
    Packed(Box<[u8]>, Arc<Dictionary<K>>),
}

pub(super) struct Dictionary<K> {
    bytes: Vec<u8>,
    parse: fn(&[u8]) -> Option<K>,
}

impl<K> Entry<K> {
    /// It is never `None`, as each entry was unpacked once before it was stored.
    pub fn get(&self) -> Option<Arc<K>> {
        match self {
            Self::Whole(object) => Some(object.clone()),
            Self::Packed(bytes, dictionary) => {
                let json =
                    lz4_flex::block::decompress_size_prepended_with_dict(bytes, &dictionary.bytes).ok()?;
                (dictionary.parse)(&json).map(Arc::new)
            }
        }
    }
}

pub(super) struct Packer<K> {
    is_quiet: fn(&K) -> bool,
    print: fn(&K) -> Option<Vec<u8>>,
    is_same: fn(&K, &K) -> bool,
    dictionary: Arc<Dictionary<K>>,
    uses: usize,
}

impl<K: Serialize + DeserializeOwned + PartialEq> Packer<K> {
    pub fn new(is_quiet: fn(&K) -> bool) -> Self {
        let dictionary = Dictionary { bytes: Vec::new(), parse: |json| serde_json::from_slice(json).ok() };
        let print = |object: &K| serde_json::to_vec(object).ok();
        Self { is_quiet, print, is_same: K::eq, dictionary: dictionary.into(), uses: MIN_USES }
    }
}

impl<K> Packer<K> {
    /// `None` for an object that is to stay whole.
    pub fn pack(&mut self, object: &K) -> Option<Entry<K>> {
        let json =
            (self.is_quiet)(object).then(|| (self.print)(object))?.filter(|it| it.len() <= MAX_BYTES)?;
        let bytes = lz4_flex::block::compress_prepend_size_with_dict(&json, &self.dictionary.bytes);
        let entry = Entry::Packed(bytes.as_slice().into(), self.dictionary.clone());
        self.uses += 1;
        if self.uses > MIN_USES && bytes.len() * 2 > json.len() {
            let old = &self.dictionary.bytes;
            let kept = &old[(old.len() + json.len()).saturating_sub(DICTIONARY_BYTES)..];
            self.dictionary =
                Dictionary { bytes: [kept, &json].concat(), parse: self.dictionary.parse }.into();
            self.uses = 0;
        }
        entry.get().is_some_and(|it| (self.is_same)(&it, object)).then_some(entry)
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
