//! The status of a ListenerSet.

use jiff::Timestamp;
use marline_api::{
    Condition,
    listeners::{Listener, ListenerSet, ListenerSetStatus, ListenerStatus, Protocol, Reason},
};
use marline_kit::{Key, Verdict, condition};
use marline_xds::Outcome;

use super::{Progress, rejection_in};
use crate::plan::{Envoys, Fault, Planner, Tenant, exposure::Exposure, fault::warnings, tenant::Entry};

const PROGRAMMED: &str = "Programmed";

impl Planner {
    /// What a ListenerSet's status should be.
    pub fn set_status(
        &self,
        set: &ListenerSet,
        envoys: &impl Envoys,
        now: Timestamp,
    ) -> Option<ListenerSetStatus> {
        let tenant = Tenant::Set(Key::of(set));
        let progress =
            self.progress(&tenant, envoys).filter(|progress| progress.plan.is_of(&set.metadata))?;
        let entries = &progress.plan.entries;

        let (listeners, troubles): (Vec<_>, Vec<_>) =
            entries.iter().map(|entry| listener(&progress, set, entry, now)).unzip();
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
        let exposure = progress.fleet.filter(|_| is_welcome).map(|fleet| &fleet.exposure);
        let of_listeners = entries.iter().flat_map(|entry| {
            let name = &entry.listener.name;
            warned(entry, now)
                .map(move |it| Fault { message: format!("listener {name}: {}", it.message), ..it })
        });
        let warnings = warnings(of_listeners.chain(exposure.and_then(Exposure::address_fault)));
        Some(ListenerSetStatus {
            observed_generation: set.metadata.generation,
            conditions: [ready.readiness(), warnings].concat(),
            programmed: Some(programmed),
            fleet: progress.plan.fleet.as_ref().map(Key::to_string),
            address: exposure.and_then(Exposure::address),
            listeners,
        })
    }

    /// The next time at which one of a set's certificates becomes valid or expires.
    pub(crate) fn next_certificate_date(&self, set: &Key, now: Timestamp) -> Option<Timestamp> {
        let entries = &self.tenants.get(&Tenant::Set(set.clone()))?.entries;
        let validities = entries.iter().flat_map(|entry| &entry.findings.validities);
        let dates = validities.flat_map(|(_, it)| [it.not_before, it.not_after.saturating_add(1)]);
        Timestamp::from_second(dates.filter(|&date| date > now.as_second()).min()?).ok()
    }
}

/// What a listener that has its port is warned of.
fn warned(entry: &Entry, now: Timestamp) -> impl Iterator<Item = Fault> {
    let date = |second| Timestamp::from_second(second).unwrap_or(Timestamp::MAX);
    let dated = entry.findings.validities.iter().filter_map(move |(source, validity)| {
        if now.as_second() > validity.not_after {
            let message =
                format!("{source} has a certificate that expired at {}: renew it", date(validity.not_after));
            return Some(Fault::new(Reason::CertificateExpired, message));
        }
        (now.as_second() < validity.not_before).then(|| {
            let start = date(validity.not_before);
            let message = format!(
                "{source} has a certificate that is not valid before {start}: check its issuer's clock"
            );
            Fault::new(Reason::CertificateNotYetValid, message)
        })
    });
    dated.chain(entry.findings.warnings.iter().cloned()).filter(|_| entry.ruling.seat.is_ok())
}

/// A listener's status, and the worst that is wrong with it.
fn listener(
    progress: &Progress<'_, impl Envoys>,
    set: &ListenerSet,
    entry: &Entry,
    now: Timestamp,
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
    let mut resolved = or(entry.findings.bad_reference.as_ref(), Reason::ResolvedRefs, "no fault found");
    let mut programmed = progress.programmed(entry, remembered(set, entry));
    if programmed.is_working() || programmed.is(Reason::Pending) {
        programmed = progress.no_envoys(stored(set, entry).map(|(_, stored)| stored)).unwrap_or(programmed);
    }
    if entry.findings.is_retained && programmed.is_working() {
        resolved.message += "; the running Envoys keep its last good version, but new Envoys will lack it";
    }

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
        ]
        .into_iter()
        .chain(warnings(warned(entry, now)))
        .collect(),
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

/// A listener's stored status, with its condition Programmed.
fn stored<'a>(set: &'a ListenerSet, entry: &Entry) -> Option<(&'a ListenerStatus, &'a Condition)> {
    let status =
        set.status.as_ref().filter(|status| status.observed_generation == set.metadata.generation)?;
    let before = status.listeners.iter().find(|before| before.name == *entry.listener.name)?;
    Some((before, before.conditions.iter().find(|condition| condition.type_ == PROGRAMMED)?))
}

/// What Envoy told an earlier leader of this same listener.
fn remembered(set: &ListenerSet, entry: &Entry) -> Option<Outcome> {
    let (before, programmed) = stored(set, entry)?;
    let outcome =
        if programmed.status == "True" { Outcome::Accepted } else { rejection_in(&programmed.message)? };
    (before.port.zip(before.protocol) == entry.ruling.hold.port).then_some(outcome)
}
