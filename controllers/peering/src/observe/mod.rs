//! Gathers what one plan needs: every VPC that the declarations connect to some starting points.

pub(crate) mod indexes;
pub(crate) mod names;
pub(crate) mod usage;

use std::{
    collections::{BTreeMap, BTreeSet, HashSet},
    fmt,
    sync::Arc,
};

use k8s_openapi::api::{
    core::v1::{Namespace, Pod},
    networking::v1::ServiceCIDR,
};
use kube::{ResourceExt, core::PartialObjectMeta};
use marline_api::{
    Cidr,
    foreign::{
        kube_ovn::{Subnet, Vpc},
        kubevirt::{VirtualMachine, VirtualMachineInstance},
    },
    peering::VpcPeering,
};
use marline_kit::{Key, Store, Verdict};

use self::{indexes::vpc_of, usage::Usage};
use crate::{Settings, marks, ovn};

pub(crate) type PodMeta = PartialObjectMeta<Pod>;
pub(crate) type InstanceMeta = PartialObjectMeta<VirtualMachineInstance>;
pub(crate) type NamespaceMeta = PartialObjectMeta<Namespace>;

/// A place to start observing from.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Seed {
    /// A VPC as a tenant names it, whether or not it exists.
    Name(Key),
    /// A Vpc by its `metadata.name`, with the Subnets that name it.
    Vpc(String),
    /// A Multus network by its kube-ovn provider, with the workloads on it.
    Network(String),
    /// A VpcPeering, which need not parse.
    Object(Key),
}

impl fmt::Display for Seed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Name(name) => write!(f, "VPC {name}"),
            Self::Vpc(name) => write!(f, "Vpc {name}"),
            Self::Network(provider) => write!(f, "network {provider}"),
            Self::Object(key) => write!(f, "VpcPeering {key}"),
        }
    }
}

/// Everything that peering reads. Watches fill it in the operator; anything else may fill it by hand.
#[derive(Clone, Default)]
#[allow(missing_docs, reason = "each store is named after what it holds")]
pub struct Cluster {
    pub settings: Arc<Settings>,
    pub peerings: Store<VpcPeering>,
    pub vpcs: Store<Vpc>,
    pub subnets: Store<Subnet>,
    pub service_cidrs: Store<ServiceCIDR>,
    pub namespaces: Store<NamespaceMeta>,
    pub pods: Store<PodMeta>,
    pub machines: Store<VirtualMachine>,
    pub instances: Store<InstanceMeta>,
}

/// The input of a plan: whole groups of VPCs, as they were at one time.
#[derive(Clone)]
pub struct Observed {
    pub(crate) settings: Arc<Settings>,
    /// A CRD without which nothing can be planned.
    pub(crate) missing_crd: Option<&'static str>,
    pub(crate) peerings: BTreeMap<Key, Arc<VpcPeering>>,
    pub(crate) vpcs: BTreeMap<String, Arc<Vpc>>,
    pub(crate) subnets: BTreeMap<String, Arc<Subnet>>,
    pub(crate) workloads: Workloads,
    pub(crate) join_cidrs: Vec<Cidr>,
    /// The pod and Service networks.
    pub(crate) cluster_cidrs: Vec<Cidr>,
    pub(crate) usage: Usage,
    /// What stood in the way of the last attempt to write an object, by its uid.
    pub(crate) obstacles: BTreeMap<String, Verdict>,
}

#[derive(Clone, Default)]
pub(crate) struct Workloads {
    /// The networks whose workloads are all here.
    pub providers: BTreeSet<String>,
    pub pods: BTreeMap<Key, Arc<PodMeta>>,
    pub machines: BTreeMap<Key, Arc<VirtualMachine>>,
    pub instances: BTreeMap<Key, Arc<InstanceMeta>>,
    pub namespaces: BTreeMap<String, Arc<NamespaceMeta>>,
}

impl Cluster {
    /// A seed for every declaration, and for every mark, since its declaration may be gone.
    pub fn seeds(&self) -> Vec<Seed> {
        let mut seeds: Vec<_> = self.peerings.keys().into_iter().map(Seed::Object).collect();
        let (vpcs, subnets) = (self.vpcs.list(), self.subnets.list());
        seeds
            .extend(vpcs.iter().filter(|vpc| marks::is_marked(&***vpc)).map(|vpc| Seed::Vpc(vpc.name_any())));
        let marked = subnets.iter().filter(|subnet| marks::is_marked(&***subnet));
        seeds.extend(marked.map(|subnet| Seed::Vpc(vpc_of(subnet).into())));
        for machine in self.machines.list() {
            seeds.extend(marks::marked_providers(&*machine).map(|provider| Seed::Network(provider.into())));
        }
        seeds
    }

    /// The groups that the seeds belong to, with their workloads.
    pub fn observe(&self, seeds: impl IntoIterator<Item = Seed>) -> Observed {
        let mut observed = self.observe_network(seeds);
        let Workloads { providers, pods, machines, instances, namespaces } = &mut observed.workloads;
        for provider in &*providers {
            pods.extend(keyed(self.pods.lookup(&indexes::PODS_BY_PROVIDER, provider)));
            machines.extend(keyed(self.machines.lookup(&indexes::MACHINES_BY_PROVIDER, provider)));
        }
        instances.extend(keyed(machines.keys().filter_map(|key| self.instances.get(key))));
        for name in pods.keys().chain(machines.keys()).filter_map(|key| key.namespace.as_ref()) {
            namespaces
                .extend(self.namespaces.get(&Key::cluster(name)).map(|namespace| (name.clone(), namespace)));
        }
        observed
    }

    /// The groups that the seeds belong to, without their workloads.
    pub(crate) fn observe_network(&self, seeds: impl IntoIterator<Item = Seed>) -> Observed {
        let mut observed = self.surroundings();
        let (mut pending, mut visited) = (Vec::from_iter(seeds), HashSet::new());
        while let Some(seed) = pending.pop() {
            if !visited.contains(&seed) {
                self.visit(&seed, &mut observed, &mut pending);
                visited.insert(seed);
            }
        }
        observed
    }

    fn visit(&self, seed: &Seed, observed: &mut Observed, pending: &mut Vec<Seed>) {
        let prefix = &self.settings.vpc_name_prefix;
        match seed {
            Seed::Object(key) => {
                pending.extend(self.peerings.get(key).map(|one| Seed::Name(names::declared(&one))));
            }
            Seed::Name(name) => self.visit_name(name, observed, pending),
            Seed::Vpc(name) => {
                if let Some(vpc) = self.vpcs.get(&Key::cluster(name)) {
                    pending.extend(names::aliases(&vpc, prefix).into_iter().map(Seed::Name));
                    observed.vpcs.insert(name.clone(), vpc);
                }
                for subnet in self.subnets.lookup(&indexes::BY_VPC, name) {
                    pending.push(Seed::Network(subnet.spec.provider.clone()));
                    observed.subnets.insert(subnet.name_any(), subnet);
                }
            }
            // Unrelated subnets share this one.
            Seed::Network(provider) if ovn::attachment::is_primary(provider) => {}
            Seed::Network(provider) => {
                let subnets = self.subnets.lookup(&indexes::BY_PROVIDER, provider);
                pending.extend(subnets.iter().map(|subnet| Seed::Vpc(vpc_of(subnet).into())));
                observed.workloads.providers.insert(provider.clone());
            }
        }
    }

    fn visit_name(&self, name: &Key, observed: &mut Observed, pending: &mut Vec<Seed>) {
        let prefix = &self.settings.vpc_name_prefix;
        let vpcs = self.vpcs_called(name);
        pending.extend(vpcs.iter().map(|vpc| Seed::Vpc(vpc.name_any())));

        // A tenant that has not named this VPC has no bearing on it, and naming one must not add to the cost.
        let aliases = vpcs.iter().flat_map(|vpc| names::aliases(vpc, prefix)).chain([name.clone()]);
        let suitors = aliases.flat_map(|alias| self.peerings.lookup(&indexes::BY_PEER, &alias.to_string()));
        let involved: HashSet<_> =
            suitors.map(|peering| peering.namespace()).chain([name.namespace.clone()]).collect();
        for peering in self.peerings.lookup(&indexes::BY_DECLARED_VPC, &name.to_string()) {
            let peers = peering.spec.peers.iter().map(names::named);
            pending.extend(peers.filter(|peer| involved.contains(&peer.namespace)).map(Seed::Name));
            observed.peerings.insert(Key::of(&*peering), peering);
        }
    }

    /// The Vpcs that a tenant's name can mean, the strongest claim first.
    pub(crate) fn vpcs_called(&self, name: &Key) -> Vec<Arc<Vpc>> {
        let release = Key { name: format!("{}{}", self.settings.vpc_name_prefix, name.name), ..name.clone() };
        let mut vpcs =
            [name, &release].map(|name| self.vpcs.lookup(&indexes::BY_ALIAS, &name.to_string())).concat();
        vpcs.sort_by_key(|vpc| vpc.metadata.name.as_ref() != Some(&name.name));
        vpcs
    }

    /// What every plan needs, whichever VPCs it is about.
    fn surroundings(&self) -> Observed {
        let (mut join_cidrs, mut cluster_cidrs) =
            (self.settings.join_cidrs.clone(), self.settings.cluster_cidrs.clone());
        for subnet in self.default_vpcs().iter().flat_map(|vpc| self.subnets.lookup(&indexes::BY_VPC, vpc)) {
            if subnet.name_any() == "join" { &mut join_cidrs } else { &mut cluster_cidrs }
                .extend(ovn::cidrs(&subnet));
        }
        for ranges in self.service_cidrs.list() {
            let ranges = ranges.spec.iter().flat_map(|spec| spec.cidrs.iter().flatten());
            cluster_cidrs.extend(ranges.filter_map(|range| range.parse::<Cidr>().ok()));
        }
        let crds =
            [(self.vpcs.is_missing(), "vpcs.kubeovn.io"), (self.subnets.is_missing(), "subnets.kubeovn.io")];
        Observed {
            settings: self.settings.clone(),
            missing_crd: crds.into_iter().find_map(|(missing, name)| missing.then_some(name)),
            peerings: BTreeMap::new(),
            vpcs: BTreeMap::new(),
            subnets: BTreeMap::new(),
            workloads: Workloads::default(),
            join_cidrs,
            cluster_cidrs,
            usage: Usage { vpcs: self.vpcs.clone(), subnets: self.subnets.clone() },
            obstacles: BTreeMap::new(),
        }
    }

    /// The names under which the cluster's own networks may be found.
    pub(crate) fn default_vpcs(&self) -> BTreeSet<String> {
        let flagged = self.vpcs.lookup(&indexes::IF_DEFAULT, "");
        flagged.iter().map(|vpc| vpc.name_any()).chain([ovn::DEFAULT_VPC.into()]).collect()
    }
}

fn keyed<K: kube::Resource>(
    objects: impl IntoIterator<Item = Arc<K>>,
) -> impl Iterator<Item = (Key, Arc<K>)> {
    objects.into_iter().map(|object| (Key::of(&*object), object))
}
