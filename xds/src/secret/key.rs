//! Private keys, read by AWS-LC. It is a fork of Envoy's BoringSSL, and takes the same keys.

use aws_lc_rs::{
    encoding::{AsBigEndian, AsDer, EcPublicKeyCompressedBin},
    signature::{
        ECDSA_P256_SHA256_ASN1_SIGNING, ECDSA_P384_SHA384_ASN1_SIGNING, ECDSA_P521_SHA512_ASN1_SIGNING,
        EcdsaKeyPair, Ed25519KeyPair, KeyPair, RsaKeyPair,
    },
};
use rustls::pki_types::PrivateKeyDer;
use x509_parser::certificate::X509Certificate;

use super::SecretError;

pub struct PrivateKey {
    /// In the one encoding that Envoy is sent.
    pub pkcs8: Vec<u8>,
    /// Each way in which a certificate may write the public half.
    public: Vec<Vec<u8>>,
}

impl PrivateKey {
    pub fn parse(der: &PrivateKeyDer<'_>) -> Result<Self, SecretError> {
        Self::ecdsa(der)
            .or_else(|| Self::rsa(der))
            .or_else(|| Self::ed25519(der))
            .ok_or(SecretError::DamagedKey)
    }

    pub fn belongs_to(&self, certificate: &X509Certificate<'_>) -> bool {
        self.public.iter().any(|public| **public == *certificate.public_key().subject_public_key.data)
    }

    fn rsa(der: &PrivateKeyDer<'_>) -> Option<Self> {
        let read = if matches!(der, PrivateKeyDer::Pkcs1(_)) {
            RsaKeyPair::from_der
        } else {
            RsaKeyPair::from_pkcs8
        };
        let pair = read(der.secret_der()).ok()?;
        Some(Self {
            pkcs8: pair.as_der().ok()?.as_ref().into(),
            public: vec![pair.public_key().as_ref().into()],
        })
    }

    fn ecdsa(der: &PrivateKeyDer<'_>) -> Option<Self> {
        let is_sec1 = matches!(der, PrivateKeyDer::Sec1(_));
        let read = if is_sec1 { EcdsaKeyPair::from_private_key_der } else { EcdsaKeyPair::from_pkcs8 };
        let curves = [
            &ECDSA_P256_SHA256_ASN1_SIGNING,
            &ECDSA_P384_SHA384_ASN1_SIGNING,
            &ECDSA_P521_SHA512_ASN1_SIGNING,
        ];
        let pair = curves.into_iter().find_map(|curve| read(curve, der.secret_der()).ok())?;
        let compressed: EcPublicKeyCompressedBin<'_> = pair.public_key().as_be_bytes().ok()?;
        Some(Self {
            pkcs8: pair.to_pkcs8v1().ok()?.as_ref().into(),
            public: vec![pair.public_key().as_ref().into(), compressed.as_ref().into()],
        })
    }

    fn ed25519(der: &PrivateKeyDer<'_>) -> Option<Self> {
        let pair = Ed25519KeyPair::from_pkcs8(der.secret_der()).ok()?;
        Some(Self {
            pkcs8: pair.to_pkcs8v1().ok()?.as_ref().into(),
            public: vec![pair.public_key().as_ref().into()],
        })
    }
}
