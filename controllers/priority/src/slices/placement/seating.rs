//! The register of which endpoint sits in which slice.

use std::{
    collections::{BTreeSet, HashMap},
    hash::{DefaultHasher, Hash, Hasher},
    sync::Arc,
};

use crate::slices::SliceName;

pub struct Seating {
    slices: HashMap<SliceName, Seats>,
    namespaces: HashMap<String, Group>,
    names: DefaultHasher,
    capacity: usize,
}

pub struct Seats {
    pub namespace: String,
    pub members: BTreeSet<Arc<str>>,
    /// How many members it takes: none while it is closed.
    capacity: usize,
}

/// The slices of one namespace.
#[derive(Default)]
struct Group {
    homes: HashMap<Arc<str>, SliceName>,
    by_room: BTreeSet<(usize, SliceName)>,
}

impl Seats {
    fn room(&self) -> usize {
        self.capacity.saturating_sub(self.members.len())
    }
}

impl Seating {
    /// `seed` decides the names of new slices.
    pub fn new(seed: u64, capacity: usize) -> Self {
        let mut names = DefaultHasher::new();
        seed.hash(&mut names);
        Self { slices: HashMap::new(), namespaces: HashMap::new(), names, capacity }
    }

    pub fn get(&self, slice: &str) -> Option<&Seats> {
        self.slices.get(slice)
    }

    pub fn all(&self) -> impl Iterator<Item = &SliceName> {
        self.slices.keys()
    }

    pub fn in_namespace(&self, namespace: &str) -> impl Iterator<Item = &SliceName> {
        self.namespaces.get(namespace).into_iter().flat_map(|group| &group.by_room).map(|(_, slice)| slice)
    }

    pub fn home(&self, namespace: &str, endpoint: &str) -> Option<&SliceName> {
        self.namespaces.get(namespace)?.homes.get(endpoint)
    }

    /// The fullest slice of the namespace that has room, or a new one.
    pub fn with_room(&mut self, namespace: &str) -> SliceName {
        let group = self.namespaces.get(namespace);
        let fullest = group.and_then(|group| group.by_room.range((1, SliceName::default())..).next());
        if let Some((_, slice)) = fullest {
            return slice.clone();
        }
        let slice = self.new_name();
        self.open(&slice, namespace);
        slice
    }

    /// Registers a slice, unless it is known. It belongs to that namespace from then on.
    pub fn open(&mut self, slice: &SliceName, namespace: &str) {
        if !self.slices.contains_key(slice) {
            let seats =
                Seats { namespace: namespace.into(), members: BTreeSet::new(), capacity: self.capacity };
            self.namespaces
                .entry(namespace.into())
                .or_default()
                .by_room
                .insert((seats.room(), slice.clone()));
            self.slices.insert(slice.clone(), seats);
        }
    }

    /// A closed slice keeps its members and takes no more.
    pub fn set_closed(&mut self, slice: &SliceName, closed: bool) {
        let capacity = if closed { 0 } else { self.capacity };
        self.change(slice, |seats, _| seats.capacity = capacity);
    }

    pub fn seat(&mut self, slice: &SliceName, endpoint: &str) {
        let endpoint = Arc::<str>::from(endpoint);
        self.change(slice, |seats, group| {
            group.homes.insert(endpoint.clone(), slice.clone());
            seats.members.insert(endpoint);
        });
    }

    pub fn unseat(&mut self, slice: &SliceName, endpoint: &str) {
        self.change(slice, |seats, group| {
            group.homes.remove(endpoint);
            seats.members.remove(endpoint);
        });
    }

    /// Forgets a slice that has no members left.
    pub fn forget(&mut self, slice: &SliceName) {
        let Some(seats) = self.slices.remove(slice) else { return };
        let group = self.namespaces.get_mut(&seats.namespace);
        if group.is_some_and(|group| {
            group.by_room.remove(&(seats.room(), slice.clone())) && group.by_room.is_empty()
        }) {
            self.namespaces.remove(&seats.namespace);
        }
    }

    fn change(&mut self, slice: &SliceName, change: impl FnOnce(&mut Seats, &mut Group)) {
        let Some(seats) = self.slices.get_mut(slice) else { return };
        let Some(group) = self.namespaces.get_mut(&seats.namespace) else { return };
        group.by_room.remove(&(seats.room(), slice.clone()));
        change(seats, group);
        group.by_room.insert((seats.room(), slice.clone()));
    }

    /// A name of the form that Cilium uses.
    fn new_name(&mut self) -> SliceName {
        const LETTERS: &[u8] = b"bcdfghjklmnpqrstvwxyz2456789";
        let mut letters = |count| -> String {
            let letter = |_| {
                self.names.write_u8(0);
                let index = self.names.finish() % LETTERS.len() as u64;
                char::from(LETTERS[usize::try_from(index).unwrap_or_default()])
            };
            (0..count).map(letter).collect()
        };
        format!("ces-{}-{}", letters(9), letters(5)).into()
    }
}
