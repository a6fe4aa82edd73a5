//! What the operator would make of a [`World`]: each controller's planner, run in memory until it is at rest.
//!
//! No rule lives here. Each part fills its planner's stores, makes the planned writes in them, and says for each
//! verdict which field it is about and whether the input holds enough to be sure of it.

mod cache;
mod listeners;
mod peering;
mod priority;

use marline_api::Condition;
use marline_kit::{Key, Verdict};
use serde::Serialize;

pub use self::{cache::Cache, listeners::Listeners, peering::Peering, priority::Priority};
use crate::{
    beside::both,
    finding::{Finding, Severity},
    input::Field,
    world::{Id, World},
};

/// The operator's flags that its plans depend on.
pub struct Settings {
    pub peering: marline_peering::Settings,
    pub cilium_config: Key,
    pub writes_slices: bool,
}

pub struct Rehearsal {
    pub peering: Peering,
    pub listeners: Listeners,
    pub priority: Priority,
    pub cache: Cache,
}

/// What the controllers would say.
#[derive(Default)]
pub struct Verdicts {
    pub resources: Vec<Resource>,
    pub findings: Vec<Finding>,
}

/// How one object would stand.
#[derive(Serialize)]
pub struct Resource {
    #[serde(flatten)]
    pub id: Id,
    pub ready: bool,
    pub reason: String,
    /// If the input has several.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub environment: Option<String>,
}

impl Rehearsal {
    /// The world as it is, before the operator has done anything.
    pub fn load(world: &World, settings: &Settings, findings: &mut Vec<Finding>) -> Self {
        Self {
            peering: Peering::load(world, settings, findings),
            listeners: Listeners::load(world, findings),
            priority: Priority::load(world, settings, findings),
            cache: Cache::load(world, findings),
        }
    }

    pub fn run(&mut self, world: &World, verdicts: &mut Verdicts) {
        let (cluster, mut others) = (&self.peering.cluster, Verdicts::default());
        let (plan, ()) = both(
            || cluster.settle(),
            || {
                self.listeners.run(world, &mut others);
                self.priority.run(world, &mut others);
                self.cache.run(
                    &self.priority.observed.namespaces,
                    &self.listeners.sources,
                    world,
                    &mut others,
                );
            },
        );
        self.peering.report(plan.reports, world, verdicts);
        verdicts.resources.append(&mut others.resources);
        verdicts.findings.append(&mut others.findings);
    }

    /// Stores what the operator wrote, for a commit to be laid over.
    pub fn write_back(&self, world: &mut World) {
        self.peering.write_back(world);
        self.listeners.write_back(world);
        self.priority.write_back(world);
        self.cache.write_back(world);
    }
}

impl Verdicts {
    pub fn of(world: &World, settings: &Settings) -> Self {
        let mut verdicts = Self::default();
        Rehearsal::load(world, settings, &mut verdicts.findings).run(world, &mut verdicts);
        verdicts
    }

    /// Records an object by its condition of this type.
    fn resource(&mut self, id: &Id, conditions: &[Condition], type_: &str) {
        self.resources.extend(condition(conditions, type_).map(|condition| Resource {
            id: id.clone(),
            ready: condition.status == "True",
            reason: condition.reason.clone(),
            environment: None,
        }));
    }

    fn add(&mut self, world: &World, id: &Id, field: &Field, finding: Finding) {
        self.findings.push(finding.on(id).at(world.locate(id, field)));
    }
}

pub fn condition<'c>(conditions: &'c [Condition], type_: &str) -> Option<&'c Condition> {
    conditions.iter().find(|condition| condition.type_ == type_)
}

/// An error, unless all that is wrong is that the input lacks something.
fn error_unless(is_unknown: bool) -> Severity {
    if is_unknown { Severity::NotEvaluated } else { Severity::Error }
}

fn of_verdict(severity: Severity, verdict: &Verdict) -> Finding {
    Finding::new(severity, verdict.reason, &verdict.message)
}

fn of_condition(severity: Severity, condition: &Condition) -> Finding {
    Finding::new(severity, &condition.reason, &condition.message)
}

fn has_reason(condition: &Condition, reason: impl Into<&'static str>) -> bool {
    condition.reason == reason.into()
}
