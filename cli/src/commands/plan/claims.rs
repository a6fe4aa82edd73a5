//! Who may claim what: a fleet's grants, a Gateway's allowed namespaces, ReferenceGrants and standing consent.
//!
//! Each is told for its selector, which holds for namespaces to come, and for each known namespace that it affects.

use std::{
    collections::{BTreeMap, BTreeSet},
    iter,
};

use marline_api::{
    LabelSelector, SelectorOperator,
    listeners::{Grant, Hostname, PortRange},
};
use marline_kit::Key;
use rangemap::RangeInclusiveSet;
use serde::Deserialize;
use serde_json::{Value, json};

use super::facts::{Fact, Section, settings};
use crate::world::{Id, Kind, World};

const NAME: &str = "kubernetes.io/metadata.name";
const KINDS: [Kind; 4] = [Kind::EnvoyFleet, Kind::Gateway, Kind::ReferenceGrant, Kind::VpcPeering];

type Labels = BTreeMap<String, String>;

#[derive(PartialEq)]
struct Permit {
    who: LabelSelector,
    right: Right,
}

#[derive(PartialEq)]
enum Right {
    Listeners(Grant),
    /// One that is had whole or not at all.
    Other(String),
}

/// What may no longer be claimed, and what newly may.
pub fn compare(old: &World, new: &World) -> [Vec<Fact>; 2] {
    let known = [old, new].into_iter().flat_map(|it| it.all(Kind::Namespace)).map(|(key, _)| &*key.name);
    let namespaces: BTreeMap<_, _> =
        known.map(|name| (name, [old, new].map(|it| labels(it, name)))).collect();
    let relabelled: BTreeMap<_, _> =
        namespaces.iter().filter(|(_, [was, is])| was != is).map(|(name, it)| (*name, it.clone())).collect();
    let ids = [old, new]
        .into_iter()
        .flat_map(|world| KINDS.map(|kind| world.all(kind).map(move |(key, _)| kind.id(key.clone()))));

    let mut facts = [Vec::new(), Vec::new()];
    for id in ids.flatten().collect::<BTreeSet<_>>() {
        let both = [old, new].map(|it| permits(it, &id));
        let by_labels = both.iter().flatten().any(|it| only_name(&it.who).is_none());
        let affected = if both[0] == both[1] { &relabelled } else { &namespaces };
        for (at, facts) in facts.iter_mut().enumerate() {
            let (own, others) = (&both[at], &both[1 - at]);
            let mut claims = BTreeSet::new();
            for who in own.iter().map(|it| &it.who).filter(|it| only_name(it).is_none()) {
                let given = beyond(&rights(own, |it| it == who), &rights(others, |it| covers(it, who)));
                claims.extend(given.into_iter().map(|what| (words(who), what)));
            }
            let named = own
                .iter()
                .filter_map(|it| only_name(&it.who))
                .map(|name| (name, [old, new].map(|it| labels(it, name))));
            let named: BTreeMap<_, _> = named.collect();
            let everyone = words(&LabelSelector::default());
            for (name, labels) in named.iter().chain(by_labels.then_some(affected).into_iter().flatten()) {
                let given = beyond(
                    &rights(own, |it| it.matches(&labels[at])),
                    &rights(others, |it| it.matches(&labels[1 - at])),
                );
                // A fleet's own namespace needs no grant.
                let is_at_home = id.kind == Kind::EnvoyFleet && id.key.namespace.as_deref() == Some(name);
                for what in given.into_iter().filter(|_| !is_at_home) {
                    if !claims.contains(&(everyone.clone(), what.clone())) {
                        claims.insert((format!("namespace {name}"), what));
                    }
                }
            }
            let fact = |(title, what)| Fact {
                section: Section::Claims,
                title,
                object: id.clone(),
                detail: format!("{what}, on {id}"),
            };
            facts.extend(claims.into_iter().map(fact));
        }
    }
    facts
}

fn labels(world: &World, name: &str) -> Labels {
    let namespace = world.get(&Kind::Namespace.id(Key::cluster(name)));
    let given = namespace.and_then(|it| Labels::deserialize(&it.json["metadata"]["labels"]).ok());
    given.unwrap_or_else(|| [(NAME.into(), name.into())].into())
}

fn permits(world: &World, id: &Id) -> Vec<Permit> {
    let Some(spec) = world.get(id).map(|it| &it.json["spec"]) else { return Vec::new() };
    let items = |key: &str| spec[key].as_array().into_iter().flatten();
    let permit = |who: &Value, what: String| {
        Some(Permit { who: LabelSelector::deserialize(who).ok()?, right: Right::Other(what) })
    };
    let allowed = |namespaces: &Value, what: String| match namespaces["from"].as_str()? {
        "All" => permit(&json!({}), what),
        "Selector" => permit(&namespaces["selector"], what),
        _ => None,
    };
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    match id.kind {
        Kind::EnvoyFleet => {
            let grants = items("grants").filter_map(|it| Grant::deserialize(it).ok());
            grants
                .map(|it| Permit { who: it.namespace_selector.clone(), right: Right::Listeners(it) })
                .collect()
        }
        Kind::Gateway if !world.is_anothers(id) => {
            let routes = items("listeners").map(|it| {
                allowed(
                    &it["allowedRoutes"]["namespaces"],
                    format!("routes of listener {}", text(&it["name"])),
                )
            });
            routes
                .chain([allowed(&spec["allowedListeners"]["namespaces"], "listeners of its own".into())])
                .flatten()
                .collect()
        }
        Kind::ReferenceGrant => {
            let pairs =
                items("from").take(16).flat_map(|from| items("to").take(16).map(move |to| (from, to)));
            let each = pairs.filter_map(|(from, to)| {
                let kind = text(&to["kind"]);
                let target =
                    to["name"].as_str().map_or(format!("any {kind}"), |name| format!("{kind} {name}"));
                permit(
                    &json!({ "matchLabels": { NAME: from["namespace"] } }),
                    format!("{target} for its {}s", text(&from["kind"])),
                )
            });
            each.collect()
        }
        Kind::VpcPeering => {
            let each = items("acceptPeers").filter_map(|it| {
                let fields = it.as_object()?.iter().filter(|(key, _)| *key != "namespaceSelector");
                let terms: Vec<_> = fields.flat_map(|(key, value)| settings(key, value)).collect();
                permit(
                    &it["namespaceSelector"],
                    format!("a link with VPC {} ({})", text(&spec["vpcName"]), terms.join(", ")),
                )
            });
            each.collect()
        }
        _ => Vec::new(),
    }
}

fn rights(permits: &[Permit], chooses: impl Fn(&LabelSelector) -> bool) -> Vec<&Right> {
    permits.iter().filter(|it| chooses(&it.who)).map(|it| &it.right).collect()
}

/// What some rights allow that the others do not.
fn beyond(own: &[&Right], others: &[&Right]) -> Vec<String> {
    let grants =
        || others.iter().filter_map(|it| if let Right::Listeners(grant) = it { Some(grant) } else { None });
    let mut claims = Vec::new();
    for right in own.iter().filter(|it| !others.contains(it)) {
        let grant = match right {
            Right::Listeners(grant) => grant,
            Right::Other(what) => {
                claims.push(what.clone());
                continue;
            }
        };
        let new_ports = without(ports([grant]), &ports(grants()));
        claims.extend(spell(&new_ports));
        for hostname in hostnames(grant) {
            let name = hostname.map_or("any exact hostname".into(), |it| format!("hostname {it}"));
            let has_it = |other: Option<&Hostname>| match (other, hostname) {
                (None, wanted) => wanted.is_none_or(|it| !it.is_wildcard()),
                (Some(granted), wanted) => wanted.is_some_and(|it| granted.covers(it)),
            };
            let covering: Vec<_> = grants().filter(|it| hostnames(it).any(has_it)).collect();
            if covering.is_empty() {
                claims.push(name);
            } else {
                // One grant must have both the hostname and the port.
                let paired = without(without(ports([grant]), &new_ports), &ports(covering));
                claims.extend(spell(&paired).map(|ports| format!("{name} on {ports}")));
            }
        }
    }
    claims
}

/// `None` is any exact name.
fn hostnames(grant: &Grant) -> impl Iterator<Item = Option<&Hostname>> {
    grant.hostnames.iter().flatten().map(Some).chain(iter::repeat_n(None, grant.hostnames.is_none().into()))
}

fn ports<'g>(grants: impl IntoIterator<Item = &'g Grant>) -> RangeInclusiveSet<u16> {
    grants.into_iter().flat_map(|it| &it.ports).filter_map(PortRange::ports).collect()
}

fn without(mut ports: RangeInclusiveSet<u16>, others: &RangeInclusiveSet<u16>) -> RangeInclusiveSet<u16> {
    others.iter().for_each(|range| ports.remove(range.clone()));
    ports
}

fn spell(ports: &RangeInclusiveSet<u16>) -> Option<String> {
    let ranges = ports.iter().map(|it| {
        if it.start() == it.end() { it.start().to_string() } else { format!("{}-{}", it.start(), it.end()) }
    });
    let text = ranges.collect::<Vec<_>>().join(", ");
    (!text.is_empty()).then(|| format!("port{} {text}", if text.contains(['-', ',']) { "s" } else { "" }))
}

fn only_name(who: &LabelSelector) -> Option<&str> {
    let (key, value) = who.match_labels.first_key_value()?;
    (**key == *NAME && who.match_labels.len() == 1 && who.match_expressions.is_empty()).then_some(value)
}

/// Whether `wide` has only terms that `narrow` has too.
fn covers(wide: &LabelSelector, narrow: &LabelSelector) -> bool {
    wide.match_labels.iter().all(|(key, value)| narrow.match_labels.get(key) == Some(value))
        && wide.match_expressions.iter().all(|it| narrow.match_expressions.contains(it))
}

/// With the terms as kubectl spells them.
fn words(who: &LabelSelector) -> String {
    let expressions = who.match_expressions.iter().map(|it| {
        let values = it.values.iter().map(ToString::to_string).collect::<Vec<_>>().join(",");
        match it.operator {
            SelectorOperator::In => format!("{} in ({values})", it.key),
            SelectorOperator::NotIn => format!("{} notin ({values})", it.key),
            SelectorOperator::Exists => it.key.to_string(),
            SelectorOperator::DoesNotExist => format!("!{}", it.key),
        }
    });
    let terms: Vec<_> =
        who.match_labels.iter().map(|(key, value)| format!("{key}={value}")).chain(expressions).collect();
    if terms.is_empty() { "every namespace".into() } else { format!("namespaces with {}", terms.join(",")) }
}
