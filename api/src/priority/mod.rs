//! PriorityNamespacePolicy: the namespaces whose endpoints Cilium's agents hear of first.

mod spec;
mod status;

pub use spec::{FollowNetworkPolicies, PriorityNamespacePolicy, PriorityNamespacePolicySpec};
pub use status::{Cause, MAX_LISTED, NamespaceStatus, PriorityNamespacePolicyStatus, Reason, SliceWriter};
