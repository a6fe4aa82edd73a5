//! From policies and metadata to labels, settings and statuses.
//!
//! Gather the [`Policies`], call [`relabel`] for each Secret and ConfigMap, and [`status`] for each policy.

mod labels;
mod policies;
mod rules;
mod status;
#[cfg(test)]
mod tests;

pub use labels::{Relabel, relabel};
pub use policies::{Policies, tracking};
pub use rules::Target;
pub use status::{Figures, Progress, status, verdict};
