//! Finding the blocks in PEM text.

use rustls::pki_types::{
    CertificateDer, CertificateRevocationListDer, PrivateKeyDer,
    pem::{Error, PemObject},
};
use x509_parser::{prelude::FromDer, revocation_list::CertificateRevocationList};

use super::SecretError;

const ENCRYPTED: [&str; 2] = ["-----BEGIN ENCRYPTED PRIVATE KEY-----", "Proc-Type: 4,ENCRYPTED"];

/// PEM text in which every block starts a line.
pub struct Text(String);

impl Text {
    /// Readers of PEM skip, without a word, a block that has an older label, or that a byte-order mark, an
    /// indent or a missing newline has moved off the start of its line. That would shorten the chain.
    pub fn new(bytes: &[u8]) -> Self {
        let text = String::from_utf8_lossy(bytes)
            .replace('\u{feff}', "")
            .replace("----------BEGIN ", "-----\n-----BEGIN ")
            .replace(" TRUSTED CERTIFICATE-----", " CERTIFICATE-----")
            .replace(" X509 CERTIFICATE-----", " CERTIFICATE-----");
        Self(text.split(['\r', '\n']).flat_map(|line| [line.trim(), "\n"]).collect())
    }

    /// At least one, in the order of the text.
    pub fn certificates(&self) -> Result<Vec<CertificateDer<'static>>, SecretError> {
        let all = CertificateDer::pem_slice_iter(self.0.as_bytes()).collect::<Result<Vec<_>, _>>();
        match all {
            Ok(all) if !all.is_empty() => Ok(all),
            Ok(_) | Err(Error::IllegalSectionStart { .. }) => Err(SecretError::NoCertificate),
            Err(_) => Err(SecretError::DamagedCertificate),
        }
    }

    /// The first.
    pub fn private_key(&self) -> Result<PrivateKeyDer<'static>, SecretError> {
        PrivateKeyDer::from_pem_slice(self.0.as_bytes()).map_err(|error| match error {
            _ if self.0.lines().any(|line| ENCRYPTED.contains(&line)) => SecretError::EncryptedKey,
            Error::NoItemsFound => SecretError::NoKey,
            _ => SecretError::DamagedKey,
        })
    }

    pub fn revocation_lists(&self) -> Result<Vec<CertificateRevocationListDer<'static>>, SecretError> {
        let all = CertificateRevocationListDer::pem_slice_iter(self.0.as_bytes());
        let whole = all.map(|list| list.ok().filter(|der| CertificateRevocationList::from_der(der).is_ok()));
        whole.collect::<Option<_>>().ok_or(SecretError::DamagedRevocationList)
    }
}
