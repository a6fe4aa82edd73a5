//! marline's Kubernetes kinds, and the fields it uses of other projects' kinds.
//!
//! Each kind has a module. Its types are the single source of three things: the CRD in `crds/`
//! ([`crds`]), the text of `kubectl explain` (the doc comments), and the checks that [`validate`] runs
//! without a cluster. A value that is wrong by itself, such as a CIDR with host bits, does not
//! deserialize; bounds are `garde` attributes, which `schemars` copies into the schema; a rule across
//! fields is written twice, in CEL and in Rust, and the table in `admission/` holds the two together.

// Printer columns repeat their keys, and garde hands its closures a context that no `()` pattern fits.
#![allow(clippy::duplicated_attributes, clippy::ignored_unit_patterns)]

pub mod cache;
mod cidr;
mod crd;
pub mod foreign;
pub mod listeners;
mod names;
pub mod peering;
mod pod_schema;
pub mod priority;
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
