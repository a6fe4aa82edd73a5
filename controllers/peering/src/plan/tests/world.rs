//! A cluster in memory. VPC `a/hub` is the Vpc `hub` of tenant `a`, and its subnet `fw` is `hub.fw`.

use std::sync::Arc;

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::{Resource, ResourceExt};
use marline_api::{
    foreign::kube_ovn::{Subnet, Vpc},
    peering::VpcPeering,
};
use marline_kit::{Key, Standing, Store, Verdict};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::{
    Cluster, PeeringPlan, Plan, Settings, plan,
    trace::{Network, Query, Services},
};

/// A gateway in the hub of [`World::hub_and_spoke`].
pub const GATEWAY: &str = "gateways: [{name: fw, addresses: [10.0.0.10]}]";

#[derive(Default)]
pub struct World {
    pub cluster: Cluster,
    clock: i64,
}

pub fn yaml<T: DeserializeOwned>(text: &str) -> T {
    serde_saphyr::from_str(text).unwrap_or_else(|error| panic!("{error}"))
}

pub fn key(name: &str) -> Key {
    name.split_once('/')
        .map_or_else(|| Key::cluster(name), |(namespace, name)| Key::namespaced(namespace, name))
}

pub fn subnet(vpc: &str, name: &str, cidr: &str) -> Subnet {
    let object = json!({
        "metadata": { "name": format!("{vpc}.{name}"), "labels": { "cozystack.io/subnetName": name } },
        "spec": { "vpc": vpc, "cidrBlock": cidr, "private": true, "provider": format!("{vpc}-{name}.a.ovn") },
    });
    serde_json::from_value(object).unwrap()
}

/// A VpcPeering. Its `vpcName` is its own name, unless `spec` says otherwise.
pub fn peering(name: &str, spec: &str) -> VpcPeering {
    let Key { namespace, name } = key(name);
    let mut object =
        json!({ "metadata": { "namespace": namespace, "name": name }, "spec": { "vpcName": name } });
    json_patch::merge(&mut object["spec"], &yaml(&format!("{{{spec}}}")));
    marline_api::validate("VpcPeering", &object["spec"]).unwrap();
    serde_json::from_value(object).unwrap()
}

/// A `peers` entry for `namespace/name`, with further fields.
pub fn peer(name: &str, terms: &str) -> String {
    let Key { namespace, name } = key(name);
    format!("{{tenantNamespace: {}, vpcName: {name}, {terms}}}", namespace.unwrap())
}

impl World {
    pub fn with(settings: Settings) -> Self {
        Self { cluster: Cluster { settings: Arc::new(settings), ..Cluster::default() }, clock: 0 }
    }

    /// `a/hub` with the subnets `fw` and `internal`, and `a/spoke` with `apps`, not yet declared.
    pub fn hub_and_spoke() -> Self {
        let mut world = Self::default();
        world.vpc("a/hub", &[("fw", "10.0.0.0/27"), ("internal", "10.0.0.32/27")]);
        world.vpc("a/spoke", &[("apps", "10.1.0.0/27")]);
        world
    }

    /// Stores an object. It keeps its age if it replaces one, and is the newest otherwise.
    pub fn put<K: Resource>(&mut self, store: fn(&Cluster) -> &Store<K>, mut object: K) -> &mut Self {
        self.clock += 1;
        let store = store(&self.cluster);
        let created = store.get(&Key::of(&object)).and_then(|old| old.creation_timestamp());
        object.meta_mut().creation_timestamp =
            created.or(Some(Time(Timestamp::from_second(self.clock).unwrap())));
        object.meta_mut().uid = Some(Key::of(&object).to_string());
        store.insert(object);
        self
    }

    pub fn vpc(&mut self, name: &str, subnets: &[(&str, &str)]) -> &mut Self {
        let Key { namespace, name } = key(name);
        let vpc = json!({ "metadata": { "name": name, "labels": { "marline.dev/tenant": namespace } } });
        self.put(|cluster| &cluster.vpcs, serde_json::from_value(vpc).unwrap());
        for (subnet, cidr) in subnets {
            self.subnet(&name, subnet, cidr);
        }
        self
    }

    pub fn subnet(&mut self, vpc: &str, name: &str, cidr: &str) -> &mut Self {
        self.put(|cluster| &cluster.subnets, subnet(vpc, name, cidr))
    }

    pub fn declare(&mut self, name: &str, spec: &str) -> &mut Self {
        self.put(|cluster| &cluster.peerings, peering(name, spec))
    }

    /// Declares one peer, in an object of its own called `<vpc>-<peer>`.
    pub fn offer(&mut self, vpc: &str, to: &str, terms: &str) -> &mut Self {
        let spec = format!("vpcName: {}, peers: [{}]", key(vpc).name, peer(to, terms));
        self.declare(&format!("{vpc}-{}", key(to).name), &spec)
    }

    pub fn link(&mut self, one: &str, other: &str) -> &mut Self {
        self.offer(one, other, "").offer(other, one, "")
    }

    pub fn label(&mut self, namespace: &str, labels: &str) -> &mut Self {
        self.put(
            |cluster| &cluster.namespaces,
            yaml(&format!("metadata: {{name: {namespace}, labels: {{{labels}}}}}")),
        )
    }

    /// A copy in which every subnet is as open as it is while kube-ovn rewrites its ACLs.
    pub fn without_acls(&self) -> Self {
        let cluster = self.cluster.with([]);
        for mut subnet in cluster.subnets.list().into_iter().map(Arc::unwrap_or_clone) {
            (subnet.spec.private, subnet.spec.acls) = (false, Vec::new());
            cluster.subnets.insert(subnet);
        }
        Self { cluster, clock: self.clock }
    }

    /// What gets from some subnets to others, each as `apps -> db: TCP/5432`.
    pub fn open(&self, from: &str, to: &str) -> Vec<String> {
        let network = Network::of(&self.cluster);
        let [from, to] = [from, to].map(|path| Some(network.select(&self.cluster, path).unwrap()));
        let answer = network.answer(&Query { from, except_from: Vec::new(), to, services: Services::all() });
        assert!(answer.unjudged.is_empty(), "{:?}", answer.unjudged);
        let lines = answer.connections.iter().map(|it| {
            let through =
                it.way.gateway().map(|(_, address)| format!(" through {address}")).unwrap_or_default();
            format!(
                "{} -> {}: {}{through}",
                it.from.subnet,
                it.way.subnet().unwrap().subnet,
                it.services.brief()
            )
        });
        lines.collect()
    }

    /// As Go writes it, with three signs escaped.
    pub fn stored_size(&self, vpc: &str) -> usize {
        serde_json::to_string(&*self.get_vpc(vpc)).unwrap().replace(['&', '<', '>'], "\\u0026").len()
    }

    pub fn withdraw(&mut self, name: &str) -> &mut Self {
        self.cluster.peerings.remove(&key(name)).expect(name);
        self
    }

    /// Edits a Vpc as someone else would, by a merge patch.
    pub fn patch_vpc(&mut self, name: &str, patch: &str) -> &mut Self {
        self.put(|cluster| &cluster.vpcs, patched(&*self.get_vpc(name), patch))
    }

    pub fn patch_subnet(&mut self, name: &str, patch: &str) -> &mut Self {
        self.put(|cluster| &cluster.subnets, patched(&*self.get_subnet(name), patch))
    }

    pub fn get_vpc(&self, name: &str) -> Arc<Vpc> {
        self.cluster.vpcs.get(&key(name)).expect(name)
    }

    pub fn get_subnet(&self, name: &str) -> Arc<Subnet> {
        self.cluster.subnets.get(&key(name)).expect(name)
    }

    pub fn plan(&self) -> Plan {
        plan(&self.cluster.observe(self.cluster.seeds()))
    }

    /// Makes those of a plan's writes that `survives` lets through.
    pub fn apply(&mut self, mut survives: impl FnMut() -> bool) -> &mut Self {
        let Plan { vpcs, subnets, machines, .. } = self.plan();
        for update in subnets.into_iter().filter(|_| survives()) {
            self.cluster.subnets.insert(update.desired);
        }
        for update in vpcs.into_iter().filter(|_| survives()) {
            self.cluster.vpcs.insert(update.desired);
        }
        for update in machines.into_iter().filter(|_| survives()) {
            self.cluster.machines.insert(update.desired);
        }
        self
    }

    /// Applies one plan, which must leave nothing to do, and acknowledges every link.
    pub fn settle(&mut self) -> &mut Self {
        let again = self.cluster.settle();
        assert!(
            !again.has_writes(),
            "not at rest: {:#?} {:#?} {:#?}",
            again.vpcs,
            again.subnets,
            again.machines
        );
        self
    }

    pub fn report(&self, name: &str) -> PeeringPlan {
        self.plan().reports.into_iter().find(|report| Key::of(&*report.peering) == key(name)).expect(name)
    }

    /// A top-level condition as a verdict would have it: standing, reason and message.
    pub fn condition(&self, name: &str, type_: &str) -> (Standing, String, String) {
        let conditions = self.report(name).status.conditions;
        let find = |type_: &str| conditions.iter().find(|condition| condition.type_ == type_);
        let condition = find(type_).expect(type_);
        let standing = match condition.status.as_str() {
            "True" => Standing::Working,
            _ if type_ == "Ready" && find("Stalled").is_some() => Standing::Stalled,
            _ => Standing::Waiting,
        };
        (standing, condition.reason.clone(), condition.message.clone())
    }

    #[track_caller]
    pub fn expect(&mut self, name: &str, standing: Standing, reason: impl Into<&'static str>) -> &mut Self {
        let (found, why, message) = self.condition(name, "Ready");
        assert_eq!((found, why.as_str()), (standing, reason.into()), "{name}: {message}");
        self
    }

    pub fn block(&mut self, uid: &str, obstacle: Verdict, name: &str) -> PeeringPlan {
        let mut observed = self.cluster.observe(self.cluster.seeds());
        observed.obstacles.insert(uid.into(), obstacle);
        plan(&observed).reports.into_iter().find(|report| Key::of(&*report.peering) == key(name)).expect(name)
    }

    /// `localConnectIP` of a Vpc toward another.
    pub fn address(&self, vpc: &str, remote: &str) -> Option<String> {
        let links = self.cluster.vpcs.get(&key(vpc))?.spec.vpc_peerings.clone();
        links.into_iter().find(|link| link.remote_vpc.as_deref() == Some(remote))?.local_connect_ip
    }

    /// The prefixes of a Vpc's routes.
    pub fn routes(&self, vpc: &str) -> Vec<String> {
        self.get_vpc(vpc).spec.static_routes.iter().filter_map(|route| route.cidr.clone()).collect()
    }

    /// What marline may have written: the spec and annotations of every Vpc and Subnet.
    pub fn network(&self) -> Value {
        let (vpcs, subnets) = (self.cluster.vpcs.list(), self.cluster.subnets.list());
        let vpcs =
            vpcs.iter().map(|one| (one.name_any(), json!({ "marks": one.annotations(), "spec": one.spec })));
        let subnets = subnets
            .iter()
            .map(|one| (one.name_any(), json!({ "marks": one.annotations(), "spec": one.spec })));
        vpcs.chain(subnets).collect::<serde_json::Map<_, _>>().into()
    }
}

fn patched<K: serde::Serialize + DeserializeOwned>(object: &K, patch: &str) -> K {
    let mut json = serde_json::to_value(object).unwrap();
    json_patch::merge(&mut json, &yaml(patch));
    serde_json::from_value(json).unwrap()
}
