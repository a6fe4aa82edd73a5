//! Gathers what one plan needs: the VPCs that some seeds name, which are its focus, and their neighbours.

pub(crate) mod indexes;
pub(crate) mod names;
mod scope;
pub(crate) mod usage;

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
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

use self::{indexes::vpc_of, scope::Scope, usage::Usage};
use crate::{Plan, Settings, marks, ovn};

pub(crate) type PodMeta = PartialObjectMeta<Pod>;
pub(crate) type InstanceMeta = PartialObjectMeta<VirtualMachineInstance>;
pub(crate) type NamespaceMeta = PartialObjectMeta<Namespace>;

/// A place to start observing from.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Seed {
    /// A VPC as a tenant names it, whether or not it exists.
    Name(Key),
    /// The same, with every VPC that it names or that names it.
    Around(Key),
    /// A Vpc by its `metadata.name`, with the Subnets that name it.
    Vpc(String),
    /// A Subnet by its name or its provider, with the workloads on it.
    Network(String),
    /// A VpcPeering, which need not parse.
    Object(Key),
}

impl fmt::Display for Seed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Name(name) => write!(f, "VPC {name}"),
            Self::Around(name) => write!(f, "VPC {name} and its peers"),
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
    /// Counts the changes that can alter a network's routes.
    pub changes: Arc<AtomicU64>,
}

/// The input of a plan: some VPCs and their neighbours, as they were at one time.
#[derive(Clone)]
pub struct Observed {
    pub(crate) settings: Arc<Settings>,
    /// A CRD without which nothing can be planned.
    pub(crate) missing_crd: Option<&'static str>,
    pub(crate) peerings: BTreeMap<Key, Arc<VpcPeering>>,
    pub(crate) vpcs: BTreeMap<String, Arc<Vpc>>,
    pub(crate) subnets: BTreeMap<String, Arc<Subnet>>,
    /// The Vpcs, and the VpcPeerings, that the plan is for.
    pub(crate) focus: BTreeSet<String>,
    pub(crate) reported: BTreeSet<Key>,
    pub(crate) namespaces: BTreeMap<String, Arc<NamespaceMeta>>,
    pub(crate) workloads: Workloads,
    /// What someone may call kube-ovn's default VPC.
    pub(crate) default_vpcs: BTreeSet<String>,
    pub(crate) join_cidrs: Vec<Cidr>,
    /// The pod and Service networks.
    pub(crate) cluster_cidrs: Vec<Cidr>,
    pub(crate) knows_services: bool,
    pub(crate) usage: Usage,
    /// What stood in the way of the last attempt to write an object, by its uid.
    pub(crate) obstacles: BTreeMap<String, Verdict>,
}

#[derive(Clone, Default)]
pub(crate) struct Workloads {
    /// The networks whose workloads are all here.
    pub networks: BTreeSet<String>,
    pub pods: BTreeMap<Key, Arc<PodMeta>>,
    pub machines: BTreeMap<Key, Arc<VirtualMachine>>,
    pub instances: BTreeMap<Key, Arc<InstanceMeta>>,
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
        for machine in
            self.machines.list().iter().filter(|it| marks::marked_providers(&***it).next().is_some())
        {
            seeds.extend(indexes::MACHINES_BY_NETWORK.terms(machine).into_iter().map(Seed::Network));
        }
        seeds
    }

    /// What the seeds name and its neighbours, with the workloads of the former.
    pub fn observe(&self, seeds: impl IntoIterator<Item = Seed>) -> Observed {
        self.with_workloads(self.observe_network(seeds))
    }

    /// The same without workloads.
    pub(crate) fn observe_network(&self, seeds: impl IntoIterator<Item = Seed>) -> Observed {
        let mut observed = self.surroundings();
        Scope::gather(self, seeds, &mut observed);
        observed
    }

    pub(crate) fn with_workloads(&self, mut observed: Observed) -> Observed {
        let Workloads { networks, pods, machines, instances } = &mut observed.workloads;
        for network in &*networks {
            pods.extend(keyed(self.pods.lookup(&indexes::PODS_BY_NETWORK, network)));
            machines.extend(keyed(self.machines.lookup(&indexes::MACHINES_BY_NETWORK, network)));
        }
        instances.extend(keyed(machines.keys().filter_map(|key| self.instances.get(key))));
        for name in pods.keys().chain(machines.keys()).filter_map(|key| key.namespace.as_ref()) {
            observed.namespaces.extend(self.namespaces.get(&Key::cluster(name)).map(|it| (name.clone(), it)));
        }
        observed
    }

    /// The VpcPeerings that name a VPC, under any of its names.
    pub(crate) fn suitors(&self, vpc: &Key) -> Vec<Arc<VpcPeering>> {
        self.names_of(vpc)
            .iter()
            .flat_map(|name| self.peerings.lookup(&indexes::BY_PEER, &name.to_string()))
            .collect()
    }

    /// Whether a VPC has `acceptPeers`.
    pub fn has_standing_consent(&self, vpc: &Key) -> bool {
        self.peerings.count(&indexes::IF_ACCEPTING, vpc.namespace.as_deref().unwrap_or_default()) > 0
            && self.declarations(vpc).iter().any(|peering| !peering.spec.accept_peers.is_empty())
    }

    pub(crate) fn has_any_standing_consent(&self) -> bool {
        self.peerings.count(&indexes::IF_ACCEPTING, "") > 0
    }

    pub(crate) fn revision(&self) -> u64 {
        self.changes.load(Ordering::SeqCst)
    }

    pub(crate) fn note_change(&self) {
        self.changes.fetch_add(1, Ordering::SeqCst);
    }

    /// Counts a change if it sowed any seeds.
    pub(crate) fn noting(&self, seeds: Vec<Seed>) -> Vec<Seed> {
        if !seeds.is_empty() {
            self.note_change();
        }
        seeds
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
        let service_cidrs = self.service_cidrs.list();
        let knows_services = !service_cidrs.is_empty() || !self.settings.cluster_cidrs.is_empty();
        for ranges in service_cidrs {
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
            focus: BTreeSet::new(),
            reported: BTreeSet::new(),
            namespaces: BTreeMap::new(),
            workloads: Workloads::default(),
            default_vpcs: self.default_vpcs(),
            join_cidrs,
            cluster_cidrs,
            knows_services,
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

/// Plans from some seeds, and then from more, until no link that is not at rest leads out of the focus.
pub(crate) fn until_whole(
    mut seeds: Vec<Seed>,
    observe: impl Fn(&[Seed]) -> Observed,
    plan: fn(&Observed) -> Plan,
) -> Plan {
    loop {
        let planned = plan(&observe(&seeds));
        let outside: BTreeSet<_> =
            planned.unsettled.iter().flatten().filter(|it| !planned.focus.contains(*it)).collect();
        if outside.is_empty() {
            return planned;
        }
        seeds.extend(outside.into_iter().cloned().map(Seed::Vpc));
    }
}

fn keyed<K: kube::Resource>(
    objects: impl IntoIterator<Item = Arc<K>>,
) -> impl Iterator<Item = (Key, Arc<K>)> {
    objects.into_iter().map(|object| (Key::of(&*object), object))
}
