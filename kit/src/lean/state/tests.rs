//! One object's history, delivered by both watches and by live reads in every order.

use std::collections::VecDeque;

use futures::FutureExt;
use k8s_openapi::api::core::v1::Secret;
use kube::ResourceExt;
use proptest::{collection::vec, prelude::*, test_runner::RngSeed};
use serde_json::json;

use super::*;
use crate::lean::Label;

#[derive(Debug, Clone, Copy)]
enum Step {
    Write { labelled: bool },
    Delete,
    MetadataEvent,
    LabelledEvent,
    Get,
    Land,
    Release,
    Evict,
    Shed,
    Expire,
    Relist,
}

fn step() -> impl Strategy<Value = Step> {
    prop_oneof![
        3 => any::<bool>().prop_map(|labelled| Step::Write { labelled }),
        4 => Just(Step::MetadataEvent),
        3 => Just(Step::LabelledEvent),
        4 => Just(Step::Get),
        3 => Just(Step::Land),
        1 => Just(Step::Shed),
        3 => prop::sample::select(vec![Step::Delete, Step::Release, Step::Evict, Step::Expire, Step::Relist]),
    ]
}

struct World {
    state: State<Secret>,
    key: Key,
    /// The object at each resourceVersion.
    history: Vec<Option<Arc<Secret>>>,
    /// How far each watch has come.
    indexed: usize,
    streamed: usize,
    /// The live reads under way, each with the resourceVersion that it was served at.
    flights: VecDeque<(u64, usize)>,
}

impl World {
    fn new() -> Self {
        let mut state = State::new(Shelf::new(100));
        let label = Label { key: "held".into(), value: "true".into() };
        state.tracking =
            Some(Tracking { consumer: None, label, also_track: Vec::new(), label_on_read: false });
        state.listed();
        let key = Key::namespaced("shop", "tls");
        Self { state, key, history: vec![None], indexed: 0, streamed: 0, flights: VecDeque::new() }
    }

    fn now(&self) -> usize {
        self.history.len() - 1
    }

    fn show(&mut self, version: usize) {
        self.indexed = version;
        self.state
            .index(&self.key, self.history[version].as_ref().map(|secret| Record::of(&secret.metadata)));
    }

    fn labelled(&self, version: usize) -> Option<Arc<Secret>> {
        self.history[version].clone().filter(|secret| !secret.labels().is_empty())
    }

    fn take(&mut self, step: Step) {
        let (key, now) = (&self.key.clone(), self.now());
        match step {
            Step::Write { labelled } => {
                let uid = self.history[now].as_ref().and_then(|old| old.uid()).unwrap_or(now.to_string());
                let labels = labelled.then(|| json!({ "held": "true" }));
                let meta = json!({ "uid": uid, "resourceVersion": (now + 1).to_string(), "labels": labels });
                self.history.push(serde_json::from_value(json!({ "metadata": meta })).unwrap());
            }
            Step::Delete => self.history.push(None),
            Step::MetadataEvent if self.indexed < now && self.state.trust == Trust::Following => {
                self.show(self.indexed + 1);
            }
            Step::LabelledEvent if self.streamed < now => {
                self.streamed += 1;
                if let Some(secret) = self.labelled(self.streamed) {
                    self.state.offer(key, (secret, 1));
                } else if self.labelled(self.streamed - 1).is_some() {
                    self.state.withdraw(key, Version::parse(&self.streamed.to_string()));
                }
            }
            Step::MetadataEvent | Step::LabelledEvent => {}
            Step::Get => drop(self.get()),
            Step::Land => {
                if let Some((number, version)) = self.flights.pop_front() {
                    self.state.landed(
                        key,
                        number,
                        &Ok(self.history[version].clone().map(|secret| (secret, 1))),
                    );
                }
            }
            Step::Release => self.state.release(key),
            Step::Evict => self.state.shelf.remove(key),
            Step::Shed => self.state.shed(key),
            Step::Expire => self.state.trust = Trust::Broken,
            Step::Relist => {
                self.state.listing();
                self.indexed = now;
                if self.history[now].is_some() {
                    self.show(now);
                }
                self.state.listed();
            }
        }
    }

    /// Returns whether the answer came from memory, and checks it if so.
    fn get(&mut self) -> bool {
        self.state.acquire(&self.key);
        let now = self.now();
        match self.state.lookup(&self.key) {
            Lookup::Answer(answer) => {
                assert_eq!(self.state.trust, Trust::Following, "a broken index vouches for nothing");
                assert!(self.history[self.indexed..].contains(&answer), "{answer:?} is behind the index");
                return true;
            }
            Lookup::Join(_) | Lookup::AwaitIndex => {}
            Lookup::ReadLive | Lookup::AwaitCopy => drop(self.state.take_off(&self.key, |number| {
                self.flights.push_back((number, now));
                std::future::pending().boxed().shared()
            })),
        }
        false
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 2000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default()
    })]

    #[test]
    fn no_answer_is_behind_the_index_and_nothing_unwanted_stays(steps in vec(step(), 0..40)) {
        let mut world = World::new();
        for step in &steps {
            world.take(*step);
        }

        if world.state.trust == Trust::Broken {
            world.take(Step::Relist);
        }
        for step in [Step::MetadataEvent, Step::LabelledEvent, Step::Land].repeat(steps.len()) {
            world.take(step);
        }
        world.get();
        world.take(Step::Land);
        prop_assert!(world.get(), "at rest, one live read is enough");

        world.take(Step::Release);
        prop_assert_eq!(world.state.shelf.get(&world.key), world.labelled(world.now()));
    }
}

#[test]
fn callers_share_one_read_and_a_label_saves_it() {
    let mut world = World::new();
    for step in [Step::Write { labelled: false }, Step::MetadataEvent, Step::Get, Step::Get, Step::Get] {
        world.take(step);
    }
    assert_eq!(world.flights.len(), 1);

    for step in [Step::Land, Step::Write { labelled: true }, Step::MetadataEvent] {
        world.take(step);
    }
    assert!(matches!(world.state.lookup(&world.key), Lookup::AwaitCopy));
    world.take(Step::LabelledEvent);
    world.take(Step::LabelledEvent);
    assert!(world.get());
}

#[test]
fn only_a_labelled_copy_survives_shedding() {
    for labelled in [false, true] {
        let mut world = World::new();
        for step in [Step::Write { labelled }, Step::MetadataEvent, Step::Get, Step::Land, Step::Shed] {
            world.take(step);
        }
        assert!(world.state.is_in_use(&world.key));
        assert_eq!(world.get(), labelled);
    }
}

#[test]
fn a_record_is_current_until_a_change_or_a_broken_watch() {
    let mut world = World::new();
    world.take(Step::Write { labelled: false });
    let record = Record::of(&world.history[1].as_ref().unwrap().metadata);
    for (step, is_current) in [
        (Step::MetadataEvent, true),
        (Step::Expire, false),
        (Step::Relist, true),
        (Step::Write { labelled: false }, true),
        (Step::MetadataEvent, false),
    ] {
        world.take(step);
        assert_eq!(world.state.is_current(&world.key, &record), is_current, "after {step:?}");
    }
}

#[test]
fn a_sweep_keeps_a_copy_that_is_ahead_of_the_index() {
    let mut world = World::new();
    // First with no record yet, then with an older one.
    for _ in 0..2 {
        world.take(Step::Write { labelled: true });
        world.take(Step::LabelledEvent);
        world.state.sweep();
        world.take(Step::MetadataEvent);
        assert!(!world.state.expects(&world.key) && world.get());
    }
}

#[test]
fn a_restore_leaves_no_copy_from_the_lost_future() {
    let mut world = World::new();
    for step in [Step::Write { labelled: true }, Step::MetadataEvent, Step::LabelledEvent].repeat(2) {
        world.take(step);
    }
    world.history.pop();
    for step in [Step::Relist, Step::Get, Step::Land] {
        world.take(step);
    }
    assert_eq!(world.state.shelf.get(&world.key), world.history[1]);
}
