//! How Cilium is set up, read as its own programs read it: a flag wins over a variable, and that over the ConfigMap.

mod container;
mod setting;
#[cfg(test)]
pub mod tests;
mod workload;

use std::sync::Arc;

use k8s_openapi::api::core::v1::ConfigMap;
use marline_kit::Key;
pub use setting::{Place, Setting};
pub use workload::{AGENTS, AgentDaemonSet, OPERATOR, OperatorDeployment, Release};

use self::container::Container;
use crate::plan::Observed;

pub const SLICES: &str = "enable-cilium-endpoint-slice";
pub const NO_ENDPOINTS: &str = "disable-endpoint-crd";

/// What there is to see of one installation.
pub struct Cilium {
    config_key: Key,
    config: Option<Arc<ConfigMap>>,
    operator: Option<Arc<OperatorDeployment>>,
    agents: Option<Arc<AgentDaemonSet>>,
}

/// Whether cilium-operator is set to write slices. Its pods follow only as they are replaced.
#[derive(Debug, PartialEq, Eq)]
pub enum Duty {
    /// There is no Deployment to tell.
    Unknown,
    On,
    /// This setting decides, and marline cannot read it.
    Hidden(Setting),
    /// It has no replicas.
    ScaledDown,
    /// Its pod template turns slices off.
    Off,
    /// The ConfigMap does not turn them on. A pod that started while it did still writes them.
    OffByConfigMap,
}

impl Cilium {
    pub fn of(observed: &Observed) -> Self {
        Self {
            config_key: observed.cilium_config.clone(),
            config: observed.config_maps.get(&observed.cilium_config),
            operator: observed.deployments.get(&observed.cilium_operator()),
            agents: observed.daemon_sets.get(&observed.cilium_agents()),
        }
    }

    pub fn operator(&self) -> Option<&OperatorDeployment> {
        self.operator.as_deref()
    }

    pub fn operator_setting(&self, name: &'static str) -> Option<Setting> {
        let own = self.operator().and_then(|it| Some((it.container()?, Place::Deployment(Key::of(it)))));
        self.setting(name, own)
    }

    pub fn agent_setting(&self, name: &'static str) -> Option<Setting> {
        let own =
            self.agents.as_deref().and_then(|it| Some((it.container()?, Place::DaemonSet(Key::of(it)))));
        self.setting(name, own)
    }

    fn setting(&self, name: &'static str, own: Option<(&Container, Place)>) -> Option<Setting> {
        let config = container::Config { key: &self.config_key, map: self.config.as_deref() };
        own.and_then(|(container, place)| container.setting(name, &place, &config))
            .or_else(|| config.setting(name, name))
    }

    pub fn duty(&self) -> Duty {
        let Some(operator) = self.operator() else { return Duty::Unknown };
        match self.operator_setting(SLICES) {
            _ if operator.is_scaled_down() => Duty::ScaledDown,
            Some(setting) if setting.value.is_none() => Duty::Hidden(setting),
            Some(setting) if setting.is_true() => Duty::On,
            Some(Setting { place: Place::Deployment(_), .. }) => Duty::Off,
            _ => Duty::OffByConfigMap,
        }
    }

    /// Whether the agents read slices, if anything tells.
    pub fn agents_use_slices(&self) -> Option<bool> {
        match self.agent_setting(SLICES) {
            Some(setting) => setting.value.is_some().then(|| setting.is_true()),
            // Agents under another name may have a flag like cilium-operator's.
            None if self.agents.is_none() && self.duty() == Duty::On => None,
            None => self.config.is_some().then_some(false),
        }
    }

    /// What may do away with CiliumEndpoints: agents stop writing them, and cilium-operator deletes them.
    pub fn without_endpoints(&self) -> Option<Setting> {
        let settings = [self.agent_setting(NO_ENDPOINTS), self.operator_setting(NO_ENDPOINTS)];
        settings.into_iter().flatten().find(|setting| setting.value.is_none() || setting.is_true())
    }

    /// Whether cilium-operator builds slices from Pods, and so needs no CiliumEndpoints.
    pub fn is_slim(&self) -> bool {
        self.operator_setting("ces-controller-mode").is_some_and(|it| it.value.as_deref() == Some("slim"))
    }

    pub fn cluster_name(&self) -> Option<String> {
        self.agent_setting("cluster-name")?.value
    }
}
