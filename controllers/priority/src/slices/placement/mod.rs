//! Which slice each endpoint belongs in, and what a slice must be rewritten to. No client, no clock.
//!
//! An endpoint keeps its seat until its slice is seen without it. So it never moves, even if it is deleted
//! and created again while the slice waits, and agents never lose it in between.

mod seating;
#[cfg(test)]
mod tests;

use std::{collections::HashMap, sync::Arc};

use kube::{api::ObjectMeta, core::TypeMeta};
use marline_api::foreign::cilium::{CiliumEndpointSlice, Entry};
use marline_kit::{Key, Store, is_paused};

use self::seating::Seating;
use super::{SliceName, entry::Endpoint, schema::Fields};

/// What brings a slice up to date.
#[derive(Debug)]
pub enum Write {
    Create(Box<CiliumEndpointSlice>),
    Update { observed: Arc<CiliumEndpointSlice>, namespace: String, entries: Vec<Arc<Entry>> },
    Delete(Arc<CiliumEndpointSlice>),
}

impl Write {
    /// How many entries the slice is left with, unless it is deleted.
    pub fn entries(&self) -> Option<usize> {
        match self {
            Self::Create(slice) => Some(slice.endpoints.len()),
            Self::Update { entries, .. } => Some(entries.len()),
            Self::Delete(_) => None,
        }
    }

    pub fn is_paused(&self) -> bool {
        matches!(self, Self::Update { observed, .. } | Self::Delete(observed) if is_paused(&**observed))
    }
}

pub struct Placement {
    endpoints: Store<Endpoint>,
    slices: Store<CiliumEndpointSlice>,
    fields: Fields,
    seating: Seating,
}

impl Placement {
    /// Adopts the slices that exist, and only then seats the endpoints that none holds.
    pub fn adopt(
        endpoints: &Store<Endpoint>,
        slices: &Store<CiliumEndpointSlice>,
        fields: Fields,
        capacity: usize,
        seed: u64,
    ) -> Self {
        let mut placement = Self {
            endpoints: endpoints.clone(),
            slices: slices.clone(),
            fields,
            seating: Seating::new(seed, capacity),
        };
        for slice in slices.list() {
            placement.take_in(&Key::of(&*slice).name.into(), &slice);
        }
        for key in endpoints.keys() {
            placement.place(&key);
        }
        placement
    }

    pub fn slices(&self) -> Vec<SliceName> {
        self.seating.all().cloned().collect()
    }

    pub fn slices_of(&self, namespace: &str) -> impl Iterator<Item = &SliceName> {
        self.seating.in_namespace(namespace)
    }

    pub fn namespace_of(&self, slice: &str) -> Option<&str> {
        self.seating.get(slice).map(|seats| &*seats.namespace)
    }

    /// The slice that a change to this endpoint concerns. A new endpoint is given one.
    pub fn place(&mut self, key: &Key) -> Option<SliceName> {
        let namespace = key.namespace.as_deref()?;
        if let Some(home) = self.seating.home(namespace, &key.name) {
            return Some(home.clone());
        }
        self.wanted(key)?;
        let slice = self.seating.with_room(namespace);
        self.seating.seat(&slice, &key.name);
        Some(slice)
    }

    /// Compares a slice with its endpoints. The order of entries does not count.
    pub fn review(&mut self, slice: &SliceName) -> Option<Write> {
        let stored = self.slices.get(&Key::cluster(slice));
        match &stored {
            Some(stored) => self.take_in(slice, stored),
            None => self.seating.set_closed(slice, false),
        }
        let namespace = self.namespace_of(slice)?.to_owned();
        let held = stored.iter().filter(|stored| stored.namespace == namespace).flat_map(|it| &it.endpoints);
        let held: HashMap<_, _> = held.map(|entry| (&*entry.name, entry)).collect();
        let entries = self.entries(slice, &namespace, &held);
        let all_held = entries.iter().all(|entry| held.get(&*entry.name) == Some(&entry));

        match stored {
            None if entries.is_empty() => {
                self.seating.forget(slice);
                None
            }
            None => Some(Write::Create(Box::new(CiliumEndpointSlice {
                types: Some(TypeMeta::resource::<CiliumEndpointSlice>()),
                metadata: ObjectMeta { name: Some(slice.to_string()), ..ObjectMeta::default() },
                namespace,
                endpoints: entries,
            }))),
            // One that a finalizer holds back is emptied instead.
            Some(stored) if entries.is_empty() && stored.metadata.deletion_timestamp.is_none() => {
                Some(Write::Delete(stored))
            }
            Some(stored) if all_held && stored.endpoints.len() == entries.len() => None,
            Some(observed) => Some(Write::Update { observed, namespace, entries }),
        }
    }

    /// Seats a stored slice's entries in it. Of two copies, the one that was seated and written first stays.
    fn take_in(&mut self, slice: &SliceName, stored: &CiliumEndpointSlice) {
        self.seating.open(slice, &stored.namespace);
        self.seating.set_closed(slice, is_paused(stored) || stored.metadata.deletion_timestamp.is_some());
        if self.namespace_of(slice) != Some(&stored.namespace) {
            return;
        }
        for Entry { name, .. } in stored.endpoints.iter().map(Arc::as_ref) {
            match self.seating.home(&stored.namespace, name).cloned() {
                Some(home) if home == *slice || self.holds(&home, &stored.namespace, name) => continue,
                Some(unwritten) => self.seating.unseat(&unwritten, name),
                None => {}
            }
            self.seating.seat(slice, name);
        }
    }

    /// The entries that a slice should have. Frees the seats of endpoints that have left it.
    fn entries(
        &mut self,
        slice: &SliceName,
        namespace: &str,
        held: &HashMap<&str, &Arc<Entry>>,
    ) -> Vec<Arc<Entry>> {
        let (mut entries, mut left) = (Vec::new(), Vec::new());
        for name in self.seating.get(slice).into_iter().flat_map(|seats| &seats.members) {
            let (key, held) = (Key::namespaced(namespace, name), held.get(&**name).copied());
            match (self.wanted(&key), held) {
                (Some(wanted), _) => entries.push(self.fields.fit(&wanted, held)),
                (None, Some(held)) if self.still_stands(&key, held) => entries.push(held.clone()),
                (None, Some(_)) => {}
                (None, None) => left.push(key.name),
            }
        }
        for name in left {
            self.seating.unseat(slice, &name);
        }
        entries
    }

    /// An endpoint that turns incomplete or unreadable keeps its last entry, as its pod may well be running.
    fn still_stands(&self, key: &Key, held: &Entry) -> bool {
        let same_pod =
            |now: Arc<Endpoint>| now.pod_uid.iter().zip(&held.pod_uid).all(|(now, then)| now == then);
        held.id > 0
            && self.endpoints.get(key).map_or_else(|| self.endpoints.unreadable(key).is_some(), same_pod)
    }

    fn wanted(&self, key: &Key) -> Option<Arc<Entry>> {
        self.endpoints.get(key)?.entry.clone().ok()
    }

    fn holds(&self, slice: &str, namespace: &str, endpoint: &str) -> bool {
        let stored = self.slices.get(&Key::cluster(slice)).filter(|stored| stored.namespace == namespace);
        stored.is_some_and(|stored| stored.endpoints.iter().any(|entry| entry.name == endpoint))
    }
}
