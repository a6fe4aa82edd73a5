//! Ending clients' TLS, and starting it towards backends.

use envoy_types::pb::envoy::{
    config::core::v3::{DataSource, TransportSocket, data_source::Specifier},
    extensions::transport_sockets::tls::v3::{
        CertificateValidationContext, CommonTlsContext, DownstreamTlsContext, SdsSecretConfig,
        SubjectAltNameMatcher, TlsParameters, UpstreamTlsContext,
        certificate_validation_context::TrustChainVerification,
        common_tls_context::{CombinedCertificateValidationContext, ValidationContextType},
        subject_alt_name_matcher::SanType,
        tls_parameters::TlsProtocol,
    },
};

use super::{matcher, wire};
use crate::{
    model::{AltName, DownstreamTls, Text, UpstreamTls},
    secret::Sds,
};

/// Envoy's defaults, and the two without which P-521 and Ed25519 certificates fail.
const SIGNATURES: [&str; 11] = [
    "ecdsa_secp256r1_sha256",
    "rsa_pss_rsae_sha256",
    "rsa_pkcs1_sha256",
    "ecdsa_secp384r1_sha384",
    "rsa_pss_rsae_sha384",
    "rsa_pkcs1_sha384",
    "ecdsa_secp521r1_sha512",
    "rsa_pss_rsae_sha512",
    "rsa_pkcs1_sha512",
    "ed25519",
    "rsa_pkcs1_sha1",
];
/// Where Envoy's images have the public authorities.
const SYSTEM_CAS: &str = "/etc/ssl/certs/ca-certificates.crt";

pub fn terminate(tls: &DownstreamTls, alpn: &[&str]) -> TransportSocket {
    let client_cas = tls.client_cas.as_ref();
    let validation = |cas: &Sds| {
        if !tls.accepts_any_client {
            return ValidationContextType::ValidationContextSdsSecretConfig(sds(cas));
        }
        let trust_chain_verification = TrustChainVerification::AcceptUntrusted.into();
        combined(cas, CertificateValidationContext { trust_chain_verification, ..Default::default() })
    };
    let context = DownstreamTlsContext {
        common_tls_context: Some(CommonTlsContext {
            tls_certificate_sds_secret_configs: tls.certificates.iter().map(|it| sds(&it.secret)).collect(),
            validation_context_type: client_cas.map(|cas| validation(&cas.secret)),
            tls_params: client_cas.map(|_| signatures()),
            alpn_protocols: alpn.iter().map(|&protocol| protocol.to_owned()).collect(),
            ..Default::default()
        }),
        require_client_certificate: client_cas.filter(|_| !tls.accepts_any_client).and(wire::TRUE),
        ..Default::default()
    };
    wire::transport("tls", context)
}

pub fn originate(tls: &UpstreamTls, is_http2: bool) -> TransportSocket {
    let name = |name: &AltName| {
        let (type_, text) = match name {
            AltName::Dns(name) => (SanType::Dns, name),
            AltName::Uri(uri) => (SanType::Uri, uri),
        };
        let matcher = Some(matcher::text(&Text::Exact(text.clone())));
        SubjectAltNameMatcher { san_type: type_.into(), matcher, ..Default::default() }
    };
    let names = CertificateValidationContext {
        match_typed_subject_alt_names: tls.alt_names.iter().map(name).collect(),
        ..Default::default()
    };
    let validation = if let Some(cas) = &tls.authorities {
        combined(&cas.secret, names)
    } else {
        let file =
            DataSource { specifier: Some(Specifier::Filename(SYSTEM_CAS.into())), ..Default::default() };
        ValidationContextType::ValidationContext(CertificateValidationContext {
            trusted_ca: Some(file),
            ..names
        })
    };
    let common = CommonTlsContext {
        tls_certificate_sds_secret_configs: tls.certificate.iter().map(|it| sds(&it.secret)).collect(),
        validation_context_type: Some(validation),
        // As a client, Envoy would otherwise stop at 1.2.
        tls_params: Some(TlsParameters {
            tls_maximum_protocol_version: TlsProtocol::TlSv13.into(),
            ..signatures()
        }),
        alpn_protocols: is_http2.then(|| "h2".to_owned()).into_iter().collect(),
        ..Default::default()
    };
    let context = UpstreamTlsContext {
        common_tls_context: Some(common),
        sni: tls.server_name.to_string(),
        ..Default::default()
    };
    wire::transport("tls", context)
}

fn sds(secret: &Sds) -> SdsSecretConfig {
    SdsSecretConfig { name: secret.key().name.to_string(), sds_config: Some(wire::ads_for_secrets()) }
}

fn combined(cas: &Sds, rest: CertificateValidationContext) -> ValidationContextType {
    ValidationContextType::CombinedValidationContext(CombinedCertificateValidationContext {
        default_validation_context: Some(rest),
        validation_context_sds_secret_config: Some(sds(cas)),
        ..Default::default()
    })
}

fn signatures() -> TlsParameters {
    TlsParameters { signature_algorithms: SIGNATURES.map(String::from).into(), ..Default::default() }
}
