//! What stands on either side of Envoy: backends, clients and their certificates, and the few things that a
//! kubelet and kube-proxy would do for a fleet.

mod backend;
mod client;
mod fleet;
pub mod grpc;
mod pki;
mod receiver;
mod sent;

pub use receiver::Receiver;

pub use backend::Backend;
pub use client::{Connection, Flow, Http, Reply, Stream, connect, connect_from, datagram};
pub use fleet::{Balancer, Fleet};
pub use pki::{Authority, Leaf};
pub use sent::{Sent, resources_sent};
