//! Running again only what a change affects.
//!
//! A job notes each [`Topic`] as it reads it. When a topic changes, the jobs that read it last time are due.

use std::{
    cell::RefCell,
    collections::{BTreeSet, HashMap},
    hash::{BuildHasher, Hash, RandomState},
    sync::LazyLock,
};

use hashbrown::HashTable;

static HASHER: LazyLock<RandomState> = LazyLock::new(RandomState::new);

/// Something that can be read, as a short hash. Two that collide only make a job run needlessly.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Topic(u32);

impl Topic {
    #[expect(clippy::cast_possible_truncation, reason = "any part of a hash will do")]
    pub fn of(family: &str, key: &(impl Hash + ?Sized)) -> Self {
        Self(HASHER.hash_one((family, key)) as u32)
    }
}

/// What one run of a job has read.
#[derive(Default)]
pub struct Reads(RefCell<Vec<Topic>>);

impl Reads {
    pub fn note(&self, topic: Topic) {
        self.0.borrow_mut().push(topic);
    }
}

/// What every job last read, and which are due. They run in the order of `Job`.
pub struct Jobs<Job> {
    due: BTreeSet<Job>,
    /// There are several jobs for each listener and several topics for each job, so both are kept as numbers.
    numbers: HashTable<u32>,
    records: Vec<Option<Record<Job>>>,
    free: Vec<u32>,
    readers: BTreeSet<(Topic, u32)>,
}

type Record<Job> = (Job, Box<[Topic]>);

impl<Job> Default for Jobs<Job> {
    fn default() -> Self {
        Self {
            due: BTreeSet::new(),
            numbers: HashTable::new(),
            records: Vec::new(),
            free: Vec::new(),
            readers: BTreeSet::new(),
        }
    }
}

impl<Job: Clone + Ord + Hash> Jobs<Job> {
    pub fn add(&mut self, job: Job) {
        self.due.insert(job);
    }

    pub fn repeat(&mut self, is_wanted: impl Fn(&Job) -> bool) {
        self.due
            .extend(self.records.iter().flatten().map(|(job, _)| job).filter(|job| is_wanted(job)).cloned());
    }

    pub fn changed(&mut self, topic: Topic) {
        let readers = self.readers.range((topic, 0)..=(topic, u32::MAX));
        self.due.extend(readers.filter_map(|&(_, number)| job_at(&self.records, number)).cloned());
    }

    /// The first job that is due, if it is wanted now.
    pub fn next_if(&mut self, is_wanted: impl Fn(&Job) -> bool) -> Option<Job> {
        self.due.first().is_some_and(is_wanted).then(|| self.due.pop_first())?
    }

    /// Replaces the record of a job. With `None`, what it was about is gone and it never runs again by itself.
    pub fn ran(&mut self, job: Job, reads: Option<Reads>) {
        let hash = HASHER.hash_one(Some(&job));
        if let Ok(entry) = self.numbers.find_entry(hash, |&it| job_at(&self.records, it) == Some(&job)) {
            let (number, _) = entry.remove();
            for &topic in self.records[number as usize].take().iter().flat_map(|(_, topics)| topics) {
                self.readers.remove(&(topic, number));
            }
            self.free.push(number);
        }
        let Some(mut topics) = reads.map(|reads| reads.0.into_inner()) else { return };
        topics.sort_unstable();
        topics.dedup();
        let number = self.free.pop().unwrap_or_else(|| {
            self.records.push(None);
            u32::try_from(self.records.len() - 1).unwrap_or(u32::MAX)
        });
        self.readers.extend(topics.iter().map(|&topic| (topic, number)));
        self.records[number as usize] = Some((job, topics.as_slice().into()));
        self.numbers.insert_unique(hash, number, |&it| HASHER.hash_one(job_at(&self.records, it)));
    }
}

fn job_at<Job>(records: &[Option<Record<Job>>], number: u32) -> Option<&Job> {
    records[number as usize].as_ref().map(|(job, _)| job)
}

/// The results of one stage, each a topic for the later ones.
pub struct Facts<K, V> {
    family: &'static str,
    values: HashMap<K, V>,
}

impl<K: Eq + Hash, V: PartialEq> Facts<K, V> {
    pub fn new(family: &'static str) -> Self {
        Self { family, values: HashMap::new() }
    }

    /// An absence is read too.
    pub fn read(&self, key: &K, reads: &Reads) -> Option<&V> {
        reads.note(Topic::of(self.family, key));
        self.values.get(key)
    }

    /// For callers that are no job, or that keep their own record.
    pub fn get(&self, key: &K) -> Option<&V> {
        self.values.get(key)
    }

    pub fn keys(&self) -> impl Iterator<Item = &K> {
        self.values.keys()
    }

    /// Makes the readers due, unless the value is as it was.
    pub fn set<Job: Clone + Ord + Hash>(&mut self, key: K, value: Option<V>, jobs: &mut Jobs<Job>) {
        if self.values.get(&key) != value.as_ref() {
            jobs.changed(Topic::of(self.family, &key));
            match value {
                Some(value) => self.values.insert(key, value),
                None => self.values.remove(&key),
            };
        }
    }
}

impl<K: Eq + Hash + Clone, V: PartialEq> Facts<K, V> {
    /// Changes a value in place, for one that is too large to copy. `change` says whether anything is left of it.
    pub fn edit<Job: Clone + Ord + Hash>(
        &mut self,
        key: &K,
        first: impl FnOnce() -> V,
        jobs: &mut Jobs<Job>,
        change: impl FnOnce(&mut V) -> bool,
    ) {
        jobs.changed(Topic::of(self.family, key));
        if !change(self.values.entry(key.clone()).or_insert_with(first)) {
            self.values.remove(key);
        }
    }
}

/// How often each thing is named, so that it is worked on once and forgotten with its last user.
pub struct Uses<K>(HashMap<K, u32>);

impl<K> Default for Uses<K> {
    fn default() -> Self {
        Self(HashMap::new())
    }
}

impl<K: Clone + Eq + Hash> Uses<K> {
    pub fn count(&self, key: &K) -> u32 {
        self.0.get(key).copied().unwrap_or_default()
    }

    /// Returns those that gained their first use or lost their last.
    pub fn replace(&mut self, old: impl IntoIterator<Item = K>, new: impl IntoIterator<Item = K>) -> Vec<K> {
        let mut turned = Vec::new();
        for key in new {
            let count = self.0.entry(key.clone()).or_default();
            *count += 1;
            turned.extend((*count == 1).then_some(key));
        }
        for key in old {
            match self.0.get_mut(&key) {
                Some(count) if *count > 1 => *count -= 1,
                _ => turned.extend(self.0.remove_entry(&key).map(|(key, _)| key)),
            }
        }
        turned
    }
}
