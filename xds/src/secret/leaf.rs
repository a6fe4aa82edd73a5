//! What Envoy demands of the first certificate of a chain, and what clients will make of it.

use std::ops::RangeInclusive;

use x509_parser::{
    certificate::X509Certificate,
    der_parser::{Oid, num_bigint::BigUint, oid},
    extensions::GeneralName,
    oid_registry::{
        OID_EC_P256, OID_NIST_EC_P384, OID_NIST_EC_P521, OID_PKCS1_RSAENCRYPTION, OID_SIG_ED25519,
    },
    public_key::PublicKey,
};

use super::SecretError;

const RSA_BITS: RangeInclusive<u64> = 2048..=8192;
const CURVES: [Oid<'_>; 3] = [OID_EC_P256, OID_NIST_EC_P384, OID_NIST_EC_P521];
const TLS_FEATURE: Oid<'_> = oid!(1.3.6.1.5.5.7.1.24);
/// The list of TLS features that holds `status_request` alone.
const MUST_STAPLE: [u8; 5] = [0x30, 3, 2, 1, 5];

pub fn check(leaf: &X509Certificate<'_>) -> Result<(), SecretError> {
    let key = leaf.public_key();
    let is_rsa = key.algorithm.algorithm == OID_PKCS1_RSAENCRYPTION;
    let curve = key.algorithm.parameters.as_ref().and_then(|curve| curve.as_oid().ok());
    let is_supported = match key.parsed() {
        Ok(PublicKey::RSA(rsa)) => is_rsa && RSA_BITS.contains(&BigUint::from_bytes_be(rsa.modulus).bits()),
        Ok(PublicKey::EC(_)) => curve.is_some_and(|curve| CURVES.contains(&curve)),
        _ => key.algorithm.algorithm == OID_SIG_ED25519,
    };
    if !is_supported {
        return Err(SecretError::UnsupportedKey);
    }
    let damaged = |_| SecretError::DamagedCertificate;
    if leaf.subject_alternative_name().map_err(damaged)?.is_none()
        && leaf.subject().iter_common_name().next().is_none()
    {
        return Err(SecretError::Nameless);
    }
    if !is_rsa && leaf.key_usage().map_err(damaged)?.is_some_and(|usage| !usage.value.digital_signature()) {
        return Err(SecretError::NotForSigning);
    }
    if leaf.extensions().iter().any(|it| it.oid == TLS_FEATURE && it.value == MUST_STAPLE) {
        return Err(SecretError::MustStaple);
    }
    Ok(())
}

/// Its DNS names, in lower case. Clients ignore the common name.
pub fn names(leaf: &X509Certificate<'_>) -> Vec<Box<str>> {
    let all =
        leaf.subject_alternative_name().ok().flatten().into_iter().flat_map(|san| &san.value.general_names);
    all.filter_map(|name| {
        if let GeneralName::DNSName(name) = name { Some(name.to_ascii_lowercase().into()) } else { None }
    })
    .collect()
}
