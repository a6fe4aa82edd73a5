//! The ListenerSet and EnvoyFleet controller.
//!
//! ```text
//!  watches ──▶ Observed ──▶ program ──Planner──▶ sites ──▶ xDS ──▶ Envoys
//!  lean caches ──certificates──┘         │                  │ ACK, NACK
//!                                        ▼                  ▼
//!                              publish: Service ports, statuses
//! ```
//!
//! [`plan`] decides everything, and has no client and no clock. Around it run three loops. `program` takes
//! each burst of changes through the planner to Envoy, and writes nothing, so that traffic never waits for
//! a write. `publish` makes the writes, one object at a time. `credentials` keeps each fleet's client
//! certificate, with which its Envoys reach `serve`.

mod controller;
mod observed;
pub mod plan;

pub use controller::{Settings, spawn};
pub use observed::{EndpointSlice, Observed, fleet_of};
