//! What holds in a cluster, as one-line statements.

use std::{collections::BTreeSet, sync::Arc};

use kube::ResourceExt;
use marline_api::listeners::{Backend, EnvoyFleet, Listener, ListenerStatus};
use marline_kit::{Key, lean::Record};
use marline_listeners::open_claim;
use marline_peering::{
    Cluster,
    trace::{Connection, Unjudged},
};
use marline_priority::plan::{Action, is_priority};
use serde::Serialize;
use serde_json::{Value, json};

use crate::{
    rehearsal::{Listeners, Priority, Rehearsal, condition},
    world::{Id, Kind},
};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Section {
    Reach,
    Claims,
    Unjudged,
    Requests,
    Links,
    Routes,
    Rules,
    GuestRoutes,
    Fleets,
    Ports,
    Listeners,
    Attachments,
    Priorities,
    Labels,
}

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Fact {
    pub section: Section,
    /// What people call the object.
    pub title: String,
    pub object: Id,
    pub detail: String,
}

#[derive(Default)]
struct Facts(BTreeSet<Fact>);

pub fn of(rehearsal: &Rehearsal) -> BTreeSet<Fact> {
    let mut facts = Facts::default();
    facts.network(&rehearsal.peering.cluster);
    facts.listeners(&rehearsal.listeners);
    facts.priorities(&rehearsal.priority);
    for (id, metadata) in &rehearsal.cache.objects {
        let record = Record::of(metadata);
        let marks = record.marks().filter(|mark| record.has(&mark.label));
        facts.add(
            Section::Labels,
            id,
            &id.to_string(),
            marks.map(|mark| format!("{} for {}", mark.label, mark.consumer)),
        );
    }
    facts.0
}

impl From<&Connection> for Fact {
    fn from(connection: &Connection) -> Self {
        Self {
            section: Section::Reach,
            title: format!("{} ({})", connection.from.title, connection.source),
            object: Kind::Vpc.id(Key::cluster(&connection.from.vpc)),
            detail: format!("-> {}", connection.target()),
        }
    }
}

/// A rule that has changed, and whose effect on who can open what is not known.
pub fn unjudged(cluster: &Cluster, Unjudged { author, rule }: &Unjudged) -> impl Iterator<Item = Fact> {
    let fact = |object: Id| Fact {
        section: Section::Unjudged,
        title: object.to_string(),
        object,
        detail: rule.clone(),
    };
    crate::commands::reach::objects(cluster, author).into_iter().map(fact)
}

impl Facts {
    fn add(&mut self, section: Section, object: &Id, title: &str, details: impl IntoIterator<Item = String>) {
        self.0.extend(details.into_iter().map(|detail| Fact {
            section,
            title: title.into(),
            object: object.clone(),
            detail,
        }));
    }

    fn network(&mut self, cluster: &Cluster) {
        let text = |field: &Option<String>| field.clone().unwrap_or_default();
        let rule = |priority: Option<i64>, action, matches| {
            format!("{} {action} if {matches}", priority.unwrap_or_default())
        };
        for vpc in cluster.vpcs.list() {
            let (id, title) = (Kind::Vpc.id(Key::of(&*vpc)), cluster.title(&vpc).to_string());
            let links = vpc.spec.vpc_peerings.iter().map(|link| {
                let remote = Key::cluster(&text(&link.remote_vpc));
                format!(
                    "to {} as {}",
                    cluster.vpcs.get(&remote).map_or(remote, |it| cluster.title(&it)),
                    text(&link.local_connect_ip)
                )
            });
            self.add(Section::Links, &id, &title, links);
            let routes = vpc.spec.static_routes.iter().map(|route| {
                let by = if route.policy.as_deref() == Some("policySrc") { "from " } else { "" };
                let table =
                    route.route_table.iter().filter(|it| !it.is_empty()).map(|it| format!(" in table {it}"));
                format!(
                    "{by}{} via {}{}",
                    text(&route.cidr),
                    text(&route.next_hop_ip),
                    table.collect::<String>()
                )
            });
            self.add(Section::Routes, &id, &title, routes);
            let policies = vpc.spec.policy_routes.iter().map(|policy| {
                let action = format!("{} {}", text(&policy.action), text(&policy.next_hop_ip));
                rule(policy.priority, action.trim_end().to_owned(), text(&policy.matches))
            });
            self.add(Section::Rules, &id, &title, policies);
        }
        for subnet in cluster.subnets.list() {
            let allowed = subnet.spec.allow_subnets.iter().map(|cidr| format!("allow {cidr}"));
            let acls = subnet.spec.acls.iter().map(|acl| {
                rule(
                    acl.priority,
                    format!("{} {}", text(&acl.direction), text(&acl.action)),
                    text(&acl.matches),
                )
            });
            let vpc = Key::cluster(&subnet.spec.vpc);
            let title = format!(
                "{}/{}",
                cluster.vpcs.get(&vpc).map_or(vpc, |it| cluster.title(&it)),
                marline_peering::subnet_name(&subnet)
            );
            self.add(Section::Rules, &Kind::Subnet.id(Key::of(&*subnet)), &title, allowed.chain(acls));
        }
        for machine in cluster.machines.list() {
            let id = Kind::VirtualMachine.id(Key::of(&*machine));
            self.add(Section::GuestRoutes, &id, &id.to_string(), marline_peering::machine_routes(&machine));
        }
    }

    fn listeners(&mut self, listeners: &Listeners) {
        let is_applied = |it: &Arc<EnvoyFleet>| {
            it.status.is_some() || listeners.fleet_statuses.contains_key(&Key::of(&**it))
        };
        for fleet in listeners.observed.fleets.list().into_iter().filter(is_applied) {
            let (id, spec) = (Kind::EnvoyFleet.id(Key::of(&*fleet)), &fleet.spec);
            let run =
                spec.envoys.as_ref().map(|_| format!("marline runs its Envoys, as {}", fleet.service_name()));
            self.add(
                Section::Fleets,
                &id,
                &id.key.to_string(),
                run.into_iter().chain(all_settings(&json!(spec))),
            );
        }
        for service in listeners.observed.services.list() {
            let id = Kind::Service.id(Key::of(&*service));
            let ports = service.spec.iter().flat_map(|spec| spec.ports.iter().flatten());
            let added =
                ports.filter(|port| port.name.as_ref().is_some_and(|name| name.starts_with("marline-")));
            let added =
                added.map(|port| format!("{}/{}", port.port, port.protocol.as_deref().unwrap_or("TCP")));
            self.add(Section::Ports, &id, &id.to_string(), added);
            self.add(
                Section::Listeners,
                &id,
                &id.to_string(),
                open_claim(&service).map(|claim| {
                    let ranges = service
                        .spec
                        .iter()
                        .flat_map(|spec| spec.load_balancer_source_ranges.iter().flatten());
                    claim.to_owned() + &only_from(ranges)
                }),
            );
        }
        for set in listeners.observed.sets.list() {
            let (id, Some(status)) = (Kind::ListenerSet.id(Key::of(&*set)), listeners.status(&set)) else {
                continue;
            };
            let served = set.spec.listeners.iter().filter_map(|listener| {
                let own = status.listeners.iter().find(|own| own.name == *listener.name)?;
                Some(format!("{} on {}", describe(listener, own)?, status.fleet.as_ref()?))
            });
            self.add(Section::Listeners, &id, &id.key.to_string(), served);
        }
    }

    fn priorities(&mut self, priority: &Priority) {
        for namespace in priority.observed.namespaces.list() {
            let name = namespace.name_any();
            let goes_first = priority
                .changes
                .get(&name)
                .map_or(is_priority(&namespace), |it| it.action == Action::Promote);
            let id = Kind::Namespace.id(Key::cluster(&name));
            self.add(Section::Priorities, &id, &name, goes_first.then(|| "goes first".into()));
        }
    }
}

/// `None` for a listener that has no place on its fleet.
fn describe(listener: &Listener, status: &ListenerStatus) -> Option<String> {
    let is = |type_, wanted: &str| condition(&status.conditions, type_).is_some_and(|it| it.status == wanted);
    let port = status.port.filter(|_| is("Accepted", "True") && is("Conflicted", "False"))?;
    let backends = |all: &[Backend]| {
        let weight = |backend: &Backend| {
            if all.len() > 1 { format!(" (weight {})", backend.weight) } else { String::new() }
        };
        all.iter()
            .map(|it| format!("{}:{}{}", it.name, it.port, weight(it)))
            .collect::<Vec<_>>()
            .join(" and ")
    };
    let routes = listener.routes.iter().flatten().map(|route| {
        let insecure = if route.permit_insecure { " also without TLS" } else { "" };
        let timeout = route.timeout.as_ref().map(|it| format!(" within {it}")).unwrap_or_default();
        format!("{}{insecure} to {}{timeout}", route.path_prefix, backends(&route.backends))
    });
    let targets: Vec<_> =
        routes.chain(listener.backends.iter().map(|all| format!("to {}", backends(all)))).collect();
    let host = listener.hostname.as_deref().unwrap_or_default();
    let tls = listener.tls.iter().flat_map(|tls| {
        let certificate =
            tls.secret_name.as_ref().map_or("passed through".into(), |name| format!("with Secret {name}"));
        [certificate]
            .into_iter()
            .chain(tls.client_ca_config_map_name.as_ref().map(|name| format!("for clients of {name}")))
    });
    let head = tls.fold(format!("{}: {} {host}:{port}", listener.name, listener.protocol), |head, part| {
        head + " " + &part
    });
    let sources = only_from(listener.allow_source_cidrs.iter().flatten());
    let header = if listener.send_proxy_protocol { " with a PROXY header" } else { "" };
    let idle = listener.idle_timeout.as_ref().map(|it| format!(", idle for up to {it}")).unwrap_or_default();
    Some(format!("{head}{sources}, {}{header}{idle},", targets.join(", ")))
}

fn only_from(ranges: impl Iterator<Item = impl ToString>) -> String {
    let ranges: Vec<_> = ranges.map(|range| range.to_string()).collect();
    if ranges.is_empty() { String::new() } else { format!(" only from {}", ranges.join(" and ")) }
}

/// Those of a spec. Grants are told as claims.
pub fn all_settings(spec: &Value) -> Vec<String> {
    let fields = spec.as_object().into_iter().flatten().filter(|(key, _)| *key != "grants");
    fields.flat_map(|(key, value)| settings(key, value)).collect()
}

/// One line for each field that is set.
pub fn settings(path: &str, value: &Value) -> Vec<String> {
    match value {
        Value::Null => Vec::new(),
        Value::Object(fields) => {
            fields.iter().flat_map(|(key, it)| settings(&format!("{path}.{key}"), it)).collect()
        }
        _ => vec![format!("{path}: {value}")],
    }
}
