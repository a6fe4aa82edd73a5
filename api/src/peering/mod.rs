//! VpcPeering: one side's consent to connect two kube-ovn VPCs.

mod rules;
mod spec;
mod status;

pub use rules::{AcceptPeers, DefaultAction, Inbound, InboundRule, Protocol, Siblings, Via};
pub use spec::{AllowTransit, Gateway, GuestRoutes, LocalTransit, Peer, Route, VpcPeering, VpcPeeringSpec};
pub use status::{Guests, PeerStatus, Reason, VpcPeeringStatus};
