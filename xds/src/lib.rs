//! A delta xDS server for Envoy. It knows nothing of Kubernetes.
//!
//! ```text
//! Site ──translate──▶ Config ──changes──▶ Session (one per Envoy) ──▶ server ──▶ Envoy
//!                        Xds ◀──verdicts── ACK / NACK
//! ```
//!
//! The caller describes each tenant listener as a [`Site`] and hands changed sites to [`Xds::update`].
//! `translate` encodes a site once, and `config` joins the sites that share a port. Every Envoy has a
//! `session` of its own, which sends what changed in a safe order and at that Envoy's pace. What the
//! Envoys answer comes back per site, as an [`Outcome`].
//!
//! [`Port`] serves the sessions over mutual TLS, where the client's certificate names its fleet, and
//! [`Bootstrap`] is the configuration with which an Envoy finds it.

mod bootstrap;
mod config;
mod fleet;
mod hub;
mod identity;
mod limits;
mod model;
mod path;
mod resource;
mod secret;
mod server;
mod session;
mod translate;

pub use bootstrap::{Bootstrap, Pod, XdsAddress};
pub use fleet::{Cause, Outcome, Rejection, Report};
pub use hub::{News, Xds};
pub use identity::{FleetId, Identity, IdentityError, SERVER_NAME};
pub use model::{
    Action, Binding, Cluster, Handler, Route, Site, SiteId, Stream, Termination, UpstreamProtocol,
};
pub use path::normalize_prefix;
pub use secret::{Certificate, ClientCas, SecretError, Validity};
pub use server::Port;
