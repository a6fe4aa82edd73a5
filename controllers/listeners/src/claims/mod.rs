//! Who gets which port and hostname.
//!
//! `admit` judges a listener alone, against the fleet's grants and ports. `arbitrate` settles what is left
//! between rivals, and `contention` finds those rivals without looking at anyone else.

mod admit;
mod arbitrate;
mod contention;
mod hostnames;
mod neighbours;
mod table;

use std::{collections::HashMap, sync::Arc};

pub(crate) use self::{
    admit::admit,
    arbitrate::arbitrate,
    contention::{Contention, Wanted},
    neighbours::Neighbours,
};
use crate::model::{Claim, Fault, Listener, PortMapping, Problem, Serving, Tenant};

/// What a tenant asks of a fleet, as far as the fleet allows it.
pub(crate) struct Request {
    pub tenant: Arc<Tenant>,
    pub serving: Serving,
    /// One for each listener.
    pub admissions: Box<[Admission]>,
    /// What it holds already.
    pub held: Box<[Claim]>,
}

impl Request {
    fn listeners(&self) -> impl Iterator<Item = (&Listener, &Admission)> {
        self.tenant.listeners.iter().map(|listener| &**listener).zip(&self.admissions)
    }
}

/// How one listener would fare if it had no rival.
pub(crate) struct Admission {
    pub port: Result<PortMapping, Fault>,
    /// Whether a grant covers its hostname, whatever else is wrong.
    pub may_hold_hostname: bool,
    /// A port of its own, if a grant covers that, whatever else is wrong.
    pub may_hold_port: Option<PortMapping>,
    /// Why it cannot be served even once it holds its port.
    pub unservable: Option<Box<Fault>>,
}

/// What came of one listener's request.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Decision {
    pub port: Result<PortMapping, Fault>,
    pub claim: Claim,
    /// Whether it also answers on the insecure port.
    pub redirects: bool,
    /// `None` if they make no difference to it.
    pub neighbours: Option<Arc<Neighbours>>,
}

impl Decision {
    pub fn refused(fault: Fault, claim: Claim) -> Self {
        Self { port: Err(fault), claim, redirects: false, neighbours: None }
    }
}

/// What came of a tenant's whole request.
#[derive(PartialEq)]
pub(crate) struct Decided {
    pub tenant: Arc<Tenant>,
    pub serving: Serving,
    /// One for each listener.
    pub decisions: Box<[Decision]>,
}

impl Decided {
    /// While there is no fleet nobody can take anything, so each listener keeps its claim for the fleet's return.
    pub fn without_fleet(tenant: &Arc<Tenant>, problem: Problem, held: HeldClaims) -> Self {
        let (fault, mut held) =
            (tenant.fleet_origin.clone().has(problem), held.into_iter().collect::<HashMap<_, _>>());
        let refuse =
            |it: &Arc<Listener>| Decision::refused(fault.clone(), held.remove(&it.name).unwrap_or_default());
        Self {
            tenant: tenant.clone(),
            serving: tenant.serving.clone(),
            decisions: tenant.listeners.iter().map(refuse).collect(),
        }
    }

    pub fn held(&self) -> HeldClaims {
        self.tenant
            .listeners
            .iter()
            .zip(&self.decisions)
            .map(|(listener, it)| (listener.name.clone(), it.claim.clone()))
            .collect()
    }
}

/// By the name of the listener.
type HeldClaims = Vec<(Box<str>, Claim)>;
