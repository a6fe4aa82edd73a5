//! How much memory an object takes, for any kind.

use std::{
    io::{self, Write},
    sync::Arc,
};

use serde::Serialize;
use serde_json::{Serializer, ser::Formatter};

use super::state::Whole;

/// What an entry of a map or list costs besides its text: its slot in a half-empty node, and two allocations.
const ENTRY: [u8; 160] = [0; 160];

/// An object as it is held, and its weight.
pub fn whole<K: Serialize>(object: K) -> Whole<K> {
    let weight = weigh(&object);
    (Arc::new(object), weight)
}

/// An estimate that errs high: the length of the JSON, and more for each entry, so that an object of many
/// tiny keys cannot slip under the budget.
fn weigh<K: Serialize>(object: &K) -> u64 {
    let mut scale = Scale(size_of::<K>());
    match object.serialize(&mut Serializer::with_formatter(&mut scale, Padded)) {
        Ok(()) => scale.0 as u64,
        Err(_) => u64::MAX,
    }
}

struct Scale(usize);

impl Write for Scale {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0 += bytes.len();
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

struct Padded;

impl Formatter for Padded {
    fn begin_object_key<W: Write + ?Sized>(&mut self, writer: &mut W, _: bool) -> io::Result<()> {
        writer.write_all(&ENTRY)
    }

    fn begin_array_value<W: Write + ?Sized>(&mut self, writer: &mut W, _: bool) -> io::Result<()> {
        writer.write_all(&ENTRY)
    }
}

#[cfg(test)]
mod tests {
    use k8s_openapi::api::core::v1::ConfigMap;

    use super::*;

    #[test]
    fn both_long_values_and_many_keys_count() {
        let map = |keys: usize, length: usize| ConfigMap {
            data: Some((0..keys).map(|key| (key.to_string(), "x".repeat(length))).collect()),
            ..ConfigMap::default()
        };
        assert!((1_000_000..1_010_000).contains(&weigh(&map(1, 1_000_000))));
        assert!(weigh(&map(10_000, 1)) > 10_000 * 2 * (size_of::<String>() as u64 + 32));
    }
}
