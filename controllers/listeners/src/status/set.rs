//! The status of a ListenerSet.

use jiff::Timestamp;
use marline_api::{
    Condition,
    listeners::{ListenerSet, ListenerSetStatus, ListenerStatus, Protocol, Reason},
};
use marline_kit::{Verdict, condition};

use super::{
    Answers, ListenerView, TenantView,
    listener::{Remembered, has_reason},
    words::warnings,
};
use crate::model::{Addresses, Fault};

const PROGRAMMED: &str = "Programmed";

pub(crate) fn set_status(
    view: &TenantView<'_>,
    set: &ListenerSet,
    answers: &impl Answers,
    now: Timestamp,
) -> ListenerSetStatus {
    let (listeners, troubles): (Vec<_>, Vec<_>) =
        view.listeners.iter().map(|it| listener(view, it, set, answers, now)).unzip();
    let is_programmed =
        |it: &&ListenerStatus| it.conditions.iter().any(|it| it.type_ == PROGRAMMED && it.status == "True");
    let ready = Verdict::worst(troubles.into_iter().flatten())
        .unwrap_or_else(|| Verdict::working(Reason::Programmed, "Envoy serves every listener"));
    let is_unwelcome = |it: &ListenerView<'_>| {
        it.decision.port.as_ref().is_err_and(|it| it.problem.reason() == Reason::NotAllowed)
    };
    let is_welcome = !view.listeners.iter().all(is_unwelcome);
    let of_listeners = view
        .listeners
        .iter()
        .flat_map(|it| it.warnings(now).map(|fault| (Some(&*it.listener.name), &*fault.problem)));
    let no_address = view.address_pending().filter(|_| is_welcome).map(|it| (None, it));
    ListenerSetStatus {
        observed_generation: set.metadata.generation,
        conditions: [ready.readiness(), warnings(of_listeners.chain(no_address))].concat(),
        programmed: Some(format!("{}/{}", listeners.iter().filter(is_programmed).count(), listeners.len())),
        fleet: view.tenant.fleet.as_ref().map(ToString::to_string),
        address: view.addresses.filter(|_| is_welcome).and_then(Addresses::first),
        listeners,
    }
}

/// The next time at which one of a set's certificates becomes valid or expires.
pub(crate) fn next_certificate_date(view: &TenantView<'_>, now: Timestamp) -> Option<Timestamp> {
    let validities = view.listeners.iter().flat_map(|it| &it.tls.validities);
    let dates = validities.flat_map(|(.., it)| [it.not_before, it.not_after.saturating_add(1)]);
    Timestamp::from_second(dates.filter(|&date| date > now.as_second()).min()?).ok()
}

/// A listener's status, and the worst that is wrong with it.
fn listener(
    tenant: &TenantView<'_>,
    view: &ListenerView<'_>,
    set: &ListenerSet,
    answers: &impl Answers,
    now: Timestamp,
) -> (ListenerStatus, Option<Verdict>) {
    let (name, claim, refusal) = (&view.listener.name, &view.decision.claim, view.port().err());
    let or = |fault: Option<&Fault>, fine: Reason, message| {
        fault.map_or_else(|| Verdict::working(fine, message), |it| it.problem.verdict())
    };
    let accepted = or(
        refusal.as_ref().filter(|it| !it.problem.is_conflict()),
        Reason::Accepted,
        acceptance(tenant, view),
    );
    let unrivalled =
        or(refusal.as_ref().filter(|it| it.problem.is_conflict()), Reason::NoConflicts, "none found");
    let mut resolved = or(view.bad_reference(), Reason::ResolvedRefs, "no fault found");
    let programmed = tenant.programmed(view, remembered(set, view), answers);
    let programmed = tenant.unless_without_envoys(programmed, stored(set, name).map(|(_, it)| it), answers);
    if view.tls.is_retained && programmed.is_working() {
        resolved.message += "; the running Envoys keep its last good version, but new Envoys will lack it";
    }
    let always = [
        accepted.condition("Accepted"),
        condition("Conflicted", !unrivalled.is_working(), unrivalled.reason, unrivalled.message.clone()),
        resolved.condition("ResolvedRefs"),
        programmed.condition(PROGRAMMED),
    ];
    let status = ListenerStatus {
        name: name.to_string(),
        protocol: claim.port.map(|(_, protocol)| protocol),
        hostname: claim.hostname.clone(),
        port: claim.port.map(|(number, _)| number),
        external_port: view.open.filter(|_| refusal.is_none()).and_then(|open| open.external),
        conditions: always
            .into_iter()
            .chain(warnings(view.warnings(now).map(|it| (None, &*it.problem))))
            .collect(),
    };
    let worst =
        Verdict::worst([accepted, unrivalled, resolved, programmed]).filter(|worst| !worst.is_working());
    (status, worst.map(|worst| Verdict { message: format!("listener {name}: {}", worst.message), ..worst }))
}

/// A `permitInsecure` that has no effect is no fault, but does not go unmentioned.
fn acceptance(tenant: &TenantView<'_>, view: &ListenerView<'_>) -> &'static str {
    match tenant.fleet {
        _ if !(view.listener.protocol == Protocol::Https && view.permits_insecure) => "granted",
        Some(fleet) if !fleet.permits_insecure => "granted, but the fleet overrules permitInsecure",
        _ if view.decision.redirects => "granted",
        _ => "granted, but permitInsecure has no effect where there is no redirect",
    }
}

/// A listener's stored status, with its condition Programmed.
fn stored<'a>(set: &'a ListenerSet, name: &str) -> Option<(&'a ListenerStatus, &'a Condition)> {
    let status =
        set.status.as_ref().filter(|status| status.observed_generation == set.metadata.generation)?;
    let before = status.listeners.iter().find(|before| before.name == name)?;
    Some((before, before.conditions.iter().find(|condition| condition.type_ == PROGRAMMED)?))
}

fn remembered(set: &ListenerSet, view: &ListenerView<'_>) -> Option<Remembered> {
    let (_, programmed) = stored(set, &view.listener.name)
        .filter(|(it, _)| it.port.zip(it.protocol) == view.decision.claim.port)?;
    if has_reason(programmed, Reason::Rejected) {
        return Some(Remembered::Rejected(Verdict::stalled(Reason::Rejected, programmed.message.clone())));
    }
    (programmed.status == "True").then_some(Remembered::Accepted)
}
