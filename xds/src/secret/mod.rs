//! Certificates that were checked before Envoy sees them.
//!
//! Envoy does not keep one bad secret from harming others, so these types can only be built from material
//! that passes the checks which it would make. What is sent is encoded afresh from what was checked.

mod error;
mod key;
mod leaf;
#[cfg(test)]
pub(crate) mod tests;
mod text;

use std::sync::Arc;

use envoy_types::pb::envoy::{
    config::core::v3::{DataSource, data_source::Specifier},
    extensions::transport_sockets::tls::v3::{CertificateValidationContext, Secret, TlsCertificate, secret},
};
use pem::{EncodeConfig, LineEnding, Pem};
use rustls::pki_types::CertificateDer;
use x509_parser::{certificate::X509Certificate, prelude::FromDer};

pub use self::error::SecretError;
use self::{key::PrivateKey, text::Text};
use crate::resource::{Encoded, Key, Kind, Resource};

const MAX_CHAIN: usize = 100;
/// A list of names in a handshake ends at 64 KiB, and so does what many clients take of a chain.
const MAX_HANDSHAKE_BYTES: usize = 64_000;

/// When certificates may be used, in seconds since 1970.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Validity {
    /// The first second.
    pub not_before: i64,
    /// The last second.
    pub not_after: i64,
}

impl Validity {
    fn of(certificate: &X509Certificate<'_>) -> Self {
        let dates = certificate.validity();
        Self { not_before: dates.not_before.timestamp(), not_after: dates.not_after.timestamp() }
    }
}

/// A secret as filter chains refer to it.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Sds {
    Offered(Arc<Resource>),
    /// There is nothing to send, and each Envoy keeps what it has under this name.
    Retained(Key),
}

impl Sds {
    fn new(name: &str, content: secret::Type) -> Self {
        let secret = Secret { name: name.to_owned(), r#type: Some(content) };
        Self::Offered(Resource::new(Kind::Secret, name, Encoded::new(&secret)))
    }

    fn retained(name: &str) -> Self {
        Self::Retained(Key { kind: Kind::Secret, name: name.into() })
    }

    pub fn offered(&self) -> Option<&Arc<Resource>> {
        if let Self::Offered(resource) = self { Some(resource) } else { None }
    }

    pub fn key(&self) -> &Key {
        match self {
            Self::Offered(resource) => &resource.key,
            Self::Retained(key) => key,
        }
    }
}

/// A certificate chain and its private key.
#[derive(Clone, PartialEq)]
pub struct Certificate {
    pub(crate) secret: Sds,
    validity: Option<Validity>,
    names: Arc<[Box<str>]>,
}

impl Certificate {
    /// Checks a chain, leaf first, against its key. `name` is unique in the fleet and outlives rotations.
    pub fn from_pem(name: &str, chain: &[u8], key: &[u8]) -> Result<Self, SecretError> {
        let encoded = Text::new(chain).certificates()?;
        if encoded.len() > MAX_CHAIN
            || encoded.iter().map(|der| der.len()).sum::<usize>() > MAX_HANDSHAKE_BYTES
        {
            return Err(SecretError::ChainTooLong);
        }
        let chain = parse(&encoded)?;
        let first = chain.first().ok_or(SecretError::NoCertificate)?;
        let key = Text::new(key).private_key().and_then(|der| PrivateKey::parse(&der));
        let place = key.as_ref().ok().and_then(|key| chain.iter().position(|each| key.belongs_to(each)));
        if place.is_some_and(|place| place > 0) {
            return Err(SecretError::LeafNotFirst);
        }
        leaf::check(first)?;
        let key = key?;
        place.ok_or(SecretError::KeyMismatch)?;

        let content = TlsCertificate {
            certificate_chain: Some(inline(&blocks("CERTIFICATE", &encoded))),
            private_key: Some(inline(&blocks("PRIVATE KEY", &[key.pkcs8]))),
            ..Default::default()
        };
        Ok(Self {
            secret: Sds::new(name, secret::Type::TlsCertificate(content)),
            validity: chain.iter().map(Validity::of).min_by_key(|validity| validity.not_after),
            names: leaf::names(first).into(),
        })
    }

    /// Whatever an Envoy was last sent under `name`. One that has nothing refuses the connections, and its
    /// site's [`Outcome`](crate::Outcome) is a rejection.
    pub fn retained(name: &str) -> Self {
        Self { secret: Sds::retained(name), validity: None, names: Arc::default() }
    }

    /// That of the certificate in the chain which expires first.
    pub fn validity(&self) -> Option<Validity> {
        self.validity
    }

    /// Whether clients accept it for `hostname`. A wildcard needs the same wildcard in the certificate.
    pub fn is_for(&self, hostname: &str) -> bool {
        let parent = hostname.split_once('.').map(|(_, parent)| parent);
        let matches =
            |name: &str| name == hostname || name.strip_prefix("*.").is_some_and(|it| Some(it) == parent);
        self.names.iter().any(|name| matches(name))
    }
}

impl std::fmt::Debug for Certificate {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Certificate({})", self.secret.key())
    }
}

/// The authorities whose certificates clients, or backends, may present.
#[derive(Clone, Debug, PartialEq)]
pub struct ClientCas {
    pub(crate) secret: Sds,
    validity: Option<Validity>,
    bundle: Option<Arc<str>>,
}

impl ClientCas {
    /// Checks a bundle, with any revocation lists in it. `name` is unique in the fleet and outlives rotations.
    pub fn from_pem(name: &str, bundle: &[u8]) -> Result<Self, SecretError> {
        let bundle = Text::new(bundle);
        let (encoded, revoked) = (bundle.certificates()?, bundle.revocation_lists()?);
        let cas = parse(&encoded)?;
        if cas.iter().map(|ca| ca.subject().as_raw().len() + 2).sum::<usize>() > MAX_HANDSHAKE_BYTES {
            return Err(SecretError::TooManyAuthorities);
        }
        let all = [blocks("CERTIFICATE", &encoded), blocks("X509 CRL", &revoked)].concat();
        let content = CertificateValidationContext { trusted_ca: Some(inline(&all)), ..Default::default() };
        Ok(Self {
            secret: Sds::new(name, secret::Type::ValidationContext(content)),
            validity: cas.iter().map(Validity::of).max_by_key(|validity| validity.not_after),
            bundle: Some(pem::encode_many(&all).into()),
        })
    }

    /// All of several bundles as one, named after them.
    pub fn join(all: &[Self]) -> Result<Self, SecretError> {
        if let [only] = all {
            return Ok(only.clone());
        }
        let names: Vec<_> = all.iter().map(|it| &*it.secret.key().name).collect();
        Self::from_pem(
            &names.join("+"),
            all.iter().filter_map(|it| it.bundle.as_deref()).collect::<String>().as_bytes(),
        )
    }

    /// As [`Certificate::retained`].
    pub fn retained(name: &str) -> Self {
        Self { secret: Sds::retained(name), validity: None, bundle: None }
    }

    /// That of the authority which expires last.
    pub fn validity(&self) -> Option<Validity> {
        self.validity
    }
}

fn parse<'a>(all: &'a [CertificateDer<'_>]) -> Result<Vec<X509Certificate<'a>>, SecretError> {
    let parsed = all.iter().map(|der| X509Certificate::from_der(der).map(|(_, certificate)| certificate));
    parsed.collect::<Result<_, _>>().map_err(|_| SecretError::DamagedCertificate)
}

fn blocks(label: &str, all: &[impl AsRef<[u8]>]) -> Vec<Pem> {
    all.iter().map(|der| Pem::new(label, der.as_ref())).collect()
}

fn inline(blocks: &[Pem]) -> DataSource {
    let text = pem::encode_many_config(blocks, EncodeConfig::new().set_line_ending(LineEnding::LF));
    DataSource { specifier: Some(Specifier::InlineString(text)), ..Default::default() }
}
