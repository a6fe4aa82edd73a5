//! The status of an EnvoyFleet.

use marline_api::listeners::{EnvoyFleet, EnvoyFleetStatus, Reason};
use marline_kit::{Key, Verdict};
use marline_xds::{Outcome, Report};

use super::rejection;
use crate::plan::{
    Envoys, Planner,
    fault::warnings,
    fleet::{FLEET_SITE, FleetPlan},
    front::Front,
};

const MAX_REJECTIONS: usize = 32;
const MAX_NAME_CHARS: usize = 400;

impl Planner {
    /// What an EnvoyFleet's status should be. `trouble` is anything wrong that the planner cannot see.
    pub fn fleet_status(
        &self,
        fleet: &EnvoyFleet,
        envoys: &impl Envoys,
        trouble: Option<Verdict>,
    ) -> Option<EnvoyFleetStatus> {
        let key = Key::of(fleet);
        let plan = self.fleets.get(&key).filter(|plan| plan.is_of(fleet))?;
        let report = envoys.report(&key);
        let troubles = match &plan.front {
            Ok(front) => [
                setup(plan, front),
                trouble,
                plan.troubles.ports.obstacle.clone(),
                dataplane(plan, &report, envoys.outcome(&key, FLEET_SITE)),
            ],
            Err(fault) => [Some(fault.verdict()), trouble, None, None],
        };
        let ready = Verdict::worst(troubles.into_iter().flatten())
            .unwrap_or_else(|| Verdict::working(Reason::Programmed, "Envoy has its configuration"));
        let rejections = report.rejections.iter().take(MAX_REJECTIONS);
        Some(EnvoyFleetStatus {
            observed_generation: fleet.metadata.generation,
            conditions: [ready.readiness(), warnings(plan.exposure.address_fault())].concat(),
            address: plan.exposure.address(),
            load_balancer_class: plan.class.clone().filter(|_| plan.class_taken_by.is_none()),
            connected_envoys: report.envoys.try_into().ok(),
            rejections: rejections
                .map(|each| format!("{:.MAX_NAME_CHARS$}: {}", each.resource, each.cause))
                .collect(),
        })
    }
}

/// What the owner must correct in a fleet that works in part.
fn setup(plan: &FleetPlan, front: &Front) -> Option<Verdict> {
    let service = &plan.service;
    let missing =
        [("http", front.insecure), ("https", front.secure)].into_iter().find(|(_, seat)| seat.is_none());
    if let Some((name, _)) = missing {
        let message =
            format!("Service {service} needs a TCP port named {name}, with a targetPort of its own");
        return Some(Verdict::stalled(Reason::SharedPortMissing, message));
    }
    if let Some((class, first)) = plan.class.as_ref().zip(plan.class_taken_by.as_ref()) {
        let message = format!("the EnvoyFleet {first} serves the loadBalancerClass {class}: choose another");
        return Some(Verdict::stalled(Reason::DuplicateFleet, message));
    }
    let (port, fault) =
        plan.exposure.ports.iter().find_map(|(port, open)| Some((port, open.error.as_ref()?)))?;
    let message = format!(
        "the load balancer of Service {service} refuses port {port}: leave it out of spec.protocols or the grants"
    );
    Some(Verdict::stalled(fault.reason, message))
}

/// A rejection of one tenant's listener is that tenant's trouble, and is only listed.
fn dataplane(plan: &FleetPlan, report: &Report, own_site: Outcome) -> Option<Verdict> {
    match own_site {
        _ if report.envoys == 0 => Some(Verdict::waiting(
            Reason::Pending,
            "no Envoy is connected: start one with the output of marline envoy-bootstrap and this fleet's -xds Secret",
        )),
        Outcome::Rejected(cause) => Some(Verdict::stalled(
            Reason::Rejected,
            format!("port http of Service {}: {}", plan.service, rejection(cause)),
        )),
        Outcome::Pending => {
            Some(Verdict::waiting(Reason::Pending, "no Envoy has acknowledged the port http yet"))
        }
        Outcome::Accepted => None,
    }
}
