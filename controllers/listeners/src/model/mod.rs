//! What ListenerSets, Services and Gateway API ask for, in one form, and what can be wrong with it.

mod fault;
mod fleet;
mod gateway;
mod gateway_problem;
mod origin;
mod port;
mod rule;
mod tenant;

pub use self::{
    fault::{AddressFlaw, BackendProblem, CertificateProblem, Fault, Problem, Rival, Ungranted},
    gateway_problem::{GatewayProblem, Role, Target},
    origin::{Field, Kind, Object, Origin, Reference},
    port::Port,
};
pub(crate) use self::{
    fleet::{Addresses, Family, Fleet, FleetKey, Grant, OpenPort, PortMapping, gateway_of, own_key},
    gateway::{
        BackendTls, ClientCertificate, GatewayListener, GatewayTenant, Namespaces, Parent, PolicyTarget,
        RouteObject, TlsPolicy,
    },
    rule::{Backend, Filters, Redirect, Rule},
    tenant::{Claim, Listener, ListenerId, Route, Serving, Tenant, Tls},
};
