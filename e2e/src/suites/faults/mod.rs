//! The whole operator under churn and faults.
//!
//! A [`stage`] has two replicas behind a [`proxy`], with OVN and Envoy. [`churn`] walks the cluster from one
//! setting of its [`knobs`] to the next. A [`run`] first notes what each setting leads to undisturbed, then
//! walks again while it [`inject`]s each fault. The [`checks`] watch throughout. [`soak`] is the long version.

use anyhow::Result;

use self::{inject::Fault, run::Run};
use crate::{
    runner::{Suite, tests},
    tools::Tool,
};

mod absence;
mod checks;
mod churn;
mod controls;
pub(crate) mod dice;
mod inject;
mod kinds;
mod knobs;
mod proxy;
mod run;
pub mod soak;
mod stage;

pub const TOOLS: &[Tool] = &[Tool::Kubernetes, Tool::Ovn, Tool::Envoy, Tool::GatewayApi];

pub fn suites() -> Vec<Suite> {
    let tests = tests![
        calls_fail_hang_and_expire => 600,
        no_error_empties_a_store => 600,
        absence::a_crd_that_goes_unseen_is_missing_and_nothing_is_torn_down,
        absence::a_command_takes_no_error_for_an_empty_cluster,
        processes_die_and_freeze => 600,
        objects_vanish_and_each_check_can_fail => 600,
    ];
    vec![Suite::new("faults", TOOLS, tests)]
}

async fn calls_fail_hang_and_expire() -> Result<()> {
    Run::short(&Fault::OF_CALLS).await.map(drop)
}

async fn no_error_empties_a_store() -> Result<()> {
    Run::short(&Fault::OF_ANSWERS).await.map(drop)
}

async fn processes_die_and_freeze() -> Result<()> {
    Run::short(&Fault::OF_PROCESSES).await.map(drop)
}

/// The controls wreck the stage, and borrow this one to save starting another.
async fn objects_vanish_and_each_check_can_fail() -> Result<()> {
    controls::break_every_rule(Run::short(&Fault::OF_OBJECTS).await?).await
}
