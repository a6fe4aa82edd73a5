//! Makes a plan's writes: a Vpc's one step at a time, and the others' at once.

use std::{
    collections::{BTreeMap, HashMap},
    mem::take,
    sync::OnceLock,
};

use futures::{StreamExt, stream};
use kube::ResourceExt;
use marline_api::foreign::kube_ovn::{Vpc, VpcSpec};
use marline_kit::{Edit, Keeper, Key, Kind, Next, Obstacle, Outcome, Runtime, Store, Verdict};
use parking_lot::Mutex;
use serde::Serialize;
use tokio::time::Instant;

use super::{MANAGER, WRITES_AT_ONCE, patch};
use crate::{
    Cluster, Plan, Seed, Update, marks,
    observe::indexes,
    plan::steps::{self, Step},
};

pub struct Applier {
    cluster: Cluster,
    keeper: Keeper,
    /// For the later steps of a change, which are no repairs and must not hide a fight over the first.
    sequel: Keeper,
    /// By the name of a Vpc that has more steps to go.
    midway: Mutex<HashMap<String, Midway>>,
    /// The leader before this one may have been midway too.
    began: OnceLock<Instant>,
}

struct Midway {
    written: VpcSpec,
    until: Instant,
}

/// What came of one write.
#[derive(Default)]
struct Sequel {
    again: Vec<(Seed, Outcome)>,
    obstacle: Option<(String, Verdict)>,
}

impl Applier {
    pub fn new(runtime: &Runtime, cluster: Cluster) -> Self {
        let [keeper, sequel] = [(); 2].map(|()| Keeper::new(runtime.writer(MANAGER)));
        Self { cluster, keeper, sequel, midway: Mutex::default(), began: OnceLock::new() }
    }

    pub fn is_midway(&self, vpc: &str) -> bool {
        self.midway.lock().contains_key(vpc)
    }

    /// Returns what to look at again, and by uid what stood in the way of a write.
    pub async fn apply(&self, plan: &mut Plan) -> (Vec<(Seed, Outcome)>, BTreeMap<String, Verdict>) {
        let Cluster { subnets, machines, .. } = &self.cluster;
        self.began.get_or_init(Instant::now);
        let is_due =
            |name: &String| plan.vpcs.binary_search_by(|it| it.observed.name_any().cmp(name)).is_ok();
        self.midway.lock().retain(|name, _| !plan.focus.contains(name) || is_due(name));

        // Vpcs first: a withdrawal closes the path at once, and kube-ovn acknowledges while the rest is written.
        let mut sequels = each(take(&mut plan.vpcs), |update| self.step(update)).await;
        let write_subnet = async |update: Update<_>| {
            let seeds = vec![Seed::Vpc(indexes::vpc_of(&update.observed).into())];
            write(&self.keeper, subnets, &update, seeds).await
        };
        sequels.extend(each(take(&mut plan.subnets), write_subnet).await);
        let write_machine = async |update: Update<_>| {
            let networks = indexes::MACHINES_BY_NETWORK.terms(&update.observed);
            write(&self.keeper, machines, &update, networks.into_iter().map(Seed::Network).collect()).await
        };
        sequels.extend(each(take(&mut plan.machines), write_machine).await);

        let (again, obstacles): (Vec<_>, Vec<_>) =
            sequels.into_iter().map(|it| (it.again, it.obstacle)).unzip();
        (again.into_iter().flatten().collect(), obstacles.into_iter().flatten().collect())
    }

    async fn step(&self, Update { observed, desired }: Update<Vpc>) -> Sequel {
        let (name, now) = (observed.name_any(), Instant::now());
        let seed = Seed::Vpc(name.clone());
        let last = self.midway.lock().get(&name).map(|it| (it.until, it.written == observed.spec));
        let inherited =
            self.began.get().filter(|_| marks::is_marked(&*observed)).map(|it| *it + steps::LEAST_PAUSE);
        if let Some(until) = last.map(|(until, _)| until).or(inherited).filter(|until| now < *until) {
            return Sequel { again: vec![(seed, Ok(Next::After(until - now)))], obstacle: None };
        }

        let Step { vpc, pause } = steps::next(&observed, &desired);
        let update = Update { observed, desired: vpc };
        let keeper =
            if last.is_some_and(|(_, is_untouched)| is_untouched) { &self.sequel } else { &self.keeper };
        let mut sequel = write(keeper, &self.cluster.vpcs, &update, vec![seed.clone()]).await;
        self.sequel.confirm(&*update.observed);
        match pause.filter(|_| sequel.obstacle.is_none()) {
            // A write that failed may have been made all the same.
            Some(pause) => {
                self.midway
                    .lock()
                    .insert(name, Midway { written: update.desired.spec, until: Instant::now() + pause });
                sequel.again.push((seed, Ok(Next::After(pause))));
            }
            None => drop(self.midway.lock().remove(&name)),
        }
        sequel
    }
}

async fn each<T, F: Future<Output = Sequel>>(updates: Vec<T>, write: impl FnMut(T) -> F) -> Vec<Sequel> {
    stream::iter(updates).map(write).buffer_unordered(WRITES_AT_ONCE).collect().await
}

async fn write<K: Kind + Serialize + Send>(
    keeper: &Keeper,
    store: &Store<K>,
    update: &Update<K>,
    seeds: Vec<Seed>,
) -> Sequel {
    let object = &*update.observed;
    let (fields, written) = match patch::merge_patch(update) {
        Ok(patch) => (patch::fields(&patch), keeper.edit(store, object, Edit::Merge(patch)).await),
        Err(error) => ("spec".into(), Err(Obstacle::Failed(error.into()))),
    };
    let Err(obstacle) = written else { return Sequel::default() };
    let verdict = obstacle.verdict(format!("{} {}", K::kind(&()), Key::of(object)), &fields);
    Sequel {
        again: seeds.into_iter().map(|seed| (seed, obstacle.outcome())).collect(),
        obstacle: verdict.map(|verdict| (object.uid().unwrap_or_default(), verdict)),
    }
}
