//! A cluster in memory: what the operator would make of it, and who has declared what.

use std::sync::Arc;

use kube::ResourceExt;
use marline_api::{
    foreign::{
        kube_ovn::{Subnet, Vpc},
        kubevirt::VirtualMachine,
    },
    peering::{Peer, VpcPeering},
};
use marline_kit::{Key, Store};

use crate::{
    Cluster, Plan, marks,
    observe::{indexes, names},
    plan,
    plan::{guests::routes_in, plan_writes},
};

impl Cluster {
    /// Makes the planned writes in the stores, acknowledges every link as kube-ovn would, and returns the plan
    /// that follows, which has only statuses left.
    pub fn settle(&self) -> Plan {
        let Plan { vpcs, subnets, machines, .. } = plan_writes(&self.observe(self.seeds()));
        for update in vpcs {
            self.vpcs.insert(acknowledged(update.desired));
        }
        for vpc in self.vpcs.list().iter().filter(|vpc| vpc.status.vpc_peerings != remotes(vpc)) {
            self.vpcs.insert(acknowledged(Vpc::clone(vpc)));
        }
        for update in subnets {
            self.subnets.insert(update.desired);
        }
        for update in machines {
            self.machines.insert(update.desired);
        }
        plan(&self.observe(self.seeds()))
    }

    /// A copy of its network, in which these VpcPeerings are added or replaced.
    pub(crate) fn with(&self, peerings: impl IntoIterator<Item = VpcPeering>) -> Self {
        fn copies<K: Clone>(store: &Store<K>) -> impl Iterator<Item = K> {
            store.list().into_iter().map(Arc::unwrap_or_clone)
        }
        Self {
            settings: self.settings.clone(),
            peerings: copies(&self.peerings).chain(peerings).collect(),
            vpcs: copies(&self.vpcs).collect(),
            subnets: copies(&self.subnets).collect(),
            service_cidrs: self.service_cidrs.clone(),
            namespaces: self.namespaces.clone(),
            ..Self::default()
        }
    }

    /// The Vpc that a tenant means by a name.
    pub fn vpc(&self, name: &Key) -> Option<Arc<Vpc>> {
        self.vpcs_called(name).into_iter().next()
    }

    /// What people call a Vpc: `tenant/name`, or without a tenant its `metadata.name`.
    pub fn title(&self, vpc: &Vpc) -> Key {
        names::vpc_name(vpc, &self.settings.vpc_name_prefix).unwrap_or_else(|| Key::of(vpc))
    }

    /// The Subnets of a Vpc.
    pub fn subnets_of(&self, vpc: &Vpc) -> Vec<Arc<Subnet>> {
        self.subnets.lookup(&indexes::BY_VPC, &vpc.name_any())
    }

    /// The VpcPeerings that speak for a VPC, under any of its names. The VPC need not exist.
    pub fn declarations(&self, vpc: &Key) -> Vec<Arc<VpcPeering>> {
        let by_name = |name: &Key| self.peerings.lookup(&indexes::BY_DECLARED_VPC, &name.to_string());
        self.names_of(vpc).iter().flat_map(by_name).collect()
    }

    /// The VpcPeering in which one VPC declares another, and the position of that peer.
    pub fn declaration(&self, vpc: &Key, peer: &Key) -> Option<(Arc<VpcPeering>, usize)> {
        let names = self.names_of(peer);
        let is_it = |peer: &Peer| {
            let in_tenant = |name: &&Key| name.namespace.as_deref() == Some(&peer.tenant_namespace);
            names.iter().filter(in_tenant).any(|name| name.name == *peer.vpc_name)
        };
        let mut declarations = self.declarations(vpc).into_iter();
        declarations.find_map(|peering| peering.spec.peers.iter().position(is_it).map(|at| (peering, at)))
    }

    pub(crate) fn names_of(&self, name: &Key) -> Vec<Key> {
        let aliases = |vpc: Arc<Vpc>| names::aliases(&vpc, &self.settings.vpc_name_prefix);
        let mut names = self.vpc(name).map_or_else(|| vec![name.clone()], aliases);
        names.dedup();
        names
    }
}

/// The routes that marline has given a VirtualMachine's template, in words.
pub fn machine_routes(machine: &VirtualMachine) -> Vec<String> {
    let annotations =
        machine.spec.template.metadata.as_ref().and_then(|metadata| metadata.annotations.as_ref());
    let routes =
        marks::marked_providers(machine).filter_map(|provider| routes_in(annotations?, provider).ok());
    routes.flatten().filter_map(|route| Some(format!("{} via {}", route.dst?, route.gw?))).collect()
}

fn remotes(vpc: &Vpc) -> Vec<String> {
    vpc.spec.vpc_peerings.iter().filter_map(|link| link.remote_vpc.clone()).collect()
}

fn acknowledged(mut vpc: Vpc) -> Vpc {
    vpc.status.vpc_peerings = remotes(&vpc);
    vpc
}
