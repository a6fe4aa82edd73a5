//! Who is who on an xDS connection.

use std::{fmt, str::FromStr, sync::Arc};

use rustls::{
    ClientConfig, RootCertStore, ServerConfig,
    crypto::CryptoProvider,
    pki_types::{
        CertificateDer, PrivateKeyDer,
        pem::{self, PemObject},
    },
    server::{VerifierBuilderError, WebPkiClientVerifier},
    version::TLS13,
};
use x509_parser::{certificate::X509Certificate, prelude::FromDer};

/// The DNS name that Envoy requires of the server's certificate, whatever address it dials.
pub const SERVER_NAME: &str = "xds.marline.internal";

/// The subject common name of the client certificate with which one replica reports to another.
pub const REPLICA_NAME: &str = "replica";

const COMMON_NAME_PREFIX: &str = "fleet:";

/// Names a fleet of Envoys, as `namespace/name`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct FleetId {
    namespace: Arc<str>,
    name: Arc<str>,
}

impl FleetId {
    /// The fleet of this name in this namespace.
    pub fn new(namespace: &str, name: &str) -> Self {
        Self { namespace: namespace.into(), name: name.into() }
    }

    /// The part before the slash.
    pub fn namespace(&self) -> &str {
        &self.namespace
    }

    /// The part after the slash.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The subject common name of the client certificates that get this fleet's configuration.
    pub fn common_name(&self) -> String {
        format!("{COMMON_NAME_PREFIX}{self}")
    }
}

/// Who has connected.
pub(crate) enum Client {
    Envoy(FleetId),
    Replica,
}

impl Client {
    /// Whom an already verified certificate names.
    pub fn of(certificate: &CertificateDer<'_>) -> Option<Self> {
        let (_, certificate) = X509Certificate::from_der(certificate).ok()?;
        match certificate.subject().iter_common_name().next()?.as_str().ok()? {
            REPLICA_NAME => Some(Self::Replica),
            other => other.strip_prefix(COMMON_NAME_PREFIX)?.parse().ok().map(Self::Envoy),
        }
    }
}

impl FromStr for FleetId {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text.split('/').collect::<Vec<_>>()[..] {
            [namespace, name] if !namespace.is_empty() && !name.is_empty() => Ok(Self::new(namespace, name)),
            _ => Err("expected NAMESPACE/NAME, such as marline-system/envoy"),
        }
    }
}

impl fmt::Display for FleetId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.namespace, self.name)
    }
}

/// Why the server's own TLS material cannot be used.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs, reason = "each message is its documentation")]
pub enum IdentityError {
    #[error("the xDS certificate, key or CA is not PEM")]
    Pem(#[from] pem::Error),
    #[error("the xDS CA cannot verify clients: {0}")]
    Ca(#[from] VerifierBuilderError),
    #[error("the xDS certificate cannot be used: {0}")]
    Tls(#[from] rustls::Error),
}

/// The server's certificate, and the authorities that its clients' must come from.
#[derive(Clone)]
pub struct Identity(pub(crate) Arc<ServerConfig>);

impl Identity {
    /// `chain` must be valid for [`SERVER_NAME`].
    pub fn from_pem(chain: &[u8], key: &[u8], client_cas: &[u8]) -> Result<Self, IdentityError> {
        let verifier =
            WebPkiClientVerifier::builder_with_provider(roots(client_cas)?.into(), provider()).build()?;
        let chain = CertificateDer::pem_slice_iter(chain).collect::<Result<_, _>>()?;
        let mut config = ServerConfig::builder_with_provider(provider())
            .with_protocol_versions(&[&TLS13])?
            .with_client_cert_verifier(verifier)
            .with_single_cert(chain, PrivateKeyDer::from_pem_slice(key)?)?;
        config.alpn_protocols = vec![b"h2".to_vec()];
        // A resumed session would skip the check of a certificate that has since expired.
        config.send_tls13_tickets = 0;
        Ok(Self(config.into()))
    }
}

/// A replica's own certificate as a client, and the authorities that the leader's must come from.
#[derive(Clone)]
pub struct ReplicaIdentity(pub(crate) Arc<ClientConfig>);

impl ReplicaIdentity {
    /// `chain` must have the common name [`REPLICA_NAME`].
    pub fn from_pem(chain: &[u8], key: &[u8], server_cas: &[u8]) -> Result<Self, IdentityError> {
        let chain = CertificateDer::pem_slice_iter(chain).collect::<Result<_, _>>()?;
        let config = ClientConfig::builder_with_provider(provider())
            .with_protocol_versions(&[&TLS13])?
            .with_root_certificates(roots(server_cas)?)
            .with_client_auth_cert(chain, PrivateKeyDer::from_pem_slice(key)?)?;
        Ok(Self(config.into()))
    }
}

fn roots(cas: &[u8]) -> Result<RootCertStore, IdentityError> {
    let mut roots = RootCertStore::empty();
    for ca in CertificateDer::pem_slice_iter(cas) {
        roots.add(ca?)?;
    }
    Ok(roots)
}

#[expect(deprecated, reason = "ring is the provider that kube builds, and two would clash")]
fn provider() -> Arc<CryptoProvider> {
    Arc::new(rustls::crypto::ring::default_provider())
}
