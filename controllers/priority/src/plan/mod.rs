//! From what was observed to the annotations to change and the statuses to report. No client, no clock.
//!
//! The cost follows the policies and the namespaces that they choose or chose; others are never visited.

mod choice;
pub(crate) mod own_writer;
pub(crate) mod peers;
mod report;
mod scope;
#[cfg(test)]
mod tests;
mod writer;

use std::{
    collections::{BTreeMap, HashSet},
    sync::Arc,
};

use k8s_openapi::api::{
    core::v1::{self as core, ConfigMap},
    networking::v1::NetworkPolicy,
};
use kube::{ResourceExt, core::PartialObjectMeta};
use marline_api::{
    foreign::cilium::{CiliumClusterwideNetworkPolicy, CiliumEndpointSlice, CiliumNetworkPolicy},
    priority::PriorityNamespacePolicy,
};
use marline_kit::{Edit, Key, Store, is_paused};
pub use own_writer::OwnWriter;
pub use report::PolicyPlan;

use self::choice::Choice;
use crate::annotation::{self, Annotation, BY_ANNOTATION, MARKED, is_marked};
pub use crate::cilium::{AGENTS, AgentDaemonSet, OPERATOR, OperatorDeployment};

/// A namespace, of which only the metadata matters.
pub type Namespace = PartialObjectMeta<core::Namespace>;

/// All that planning reads. Watches fill the stores, or a command does from files.
#[derive(Clone)]
pub struct Observed {
    /// The policies.
    pub policies: Store<PriorityNamespacePolicy>,
    /// Every namespace.
    pub namespaces: Store<Namespace>,
    /// Kubernetes' network policies.
    pub network_policies: Store<NetworkPolicy>,
    /// Cilium's namespaced ones.
    pub cilium_policies: Store<CiliumNetworkPolicy>,
    /// Cilium's clusterwide ones.
    pub clusterwide_policies: Store<CiliumClusterwideNetworkPolicy>,
    /// Where in `config_maps` Cilium's configuration is.
    pub cilium_config: Key,
    /// ConfigMaps; only that one is read.
    pub config_maps: Store<ConfigMap>,
    /// Deployments; only cilium-operator's is read.
    pub deployments: Store<OperatorDeployment>,
    /// DaemonSets; only that of Cilium's agents is read.
    pub daemon_sets: Store<AgentDaemonSet>,
    /// The slices, for their `managedFields`. Not read while marline writes them.
    pub slices: Store<PartialObjectMeta<CiliumEndpointSlice>>,
}

impl Observed {
    /// An empty cluster, whose Cilium would be configured by this ConfigMap.
    pub fn new(cilium_config: Key) -> Self {
        Self {
            policies: Store::default(),
            namespaces: Store::default(),
            network_policies: Store::default(),
            cilium_policies: Store::default(),
            clusterwide_policies: Store::default(),
            cilium_config,
            config_maps: Store::default(),
            deployments: Store::default(),
            daemon_sets: Store::default(),
            slices: Store::default(),
        }
    }

    pub(crate) fn cilium_namespace(&self) -> &str {
        self.cilium_config.namespace.as_deref().unwrap_or_default()
    }

    /// Where in `deployments` cilium-operator is.
    pub fn cilium_operator(&self) -> Key {
        Key::namespaced(self.cilium_namespace(), OPERATOR)
    }

    /// Where in `daemon_sets` Cilium's agents are.
    pub fn cilium_agents(&self) -> Key {
        Key::namespaced(self.cilium_namespace(), AGENTS)
    }
}

/// What to do to a namespace.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Action {
    /// Set the annotation and our mark.
    Promote,
    /// Remove both.
    Demote,
    /// Remove our mark alone, as someone has replaced our value with theirs.
    Disown,
}

impl Action {
    fn needed(namespace: &Namespace, chosen: bool) -> Option<Self> {
        match (Annotation::of(namespace), is_marked(namespace)) {
            (Annotation::Absent, _) if chosen => Some(Self::Promote),
            (Annotation::Other(_), true) => Some(Self::Disown),
            (_, true) if !chosen => Some(Self::Demote),
            _ => None,
        }
    }

    pub(crate) fn is_due(self, namespace: &Namespace) -> bool {
        Self::needed(namespace, self == Self::Promote) == Some(self)
    }
}

/// An action, and the namespace as it was observed.
#[derive(Debug, Clone)]
pub struct NamespaceEdit {
    /// The namespace.
    pub namespace: Arc<Namespace>,
    /// What to do to it.
    pub action: Action,
}

impl NamespaceEdit {
    /// The JSON merge patch that has the effect of the action.
    pub fn patch(&self) -> serde_json::Value {
        let (Edit::Apply(patch) | Edit::Merge(patch)) = match self.action {
            Action::Promote => annotation::set(),
            Action::Demote => annotation::erase(),
            Action::Disown => annotation::unmark(),
        };
        patch
    }
}

/// Whether a namespace goes first, whoever has said so.
pub fn is_priority(namespace: &Namespace) -> bool {
    Annotation::of(namespace) == Annotation::Priority
}

/// What the policies come to. [`Plan::reports`] gives their statuses.
pub struct Plan {
    /// The changes to make, by namespace.
    pub changes: BTreeMap<String, NamespaceEdit>,
    /// The changes that are held back, because their namespace is paused.
    pub paused: BTreeMap<String, NamespaceEdit>,
    choices: Vec<Choice>,
}

/// Plans every policy.
pub fn plan(observed: &Observed) -> Plan {
    let choices: Vec<_> = observed.policies.list().into_iter().map(|it| Choice::of(it, observed)).collect();
    let chosen = || choices.iter().flat_map(|choice| choice.chosen.values()).map(|chosen| &chosen.namespace);
    let names: HashSet<_> = chosen().map(|namespace| namespace.name_any()).collect();
    let marked = observed.namespaces.lookup(&BY_ANNOTATION, MARKED);

    let changes = chosen().chain(&marked).filter_map(|namespace| {
        let name = namespace.name_any();
        let action = Action::needed(namespace, names.contains(&name))?;
        // A policy that does not parse may be the one that chose it.
        if action == Action::Demote && observed.policies.unreadable_count() > 0 {
            return None;
        }
        Some((name, NamespaceEdit { namespace: namespace.clone(), action }))
    });
    let (paused, changes) = changes.partition(|(_, change)| is_paused(&*change.namespace));
    Plan { changes, paused, choices }
}
