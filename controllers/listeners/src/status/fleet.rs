//! The status of an EnvoyFleet.

use marline_api::listeners::{EnvoyFleet, EnvoyFleetStatus, Reason};
use marline_kit::{Key, Verdict};
use marline_xds::Outcome;

use super::{Answers, words::warnings};
use crate::{
    model::{Addresses, Fault, Fleet, Problem},
    source::service_of_fleet,
    xds::FLEET_FRAGMENT,
};

/// Past this many, a fleet is advised to use shards.
pub(crate) const MANY_TLS_HOSTS: u32 = 500;
const MAX_REJECTIONS: usize = 32;
const MAX_NAME_CHARS: usize = 400;

/// All that the earlier stages found about a fleet.
pub(crate) struct FleetView<'a> {
    pub fleet: &'a Result<Fleet, Fault>,
    pub addresses: Option<&'a Addresses>,
    /// The other fleet that serves its class.
    pub class_taken_by: Option<&'a Key>,
    /// What the cloud has against one of its ports.
    pub cloud_error: Option<&'a Problem>,
    /// What keeps marline from writing something of its.
    pub obstacles: Vec<Verdict>,
    pub tls_hosts: u32,
}

pub(crate) fn fleet_status(
    view: &FleetView<'_>,
    object: &EnvoyFleet,
    answers: &impl Answers,
) -> EnvoyFleetStatus {
    let report = answers.report(&Key::of(object));
    let (first, last) = match view.fleet {
        Ok(fleet) => (setup(view, fleet, object), dataplane(fleet, object, report.envoys, answers)),
        // Its Service is marline's to make, so an obstacle says more.
        Err(fault) if object.spec.envoys.is_some() => (None, Some(fault.problem.verdict())),
        Err(fault) => (Some(fault.problem.verdict()), None),
    };
    let ready = Verdict::worst(first.into_iter().chain(view.obstacles.iter().cloned()).chain(last))
        .unwrap_or_else(|| Verdict::working(Reason::Programmed, "Envoy has its configuration"));
    let needs_shards = view.tls_hosts > MANY_TLS_HOSTS
        && view.fleet.as_ref().is_ok_and(|it| it.traffic.tls_shards.is_none());
    let advice = [
        (view.addresses.is_some_and(|it| it.is_pending), &Problem::AddressPending),
        (needs_shards, &Problem::ManyTlsHosts),
    ];
    let advice = advice.into_iter().filter_map(|(holds, problem)| holds.then_some((None, problem)));
    let rejections = report.rejections.iter().take(MAX_REJECTIONS);
    EnvoyFleetStatus {
        observed_generation: object.metadata.generation,
        conditions: [ready.readiness(), warnings(advice)].concat(),
        address: view.addresses.and_then(Addresses::first),
        load_balancer_class: object
            .spec
            .load_balancer_class
            .as_ref()
            .filter(|_| view.class_taken_by.is_none())
            .map(ToString::to_string),
        connected_envoys: report.envoys.try_into().ok(),
        rejections: rejections
            .map(|each| format!("{:.MAX_NAME_CHARS$}: {}", each.resource, each.cause))
            .collect(),
    }
}

/// What the owner must correct in a fleet that works in part.
fn setup(view: &FleetView<'_>, fleet: &Fleet, object: &EnvoyFleet) -> Option<Verdict> {
    let service = service_of_fleet(object);
    if let Some((name, _)) =
        [("http", fleet.insecure), ("https", fleet.secure)].into_iter().find(|(_, port)| port.is_none())
    {
        let message =
            format!("Service {service} needs a TCP port named {name}, with a targetPort of its own");
        return Some(Verdict::stalled(Reason::SharedPortMissing, message));
    }
    if let Some((class, first)) = object.spec.load_balancer_class.as_ref().zip(view.class_taken_by) {
        let message = format!("the EnvoyFleet {first} serves the loadBalancerClass {class}: choose another");
        return Some(Verdict::stalled(Reason::DuplicateFleet, message));
    }
    let problem @ Problem::CloudRefuses { port, .. } = view.cloud_error? else { return None };
    let message = format!(
        "the load balancer of Service {service} refuses port {port}: leave it out of spec.protocols or the grants"
    );
    Some(Verdict::stalled(problem.reason(), message))
}

/// A rejection of one tenant's listener is that tenant's trouble, and is only listed.
fn dataplane(fleet: &Fleet, object: &EnvoyFleet, envoys: usize, answers: &impl Answers) -> Option<Verdict> {
    let (service, outdated) = (service_of_fleet(object), answers.outdated(&fleet.key));
    let pending = |message: &str| Some(Verdict::waiting(Reason::Pending, message));
    match answers.outcome(&fleet.key, FLEET_FRAGMENT) {
        _ if envoys == 0 && object.spec.envoys.is_some() => {
            pending(&format!("no Envoy is connected: look at the pods of Deployment {service}"))
        }
        _ if envoys == 0 => pending(
            "no Envoy is connected: start one with the output of marline envoy-bootstrap and this fleet's -xds Secret",
        ),
        Outcome::Rejected(cause) => Some(Verdict::stalled(
            Reason::Rejected,
            format!("port http of Service {service}: {}", Problem::EnvoyRejects(cause)),
        )),
        _ if outdated > 0 && fleet.traffic.needs_internal_listeners() => Some(Verdict::waiting(
            Reason::BootstrapOutdated,
            format!(
                "tlsShards and proxyProtocolFrom need a newer bootstrap than {outdated} of the Envoys started from, \
                 which serve without them: restart those with this release's marline envoy-bootstrap"
            ),
        )),
        Outcome::Pending => pending("no Envoy has acknowledged the port http yet"),
        Outcome::Accepted => None,
    }
}
