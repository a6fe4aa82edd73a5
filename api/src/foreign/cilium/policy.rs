//! CiliumNetworkPolicy and CiliumClusterwideNetworkPolicy, as far as their allow rules name peers.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::api::ObjectMeta;
use serde::{Deserialize, de::IgnoredAny};

/// A policy for pods of its own namespace.
#[derive(Debug, Clone, Default, Deserialize)]
pub struct CiliumNetworkPolicy {
    /// Its metadata.
    pub metadata: ObjectMeta,
    /// Its rules.
    #[serde(flatten)]
    pub rules: Rules,
}

/// A policy for pods of any namespace, or for nodes.
#[derive(Debug, Clone, Default, Deserialize)]
pub struct CiliumClusterwideNetworkPolicy {
    /// Its metadata.
    pub metadata: ObjectMeta,
    /// Its rules.
    #[serde(flatten)]
    pub rules: Rules,
}

/// The two places where a policy keeps rules.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub struct Rules {
    spec: Option<Rule>,
    specs: Vec<Rule>,
}

impl Rules {
    /// The rules of both places.
    pub fn all(&self) -> impl Iterator<Item = &Rule> {
        self.spec.iter().chain(&self.specs)
    }
}

/// What some endpoints may talk to. Deny rules are left out.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Rule {
    /// The endpoints that it applies to; absent in a rule for nodes.
    pub endpoint_selector: Option<LabelSelector>,
    /// Who may reach them.
    pub ingress: Vec<Allow>,
    /// Whom they may reach.
    pub egress: Vec<Allow>,
}

/// One item of `ingress` or `egress`.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub struct Allow {
    /// Peers by label. An empty list selects nothing, unlike an absent one.
    #[serde(rename = "fromEndpoints", alias = "toEndpoints")]
    pub endpoints: Option<Vec<LabelSelector>>,
    /// Peers such as `cluster` or `world`.
    #[serde(rename = "fromEntities", alias = "toEntities")]
    pub entities: Option<Vec<String>>,
    /// Peers by Service.
    #[serde(rename = "toServices")]
    pub services: Option<Vec<Service>>,
    #[serde(flatten)]
    #[expect(clippy::zero_sized_map_values, reason = "only a map can collect the other keys")]
    other: BTreeMap<String, IgnoredAny>,
}

impl Allow {
    /// Whether it names ports and no peer of any sort, which opens them to everyone.
    pub fn is_wildcard(&self) -> bool {
        let is_ports = |key: &String| key == "toPorts" || key == "icmps";
        let is_peer = |key: &String| {
            (key.starts_with("from") || key.starts_with("to")) && !is_ports(key) && !key.ends_with("Requires")
        };
        let has_peers = self.endpoints.is_some() || self.entities.is_some() || self.services.is_some();
        !has_peers && !self.other.keys().any(is_peer) && self.other.keys().any(is_ports)
    }
}

/// Services, by name or by label.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Service {
    /// By name.
    pub k8s_service: Option<ServiceNamespace>,
    /// By label.
    pub k8s_service_selector: Option<ServiceNamespace>,
}

/// Where Services are looked for.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub struct ServiceNamespace {
    /// Empty means every namespace.
    pub namespace: String,
}
