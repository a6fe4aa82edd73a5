//! A BackendTLSPolicy.

use marline_api::foreign::gateway::{self as api, BackendTlsSpec, Document};
use marline_xds::model::AltName;

use super::{
    bad,
    listener::parse_hostname,
    references::{certificates, key_of, wrong_kind},
    unknown_in,
};
use crate::{
    model::{BackendTls, Fault, GatewayProblem, Object, PolicyTarget, Role, TlsPolicy},
    source::{Objects, created},
};

pub(crate) fn policy(objects: Objects<'_>, object: &Object, document: &Document) -> TlsPolicy {
    let (spec, unknown) = document.spec::<BackendTlsSpec>();
    let (mut targets, mut bad_references) = (Vec::new(), Vec::new());
    let mut authorities = Vec::new();
    for (at, reference) in spec.validation.ca_certificate_refs.iter().enumerate() {
        let origin = object.at("spec.validation.caCertificateRefs[]", &[at]);
        match certificates(objects, &origin, reference, Role::BackendAuthority) {
            Ok(reference) => authorities.push(reference),
            Err(fault) => bad_references.push(fault),
        }
    }
    for (at, reference) in spec.target_refs.iter().enumerate() {
        let (origin, section) = (object.at("spec.targetRefs[]", &[at]), reference.section_name.clone());
        match reference.type_or("", "") {
            ("", "Service") => {
                let service = key_of(&api::ObjectRef { namespace: None, ..reference.clone() }, object);
                targets.push(PolicyTarget { origin, service, section });
            }
            other => bad_references.push(wrong_kind(&origin, Role::PolicyTarget, other)),
        }
    }
    let names = unknown_in(&object.at("spec", &[]), &unknown).map_or_else(|| alt_names(object, &spec), Err);
    let trusts_system = names.is_ok() && spec.validation.well_known_ca_certificates.is_some();
    let tls = BackendTls {
        policy: object.clone(),
        server_name: spec.validation.hostname.into(),
        // One that is refused trusts nobody.
        authorities: (!trusts_system)
            .then(|| if names.is_ok() { authorities.into() } else { Box::default() }),
        alt_names: names.clone().unwrap_or_default(),
    };
    TlsPolicy {
        created: created(&document.metadata),
        targets: targets.into(),
        tls: tls.into(),
        refusal: names.err(),
        bad_references: bad_references.into(),
    }
}

fn alt_names(object: &Object, spec: &BackendTlsSpec) -> Result<Vec<AltName>, Fault> {
    let (origin, validation) = (object.at("spec.validation", &[]), &spec.validation);
    if let Some(option) = spec.options.keys().next() {
        return Err(bad(&object.at("spec.options", &[]), option, "marline has no TLS options, so remove it"));
    }
    match (validation.well_known_ca_certificates.as_deref(), validation.ca_certificate_refs.is_empty()) {
        (None, false) | (Some("System"), true) => {}
        (Some(other), true) => return Err(origin.has(GatewayProblem::UnknownAuthorities(other.into()))),
        (other, _) => {
            let fix = "give either caCertificateRefs, or wellKnownCACertificates as System";
            return Err(bad(&origin, other.unwrap_or_default(), fix));
        }
    }
    let hostname = parse_hostname(&origin.at("hostname"), &validation.hostname)?;
    let origin = origin.at("subjectAltNames");
    let name = |it: &api::SubjectAltName| match &*it.type_ {
        "Hostname" => Ok(AltName::Dns(parse_hostname(&origin, &it.hostname)?.as_str().into())),
        "URI" if !it.uri.is_empty() => Ok(AltName::Uri(it.uri.as_str().into())),
        other => Err(bad(&origin, other, "use Hostname or URI, with its field")),
    };
    if validation.subject_alt_names.is_empty() {
        return Ok(vec![AltName::Dns(hostname.as_str().into())]);
    }
    validation.subject_alt_names.iter().map(name).collect()
}
