//! `marline graph`: the VPCs, links, listeners and routes, with their state.

mod draw;
mod gateways;

use std::collections::{BTreeMap, BTreeSet, HashMap};

use kube::ResourceExt;
use marline_api::peering::PeerStatus;
use marline_kit::Key;
use marline_listeners::SERVED;
use serde::Serialize;

use crate::{
    finding::Severity,
    output::{self, Answer, Markdown},
    rehearsal::{Listeners, Peering, condition},
    review::Review,
    sources::{self, Sources},
    world::{Id, Kind, live::Scope},
};

#[derive(clap::Args)]
pub struct Args {
    #[arg(long, short, value_enum, default_value_t)]
    output: Format,

    #[command(flatten)]
    sources: sources::Args,
}

#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum Format {
    #[default]
    #[value(alias = "text")]
    Mermaid,
    Dot,
    Json,
    /// Mermaid in a code block, which GitHub draws
    Markdown,
}

/// From best to worst.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::IntoStaticStr)]
#[serde(rename_all = "camelCase")]
#[strum(serialize_all = "camelCase")]
enum State {
    Ready,
    /// Not in the input, or not evaluated.
    Unknown,
    Failing,
}

#[derive(Serialize)]
struct Node {
    state: State,
    lines: Vec<String>,
}

#[derive(Serialize)]
struct Edge {
    from: usize,
    to: usize,
    state: State,
    label: String,
    /// A link has no direction; one side's wish for it has.
    directed: bool,
}

#[derive(Default, Serialize)]
struct Graph {
    nodes: Vec<Node>,
    edges: Vec<Edge>,
    #[serde(skip)]
    positions: HashMap<Id, usize>,
    /// For each object that is not Ready, how bad that is, and its reason.
    #[serde(skip)]
    troubles: BTreeMap<Id, (State, String)>,
}

pub fn main(args: &Args) -> anyhow::Result<Answer> {
    let mut graph = Graph::default();
    super::readable(&args.sources, Scope::Everything)?
        .environments
        .iter()
        .for_each(|it| graph.add_environment(it));
    let text = match args.output {
        Format::Mermaid => draw::mermaid(&graph),
        Format::Dot => draw::dot(&graph),
        Format::Json => output::json(&graph)?,
        Format::Markdown => {
            let mut markdown = Markdown::default();
            markdown.block("mermaid", &draw::mermaid(&graph));
            markdown.finish()
        }
    };
    Ok(Answer { text, passes: true })
}

impl Graph {
    fn add_environment(&mut self, sources: &Sources) {
        let ((review, rehearsal), known) = (Review::of(sources), self.nodes.len());
        let errors = review.findings.iter().filter(|finding| finding.severity == Severity::Error);
        let failing: BTreeSet<_> = errors.filter_map(|finding| finding.object.as_ref()).collect();
        let troubles = review.resources.iter().filter(|resource| !resource.ready).map(|resource| {
            let state = if failing.contains(&resource.id) { State::Failing } else { State::Unknown };
            (resource.id.clone(), (state, resource.reason.clone()))
        });
        (self.troubles, self.positions) = (troubles.collect(), HashMap::new());
        self.add_vpcs(&rehearsal.peering);
        self.add_links(&rehearsal.peering);
        self.add_listeners(&rehearsal.listeners);
        self.add_gateways(&review.resources, &rehearsal.listeners.tables(&sources.after), &sources.after);
        for node in &mut self.nodes[known..] {
            node.lines.extend(sources.name.as_ref().map(|name| format!("in {name}")));
        }
    }

    /// The node of an object. One that is met only as a reference is not in the input.
    fn node(&mut self, id: Id) -> usize {
        let title = if id.kind == Kind::Vpc { format!("VPC {}", id.key) } else { id.to_string() };
        *self.positions.entry(id).or_insert_with(|| {
            self.nodes.push(Node { state: State::Unknown, lines: vec![title] });
            self.nodes.len() - 1
        })
    }

    /// Adds an object that exists, whose state is the worst of `reporters`'.
    fn add(&mut self, id: Id, reporters: &[Id], details: impl IntoIterator<Item = String>) -> usize {
        let at = self.node(id);
        let trouble = reporters.iter().filter_map(|id| self.troubles.get(id)).max();
        self.nodes[at].state = trouble.map_or(State::Ready, |(state, _)| *state);
        self.nodes[at].lines.extend(details.into_iter().chain(trouble.map(|(_, reason)| reason.clone())));
        at
    }

    fn add_vpcs(&mut self, Peering { cluster, .. }: &Peering) {
        for vpc in cluster.vpcs.list() {
            let title = cluster.title(&vpc);
            if title.namespace.is_some() || !vpc.spec.vpc_peerings.is_empty() {
                let reporters: Vec<_> = cluster
                    .declarations(&title)
                    .iter()
                    .map(|it| Kind::VpcPeering.id(Key::of(&**it)))
                    .collect();
                let subnets = cluster.subnets_of(&vpc);
                let subnets = subnets
                    .iter()
                    .map(|it| format!("{} {}", marline_peering::subnet_name(it), it.spec.cidr_block));
                self.add(Kind::Vpc.id(title), &reporters, subnets);
            }
        }
    }

    fn add_links(&mut self, Peering { cluster, statuses, .. }: &Peering) {
        let title = |name: Key| cluster.vpc(&name).map_or(name, |vpc| cluster.title(&vpc));
        let mut drawn = BTreeSet::new();
        for peering in cluster.peerings.list() {
            let id = Kind::VpcPeering.id(Key::of(&*peering));
            let own =
                title(Key::namespaced(&peering.namespace().unwrap_or_default(), &peering.spec.vpc_name));
            let (from, trouble) = (self.node(Kind::Vpc.id(own)), self.troubles.get(&id).cloned());
            for peer in &peering.spec.peers {
                let to =
                    self.node(Kind::Vpc.id(title(Key::namespaced(&peer.tenant_namespace, &peer.vpc_name))));
                let mut peers = statuses.get(&id.key).into_iter().flat_map(|status| &status.peers);
                let status = peers.find(|it| {
                    it.tenant_namespace == *peer.tenant_namespace && it.vpc_name == *peer.vpc_name
                });
                let conditions = status.map_or(&[][..], |status| &status.conditions);
                let is_new = drawn.insert((from.min(to), from.max(to)));
                match condition(conditions, "Established") {
                    Some(established) if established.status == "True" => {
                        let via = peer
                            .via
                            .as_ref()
                            .map(|via| format!("via {}/{}", via.tenant_namespace, via.vpc_name));
                        let label = via
                            .or(status.and_then(|it| it.connect_cidr.as_deref()).map(block))
                            .unwrap_or_default();
                        if is_new {
                            self.edges.push(Edge { from, to, state: State::Ready, label, directed: false });
                            self.edges.extend(status.into_iter().flat_map(|status| rules(status, from, to)));
                        }
                    }
                    amiss => {
                        let label = amiss.map(|it| &it.reason).or(trouble.as_ref().map(|(_, reason)| reason));
                        let state = trouble.as_ref().map_or(State::Unknown, |(state, _)| *state);
                        self.edges.push(Edge {
                            from,
                            to,
                            state,
                            label: label.cloned().unwrap_or_default(),
                            directed: true,
                        });
                    }
                }
                let transit = condition(conditions, "Transit")
                    .filter(|it| it.status == "True" && peer.transit_to.is_some());
                self.edges.extend(transit.map(|it| Edge {
                    from,
                    to,
                    state: State::Ready,
                    label: it.message.clone(),
                    directed: true,
                }));
            }
        }
        for vpc in cluster.vpcs.list() {
            for remote in
                vpc.spec.vpc_peerings.iter().filter_map(|link| link.remote_vpc.as_deref().map(Key::cluster))
            {
                let remote = cluster.vpcs.get(&remote).map_or(remote, |far| cluster.title(&far));
                let (from, to) =
                    (self.node(Kind::Vpc.id(cluster.title(&vpc))), self.node(Kind::Vpc.id(remote)));
                let edge =
                    Edge { from, to, state: State::Unknown, label: "hand-made".into(), directed: false };
                self.edges.extend(drawn.insert((from.min(to), from.max(to))).then_some(edge));
            }
        }
    }

    fn add_listeners(&mut self, listeners: &Listeners) {
        for (key, status) in &listeners.fleet_statuses {
            let id = Kind::EnvoyFleet.id(key.clone());
            self.add(id.clone(), &[id], status.address.clone());
        }
        let mut tenant = |id: Id, fleet: Option<Key>, details: Vec<String>| {
            let to = self.add(id.clone(), &[id], details);
            if let Some(from) = fleet.map(|fleet| self.node(Kind::EnvoyFleet.id(fleet))) {
                self.edges.push(Edge {
                    from,
                    to,
                    state: self.nodes[to].state,
                    label: String::new(),
                    directed: true,
                });
            }
        };
        for set in listeners.observed.sets.list() {
            let details = set.spec.listeners.iter().map(|it| {
                let parts = [
                    Some(it.protocol.to_string()),
                    it.hostname.as_ref().map(ToString::to_string),
                    it.port.map(|port| port.to_string()),
                ];
                parts.into_iter().flatten().collect::<Vec<_>>().join(" ")
            });
            tenant(
                Kind::ListenerSet.id(Key::of(&*set)),
                Some(marline_listeners::fleet_of(&set)),
                details.collect(),
            );
        }
        for service in listeners.observed.services.list() {
            let conditions =
                service.status.as_ref().and_then(|status| status.conditions.as_deref()).unwrap_or_default();
            let Some(spec) = service.spec.as_ref().filter(|_| condition(conditions, SERVED).is_some()) else {
                continue;
            };
            let fleet = listeners
                .fleet_statuses
                .iter()
                .find(|(_, status)| status.load_balancer_class == spec.load_balancer_class);
            let ports = spec
                .ports
                .iter()
                .flatten()
                .map(|it| format!("{} {}", it.protocol.as_deref().unwrap_or("TCP"), it.port));
            tenant(Kind::Service.id(Key::of(&*service)), fleet.map(|(key, _)| key.clone()), ports.collect());
        }
    }
}

/// An arrow for each direction, unless anything may be opened in both.
fn rules(status: &PeerStatus, own: usize, peer: usize) -> Vec<Edge> {
    let ways = [(own, peer, &status.outbound), (peer, own, &status.inbound)];
    let label = |what: &Option<String>| format!("may open: {}", what.as_deref().unwrap_or_default());
    let edges = ways.map(|(from, to, what)| Edge {
        from,
        to,
        state: State::Ready,
        label: label(what),
        directed: true,
    });
    let all = Some(marline_peering::trace::Services::all().to_string());
    edges.into_iter().filter(|_| status.inbound != all || status.outbound != all).collect()
}

/// The blocks that one side's addresses on a link lie in.
fn block(addresses: &str) -> String {
    let blocks =
        addresses.split(',').filter_map(|address| address.parse().ok()).map(marline_api::Cidr::around);
    blocks.map(|block| block.to_string()).collect::<Vec<_>>().join(", ")
}
