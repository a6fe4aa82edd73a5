//! Lays a repository over a cluster, as a sync would.

use std::{collections::BTreeSet, path::Path, rc::Rc};

use serde_json::Value;

use super::{Id, Kind, Maker, Object, Repository, World, schema};
use crate::{
    finding::{Finding, Reason, Severity},
    input::STDIN_NAME,
};

impl World {
    /// Applies `head`. What `base` had and `head` lacks, whether an object or a field, is removed.
    pub fn apply(&mut self, head: &Repository, base: Option<&World>, findings: &mut Vec<Finding>) {
        if let Some(base) = base {
            self.prune(head, base, findings);
        }
        for (&kind, objects) in &head.world.objects {
            for (key, new) in objects {
                let id = kind.id(key.clone());
                let object = match self.get(&id) {
                    None => new.clone(),
                    // The cluster's Secret tells more than its maker.
                    Some(Object { origin: None, .. })
                        if new.maker.is_some() && !self.sealed.contains(&id) =>
                    {
                        continue;
                    }
                    Some(old) => {
                        let refusals = refusals(head, &id, old, new);
                        if !refusals.is_empty() {
                            findings.extend(refusals);
                            continue;
                        }
                        merged(&id, old, new, base.and_then(|base| base.get(&id)))
                    }
                };
                self.sealed.remove(&id);
                self.insert(id, object);
            }
        }
        self.sealed.extend(head.world.sealed.iter().cloned());
    }

    fn prune(&mut self, head: &Repository, base: &World, findings: &mut Vec<Finding>) {
        // The two commits lie in different folders, so only a file's own name can be compared.
        let gaps: BTreeSet<_> = head.gaps().into_iter().map(|file| Path::new(file).file_name()).collect();
        let may_hide =
            |file: &str| [file, STDIN_NAME].iter().any(|file| gaps.contains(&Path::new(file).file_name()));
        let (mut pruned, mut kept) = (Self::default(), 0);
        for (&kind, objects) in &base.objects {
            for (id, object) in objects.iter().map(|(key, object)| (kind.id(key.clone()), object)) {
                // cert-manager leaves a Secret behind.
                let is_left = self.is_live && object.maker == Some(Maker::Certificate);
                if is_left || head.world.get(&id).is_some() || head.refused.contains(&id) {
                    continue;
                }
                if head.is_incomplete || object.origin.as_ref().is_some_and(|origin| may_hide(origin.file()))
                {
                    kept += 1;
                } else {
                    self.remove(&id);
                    self.sealed.remove(&id);
                    pruned.insert(id, object.clone());
                }
            }
        }
        if kept > 0 {
            let message = format!(
                "{kept} of the base's objects are taken as unchanged, as their file was not read: correct that first"
            );
            findings.push(Finding::warning(Reason::NotPruned, &message));
        }
        self.pruned = Some(Rc::new(pruned));
    }
}

/// Why the API server would not take the one for the other.
fn refusals(head: &Repository, id: &Id, old: &Object, new: &Object) -> Vec<Finding> {
    let Some((schema, origin)) = head.schema_of(id).zip(new.origin.as_ref()) else { return Vec::new() };
    let found = schema::findings(id, schema.faults_of_change(&old.json, &new.json), origin).into_iter();
    found.filter(|it| it.severity == Severity::Error).map(|it| it.on(id)).collect()
}

fn merged(id: &Id, old: &Object, new: &Object, base: Option<&Object>) -> Object {
    let (was, wanted) = (&old.json["spec"], &new.json["spec"]);
    let mut json = Value::clone(&old.json);
    if let Some(base) = base {
        remove_dropped(&mut json, &base.json, &new.json);
    }
    json_patch::merge(&mut json, &new.json);
    match id.kind {
        // Nobody else writes these specs.
        kind if kind.has_a_verdict() => json["spec"] = wanted.clone(),
        Kind::Service => keep_added_ports(&mut json, was),
        _ => {}
    }
    Object { json: Rc::new(json), origin: new.origin.clone(), is_new: old.is_new, maker: new.maker }
}

fn remove_dropped(target: &mut Value, base: &Value, head: &Value) {
    let (Value::Object(target), Value::Object(base)) = (target, base) else { return };
    for (key, was) in base {
        match target.get_mut(key) {
            // Others may have added keys to a map.
            Some(inner @ Value::Object(_)) => remove_dropped(inner, was, &head[key]),
            Some(_) if head.get(key).is_none() => drop(target.remove(key)),
            _ => {}
        }
    }
}

/// A Service's ports are a keyed list, so an apply leaves those that marline added, and each one's nodePort.
fn keep_added_ports(service: &mut Value, was: &Value) {
    let Some(Value::Array(ports)) = service.pointer_mut("/spec/ports") else { return };
    let key = |port: &Value| (port["port"].clone(), port["protocol"].as_str().unwrap_or("TCP").to_owned());
    for old in was["ports"].as_array().into_iter().flatten() {
        match ports.iter_mut().find(|port| key(port) == key(old)).and_then(Value::as_object_mut) {
            Some(port) => port.extend(
                old.get("nodePort")
                    .filter(|_| !port.contains_key("nodePort"))
                    .map(|number| ("nodePort".into(), number.clone())),
            ),
            None if old["name"].as_str().is_some_and(|name| name.starts_with("marline-")) => {
                ports.push(old.clone());
            }
            None => {}
        }
    }
}
