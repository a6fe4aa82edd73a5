//! The CustomResourceDefinitions, as they are shipped.

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::{
    CustomResourceDefinition, JSON, JSONSchemaProps, JSONSchemaPropsOrArray, JSONSchemaPropsOrBool,
};
use kube::{CustomResourceExt, ResourceExt};
use serde_json::json;

type Derive = fn() -> CustomResourceDefinition;

/// One line for each kind.
pub(crate) const KINDS: [(&str, Derive); 6] = [
    ("CacheTrackingPolicy", crate::cache::CacheTrackingPolicy::crd),
    ("EnvoyFleet", crate::listeners::EnvoyFleet::crd),
    ("EnvoyProfile", crate::listeners::EnvoyProfile::crd),
    ("ListenerSet", crate::listeners::ListenerSet::crd),
    ("VpcPeering", crate::peering::VpcPeering::crd),
    ("PriorityNamespacePolicy", crate::priority::PriorityNamespacePolicy::crd),
];

/// The CRDs of all of marline's kinds.
pub fn crds() -> Vec<CustomResourceDefinition> {
    KINDS.iter().map(|(_, derive)| finish(derive())).collect()
}

/// A CRD as the text of its file in `crds/`.
pub fn crd_manifest(crd: &CustomResourceDefinition) -> Result<String, impl std::error::Error + use<>> {
    serde_saphyr::to_string(crd).map(|yaml| {
        format!("# Generated from api/ by `marline crds --output-dir crds`. Do not edit.\n{yaml}")
    })
}

pub(crate) fn finish(mut crd: CustomResourceDefinition) -> CustomResourceDefinition {
    // Removing a CRD removes every resource of its kind, which no sync should do by accident.
    crd.annotations_mut().insert(
        "argocd.argoproj.io/sync-options".into(),
        "ServerSideApply=true,Prune=false,Delete=false".into(),
    );
    crd.spec.names.categories = Some(vec!["marline".into()]);
    let versions = crd.spec.versions.iter_mut();
    for root in versions.filter_map(|version| version.schema.as_mut()?.open_api_v3_schema.as_mut()) {
        tidy(root);
        // Without a status, Flux takes a new object for done.
        if let Some(status) = root.properties.as_mut().and_then(|fields| fields.get_mut("status")) {
            status.default = Some(JSON(json!({ "observedGeneration": -1 })));
        }
    }
    crd
}

/// Removes what shows that a schema came from Rust.
fn tidy(schema: &mut JSONSchemaProps) {
    // The server then drops a null, so that CEL's `has` and Rust's `Option` agree.
    schema.nullable = None;
    if let Some(values) = &mut schema.enum_ {
        values.retain(|value| !value.0.is_null());
    }
    // The server warns of formats that it does not know; the bounds say the same.
    schema.format.take_if(|format| format.starts_with("uint"));
    if let Some(text) = &mut schema.description {
        *text = text.split("\n\n").map(|lines| lines.replace('\n', " ")).collect::<Vec<_>>().join("\n\n");
    }
    schema.properties.iter_mut().flat_map(|fields| fields.values_mut()).for_each(tidy);
    if let Some(JSONSchemaPropsOrArray::Schema(items)) = &mut schema.items {
        tidy(items);
    }
    if let Some(JSONSchemaPropsOrBool::Schema(values)) = &mut schema.additional_properties {
        tidy(values);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// What is missing from the fields at and below `path`.
    fn gaps(path: &str, schema: &JSONSchemaProps, found: &mut Vec<String>) {
        let unbounded = match schema.type_.as_deref() {
            Some("string") => schema.max_length.is_none() && schema.enum_.is_none(),
            Some("array") => schema.max_items.is_none(),
            _ => schema.additional_properties.is_some() && schema.max_properties.is_none(),
        };
        if unbounded {
            found.push(format!("{path} has no bound"));
        }
        for (name, field) in schema.properties.iter().flatten() {
            if field.description.is_none() {
                found.push(format!("{path}.{name} has no description"));
            }
            gaps(&format!("{path}.{name}"), field, found);
        }
        if let Some(JSONSchemaPropsOrArray::Schema(items)) = &schema.items {
            gaps(&format!("{path}[]"), items, found);
        }
    }

    #[test]
    fn the_committed_files_are_current() {
        let folder = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("../crds");
        let listed = std::fs::read_to_string(folder.join("Kustomization")).unwrap();
        for crd in crds() {
            let file = format!("{}.yaml", crd.name_any());
            assert!(listed.contains(&file), "add {file} to crds/Kustomization");
            let committed = std::fs::read_to_string(folder.join(&file)).unwrap_or_default();
            assert!(
                committed == crd_manifest(&crd).unwrap(),
                "crds/{file} is stale: run `cargo run --bin marline -- crds --output-dir crds`"
            );
        }
        assert_eq!(folder.read_dir().unwrap().count(), crds().len() + 1, "crds/ holds a file of no kind");
    }

    #[test]
    fn every_field_is_bounded_and_explained() {
        let mut found = Vec::new();
        for crd in crds() {
            let root = crd.spec.versions[0].schema.as_ref().unwrap().open_api_v3_schema.as_ref().unwrap();
            gaps(&crd.spec.names.kind, root, &mut found);
        }
        assert_eq!(found, Vec::<String>::new());
    }
}
