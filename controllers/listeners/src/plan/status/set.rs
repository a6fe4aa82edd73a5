//! The status of a ListenerSet.

use marline_api::listeners::{Listener, ListenerSet, ListenerSetStatus, ListenerStatus, Protocol, Reason};
use marline_kit::{Key, Verdict, condition};
use marline_xds::Outcome;

use super::{Progress, rejection_in};
use crate::plan::{Envoys, Fault, Planner, Tenant, tenant::Entry};

const PROGRAMMED: &str = "Programmed";

impl Planner {
    /// What a ListenerSet's status should be.
    pub fn set_status(&self, set: &ListenerSet, envoys: &impl Envoys) -> Option<ListenerSetStatus> {
        let tenant = Tenant::Set(Key::of(set));
        let progress =
            self.progress(&tenant, envoys).filter(|progress| progress.plan.is_of(&set.metadata))?;
        let entries = &progress.plan.entries;

        let (listeners, troubles): (Vec<_>, Vec<_>) =
            entries.iter().map(|entry| listener(&progress, set, entry)).unzip();
        let is_programmed = |listener: &&ListenerStatus| {
            listener
                .conditions
                .iter()
                .any(|condition| condition.type_ == PROGRAMMED && condition.status == "True")
        };
        let programmed = format!("{}/{}", listeners.iter().filter(is_programmed).count(), entries.len());
        let ready = Verdict::worst(troubles.into_iter().flatten())
            .unwrap_or_else(|| Verdict::working(Reason::Programmed, "Envoy serves every listener"));
        let is_welcome = entries
            .iter()
            .any(|entry| !matches!(&entry.wanted, Err(fault) if fault.reason == Reason::NotAllowed));
        Some(ListenerSetStatus {
            observed_generation: set.metadata.generation,
            conditions: ready.readiness(),
            programmed: Some(programmed),
            fleet: progress.plan.fleet.as_ref().map(Key::to_string),
            address: progress.fleet.filter(|_| is_welcome).and_then(|fleet| fleet.exposure.address()),
            listeners,
        })
    }
}

/// A listener's status, and the worst that is wrong with it.
fn listener(
    progress: &Progress<'_, impl Envoys>,
    set: &ListenerSet,
    entry: &Entry,
) -> (ListenerStatus, Option<Verdict>) {
    let (name, hold) = (&entry.listener.name, &entry.ruling.hold);
    let seated = progress.seat(entry);
    let (conflict, refusal) = match &seated {
        Err(fault) if fault.is_conflict() => (Some(fault), None),
        other => (None, other.as_ref().err()),
    };
    let or = |fault: Option<&Fault>, fine: Reason, message| {
        fault.map_or_else(|| Verdict::working(fine, message), Fault::verdict)
    };
    let accepted = or(refusal, Reason::Accepted, acceptance(progress, entry));
    let unrivalled = or(conflict, Reason::NoConflicts, "none found");
    let resolved = or(entry.bad_reference.as_ref(), Reason::ResolvedRefs, "no fault found");
    let programmed = progress.programmed(entry, remembered(set, entry));

    let open = seated.ok().and_then(|seat| progress.fleet?.exposure.ports.get(&seat.port));
    let status = ListenerStatus {
        name: name.to_string(),
        protocol: hold.port.map(|(_, protocol)| protocol),
        hostname: hold.hostname.clone(),
        port: hold.port.map(|(number, _)| number),
        external_port: open.and_then(|open| open.external),
        conditions: vec![
            accepted.condition("Accepted"),
            condition("Conflicted", !unrivalled.is_working(), unrivalled.reason, unrivalled.message.clone()),
            resolved.condition("ResolvedRefs"),
            programmed.condition(PROGRAMMED),
        ],
    };
    let worst =
        Verdict::worst([accepted, unrivalled, resolved, programmed]).filter(|worst| !worst.is_working());
    (status, worst.map(|worst| Verdict { message: format!("listener {name}: {}", worst.message), ..worst }))
}

/// A `permitInsecure` that has no effect is no fault, but does not go unmentioned.
fn acceptance(progress: &Progress<'_, impl Envoys>, entry: &Entry) -> &'static str {
    let Listener { protocol, routes, .. } = &entry.listener;
    let asks = *protocol == Protocol::Https && routes.iter().flatten().any(|route| route.permit_insecure);
    match progress.fleet.and_then(|fleet| fleet.front.as_ref().ok()) {
        Some(front) if asks && !front.spec.permit_insecure => {
            "granted, but the fleet overrules permitInsecure"
        }
        _ if asks && !entry.ruling.redirects => {
            "granted, but permitInsecure has no effect where there is no redirect"
        }
        _ => "granted",
    }
}

/// What Envoy told an earlier leader of this same listener.
fn remembered(set: &ListenerSet, entry: &Entry) -> Option<Outcome> {
    let status =
        set.status.as_ref().filter(|status| status.observed_generation == set.metadata.generation)?;
    let before = status.listeners.iter().find(|before| before.name == *entry.listener.name)?;
    let programmed = before.conditions.iter().find(|condition| condition.type_ == PROGRAMMED)?;
    let outcome =
        if programmed.status == "True" { Outcome::Accepted } else { rejection_in(&programmed.message)? };
    (before.port.zip(before.protocol) == entry.ruling.hold.port).then_some(outcome)
}
