//! Why certificates are refused.

use super::{MAX_CHAIN, MAX_HANDSHAKE_BYTES};

/// Why PEM material cannot be served. The messages quote none of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[allow(missing_docs, reason = "each message is its documentation")]
pub enum SecretError {
    #[error(
        "it holds no PEM certificate (DER, PKCS#7, UTF-16, base64 of PEM, and PEM without its line breaks \
         must be converted)"
    )]
    NoCertificate,
    #[error("a certificate in it is cut short or damaged")]
    DamagedCertificate,
    #[error("it holds no PEM private key")]
    NoKey,
    #[error("its private key is encrypted")]
    EncryptedKey,
    #[error("its private key is cut short, damaged, mislabelled or RSA with more than two primes")]
    DamagedKey,
    #[error(
        "its key is not plain RSA of 2048 to 8192 bits, ECDSA on the named curve P-256, P-384 or P-521, \
         or Ed25519"
    )]
    UnsupportedKey,
    #[error("its private key does not belong to its first certificate")]
    KeyMismatch,
    #[error("its chain is out of order, and does not start with the certificate of its private key")]
    LeafNotFirst,
    #[error("its certificate has neither a common name nor a subject alternative name")]
    Nameless,
    #[error("its certificate's key usage does not allow signing")]
    NotForSigning,
    #[error("its certificate demands OCSP stapling, which is not offered")]
    MustStaple,
    #[error(
        "its chain has more than {MAX_CHAIN} certificates or {MAX_HANDSHAKE_BYTES} bytes, which clients refuse"
    )]
    ChainTooLong,
    #[error(
        "its authorities' names take more than {MAX_HANDSHAKE_BYTES} bytes, which no handshake can carry"
    )]
    TooManyAuthorities,
    #[error("a revocation list in it is cut short or damaged")]
    DamagedRevocationList,
}
