//! The Services that the operator would make for the Envoys that it runs.

use k8s_openapi::api::core::v1::Service;
use kube::ResourceExt;
use marline_api::listeners::EnvoyFleet;
use marline_kit::{Key, Verdict};
use marline_listeners::{Input, Planner, planned_service};

use super::Listeners;
use crate::world::{Kind, World};

/// Names whom marline made an object for.
const MADE_FOR: &str = "marline.dev/fleet";

impl Listeners {
    /// Makes the Service that the operator would for a fleet, or says why it would not.
    pub(super) fn run_envoys(&self, world: &World, fleet: &EnvoyFleet) -> Option<Verdict> {
        let key = Key { name: fleet.service_name().into(), ..Key::of(fleet) };
        let stored = world.get(&Kind::Service.id(key.clone())).map(|it| &*it.json);
        match planned_service(fleet, stored)? {
            Ok(service) => self.observed.services.insert(service).and(None),
            Err(verdict) => Some(verdict),
        }
    }

    /// The same for a Gateway with Envoys of its own, whose ports follow the plan. `None` if nothing changes.
    pub(super) fn run_own_envoys(&self, planner: &Planner, gateway: &Key) -> Option<Result<Input, Verdict>> {
        let wanted = planner.gateway_service(gateway)?;
        let key = Key::of(&wanted);
        let old = self.observed.services.get(&key);
        // The mark ends with the Gateway's uid, which a manifest lacks.
        let is_own = |it: &Service| {
            it.annotations()
                .get(MADE_FOR)
                .zip(wanted.annotations().get(MADE_FOR))
                .is_some_and(|(a, b)| a.starts_with(b))
        };
        if old.as_deref().is_some_and(|it| !is_own(it)) {
            let message =
                format!("Service {key} exists and is not this Gateway's: delete it, or rename the Gateway");
            return Some(Err(Verdict::stalled(marline_kit::Reason::FieldContested, message)));
        }
        let mut new = Service { status: old.as_ref().and_then(|it| it.status.clone()), ..wanted };
        // What the API server allocated stays.
        if let Some((spec, was)) = new.spec.as_mut().zip(old.as_ref().and_then(|it| it.spec.as_ref())) {
            (spec.cluster_ip, spec.cluster_ips) = (was.cluster_ip.clone(), was.cluster_ips.clone());
            spec.ip_families.clone_from(&was.ip_families);
            for port in spec.ports.iter_mut().flatten() {
                port.node_port =
                    was.ports.iter().flatten().find(|it| it.name == port.name).and_then(|it| it.node_port);
            }
        }
        (old.as_deref() != Some(&new)).then(|| {
            self.observed.services.insert(new);
            Ok(Input::Service(key))
        })
    }
}
