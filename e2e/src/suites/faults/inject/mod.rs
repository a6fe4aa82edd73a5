//! The faults. Each has the churn reach its goal while the fault lasts, so that no later change hides a loss.

use std::time::Duration;

use anyhow::Result;

use super::{
    checks::State,
    churn::Churn,
    dice::Dice,
    knobs::{Knob, Setting},
    stage::Stage,
};
use crate::rig::{eventually, stays};

mod answers;
mod calls;
mod objects;
mod processes;
mod stillness;
mod throttle;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Fault {
    Killed,
    Frozen,
    LeaseDeleted,
    ApiServerAway,
    EtcdAway,
    WatchesExpire,
    WatchesFail,
    WatchesFallSilent,
    CallsFail,
    CallsHang,
    CallsMisanswered,
    ProxyErrors,
    ProxyErrorsAtStart,
    Throttled,
    CrdsReinstalled,
    Unparsable,
    Restored,
    NamespaceDeleted,
}

/// What a fault works with.
pub struct Scene<'a> {
    pub stage: &'a mut Stage,
    pub churn: &'a mut Churn,
    pub dice: Dice,
    pub goal: &'a Setting,
    pub outage: Duration,
    pub kills: &'a mut usize,
}

impl Fault {
    pub const OF_PROCESSES: [Self; 5] =
        [Self::Killed, Self::Frozen, Self::LeaseDeleted, Self::ApiServerAway, Self::EtcdAway];
    pub const OF_CALLS: [Self; 5] =
        [Self::WatchesExpire, Self::WatchesFail, Self::WatchesFallSilent, Self::CallsFail, Self::CallsHang];
    pub const OF_ANSWERS: [Self; 4] =
        [Self::CallsMisanswered, Self::ProxyErrors, Self::ProxyErrorsAtStart, Self::Throttled];
    pub const OF_OBJECTS: [Self; 4] =
        [Self::CrdsReinstalled, Self::Unparsable, Self::Restored, Self::NamespaceDeleted];

    pub async fn inject(self, scene: Scene<'_>) -> Result<()> {
        match self {
            Self::Killed => processes::kill(scene).await,
            Self::Frozen => processes::freeze(scene).await,
            Self::LeaseDeleted => processes::delete_the_lease(scene).await,
            Self::ApiServerAway => processes::stop_the_api_server(scene).await,
            Self::EtcdAway => processes::stop_etcd(scene).await,
            Self::WatchesExpire => calls::expire_watches(scene).await,
            Self::WatchesFail => calls::fail_watches(scene).await,
            Self::WatchesFallSilent => calls::mute_watches(scene).await,
            Self::CallsFail => calls::fail(scene).await,
            Self::CallsHang => calls::hang(scene).await,
            Self::CallsMisanswered => calls::misanswer(scene).await,
            Self::ProxyErrors => answers::errors(scene).await,
            Self::ProxyErrorsAtStart => answers::errors_at_start(scene).await,
            Self::Throttled => throttle::watches(scene).await,
            Self::CrdsReinstalled => objects::reinstall_crds(scene).await,
            Self::Unparsable => objects::damage(scene).await,
            Self::Restored => objects::restore(scene).await,
            Self::NamespaceDeleted => objects::delete_a_namespace(scene).await,
        }
    }
}

impl Scene<'_> {
    async fn wander(&mut self) -> Result<()> {
        self.churn.wander(&self.stage.cluster).await
    }

    async fn walk(&mut self) -> Result<()> {
        self.churn.walk_to(&self.stage.cluster, self.goal).await
    }

    /// Turns every knob on, so that each controller has something to lose.
    async fn fill(&mut self) -> Result<()> {
        let everything = Knob::ALL.into();
        self.churn.walk_to(&self.stage.cluster, &everything).await?;
        self.has_effect(&everything).await?;
        eventually("every status is final", || async { self.state().await?.ensure_settled() }).await
    }

    async fn state(&self) -> Result<State> {
        State::read(&self.stage.cluster, &self.churn.props).await
    }

    async fn has_effect(&self, setting: &Setting) -> Result<()> {
        eventually("the operator acts", || async { self.state().await?.ensure_shows(setting) }).await
    }

    /// Lets a fault last.
    async fn endure(&self, duration: Duration) -> Result<()> {
        stays("no rule is broken", duration, || async { self.stage.findings.ensure_none() }).await
    }
}
