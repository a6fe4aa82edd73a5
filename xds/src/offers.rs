//! What fragments bring along, and may share: clusters, secrets and their own route tables.

use std::{
    borrow::Borrow,
    collections::{HashMap, HashSet},
    hash::{Hash, Hasher},
    sync::Arc,
};

use crate::resource::{Key, Kind, Resource};

#[derive(Default)]
pub(crate) struct Offers {
    users: HashMap<ByKey, usize>,
    /// For each secret, the one that it replaced.
    fallbacks: HashMap<Key, Arc<Resource>>,
    /// The secrets whose offered version an Envoy refused.
    refused: HashSet<Key>,
}

impl Offers {
    pub fn keys(&self) -> impl Iterator<Item = &Key> {
        self.users.keys().map(|it| &it.0.key)
    }

    pub fn refused(&self) -> impl Iterator<Item = &Key> {
        self.refused.iter()
    }

    pub fn served(&self, key: &Key) -> Option<&Arc<Resource>> {
        if self.refused.contains(key) { self.fallbacks.get(key) } else { self.offered(key) }
    }

    /// Counts one more user. Returns the stored key, so that users share one copy of the name, and whether the
    /// resource is new.
    pub fn retain(&mut self, resource: Arc<Resource>) -> (Key, bool) {
        let (before, users) = self.users.remove_entry(&resource.key).unzip();
        let (offered, is_new) = match before.map(|it| it.0) {
            Some(before) if before == resource => (before, false),
            Some(before) => {
                if !self.refused.remove(&before.key) && before.key.kind == Kind::Secret {
                    self.fallbacks.insert(before.key.clone(), before);
                }
                (resource, true)
            }
            None => (resource, true),
        };
        let key = offered.key.clone();
        self.users.insert(ByKey(offered), users.unwrap_or_default() + 1);
        (key, is_new)
    }

    /// Returns the key if that was its last user.
    pub fn release(&mut self, key: &Key) -> Option<Key> {
        let users = self.users.get_mut(key)?;
        *users -= 1;
        (*users == 0).then(|| {
            self.users.remove(key);
            self.fallbacks.remove(key);
            self.refused.remove(key);
            key.clone()
        })
    }

    /// Returns whether any version of the secret is in use.
    pub fn refuse(&mut self, secret: &Resource) -> bool {
        let Some(offered) = self.offered(&secret.key) else { return false };
        if **offered == *secret {
            self.refused.insert(secret.key.clone());
        }
        if self.fallbacks.get(&secret.key).is_some_and(|it| **it == *secret) {
            self.fallbacks.remove(&secret.key);
        }
        true
    }

    fn offered(&self, key: &Key) -> Option<&Arc<Resource>> {
        self.users.get_key_value(key).map(|(it, _)| &it.0)
    }
}

/// A resource that is found by its key, which saves the table a copy of that.
struct ByKey(Arc<Resource>);

impl Borrow<Key> for ByKey {
    fn borrow(&self) -> &Key {
        &self.0.key
    }
}

impl PartialEq for ByKey {
    fn eq(&self, other: &Self) -> bool {
        self.0.key == other.0.key
    }
}

impl Eq for ByKey {}

impl Hash for ByKey {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.0.key.hash(state);
    }
}
