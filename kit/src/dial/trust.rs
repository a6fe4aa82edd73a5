//! Whom a TLS client of ours trusts.

use std::sync::Arc;

use rustls::{
    ClientConfig, ConfigBuilder, DigitallySignedStruct, Error, RootCertStore, SignatureScheme,
    client::{
        WantsClientCert, WebPkiServerVerifier,
        danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
        verify_server_name,
    },
    pki_types::{CertificateDer, ServerName, UnixTime},
    server::ParsedCertificate,
};

use crate::certs::crypto_provider;

/// Those of `SSL_CERT_FILE` and `SSL_CERT_DIR`, or else the system's own. There may be none.
pub fn system_authorities() -> Vec<CertificateDer<'static>> {
    rustls_native_certs::load_native_certs().certs
}

/// A client that trusts these certificates, and what they have issued.
pub fn client(
    trusted: Vec<CertificateDer<'static>>,
) -> Result<ConfigBuilder<ClientConfig, WantsClientCert>, Error> {
    let provider = Arc::new(crypto_provider());
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(trusted.iter().cloned());
    let chains = WebPkiServerVerifier::builder_with_provider(roots.into(), provider.clone())
        .build()
        .map_err(|_| Error::General("there is no certificate authority to trust".into()))?;
    let builder = ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions()?;
    Ok(builder.dangerous().with_custom_certificate_verifier(Arc::new(Verifier { trusted, chains })))
}

/// webpki refuses an authority's certificate as a server's own. That is what `openssl req -x509` makes, and
/// other clients take it when it is itself among those trusted.
#[derive(Debug)]
struct Verifier {
    trusted: Vec<CertificateDer<'static>>,
    chains: Arc<WebPkiServerVerifier>,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        own: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let is_valid =
            || x509_parser::parse_x509_certificate(own).is_ok_and(|(_, it)| it.validity().is_valid());
        if self.trusted.iter().any(|trusted| trusted == own) && is_valid() {
            verify_server_name(&ParsedCertificate::try_from(own)?, name)?;
            return Ok(ServerCertVerified::assertion());
        }
        self.chains.verify_server_cert(own, intermediates, name, ocsp, now)
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.chains.verify_tls12_signature(message, certificate, signature)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.chains.verify_tls13_signature(message, certificate, signature)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.chains.supported_verify_schemes()
    }
}

#[cfg(test)]
mod tests {
    use rcgen::{BasicConstraints, CertificateParams, IsCa, KeyPair, date_time_ymd};

    use super::*;

    fn self_signed(last_year: i32) -> CertificateDer<'static> {
        let mut params = CertificateParams::new(["collector.test".to_owned()]).unwrap();
        (params.is_ca, params.not_after) =
            (IsCa::Ca(BasicConstraints::Unconstrained), date_time_ymd(last_year, 1, 1));
        params.self_signed(&KeyPair::generate().unwrap()).unwrap().into()
    }

    #[test]
    fn a_self_signed_certificate_must_be_trusted_current_and_for_the_name() {
        let (good, expired) = (self_signed(3000), self_signed(2000));
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates([good.clone(), expired.clone()]);
        let chains = WebPkiServerVerifier::builder_with_provider(roots.into(), crypto_provider().into());
        let verifier =
            Verifier { trusted: vec![good.clone(), expired.clone()], chains: chains.build().unwrap() };
        let passes = |certificate, name: &str| {
            verifier
                .verify_server_cert(certificate, &[], &name.try_into().unwrap(), &[], UnixTime::now())
                .is_ok()
        };
        let stranger = self_signed(3000);
        assert!(passes(&good, "collector.test"));
        assert!(!passes(&good, "other.test"));
        assert!(!passes(&expired, "collector.test"));
        assert!(!passes(&stranger, "collector.test"));
    }
}
