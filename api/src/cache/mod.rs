//! CacheTrackingPolicy: which Secrets and ConfigMaps an operator holds in memory.

mod size;
mod spec;
mod status;

pub use size::{ByteSize, SizeError};
pub use spec::{
    CacheTrackingPolicy, CacheTrackingPolicySpec, MARLINE, TrackRule, TrackedKind, TrackingLabel,
};
pub use status::{CacheTrackingPolicyStatus, Reason};
