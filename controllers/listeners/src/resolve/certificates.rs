//! The certificates that listeners name, checked once for each version of their Secret or ConfigMap.

use std::sync::Arc;

use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use marline_kit::lean::Record;
use marline_xds::{Certificate, ClientCas, SecretError, Termination, Validity};

use crate::model::{CertificateProblem, Fault, Listener, Problem, Reference};

/// What the caller found at a [`Reference`].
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
    pub(crate) fn version(self) -> Option<Record> {
        match self {
            Self::Secret(secret) => Some(Record::of(&secret.metadata)),
            Self::ConfigMap(map) => Some(Record::of(&map.metadata)),
            Self::Nothing | Self::Error(_) => None,
        }
    }
}

#[derive(Clone, PartialEq)]
enum Material {
    Certificate(Certificate),
    ClientCas(ClientCas),
}

#[derive(PartialEq)]
pub(crate) struct Checked {
    /// The last version that was good.
    good: Option<Material>,
    problem: Option<Arc<Problem>>,
}

impl Checked {
    pub fn validity(&self) -> Option<Validity> {
        match self.good.as_ref()? {
            Material::Certificate(certificate) => certificate.validity(),
            Material::ClientCas(cas) => cas.validity(),
        }
    }

    /// Whether the object exists, or may, and all that is good of it is what the Envoys kept.
    fn is_retained(&self) -> bool {
        self.good.is_none()
            && !matches!(self.problem.as_deref(), Some(Problem::Certificate(_, CertificateProblem::Missing)))
    }
}

/// A bad version leaves the last good one in use; a deletion does not.
pub(crate) fn check(reference: &Reference, found: Found<'_>, before: Option<&Checked>) -> Checked {
    let before = before.and_then(|it| it.good.clone()).filter(|_| !matches!(found, Found::Nothing));
    match material(reference, found, before.is_some()) {
        Ok(good) => Checked { good: Some(good), problem: None },
        Err(problem) => {
            Checked { good: before, problem: Some(Problem::Certificate(reference.clone(), problem).into()) }
        }
    }
}

fn material<'a>(
    reference: &Reference,
    found: Found<'a>,
    has_last_good: bool,
) -> Result<Material, CertificateProblem> {
    let required = |key, bytes: Option<&'a [u8]>| {
        bytes.filter(|it| !it.is_empty()).ok_or(CertificateProblem::LacksKey { key, has_last_good })
    };
    let checked: Result<_, SecretError> = match found {
        Found::Nothing => return Err(CertificateProblem::Missing),
        Found::Error(error) => return Err(CertificateProblem::Unreadable(error.into())),
        Found::Secret(secret) => {
            let field = |key| {
                // Only a manifest that was never applied has stringData.
                let text = secret.string_data.as_ref().and_then(|data| data.get(key)).map(String::as_bytes);
                required(key, text.or_else(|| Some(&secret.data.as_ref()?.get(key)?.0)))
            };
            Certificate::from_pem(&name(reference), field("tls.crt")?, field("tls.key")?)
                .map(Material::Certificate)
        }
        Found::ConfigMap(map) => {
            let text = map.data.as_ref().and_then(|data| data.get("ca.crt")).map(String::as_bytes);
            let bundle =
                required("ca.crt", text.or_else(|| Some(&map.binary_data.as_ref()?.get("ca.crt")?.0)))?;
            ClientCas::from_pem(&name(reference), bundle).map(Material::ClientCas)
        }
    };
    checked.map_err(|error| CertificateProblem::Unusable { error, has_last_good })
}

/// What Envoy knows it by.
fn name(reference: &Reference) -> String {
    match reference {
        Reference::Secret(key) => key.to_string(),
        Reference::ConfigMap(key) => format!("{key}/client-cas"),
    }
}

/// A listener's certificates.
#[derive(Default)]
pub(crate) struct Tls {
    /// `None` unless all that it names exists.
    pub termination: Option<Termination>,
    /// Whether it is served only by Envoys that kept a certificate from an earlier process.
    pub is_retained: bool,
    pub faults: Vec<Fault>,
    pub validities: Vec<(Fault, Fault, Validity)>,
}

pub(crate) fn tls<'a>(listener: &Listener, checked: impl Fn(&Reference) -> Option<&'a Checked>) -> Tls {
    let (mut tls, mut certificate, mut client_cas, mut is_whole) = (Tls::default(), None, None, true);
    for reference in listener.references() {
        let is_secret = matches!(reference, Reference::Secret(_));
        let origin =
            || listener.origin.at(if is_secret { "tls.secretName" } else { "tls.clientCAConfigMapName" });
        let fault = |problem| origin().has(Problem::Certificate(reference.clone(), problem));
        let Some(checked) = checked(reference) else {
            return Tls { faults: vec![fault(CertificateProblem::Missing)], ..tls };
        };
        tls.faults.extend(checked.problem.clone().map(|problem| origin().has(problem)));
        tls.validities.extend(checked.validity().map(|it| {
            (
                fault(CertificateProblem::NotYetValid(it.not_before)),
                fault(CertificateProblem::Expired(it.not_after)),
                it,
            )
        }));
        tls.is_retained |= checked.is_retained();
        match checked.good.clone() {
            Some(Material::Certificate(good)) => {
                let uncovered = listener.hostname.clone().filter(|hostname| !good.is_for(hostname));
                tls.faults
                    .extend(uncovered.map(|hostname| fault(CertificateProblem::NameMismatch(hostname))));
                certificate = Some(good);
            }
            Some(Material::ClientCas(good)) => client_cas = Some(good),
            None if !checked.is_retained() => is_whole = false,
            None if is_secret => certificate = Some(Certificate::retained(&name(reference))),
            None => client_cas = Some(ClientCas::retained(&name(reference))),
        }
    }
    Tls {
        termination: certificate
            .filter(|_| is_whole)
            .map(|certificate| Termination { certificate, client_cas }),
        ..tls
    }
}
