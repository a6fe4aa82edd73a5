//! Statuses. Each is `None` while the plan is of an earlier version of its object.

mod fleet;
mod service;
mod set;

use k8s_openapi::api::core::v1::Service;
use marline_api::{Condition, listeners::Reason};
use marline_kit::Verdict;
use marline_xds::{Cause, Outcome};

use super::{
    Envoys, Fault, Planner, Tenant,
    fleet::FleetPlan,
    front::Seat,
    tenant::{Entry, TenantPlan},
};

/// Kubernetes' condition for a load balancer that cannot serve some port. True is the bad state.
pub const PORTS_ERROR: &str = "LoadBalancerPortsError";
/// The condition on a fleet's Service, which repeats the fleet's `Ready`.
pub const PROGRAMMED: &str = "marline.dev/Programmed";
/// The condition on a Service of a fleet's class: whether all of it is served.
pub const SERVED: &str = "marline.dev/Served";

pub(super) fn conditions(service: &Service) -> &[Condition] {
    service.status.as_ref().and_then(|status| status.conditions.as_deref()).unwrap_or_default()
}

/// One tenant, with what its listeners' states are judged by.
struct Progress<'a, E> {
    tenant: &'a Tenant,
    plan: &'a TenantPlan,
    fleet: Option<&'a FleetPlan>,
    envoys: &'a E,
}

impl Planner {
    fn progress<'a, E>(&'a self, tenant: &'a Tenant, envoys: &'a E) -> Option<Progress<'a, E>> {
        let plan = self.tenants.get(tenant)?;
        Some(Progress {
            tenant,
            plan,
            fleet: plan.fleet.as_ref().and_then(|key| self.fleets.get(key)),
            envoys,
        })
    }
}

impl<E: Envoys> Progress<'_, E> {
    /// Its seat, unless it has none or the cloud objects to the port. It keeps a port that the cloud objects
    /// to, or the objection would go with the port, and the port come back.
    fn seat(&self, entry: &Entry) -> Result<Seat, Fault> {
        let seat = entry.ruling.seat.clone()?;
        let open = self.fleet.and_then(|fleet| fleet.exposure.ports.get(&seat.port));
        open.and_then(|open| open.error.clone()).map_or(Ok(seat), Err)
    }

    fn outcome(&self, entry: &Entry) -> Outcome {
        let site = self.tenant.site(&entry.listener.name);
        self.plan.fleet.as_ref().map_or(Outcome::Pending, |fleet| self.envoys.outcome(fleet, &site))
    }

    /// Whether traffic reaches the listener. `remembered` stands in until an Envoy answers this process.
    fn programmed(&self, entry: &Entry, remembered: Option<Outcome>) -> Verdict {
        let (Ok(Seat { port, bound }), Some(fleet), true) = (self.seat(entry), self.fleet, entry.is_whole)
        else {
            return Verdict::waiting(Reason::Invalid, "it is not served: another of its conditions says why");
        };
        let pending = |message: String| Verdict::waiting(Reason::Pending, message);
        let outcome = Some(self.outcome(entry)).filter(|outcome| *outcome != Outcome::Pending).or(remembered);
        let is_open = fleet.exposure.ports.contains_key(&port);
        match (outcome, &fleet.port_obstacle) {
            _ if bound.is_none() => {
                pending(format!("no Envoy pod has a number for the targetPort of port {port}"))
            }
            (Some(Outcome::Rejected(cause)), _) => Verdict::stalled(Reason::Rejected, rejection(cause)),
            (_, Some(obstacle)) if !is_open => obstacle.clone(),
            (Some(Outcome::Accepted), _) if is_open => {
                Verdict::working(Reason::Programmed, "Envoy serves it")
            }
            (Some(Outcome::Accepted), _) => pending(format!("port {port} is not on the fleet's Service yet")),
            _ => pending("no Envoy has acknowledged it yet".into()),
        }
    }
}

fn rejection(cause: Cause) -> String {
    let fix = match cause {
        Cause::CannotBind => "use another port, or ask the fleet's owner to free it",
        Cause::BadCertificate => "issue it again; Envoy's log has the detail",
        Cause::Invalid => "marline's log has the detail",
    };
    format!("{cause}: {fix}")
}

/// The rejection that a message of ours tells of.
fn rejection_in(message: &str) -> Option<Outcome> {
    let mut causes = [Cause::CannotBind, Cause::BadCertificate, Cause::Invalid].into_iter();
    causes.find(|&cause| message.contains(&rejection(cause))).map(Outcome::Rejected)
}
