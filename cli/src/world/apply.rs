//! Lays a repository over a cluster, as a sync would.

use std::rc::Rc;

use serde_json::Value;

use super::{Id, Kind, Object, Repository, World};
use crate::finding::{Finding, Reason};

impl World {
    /// Applies `head`. What `base` had and `head` lacks, whether an object or a field, is removed.
    pub fn apply(&mut self, head: &Repository, base: Option<&World>, findings: &mut Vec<Finding>) {
        // An unreadable file may hold what seems to be gone.
        for (&kind, objects) in base.iter().filter(|_| !head.has_gaps()).flat_map(|base| &base.objects) {
            let ids = objects.keys().map(|key| kind.id(key.clone()));
            for id in ids.filter(|id| head.world.get(id).is_none() && !head.refused.contains(id)) {
                self.objects.entry(kind).or_default().remove(&id.key);
            }
        }
        for (&kind, objects) in &head.world.objects {
            for (key, new) in objects {
                let id = kind.id(key.clone());
                let merged = match self.get(&id) {
                    None => Ok(new.clone()),
                    Some(old) => merged(&id, old, new, base.and_then(|base| base.get(&id))),
                };
                match merged {
                    Ok(object) => {
                        self.sealed.remove(&id);
                        self.insert(id, object);
                    }
                    Err(finding) => findings.push(*finding),
                }
            }
        }
        self.sealed.extend(head.world.sealed.iter().cloned());
    }
}

fn merged(id: &Id, old: &Object, new: &Object, base: Option<&Object>) -> Result<Object, Box<Finding>> {
    let (was, wanted) = (&old.json["spec"], &new.json["spec"]);
    if id.kind == Kind::VpcPeering && was["vpcName"] != wanted["vpcName"] {
        let message = format!(
            "vpcName cannot be changed from {}: create another VpcPeering for the other VPC",
            was["vpcName"]
        );
        let location = new.origin.as_ref().map(|origin| origin.locate(&"spec.vpcName".into()));
        return Err(Finding::error(Reason::InvalidValue, &message).on(id).at(location).into());
    }
    let mut json = Value::clone(&old.json);
    if let Some(base) = base {
        remove_dropped(&mut json, &base.json, &new.json);
    }
    json_patch::merge(&mut json, &new.json);
    match id.kind {
        // Nobody else writes these specs.
        kind if kind.is_ours() => json["spec"] = wanted.clone(),
        Kind::Service => keep_added_ports(&mut json, was),
        _ => {}
    }
    Ok(Object { json: Rc::new(json), origin: new.origin.clone(), is_new: old.is_new })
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
                ports.push(old.clone())
            }
            None => {}
        }
    }
}
