//! The controller of ListenerSets, EnvoyFleets and Gateway API.
//!
//! ```text
//! objects ─▶ source ─▶ model ─▶ claims ─▶ attach ─▶ resolve ─▶ xds ─▶ Envoy
//!                        └────────┴─────────┴─────────┴──▶ faults ─▶ status
//! ```
//!
//! Each stage is a pure function, and imports only those before it. The [`Planner`] runs them. It records what
//! each read, with `incremental`, and after a change runs again only what read the changed thing. `envoys` makes
//! the Deployment and Service of a fleet or a Gateway that marline runs.
//!
//! The loops around the planner are in `controller`. On every replica, `program` takes changes through the planner
//! to Envoy, and writes nothing, so that traffic never waits for a write. On the leader, `publish` writes statuses
//! and ports, `credentials` keeps each fleet's client certificate, and `envoys` keeps what that stage makes.

mod attach;
mod claims;
mod controller;
mod envoys;
mod incremental;
pub mod model;
mod planner;
mod resolve;
mod source;
mod status;
mod xds;

pub use controller::{Settings, spawn};
pub use envoys::{PodSettings, planned_service};
pub use planner::{BackendShare, Effects, Entrance, Output, Planner, Role, Row, Table, Tiebreak, Updates};
pub use resolve::Found;
pub use source::{
    EndpointSlice, GatewayStores, Input, Observed, SERVED, fleet_of, is_ledger, ledger_of, references_of,
};
pub use status::{Acknowledged, Answers, GatewayReport, open_claim};
