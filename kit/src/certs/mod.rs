//! The operator's own certificate authority, for webhooks and mutual TLS.
//!
//! The leader keeps it in one Secret. Every replica reads that and issues its own certificates, so no other
//! private key of the operator is ever stored.

mod authority;
mod secret;

pub use authority::{Authority, CertError, Identity, Role};
pub use secret::{SharedAuthority, keep_authority};

/// The cryptography behind every TLS connection of the process.
#[expect(
    deprecated,
    reason = "rustls prefers aws-lc, but kube and rcgen bring ring, and one library is enough"
)]
pub fn crypto_provider() -> rustls::crypto::CryptoProvider {
    rustls::crypto::ring::default_provider()
}
