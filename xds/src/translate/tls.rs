//! Ending TLS.

use envoy_types::pb::envoy::{
    config::core::v3::TransportSocket,
    extensions::transport_sockets::tls::v3::{
        CommonTlsContext, DownstreamTlsContext, SdsSecretConfig, TlsParameters,
        common_tls_context::ValidationContextType,
    },
};

use super::wire;
use crate::{Termination, secret::Sds};

/// Envoy's defaults, and the two without which clients' P-521 and Ed25519 certificates fail.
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

pub fn terminate(tls: &Termination, alpn: &[&str]) -> TransportSocket {
    let sds = |secret: &Sds| SdsSecretConfig {
        name: secret.key().name.to_string(),
        sds_config: Some(wire::ads_for_secrets()),
    };
    let client_cas = tls.client_cas.as_ref();
    let context = DownstreamTlsContext {
        common_tls_context: Some(CommonTlsContext {
            tls_certificate_sds_secret_configs: vec![sds(&tls.certificate.secret)],
            validation_context_type: client_cas
                .map(|cas| ValidationContextType::ValidationContextSdsSecretConfig(sds(&cas.secret))),
            tls_params: client_cas.map(|_| TlsParameters {
                signature_algorithms: SIGNATURES.map(String::from).into(),
                ..Default::default()
            }),
            alpn_protocols: alpn.iter().map(|&protocol| protocol.to_owned()).collect(),
            ..Default::default()
        }),
        require_client_certificate: client_cas.and(wire::TRUE),
        ..Default::default()
    };
    wire::transport("tls", context)
}
