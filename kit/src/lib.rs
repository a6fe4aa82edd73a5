//! A small toolkit for kube-rs operators. It knows none of marline's kinds.
//!
//! ```text
//!  API server ──Watch──▶ Store ──change──▶ Controller ──keys──▶ Reconciler
//!      ▲                   │                                       │
//!      │                   └──────────── observe ─────────────▶  plan
//!      └──────── Writer ◀── Keeper (other people's objects) ◀──────┤
//!                       ◀── StatusWriter (our own)          ◀──────┘
//! ```
//!
//! A [`Runtime`] owns the process: the client, the Lease, readiness and shutdown. A [`Watch`] feeds an
//! indexed [`Store`], which can also be filled by hand for offline use. A [`Controller`] turns changes into
//! keys and hands them to a [`Reconciler`], but only while its watches have synced and this replica leads.
//!
//! Every write goes through a [`Writer`], which names the version that was observed and gives up before
//! the Lease runs out. The [`Keeper`] adds the manners for objects that belong to someone else, and
//! [`Owned`] tracks our entries in their lists. A [`Verdict`] becomes conditions, which the
//! [`StatusWriter`] alone writes. Writes that must share a rate limit wait in [`lanes`].
//!
//! # In your own operator
//!
//! Add `marline-kit` as a Git or path dependency, beside kube 5 and k8s-openapi 0.29. Then, in this order:
//!
//! 1. [`telemetry::Telemetry::install`], if you want kit's logs and metrics. With an OpenTelemetry set-up
//!    of your own, set the global meter provider instead.
//! 2. [`connect`], or any `kube::Client`, and [`Runtime::start`], which needs `create`, `get` and `update`
//!    on one Lease.
//! 3. Whatever parts you like. Each takes the [`Runtime`] and none needs another: the [`lean`] cache of
//!    Secrets, for one, serves kube's own `Controller` as well as ours.
//! 4. [`health::serve`] and [`Runtime::run_until`].
//!
//! `examples/reloader.rs` does all four in one file, and `examples/reloader.yaml` has its RBAC.

pub mod absence;
pub mod admission;
pub mod certs;
mod connect;
mod controller;
mod dial;
mod error;
pub mod health;
mod keeper;
mod key;
pub mod lanes;
pub mod lean;
mod lease;
mod owned;
mod patience;
mod runtime;
mod status;
mod store;
pub mod telemetry;
mod watch;
mod writer;

pub use connect::{ConnectError, OLDEST_MINOR, connect, connect_to};
pub use controller::{BatchReconciler, Controller, Next, Outcome, Queue, Reconciler};
pub use error::{Error, cause};
pub use keeper::{Edit, Keeper, Obstacle, PAUSED, is_paused};
pub use key::Key;
pub use lease::{Leadership, LeaseSettings};
pub use owned::{Owned, ShortHash};
pub use patience::Patience;
pub use runtime::{Failure, Runtime};
pub use status::{Reason, Standing, StatusWriter, Verdict, condition, stamp};
pub use store::{Availability, Index, Store, Unreadable, Version};
pub use watch::{Change, Watch, Watched, crd_name, essentials};
pub use writer::{Kind, Severity, Writer};
