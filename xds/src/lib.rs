//! A delta xDS server for Envoy. It knows nothing of Kubernetes.
//!
//! ```text
//! Fragment ──translate──▶ Config ──changes──▶ Session (one per Envoy) ──▶ server ──▶ Envoy
//!                            Xds ◀──verdicts── ACK / NACK, and other replicas' reports
//! ```
//!
//! The caller describes each owner's listeners as a [`model::Fragment`], and hands an [`Update`] with the changed
//! ones to [`Xds::apply`]. `translate` encodes a fragment once, and `config` joins those that share a port. Every
//! Envoy has a `session` of its own, which sends what changed in a safe order and at that Envoy's pace. What the
//! Envoys answer comes back for each fragment, as an [`Outcome`]; [`Xds::report_to`] passes it on to the leader.
//!
//! [`Port`] serves the sessions over mutual TLS, where the client's certificate names its fleet, and
//! [`Bootstrap`] is the configuration with which an Envoy finds it. A [`Site`] is a simpler way to write a fragment.

mod bootstrap;
mod config;
mod fleet;
mod hub;
mod identity;
mod limits;
pub mod model;
mod offers;
mod path;
mod replica;
mod resource;
mod response;
mod secret;
mod server;
mod session;
mod site;
mod translate;
mod update;

pub use bootstrap::{Bootstrap, Pod, XdsAddress};
pub use fleet::{Cause, Outcome, Rejection, Report};
pub use hub::{News, Xds};
pub use identity::{FleetId, Identity, IdentityError, REPLICA_NAME, ReplicaIdentity, SERVER_NAME};
pub use path::{normalize_path, normalize_prefix};
pub use secret::{Certificate, ClientCas, SecretError, Validity};
pub use server::{Gate, Port};
pub use site::{
    Action, Binding, Cluster, Handler, Route, Site, SiteId, Stream, Termination, UpstreamProtocol,
};
pub use update::Update;
