//! The peers of Cilium's network policies, whose selectors mix pod labels with keys for the namespace.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1 as meta;
use marline_api::{
    LabelSelector,
    foreign::cilium::{Allow, CiliumClusterwideNetworkPolicy, CiliumNetworkPolicy, Rule},
};

use crate::plan::{
    Namespace,
    scope::{NAME, Scope, Term},
};

const NAMESPACE: &str = "io.kubernetes.pod.namespace";
const NAMESPACE_LABEL: &str = "io.cilium.k8s.namespace.labels.";
const CLUSTER: &str = "io.cilium.k8s.policy.cluster";

/// What a selector means when it says nothing of namespaces.
#[derive(Clone, Copy, PartialEq)]
enum Unsaid {
    OwnNamespace,
    EveryNamespace,
}

pub struct Reader<'a> {
    /// This cluster's name in a mesh.
    pub cluster: &'a str,
}

impl Reader<'_> {
    pub fn namespaced(&self, policy: &CiliumNetworkPolicy) -> Vec<Scope> {
        policy.rules.all().flat_map(|rule| self.peers(rule, Unsaid::OwnNamespace)).collect()
    }

    /// The peers of those rules that apply to pods in one of `origins`.
    pub fn clusterwide(&self, policy: &CiliumClusterwideNetworkPolicy, origins: &[&Namespace]) -> Vec<Scope> {
        let applies = |rule: &&Rule| {
            let subject =
                rule.endpoint_selector.as_ref().and_then(|it| self.scope(it, Unsaid::EveryNamespace));
            subject.is_some_and(|subject| origins.iter().any(|origin| subject.contains(origin)))
        };
        policy.rules.all().filter(applies).flat_map(|rule| self.peers(rule, Unsaid::EveryNamespace)).collect()
    }

    fn peers(&self, rule: &Rule, unsaid: Unsaid) -> Vec<Scope> {
        let mut scopes = Vec::new();
        for allow in rule.ingress.iter().chain(&rule.egress) {
            scopes.extend(allow.endpoints.iter().flatten().filter_map(|peer| self.scope(peer, unsaid)));
            scopes.extend(services(allow));
            let mut entities = allow.entities.iter().flatten();
            if allow.is_wildcard() || entities.any(|entity| entity == "cluster" || entity == "all") {
                scopes.push(Scope::Every);
            }
        }
        scopes
    }

    /// Nothing, if the selector stays in the policy's namespace or selects no pod of this cluster.
    fn scope(&self, selector: &meta::LabelSelector, unsaid: Unsaid) -> Option<Scope> {
        let (mut namespace, mut cluster) = (Vec::new(), LabelSelector::default());
        for term in Term::all_of(selector) {
            let key = ["k8s:", "any:"].iter().find_map(|source| term.key.strip_prefix(source));
            match key.unwrap_or(term.key) {
                NAMESPACE => namespace.push(term.on(NAME)?),
                CLUSTER => cluster.match_expressions.push(term.on(CLUSTER)?),
                key if key.starts_with("reserved:") && term.needs_its_key() => return None,
                key => {
                    if let Some(label) = key.strip_prefix(NAMESPACE_LABEL) {
                        namespace.push(term.on(label)?);
                    }
                }
            }
        }
        let is_here = cluster.matches(&BTreeMap::from([(CLUSTER.into(), self.cluster.into())]));
        (is_here && (!namespace.is_empty() || unsaid == Unsaid::EveryNamespace)).then(|| Scope::of(namespace))
    }
}

fn services(allow: &Allow) -> impl Iterator<Item = Scope> {
    let services = allow.services.iter().flatten();
    let places = services.flat_map(|service| service.k8s_service.iter().chain(&service.k8s_service_selector));
    places.filter_map(|place| {
        if place.namespace.is_empty() { Some(Scope::Every) } else { Scope::named(&place.namespace) }
    })
}
