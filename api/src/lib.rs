//! marline's Kubernetes kinds, and the fields it uses of other projects' kinds.
//!
//! Each kind has a module. Its types are the single source of three things: the CRD in `crds/`
//! ([`crds`]), the text of `kubectl explain` (the doc comments), and the checks that [`validate`] runs
//! without a cluster. Each rule is written once, in the type's schema, and [`schema`] evaluates that as the API
//! server does. The table in `admission/` holds the two together.

// Printer columns repeat their keys.
#![allow(clippy::duplicated_attributes)]

pub mod cache;
mod cidr;
mod crd;
pub mod foreign;
pub mod listeners;
mod names;
pub mod peering;
mod pod_schema;
pub mod priority;
pub mod schema;
mod selector;
mod status;
mod validation;

pub use cidr::{Address, AddressError, Cidr, Family};
pub use crd::{crd_manifest, crds};
pub use names::{DnsLabel, LabelKey, LabelValue, NameError, ObjectName};
pub use pod_schema::AS_IN_A_POD;
pub use selector::{LabelRequirement, LabelSelector, SelectorOperator};
pub use status::Condition;
pub use validation::{FieldError, validate};

/// The API group of marline's kinds.
pub const GROUP: &str = "marline.dev";
