//! Every version of every slice, as an agent's watch sees them.

use std::{collections::BTreeMap, time::Duration};

use anyhow::{Context, Result, ensure};
use futures::StreamExt;
use kube::{
    ResourceExt,
    api::{DynamicObject, ListParams},
    runtime::watcher::{self, Event, watcher},
};
use tokio::{
    sync::watch,
    task::JoinHandle,
    time::{Instant, timeout},
};

use super::{Agents, entries};

/// One version of one slice.
#[derive(Clone, Debug)]
pub struct Sighting {
    /// When the watch delivered it.
    pub at: Instant,
    /// The slice's name.
    pub slice: String,
    /// The namespace of its endpoints.
    pub namespace: String,
    /// The identity and the pod of each entry, by name; none once the slice is deleted.
    pub entries: BTreeMap<String, (u64, Option<String>)>,
}

impl Sighting {
    fn of(slice: &DynamicObject, deleted: bool) -> Self {
        let entries = entries(slice).iter().filter(|_| !deleted).filter_map(|entry| {
            let pod = entry["pod-uid"].as_str().map(Into::into);
            Some((entry["name"].as_str()?.into(), (entry["id"].as_u64()?, pod)))
        });
        let namespace = slice.data["namespace"].as_str().unwrap_or_default().into();
        Self { at: Instant::now(), slice: slice.name_any(), namespace, entries: entries.collect() }
    }
}

/// A running watch on slices.
pub struct History {
    sightings: watch::Receiver<Vec<Sighting>>,
    task: JoinHandle<()>,
}

impl Drop for History {
    fn drop(&mut self) {
        self.task.abort();
    }
}

impl History {
    /// Starts with the slices as they are now.
    pub async fn record(agents: &Agents) -> Result<Self> {
        // Waits for the API server's cache, since a watch cannot start from before that was filled.
        agents.slices().list_metadata(&ListParams::default().match_any()).await?;
        let mut events = watcher(agents.slices(), watcher::Config::default()).boxed();
        let mut listed = Vec::new();
        loop {
            match events.next().await.context("the watch on slices ended")?? {
                Event::InitApply(slice) => listed.push(Sighting::of(&slice, false)),
                Event::InitDone => break,
                _ => {}
            }
        }
        let (sender, sightings) = watch::channel(listed);
        let task = tokio::spawn(async move {
            loop {
                let seen = match events.next().await {
                    Some(Ok(Event::Apply(slice))) => Sighting::of(&slice, false),
                    Some(Ok(Event::Delete(slice))) => Sighting::of(&slice, true),
                    // A gap would make the history worthless.
                    other => break eprintln!("the watch on slices gave {other:?}"),
                };
                sender.send_modify(|all| all.push(seen));
            }
        });
        Ok(Self { sightings, task })
    }

    /// All that was seen so far, in order.
    pub fn sightings(&self) -> Result<Vec<Sighting>> {
        ensure!(!self.task.is_finished(), "the watch on slices broke off");
        Ok(self.sightings.borrow().clone())
    }

    /// Waits until a slice shows an endpoint with this identity. Returns the place of that sighting, and it.
    pub async fn wait_for(&self, namespace: &str, name: &str, identity: u32) -> Result<(usize, Sighting)> {
        let shows = |seen: &Sighting| {
            seen.namespace == namespace
                && seen.entries.get(name).is_some_and(|(id, _)| *id == u64::from(identity))
        };
        let (mut sightings, mut place) = (self.sightings.clone(), 0);
        let found = sightings.wait_for(|all| {
            place += all[place..].iter().take_while(|seen| !shows(seen)).count();
            place < all.len()
        });
        let all = timeout(Duration::from_mins(2), found).await;
        let all =
            all.with_context(|| format!("no slice showed {namespace}/{name} with identity {identity}"))??;
        Ok((place, all[place].clone()))
    }

    /// Fails if a pod was ever seen in two slices, or a name was in two at once.
    pub fn ensure_nothing_moved(&self) -> Result<()> {
        let (mut homes, mut current) = (BTreeMap::new(), BTreeMap::<String, Sighting>::new());
        for seen in self.sightings()? {
            current.remove(&seen.slice);
            for (name, (_, pod)) in &seen.entries {
                let home = homes
                    .entry((seen.namespace.clone(), name.clone(), pod.clone()))
                    .or_insert(seen.slice.clone());
                ensure!(*home == seen.slice, "{}/{name} moved from {home} to {}", seen.namespace, seen.slice);
                let twin = current
                    .values()
                    .find(|it| it.namespace == seen.namespace && it.entries.contains_key(name));
                ensure!(twin.is_none(), "{}/{name} was in {} and in {twin:?}", seen.namespace, seen.slice);
            }
            current.insert(seen.slice.clone(), seen);
        }
        Ok(())
    }
}
