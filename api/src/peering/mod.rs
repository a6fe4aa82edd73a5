//! VpcPeering: one side's consent to connect two kube-ovn VPCs.

mod spec;
mod status;

pub use spec::{AllowTransit, Gateway, GuestRoutes, LocalTransit, Peer, Route, VpcPeering, VpcPeeringSpec};
pub use status::{Guests, PeerStatus, Reason, VpcPeeringStatus};
