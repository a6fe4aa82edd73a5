//! Seeded walks from one setting to another.

use std::time::Duration;

use anyhow::{Result, ensure};
use kube::api::{Patch, PatchParams};
use marline_api::foreign::kube_ovn::Vpc;
use serde_json::{Value, json};

use super::{
    checks::Consent,
    dice::Dice,
    kinds::Kind,
    knobs::{Knob, Props, Setting, Turn, passers_by},
};
use crate::{
    rig::{Cluster, eventually, repo},
    traffic::Backend,
};

/// Turns at random before a walk heads for its goal.
const DETOURS: usize = 6;

pub struct Churn {
    pub props: Props,
    pub setting: Setting,
    pub consent: Consent,
    /// The longest pause between two turns.
    pub pace: Duration,
    pub turns: usize,
    pub dice: Dice,
}

impl Churn {
    pub async fn new(dice: Dice) -> Result<Self> {
        let (props, pace) = (Props::new().await?, Duration::from_millis(80));
        Ok(Self { props, setting: Setting::new(), consent: Consent::default(), pace, turns: 0, dice })
    }

    /// Applies the declarations and the present setting, as a sync from Git would.
    pub async fn sync(&self, cluster: &Cluster) -> Result<()> {
        cluster.apply_path(&repo("e2e/fixtures/faults-declarations.yaml")).await?;
        cluster.apply_object(&Backend::service("acme", "shop")).await?;
        for (namespace, name) in [("acme", "game"), ("visitor", "blog")] {
            cluster.apply_object(&Backend::service(namespace, name)).await?;
            cluster.apply_object(&Backend::slice(namespace, name, &[&self.props.pods[0]])).await?;
        }
        for knob in Knob::ALL.into_iter().filter(|knob| *knob != Knob::Route) {
            self.put(cluster, knob, self.setting.contains(&knob)).await?;
        }
        Ok(())
    }

    /// Turns some knobs at random, while objects come and go.
    pub async fn wander(&mut self, cluster: &Cluster) -> Result<()> {
        let passers = passers_by(self.turns, &self.props);
        cluster.apply(&passers.join("\n---\n")).await?;
        for _ in 0..DETOURS {
            let knob = Knob::ALL[self.dice.roll(Knob::ALL.len())];
            self.flip(cluster, knob).await?;
        }
        cluster.delete(&passers.join("\n---\n")).await
    }

    /// Wanders, and then turns what differs from `goal`, in a random order.
    pub async fn walk_to(&mut self, cluster: &Cluster, goal: &Setting) -> Result<()> {
        self.wander(cluster).await?;
        let mut knobs: Vec<_> = self.setting.symmetric_difference(goal).copied().collect();
        self.dice.shuffle(&mut knobs);
        for knob in knobs {
            self.flip(cluster, knob).await?;
        }
        Ok(())
    }

    async fn flip(&mut self, cluster: &Cluster, knob: Knob) -> Result<()> {
        let on = !self.setting.remove(&knob);
        self.setting.extend(on.then_some(knob));
        if knob == Knob::Link && on {
            self.consent.give();
        }
        self.turns += 1;
        eventually(&format!("{knob:?} is turned to {on}"), || self.put(cluster, knob, on)).await?;
        tokio::time::sleep(self.pace * u32::try_from(self.dice.roll(9))? / 8).await;
        Ok(())
    }

    async fn put(&self, cluster: &Cluster, knob: Knob, on: bool) -> Result<()> {
        match knob.turn(&self.props) {
            Turn::Exist(objects) if on => cluster.apply(&objects.join("\n---\n")).await,
            Turn::Exist(objects) => delete(cluster, &objects).await,
            // After a restore, an apply would no longer remove what it leaves out.
            Turn::Edit(pair) => match cluster.merge(&pair[usize::from(on)]).await {
                Err(error) if is_absent(&error) => cluster.apply(&pair[usize::from(on)]).await,
                outcome => outcome,
            },
            Turn::Swap(pair) => {
                delete(cluster, std::slice::from_ref(&pair[usize::from(!on)])).await?;
                cluster.apply(&pair[usize::from(on)]).await
            }
            Turn::Route(route) => put_route(cluster, route, on).await,
        }
    }
}

/// By compare-and-swap, in a race with the operator's own writes to the list.
async fn put_route(cluster: &Cluster, route: Value, on: bool) -> Result<()> {
    let vpcs = Kind::of::<Vpc>().api(cluster.client(), None);
    let hub = vpcs.get("hub").await?;
    let (present, mut routes): (Vec<_>, Vec<_>) = (hub.data["spec"]["staticRoutes"].as_array().into_iter())
        .flatten()
        .cloned()
        .partition(|entry| entry["cidr"] == route["cidr"]);
    ensure!(present.is_empty() == on, "a foreign route was {}", if on { "brought back" } else { "lost" });
    routes.extend(on.then_some(route));
    let patch = json!({"metadata": {"resourceVersion": hub.metadata.resource_version}, "spec": {"staticRoutes": routes}});
    Ok(vpcs.patch("hub", &PatchParams::default(), &Patch::Merge(patch)).await.map(drop)?)
}

async fn delete(cluster: &Cluster, objects: &[String]) -> Result<()> {
    for object in objects {
        cluster.delete(object).await.or_else(|error| if is_absent(&error) { Ok(()) } else { Err(error) })?;
    }
    Ok(())
}

fn is_absent(error: &anyhow::Error) -> bool {
    matches!(error.downcast_ref(), Some(kube::Error::Api(status)) if status.code == 404)
}
