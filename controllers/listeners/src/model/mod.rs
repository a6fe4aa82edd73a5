//! What ListenerSets and Services ask for, in one form, and what can be wrong with it.

mod fault;
mod fleet;
mod origin;
mod port;
mod tenant;

pub use self::{
    fault::{AddressFlaw, BackendProblem, CertificateProblem, Fault, Problem, Rival, Ungranted},
    origin::{Field, Kind, Object, Origin, Reference},
    port::Port,
};
pub(crate) use self::{
    fleet::{Addresses, Family, Fleet, FleetKey, Grant, OpenPort, PortMapping},
    tenant::{Backend, Claim, Listener, ListenerId, Route, Rule, Serving, Tenant, Tls},
};
