//! An undisturbed run, and then the same again with a fault on each leg.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use tokio::time::Instant;

use super::{
    checks::{Probes, State, witness},
    churn::Churn,
    dice::{self, Dice},
    inject::{Fault, Scene},
    knobs::{Knob, Setting},
    stage::Stage,
};
use crate::rig::{Cluster, cilium::Agents, eventually_within};

/// Longer than the listeners controller holds a status back.
pub const QUIET: Duration = Duration::from_millis(1500);
/// An API server can take a minute to find etcd again.
const RECOVERY: Duration = Duration::from_mins(3);

pub struct Plan {
    pub seed: u64,
    /// How many pairs of opposite settings the run goes round.
    pub pairs: usize,
    /// How long the API server or etcd stays away.
    pub outage: Duration,
    /// Whether a namespace may be deleted, which takes kube-controller-manager.
    pub deletes_namespaces: bool,
}

pub struct Run {
    pub probes: Probes,
    pub stage: Stage,
    pub churn: Churn,
    pub dice: Dice,
    pub kills: usize,
    outage: Duration,
    /// Each setting and what it led to, the next goal first.
    pub undisturbed: Vec<(Setting, State)>,
}

impl Run {
    /// Each of `faults` once, in an order that `MARLINE_SEED` decides.
    pub async fn short(faults: &[Fault]) -> Result<Self> {
        let mut run = Box::pin(Self::start(&Plan {
            seed: dice::seed()?,
            pairs: 1,
            outage: Duration::from_secs(5),
            deletes_namespaces: faults.contains(&Fault::NamespaceDeleted),
        }))
        .await?;
        let mut faults = faults.to_vec();
        run.dice.shuffle(&mut faults);
        for fault in faults {
            run.leg(Some(fault)).await?;
        }
        Ok(run)
    }

    /// Starts everything, and makes the undisturbed run.
    pub async fn start(plan: &Plan) -> Result<Self> {
        println!("seed {}", plan.seed);
        let mut dice = Dice(plan.seed);
        let churn = Churn::new(dice.fork()).await?;
        let cluster = Cluster::builder();
        let cluster = if plan.deletes_namespaces { cluster.controller_manager() } else { cluster };
        let stage = Box::pin(Stage::start(cluster, &churn)).await?;
        settle(&stage, &churn, None).await?;
        witness::spawn(&stage.cluster.client(), &churn.consent, &stage.findings);
        let probes = Probes::start(&stage.ovn, &churn.props.authority, &stage.findings).await?;

        let mut run =
            Self { probes, stage, churn, dice, kills: 0, outage: plan.outage, undisturbed: Vec::new() };
        for _ in 0..plan.pairs {
            for setting in Knob::opposites(&mut run.dice) {
                run.churn.walk_to(&run.stage.cluster, &setting).await?;
                let found = at_rest(&run.stage, &run.churn).await.context("in the undisturbed run")?;
                run.undisturbed.push((setting, found));
            }
        }
        Ok(run)
    }

    /// Walks to the next setting under a fault, and waits until all is as it was there undisturbed.
    pub async fn leg(&mut self, fault: Option<Fault>) -> Result<()> {
        let started = Instant::now();
        // Some faults churn for as long as it takes, which must not change the later legs of a seed.
        self.churn.dice = self.dice.fork();
        self.undisturbed.rotate_left(1);
        let (goal, expected) = self.undisturbed.last().context("there was no undisturbed run")?;
        let Some(fault) = fault else {
            self.churn.walk_to(&self.stage.cluster, goal).await?;
            return settle(&self.stage, &self.churn, Some(expected)).await.map(drop);
        };
        let (stage, churn, dice, kills) =
            (&mut self.stage, &mut self.churn, self.dice.fork(), &mut self.kills);
        let scene = Scene { stage, churn, dice, goal, outage: self.outage, kills };
        let injected = Box::pin(fault.inject(scene)).await;
        self.stage.findings.ensure_none().and(injected).with_context(|| format!("during {fault:?}"))?;
        let over = Instant::now();
        settle(&self.stage, &self.churn, Some(expected)).await.with_context(|| format!("after {fault:?}"))?;
        println!("{fault:?}: lasted {:.1?}, as undisturbed {:.1?} later", over - started, over.elapsed());
        Ok(())
    }
}

async fn settle(stage: &Stage, churn: &Churn, expected: Option<&State>) -> Result<State> {
    let settled = eventually_within("the cluster settles", RECOVERY, || async {
        // A breach ends the wait, and is reported below.
        if stage.findings.ensure_none().is_err() {
            return Ok(None);
        }
        let found = State::read(&stage.cluster, &churn.props).await?;
        found.ensure_settled()?;
        found.ensure_shows(&churn.setting)?;
        expected.map_or(Ok(()), |expected| found.ensure_equals(expected))?;
        Ok(Some(found))
    })
    .await;
    stage.findings.ensure_none()?;
    stage.replicas.iter().try_for_each(|replica| replica.process().ensure_running())?;
    let found = settled?.context("a rule was broken")?;
    Agents::new(&stage.cluster).wait_in_step().await?;
    if !churn.setting.contains(&Knob::Link) {
        churn.consent.is_gone_after(found.version);
    }
    Ok(found)
}

/// With nothing to compare to, only silence shows that the operator has finished.
async fn at_rest(stage: &Stage, churn: &Churn) -> Result<State> {
    settle(stage, churn, None).await?;
    eventually_within("the operator falls silent", RECOVERY, || async {
        let (writes, found) = (stage.proxy.writes(), settle(stage, churn, None).await?);
        stage.proxy.after_writes(1, QUIET).await;
        State::read(&stage.cluster, &churn.props).await?.ensure_equals(&found)?;
        ensure!(stage.proxy.writes() == writes, "it still writes");
        Ok(found)
    })
    .await
}
