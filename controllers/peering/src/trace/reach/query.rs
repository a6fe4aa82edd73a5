//! A question about some subnets and some services, and its answer.

use std::{collections::BTreeSet, sync::Arc};

use kube::ResourceExt;
use marline_api::{
    ObjectName,
    peering::{DefaultAction, Peer, VpcPeering},
};
use marline_kit::Key;

use super::{Author, Connection, Place, Unjudged, survey::Survey};
use crate::{
    Cluster,
    observe::names,
    ovn::{self, flow::Services},
    plan::{inbound, standing},
    trace::{
        Network,
        network::{ByFamily, Router, Switch},
    },
};

/// Some subnets, by their titles.
pub struct Selection(BTreeSet<String>);

/// Why a name selects nothing. A misspelt one must not pass for a network that nothing reaches.
#[derive(Debug, thiserror::Error)]
#[error(
    "no subnet matches {0}: write NAMESPACE, NAMESPACE/VPC or NAMESPACE/VPC/SUBNET, and include its Vpc and Subnets in the input"
)]
pub struct NoSuchPlace(String);

/// Omitted ends are anywhere.
#[allow(missing_docs, reason = "each is named after its flag")]
pub struct Query {
    pub from: Option<Selection>,
    pub except_from: Vec<Selection>,
    pub to: Option<Selection>,
    pub services: Services,
}

/// What is open, and what keeps that from being all that may be.
#[derive(Default)]
#[allow(missing_docs, reason = "their types say it")]
pub struct Answer {
    pub connections: Vec<Connection>,
    pub unjudged: BTreeSet<Unjudged>,
}

impl Query {
    fn starts_at(&self, switch: &Switch) -> bool {
        let has = |selection: &Selection| selection.0.contains(&switch.title);
        self.from.as_ref().is_none_or(has) && !self.except_from.iter().any(has)
    }

    fn ends_at(&self, title: &String) -> bool {
        self.to.as_ref().is_none_or(|to| to.0.contains(title))
    }
}

impl Network {
    /// The subnets of `NAMESPACE[/VPC[/SUBNET]]`. A Vpc without a tenant is `VPC[/SUBNET]`.
    pub fn select(&self, cluster: &Cluster, path: &str) -> Result<Selection, NoSuchPlace> {
        let parts: Vec<_> = path.split('/').collect();
        let named =
            if let [tenant, vpc, ..] = parts[..] { cluster.vpc(&Key::namespaced(tenant, vpc)) } else { None };
        let chosen = self.switches().filter(|(router, switch)| {
            let rest = match (&parts[..], &router.title.namespace) {
                ([tenant], Some(own)) => return tenant == own,
                ([_, _, rest @ ..], Some(_))
                    if named.as_ref().is_some_and(|vpc| vpc.name_any() == router.name) =>
                {
                    rest
                }
                ([vpc, rest @ ..], None) if *vpc == router.name => rest,
                _ => return false,
            };
            rest.is_empty() || matches!(rest, [name] if is_called(switch, name))
        });
        let titles: BTreeSet<_> = chosen.map(|(_, switch)| switch.title.clone()).collect();
        if titles.is_empty() { Err(NoSuchPlace(path.into())) } else { Ok(Selection(titles)) }
    }

    /// Every connection that a query asks about, answered or not.
    pub fn answer(&self, query: &Query) -> Answer {
        let targets = self.switches().filter(|(_, switch)| query.ends_at(&switch.title));
        let toward =
            query.to.as_ref().map(|_| ByFamily::of(targets.flat_map(|(_, it)| it.cidrs.iter().copied())));
        // The cluster's own network is no business of peering, until it is asked about or linked.
        let counts = |router: &Router| {
            router.name != ovn::DEFAULT_VPC || !router.ports.is_empty() || query.from.is_some()
        };
        let mut answer = Answer::default();
        for (router, switch) in
            self.switches().filter(|(router, switch)| counts(router) && query.starts_at(switch))
        {
            let mut survey = Survey::of(self, (router, switch), &query.services, toward.as_ref());
            answer.unjudged.append(&mut survey.unjudged);
            let is_asked = |it: &Connection| {
                it.way.subnet().map_or(query.to.is_none(), |place| query.ends_at(&place.title))
            };
            answer
                .connections
                .extend(survey.connections(&Place::of(router, switch)).into_iter().filter(is_asked));
        }
        answer.connections.sort();
        answer
    }

    /// The consent that may give a query more connections, from or to VPCs that the input does not describe.
    pub fn blind_spots(&self, cluster: &Cluster, query: &Query) -> Vec<Unjudged> {
        let mut spots = Vec::new();
        for router in self.routers.values() {
            let sends = query.to.is_none() && router.switches.iter().any(|switch| query.starts_at(switch));
            let targets: Vec<_> =
                router.switches.iter().filter(|switch| query.ends_at(&switch.title)).collect();
            let receives = |peer: &Peer| targets.iter().any(|switch| admits(peer, switch, &query.services));
            let mut add = |other: &Key, rule| {
                spots.push(Unjudged { author: Author::Declared(router.title.clone(), other.clone()), rule });
            };
            for peering in cluster.declarations(&router.title) {
                for peer in
                    peering.spec.peers.iter().filter(|peer| sends || (query.from.is_none() && receives(peer)))
                {
                    let name = names::named(peer);
                    if cluster.vpc(&name).is_none() || cluster.declarations(&name).is_empty() {
                        add(&name, format!("the input lacks the VPC {name}, or its VpcPeering"));
                    }
                }
                let anyone = peering
                    .namespace()
                    .and_then(|it| it.parse().ok())
                    .map(|it| Peer::new(it, peering.spec.vpc_name.clone()));
                let mut entries = peering
                    .spec
                    .accept_peers
                    .iter()
                    .filter_map(|it| Some(standing::terms(it, anyone.clone()?)));
                let is_unlabelled = |suitor: &Arc<VpcPeering>| {
                    cluster.namespaces.get(&Key::cluster(&suitor.namespace().unwrap_or_default())).is_none()
                };
                let has_strangers = || {
                    sends || query.from.is_none() || cluster.suitors(&router.title).iter().any(is_unlabelled)
                };
                if entries.any(|peer| sends || receives(&peer)) && has_strangers() {
                    add(
                        &router.title,
                        "acceptPeers may choose VPCs or namespaces that the input lacks".into(),
                    );
                }
            }
            let is_concerned = sends || (query.from.is_none() && !targets.is_empty());
            let absent =
                router.ports.keys().filter(|remote| is_concerned && !self.routers.contains_key(*remote));
            let author = || Author::Vpc(router.name.clone());
            spots.extend(
                absent.map(|remote| Unjudged {
                    author: author(),
                    rule: format!("the input lacks Vpc {remote}"),
                }),
            );
        }
        spots
    }

    fn switches(&self) -> impl Iterator<Item = (&Router, &Switch)> {
        self.routers.values().flat_map(|router| router.switches.iter().map(move |switch| (router, switch)))
    }
}

fn is_called(switch: &Switch, name: &str) -> bool {
    names::subnet_name(&switch.subnet) == name || switch.subnet.metadata.name.as_deref() == Some(name)
}

/// Whether these terms let a peer open any of some services on a subnet.
pub(crate) fn admits(peer: &Peer, switch: &Switch, services: &Services) -> bool {
    let mut rules =
        peer.inbound.iter().flat_map(|it| &it.allow).filter(|rule| is_among(switch, rule.subnets.as_ref()));
    is_among(switch, peer.subnets.as_ref())
        && (peer.inbound.as_ref().is_none_or(|it| it.default == DefaultAction::Allow)
            || rules.any(|rule| inbound::services(rule).0.meets(&services.0)))
}

/// A list of subnets that is omitted holds them all.
pub(crate) fn is_among(switch: &Switch, names: Option<&Vec<ObjectName>>) -> bool {
    names.is_none_or(|names| names.iter().any(|name| is_called(switch, name)))
}
