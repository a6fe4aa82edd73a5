//! Our entries in a list that others write to as well.
//!
//! An atomic list has no owner per entry, and a restore loses `managedFields` anyway. So the object carries
//! the hashes of our entries in an annotation, which is written together with the list.

use std::{
    collections::{BTreeSet, HashMap},
    fmt,
};

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

/// The first 48 bits of a SHA-256, written as 12 hex digits. Stored in clusters, so it may never change.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ShortHash(u64);

impl ShortHash {
    /// The hash of a text.
    pub fn of(text: &str) -> Self {
        Self(Sha256::digest(text).iter().take(6).fold(0, |hash, byte| hash << 8 | u64::from(*byte)))
    }
}

impl fmt::Display for ShortHash {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:012x}", self.0)
    }
}

/// The hashes of our entries. As text they are separated by commas; what is not a hash is skipped.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "String", into = "String")]
pub struct Owned(BTreeSet<ShortHash>);

impl Owned {
    /// Whether an entry is ours.
    pub fn contains(&self, entry: ShortHash) -> bool {
        self.0.contains(&entry)
    }

    /// Whether none is.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Takes over an entry that someone else wrote.
    pub fn adopt(&mut self, entry: ShortHash) {
        self.0.insert(entry);
    }

    /// The list with our entries replaced by `desired`, and the hashes that go with it.
    ///
    /// Other people's entries stay, and stay theirs even if we want the same. Nothing that stays moves, so
    /// a list that is right comes back equal.
    pub fn merge<T: Clone>(
        &self,
        current: &[T],
        desired: &[T],
        hash: impl Fn(&T) -> ShortHash,
    ) -> (Vec<T>, Self) {
        let hashes: Vec<_> = desired.iter().map(&hash).collect();
        let mut absent: HashMap<_, _> = hashes.iter().copied().zip(desired).collect();
        let (mut list, mut ours) = (Vec::new(), Self::default());
        for entry in current {
            let id = hash(entry);
            let wanted = absent.remove(&id).is_some();
            if wanted && self.contains(id) {
                ours.adopt(id);
            }
            if wanted || !self.contains(id) {
                list.push(entry.clone());
            }
        }
        for (id, entry) in hashes.into_iter().filter_map(|id| absent.remove_entry(&id)) {
            ours.adopt(id);
            list.push(entry.clone());
        }
        (list, ours)
    }
}

impl FromIterator<ShortHash> for Owned {
    fn from_iter<I: IntoIterator<Item = ShortHash>>(hashes: I) -> Self {
        Self(hashes.into_iter().collect())
    }
}

impl From<String> for Owned {
    fn from(text: String) -> Self {
        text.split(',').filter_map(|digits| u64::from_str_radix(digits, 16).ok()).map(ShortHash).collect()
    }
}

impl From<Owned> for String {
    fn from(owned: Owned) -> Self {
        owned.0.iter().map(ShortHash::to_string).collect::<Vec<_>>().join(",")
    }
}

#[cfg(test)]
mod tests {
    use proptest::{collection::vec, prelude::*, test_runner::RngSeed};

    use super::*;

    fn hash(entry: &impl ToString) -> ShortHash {
        ShortHash::of(&entry.to_string())
    }

    #[test]
    fn the_stored_form_is_fixed() {
        let owned = Owned::from_iter([hash(&"abc"), hash(&"")]);
        assert_eq!(String::from(owned.clone()), "ba7816bf8f01,e3b0c44298fc");
        assert_eq!(Owned::from("ba7816bf8f01,junk,e3b0c44298fc".to_owned()), owned);
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default()
        })]

        #[test]
        fn whatever_we_write_and_withdraw_other_peoples_entries_survive(
            theirs in vec(0..12u8, 0..6),
            wishes in vec(vec(0..12u8, 0..6), 1..5),
        ) {
            let (mut list, mut owned) = (theirs.clone(), Owned::default());
            for desired in &wishes {
                (list, owned) = owned.merge(&list, desired, hash);
                prop_assert!(desired.iter().all(|entry| list.contains(entry)));
                prop_assert!(list.iter().all(|entry| desired.contains(entry) || theirs.contains(entry)));
                prop_assert_eq!(owned.merge(&list, desired, hash), (list.clone(), owned.clone()));
            }
            prop_assert_eq!(owned.merge(&list, &[], hash), (theirs, Owned::default()));
        }
    }
}
