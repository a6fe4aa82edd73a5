//! The certificates that listeners name, checked once for each version of their Secret or ConfigMap.

use std::{collections::HashMap, fmt};

use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use marline_api::listeners::{Listener, Reason};
use marline_kit::{Key, lean::Record};
use marline_xds::{Certificate, ClientCas, Termination, Validity};

use super::Fault;

/// An object that holds certificates.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Source {
    /// With `tls.crt` and `tls.key`.
    Secret(Key),
    /// With `ca.crt`.
    ConfigMap(Key),
}

impl Source {
    /// Those that a listener of this namespace names.
    pub fn all_of(namespace: &str, listener: &Listener) -> impl Iterator<Item = Self> + use<> {
        let tls = listener.tls.as_ref();
        let secret =
            tls.and_then(|tls| tls.secret_name.as_ref()).map(|name| Key::namespaced(namespace, name));
        let cas = tls
            .and_then(|tls| tls.client_ca_config_map_name.as_ref())
            .map(|name| Key::namespaced(namespace, name));
        secret.map(Self::Secret).into_iter().chain(cas.map(Self::ConfigMap))
    }
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Secret(key) => write!(f, "Secret {key}"),
            Self::ConfigMap(key) => write!(f, "ConfigMap {key}"),
        }
    }
}

/// What the caller found at a [`Source`].
#[derive(Clone, Copy)]
pub enum Found<'a> {
    /// The Secret.
    Secret(&'a Secret),
    /// The ConfigMap.
    ConfigMap(&'a ConfigMap),
    /// It does not exist.
    Nothing,
    /// It could not be read, for this reason.
    Error(&'a str),
}

impl Found<'_> {
    fn record(self) -> Option<Record> {
        match self {
            Self::Secret(secret) => Some(Record::of(&secret.metadata)),
            Self::ConfigMap(map) => Some(Record::of(&map.metadata)),
            Self::Nothing | Self::Error(_) => None,
        }
    }
}

#[derive(Clone)]
enum Material {
    Certificate(Certificate),
    ClientCas(ClientCas),
}

impl Material {
    /// What the Envoys may have of a source from an earlier leader.
    fn retained(source: &Source) -> Self {
        match source {
            Source::Secret(key) => Self::Certificate(Certificate::retained(&key.to_string())),
            Source::ConfigMap(key) => Self::ClientCas(ClientCas::retained(&cas_name(key))),
        }
    }
}

struct Checked {
    /// The last version that was good.
    good: Option<Material>,
    fault: Option<Box<Fault>>,
    /// The version that was checked last, good or not.
    origin: Option<Record>,
    is_deleted: bool,
}

/// The sources that have been read.
#[derive(Default)]
pub struct Certificates(HashMap<Source, Checked>);

impl Certificates {
    /// Checks what was found. A bad version leaves the last good one in use; a deletion does not.
    pub fn record(&mut self, source: &Source, found: Found<'_>) {
        let before = self.0.remove(source).and_then(|checked| checked.good);
        let faulty = |good, reason, message: String| (good, Some(Fault::new(reason, message).into()));
        let (good, fault) = match (found, check(found)) {
            (_, Ok(good)) => (Some(good), None),
            (Found::Nothing, _) => faulty(
                None,
                Reason::SecretNotFound,
                format!("{source} does not exist: create it, or correct its name"),
            ),
            (Found::Error(error), _) => {
                faulty(before, Reason::SecretNotFound, format!("{source} cannot be read: {error}"))
            }
            (_, Err(why)) => {
                let meanwhile = before
                    .as_ref()
                    .map_or("", |_| "; its last good version still serves, but once marline's leader changes new Envoys will lack it");
                faulty(
                    before,
                    Reason::InvalidCertificateRef,
                    format!("{source} is not usable, as {why}: correct or issue it again{meanwhile}"),
                )
            }
        };
        self.0.insert(
            source.clone(),
            Checked { good, fault, origin: found.record(), is_deleted: matches!(found, Found::Nothing) },
        );
    }

    /// The version of a source that was recorded last.
    pub(crate) fn origin(&self, source: &Source) -> Option<&Record> {
        self.0.get(source)?.origin.as_ref()
    }

    /// The dates of what is served from a source.
    pub(crate) fn validity(&self, source: &Source) -> Option<Validity> {
        match self.0.get(source)?.good.as_ref()? {
            Material::Certificate(certificate) => certificate.validity(),
            Material::ClientCas(cas) => cas.validity(),
        }
    }

    /// Whether a source exists, or may, and all that is good of it is what the Envoys kept.
    pub(crate) fn is_retained(&self, source: &Source) -> bool {
        self.0.get(source).is_some_and(|checked| checked.good.is_none() && !checked.is_deleted)
    }

    pub(crate) fn contains(&self, source: &Source) -> bool {
        self.0.contains_key(source)
    }

    pub(crate) fn forget(&mut self, source: &Source) -> bool {
        self.0.remove(source).is_some()
    }

    pub(crate) fn sources(&self) -> impl Iterator<Item = &Source> {
        self.0.keys()
    }

    /// What a listener ends TLS with: `None` unless all that it names exists.
    pub(crate) fn termination(
        &self,
        namespace: &str,
        listener: &Listener,
        faults: &mut Vec<Fault>,
    ) -> Option<Termination> {
        let (mut certificate, mut client_cas, mut is_whole) = (None, None, true);
        for source in Source::all_of(namespace, listener) {
            let unread = || Fault::new(Reason::SecretNotFound, format!("{source} has not been read"));
            let checked = self.0.get(&source);
            faults
                .extend(checked.map_or_else(|| Some(unread()), |checked| checked.fault.as_deref().cloned()));
            let retained = || self.is_retained(&source).then(|| Material::retained(&source));
            match checked.and_then(|checked| checked.good.clone()).or_else(retained) {
                Some(Material::Certificate(good)) => {
                    let is_known = good.validity().is_some();
                    if let Some(hostname) =
                        listener.hostname.as_ref().filter(|it| is_known && !good.is_for(it))
                    {
                        let message = format!(
                            "{source} does not list {hostname} among its DNS names, so clients will refuse it: \
                             issue it for that name"
                        );
                        faults.push(Fault::new(Reason::CertificateNameMismatch, message));
                    }
                    certificate = Some(good);
                }
                Some(Material::ClientCas(good)) => client_cas = Some(good),
                None => is_whole = false,
            }
        }
        Some(Termination { certificate: certificate.filter(|_| is_whole)?, client_cas })
    }
}

fn check(found: Found<'_>) -> Result<Material, String> {
    let checked = match found {
        Found::Secret(secret) => {
            let field = |name| {
                // Only a manifest that was never applied has stringData.
                let text = secret.string_data.as_ref().and_then(|data| data.get(name)).map(String::as_bytes);
                required(name, text.or_else(|| Some(&secret.data.as_ref()?.get(name)?.0)))
            };
            Certificate::from_pem(&Key::of(secret).to_string(), field("tls.crt")?, field("tls.key")?)
                .map(Material::Certificate)
        }
        Found::ConfigMap(map) => {
            let text = map.data.as_ref().and_then(|data| data.get("ca.crt")).map(String::as_bytes);
            let bundle =
                required("ca.crt", text.or_else(|| Some(&map.binary_data.as_ref()?.get("ca.crt")?.0)))?;
            ClientCas::from_pem(&cas_name(&Key::of(map)), bundle).map(Material::ClientCas)
        }
        Found::Nothing | Found::Error(_) => return Err(String::new()),
    };
    checked.map_err(|error| error.to_string())
}

fn cas_name(key: &Key) -> String {
    format!("{key}/client-cas")
}

fn required<'a>(name: &str, bytes: Option<&'a [u8]>) -> Result<&'a [u8], String> {
    bytes.filter(|bytes| !bytes.is_empty()).ok_or_else(|| format!("it has no {name}"))
}
