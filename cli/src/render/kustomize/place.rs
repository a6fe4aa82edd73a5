//! Which resource or patch gave a rendered field its value.
//!
//! Kustomize can annotate an object with its file, but not a field with its patch, and it slows every build to
//! do so. So names and patches are followed here, and only once there is something to place.

use std::{cell::OnceCell, collections::HashMap, rc::Rc};

use regex::Regex;
use serde_json::Value;

use super::tree::{Kustomization, Role};
use crate::{
    input::{Checkout, Document, Field, Location, Part, Source},
    render::{Layer, documents_or_none, layer::likeness},
};

pub struct Sources {
    top: Rc<Kustomization>,
    checkout: Rc<Checkout>,
    /// By kind and last name.
    objects: OnceCell<HashMap<(String, String), Vec<Object>>>,
}

struct Object {
    kind: String,
    namespace: Option<String>,
    /// Each that it has had, and so may be patched by.
    names: Vec<String>,
    /// Its resource, and then its patches in order.
    layers: Vec<Rc<Layer>>,
}

impl Sources {
    pub fn new(top: Rc<Kustomization>, checkout: Rc<Checkout>) -> Self {
        Self { top, checkout, objects: OnceCell::new() }
    }

    fn apply(&self, own: &Kustomization, objects: &mut Vec<Object>) {
        for reference in own.references.iter().filter(|it| it.role == Role::Resource) {
            let mut added: Vec<_> =
                documents_or_none(&self.checkout, &reference.real).into_iter().map(Object::from).collect();
            reference.inner.iter().for_each(|inner| self.apply(inner, &mut added));
            objects.append(&mut added);
        }
        let components = own.references.iter().filter(|it| it.role == Role::Component);
        components.filter_map(|it| it.inner.as_ref()).for_each(|component| self.apply(component, objects));
        for layer in &own.layers {
            for key in ["patchesStrategicMerge", "patches", "patchesJson6902"] {
                for at in 0..layer.value[key].as_array().map_or(0, Vec::len) {
                    self.patch(
                        own,
                        &Layer::within(&layer.value, &layer.origin, &Field::from(key).index(at)),
                        objects,
                    );
                }
            }
        }
        let text = |key: &str| own.staged[key].as_str().unwrap_or_default();
        for object in objects {
            let name = match object.names.last() {
                _ if object.kind == "Namespace" => {
                    Some(text("namespace").to_owned()).filter(|it| !it.is_empty())
                }
                last => last.map(|name| [text("namePrefix"), name, text("nameSuffix")].concat()),
            };
            object.names.extend(name.filter(|it| !object.names.ends_with(std::slice::from_ref(it))));
            object.namespace = own.staged["namespace"].as_str().map(String::from).or(object.namespace.take());
        }
    }

    fn patch(&self, own: &Kustomization, entry: &Layer, objects: &mut [Object]) {
        let path = entry.value["path"]
            .as_str()
            .or(entry.value.as_str())
            .map(|it| crate::input::lexical(&own.folder.join(it)));
        let documents = match own.references.iter().find(|it| Some(&it.spelt) == path.as_ref()) {
            Some(file) => documents_or_none(&self.checkout, &file.real),
            None => entry.origin.embedded(&"patch".into()),
        };
        for Document { value, origin, .. } in documents {
            let target = entry.value.get("target");
            let kind = target.unwrap_or(&value)["kind"].as_str();
            let name = target.unwrap_or(&value["metadata"])["name"]
                .as_str()
                .and_then(|it| Regex::new(&format!("^(?:{it})$")).ok());
            let operation = |(at, operation): (usize, &Value)| {
                let field = Field::default().index(at).key(if operation["op"] == "remove" {
                    "path"
                } else {
                    "value"
                });
                let steps = operation["path"].as_str().unwrap_or_default().split('/').skip(1);
                let under = steps.map(|it| it.replace("~1", "/").replace("~0", "~")).collect();
                Rc::new(Layer { under, value: operation["value"].clone(), origin: origin.within(&field) })
            };
            let layers: Vec<_> = match value.as_array() {
                Some(operations) => operations.iter().enumerate().map(operation).collect(),
                None => vec![Rc::new(Layer::within(&value, &origin, &Field::default()))],
            };
            let chosen = objects.iter_mut().filter(|it| {
                kind.is_none_or(|kind| kind == it.kind)
                    && name.as_ref().is_none_or(|name| it.names.iter().any(|it| name.is_match(it)))
            });
            chosen.for_each(|object| object.layers.extend_from_slice(&layers));
        }
    }

    fn find(&self, rendered: &Value) -> Option<&Object> {
        let objects = self.objects.get_or_init(|| {
            let (mut all, mut index) = (Vec::new(), HashMap::<_, Vec<_>>::new());
            self.apply(&self.top, &mut all);
            for object in all {
                index
                    .entry((object.kind.clone(), object.names.last().cloned().unwrap_or_default()))
                    .or_default()
                    .push(object);
            }
            index
        });
        let (kind, name) = (rendered["kind"].as_str()?, rendered["metadata"]["name"].as_str()?);
        let namespace = rendered["metadata"]["namespace"].as_str();
        if let Some(named) = objects.get(&(kind.into(), name.into())) {
            return named.iter().max_by_key(|it| it.namespace.as_deref() == namespace);
        }
        // A patch or a replacement has renamed it.
        let alike = objects.values().flatten().filter(|it| it.kind == kind);
        let scored =
            alike.map(|it| (likeness(&it.layers[0].value["spec"], &rendered["spec"]), &it.names, it));
        scored.filter(|it| it.0 > 0).max_by_key(|it| (it.0, it.1)).map(|it| it.2)
    }
}

impl From<Document> for Object {
    fn from(document: Document) -> Self {
        let text = |value: &Value| value.as_str().map(String::from);
        let (value, metadata) = (&document.value, &document.value["metadata"]);
        Self {
            kind: text(&value["kind"]).unwrap_or_default(),
            namespace: text(&metadata["namespace"]),
            names: text(&metadata["name"]).into_iter().collect(),
            layers: vec![Rc::new(document.into())],
        }
    }
}

impl Source for Sources {
    fn place(&self, _: &str, rendered: &Value, field: &Field, part: Part) -> Location {
        let Some(object) = self.find(rendered) else {
            return Location::of_file(self.checkout.name(&self.top.file));
        };
        // Every patch repeats these.
        let is_identity = field.0.len() < 2 || *field == Field::from("metadata.name");
        let layers = &object.layers[..if is_identity { 1 } else { object.layers.len() }];
        let trails = layers.iter().filter_map(|it| it.follow(rendered, field));
        let best =
            trails.enumerate().filter(|(at, it)| *at == 0 || it.fit.depth > 1).max_by_key(|(_, it)| it.fit);
        best.map_or_else(|| object.layers[0].origin.find(field, part), |(_, trail)| trail.locate(part))
    }
}
