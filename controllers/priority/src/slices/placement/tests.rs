use std::collections::{BTreeMap, BTreeSet};

use proptest::{prelude::*, test_runner::RngSeed};
use serde::Deserialize;
use serde_json::json;

use super::*;
use crate::slices::tuning::CAPACITY;

/// The stores, a placement over them, and the slices that a session would have queued.
struct World {
    placement: Placement,
    queued: BTreeSet<SliceName>,
    restarts: u64,
}

fn entry(name: &str, id: i64) -> Arc<Entry> {
    Arc::new(Entry { name: name.into(), id, ..Entry::default() })
}

impl World {
    fn new() -> Self {
        let placement =
            Placement::adopt(&Store::default(), &Store::default(), Fields::default(), CAPACITY, 0);
        Self { placement, queued: BTreeSet::new(), restarts: 0 }
    }

    fn restart(&mut self) {
        self.restarts += 1;
        let Placement { endpoints, slices, .. } = &self.placement;
        self.placement = Placement::adopt(endpoints, slices, Fields::default(), CAPACITY, self.restarts);
        self.queued.clear();
        for slice in self.placement.slices() {
            self.slice_changed(slice);
        }
    }

    fn set(&mut self, namespace: &str, name: &str, id: Option<i64>) {
        let key = Key::namespaced(namespace, name);
        let metadata =
            ObjectMeta { namespace: key.namespace.clone(), name: Some(name.into()), ..<_>::default() };
        match id {
            Some(id) => self.placement.endpoints.insert(Endpoint {
                metadata: metadata.into(),
                entry: Ok(entry(name, id)),
                pod_uid: None,
            }),
            None => self.placement.endpoints.remove(&key),
        };
        self.queued.extend(self.placement.place(&key));
    }

    fn fill(&mut self, namespace: &str, numbers: std::ops::Range<usize>, id: Option<i64>) {
        numbers.for_each(|number| self.set(namespace, &number.to_string(), id));
    }

    fn slice_changed(&mut self, slice: SliceName) {
        if self.placement.review(&slice).is_some() {
            self.queued.insert(slice);
        }
    }

    fn store(&mut self, slice: CiliumEndpointSlice) {
        let name = Key::of(&slice).name;
        self.placement.slices.insert(slice);
        self.slice_changed(name.into());
    }

    fn delete(&mut self, slice: SliceName) {
        self.placement.slices.remove(&Key::cluster(&slice));
        self.slice_changed(slice);
    }

    /// Gives one queued slice its turn, and says whether that was a write.
    fn turn(&mut self, pick: usize) -> bool {
        let Some(slice) = self.queued.iter().cycle().nth(pick).cloned() else { return false };
        self.queued.remove(&slice);
        match self.placement.review(&slice) {
            None => return false,
            Some(Write::Create(new)) => self.store(*new),
            Some(Write::Delete(_)) => self.delete(slice),
            Some(Write::Update { observed, namespace, entries }) => {
                self.store(CiliumEndpointSlice { namespace, endpoints: entries, ..(*observed).clone() });
            }
        }
        true
    }

    /// Returns the number of writes that it took.
    fn settle(&mut self) -> usize {
        let writes = (0..self.queued.len()).filter(|_| self.turn(0)).count();
        assert_eq!(self.queued, BTreeSet::new(), "a write left its slice out of date");
        writes
    }

    /// Every copy of every entry: its endpoint, its identity and its slice.
    fn held(&self) -> Vec<(Key, i64, String)> {
        let mut held = Vec::new();
        for slice in self.placement.slices.list() {
            let copy =
                |it: &Arc<Entry>| (Key::namespaced(&slice.namespace, &it.name), it.id, Key::of(&*slice).name);
            held.extend(slice.endpoints.iter().map(copy));
        }
        held.sort();
        held
    }

    fn sizes(&self) -> Vec<usize> {
        let mut sizes: Vec<_> = self.placement.slices.list().iter().map(|it| it.endpoints.len()).collect();
        sizes.sort_unstable();
        sizes
    }

    fn assert_exact(&mut self) {
        self.settle();
        let wanted = self.placement.endpoints.list();
        let wanted: Vec<_> =
            wanted.iter().map(|it| (Key::of(&**it), it.entry.as_ref().unwrap().id)).collect();
        assert_eq!(self.held().into_iter().map(|(key, id, _)| (key, id)).collect::<Vec<_>>(), wanted);
        assert!(self.sizes().iter().all(|size| (1..=CAPACITY).contains(size)), "{:?}", self.sizes());
        assert_eq!(self.placement.slices().len(), self.sizes().len(), "a slice that is gone is remembered");
        self.restart();
        assert_eq!(self.settle(), 0, "a restart rewrote slices");
    }
}

#[test]
fn new_endpoints_join_the_fullest_slice_of_their_namespace() {
    let mut world = World::new();
    world.fill("a", 0..230, Some(1));
    world.fill("b", 0..1, Some(1));
    assert_eq!((world.settle(), world.sizes()), (4, vec![1, 30, 100, 100]));
    world.fill("a", 0..20, None);
    world.settle();
    world.fill("a", 300..325, Some(1));
    assert_eq!((world.settle(), world.sizes()), (2, vec![1, 35, 100, 100]));

    for name in world.placement.slices() {
        let lengths: Vec<_> = name.split('-').map(str::len).collect();
        assert!(name.starts_with("ces-") && lengths == [3, 9, 5], "{name}");
    }
}

#[test]
fn changes_that_cancel_out_cost_no_write() {
    let mut world = World::new();
    world.set("a", "stays", Some(1));
    world.settle();
    for (namespace, name, id) in
        [("a", "stays", None), ("a", "stays", Some(1)), ("b", "brief", Some(1)), ("b", "brief", None)]
    {
        world.set(namespace, name, id);
    }
    assert_eq!(world.settle(), 0);
}

#[test]
fn an_endpoint_that_loses_its_identity_keeps_its_entry_unless_the_pod_is_another() {
    let mut world = World::new();
    let held = json!({ "name": "web", "id": 1, "pod-uid": "first" });
    let slice = json!({ "metadata": { "name": "ces" }, "namespace": "a", "endpoints": [held] });
    for (pod, sizes) in [("first", vec![1]), ("second", vec![])] {
        let owner = json!({ "apiVersion": "v1", "kind": "Pod", "name": "web", "uid": pod });
        let metadata = json!({ "namespace": "a", "name": "web", "ownerReferences": [owner] });
        world.placement.endpoints.insert(Endpoint::deserialize(json!({ "metadata": metadata })).unwrap());
        world.store(CiliumEndpointSlice::deserialize(&slice).unwrap());
        world.settle();
        assert_eq!(world.sizes(), sizes, "{pod}");
    }
}

#[test]
fn a_slice_that_a_finalizer_holds_is_emptied_and_takes_nobody_new() {
    let mut world = World::new();
    let metadata = json!({ "name": "leaving", "deletionTimestamp": "2026-01-01T00:00:00Z" });
    let slice = json!({ "metadata": metadata, "namespace": "a", "endpoints": [entry("dead", 1)] });
    world.store(CiliumEndpointSlice::deserialize(slice).unwrap());
    world.set("a", "new", Some(1));
    assert_eq!((world.settle(), world.sizes()), (2, vec![0, 1]));
}

#[derive(Debug, Clone)]
enum Step {
    Fill(&'static str, std::ops::Range<usize>, Option<i64>),
    Turn(usize),
    Restart,
    /// Someone else's slice, whose entries may be duplicates, dead or out of date.
    Plant(&'static str, Vec<usize>),
    Delete(usize),
}

fn steps(meddling: u32) -> impl Strategy<Value = Vec<Step>> {
    let namespace = || prop_oneof![Just("a"), Just("b")];
    let fill = (
        namespace(),
        0..150usize,
        prop_oneof![1..3usize, 30..120usize],
        prop::option::weighted(0.6, 1..3i64),
    );
    let step = prop_oneof![
        4 => fill.prop_map(|(namespace, from, count, id)| Step::Fill(namespace, from..from + count, id)),
        5 => (0..5usize).prop_map(Step::Turn),
        1 => Just(Step::Restart),
        meddling => (namespace(), prop::collection::vec(0..200usize, 0..20)).prop_map(|(ns, all)| Step::Plant(ns, all)),
        meddling => (0..5usize).prop_map(Step::Delete),
    ];
    prop::collection::vec(step, 1..30)
}

impl World {
    fn take(&mut self, number: usize, step: Step) {
        match step {
            Step::Fill(namespace, numbers, id) => self.fill(namespace, numbers, id),
            Step::Turn(pick) => drop(self.turn(pick)),
            Step::Restart => self.restart(),
            Step::Plant(namespace, names) => self.store(CiliumEndpointSlice {
                types: None,
                metadata: ObjectMeta { name: Some(format!("theirs-{number}")), ..ObjectMeta::default() },
                namespace: namespace.into(),
                endpoints: names.iter().map(|name| entry(&name.to_string(), 1)).collect(),
            }),
            Step::Delete(pick) => {
                if let Some(key) = self.placement.slices.keys().get(pick) {
                    self.delete(key.name.as_str().into());
                }
            }
        }
    }

    /// The slices that hold each endpoint that exists.
    fn homes(&self) -> BTreeMap<Key, Vec<String>> {
        let mut homes = BTreeMap::<_, Vec<_>>::new();
        for (key, _, slice) in
            self.held().into_iter().filter(|(key, ..)| self.placement.wanted(key).is_some())
        {
            homes.entry(key).or_default().push(slice);
        }
        homes
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::with_cases(48) })]

    #[test]
    fn churn_and_restarts_never_move_or_double_an_endpoint(steps in steps(0)) {
        let mut world = World::new();
        for (number, step) in steps.into_iter().enumerate() {
            let before = world.homes();
            world.take(number, step);
            let after = world.homes();
            prop_assert!(after.values().all(|slices| slices.len() == 1));
            for (key, slices) in before.iter().filter(|(key, _)| world.placement.wanted(key).is_some()) {
                prop_assert_eq!(after.get(key), Some(slices));
            }
        }
        world.assert_exact();
    }

    #[test]
    fn meddling_is_repaired_and_no_write_of_ours_removes_a_last_copy(steps in steps(1)) {
        let mut world = World::new();
        for (number, step) in steps.into_iter().enumerate() {
            let before = matches!(step, Step::Turn(_)).then(|| world.homes());
            world.take(number, step);
            let after = world.homes();
            prop_assert!(before.iter().flat_map(BTreeMap::keys).all(|key| after.contains_key(key)));
        }
        world.assert_exact();
    }
}
