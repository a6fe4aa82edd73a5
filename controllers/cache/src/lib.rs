//! The CacheTrackingPolicy controller.
//!
//! ```text
//!  policies ──▶ plan::Policies ──settings──▶ marline's lean caches, on every replica
//!                    │                               │ a Record of every Secret and ConfigMap
//!  namespaces ──▶ plan::relabel ◀────────────────────┤
//!                    │ label patches, troubles       │ counts
//!                    └──────────▶ plan::status ◀─────┘
//! ```
//!
//! [`plan`] has no client and no clock. [`spawn`] runs it against the cluster. It opens no watch on Secrets
//! or ConfigMaps of its own, and never sees their data: it works from the records of the lean caches.

mod controller;
pub mod plan;

pub use controller::{Caches, spawn};
