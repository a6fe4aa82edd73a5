//! Why the API server would refuse an object. Its CRD has the rules, except for metadata.

use marline_api::{
    DnsLabel, LabelKey, LabelValue, ObjectName,
    schema::{Fault, FaultKind, Schema, Step, mistyped, unknown_field},
};
use serde_json::Value;

use super::{Id, Kind, admit::SERVERS_METADATA};
use crate::{
    finding::{Finding, Reason},
    input::{Field, Origin, Part},
};

const OWNERS_METADATA: [&str; 7] =
    ["name", "generateName", "namespace", "labels", "annotations", "finalizers", "ownerReferences"];
/// Of one object's metadata.
const MOST_FAULTS: usize = 100;

pub fn faults(kind: Kind, object: &Value) -> Vec<Fault> {
    // SOPS may have encrypted the labels.
    if !kind.is_ours() && object.get("sops").is_some() {
        return Vec::new();
    }
    let mut all = metadata(kind, &object["metadata"]);
    let mut faults: Vec<_> = all.by_ref().take(MOST_FAULTS).collect();
    let rest = all.count();
    faults.extend(
        (rest > 0)
            .then(|| Fault::invalid(format!("{rest} more faults are not listed: correct the others first"))),
    );
    let mut faults: Vec<_> = faults.into_iter().map(|it| it.under([key("metadata")])).collect();
    if kind.is_ours() {
        faults.extend(Schema::of_kind(kind.into()).into_iter().flat_map(|it| it.faults(object)));
    }
    faults
}

pub fn findings(id: &Id, faults: Vec<Fault>, origin: &Origin) -> Vec<Finding> {
    let finding = |Fault { path, kind, message }| {
        let (finding, part) = match kind {
            FaultKind::UnknownField => (Finding::error(Reason::UnknownField, &message), Part::Key),
            FaultKind::NotEvaluated => {
                (Finding::not_evaluated(Reason::RuleNotEvaluated, &message), Part::Value)
            }
            _ => (Finding::error(Reason::InvalidValue, &message), Part::Value),
        };
        let field = Field(path);
        let mut location = origin.find(&field, part);
        location.excerpt.take_if(|_| id.kind == Kind::Secret);
        if field.0.is_empty() { finding } else { finding.within(field) }.at(location)
    };
    faults.into_iter().map(finding).collect()
}

fn metadata(kind: Kind, metadata: &Value) -> impl Iterator<Item = Fault> {
    let known = || OWNERS_METADATA.into_iter().chain(SERVERS_METADATA);
    let keys = metadata.as_object().into_iter().flatten().map(|(key, _)| key);
    let unknown =
        keys.filter(move |key| known().all(|it| it != *key)).map(move |key| unknown_field(key, known()));

    let text = |field: &str| metadata[field].as_str().filter(|it| !it.is_empty());
    let name = text("name").and_then(|name| match kind {
        Kind::Namespace | Kind::Service => name.parse::<DnsLabel>().err(),
        _ => name.parse::<ObjectName>().err(),
    });
    let namespace =
        text("namespace").filter(|_| kind.is_namespaced()).and_then(|it| it.parse::<DnsLabel>().err());
    let names = [("name", name), ("namespace", namespace)].into_iter();
    let names =
        names.filter_map(|(field, error)| Some(Fault::invalid(error?.to_string()).under([key(field)])));

    let entries = ["labels", "annotations"].into_iter().flat_map(move |map| {
        let whole = metadata.get(map).and_then(|it| mistyped(it, "object")).map(|it| it.under([key(map)]));
        let each = metadata[map].as_object().into_iter().flatten().filter_map(move |(name, value)| {
            // The server reads an annotation's key in lower case.
            let key_error =
                if map == "labels" { name.parse::<LabelKey>() } else { name.to_lowercase().parse() }.err();
            let value_error = || value.as_str().filter(|_| map == "labels")?.parse::<LabelValue>().err();
            let fault = mistyped(value, "string")
                .or_else(|| Some(Fault::invalid(key_error.or_else(value_error)?.to_string())))?;
            Some(fault.under([key(map), key(name)]))
        });
        whole.into_iter().chain(each)
    });
    unknown.chain(names).chain(entries)
}

fn key(name: &str) -> Step {
    Step::Key(name.into())
}
