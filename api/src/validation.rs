//! The API server's verdict on an object, without an API server.

use std::{collections::BTreeSet, fmt::Display};

use garde::Validate;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::peering::VpcPeeringSpec;

/// One thing that is wrong with one field.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{field}: {message}")]
pub struct FieldError {
    /// The field, as a manifest spells it: `spec.peers[0].vpcName`.
    pub field: String,
    /// What is wrong with it.
    pub message: String,
}

/// Checks the `spec` of an object of one of marline's kinds against the rules of its CRD.
pub fn validate(kind: &str, spec: &Value) -> Result<(), Vec<FieldError>> {
    match kind {
        "CacheTrackingPolicy" => check::<crate::cache::CacheTrackingPolicySpec>(spec),
        "EnvoyFleet" => check::<crate::listeners::EnvoyFleetSpec>(spec),
        "EnvoyProfile" => check::<crate::listeners::EnvoyProfileSpec>(spec),
        "ListenerSet" => check::<crate::listeners::ListenerSetSpec>(spec),
        "VpcPeering" => check::<VpcPeeringSpec>(spec),
        "PriorityNamespacePolicy" => check::<crate::priority::PriorityNamespacePolicySpec>(spec),
        _ => Err(vec![FieldError { field: "kind".into(), message: format!("marline has no kind {kind:?}") }]),
    }
}

fn check<Spec: DeserializeOwned + Validate<Context = ()>>(spec: &Value) -> Result<(), Vec<FieldError>> {
    let spec: Spec = serde_path_to_error::deserialize(spec)
        .map_err(|error| vec![in_spec(&error.path().to_string(), error.inner())])?;
    let report = |report: garde::Report| {
        report.iter().map(|(path, error)| in_spec(&manifest_spelling(&path.to_string()), error)).collect()
    };
    spec.validate().map_err(report)
}

fn in_spec(path: &str, message: impl Display) -> FieldError {
    let field = if matches!(path, "" | ".") { "spec".into() } else { format!("spec.{path}") };
    FieldError { field, message: message.to_string() }
}

/// garde reports Rust's field names.
fn manifest_spelling(path: &str) -> String {
    let mut words = path.split('_');
    let mut spelling = words.next().unwrap_or_default().to_owned();
    for word in words {
        let acronym = ["cidr", "ip", "ca"].into_iter().find(|acronym| {
            let rest = word.strip_prefix(acronym).map(|rest| rest.trim_start_matches('s'));
            rest.is_some_and(|rest| !rest.starts_with(char::is_alphabetic))
        });
        let (head, tail) = word.split_at_checked(acronym.map_or(1, str::len)).unwrap_or((word, ""));
        spelling.extend([&head.to_uppercase(), tail]);
    }
    spelling
}

/// The Rust side of a CEL rule.
pub(crate) fn require(holds: bool, message: &'static str) -> garde::Result {
    if holds { Ok(()) } else { Err(garde::Error::new(message)) }
}

/// The Rust side of a list that is a set, or is keyed: no key comes twice.
pub(crate) fn unique<K: Ord + Display>(keys: impl IntoIterator<Item = K>) -> garde::Result {
    let mut seen = BTreeSet::new();
    match keys.into_iter().find_map(|key| seen.replace(key)) {
        Some(key) => Err(garde::Error::new(format!("{key} is listed twice: remove one"))),
        None => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use std::{fs, path::Path};

    use kube::ResourceExt;
    use serde::Deserialize;

    use super::*;

    /// A row of the table that the end-to-end tests also put to a real API server.
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Case {
        name: String,
        spec: Value,
        /// What the refusal must name; absent for a good object.
        refused: Option<String>,
    }

    #[test]
    fn the_admission_table_holds() {
        for crd in crate::crds() {
            let file = format!("admission/{}.yaml", crd.spec.names.kind);
            let text = fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join(&file)).expect(&file);
            let cases: Vec<Case> = serde_saphyr::from_str(&text).unwrap();
            assert!(cases.iter().any(|case| case.refused.is_some()), "{} is never refused", crd.name_any());
            for Case { name, spec, refused } in cases {
                match (validate(&crd.spec.names.kind, &spec), refused) {
                    (Ok(()), None) => {}
                    (Err(errors), Some(field)) if errors.iter().any(|e| e.to_string().contains(&field)) => {}
                    (verdict, expected) => panic!("{file}, {name}: expected {expected:?}, got {verdict:?}"),
                }
            }
        }
    }

    #[test]
    fn paths_are_spelt_as_in_manifests() {
        assert_eq!(manifest_spelling("peers[0].accept_cidrs[1]"), "peers[0].acceptCIDRs[1]");
        assert_eq!(manifest_spelling("routes[0].next_hop_ip"), "routes[0].nextHopIP");
        assert_eq!(manifest_spelling("tls.client_ca_config_map_name"), "tls.clientCAConfigMapName");
    }
}
