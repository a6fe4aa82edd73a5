//! cilium-operator's Deployment and the agents' DaemonSet, as far as marline reads them.

use std::fmt;

use k8s_openapi::api::apps::v1::{DaemonSet, Deployment};
use kube::{Resource, api::ObjectMeta};
use serde::Deserialize;

use super::container::Container;

/// The name of cilium-operator's Deployment.
pub const OPERATOR: &str = "cilium-operator";
/// The name of the agents' DaemonSet.
pub const AGENTS: &str = "cilium";

/// cilium-operator's Deployment.
#[derive(Debug, Clone, Default, Deserialize, Resource)]
#[resource(inherit = Deployment)]
#[serde(default)]
pub struct OperatorDeployment {
    metadata: ObjectMeta,
    spec: Spec,
    status: Status,
}

/// The DaemonSet of Cilium's agents.
#[derive(Debug, Clone, Default, Deserialize, Resource)]
#[resource(inherit = DaemonSet)]
#[serde(default)]
pub struct AgentDaemonSet {
    metadata: ObjectMeta,
    spec: Spec,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
struct Spec {
    replicas: Option<i32>,
    template: Template,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
struct Template {
    spec: PodSpec,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
struct PodSpec {
    containers: Vec<Container>,
}

#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Status {
    observed_generation: Option<i64>,
    replicas: i32,
    updated_replicas: i32,
    terminating_replicas: i32,
}

impl Spec {
    /// Cilium's own container. A sidecar's flags and image say nothing of Cilium.
    fn container(&self, name: &str) -> Option<&Container> {
        let all = &self.template.spec.containers;
        let by_name = all.iter().find(|container| container.name == name);
        by_name.or_else(|| all.iter().find(|container| container.image.contains("cilium"))).or(all.first())
    }
}

impl AgentDaemonSet {
    pub(crate) fn container(&self) -> Option<&Container> {
        self.spec.container("cilium-agent")
    }
}

impl OperatorDeployment {
    pub(super) fn container(&self) -> Option<&Container> {
        self.spec.container(OPERATOR)
    }

    pub(super) fn is_scaled_down(&self) -> bool {
        self.spec.replicas == Some(0)
    }

    /// Whether a pod of an earlier template may still run. A new pod need not be ready for that to end: one
    /// that waits for a node writes nothing.
    pub(crate) fn is_rolling_out(&self) -> bool {
        let Status { observed_generation, replicas, updated_replicas, terminating_replicas } = self.status;
        let wanted = self.spec.replicas.unwrap_or(1);
        // One that its controller has never seen has no pods.
        self.status != Status::default()
            && (observed_generation.is_some_and(|seen| Some(seen) < self.metadata.generation)
                || updated_replicas < wanted
                || replicas > updated_replicas.min(wanted)
                || terminating_replicas > 0)
    }

    /// The release that its image's tag names, if it does.
    pub(crate) fn release(&self) -> Option<Release> {
        let name = self.container()?.image.split('@').next()?.rsplit('/').next()?;
        let (_, tag) = name.split_once(':')?;
        let minor = tag.trim_start_matches('v').strip_prefix("1.")?.split(['.', '-', '_']).next()?;
        minor.parse().ok().map(Release)
    }
}

/// A minor release of Cilium 1.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Release(u32);

impl Release {
    /// The first that reads `ces-rate-limits`, and no longer `ces-write-qps-limit`.
    pub const RATE_STEPS: Self = Self(16);
    /// The first that reads the annotation.
    pub const PRIORITIES: Self = Self(17);
}

impl fmt::Display for Release {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "1.{}", self.0)
    }
}
