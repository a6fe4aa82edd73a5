//! EnvoyFleet, a platform team's Envoys and who may use them, and ListenerSet, a tenant's use of them.

mod fleet;
mod set;
mod status;
mod values;

pub use fleet::{EnvoyFleet, EnvoyFleetSpec, ExternalPorts, Grant, Transport};
pub use set::{Backend, FleetRef, Listener, ListenerSet, ListenerSetSpec, Protocol, Route, Tls, TlsMode};
pub use status::{EnvoyFleetStatus, ListenerSetStatus, ListenerStatus, Reason, Warning};
pub use values::{Hostname, PathPrefix, PortRange, Timeout};
