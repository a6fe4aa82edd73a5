//! Seeded VPCs on real OVN, with links that are declared, made by hand, or broken.

use std::collections::BTreeMap;

use anyhow::Result;
use serde_json::{Value, json};

use super::text;
use crate::{
    rig::{Cluster, Guest, KubeOvn, Ovn},
    suites::faults::dice::Dice,
};

const VPCS: usize = 4;
pub const TENANT: &str = "default";
pub const OUTSIDE: &str = "203.0.113.9";

/// A subnet with one guest, which is also the gateway where its VPC has one.
pub struct Host {
    pub vpc: String,
    pub subnet: String,
    pub addresses: Vec<String>,
    pub guest: Guest,
}

pub struct Topology {
    seed: usize,
    dice: Dice,
    /// How many subnets each VPC has.
    sizes: [usize; VPCS],
    /// What is added by hand to the `spec` of each object.
    patches: BTreeMap<(&'static str, String), Value>,
    peers: BTreeMap<usize, Vec<Value>>,
}

impl Topology {
    /// Seeds go up to 24, as each has addresses of its own.
    pub fn new(seed: usize) -> Self {
        let mut dice = Dice(seed as u64);
        Self {
            seed,
            sizes: [(); VPCS].map(|()| 1 + dice.roll(2)),
            dice,
            patches: BTreeMap::new(),
            peers: BTreeMap::new(),
        }
    }

    pub fn pairs() -> impl Iterator<Item = [usize; 2]> {
        (0..VPCS).flat_map(|low| (low + 1..VPCS).map(move |high| [low, high]))
    }

    pub fn one_in(&mut self, sides: usize) -> bool {
        self.dice.roll(sides) == 0
    }

    fn vpc(&self, vpc: usize) -> String {
        format!("t{}v{vpc}", self.seed)
    }

    fn subnet(&self, vpc: usize, at: usize) -> String {
        format!("{}s{at}", self.vpc(vpc))
    }

    fn prefix(&self, vpc: usize) -> String {
        format!("10.{}", 10 * self.seed + vpc)
    }

    /// Both sides' declarations, now and then with a side, a subnet or transit more or less.
    pub fn declare(&mut self, [low, high]: [usize; 2]) {
        let has_transit = low == 0 && self.one_in(2);
        for (own, other) in [(low, high), (high, low)] {
            let mut peer = json!({ "tenantNamespace": TENANT, "vpcName": self.vpc(other) });
            if self.one_in(3) {
                peer["subnets"] = json!([self.subnet(own, self.sizes[own] - 1)]);
            }
            match own {
                0 if has_transit => {
                    peer["allowTransit"] = json!({ "gateway": "gw", "destinations": ["0.0.0.0/0"] });
                }
                _ if has_transit => peer["transitTo"] = json!(["0.0.0.0/0"]),
                _ => {}
            }
            if !self.one_in(8) {
                self.peers.entry(own).or_default().push(peer);
            }
        }
    }

    /// Gives some declarations rules, and has some spokes meet at the first VPC's gateway.
    pub fn add_rules(&mut self) {
        let hub = json!({ "tenantNamespace": TENANT, "vpcName": self.vpc(0) });
        // The dice seldom give all six declarations that `via` takes, so an even seed gets them anyway.
        for (own, other) in [(0, 1), (0, 2), (1, 0), (1, 2), (2, 0), (2, 1)] {
            let (name, peers) = (self.vpc(other), self.peers.entry(own).or_default());
            if self.seed.is_multiple_of(2) && peers.iter().all(|peer| peer["vpcName"] != name) {
                peers.push(json!({ "tenantNamespace": TENANT, "vpcName": name }));
            }
        }
        let allowed = [
            json!([]),
            json!([{ "protocol": "TCP", "ports": ["80"] }, { "protocol": "ICMP" }]),
            json!([{ "protocol": "TCP", "ports": ["5000-5999"] }, { "protocol": "UDP" }]),
        ];
        for (own, peer) in
            self.peers.iter_mut().flat_map(|(own, peers)| peers.iter_mut().map(move |it| (*own, it)))
        {
            if let Some(allow) = allowed.get(self.dice.roll(5)) {
                peer["inbound"] = json!({ "default": "Deny", "allow": allow });
            }
            if own == 0 {
                (peer["allowTransit"]["gateway"], peer["allowTransit"]["toPeers"]) =
                    (json!("gw"), json!(true));
            } else if own < 3 && text(&peer["vpcName"]).ends_with(['1', '2']) {
                peer["via"] = hub.clone();
            }
        }
    }

    /// A link by hand. One entry in `fault_odds` is forgotten, and as often a rule gets in the way.
    pub fn patch(&mut self, [low, high]: [usize; 2], fault_odds: usize) {
        let block = format!("169.254.{}", 200 + self.seed);
        let first = 4 * (VPCS * low + high);
        for (own, other, near, far) in [(low, high, first + 1, first + 2), (high, low, first + 2, first + 1)]
        {
            let (vpc, remote, via) =
                (self.vpc(own), format!("{}.0.0/16", self.prefix(other)), format!("{block}.{far}"));
            let link =
                json!({ "remoteVpc": self.vpc(other), "localConnectIP": format!("{block}.{near}/30") });
            let mut wanted = vec![
                ("Vpc", vpc.clone(), "vpcPeerings", link),
                ("Vpc", vpc.clone(), "staticRoutes", json!({ "cidr": remote, "nextHopIP": via })),
            ];
            // Everything else by way of the first VPC, which marline would never allow.
            if other == 0 {
                wanted.push((
                    "Vpc",
                    vpc.clone(),
                    "staticRoutes",
                    json!({ "cidr": "10.0.0.0/8", "nextHopIP": via }),
                ));
            }
            let allowed = if other == 0 { "10.0.0.0/8" } else { &remote };
            wanted.extend(
                (0..self.sizes[own])
                    .map(|at| ("Subnet", self.subnet(own, at), "allowSubnets", json!(allowed))),
            );
            wanted.retain(|_| !self.one_in(fault_odds));

            let rule =
                format!("ip4.src == {}.1.0/24 && ip4.dst == {}.0.0/16", self.prefix(other), self.prefix(own));
            let has_policy = self.one_in(fault_odds / 2);
            if has_policy {
                let priority = [30000, 31050][self.dice.roll(2)];
                wanted.push((
                    "Vpc",
                    vpc,
                    "policyRoutes",
                    json!({ "priority": priority, "match": rule, "action": "drop" }),
                ));
            } else if self.one_in(fault_odds / 2) {
                let acl =
                    json!({ "direction": "to-lport", "priority": 2000, "match": rule, "action": "drop" });
                wanted.push(("Subnet", self.subnet(own, 0), "acls", acl));
            }
            for (kind, name, list, entry) in wanted {
                let spec = self.patches.entry((kind, name)).or_default();
                spec[list] = super::items(&spec[list]).iter().cloned().chain([entry]).collect();
            }
        }
    }

    /// Creates it all. Guests get a default route, so that only OVN decides.
    pub async fn build(mut self, cluster: &Cluster, ovn: &Ovn, kube_ovn: &KubeOvn) -> Result<Vec<Host>> {
        let mut hosts = Vec::new();
        for vpc in 0..VPCS {
            let name = self.vpc(vpc);
            self.apply(cluster, "Vpc", &name, json!({})).await?;
            for at in 0..self.sizes[vpc] {
                let (subnet, v4) = (self.subnet(vpc, at), format!("{}.{at}.", self.prefix(vpc)));
                let mut networks = vec![(v4, 24, "0.0.0.0/0")];
                networks.extend(
                    self.one_in(2).then(|| (format!("fd{:02}:{vpc}:{at}::", 10 + self.seed), 64, "::/0")),
                );
                let blocks: Vec<_> =
                    networks.iter().map(|(stem, length, _)| format!("{stem}0/{length}")).collect();
                let spec = json!({ "vpc": name, "cidrBlock": blocks.join(","), "private": !self.one_in(5) });
                self.apply(cluster, "Subnet", &subnet, spec).await?;

                let own: Vec<_> =
                    networks.iter().map(|(stem, length, _)| format!("{stem}10/{length}")).collect();
                let guest = ovn
                    .guest(
                        &format!("g{subnet}"),
                        &subnet,
                        &own.iter().map(String::as_str).collect::<Vec<_>>(),
                    )
                    .await?;
                for (stem, _, everywhere) in &networks {
                    guest.add_route(everywhere, Some(&format!("{stem}1"))).await?;
                }
                let addresses = networks.iter().map(|(stem, ..)| format!("{stem}10")).collect();
                hosts.push(Host { vpc: name.clone(), subnet, addresses, guest });
            }
        }
        for (vpc, peers) in &self.peers {
            let gateways = json!([{ "name": "gw", "addresses": [format!("{}.0.10", self.prefix(*vpc))] }]);
            let spec = json!({ "vpcName": self.vpc(*vpc), "peers": peers, "gateways": gateways });
            let metadata = json!({ "name": self.vpc(*vpc), "namespace": TENANT });
            cluster.apply_object(&json!({ "apiVersion": "marline.dev/v1alpha1", "kind": "VpcPeering", "metadata": metadata, "spec": spec })).await?;
        }
        kube_ovn.ensure_no_refusals().await?;
        Ok(hosts)
    }

    async fn apply(
        &mut self,
        cluster: &Cluster,
        kind: &'static str,
        name: &str,
        mut spec: Value,
    ) -> Result<()> {
        if let (Some(spec), Some(Value::Object(lists))) =
            (spec.as_object_mut(), self.patches.remove(&(kind, name.into())))
        {
            spec.extend(lists);
        }
        let metadata = json!({ "name": name, "labels": { "marline.dev/tenant": TENANT } });
        cluster
            .apply_object(
                &json!({ "apiVersion": "kubeovn.io/v1", "kind": kind, "metadata": metadata, "spec": spec }),
            )
            .await
    }
}

/// Every way from one host's address to another host's of the same family.
pub fn paths(hosts: &[Host]) -> Vec<(&Host, &str, &Host, &str)> {
    let pairs = hosts
        .iter()
        .flat_map(|from| hosts.iter().filter(move |to| to.subnet != from.subnet).map(move |to| (from, to)));
    pairs
        .flat_map(|(from, to)| {
            from.addresses
                .iter()
                .zip(&to.addresses)
                .map(move |(source, destination)| (from, &**source, to, &**destination))
        })
        .collect()
}
