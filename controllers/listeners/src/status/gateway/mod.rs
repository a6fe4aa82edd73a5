//! The statuses of Gateway API. Other controllers write to them too, so each is a change to what is stored.

mod class;
mod merge;
mod policy;
mod route;
mod tenant;
mod words;

use jiff::Timestamp;
use marline_api::{
    Condition,
    foreign::gateway::{Document, Reason},
};
use marline_kit::{Verdict, condition};
use serde_json::Value;

pub(crate) use self::{
    policy::PolicyView,
    route::{ParentView, SeatView},
    tenant::GatewayView,
};
use super::{Answers, next_certificate_date};
use crate::model::{Fault, Kind, Object, RouteObject};

/// What should be written to an object of Gateway API.
#[derive(Debug)]
pub struct GatewayReport {
    /// All of its status, the other controllers' parts included.
    pub status: Value,
    /// What marline's conditions report as wrong, or warn of.
    pub faults: Vec<Fault>,
    /// Whether one of them waits for an Envoy's answer.
    pub(crate) is_pending: bool,
    /// When a certificate's dates next change it.
    pub(crate) due: Option<Timestamp>,
}

/// All that the earlier stages found about an object that is marline's.
pub(crate) enum Subject<'a> {
    Class(Option<Fault>),
    Tenant(GatewayView<'a>),
    Route(&'a RouteObject, Vec<ParentView<'a>>),
    Policy(PolicyView<'a>),
}

/// With no subject, it only takes back what marline wrote.
pub(crate) fn report(
    object: &Object,
    document: &Document,
    subject: Option<&Subject<'_>>,
    answers: &impl Answers,
    obstacles: &[Verdict],
    now: Timestamp,
) -> GatewayReport {
    let generation = document.metadata.generation;
    let (mut writer, mut status) =
        (Writer { generation, now, faults: Vec::new(), is_pending: false }, document.status());
    let mut due = None;
    match subject {
        Some(Subject::Class(fault)) => class::write(&mut writer, fault.as_ref(), &mut status),
        Some(Subject::Tenant(view)) => {
            tenant::write(&mut writer, view, answers, obstacles, &mut status);
            due = next_certificate_date(&view.tenant, now);
        }
        Some(Subject::Route(route, parents)) => {
            route::write(&mut writer, document, route, parents, answers, &mut status);
        }
        Some(Subject::Policy(view)) => policy::write(&mut writer, view, &mut status),
        None if object.kind().is_route() => writer.entries(&mut status, merge::PARENTS, Vec::new()),
        None if object.kind() == Kind::GatewayClass => {}
        None => merge::withdraw(&mut status),
    }
    GatewayReport { status, faults: writer.faults, is_pending: writer.is_pending, due }
}

/// Makes conditions, and keeps the faults that they were made from.
struct Writer {
    generation: Option<i64>,
    now: Timestamp,
    faults: Vec<Fault>,
    is_pending: bool,
}

impl Writer {
    /// A condition that reports a fault.
    fn fault(&mut self, type_: &str, holds: bool, fault: &Fault) -> Condition {
        self.note(fault);
        condition(
            type_,
            holds,
            fault.problem.gateway_reason(),
            format!("{}: {}", fault.origin.field, fault.problem),
        )
    }

    /// A condition that is true unless there is a fault. It words the first, and all are kept.
    fn unless<'a>(
        &mut self,
        fine: Reason,
        message: &str,
        faults: impl IntoIterator<Item = &'a Fault>,
    ) -> Condition {
        let mut all: Vec<_> = faults.into_iter().map(|it| self.fault(fine.into(), false, it)).collect();
        all.truncate(1);
        all.pop().unwrap_or_else(|| condition(fine.into(), true, fine, message))
    }

    /// One condition for each type of warning among some faults.
    fn warnings<'a>(&mut self, faults: impl IntoIterator<Item = &'a Fault>) -> Vec<Condition> {
        let mut all = Vec::<Condition>::new();
        for (warning, fault) in faults.into_iter().filter_map(|it| Some((it.problem.reason().warning()?, it)))
        {
            let new = self.fault(&format!("{}{}", merge::DOMAIN, <&str>::from(warning)), false, fault);
            if all.iter().all(|it| it.type_ != new.type_) {
                all.push(new);
            }
        }
        all
    }

    fn programmed(&mut self, verdict: &Verdict) -> Condition {
        self.is_pending |= verdict.is(Reason::Pending);
        verdict.condition(Reason::Programmed.into())
    }

    fn note(&mut self, fault: &Fault) {
        if !self.faults.contains(fault) {
            self.faults.push(fault.clone());
        }
    }
}

fn is_error(fault: &Fault) -> bool {
    fault.problem.reason().warning().is_none()
}

fn holds(condition: &Condition) -> bool {
    condition.status == "True"
}

/// Another condition that says the same.
fn restated(type_: &str, of: &Condition) -> Condition {
    Condition { type_: type_.into(), ..of.clone() }
}
