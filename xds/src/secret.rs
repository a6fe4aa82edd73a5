//! Certificates that were checked before Envoy sees them.
//!
//! Envoy does not keep one bad secret from harming others, so these types can only be built from material
//! that passes the checks which it would make. What is sent is encoded afresh from what was checked.

use std::sync::Arc;

use envoy_types::pb::envoy::{
    config::core::v3::{DataSource, data_source::Specifier},
    extensions::transport_sockets::tls::v3::{CertificateValidationContext, Secret, TlsCertificate, secret},
};
use pem::{EncodeConfig, LineEnding, Pem};
use rustls::{
    InconsistentKeys,
    crypto::ring::sign::any_supported_type,
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
    sign::CertifiedKey,
};
use x509_parser::{
    certificate::X509Certificate, der_parser::oid, extensions::GeneralName, prelude::FromDer,
    public_key::PublicKey,
};

use crate::resource::{Encoded, Kind, Resource};

/// Why PEM material cannot be served. The messages quote none of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[allow(missing_docs, reason = "each message is its documentation")]
pub enum SecretError {
    #[error("it holds no PEM certificate")]
    NoCertificate,
    #[error("a certificate in it is cut short or damaged")]
    DamagedCertificate,
    #[error("its private key is missing, encrypted, cut short or not PEM")]
    NoKey,
    #[error("its private key is not RSA of 2048 to 4096 bits, ECDSA P-256 or P-384, or Ed25519")]
    UnsupportedKey,
    #[error("its private key does not belong to its first certificate")]
    KeyMismatch,
    #[error("its certificate has neither a common name nor a DNS name")]
    Nameless,
    #[error("its certificate's key usage does not allow signing")]
    NotForSigning,
    #[error("its certificate demands OCSP stapling, which is not offered")]
    MustStaple,
}

/// A certificate chain and its private key.
#[derive(Clone, Debug, PartialEq)]
pub struct Certificate(pub(crate) Arc<Resource>);

impl Certificate {
    /// Checks a chain, leaf first, against its key. `name` is unique in the fleet and outlives rotations.
    pub fn from_pem(name: &str, chain: &[u8], key: &[u8]) -> Result<Self, SecretError> {
        let chain = certificates(chain)?;
        check_leaf(&parse(chain.first().ok_or(SecretError::NoCertificate)?)?)?;
        let key = PrivateKeyDer::from_pem_slice(key).map_err(|_| SecretError::NoKey)?;
        let signer = any_supported_type(&key).map_err(|_| SecretError::UnsupportedKey)?;
        let pair = CertifiedKey::new(chain, signer);
        pair.keys_match().map_err(|error| match error {
            rustls::Error::InconsistentKeys(InconsistentKeys::KeyMismatch) => SecretError::KeyMismatch,
            _ => SecretError::DamagedCertificate,
        })?;

        let key_label = match key {
            PrivateKeyDer::Pkcs1(_) => "RSA PRIVATE KEY",
            PrivateKeyDer::Sec1(_) => "EC PRIVATE KEY",
            _ => "PRIVATE KEY",
        };
        let certificate = TlsCertificate {
            certificate_chain: Some(inline("CERTIFICATE", &pair.cert)),
            private_key: Some(inline(key_label, &[key.secret_der()])),
            ..Default::default()
        };
        Ok(Self(resource(name, secret::Type::TlsCertificate(certificate))))
    }
}

/// The authorities whose certificates clients may present.
#[derive(Clone, Debug, PartialEq)]
pub struct ClientCas(pub(crate) Arc<Resource>);

impl ClientCas {
    /// Checks a bundle. `name` is unique in the fleet and outlives rotations.
    pub fn from_pem(name: &str, bundle: &[u8]) -> Result<Self, SecretError> {
        let context = CertificateValidationContext {
            trusted_ca: Some(inline("CERTIFICATE", &certificates(bundle)?)),
            ..Default::default()
        };
        Ok(Self(resource(name, secret::Type::ValidationContext(context))))
    }
}

fn certificates(pem: &[u8]) -> Result<Vec<CertificateDer<'static>>, SecretError> {
    let all: Vec<_> = CertificateDer::pem_slice_iter(pem)
        .collect::<Result<_, _>>()
        .map_err(|_| SecretError::DamagedCertificate)?;
    all.iter().try_for_each(|der| parse(der).map(drop))?;
    if all.is_empty() { Err(SecretError::NoCertificate) } else { Ok(all) }
}

fn parse<'a>(der: &'a CertificateDer<'_>) -> Result<X509Certificate<'a>, SecretError> {
    match X509Certificate::from_der(der) {
        Ok(([], certificate)) => Ok(certificate),
        _ => Err(SecretError::DamagedCertificate),
    }
}

fn check_leaf(leaf: &X509Certificate<'_>) -> Result<(), SecretError> {
    let damaged = |_| SecretError::DamagedCertificate;
    let alternatives = leaf.subject_alternative_name().map_err(damaged)?;
    let has_dns_name = alternatives.is_some_and(|san| {
        san.value.general_names.iter().any(|name| matches!(name, GeneralName::DNSName(_)))
    });
    if !has_dns_name && leaf.subject().iter_common_name().next().is_none() {
        return Err(SecretError::Nameless);
    }
    let is_rsa = matches!(leaf.public_key().parsed(), Ok(PublicKey::RSA(_)));
    if !is_rsa && leaf.key_usage().map_err(damaged)?.is_some_and(|usage| !usage.value.digital_signature()) {
        return Err(SecretError::NotForSigning);
    }
    let tls_feature = oid!(1.3.6.1.5.5.7.1.24);
    if leaf.extensions().iter().any(|extension| extension.oid == tls_feature) {
        return Err(SecretError::MustStaple);
    }
    Ok(())
}

fn inline(label: &str, blocks: &[impl AsRef<[u8]>]) -> DataSource {
    let blocks: Vec<_> = blocks.iter().map(|der| Pem::new(label, der.as_ref())).collect();
    let text = pem::encode_many_config(&blocks, EncodeConfig::new().set_line_ending(LineEnding::LF));
    DataSource { specifier: Some(Specifier::InlineString(text)), ..Default::default() }
}

fn resource(name: &str, content: secret::Type) -> Arc<Resource> {
    Resource::new(Kind::Secret, name, Encoded::new(&Secret { name: name.to_owned(), r#type: Some(content) }))
}

#[cfg(test)]
pub(crate) mod tests {
    use rcgen::{CertificateParams, CustomExtension, DistinguishedName, KeyPair, KeyUsagePurpose};

    use super::*;

    pub fn issue(edit: impl FnOnce(&mut CertificateParams)) -> (String, String) {
        let key = KeyPair::generate().unwrap();
        let mut params = CertificateParams::new(["a.test".to_owned()]).unwrap();
        edit(&mut params);
        (params.self_signed(&key).unwrap().pem(), key.serialize_pem())
    }

    fn check(chain: &str, key: &str) -> Result<Certificate, SecretError> {
        Certificate::from_pem("a", chain.as_bytes(), key.as_bytes())
    }

    #[test]
    fn text_around_the_pem_blocks_is_not_sent() {
        let (chain, key) = issue(|_| {});
        let untidy = format!("Bag Attributes\r\n{}", chain.replace('\n', "\r\n"));
        assert_eq!(check(&untidy, &format!("{chain}{key}")).unwrap(), check(&chain, &key).unwrap());
    }

    #[test]
    fn material_that_envoy_would_refuse_is_refused() {
        let (chain, key) = issue(|_| {});
        let nameless = issue(|params| {
            params.subject_alt_names.clear();
            params.distinguished_name = DistinguishedName::new();
        });
        let not_for_signing = issue(|params| params.key_usages = vec![KeyUsagePurpose::KeyAgreement]);
        let stapled = issue(|params| {
            let must_staple = vec![0x30, 3, 2, 1, 5];
            params.custom_extensions =
                vec![CustomExtension::from_oid_content(&[1, 3, 6, 1, 5, 5, 7, 1, 24], must_staple)];
        });
        let not_der = "-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n";
        let cases = [
            ((String::new(), key.clone()), SecretError::NoCertificate),
            ((format!("{chain}{}", &chain[..200]), key.clone()), SecretError::DamagedCertificate),
            ((format!("{chain}{not_der}"), key.clone()), SecretError::DamagedCertificate),
            ((chain.clone(), key[..100].to_owned()), SecretError::NoKey),
            ((chain.clone(), not_der.replace("CERTIFICATE", "PRIVATE KEY")), SecretError::UnsupportedKey),
            ((chain, issue(|_| {}).1), SecretError::KeyMismatch),
            (nameless, SecretError::Nameless),
            (not_for_signing, SecretError::NotForSigning),
            (stapled, SecretError::MustStaple),
        ];
        for ((chain, key), error) in cases {
            assert_eq!(check(&chain, &key), Err(error));
        }
        assert_eq!(ClientCas::from_pem("a", key.as_bytes()), Err(SecretError::NoCertificate));
    }

    #[test]
    fn debug_output_holds_no_key() {
        let (chain, key) = issue(|_| {});
        assert_eq!(format!("{:?}", check(&chain, &key).unwrap()), "Certificate(secret a)");
    }
}
