//! How one listener stands, whatever kind it was written in.

use std::{collections::BTreeSet, sync::Arc};

use jiff::Timestamp;
use marline_api::{Condition, listeners::Reason};
use marline_kit::Verdict;
use marline_xds::Outcome;

use super::Answers;
use crate::{
    claims::Decision,
    model::{
        Addresses, Fault, Fleet, Listener, OpenPort, Port, PortMapping, Problem, Serving, Tenant, gateway_of,
    },
    resolve::Tls,
    source::own_name,
};

/// All that the earlier stages found about a tenant.
pub(crate) struct TenantView<'a> {
    pub tenant: &'a Tenant,
    pub serving: &'a Serving,
    pub fleet: Option<&'a Fleet>,
    pub addresses: Option<&'a Addresses>,
    /// Whether its fleet's Envoys have all been gone for a while.
    pub has_no_envoys: bool,
    pub listeners: Vec<ListenerView<'a>>,
}

pub(crate) struct ListenerView<'a> {
    pub listener: &'a Listener,
    pub decision: &'a Decision,
    /// Its port, once that is on the fleet's Service.
    pub open: Option<&'a OpenPort>,
    /// Why it is not there yet.
    pub trouble: Option<&'a PortTrouble>,
    pub permits_insecure: bool,
    pub tls: Tls,
    /// Those of its rules and their backends.
    pub faults: Vec<Fault>,
}

/// What keeps marline from writing the ports of a fleet's Service.
#[derive(Default, PartialEq)]
pub(crate) struct PortTrouble {
    pub obstacle: Option<Verdict>,
    /// The ports for which there is no nodePort.
    pub unavailable: BTreeSet<Port>,
}

/// What Envoy told an earlier leader. It stands until an Envoy answers this one.
pub(super) enum Remembered {
    Accepted,
    Rejected(Verdict),
}

impl ListenerView<'_> {
    /// Its port, unless it has none or the cloud objects. It keeps a claim that the cloud objects to, or the
    /// objection would go with the port, and the port come back.
    pub(super) fn port(&self) -> Result<PortMapping, Fault> {
        let mapping = self.decision.port.clone()?;
        let lacks_node_port = self.trouble.is_some_and(|it| it.unavailable.contains(&mapping.port));
        let problem = lacks_node_port
            .then(|| Arc::new(Problem::NoNodePort(mapping.port)))
            .or_else(|| self.open?.error.clone());
        problem.map_or(Ok(mapping), |problem| Err(self.listener.origin.at("port").has(problem)))
    }

    /// The worst fault of a certificate or a backend that it names.
    pub(super) fn bad_reference(&self) -> Option<&Fault> {
        self.bad_references().min_by_key(|it| it.problem.is_waiting())
    }

    fn bad_references(&self) -> impl Iterator<Item = &Fault> {
        self.tls.faults.iter().chain(&self.faults).filter(|it| it.problem.reason().warning().is_none())
    }

    /// What does not hold back `Ready`, for a listener that has its port.
    pub(super) fn warnings(&self, now: Timestamp) -> impl Iterator<Item = &Fault> {
        let dated = self.tls.validities.iter().filter_map(move |(early, late, validity)| {
            (now.as_second() > validity.not_after)
                .then_some(late)
                .or((now.as_second() < validity.not_before).then_some(early))
        });
        let all = dated.chain(&self.tls.faults).chain(&self.faults);
        all.filter(|it| self.decision.port.is_ok() && it.problem.reason().warning().is_some())
    }
}

impl TenantView<'_> {
    /// For each listener, every fault, of which its conditions report the worst.
    pub fn faults(&self, now: Timestamp) -> impl Iterator<Item = Vec<Fault>> {
        self.listeners.iter().map(move |it| {
            it.port().err().into_iter().chain(it.bad_references().chain(it.warnings(now)).cloned()).collect()
        })
    }

    pub(super) fn outcome(&self, listener: &ListenerView<'_>, answers: &impl Answers) -> Outcome {
        self.fleet.map_or(Outcome::Pending, |fleet| answers.outcome(&fleet.key, &listener.listener.id))
    }

    pub(super) fn address_pending(&self) -> Option<&'static Problem> {
        self.addresses?.is_pending.then_some(&Problem::AddressPending)
    }

    /// What stands in for success while no Envoy is left. `stored` is the last status's word on it, which a new
    /// leader lets stand until an Envoy connects.
    pub(super) fn no_envoys(&self, stored: Option<&Condition>, answers: &impl Answers) -> Option<Verdict> {
        let key = &self.fleet?.key;
        let had_none = stored.is_some_and(|stored| has_reason(stored, Reason::NoEnvoys));
        (self.has_no_envoys || (had_none && answers.report(key).envoys == 0)).then(|| {
            let message = match gateway_of(key) {
                Some(it) => format!(
                    "no Envoy of {it} is connected: look at the pods of Deployment {}",
                    own_name(it.key())
                ),
                None => {
                    format!("no Envoy of EnvoyFleet {key} is connected: ask its owner to look at their pods")
                }
            };
            Verdict::waiting(Reason::NoEnvoys, message)
        })
    }

    /// [`Self::no_envoys`], in place of a verdict that only Envoys could make true.
    pub(super) fn unless_without_envoys(
        &self,
        verdict: Verdict,
        stored: Option<&Condition>,
        answers: &impl Answers,
    ) -> Verdict {
        let is_up_to_them = verdict.is_working() || verdict.is(Reason::Pending);
        is_up_to_them.then(|| self.no_envoys(stored, answers)).flatten().unwrap_or(verdict)
    }

    /// Whether traffic reaches a listener.
    pub(super) fn programmed(
        &self,
        listener: &ListenerView<'_>,
        remembered: Option<Remembered>,
        answers: &impl Answers,
    ) -> Verdict {
        let answer = match self.outcome(listener, answers) {
            Outcome::Pending => remembered,
            Outcome::Accepted => Some(Remembered::Accepted),
            Outcome::Rejected(cause) => Some(Remembered::Rejected(Problem::EnvoyRejects(cause).verdict())),
        };
        let has_certificates = listener.listener.tls.is_none() || listener.tls.termination.is_some();
        let is_lost = listener.tls.is_retained
            && !(answers.may_retain() && matches!(answer, Some(Remembered::Accepted)));
        let Some(PortMapping { port, target }) =
            listener.port().ok().filter(|_| has_certificates && !is_lost)
        else {
            return Verdict::waiting(Reason::Invalid, "it is not served: another of its conditions says why");
        };
        let pending = |message: String| Verdict::waiting(Reason::Pending, message);
        match (answer, listener.trouble.and_then(|it| it.obstacle.as_ref())) {
            _ if target.is_none() => {
                pending(format!("no Envoy pod has a number for the targetPort of port {port}"))
            }
            (Some(Remembered::Rejected(verdict)), _) => verdict,
            (_, Some(obstacle)) => obstacle.clone(),
            (Some(_), _) if listener.open.is_some() => {
                Verdict::working(Reason::Programmed, "Envoy serves it")
            }
            (Some(_), _) => pending(format!("port {port} is not on the fleet's Service yet")),
            (None, _) => pending("no Envoy has acknowledged it yet".into()),
        }
    }
}

pub(crate) fn has_reason(condition: &Condition, reason: Reason) -> bool {
    condition.reason == <&str>::from(reason)
}
