//! The status of a route.

use marline_api::{
    Condition,
    foreign::gateway::{Document, GROUP, ObjectRef, Reason, RouteSpec},
};
use marline_kit::{Verdict, condition};
use marline_xds::Outcome;
use serde_json::{Value, json};

use super::{
    Writer, holds, is_error,
    merge::{PARENTS, is_our_entry, list, remembered},
};
use crate::{
    attach::{Binding, Seat},
    model::{Fault, GatewayProblem, Problem, RouteObject},
    status::{Answers, TenantView, listener::Remembered},
};

const SHADOWED: &str = "marline.dev/Shadowed";

/// How a route stands with one of its parents.
pub(crate) struct ParentView<'a> {
    pub binding: &'a Binding,
    /// With only the listeners that took it.
    pub tenant: Option<TenantView<'a>>,
    pub seats: Vec<SeatView<'a>>,
    /// Those of its references.
    pub faults: Vec<Fault>,
}

pub(crate) struct SeatView<'a> {
    pub seat: &'a Seat,
    /// Why nothing reaches it there.
    pub loss: Option<GatewayProblem>,
}

pub(super) fn write(
    writer: &mut Writer,
    document: &Document,
    route: &RouteObject,
    parents: &[ParentView<'_>],
    answers: &impl Answers,
    status: &mut Value,
) {
    let references = document.spec::<RouteSpec>().0.parent_refs;
    let entry = |view: &ParentView<'_>| {
        let reference = reference(references.get(view.binding.index)?);
        let stored =
            list(status, "parents").iter().find(|it| is_our_entry(it) && it["parentRef"] == reference);
        let stored = stored.and_then(|it| writer.stored_programmed(it));
        Some((reference, conditions(writer, route, view, stored.as_ref(), answers)))
    };
    let entries = parents.iter().filter_map(entry).collect();
    writer.entries(status, PARENTS, entries);
}

/// As the API server stores it.
fn reference(reference: &ObjectRef) -> Value {
    let (ObjectRef { namespace, name, section_name, port, .. }, (group, kind)) =
        (reference, reference.type_or(GROUP, "Gateway"));
    let mut all = json!({"group": group, "kind": kind, "namespace": namespace, "name": name, "sectionName": section_name, "port": port});
    all.as_object_mut().into_iter().for_each(|it| it.retain(|_, value| !value.is_null()));
    all
}

fn conditions(
    writer: &mut Writer,
    route: &RouteObject,
    view: &ParentView<'_>,
    stored: Option<&Condition>,
    answers: &impl Answers,
) -> Vec<Condition> {
    let refusals = view.binding.refusal.as_deref().into_iter().chain(route.refusal.as_deref());
    let mut accepted = writer.unless(Reason::Accepted, "it is attached", refusals);
    if accepted.reason == <&str>::from(Reason::InvalidKind) {
        accepted.reason = <&str>::from(Reason::UnsupportedValue).into();
    }
    let is_accepted = holds(&accepted);
    let verdict = if is_accepted {
        programmed(view, stored, answers)
    } else {
        Verdict::waiting(Reason::Invalid, "it is not accepted")
    };
    let mut all = vec![
        accepted,
        writer.unless(Reason::ResolvedRefs, "no fault found", view.faults.iter().filter(|it| is_error(it))),
        writer.programmed(&verdict),
    ];
    route.dropped.iter().for_each(|it| writer.note(it));
    if !is_accepted {
        return all;
    }
    let dropped: Vec<_> = route
        .dropped
        .iter()
        .map(|it| format!("Dropped Rule at {}: {}", it.origin.field, it.problem))
        .collect();
    all.extend(
        (!dropped.is_empty())
            .then(|| condition("PartiallyInvalid", true, Reason::UnsupportedValue, dropped.join("; "))),
    );
    let losses: Option<Vec<_>> = view.seats.iter().map(|it| it.loss.clone()).collect();
    if let Some(loss) = losses.into_iter().flatten().next() {
        all.push(writer.fault(
            SHADOWED,
            true,
            &route.object.at("spec.parentRefs[]", &[view.binding.index]).has(loss),
        ));
    }
    all.extend(writer.warnings(&view.faults));
    all
}

/// The worst of its listeners and of its hosts on them.
fn programmed(view: &ParentView<'_>, stored: Option<&Condition>, answers: &impl Answers) -> Verdict {
    let Some(tenant) = &view.tenant else {
        return Verdict::waiting(Reason::Pending, "its parent is not planned yet");
    };
    let of_listeners =
        tenant.listeners.iter().map(|it| match tenant.programmed(it, remembered(stored), answers) {
            verdict if verdict.is(Reason::Invalid) => Verdict {
                message: format!("listener {} is not served: its parent's status says why", it.listener.name),
                ..verdict
            },
            verdict => verdict,
        });
    let hosts = view.seats.iter().filter(|it| it.loss != Some(GatewayProblem::HostnameOfAnotherListener));
    let of_hosts = hosts.filter_map(|it| {
        match (answers.outcome(&tenant.fleet?.key, &it.seat.host), remembered(stored)) {
            (Outcome::Accepted, _) | (Outcome::Pending, Some(Remembered::Accepted)) => None,
            (Outcome::Pending, Some(Remembered::Rejected(verdict))) => Some(verdict),
            (Outcome::Pending, None) => {
                Some(Verdict::waiting(Reason::Pending, "no Envoy has acknowledged it yet"))
            }
            (Outcome::Rejected(cause), _) => Some(Problem::EnvoyRejects(cause).verdict()),
        }
    });
    let worst = Verdict::worst(of_listeners.chain(of_hosts))
        .unwrap_or_else(|| Verdict::working(Reason::Programmed, "Envoy serves it"));
    tenant.unless_without_envoys(worst, stored, answers)
}
