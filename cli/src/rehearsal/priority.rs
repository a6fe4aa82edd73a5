//! PriorityNamespacePolicies.

use std::collections::BTreeMap;

use marline_api::priority::{Reason, SliceWriter};
use marline_kit::Key;
use marline_priority::plan::{NamespaceEdit, Observed, OwnWriter, plan};

use super::{Settings, Verdicts, error_unless, of_verdict};
use crate::{
    finding::Finding,
    world::{Kind, World},
};

pub struct Priority {
    pub observed: Observed,
    writer: OwnWriter,
    pub changes: BTreeMap<String, NamespaceEdit>,
}

impl Priority {
    pub fn load(world: &World, settings: &Settings, findings: &mut Vec<Finding>) -> Self {
        let config = &settings.cilium_config;
        let config_map =
            world.get(&Kind::ConfigMap.id(config.clone())).map(|map| map.typed(Kind::ConfigMap, config));
        let observed = Observed {
            policies: world.store(Kind::PriorityNamespacePolicy, findings),
            // The peering part has reported one that cannot be read.
            namespaces: world.store(Kind::Namespace, &mut Vec::new()),
            network_policies: world.store(Kind::NetworkPolicy, findings),
            cilium_policies: world.store(Kind::CiliumNetworkPolicy, findings),
            clusterwide_policies: world.store(Kind::CiliumClusterwideNetworkPolicy, findings),
            config_maps: config_map
                .and_then(|map| map.map_err(|finding| findings.push(*finding)).ok())
                .into_iter()
                .collect(),
            deployments: world.store(Kind::Deployment, findings),
            daemon_sets: world.store(Kind::DaemonSet, findings),
            slices: world.store(Kind::CiliumEndpointSlice, findings),
            cilium_config: config.clone(),
        };
        let policies = observed.policies.list();
        let mut writers = policies.iter().filter_map(|policy| policy.status.as_ref()?.writer);
        let was_writing = writers.any(|writer| writer == SliceWriter::Marline);
        let writer = match OwnWriter::foreseen(&observed) {
            foreseen if settings.writes_slices => foreseen,
            // The slices are being handed back, and marline's own flag is not among what is read.
            OwnWriter::Stopped(why) if why.is(Reason::WriterConflict) => OwnWriter::Off,
            foreseen if was_writing => foreseen,
            _ => OwnWriter::Off,
        };
        Self { observed, writer, changes: BTreeMap::new() }
    }

    pub fn run(&mut self, world: &World, verdicts: &mut Verdicts) {
        let planned = plan(&self.observed);
        let config = Kind::ConfigMap.id(self.observed.cilium_config.clone());
        let operator = Kind::Deployment.id(self.observed.cilium_operator());
        let is_sealed = world.sealed.contains(&config);
        for report in planned.reports(&self.observed, &self.writer, &BTreeMap::new()) {
            let (id, verdict) = (Kind::PriorityNamespacePolicy.id(Key::of(&*report.policy)), &report.verdict);
            verdicts.resource(&id, &report.status.conditions, "Ready");
            let (field, is_unknown) = match verdict {
                _ if verdict.is_working() => continue,
                _ if verdict.is(Reason::NamespaceNotFound) => {
                    let mut listed = report
                        .policy
                        .spec
                        .namespaces
                        .iter()
                        .map(|name| Kind::Namespace.id(Key::cluster(name)));
                    ("spec.namespaces", listed.all(|id| world.get(&id).is_some() || world.may_lack(&id)))
                }
                _ if verdict.is(Reason::TooManyNamespaces) => ("spec.followNetworkPolicies", false),
                _ if verdict.is(Reason::CiliumNotFound) => {
                    ("metadata.name", world.may_lack(&config) || is_sealed)
                }
                _ if verdict.is(Reason::SlicesDisabled) => {
                    ("metadata.name", is_sealed || world.sealed.contains(&operator))
                }
                // Only time tells.
                _ => ("metadata.name", verdict.is(Reason::AwaitingRollout)),
            };
            verdicts.add(world, &id, &field.into(), of_verdict(error_unless(is_unknown), verdict));
        }
        self.changes = planned.changes;
    }

    pub fn write_back(&self, world: &mut World) {
        for (name, change) in &self.changes {
            world.patch(&Kind::Namespace.id(Key::cluster(name)), &change.patch());
        }
    }
}
