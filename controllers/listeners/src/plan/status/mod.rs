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

/// Leads the types of marline's own conditions on a Service.
const DOMAIN: &str = "marline.dev/";

/// Whether marline writes a Service's condition of this type.
pub fn is_ours(type_: &str) -> bool {
    type_ == PORTS_ERROR || type_.starts_with(DOMAIN)
}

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
        if open.is_none()
            && self.fleet.is_some_and(|fleet| fleet.troubles.ports.unavailable.contains(&seat.port))
        {
            let message = format!(
                "the cluster has no nodePort left for port {}: ask the fleet's owner to free one, or to set \
                 allocateLoadBalancerNodePorts to false",
                seat.port
            );
            return Err(Fault::new(Reason::PortUnavailable, message));
        }
        open.and_then(|open| open.error.clone()).map_or(Ok(seat), Err)
    }

    fn outcome(&self, entry: &Entry) -> Outcome {
        let site = self.tenant.site(&entry.listener.name);
        self.plan.fleet.as_ref().map_or(Outcome::Pending, |fleet| self.envoys.outcome(fleet, &site))
    }

    /// What stands in for success while no Envoy is left. `stored` is the last status's word on it, which a new
    /// leader lets stand until an Envoy connects.
    fn no_envoys(&self, stored: Option<&Condition>) -> Option<Verdict> {
        let (key, fleet) = self.plan.fleet.as_ref().zip(self.fleet)?;
        let had_none = stored.is_some_and(|stored| stored.reason == <&str>::from(Reason::NoEnvoys));
        (fleet.troubles.has_no_envoys || (had_none && self.envoys.report(key).envoys == 0)).then(|| {
            let message =
                format!("no Envoy of EnvoyFleet {key} is connected: ask its owner to look at their pods");
            Verdict::waiting(Reason::NoEnvoys, message)
        })
    }

    /// Whether traffic reaches the listener. `remembered` stands in until an Envoy answers this process.
    fn programmed(&self, entry: &Entry, remembered: Option<Outcome>) -> Verdict {
        let (Ok(Seat { port, bound }), Some(fleet), true) =
            (self.seat(entry), self.fleet, entry.findings.is_whole)
        else {
            return not_served();
        };
        let pending = |message: String| Verdict::waiting(Reason::Pending, message);
        let outcome = Some(self.outcome(entry)).filter(|outcome| *outcome != Outcome::Pending).or(remembered);
        let is_open = fleet.exposure.ports.contains_key(&port);
        match (outcome, &fleet.troubles.ports.obstacle) {
            _ if entry.findings.is_retained
                && !(self.envoys.may_retain() && outcome == Some(Outcome::Accepted)) =>
            {
                not_served()
            }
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

fn not_served() -> Verdict {
    Verdict::waiting(Reason::Invalid, "it is not served: another of its conditions says why")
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
