//! The status of a Gateway, or of a ListenerSet that names one.

use std::net::IpAddr;

use marline_api::{
    Condition,
    foreign::gateway::{GROUP, Reason},
    listeners::Reason as OwnReason,
};
use marline_kit::{Verdict, condition};
use serde_json::{Value, json};

use super::{
    Writer, holds, is_error,
    merge::{remembered, take_list},
    restated,
};
use crate::{
    model::{Fault, GatewayProblem, GatewayTenant, Kind, Problem},
    source::SERVED,
    status::{Answers, ListenerView, TenantView},
};

const MAX_ADDRESSES: usize = 16;

/// All that the earlier stages found about one.
pub(crate) struct GatewayView<'a> {
    pub tenant: TenantView<'a>,
    pub extras: &'a GatewayTenant,
    /// For each listener.
    pub attached_routes: Vec<u32>,
    pub attached_sets: u32,
    pub bad_client_certificate: Option<Fault>,
}

impl GatewayView<'_> {
    /// Whether a ListenerSet counts as attached to its Gateway.
    pub fn is_attached(&self) -> bool {
        self.extras.refusal.is_none() && self.tenant.listeners.iter().any(is_valid)
    }

    fn is_gateway(&self) -> bool {
        self.tenant.tenant.object.kind() == Kind::Gateway
    }

    fn addresses(&self) -> impl Iterator<Item = &(Option<String>, Option<String>)> {
        let is_welcome = self.tenant.listeners.iter().any(|it| it.decision.port.is_ok());
        let is_own = self.tenant.fleet.is_some_and(crate::model::Fleet::is_own);
        self.tenant.addresses.filter(|_| is_own || is_welcome).into_iter().flat_map(|it| &it.all)
    }
}

/// Whether it has its port, and what it needs to serve there.
fn is_valid(view: &ListenerView<'_>) -> bool {
    let has_certificates = view.tls.termination.is_some() && !view.tls.is_retained;
    view.port().is_ok() && (view.listener.tls.is_none() || has_certificates)
}

/// One listener's conditions that the tenant's sum up.
struct Summary {
    name: String,
    accepted: Condition,
    resolved: Condition,
    programmed: Verdict,
}

pub(super) fn write(
    writer: &mut Writer,
    view: &GatewayView<'_>,
    answers: &impl Answers,
    obstacles: &[Verdict],
    status: &mut Value,
) {
    let (mut stored, mut entries, mut summaries) = (take_list(status, "listeners"), Vec::new(), Vec::new());
    for (it, routes) in view.tenant.listeners.iter().zip(&view.attached_routes) {
        let name = &*it.listener.name;
        let mut entry = stored
            .iter_mut()
            .find(|it| it["name"] == name)
            .map_or_else(|| json!({"name": name}), Value::take);
        summaries.push(listener(writer, &view.tenant, it, answers, &mut entry));
        let kinds = it.listener.gateway.iter().flat_map(|it| &it.kinds);
        entry["supportedKinds"] =
            kinds.map(|kind| json!({"group": GROUP, "kind": kind.to_string()})).collect();
        entry["attachedRoutes"] = json!(routes);
        entries.push(entry);
    }
    if !entries.is_empty() {
        status["listeners"] = entries.into();
    }

    let accepted = accepted(writer, view, &summaries);
    let programmed = programmed(writer, view, &accepted, &summaries, obstacles);
    let resolved = resolved(writer, view, &summaries);
    let unserved = summaries.iter().zip(&view.tenant.listeners).find(|(it, _)| !it.programmed.is_working());
    let of_listeners = unserved.map(|(it, listener)| {
        let mut cause = [&it.accepted, &it.resolved].into_iter().find(|it| !holds(it)).cloned();
        // The specification has one reason for a certificate that is broken and for one that is yet to be issued.
        let awaited =
            listener.bad_reference().filter(|fault| fault.problem.is_waiting() && listener.port().is_ok());
        if let Some((cause, fault)) = cause.as_mut().zip(awaited) {
            cause.reason = <&str>::from(fault.problem.reason()).into();
        }
        named(&it.name, &cause.unwrap_or_else(|| it.programmed.condition(SERVED)))
    });
    let trouble = [
        of_listeners.as_ref().filter(|_| view.extras.refusal.is_none()),
        Some(&accepted),
        Some(&programmed),
        Some(&resolved),
    ];
    // What keeps the Envoys from running says more than that a listener waits for them.
    let first = Some(&programmed)
        .filter(|_| !obstacles.is_empty())
        .into_iter()
        .chain(trouble.into_iter().flatten())
        .find(|it| !holds(it));
    let served = first.map_or_else(
        || condition(SERVED, true, Reason::Programmed, "Envoy serves every listener"),
        |it| restated(SERVED, it),
    );
    let mut all = vec![accepted, programmed, served];
    if view.is_gateway() {
        all.push(resolved);
        let message = "clients without a valid certificate are served too";
        let insecure =
            condition("InsecureFrontendValidationMode", true, Reason::ConfigurationChanged, message);
        all.extend(view.extras.accepts_any_client.then_some(insecure));
        addresses(view, status);
        status["attachedListenerSets"] = view.attached_sets.into();
    }
    writer.conditions(status, all);
}

fn named(listener: &str, condition: &Condition) -> Condition {
    Condition { message: format!("listener {listener}: {}", condition.message), ..condition.clone() }
}

fn listener(
    writer: &mut Writer,
    tenant: &TenantView<'_>,
    view: &ListenerView<'_>,
    answers: &impl Answers,
    entry: &mut Value,
) -> Summary {
    let without_authority =
        || view.tls.lacks_authorities.then(|| view.listener.origin.clone().has(GatewayProblem::NoAuthority));
    let refusal = view.port().err().or_else(without_authority);
    let accepted = writer.unless(Reason::Accepted, "it has its port", &refusal);
    let conflict = refusal.as_ref().filter(|it| it.problem.is_conflict());
    let conflicted = conflict.map_or_else(
        || condition("Conflicted", false, Reason::NoConflicts, "none found"),
        |it| writer.fault("Conflicted", true, it),
    );
    let references = view.listener.gateway.iter().flat_map(|it| &it.faults).chain(&view.tls.faults);
    let resolved =
        writer.unless(Reason::ResolvedRefs, "no fault found", references.filter(|it| is_error(it)));
    let stored = writer.stored_programmed(entry);
    let programmed = conflict.map_or_else(
        || {
            tenant.unless_without_envoys(
                tenant.programmed(view, remembered(stored.as_ref()), answers),
                stored.as_ref(),
                answers,
            )
        },
        |it| it.problem.verdict(),
    );
    let mut all = vec![accepted.clone(), conflicted, resolved.clone(), writer.programmed(&programmed)];
    if view.decision.neighbours.as_ref().is_some_and(|it| it.overlaps) {
        let message = "its hostname overlaps another listener's, so a client that reuses a connection is told to open another";
        all.push(condition("OverlappingTLSConfig", true, Reason::OverlappingHostnames, message));
    }
    all.extend(writer.warnings(view.warnings(writer.now)));
    writer.conditions(entry, all);
    Summary { name: view.listener.name.to_string(), accepted, resolved, programmed }
}

fn accepted(writer: &mut Writer, view: &GatewayView<'_>, listeners: &[Summary]) -> Condition {
    let of_fleet = view.tenant.listeners.iter().filter_map(|it| it.decision.port.as_ref().err());
    let of_fleet = of_fleet.filter(|it| matches!(*it.problem, Problem::FleetUnusable(_))).take(1);
    let whole =
        writer.unless(Reason::Accepted, "marline serves it", view.extras.refusal.iter().chain(of_fleet));
    // A Gateway stands with a listener that waits for its certificate, and a ListenerSet does not.
    let is_usable = |(it, summary): &(&ListenerView<'_>, &Summary)| {
        holds(&summary.accepted) && (view.is_gateway() || is_valid(it))
    };
    let (usable, others): (Vec<_>, Vec<_>) = view.tenant.listeners.iter().zip(listeners).partition(is_usable);
    let Some((_, first)) = others.first().filter(|_| holds(&whole)) else { return whole };
    let why = named(&first.name, if holds(&first.accepted) { &first.resolved } else { &first.accepted });
    condition(Reason::Accepted.into(), !usable.is_empty(), Reason::ListenersNotValid, why.message)
}

fn programmed(
    writer: &mut Writer,
    view: &GatewayView<'_>,
    accepted: &Condition,
    listeners: &[Summary],
    obstacles: &[Verdict],
) -> Condition {
    let type_ = Reason::Programmed.into();
    match (&view.extras.bad_address, holds(accepted), view.is_gateway()) {
        (_, false, true) => return condition(type_, false, Reason::Invalid, "it is not accepted"),
        (_, false, false) => return restated(type_, accepted),
        (Some(fault), true, true) => return writer.fault(type_, false, fault),
        _ => {}
    }
    let is_sent = |it: &&Summary| holds(&it.accepted) && !it.programmed.is(Reason::Invalid);
    let of_listeners = listeners.iter().filter(is_sent).map(|it| match &it.programmed {
        verdict if verdict.is(OwnReason::NoEnvoys) => {
            Verdict::waiting(Reason::NoResources, verdict.message.clone())
        }
        verdict if verdict.is_working() => {
            Verdict::working(Reason::Programmed, "Envoy has its configuration")
        }
        verdict => {
            Verdict { message: format!("listener {}: {}", it.name, verdict.message), ..verdict.clone() }
        }
    });
    let of_listeners = Verdict::worst(of_listeners)
        .unwrap_or_else(|| Verdict::waiting(Reason::Invalid, "none of its listeners can be served"));
    let of_address =
        (view.is_gateway() && of_listeners.is_working()).then(|| missing_address(view)).flatten();
    let verdict = Verdict::worst(obstacles.iter().cloned().chain(of_address).chain([of_listeners.clone()]));
    writer.programmed(&verdict.unwrap_or(of_listeners))
}

fn missing_address(view: &GatewayView<'_>) -> Option<Verdict> {
    let has = |wanted: &&IpAddr| {
        view.addresses().any(|(ip, _)| ip.as_ref().and_then(|it| it.parse().ok()) == Some(**wanted))
    };
    match (view.extras.wanted_addresses.iter().find(|it| !has(it)), view.addresses().next()) {
        (Some(wanted), Some(_)) => Some(Verdict::waiting(
            Reason::AddressNotUsable,
            format!(
                "its load balancer has another address than {wanted}: see the Events of its Service, or ask for that one"
            ),
        )),
        (_, None) => Some(Verdict::waiting(
            Reason::AddressNotAssigned,
            "its load balancer has no address yet: see the Events of its Service",
        )),
        (None, Some(_)) => None,
    }
}

fn resolved(writer: &mut Writer, view: &GatewayView<'_>, listeners: &[Summary]) -> Condition {
    let own = view.bad_client_certificate.as_ref().filter(|_| view.is_gateway());
    let mut resolved = writer.unless(Reason::ResolvedRefs, "no fault found", own);
    if own.is_some_and(|it| matches!(*it.problem, Problem::Certificate(..))) {
        resolved.reason = <&str>::from(Reason::InvalidClientCertificateRef).into();
    }
    match listeners.iter().find(|it| !holds(&it.resolved)).filter(|_| own.is_none()) {
        Some(it) => condition(
            &resolved.type_,
            false,
            Reason::ListenersNotResolved,
            named(&it.name, &it.resolved).message,
        ),
        None => resolved,
    }
}

fn addresses(view: &GatewayView<'_>, status: &mut Value) {
    let typed = view.addresses().flat_map(|(ip, hostname)| [("IPAddress", ip), ("Hostname", hostname)]);
    let all: Vec<_> = typed
        .filter_map(|(type_, value)| Some(json!({"type": type_, "value": value.as_ref()?})))
        .take(MAX_ADDRESSES)
        .collect();
    take_list(status, "addresses");
    if !all.is_empty() {
        status["addresses"] = all.into();
    }
}
