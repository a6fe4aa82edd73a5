//! From documents to objects, as `kubectl apply` and the API server would take them in.

use std::rc::Rc;

use marline_api::schema::suggestion;
use marline_kit::{Key, absence};
use marline_peering::cozystack::VirtualPrivateCloud;
use serde_json::{Value, json};

use super::{Defaults, Id, Kind, Object, Repository, crd::Crd, makers, schema};
use crate::{
    finding::{Finding, Reason, Severity},
    input::{self, Document, Field, Origin},
};

const KUSTOMIZE: &str = "kustomize.config.k8s.io/";

/// What the API server sets, and an export therefore has.
pub(super) const SERVERS_METADATA: [&str; 8] = [
    "uid",
    "resourceVersion",
    "generation",
    "creationTimestamp",
    "deletionTimestamp",
    "deletionGracePeriodSeconds",
    "managedFields",
    "selfLink",
];

pub(super) struct Admission<'a> {
    pub repository: &'a mut Repository,
    pub defaults: Defaults<'a>,
}

impl Admission<'_> {
    /// Returns the weight of what is kept.
    pub fn admit(&mut self, document: Document, findings: &mut Vec<Finding>) -> usize {
        let value = &document.value;
        let (version, name) =
            (value["apiVersion"].as_str().unwrap_or_default(), value["kind"].as_str().unwrap_or_default());
        let group = version.rsplit_once('/').map_or("", |(group, _)| group);
        self.repository.manifests += usize::from(!version.is_empty() && !name.is_empty());
        let is_cloud = (group, name) == ("apps.cozystack.io", "VirtualPrivateCloud");
        let kind = Kind::named(group, name).filter(|kind| {
            if kind.is_ours() {
                kind.resource().api_version == version
            } else {
                kind.only_name().is_none_or(|only| value["metadata"]["name"] == only)
            }
        });
        let mut weight = 0;
        for (key, secret) in makers::secrets((group, name), &document, self.defaults.namespace) {
            weight += input::weight(&secret.json);
            self.repository.insert(Kind::Secret.id(key), secret);
        }
        if kind.is_none() && !is_cloud {
            return if weight > 0 && name != "Ingress" {
                weight
            } else {
                weight + self.pass(document, findings)
            };
        }
        weight += input::weight(value);
        self.take(kind, document, findings);
        weight
    }

    /// For a document that no planner reads.
    fn pass(&mut self, document: Document, findings: &mut Vec<Finding>) -> usize {
        let (value, repository) = (&document.value, &mut *self.repository);
        if Repository::is_application(value) {
            let weight = input::weight(value);
            repository.applications.push(document);
            return weight;
        }
        if let Some(crd) = Crd::of(value) {
            repository.crds.push(crd);
            return input::weight(value);
        }
        match (unread(value, &document.origin), value["apiVersion"].as_str(), value["kind"].as_str()) {
            (Some(finding), ..) => findings.push(finding),
            (None, Some(version), Some(kind)) if !version.starts_with(KUSTOMIZE) => {
                *repository.skipped.entry(format!("{kind:.63}")).or_default() += 1;
            }
            _ => {}
        }
        0
    }

    /// Without a kind, it is a VirtualPrivateCloud.
    fn take(&mut self, kind: Option<Kind>, document: Document, findings: &mut Vec<Finding>) {
        let Document { mut value, origin, repeated_keys } = document;
        let repeated = "this key comes twice, and only the last counts: remove one";
        findings.extend(
            repeated_keys.into_iter().map(|at| Finding::warning(Reason::DuplicateKey, repeated).at(at)),
        );

        drop_nulls(&mut value);
        let key = match self.key(&value, kind) {
            Ok(Some(key)) => key,
            Ok(None) => return,
            Err((field, message)) => {
                let error = Finding::error(Reason::InvalidValue, message).within(field);
                let mut location = origin.locate(&field.into());
                location.excerpt.take_if(|_| kind == Some(Kind::Secret));
                return findings.push(input::or_template(error.at(location)));
            }
        };
        let Some(kind) = kind else { return self.admit_cloud(&key, &value, &origin, findings) };
        let id = kind.id(key);
        let faults = schema::findings(&id, schema::faults(kind, &value), &origin);
        let is_refused = faults.iter().any(|it| it.severity == Severity::Error);
        findings.extend(faults.into_iter().map(|it| input::or_template(it).on(&id)));
        if is_refused {
            self.repository.refused.insert(id);
            return;
        }
        if !kind.is_ours() && !absence::is_built_in(&kind.resource().group) {
            let version = value["apiVersion"].as_str().and_then(|it| it.rsplit('/').next());
            self.repository.versions.insert(id.clone(), version.unwrap_or_default().into());
        }
        self.store(id, value, origin, findings);
    }

    /// `None` for an object whose name the server makes up.
    fn key(&self, value: &Value, kind: Option<Kind>) -> Result<Option<Key>, (&'static str, &'static str)> {
        let text = |field: &'static str| match &value["metadata"][field.trim_start_matches("metadata.")] {
            Value::Null => Ok(None),
            Value::String(text) if !text.contains("{{") => {
                Ok(Some(text.as_str()).filter(|text| !text.is_empty()))
            }
            _ => Err((field, "this is not a name: write it as text, in quotes if need be")),
        };
        let Some(name) = text("metadata.name")? else {
            let is_generated =
                value["metadata"]["generateName"].is_string() && !kind.is_some_and(Kind::is_ours);
            return if is_generated {
                Ok(None)
            } else {
                Err(("metadata.name", "it is missing: give the object a name"))
            };
        };
        let namespace = text("metadata.namespace")?.unwrap_or(self.defaults.namespace);
        Ok(Some(if kind.is_none_or(Kind::is_namespaced) {
            Key::namespaced(namespace, name)
        } else {
            Key::cluster(name)
        }))
    }

    fn admit_cloud(&mut self, key: &Key, value: &Value, origin: &Origin, findings: &mut Vec<Finding>) {
        let cloud = match serde_path_to_error::deserialize::<_, Option<VirtualPrivateCloud>>(&value["spec"]) {
            Ok(cloud) => cloud.unwrap_or_default(),
            Err(error) => {
                let field = Field::from("spec").join(&Field::from(&*error.path().to_string()));
                let message = format!(
                    "{field} of VirtualPrivateCloud {key} cannot be read ({}): correct it",
                    error.inner()
                );
                return findings
                    .push(Finding::error(Reason::InvalidValue, &message).at(origin.locate(&field)));
            }
        };
        let (vpc, subnets) = cloud.objects(key, self.defaults.vpc_name_prefix);
        self.repository.cloud_peers.extend(cloud.peers(self.defaults.vpc_name_prefix));
        self.repository.clouds.insert(Key::of(&vpc));
        self.store(Kind::Vpc.id(Key::of(&vpc)), json!(vpc), origin.clone(), findings);
        for (at, subnet) in subnets.iter().enumerate() {
            let origin = origin.within(&Field::from("spec.subnets").index(at));
            self.store(Kind::Subnet.id(Key::of(subnet)), json!(subnet), origin, findings);
        }
    }

    fn store(&mut self, id: Id, mut value: Value, origin: Origin, findings: &mut Vec<Finding>) {
        if value.get("sops").is_some() {
            self.repository.world.sealed.insert(id.clone());
        }
        as_applied(&id, &mut value);
        let object = Object { json: Rc::new(value), origin: Some(origin), is_new: true, maker: None };
        findings.extend(self.repository.insert(id, object));
    }
}

/// Leaves what an apply would send, and adds what the server then would.
fn as_applied(id: &Id, value: &mut Value) {
    let Some(object) = value.as_object_mut() else { return };
    object.retain(|key, _| !matches!(&**key, "apiVersion" | "kind" | "status"));
    let Some(Value::Object(metadata)) = object.get_mut("metadata") else { return };
    metadata.retain(|key, _| !SERVERS_METADATA.contains(&&**key));
    match &id.key.namespace {
        Some(namespace) if metadata.get("namespace").is_some_and(|given| given == namespace) => None,
        Some(namespace) => metadata.insert("namespace".into(), namespace.clone().into()),
        None => metadata.remove("namespace"),
    };
    if id.kind == Kind::Namespace {
        json_patch::merge(
            value,
            &json!({ "metadata": { "labels": { "kubernetes.io/metadata.name": id.key.name } } }),
        );
    }
}

/// The API server takes a null field for an absent one.
fn drop_nulls(value: &mut Value) {
    match value {
        Value::Object(map) => map.retain(|_, inner| {
            drop_nulls(inner);
            !inner.is_null()
        }),
        Value::Array(items) => items.iter_mut().for_each(drop_nulls),
        _ => {}
    }
}

/// What there is to say of a document that no planner reads. Mostly nothing.
fn unread(value: &Value, origin: &Origin) -> Option<Finding> {
    let (version, name) =
        (value["apiVersion"].as_str().unwrap_or_default(), value["kind"].as_str().unwrap_or_default());
    let at = |field: &str| origin.locate(&field.into());
    let ours = &Kind::VpcPeering.resource().api_version;
    if value.as_array().is_some_and(|items| items.iter().any(|item| item["apiVersion"] == **ours)) {
        let message = "kubectl does not read a bare list of objects: put it under items of a List";
        return Some(Finding::error(Reason::UnknownKind, message).at(at("")));
    }
    if version.starts_with(KUSTOMIZE) {
        let inert = ["apiVersion", "kind", "metadata", "resources"];
        let field = value.as_object()?.keys().find(|key| !inert.contains(&key.as_str()))?;
        let message = format!("{field} is not applied: give its folder, with kustomize or kubectl on PATH");
        return Some(
            Finding::not_evaluated(Reason::Kustomization, &message)
                .at(origin.locate_key(&Field::default().key(field))),
        );
    }
    let group = version.split('/').next().unwrap_or_default();
    let is_our_kind = name.parse().is_ok_and(Kind::is_ours);
    let is_our_group = group.starts_with("marline")
        || strsim::damerau_levenshtein(&format!("{group:.32}"), marline_api::GROUP) <= 2;
    let (field, message) = if is_our_kind && (is_our_group || !group.contains('.')) {
        ("apiVersion", format!("{name} is not in {version:?}: write apiVersion {ours}"))
    } else if is_our_group
        && group.contains('.')
        && !name.strip_suffix("List").is_some_and(|item| item.parse().is_ok_and(Kind::is_ours))
    {
        let kinds = || Kind::ours().map(<&str>::from);
        let fix = suggestion(name, kinds()).map_or_else(
            || format!("set kind to one of {}", kinds().collect::<Vec<_>>().join(", ")),
            |kind| format!("did you mean {kind}?"),
        );
        ("kind", format!("marline has no kind {name:?}: {fix}"))
    } else {
        return None;
    };
    Some(input::or_template(Finding::error(Reason::UnknownKind, &message).at(at(field))))
}
