//! The API server's verdict on an object, without an API server.

use std::sync::OnceLock;

use schemars::{JsonSchema, generate::SchemaSettings};
use serde_json::{Value, json};

use crate::{
    LabelRequirement, LabelSelector, cache, listeners, peering, priority,
    schema::{Fault, FaultKind, Schema, Step},
};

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
    let Some(schema) = Schema::of_kind(kind).and_then(|root| root.field("spec")) else {
        return Err(vec![FieldError {
            field: "kind".into(),
            message: format!("marline has no kind {kind:?}"),
        }]);
    };
    // The server drops a field that it does not know, unless the client asks it to be strict.
    let faults = schema.faults(spec).into_iter().filter(|fault| fault.kind != FaultKind::UnknownField);
    let error = |Fault { path, message, .. }| FieldError { field: Step::spell(&path).to_string(), message };
    let errors: Vec<_> = faults.map(|fault| error(fault.under([Step::Key("spec".into())]))).collect();
    if errors.is_empty() { Ok(()) } else { Err(errors) }
}

fn schema_of<T: JsonSchema>() -> Schema {
    let settings = SchemaSettings::openapi3().with(|settings| settings.inline_subschemas = true);
    Schema::new(settings.into_generator().into_root_schema_for::<T>().as_value())
}

/// garde's paths are in Rust's field names.
fn garde_path(parent: garde::Path, path: &[Step]) -> garde::Path {
    path.iter().fold(parent, |path, step| match step {
        Step::Index(at) => path.join(*at),
        Step::Key(key) => {
            let words = key.replace("CAConfig", "CaConfig").chars().fold(
                (String::new(), false),
                |(mut text, was_lower), c| {
                    text.extend((was_lower && c.is_ascii_uppercase()).then_some('_'));
                    text.push(c.to_ascii_lowercase());
                    (text, c.is_ascii_lowercase())
                },
            );
            path.join(words.0)
        }
    })
}

/// Lets programs check a typed value with garde, by the rules in its schema.
macro_rules! validated_by_schema {
    ($($name:ty),* $(,)?) => {$(
        impl garde::Validate for $name {
            type Context = ();

            fn validate_into(&self, (): &(), parent: &mut dyn FnMut() -> garde::Path, report: &mut garde::Report) {
                static SCHEMA: OnceLock<Schema> = OnceLock::new();
                for Fault { path, message, .. } in SCHEMA.get_or_init(schema_of::<Self>).faults(&json!(self)) {
                    report.append(garde_path(parent(), &path), garde::Error::new(message));
                }
            }
        }
    )*};
}

validated_by_schema!(LabelRequirement, LabelSelector, cache::CacheTrackingPolicySpec, cache::TrackRule);
validated_by_schema!(priority::FollowNetworkPolicies, priority::PriorityNamespacePolicySpec);
validated_by_schema!(peering::AcceptPeers, peering::AllowTransit, peering::Gateway, peering::Inbound);
validated_by_schema!(peering::InboundRule, peering::LocalTransit, peering::Peer, peering::Route);
validated_by_schema!(peering::VpcPeeringSpec, listeners::EnvoyFleetSpec, listeners::EnvoyProfileSpec);
validated_by_schema!(
    listeners::Backend,
    listeners::ClientAddress,
    listeners::EnvoyService,
    listeners::Envoys
);
validated_by_schema!(
    listeners::ExternalPorts,
    listeners::Grant,
    listeners::Listener,
    listeners::ListenerSetSpec
);
validated_by_schema!(
    listeners::Resources,
    listeners::Route,
    listeners::Tls,
    listeners::Tracing,
    listeners::Traffic
);

#[cfg(test)]
mod tests {
    use std::{fs, path::Path};

    use garde::Validate;
    use kube::ResourceExt;
    use serde::{Deserialize, de::DeserializeOwned};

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

    fn is_valid_when_typed(kind: &str, spec: &Value) -> bool {
        fn check<Spec: DeserializeOwned + Validate<Context = ()>>(spec: &Value) -> bool {
            Spec::deserialize(spec).is_ok_and(|typed| typed.validate().is_ok())
        }
        match kind {
            "CacheTrackingPolicy" => check::<cache::CacheTrackingPolicySpec>(spec),
            "EnvoyFleet" => check::<listeners::EnvoyFleetSpec>(spec),
            "EnvoyProfile" => check::<listeners::EnvoyProfileSpec>(spec),
            "ListenerSet" => check::<listeners::ListenerSetSpec>(spec),
            "VpcPeering" => check::<peering::VpcPeeringSpec>(spec),
            _ => check::<priority::PriorityNamespacePolicySpec>(spec),
        }
    }

    #[test]
    fn the_admission_table_holds() {
        for crd in crate::crds() {
            let file = format!("admission/{}.yaml", crd.spec.names.kind);
            let text = fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join(&file)).expect(&file);
            let cases: Vec<Case> = serde_saphyr::from_str(&text).unwrap();
            assert!(cases.iter().any(|case| case.refused.is_some()), "{} is never refused", crd.name_any());
            for Case { name, spec, refused } in cases {
                let typed = is_valid_when_typed(&crd.spec.names.kind, &spec);
                assert_eq!(typed, refused.is_none(), "{file}, {name}, through garde");
                match (validate(&crd.spec.names.kind, &spec), refused) {
                    (Ok(()), None) => {}
                    (Err(errors), Some(field)) if errors.iter().any(|e| e.to_string().contains(&field)) => {}
                    (verdict, expected) => panic!("{file}, {name}: expected {expected:?}, got {verdict:?}"),
                }
            }
        }
    }

    #[test]
    fn every_fault_is_reported_and_none_that_only_follows_from_another() {
        let listeners = json!([
            { "name": "A", "protocol": "TCP", "hostname": "a.example.com", "backends": [{ "name": "a", "port": 0 }] },
            { "name": "b", "protocol": "http", "hostname": "b.example.com" },
            { "name": "c", "protocol": "HTTP", "hostnme": "c.example.com", "allowSourceCIDRs": ["10.0.0.1/8", "x"] },
        ]);
        let faults =
            Schema::of_kind("ListenerSet").unwrap().faults(&json!({ "spec": { "listeners": listeners } }));
        let fields: Vec<_> = faults.iter().map(|it| Step::spell(&it.path[1..]).to_string()).collect();
        let expected = [
            "listeners[0].backends[0].port",
            "listeners[0].name",
            "listeners[0].port",
            "listeners[0].hostname",
            "listeners[1].protocol",
            "listeners[2].allowSourceCIDRs[0]",
            "listeners[2].allowSourceCIDRs[1]",
            "listeners[2].hostnme",
            "fleet",
        ];
        assert_eq!(fields, expected);
    }

    #[test]
    fn a_rule_that_cannot_be_evaluated_says_so() {
        let loops = (0..5).fold("true".to_owned(), |inner, _| format!("self.all(a, {inner})"));
        for rule in ["self.?a.hasValue()", "unheardOf(self)", "self +", &loops] {
            let schema =
                Schema::new(&json!({ "type": "array", "x-kubernetes-validations": [{ "rule": rule }] }));
            let kinds: Vec<_> = schema.faults(&json!([1])).iter().map(|fault| fault.kind).collect();
            assert_eq!(kinds, [FaultKind::NotEvaluated], "{rule}");
        }
    }

    #[test]
    fn garde_names_fields_as_rust_does() {
        let tls = json!({ "mode": "Passthrough", "clientCAConfigMapName": "a" });
        let report = listeners::Tls::deserialize(tls).unwrap().validate().unwrap_err();
        assert_eq!(
            report.iter().map(|(path, _)| path.to_string()).collect::<Vec<_>>(),
            ["client_ca_config_map_name"]
        );
    }
}
