use std::{
    cell::Cell,
    collections::{BTreeMap, BTreeSet},
    hash::{DefaultHasher, Hash, Hasher},
};

use anyhow::{Result, ensure};
use k8s_openapi::jiff::Timestamp;
use serde_json::json;

use super::fixture::{
    cluster_with_cilium, ensure_silent_restart, ensure_within_limit, policy, slice_writer, wait_metric,
    wait_status,
};
use crate::rig::{
    Operator,
    cilium::{Agents, Endpoint, History},
};

const LIMIT: u32 = 20;
const BURST: u32 = 5;
/// The operator is killed once it has made this many writes: in its first fill, and then under churn.
const KILL_AFTER: [u32; 5] = [1, 3, 12, 7, 25];

pub async fn slices_stay_exact_through_churn_and_kills() -> Result<()> {
    let cluster = cluster_with_cilium().await?;
    let agents = Agents::new(&cluster);
    let mut churn = Churn { namespaces: Agents::namespaces(&cluster, "team", 8).await?, ..Churn::default() };
    cluster.apply(&policy("critical", "{namespaces: [team-0, team-1]}")).await?;
    let crowd: Vec<_> = (0..230).map(|number| churn.pod(0, number)).collect();
    agents.put_all(crowd).await?;

    let history = History::record(&agents).await?;
    let since = (cluster.audit_mark().await?, Timestamp::now());
    let mut operator = slice_writer(&cluster, LIMIT, BURST).args(["--lease-duration=3s"]).start().await?;
    let is_over = Cell::new(false);
    let churning = async {
        while !is_over.get() {
            churn.step(&agents).await?;
        }
        Ok(())
    };
    let killing = async { kill_repeatedly(&mut operator).await.map(|()| is_over.set(true)) };
    tokio::try_join!(churning, killing)?;

    let homes = agents.wait_in_step().await?;
    history.ensure_nothing_moved()?;
    let complete = churn.alive.values().filter(|it| it.status["identity"]["id"].is_number()).count();
    ensure!(homes.len() == complete, "{} entries for {complete} endpoints", homes.len());
    let writes = ensure_within_limit(&cluster, since, LIMIT, BURST).await?;
    println!("{} endpoint changes, {writes} slice writes, {} kills", churn.changes, KILL_AFTER.len());
    wait_status(&cluster, "critical", "Prioritized", "2 namespaces").await?;

    // The default Lease, so that a slow machine cannot cost the new process its term.
    operator.stop().await?;
    drop(operator);
    let mut operator = slice_writer(&cluster, LIMIT, BURST).start().await?;
    ensure_silent_restart(&cluster, &mut operator).await?;
    ensure!(agents.wait_in_step().await? == homes, "a restart moved endpoints");

    for (namespace, name) in churn.alive.keys().filter(|(namespace, _)| namespace != "team-0") {
        agents.delete(namespace, name).await?;
    }
    let left: BTreeSet<_> = agents.wait_in_step().await?.into_values().collect();
    ensure!(left.len() <= 3, "at most 250 endpoints are spread over {left:?}");
    history.ensure_nothing_moved()
}

async fn kill_repeatedly(operator: &mut Operator) -> Result<()> {
    for writes in KILL_AFTER {
        wait_metric(operator, "marline_ces_writes_total", &[], |made| made >= f64::from(writes)).await?;
        operator.kill();
        operator.restart().await?;
    }
    Ok(())
}

/// Pods that come, change, lose their identity and go. Their names are reused, as a StatefulSet's are.
#[derive(Default)]
struct Churn {
    namespaces: Vec<String>,
    alive: BTreeMap<(String, String), Endpoint>,
    changes: u32,
    dice: DefaultHasher,
}

impl Churn {
    fn roll(&mut self, sides: u8) -> u8 {
        sides.hash(&mut self.dice);
        self.dice.finish().to_le_bytes()[0] % sides
    }

    fn pod(&mut self, namespace: u8, number: u8) -> Endpoint {
        self.changes += 1;
        let (namespace, name) = (&self.namespaces[usize::from(namespace)], format!("pod-{number}"));
        let new = Endpoint::new(namespace, &name, 1000 + self.changes).of_pod(self.changes);
        let known = self.alive.entry((namespace.clone(), name)).or_insert(new.clone());
        known.status = new.status;
        known.clone()
    }

    async fn step(&mut self, agents: &Agents) -> Result<()> {
        // One namespace spans several slices; the others are so small that theirs keep running empty.
        let namespace = self.roll(12).saturating_sub(4);
        let number = self.roll(if namespace == 0 { 250 } else { 2 });
        let mut endpoint = self.pod(namespace, number);
        let (key, fate) = ((endpoint.namespace.clone(), endpoint.name.clone()), self.roll(10));
        if fate == 0 {
            endpoint.status["identity"] = json!({"labels": []});
            self.alive.insert(key.clone(), endpoint.clone());
        }
        agents.put(&endpoint).await?;
        if (1..4).contains(&fate) {
            self.alive.remove(&key);
            agents.delete(&key.0, &key.1).await?;
        }
        Ok(())
    }
}
