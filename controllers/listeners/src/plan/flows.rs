//! UDP flows. Each holds one of its Envoy's source ports, of which Linux gives all tenants together 28,232.

use std::{collections::BTreeMap, time::Duration};

use marline_api::listeners::{Listener, Protocol};
use marline_kit::Key;

use super::{Draft, Planner, Tenant};

const DNS_PORT: u16 = 53;
/// For the one listener of a fleet on that port: over 2,400 queries a second.
const DNS_FLOWS: u32 = 12_288;
/// For all the others of one namespace.
const NAMESPACE_FLOWS: u32 = 8192;

/// A resolver starts a new flow for every query.
pub(super) fn idle_timeout(listener: &Listener) -> Duration {
    if listener.port == Some(DNS_PORT) { Duration::from_secs(5) } else { Duration::from_mins(1) }
}

pub(super) fn limit(listener: &Listener, share: u32) -> u32 {
    if listener.port == Some(DNS_PORT) { DNS_FLOWS } else { share }
}

pub(super) fn takes_share(listener: &Listener) -> bool {
    listener.protocol == Protocol::Udp && listener.port != Some(DNS_PORT)
}

impl Planner {
    /// Divides a namespace's flows among its listeners on each fleet.
    pub(super) fn share_flows(&mut self, namespace: &str, draft: &mut Draft) {
        let mut listeners: BTreeMap<Key, Vec<(Tenant, usize)>> = BTreeMap::new();
        for (tenant, plan) in self.tenants_in(namespace) {
            let Some(fleet) = &plan.fleet else { continue };
            let sharing = plan.entries.iter().enumerate().filter(|(_, entry)| takes_share(&entry.listener));
            listeners.entry(fleet.clone()).or_default().extend(sharing.map(|(at, _)| (tenant.clone(), at)));
        }
        for listeners in listeners.into_values() {
            // A new limit resets the listener's flows, so the count is rounded to make that rare.
            let count = u32::try_from(listeners.len().next_power_of_two()).unwrap_or(u32::MAX);
            let share = (NAMESPACE_FLOWS / count).max(1);
            let stale = listeners
                .iter()
                .filter(|(tenant, _)| self.tenants.get(tenant).is_some_and(|it| it.flow_share != share));
            draft.touched.extend(stale.cloned());
            for (tenant, _) in &listeners {
                self.tenants.get_mut(tenant).into_iter().for_each(|plan| plan.flow_share = share);
            }
        }
    }
}
