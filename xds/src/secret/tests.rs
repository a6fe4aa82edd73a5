//! The end-to-end suite holds these checks against real Envoy, over far more kinds of file.

use rcgen::{CertificateParams, CustomExtension, DistinguishedName, KeyPair, KeyUsagePurpose, date_time_ymd};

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
fn how_a_file_was_saved_or_joined_changes_nothing_that_is_sent() {
    let ((leaf, key), (issuer, _)) = (issue(|_| {}), issue(|_| {}));
    let clean = check(&format!("{leaf}{issuer}"), &key).unwrap();
    assert_ne!(check(&leaf, &key).unwrap(), clean);
    let untidy = [
        format!("Bag Attributes\n{leaf}{issuer}").replace('\n', "\r\n"),
        format!("\u{feff}{leaf}\u{feff}{issuer}"),
        format!("{}{issuer}", leaf.trim_end()),
        format!("{leaf}{issuer}").replace('\n', "\n  "),
        format!("# {}\n{leaf}{issuer}", issuer.replace('\n', "\n# ")),
    ];
    for chain in untidy {
        assert_eq!(check(&chain, &format!("{leaf}\u{feff}{key}")).as_ref(), Ok(&clean), "{chain}");
    }
}

#[test]
fn material_that_envoy_would_refuse_is_refused() {
    let ((chain, key), other) = (issue(|_| {}), issue(|_| {}));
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
        ((chain.clone(), chain.clone()), SecretError::NoKey),
        ((chain.clone(), key[..100].to_owned()), SecretError::DamagedKey),
        ((format!("{}{chain}", other.0), key.clone()), SecretError::LeafNotFirst),
        ((chain.repeat(MAX_CHAIN + 1), key.clone()), SecretError::ChainTooLong),
        ((chain.clone(), other.1), SecretError::KeyMismatch),
        (nameless, SecretError::Nameless),
        (not_for_signing, SecretError::NotForSigning),
        (stapled, SecretError::MustStaple),
    ];
    for ((chain, key), error) in cases {
        assert_eq!(check(&chain, &key), Err(error));
    }
    let cas = |bundle: &str| ClientCas::from_pem("a", bundle.as_bytes());
    assert_eq!(cas(&key), Err(SecretError::NoCertificate));
    assert_eq!(cas(&chain.repeat(2000)), Err(SecretError::TooManyAuthorities));
    let bad_list = not_der.replace("CERTIFICATE", "X509 CRL");
    assert_eq!(cas(&format!("{chain}{bad_list}")), Err(SecretError::DamagedRevocationList));
}

#[test]
fn a_chain_expires_with_its_first_and_a_bundle_with_its_last() {
    let until = |year| issue(|params| params.not_after = date_time_ymd(year, 1, 1));
    let ((late, key), (early, _)) = (until(2001), until(2000));
    let both = format!("{late}{early}");
    assert_eq!(check(&both, &key).unwrap().validity().unwrap().not_after, 946_684_800);
    assert_eq!(ClientCas::from_pem("a", both.as_bytes()).unwrap().validity().unwrap().not_after, 978_307_200);
}

#[test]
fn a_wildcard_in_a_certificate_stands_for_one_label() {
    let (chain, key) =
        issue(|params| *params = CertificateParams::new(["*.A.test".into(), "b.test".into()]).unwrap());
    let certificate = check(&chain, &key).unwrap();
    for name in ["x.a.test", "*.a.test", "b.test"] {
        assert!(certificate.is_for(name), "{name}");
    }
    for name in ["a.test", "x.y.a.test", "*.b.test", "*.test", "test"] {
        assert!(!certificate.is_for(name), "{name}");
    }
}

#[test]
fn debug_output_holds_no_key() {
    let (chain, key) = issue(|_| {});
    assert_eq!(format!("{:?}", check(&chain, &key).unwrap()), "Certificate(secret a)");
}
