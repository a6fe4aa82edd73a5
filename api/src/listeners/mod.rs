//! EnvoyFleet, a platform team's Envoys and who may use them; ListenerSet, a tenant's use of them; and
//! EnvoyProfile, the settings of a Gateway's own Envoys.

mod envoys;
mod fleet;
mod profile;
mod resources;
mod set;
mod status;
mod traffic;
mod values;

pub use envoys::{AnnotationValue, EnvoyService, Envoys, Image, PullSecret, ServiceType, TrafficPolicy};
pub use fleet::{EnvoyFleet, EnvoyFleetSpec, ExternalPorts, Grant, Transport};
pub use profile::{EnvoyProfile, EnvoyProfileSpec};
pub use resources::{Amounts, Cpu, Resources};
pub use set::{Backend, FleetRef, Listener, ListenerSet, ListenerSetSpec, Protocol, Route, Tls, TlsMode};
pub use status::{EnvoyFleetStatus, ListenerSetStatus, ListenerStatus, Reason, Warning};
pub use traffic::{AccessLog, ClientAddress, HostPort, LogFormat, Tracing, Traffic};
pub use values::{Hostname, PathPrefix, PortRange, Timeout};
