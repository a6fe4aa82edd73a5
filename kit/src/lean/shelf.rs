//! The whole objects of every kind, under one byte budget.

use std::{
    any::Any,
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

use parking_lot::Mutex;
use tokio::sync::watch;

use crate::Key;

/// Why an object is held. What is only labelled goes first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Need {
    Labelled,
    InUse,
}

/// One cache's section of a shelf. A clone shows the same section.
#[derive(Clone)]
pub struct Shelf {
    section: usize,
    contents: Arc<Mutex<Contents>>,
}

/// A place in the order of eviction: by need, then the least recently asked for.
type Rank = (Need, u64);

struct Contents {
    sections: Vec<HashMap<Key, Held>>,
    order: BTreeMap<Rank, (usize, Key)>,
    clock: u64,
    budget: u64,
    bytes: u64,
    published: watch::Sender<u64>,
}

struct Held {
    object: Arc<dyn Any + Send + Sync>,
    bytes: u64,
    rank: Rank,
}

impl Shelf {
    pub fn new(budget: u64) -> Self {
        let contents = Contents {
            sections: vec![HashMap::new()],
            order: BTreeMap::new(),
            clock: 0,
            budget,
            bytes: 0,
            published: watch::Sender::default(),
        };
        Self { section: 0, contents: Arc::new(Mutex::new(contents)) }
    }

    /// An empty section under the same budget.
    pub fn add_section(&self) -> Self {
        let sections = &mut self.contents.lock().sections;
        sections.push(HashMap::new());
        Self { section: sections.len() - 1, contents: self.contents.clone() }
    }

    pub fn get<K: Send + Sync + 'static>(&self, key: &Key) -> Option<Arc<K>> {
        self.contents.lock().sections[self.section].get(key)?.object.clone().downcast().ok()
    }

    pub fn keys(&self) -> Vec<Key> {
        self.contents.lock().sections[self.section].keys().cloned().collect()
    }

    /// Holds an object if the budget allows. One that is only labelled displaces nothing, so a flood of
    /// labels cannot churn the heap, and it leaves a quarter free for the pages that such a flood comes in.
    pub fn put<K: Send + Sync + 'static>(&self, key: &Key, object: Arc<K>, bytes: u64, need: Need) {
        self.change(|contents| {
            contents.take(self.section, key);
            let limit = if need == Need::InUse { contents.budget } else { contents.budget / 4 * 3 };
            let Some(for_others) = limit.checked_sub(bytes) else { return };
            if need == Need::InUse {
                contents.shrink_to(for_others);
            }
            if contents.bytes <= for_others {
                contents.place(self.section, key, object, bytes, need);
            }
        });
    }

    /// Moves an object, if it is held, to the back of its line.
    pub fn rank(&self, key: &Key, need: Need) {
        let mut contents = self.contents.lock();
        if let Some(held) = contents.take(self.section, key) {
            contents.place(self.section, key, held.object, held.bytes, need);
        }
    }

    pub fn remove(&self, key: &Key) {
        self.change(|contents| drop(contents.take(self.section, key)));
    }

    pub fn set_budget(&self, budget: u64) {
        self.change(|contents| {
            contents.budget = budget;
            contents.shrink_to(budget);
        });
    }

    /// The objects and bytes of this section.
    pub fn totals(&self) -> (u64, u64) {
        let section = &self.contents.lock().sections[self.section];
        (section.len() as u64, section.values().map(|held| held.bytes).sum())
    }

    /// The bytes of all sections.
    pub fn held_bytes(&self) -> watch::Receiver<u64> {
        self.contents.lock().published.subscribe()
    }

    fn change(&self, change: impl FnOnce(&mut Contents)) {
        let mut contents = self.contents.lock();
        let before = contents.bytes;
        change(&mut contents);
        if contents.bytes != before {
            contents.published.send_replace(contents.bytes);
        }
    }
}

impl Contents {
    fn place(
        &mut self,
        section: usize,
        key: &Key,
        object: Arc<dyn Any + Send + Sync>,
        bytes: u64,
        need: Need,
    ) {
        self.clock += 1;
        self.bytes += bytes;
        let rank = (need, self.clock);
        self.order.insert(rank, (section, key.clone()));
        self.sections[section].insert(key.clone(), Held { object, bytes, rank });
    }

    fn take(&mut self, section: usize, key: &Key) -> Option<Held> {
        let held = self.sections[section].remove(key)?;
        self.order.remove(&held.rank);
        self.bytes -= held.bytes;
        Some(held)
    }

    fn shrink_to(&mut self, bytes: u64) {
        while self.bytes > bytes
            && let Some((_, (section, key))) = self.order.pop_first()
        {
            self.take(section, &key);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn put(shelf: &Shelf, name: &str, bytes: u64, need: Need) {
        shelf.put(&Key::cluster(name), Arc::new(()), bytes, need);
    }

    fn names(shelf: &Shelf) -> Vec<String> {
        let mut names: Vec<_> = shelf.keys().into_iter().map(|key| key.name).collect();
        names.sort();
        names
    }

    #[test]
    fn what_is_unused_goes_first_whatever_its_kind() {
        let secrets = Shelf::new(100);
        let maps = secrets.add_section();
        put(&secrets, "old", 40, Need::InUse);
        put(&maps, "idle", 30, Need::Labelled);
        put(&secrets, "new", 40, Need::InUse);
        assert_eq!((names(&secrets), names(&maps).len()), (vec!["new".into(), "old".into()], 0));

        secrets.rank(&Key::cluster("old"), Need::InUse);
        secrets.set_budget(50);
        assert_eq!(names(&secrets), ["old"], "then what was asked for longest ago");
        assert_eq!(*maps.held_bytes().borrow(), 40);
    }

    #[test]
    fn neither_a_label_nor_an_object_over_the_budget_displaces_anything() {
        let shelf = Shelf::new(100);
        put(&shelf, "first", 60, Need::Labelled);
        put(&shelf, "second", 20, Need::Labelled);
        put(&shelf, "huge", 101, Need::InUse);
        assert_eq!(names(&shelf), ["first"]);
    }
}
