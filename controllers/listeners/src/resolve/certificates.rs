//! The certificates that listeners name, checked once for each version of their Secret or ConfigMap.

use std::sync::Arc;

use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use marline_kit::lean::Record;
use marline_xds::{
    Certificate, ClientCas, SecretError, Validity,
    model::{DownstreamTls, UpstreamTls},
};

use crate::model::{
    BackendTls, CertificateProblem, ClientCertificate, Fault, GatewayProblem, Listener, Origin, Problem,
    Reference,
};

/// What the caller found at a [`Reference`].
#[derive(Clone, Copy)]
pub enum Found<'a> {
    /// The Secret.
    Secret(&'a Secret),
    /// The ConfigMap.
    ConfigMap(&'a ConfigMap),
    /// A Secret that another controller will make. Only a plan of manifests finds one, and takes it to be good.
    Coming,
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
            Self::Coming | Self::Nothing | Self::Error(_) => None,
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
        Found::Coming => Ok(Material::Certificate(Certificate::retained(&name(reference)))),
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
    /// `None` while it lacks a certificate, or the authorities that it asks clients for.
    pub termination: Option<DownstreamTls>,
    /// Whether it is the latter, for one of Gateway API.
    pub lacks_authorities: bool,
    /// Whether it is served only by Envoys that kept a certificate from an earlier process.
    pub is_retained: bool,
    pub faults: Vec<Fault>,
    pub validities: Vec<(Fault, Fault, Validity)>,
}

/// Finds what was recorded for a reference.
pub(crate) trait Lookup<'a>: Fn(&Reference) -> Option<&'a Checked> {}
impl<'a, F: Fn(&Reference) -> Option<&'a Checked>> Lookup<'a> for F {}

pub(crate) fn tls<'a>(listener: &Listener, checked: impl Lookup<'a>) -> Tls {
    let (mut tls, Some(spec)) = (Tls::default(), &listener.tls) else { return Tls::default() };
    let is_native = listener.gateway.is_none();
    let origin = listener.origin.at(if is_native { "tls.secretName" } else { "tls.certificateRefs" });
    let mut certificates = Vec::new();
    for reference in &spec.certificates {
        if let Some(Material::Certificate(good)) = tls.take(&origin, reference, &checked) {
            certificates.push((reference, good));
        }
    }
    let known = || certificates.iter().filter(|(_, it)| it.validity().is_some());
    let uncovered = listener.hostname.clone().filter(|hostname| !known().any(|(_, it)| it.is_for(hostname)));
    if let Some((hostname, (reference, _))) = uncovered.zip(known().next()) {
        let problem = Problem::Certificate((*reference).clone(), CertificateProblem::NameMismatch(hostname));
        tls.faults.push(origin.has(problem));
    }
    let client_cas = spec.client_cas.as_deref().map(|all| match all {
        [only] if is_native => {
            match tls.take(&listener.origin.at("tls.clientCAConfigMapName"), only, &checked) {
                Some(Material::ClientCas(good)) => Some(good),
                _ => None,
            }
        }
        _ => authorities(&listener.origin, all, &checked, &mut tls.faults),
    });
    let lacks_authorities = client_cas.as_ref().is_some_and(Option::is_none);
    let termination = (!certificates.is_empty() && !lacks_authorities).then(|| DownstreamTls {
        certificates: certificates.into_iter().map(|(_, it)| it).collect(),
        client_cas: client_cas.flatten(),
        accepts_any_client: spec.accepts_any_client,
    });
    Tls { termination, lacks_authorities: lacks_authorities && !is_native, ..tls }
}

impl Tls {
    /// Notes what there is to say of a reference, and returns what Envoy can use of it.
    fn take<'a>(
        &mut self,
        origin: &Origin,
        reference: &Reference,
        checked: impl Lookup<'a>,
    ) -> Option<Material> {
        let fault = |problem| origin.clone().has(Problem::Certificate(reference.clone(), problem));
        let Some(checked) = checked(reference) else {
            self.faults.push(fault(CertificateProblem::Missing));
            return None;
        };
        self.faults.extend(checked.problem.clone().map(|problem| origin.clone().has(problem)));
        self.validities.extend(checked.validity().map(|it| {
            (
                fault(CertificateProblem::NotYetValid(it.not_before)),
                fault(CertificateProblem::Expired(it.not_after)),
                it,
            )
        }));
        self.is_retained |= checked.is_retained();
        checked.good.clone().or_else(|| {
            checked.is_retained().then(|| match reference {
                Reference::Secret(_) => Material::Certificate(Certificate::retained(&name(reference))),
                Reference::ConfigMap(_) => Material::ClientCas(ClientCas::retained(&name(reference))),
            })
        })
    }
}

/// What is good now. Gateway API lets no earlier version stand in where trust is concerned.
fn current<'a>(
    origin: &Origin,
    reference: &Reference,
    checked: impl Lookup<'a>,
) -> Result<&'a Material, Fault> {
    let problem = match checked(reference) {
        Some(Checked { good: Some(good), problem: None }) => return Ok(good),
        Some(Checked { problem: Some(problem), .. }) => Problem::clone(problem),
        _ => Problem::Certificate(reference.clone(), CertificateProblem::Missing),
    };
    Err(origin.clone().has(match problem {
        Problem::Certificate(reference, CertificateProblem::LacksKey { key, .. }) => {
            Problem::Certificate(reference, CertificateProblem::LacksKey { key, has_last_good: false })
        }
        Problem::Certificate(reference, CertificateProblem::Unusable { error, .. }) => {
            Problem::Certificate(reference, CertificateProblem::Unusable { error, has_last_good: false })
        }
        other => other,
    }))
}

/// The good ones among some bundles, as one. The faults of the others are added to `faults`.
pub(crate) fn authorities<'a>(
    origin: &Origin,
    all: &[Reference],
    checked: impl Lookup<'a>,
    faults: &mut Vec<Fault>,
) -> Option<ClientCas> {
    let mut good = Vec::new();
    for reference in all {
        match current(origin, reference, &checked) {
            Ok(Material::ClientCas(cas)) => good.push(cas.clone()),
            Ok(Material::Certificate(_)) => {}
            Err(fault) => faults.push(fault),
        }
    }
    let reference = all.first().filter(|_| !good.is_empty())?;
    let unusable = |error| {
        Problem::Certificate(reference.clone(), CertificateProblem::Unusable { error, has_last_good: false })
    };
    ClientCas::join(&good).map_err(|error| faults.push(origin.clone().has(unusable(error)))).ok()
}

pub(crate) fn client_certificate<'a>(
    origin: &Origin,
    identity: &ClientCertificate,
    checked: impl Lookup<'a>,
) -> Result<Option<Certificate>, Fault> {
    match identity {
        ClientCertificate::None => Ok(None),
        ClientCertificate::Refused(fault) => Err(Fault::clone(fault)),
        ClientCertificate::Secret(reference) => current(origin, reference, checked)
            .map(|it| if let Material::Certificate(good) = it { Some(good.clone()) } else { None }),
    }
}

/// For the backend at `origin`.
pub(crate) fn upstream_tls<'a>(
    origin: &Origin,
    tls: &BackendTls,
    identity: &ClientCertificate,
    checked: impl Lookup<'a>,
) -> Result<UpstreamTls, Fault> {
    let trusted = tls.authorities.as_ref().map(|all| {
        authorities(origin, all, &checked, &mut Vec::new())
            .ok_or_else(|| origin.clone().has(GatewayProblem::PolicyNotAccepted(tls.policy.clone())))
    });
    Ok(UpstreamTls {
        server_name: tls.server_name.clone(),
        alt_names: tls.alt_names.clone(),
        authorities: trusted.transpose()?,
        certificate: client_certificate(origin, identity, &checked)
            .map_err(|_| origin.clone().has(GatewayProblem::ClientCertificateUnusable))?,
    })
}
