//! The Secrets that cert-manager, External Secrets and Sealed Secrets will make.

use std::rc::Rc;

use marline_api::foreign::gateway;
use marline_kit::Key;
use serde_json::{Map, Value, json};

use super::Object;
use crate::input::Document;

#[derive(Clone, Copy, PartialEq, Eq, strum::Display)]
pub enum Maker {
    /// One in Git, or one that cert-manager makes for an annotation.
    Certificate,
    ExternalSecret,
    SealedSecret,
}

/// Each has only the names of its keys, and no data at all where those are not known.
pub(super) fn secrets(
    type_: (&str, &str),
    Document { value, origin, .. }: &Document,
    namespace: &str,
) -> Vec<(Key, Object)> {
    let (metadata, spec) = (&value["metadata"], &value["spec"]);
    let namespace = metadata["namespace"].as_str().filter(|it| !it.is_empty()).unwrap_or(namespace);
    let secret = |maker, name: &Value, template: &Value, keys: Option<Vec<&str>>| {
        let mut json = json!({ "metadata": { "name": name.as_str()?, "namespace": namespace } });
        if template["labels"].as_object().is_some_and(|it| it.values().all(Value::is_string)) {
            json["metadata"]["labels"] = template["labels"].clone();
        }
        if let Some(keys) = keys {
            json["data"] =
                keys.into_iter().map(|key| (key.into(), "eA==".into())).collect::<Map<_, _>>().into();
        }
        let object =
            Object { json: Rc::new(json), origin: Some(origin.clone()), is_new: true, maker: Some(maker) };
        Some((Key::namespaced(namespace, name.as_str()?), object))
    };
    let issued = |name: &Value| secret(Maker::Certificate, name, &spec["secretTemplate"], None);
    let has_an_issuer = || {
        ["cert-manager.io/issuer", "cert-manager.io/cluster-issuer"]
            .iter()
            .any(|it| metadata["annotations"][it].is_string())
    };
    match type_ {
        ("cert-manager.io", "Certificate") => issued(&spec["secretName"]).into_iter().collect(),
        ("networking.k8s.io", "Ingress") if has_an_issuer() => {
            items(&spec["tls"]).filter_map(|it| issued(&it["secretName"])).collect()
        }
        (gateway::GROUP, "Gateway") if has_an_issuer() => {
            let named = items(&spec["listeners"]).filter(|it| it["hostname"].is_string());
            let references = named.flat_map(|it| items(&it["tls"]["certificateRefs"]));
            let own = references.filter(|it| it["namespace"].as_str().is_none_or(|it| it == namespace));
            own.filter_map(|it| issued(&it["name"])).collect()
        }
        // Under the other policies, it only adds to a Secret that exists.
        ("external-secrets.io", "ExternalSecret")
            if !matches!(spec["target"]["creationPolicy"].as_str(), Some("None" | "Merge")) =>
        {
            let target = &spec["target"];
            let are_known = spec["dataFrom"].is_null() && target["template"].is_null();
            let keys =
                are_known.then(|| items(&spec["data"]).filter_map(|it| it["secretKey"].as_str()).collect());
            let name = target.get("name").unwrap_or(&metadata["name"]);
            let keys = keys.filter(|it: &Vec<_>| !it.is_empty());
            secret(Maker::ExternalSecret, name, &target["template"]["metadata"], keys).into_iter().collect()
        }
        ("bitnami.com", "SealedSecret") => {
            let maps =
                [&spec["encryptedData"], &spec["template"]["data"]].into_iter().filter_map(Value::as_object);
            let keys = Some(maps.flat_map(Map::keys).map(String::as_str).collect())
                .filter(|it: &Vec<_>| !it.is_empty());
            secret(Maker::SealedSecret, &metadata["name"], &spec["template"]["metadata"], keys)
                .into_iter()
                .collect()
        }
        _ => Vec::new(),
    }
}

impl Object {
    /// Whether it is a Secret that will be made with a certificate, as far as its maker tells.
    pub fn is_coming(&self) -> bool {
        let data = &self.json["data"];
        self.maker.is_some()
            && (data.is_null() || (data["tls.crt"].is_string() && data["tls.key"].is_string()))
    }

    pub(super) fn labelled_as(mut self, other: &Self) -> Self {
        if let Some(labels) = other.json["metadata"].get("labels") {
            json_patch::merge(Rc::make_mut(&mut self.json), &json!({ "metadata": { "labels": labels } }));
        }
        self
    }
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}
