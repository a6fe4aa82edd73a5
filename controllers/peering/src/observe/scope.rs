//! From some seeds to the VPCs that a plan is for, and their neighbours.

use std::collections::{HashMap, HashSet};

use kube::ResourceExt;
use marline_api::peering::VpcPeering;
use marline_kit::Key;

use super::{
    Cluster, Observed, Seed,
    indexes::{self, vpc_of},
    names,
};
use crate::ovn::attachment;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Role {
    /// Read for what it says to the VPCs in focus, and not followed any further.
    Neighbour,
    Focus,
}

pub struct Scope<'s> {
    cluster: &'s Cluster,
    observed: &'s mut Observed,
    pending: Vec<(Seed, Role)>,
}

impl<'s> Scope<'s> {
    pub fn gather(cluster: &'s Cluster, seeds: impl IntoIterator<Item = Seed>, observed: &'s mut Observed) {
        let pending = seeds.into_iter().map(|seed| (seed, Role::Focus)).collect();
        let (mut scope, mut visited) = (Self { cluster, observed, pending }, HashMap::new());
        while let Some((seed, role)) = scope.pending.pop() {
            if visited.get(&seed) < Some(&role) {
                scope.visit(&seed, role);
                visited.insert(seed, role);
            }
        }
    }

    fn follow(&mut self, role: Role, seeds: impl IntoIterator<Item = Seed>) {
        self.pending.extend(seeds.into_iter().map(|seed| (seed, role)));
    }

    fn visit(&mut self, seed: &Seed, role: Role) {
        let cluster = self.cluster;
        match seed {
            Seed::Object(key) => {
                self.follow(role, cluster.peerings.get(key).map(|it| Seed::Name(names::declared(&it))));
            }
            Seed::Name(name) => self.visit_name(name, role),
            Seed::Around(name) => {
                let declarations = cluster.declarations(name);
                let named = declarations.iter().flat_map(|it| &it.spec.peers).map(names::named);
                let suitors = cluster.suitors(name).into_iter().map(|it| names::declared(&it));
                self.follow(role, named.chain(suitors).chain([name.clone()]).map(Seed::Name));
            }
            Seed::Vpc(name) => self.visit_vpc(name, role),
            Seed::Network(network) => {
                let subnets = cluster.subnets.lookup(&indexes::BY_NETWORK, network);
                self.follow(role, subnets.iter().map(|subnet| Seed::Vpc(vpc_of(subnet).into())));
                self.observed.workloads.networks.insert(network.clone());
            }
        }
    }

    fn visit_vpc(&mut self, name: &str, role: Role) {
        if let Some(vpc) = self.cluster.vpcs.get(&Key::cluster(name)) {
            self.follow(
                role,
                names::aliases(&vpc, &self.cluster.settings.vpc_name_prefix).into_iter().map(Seed::Name),
            );
            self.observed.vpcs.insert(name.into(), vpc);
        }
        for subnet in self.cluster.subnets.lookup(&indexes::BY_VPC, name) {
            if role == Role::Focus {
                self.follow(role, attachment::networks_of(&subnet).into_iter().map(Seed::Network));
            }
            self.observed.subnets.insert(subnet.name_any(), subnet);
        }
        self.observed.focus.extend((role == Role::Focus).then(|| name.to_owned()));
    }

    fn visit_name(&mut self, name: &Key, role: Role) {
        let cluster = self.cluster;
        let vpcs = cluster.vpcs_called(name);
        self.follow(role, vpcs.iter().map(|vpc| Seed::Vpc(vpc.name_any())));
        let declarations = cluster.peerings.lookup(&indexes::BY_DECLARED_VPC, &name.to_string());
        if declarations.is_empty() {
            return;
        }
        if let Some(namespace) =
            name.namespace.as_ref().filter(|it| !self.observed.namespaces.contains_key(*it))
        {
            let found = cluster.namespaces.get(&Key::cluster(namespace));
            self.observed.namespaces.extend(found.map(|found| (namespace.clone(), found)));
        }
        if role == Role::Focus {
            // What a missing VPC has declared shows in its peers' status, and no link leads to them.
            let role = if vpcs.is_empty() { Role::Focus } else { Role::Neighbour };
            self.follow_peers(name, declarations.iter().map(|it| &**it), role);
            self.observed.reported.extend(declarations.iter().map(|it| Key::of(&**it)));
        }
        self.observed.peerings.extend(declarations.into_iter().map(|it| (Key::of(&*it), it)));
    }

    fn follow_peers<'p>(
        &mut self,
        name: &Key,
        declarations: impl Iterator<Item = &'p VpcPeering>,
        role: Role,
    ) {
        let cluster = self.cluster;
        // A tenant that has not named this VPC has no bearing on it, and naming one must not add to the cost.
        let suitors = cluster.suitors(name);
        let involved: HashSet<_> =
            suitors.iter().map(|it| &it.metadata.namespace).chain([&name.namespace]).collect();
        for peering in declarations {
            for peer in &peering.spec.peers {
                let other = names::named(peer);
                if involved.contains(&other.namespace) || cluster.has_standing_consent(&other) {
                    // Each of the three decides a part of what the others hold.
                    let role = if peer.via.is_some() { Role::Focus } else { role };
                    self.follow(role, peer.via.iter().map(names::hub).chain([other]).map(Seed::Name));
                }
            }
            if !peering.spec.accept_peers.is_empty() {
                self.follow(role, suitors.iter().map(|it| Seed::Name(names::declared(it))));
            }
        }
    }
}
