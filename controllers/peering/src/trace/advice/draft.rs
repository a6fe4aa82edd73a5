//! Edits to the declarations of a copy of the cluster, each with its words.

use std::{collections::BTreeSet, net::IpAddr, sync::Arc};

use kube::ResourceExt;
use marline_api::{
    Cidr, DnsLabel,
    peering::{AllowTransit, InboundRule, LocalTransit, Peer, Siblings, Via, VpcPeering, VpcPeeringSpec},
};
use marline_kit::Key;

use super::End;
use crate::{
    Cluster,
    observe::names,
    ovn::flow::{Payload, Services},
    plan::standing,
    trace::reach::{admits, is_among},
};

pub struct Draft {
    pub cluster: Cluster,
    pub words: Vec<String>,
    edited: BTreeSet<Key>,
    /// Whether a new entry offers only the subnet in question.
    is_narrow: bool,
}

impl Draft {
    pub fn new(cluster: &Cluster, is_narrow: bool) -> Self {
        Self { cluster: cluster.with([]), words: Vec::new(), edited: BTreeSet::new(), is_narrow }
    }

    /// The objects that were changed or made, as manifests.
    pub fn manifests(&self) -> Vec<VpcPeering> {
        let manifest = |key: &Key| {
            let mut peering = VpcPeering::new(&key.name, self.cluster.peerings.get(key)?.spec.clone());
            peering.metadata.namespace.clone_from(&key.namespace);
            Some(peering)
        };
        self.edited.iter().filter_map(manifest).collect()
    }

    /// Has one side name the other, offer its subnet, and accept the other's network.
    pub fn consent(
        &mut self,
        (near, switch): End<'_>,
        (far, theirs): (&Key, Option<Cidr>),
        via: Option<&Key>,
    ) -> Option<()> {
        let subnet: marline_api::ObjectName = names::subnet_name(&switch.subnet).parse().ok()?;
        let (via, offer) = (
            via.map_or(Some(None), |hub| Some(Some(via_of(hub)?)))?,
            self.is_narrow.then(|| vec![subnet.clone()]),
        );
        self.peer(
            &near.title,
            far,
            |peer| (peer.subnets, peer.via) = (offer, via.clone()),
            |peer, field| {
                let mut words = Vec::new();
                if !is_among(switch, peer.subnets.as_ref()) {
                    words.push(format!("add {subnet} to {field}.subnets"));
                    peer.subnets.get_or_insert_default().push(subnet);
                }
                if peer.via.is_some() != via.is_some() || (via.is_some() && peer.via != via) {
                    words.push(via.as_ref().map_or(format!("remove {field}.via"), |via| {
                        format!("set {field}.via to {}", flow_style(via))
                    }));
                    peer.via.clone_from(&via);
                }
                words.extend(accept(peer, field, theirs));
                words
            },
        )
    }

    /// Lets a peer open one service on a subnet.
    pub fn allow(&mut self, (near, switch): End<'_>, far: &Key, payload: Payload) -> Option<()> {
        let (protocol, port) = payload.parts();
        let ports = if payload == Payload::Ping { None } else { Some(vec![port.to_string().parse().ok()?]) };
        let rule = InboundRule {
            subnets: Some(vec![names::subnet_name(&switch.subnet).parse().ok()?]),
            protocol: protocol?,
            ports,
        };
        self.peer(
            &near.title,
            far,
            |_| {},
            |peer, field| {
                if admits(peer, switch, &Services::from(payload)) {
                    return Vec::new();
                }
                let words = format!("add {} to {field}.inbound.allow", flow_style(&rule));
                peer.inbound.iter_mut().for_each(|inbound| inbound.allow.push(rule.clone()));
                vec![words]
            },
        )
    }

    /// Has a hub carry a spoke's traffic: to its other spokes, or to one address.
    pub fn carry(
        &mut self,
        hub: &Key,
        (spoke, theirs): (&Key, Option<Cidr>),
        gateway: &DnsLabel,
        to: Option<IpAddr>,
    ) -> Option<()> {
        self.peer(
            hub,
            spoke,
            |_| {},
            |peer, field| {
                let none =
                    AllowTransit { gateway: gateway.clone(), destinations: Vec::new(), to_peers: false };
                let mut allowed = peer.allow_transit.clone().unwrap_or(none);
                match to {
                    None => (allowed.gateway, allowed.to_peers) = (gateway.clone(), true),
                    Some(to) if allowed.destinations.iter().any(|range| range.contains(to)) => {}
                    Some(to) => allowed.destinations.push(Cidr::around(to.into())),
                }
                let words = format!("set {field}.allowTransit to {}", flow_style(&allowed));
                let is_new = peer.allow_transit.replace(allowed.clone()) != Some(allowed);
                is_new.then_some(words).into_iter().chain(accept(peer, field, theirs)).collect()
            },
        )
    }

    /// Has a spoke send one address to a hub. A default route counts only if guests are given it.
    pub fn ask_for_transit(&mut self, spoke: &Key, hub: &Key, to: IpAddr) -> Option<()> {
        let declarations = self.cluster.declarations(spoke);
        let takes_default =
            declarations.iter().find_map(|it| it.spec.guest_routes).is_some_and(|it| it.default_route);
        self.peer(
            spoke,
            hub,
            |_| {},
            |peer, field| {
                let ranges = peer.transit_to.get_or_insert_default();
                if ranges.iter().any(|range| range.contains(to) && (takes_default || !range.is_default())) {
                    return Vec::new();
                }
                ranges.push(Cidr::around(to.into()));
                vec![format!("add {} to {field}.transitTo", Cidr::around(to.into()))]
            },
        )
    }

    /// Has a subnet use its own VPC's gateway for one address.
    pub fn use_gateway(&mut self, (router, switch): End<'_>, to: IpAddr) -> Option<()> {
        let declarations = self.cluster.declarations(&router.title);
        let mut peering =
            Arc::unwrap_or_clone(declarations.into_iter().find(|it| !it.spec.gateways.is_empty())?);
        let none = LocalTransit { subnets: Vec::new(), destinations: Vec::new() };
        let local = peering.spec.gateways.first_mut()?.local_transit.get_or_insert(none);
        let before = local.clone();
        if !is_among(switch, Some(&local.subnets)) {
            local.subnets.push(names::subnet_name(&switch.subnet).parse().ok()?);
        }
        if !local.destinations.iter().any(|range| range.contains(to)) {
            local.destinations.push(Cidr::around(to.into()));
        }
        let words =
            (*local != before).then(|| format!("set spec.gateways[0].localTransit to {}", flow_style(local)));
        self.store(peering, words);
        Some(())
    }

    pub fn open_siblings(&mut self, vpc: &Key) {
        for peering in self
            .cluster
            .declarations(vpc)
            .into_iter()
            .filter(|it| it.spec.siblings == Some(Siblings::Isolated))
        {
            let mut peering = Arc::unwrap_or_clone(peering);
            peering.spec.siblings = Some(Siblings::Open);
            self.store(peering, ["set spec.siblings to Open".into()]);
        }
    }

    /// Edits what one VPC says about another. Standing consent is never widened: the peer gets an entry of its own.
    fn peer(
        &mut self,
        own: &Key,
        other: &Key,
        if_new: impl FnOnce(&mut Peer),
        edit: impl FnOnce(&mut Peer, &str) -> Vec<String>,
    ) -> Option<()> {
        if let Some((peering, at)) = self.cluster.declaration(own, other) {
            let mut peering = Arc::unwrap_or_clone(peering);
            let words = edit(peering.spec.peers.get_mut(at)?, &format!("spec.peers[{at}]"));
            self.store(peering, words);
            return Some(());
        }
        let (declarations, via) = (self.cluster.declarations(own), via_of(other)?);
        let mut peer = Peer::new(via.tenant_namespace, via.vpc_name);
        let labels =
            self.cluster.namespaces.get(&Key::cluster(&peer.tenant_namespace)).map(|it| names::labels(&it));
        let host = declarations.iter().find(|it| !it.spec.accept_peers.is_empty());
        let standing = host.zip(labels).and_then(|(host, labels)| standing::chosen(host, &labels));
        match standing {
            Some(entry) => peer = standing::terms(entry, peer),
            None => if_new(&mut peer),
        }
        if edit(&mut peer, "").is_empty() && standing.is_some() {
            return Some(());
        }
        let (entry, namespace) = (flow_style(&peer), own.namespace.clone()?);
        let mut peering = declarations.first().map_or_else(
            || {
                Some(VpcPeering::new(&own.name, VpcPeeringSpec::new(own.name.parse().ok()?)))
                    .filter(|_| self.cluster.peerings.get(own).is_none())
            },
            |first| Some(VpcPeering::clone(first)),
        )?;
        peering.metadata.namespace = Some(namespace.clone());
        peering.spec.peers.push(peer);
        self.words.push(if declarations.is_empty() {
            format!("create a VpcPeering in {namespace} with vpcName {} and the peer {entry}", own.name)
        } else {
            format!("add {entry} to spec.peers of VpcPeering {namespace}/{}", peering.name_any())
        });
        self.edited.insert(Key::of(&peering));
        self.cluster.peerings.insert(peering);
        Some(())
    }

    fn store(&mut self, peering: VpcPeering, words: impl IntoIterator<Item = String>) {
        let key = Key::of(&peering);
        for edit in words {
            self.words.push(format!("{edit} of VpcPeering {key}"));
            self.edited.insert(key.clone());
        }
        if self.edited.contains(&key) {
            self.cluster.peerings.insert(peering);
        }
    }
}

fn accept(peer: &mut Peer, field: &str, cidr: Option<Cidr>) -> Option<String> {
    let (ranges, cidr) = (peer.accept_cidrs.as_mut()?, cidr?);
    (!ranges.iter().any(|range| range.covers(cidr))).then(|| {
        ranges.push(cidr);
        format!("add {cidr} to {field}.acceptCIDRs")
    })
}

fn via_of(vpc: &Key) -> Option<Via> {
    Some(Via { tenant_namespace: vpc.namespace.as_ref()?.parse().ok()?, vpc_name: vpc.name.parse().ok()? })
}

/// A value as one line of YAML, with quotes only where YAML would read something other than text.
fn flow_style(value: &impl serde::Serialize) -> String {
    fn write(value: &serde_json::Value) -> String {
        use serde_json::Value;
        let is_word = |text: &str| {
            text.starts_with(char::is_alphabetic)
                && !text.contains(':')
                && !["y", "n", "yes", "no", "on", "off", "true", "false", "null"].contains(&text)
        };
        match value {
            Value::Object(fields) => {
                format!(
                    "{{{}}}",
                    fields
                        .iter()
                        .map(|(key, it)| format!("{key}: {}", write(it)))
                        .collect::<Vec<_>>()
                        .join(", ")
                )
            }
            Value::Array(items) => format!("[{}]", items.iter().map(write).collect::<Vec<_>>().join(", ")),
            Value::String(text) if is_word(text) => text.clone(),
            other => other.to_string(),
        }
    }
    write(&serde_json::json!(value))
}
