//! Gateway API, on a scene with the classes `own` and `shared`.

mod incremental;
mod table;

use kube::Resource;
use marline_api::foreign::gateway::Document;
use marline_kit::Store;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::{NOW, Scene, key};
use crate::{
    Acknowledged, Input, Planner,
    model::{Kind, Object},
    source::with_store,
};

const FLEET_CLASS: &str =
    "parametersRef: {group: marline.dev, kind: EnvoyFleet, namespace: edge, name: envoy}";

fn scene() -> Scene {
    let mut scene = Scene::open();
    scene.tenant("a", &["10.0.0.1"]);
    scene.tenant("b", &["10.0.0.2"]);
    scene.class("own", Some(""));
    scene.class("shared", Some(FLEET_CLASS));
    scene
}

fn yaml(fields: &str) -> Value {
    serde_saphyr::from_str(&format!("{{{fields}}}")).unwrap()
}

/// Stores an object as the API server would: a new spec is a new generation, and keeps the status.
fn put<K: Resource + DeserializeOwned + AsRef<Document>>(store: &Store<K>, object: &Object, change: &Value) {
    let first = json!({"metadata": {"namespace": object.key().namespace, "name": object.key().name, "uid": object.to_string()}});
    let mut whole = store.get(object.key()).map_or(first, |it| json!((*it).as_ref()));
    for (field, value) in change.as_object().unwrap() {
        match field.as_str() {
            "metadata" => json_patch::merge(&mut whole[field], value),
            _ => whole[field] = value.clone(),
        }
    }
    let generation =
        whole["metadata"]["generation"].as_i64().unwrap_or(0) + i64::from(!change["spec"].is_null());
    whole["metadata"]["generation"] = generation.into();
    store.insert(serde_json::from_value(whole).unwrap());
}

impl Scene {
    /// `None` deletes it.
    fn gateway_api(&mut self, kind: Kind, name: &str, birth: u8, spec: Option<&str>) {
        let key = if name.contains('/') { key(name) } else { marline_kit::Key::cluster(name) };
        let (object, stores) = (Object::new(kind, key), &self.observed.gateway);
        if let Some(spec) = spec {
            let change = json!({"metadata": yaml(&super::born(birth)), "spec": yaml(spec)});
            with_store!(stores, kind, |store| put(store, &object, &change), unreachable!());
        } else {
            with_store!(stores, kind, |store| drop(store.remove(object.key())), unreachable!());
        }
        self.pending.push(Input::Gateway(object));
    }

    fn class(&mut self, name: &str, fields: Option<&str>) {
        let spec = fields.map(|it| format!("controllerName: marline.dev/gateway, {it}"));
        self.gateway_api(Kind::GatewayClass, name, 0, spec.as_deref());
    }

    fn gateway(&mut self, name: &str, birth: u8, class: &str, listeners: &[&str]) {
        let spec = format!(
            "gatewayClassName: {class}, allowedListeners: {{namespaces: {{from: All}}}}, {}",
            listed(listeners)
        );
        self.gateway_api(Kind::Gateway, name, birth, Some(&spec));
    }

    /// Lets the routes of namespace `a` reach the Services of `b`.
    fn grant(&mut self, is_granted: bool) {
        let spec = "spec: {from: [{group: gateway.networking.k8s.io, kind: HTTPRoute, namespace: a}], to: [{group: '', kind: Service}]}";
        self.observed.gateway.grants.remove(&key("b/grant"));
        if is_granted {
            self.observed.gateway.grants.insert(super::object("b/grant", "", spec));
        }
        self.pending.push(Input::Grants("b".into()));
    }

    /// Returns whether it changed.
    pub(super) fn write_gateway_status(&self, object: &Object) -> bool {
        let stores = &self.observed.gateway;
        let Some(document) = stores.get(object) else { return false };
        let status = planned(&self.planner, object);
        let is_new = status != document.status();
        with_store!(
            stores,
            object.kind(),
            |store| put(store, object, &json!({"status": status})),
            unreachable!()
        );
        is_new
    }

    /// The reasons of the conditions that are amiss, or `-`: the object's own, or those of each of a list's entries.
    fn amiss(&mut self, kind: Kind, name: &str, list: Option<&str>) -> Vec<String> {
        self.settle();
        let status = self.observed.gateway.get(&Object::new(kind, key(name))).unwrap().status();
        let of = |holder: &Value| {
            let is_bad = |it: &&Value| {
                let is_negative = ["Conflicted", "PartiallyInvalid", "marline.dev/Shadowed"]
                    .iter()
                    .any(|type_| it["type"] == *type_);
                (it["status"] == "True") == is_negative
            };
            let mut all = holder["conditions"].as_array().unwrap().iter().filter(is_bad);
            all.find(|it| it["reason"] != "Pending")
                .map_or("-", |it| it["reason"].as_str().unwrap())
                .to_owned()
        };
        list.map_or_else(
            || vec![of(&status)],
            |list| status[list].as_array().into_iter().flatten().map(of).collect(),
        )
    }
}

fn planned(planner: &Planner, object: &Object) -> Value {
    planner.gateway_status(object, &Acknowledged, &[], NOW).unwrap().status
}

/// Listeners named `l0`, `l1` and so on, each from `PROTOCOL:PORT [HOSTNAME]`. They take every namespace's routes.
fn listed(listeners: &[&str]) -> String {
    let one = |(at, short): (usize, &&str)| {
        let (head, hostname) = short
            .split_once(' ')
            .map_or((*short, String::new()), |(head, it)| (head, format!("hostname: '{it}',")));
        let (protocol, port) = head.split_once(':').unwrap();
        let tls = match protocol {
            "HTTPS" => "tls: {certificateRefs: [{name: tls}]},",
            "TLS" => "tls: {mode: Passthrough},",
            _ => "",
        };
        format!(
            "{{name: l{at}, protocol: {protocol}, port: {port}, {hostname} {tls} allowedRoutes: {{namespaces: {{from: All}}}}}}"
        )
    };
    format!("listeners: [{}]", listeners.iter().enumerate().map(one).collect::<Vec<_>>().join(", "))
}
