//! VpcPeerings.

use std::{collections::BTreeMap, sync::Arc};

use kube::ResourceExt;
use marline_api::peering::{Peer, Reason, VpcPeering, VpcPeeringStatus};
use marline_kit::{Availability, Key, Standing};
use marline_peering::{About, Cluster, PeeringPlan};
use serde_json::json;

use super::{Settings, Verdicts, error_unless, of_verdict};
use crate::{
    finding::{self, Finding, Severity},
    input::Field,
    world::{Kind, World},
};

pub struct Peering {
    pub cluster: Cluster,
    /// What the commit removes.
    pruned: Option<Cluster>,
    pub statuses: BTreeMap<Key, VpcPeeringStatus>,
}

impl Peering {
    pub fn load(world: &World, settings: &Settings, findings: &mut Vec<Finding>) -> Self {
        let cluster = Cluster {
            settings: Arc::new(settings.peering.clone()),
            peerings: world.store(Kind::VpcPeering, findings),
            vpcs: world.store(Kind::Vpc, findings),
            subnets: world.store(Kind::Subnet, findings),
            service_cidrs: world.store(Kind::ServiceCidr, findings),
            namespaces: world.store(Kind::Namespace, findings),
            pods: world.store(Kind::Pod, findings),
            machines: world.store(Kind::VirtualMachine, findings),
            instances: world.store(Kind::VirtualMachineInstance, findings),
            ..Cluster::default()
        };
        // The webhook gives a new pod its routes.
        for (key, _) in world.all(Kind::Pod).filter(|(_, pod)| pod.is_new || !world.is_live) {
            cluster.pods.remove(key);
        }
        let availability = |kind| {
            if world.uninstalled.contains(&kind) { Availability::Missing } else { Availability::Synced }
        };
        cluster.vpcs.set_availability(availability(Kind::Vpc));
        cluster.subnets.set_availability(availability(Kind::Subnet));
        let pruned =
            world.pruned.as_ref().map(|pruned| Self::load(pruned, settings, &mut Vec::new()).cluster);
        Self { cluster, pruned, statuses: BTreeMap::new() }
    }

    pub fn report(&mut self, reports: Vec<PeeringPlan>, world: &World, verdicts: &mut Verdicts) {
        for (key, _) in world.all(Kind::Subnet).filter(|(_, subnet)| subnet.is_new) {
            if let Some(refusal) =
                self.cluster.subnets.get(key).and_then(|subnet| self.cluster.settings.refusal_of(&subnet))
            {
                let error = Finding::error(finding::Reason::InvalidValue, &refusal);
                verdicts.add(world, &Kind::Subnet.id(key.clone()), &"spec.cidrBlock".into(), error);
            }
        }
        for PeeringPlan { peering, status, findings, .. } in reports {
            let id = Kind::VpcPeering.id(Key::of(&*peering));
            verdicts.resource(&id, &status.conditions, "Ready");
            for found in &findings {
                let severity = match error_unless(!world.is_whole && self.is_unknown(world, &peering, found))
                {
                    Severity::Error if !found.holds_back => Severity::Warning,
                    severity => severity,
                };
                verdicts.add(world, &id, &field(&peering, found), of_verdict(severity, &found.verdict));
            }
            self.statuses.insert(id.key, status);
        }
    }

    /// Whether a finding rests on the absence of something that another repository may hold.
    fn is_unknown(&self, world: &World, peering: &VpcPeering, found: &marline_peering::Finding) -> bool {
        let (known, verdict) = (|| std::iter::once(&self.cluster).chain(&self.pruned), &found.verdict);
        let own = Key::namespaced(&peering.namespace().unwrap_or_default(), &peering.spec.vpc_name);
        let other =
            peer(peering, found.about).map(|peer| Key::namespaced(&peer.tenant_namespace, &peer.vpc_name));
        let lacks_vpc = |name: &Key| known().all(|cluster| cluster.vpc(name).is_none());
        let is_hidden =
            |name: &Key| world.is_live && !world.has_listed(Kind::VpcPeering, name.namespace.as_deref());
        let is_absent = |name: &Key| {
            (lacks_vpc(name) || is_hidden(name))
                && known().all(|cluster| cluster.declarations(name).is_empty())
        };
        if verdict.is(Reason::AwaitingRemoteDeclaration) {
            other.is_some_and(|name| {
                is_absent(&name) || (self.lacks_labels(&own) && self.cluster.has_standing_consent(&name))
            })
        } else if verdict.is(Reason::TransitNotAllowed) && verdict.standing == Standing::Waiting {
            let hub = peer(peering, found.about).and_then(|peer| peer.via.as_ref());
            let hub = hub.map(|via| Key::namespaced(&via.tenant_namespace, &via.vpc_name));
            let lacks_labels = |name: &Key| {
                self.lacks_labels(name)
                    && hub.as_ref().is_some_and(|it| self.cluster.has_standing_consent(it))
            };
            other.iter().chain(&hub).any(is_absent) || other.iter().chain([&own]).any(lacks_labels)
        } else if verdict.is(Reason::VpcNotFound) || verdict.is(Reason::RemoteVpcNotFound) {
            lacks_vpc(&other.unwrap_or(own))
        } else {
            let needs_a_subnet = [Reason::SubnetNotFound, Reason::InvalidGateway, Reason::InvalidRoute];
            needs_a_subnet.into_iter().any(|reason| verdict.is(reason))
                && self
                    .cluster
                    .vpc(&own)
                    .is_some_and(|vpc| known().all(|cluster| cluster.subnets_of(&vpc).is_empty()))
        }
    }

    fn lacks_labels(&self, vpc: &Key) -> bool {
        vpc.namespace.as_ref().is_some_and(|name| self.cluster.namespaces.get(&Key::cluster(name)).is_none())
    }

    pub fn write_back(&self, world: &mut World) {
        for vpc in self.cluster.vpcs.list() {
            let spec = &vpc.spec;
            let spec = json!({ "vpcPeerings": spec.vpc_peerings, "staticRoutes": spec.static_routes, "policyRoutes": spec.policy_routes });
            let patch = json!({ "metadata": { "annotations": vpc.annotations() }, "spec": spec, "status": vpc.status });
            world.patch(&Kind::Vpc.id(Key::of(&*vpc)), &patch);
        }
        for subnet in self.cluster.subnets.list() {
            let spec = json!({ "allowSubnets": subnet.spec.allow_subnets, "acls": subnet.spec.acls });
            let patch = json!({ "metadata": { "annotations": subnet.annotations() }, "spec": spec });
            world.patch(&Kind::Subnet.id(Key::of(&*subnet)), &patch);
        }
        for machine in self.cluster.machines.list() {
            let template = json!({ "metadata": machine.spec.template.metadata });
            let patch = json!({ "metadata": { "annotations": machine.annotations() }, "spec": { "template": template } });
            world.patch(&Kind::VirtualMachine.id(Key::of(&*machine)), &patch);
        }
    }
}

fn peer(peering: &VpcPeering, about: About) -> Option<&Peer> {
    let (About::Peer(at) | About::Transit(at) | About::Rule(at, _)) = about else { return None };
    peering.spec.peers.get(at)
}

fn field(peering: &VpcPeering, found: &marline_peering::Finding) -> Field {
    let of_peer = |at, field| Field::from("spec.peers").index(at).key(field);
    let is_any = |reasons: &[Reason]| reasons.iter().any(|reason| found.verdict.is(*reason));
    match found.about {
        About::Vpc => "spec.vpcName".into(),
        About::Gateways => "spec.gateways".into(),
        About::Routes => "spec.routes".into(),
        About::GuestRoutes => "spec.guestRoutes".into(),
        About::AcceptPeers => "spec.acceptPeers".into(),
        About::Siblings => "spec.siblings".into(),
        About::Rule(at, rule) => of_peer(at, "inbound").key("allow").index(rule).key("subnets"),
        About::Peer(at) if is_any(&[Reason::SubnetNotFound, Reason::SubnetNotAttached]) => {
            of_peer(at, "subnets")
        }
        About::Peer(at) if is_any(&[Reason::PathMismatch, Reason::TransitNotAllowed]) => of_peer(at, "via"),
        About::Peer(at) if is_any(&[Reason::TooManyRules]) => of_peer(at, "inbound"),
        About::Peer(at) => of_peer(at, "vpcName"),
        About::Transit(at) if peer(peering, found.about).is_some_and(|it| it.transit_to.is_some()) => {
            of_peer(at, "transitTo")
        }
        About::Transit(at) => of_peer(at, "allowTransit"),
    }
}
