//! A map from hostnames that can find the ones which overlap a given one.

use std::collections::BTreeMap;

use marline_api::listeners::Hostname;

/// Keyed by the labels in reverse, so that the names under a wildcard lie together.
#[derive(Debug)]
pub(super) struct HostnameMap<V>(BTreeMap<String, V>);

impl<V> Default for HostnameMap<V> {
    fn default() -> Self {
        Self(BTreeMap::new())
    }
}

impl<V> HostnameMap<V> {
    pub fn get_or_insert(&mut self, hostname: &Hostname, value: impl FnOnce() -> V) -> &mut V {
        self.0.entry(reversed(hostname)).or_insert_with(value)
    }

    pub fn remove(&mut self, hostname: &Hostname) {
        self.0.remove(&reversed(hostname));
    }

    /// The values of the name itself, of the wildcards over it and, if it is one, of the names under it.
    pub fn overlapping(&self, hostname: &Hostname) -> Vec<&V> {
        let key = reversed(hostname);
        let wildcards = key.match_indices('.').map(|(dot, _)| format!("{}.*", &key[..dot]));
        let mut found: Vec<_> =
            wildcards.filter(|over| *over != key).filter_map(|over| self.0.get(&over)).collect();
        match key.strip_suffix('*') {
            None => found.extend(self.0.get(&key)),
            Some(stem) => {
                let under = self.0.range(stem.to_owned()..).take_while(|(name, _)| name.starts_with(stem));
                found.extend(under.map(|(_, value)| value));
            }
        }
        found
    }
}

fn reversed(hostname: &Hostname) -> String {
    hostname.rsplit('.').collect::<Vec<_>>().join(".")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_exactly_what_overlaps() {
        let all = [
            "test",
            "*.test",
            "a.test",
            "a-b.test",
            "*.a.test",
            "x.a.test",
            "*.x.a.test",
            "x.ab.test",
            "a.other",
        ]
        .map(|name| name.parse::<Hostname>().unwrap());
        let mut map = HostnameMap::default();
        for name in &all {
            map.get_or_insert(name, || name);
        }
        for name in &all {
            let mut found: Vec<_> = map.overlapping(name).into_iter().copied().collect();
            let mut expected: Vec<_> = all.iter().filter(|other| other.overlaps(name)).collect();
            found.sort();
            expected.sort();
            assert_eq!(found, expected, "{name}");
        }
    }
}
