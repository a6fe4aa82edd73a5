//! Issuing certificates, and judging when one is due for renewal.

use std::{sync::Arc, time::Duration};

use jiff::Timestamp;
use rcgen::{
    BasicConstraints, CertificateParams, DistinguishedName, DnType, ExtendedKeyUsagePurpose, IsCa, Issuer,
    KeyPair, KeyUsagePurpose, SerialNumber,
};
use rustls::{
    ServerConfig,
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
};
use time::OffsetDateTime;
use x509_parser::{pem::parse_x509_pem, prelude::X509Certificate};

const AUTHORITY_LIFETIME: Duration = Duration::from_hours(10 * 365 * 24);
/// How far behind ours another machine's clock may be.
const BACKDATE: Duration = Duration::from_mins(5);

/// Key material that cannot be made or used. It never quotes a key.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct CertError(String);

fn failed(error: impl std::fmt::Display) -> CertError {
    CertError(error.to_string())
}

/// What a certificate may be used for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// To accept connections.
    Server,
    /// To make them.
    Client,
}

/// A certificate and its private key, as PEM.
#[derive(Clone, PartialEq, Eq)]
pub struct Identity {
    /// The certificate.
    pub certificate: String,
    /// The key.
    pub key: String,
}

impl Identity {
    /// A TLS server configuration that presents this identity and asks for none.
    pub fn server_config(&self) -> Result<Arc<ServerConfig>, CertError> {
        let chain = vec![CertificateDer::from_pem_slice(self.certificate.as_bytes()).map_err(failed)?];
        let key =
            PrivateKeyDer::from_pem_slice(self.key.as_bytes()).map_err(|_| failed("the key is not PEM"))?;
        ServerConfig::builder_with_provider(Arc::new(super::crypto_provider()))
            .with_safe_default_protocol_versions()
            .map_err(failed)?
            .with_no_client_auth()
            .with_single_cert(chain, key)
            .map(Arc::new)
            .map_err(failed)
    }
}

/// A certificate authority.
pub struct Authority {
    identity: Identity,
    issuer: Issuer<'static, KeyPair>,
}

impl Authority {
    /// A new authority with a new key.
    pub fn generate(now: Timestamp) -> Result<Self, CertError> {
        Self::sign_itself(&KeyPair::generate().map_err(failed)?, now)
    }

    /// An authority from stored material.
    pub fn load(identity: Identity) -> Result<Self, CertError> {
        let key =
            KeyPair::from_pem(&identity.key).map_err(|_| failed("the key is not a PKCS #8 key in PEM"))?;
        if inspect(&identity.certificate, |certificate| is_for(certificate, &key)) != Some(true) {
            return Err(failed("the certificate does not parse, or is not that of the key"));
        }
        let issuer = Issuer::from_ca_cert_pem(&identity.certificate, key).map_err(failed)?;
        Ok(Self { identity, issuer })
    }

    /// The same authority, valid for longer. The key stays, so all that it signed stays valid.
    pub fn renew(&self, now: Timestamp) -> Result<Self, CertError> {
        Self::sign_itself(self.issuer.key(), now)
    }

    fn sign_itself(key: &KeyPair, now: Timestamp) -> Result<Self, CertError> {
        let mut params = params("marline", &[], now, AUTHORITY_LIFETIME)?;
        params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
        params.key_usages = vec![KeyUsagePurpose::KeyCertSign];
        params.serial_number = Some(SerialNumber::from(now.as_second().unsigned_abs()));
        Self::load(Identity {
            certificate: params.self_signed(key).map_err(failed)?.pem(),
            key: key.serialize_pem(),
        })
    }

    /// Its certificate, as PEM: what others must trust.
    pub fn certificate(&self) -> &str {
        &self.identity.certificate
    }

    pub(super) fn identity(&self) -> &Identity {
        &self.identity
    }

    /// Issues a certificate with a new key. `names` are DNS names or IP addresses.
    pub fn issue(
        &self,
        role: Role,
        common_name: &str,
        names: &[String],
        now: Timestamp,
        lifetime: Duration,
    ) -> Result<Identity, CertError> {
        let mut params = params(common_name, names, now, lifetime)?;
        params.use_authority_key_identifier_extension = true;
        params.key_usages = vec![KeyUsagePurpose::DigitalSignature];
        params.extended_key_usages = vec![match role {
            Role::Server => ExtendedKeyUsagePurpose::ServerAuth,
            Role::Client => ExtendedKeyUsagePurpose::ClientAuth,
        }];
        let key = KeyPair::generate().map_err(failed)?;
        let certificate = params.signed_by(&key, &self.issuer).map_err(failed)?;
        Ok(Identity { certificate: certificate.pem(), key: key.serialize_pem() })
    }

    /// How long an identity may still be used: until two thirds of its life are over. `None` means renew
    /// it now, also if it is damaged or was signed by another authority.
    pub fn time_to_renewal(&self, identity: &Identity, now: Timestamp) -> Option<Duration> {
        let key = KeyPair::from_pem(&identity.key).ok()?;
        let due = inspect(&identity.certificate, |certificate| {
            let signed =
                inspect(self.certificate(), |ca| certificate.verify_signature(Some(ca.public_key())))?;
            let (from, to) = (certificate.validity().not_before, certificate.validity().not_after);
            let issued = from.timestamp().saturating_add_unsigned(BACKDATE.as_secs());
            (signed.is_ok() && is_for(certificate, &key)).then(|| issued + (to.timestamp() - issued) * 2 / 3)
        })??;
        u64::try_from(due - now.as_second()).ok().filter(|left| *left > 0).map(Duration::from_secs)
    }
}

fn params(
    name: &str,
    names: &[String],
    now: Timestamp,
    lifetime: Duration,
) -> Result<CertificateParams, CertError> {
    let now = OffsetDateTime::from_unix_timestamp(now.as_second()).map_err(failed)?;
    let mut params = CertificateParams::new(names).map_err(failed)?;
    params.distinguished_name = DistinguishedName::new();
    params.distinguished_name.push(DnType::CommonName, name);
    params.not_before = now - BACKDATE;
    params.not_after = now.saturating_add(lifetime.try_into().map_err(failed)?);
    Ok(params)
}

fn inspect<T>(pem: &str, look: impl FnOnce(&X509Certificate<'_>) -> T) -> Option<T> {
    Some(look(&parse_x509_pem(pem.as_bytes()).ok()?.1.parse_x509().ok()?))
}

fn is_for(certificate: &X509Certificate<'_>, key: &KeyPair) -> bool {
    *certificate.public_key().subject_public_key.data == *key.public_key_raw()
}

#[cfg(test)]
mod tests {
    use super::*;

    const HOUR: Duration = Duration::from_hours(1);

    fn leaf(authority: &Authority, now: Timestamp) -> Identity {
        authority.issue(Role::Server, "test", &["localhost".into()], now, 3 * HOUR).unwrap()
    }

    #[test]
    fn renewal_is_due_after_two_thirds_and_survives_the_authoritys_own() {
        let now = Timestamp::from_second(1_800_000_000).unwrap();
        let authority = Authority::generate(now).unwrap();
        let leaf = leaf(&authority, now);
        assert_eq!(authority.time_to_renewal(&leaf, now), Some(2 * HOUR));
        assert_eq!(authority.time_to_renewal(&leaf, now + 2 * HOUR), None);
        assert_eq!(authority.renew(now + HOUR).unwrap().time_to_renewal(&leaf, now + HOUR), Some(HOUR));
    }

    #[test]
    fn a_foreign_or_mismatched_identity_is_due_at_once() {
        let now = Timestamp::from_second(1_800_000_000).unwrap();
        let (ours, theirs) = (Authority::generate(now).unwrap(), Authority::generate(now).unwrap());
        assert_eq!(ours.time_to_renewal(&leaf(&theirs, now), now), None);
        let mismatched = Identity { key: leaf(&ours, now).key, ..leaf(&ours, now) };
        assert_eq!(ours.time_to_renewal(&mismatched, now), None);
        assert!(Authority::load(Identity { key: theirs.identity.key, ..ours.identity }).is_err());
    }
}
