//! From what listeners name to what Envoy needs: the endpoints of Services, and certificates.

mod backends;
mod certificates;

#[cfg(test)]
pub(crate) use self::backends::METADATA;
pub use self::certificates::Found;
pub(crate) use self::{
    backends::{BackendId, Payload, Resolved, ServiceIndex, weigh},
    certificates::{Checked, Tls, authorities, check, client_certificate, tls, upstream_tls},
};
