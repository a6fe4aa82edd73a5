//! The peers of a Kubernetes NetworkPolicy.

use k8s_openapi::api::networking::v1::{NetworkPolicy, NetworkPolicyPeer};

use crate::plan::scope::{Scope, Term};

/// The peers that may lie outside the policy's own namespace.
pub fn of(policy: &NetworkPolicy) -> Vec<Scope> {
    let Some(spec) = &policy.spec else { return Vec::new() };
    // Rules of a direction that policyTypes leaves out have no effect. Without it, all that are given do.
    let types = spec.policy_types.as_deref().unwrap_or_default();
    let applies = |direction: &str| types.is_empty() || types.iter().any(|listed| listed == direction);
    let sources = spec.ingress.iter().flatten().filter(|_| applies("Ingress")).map(|rule| &rule.from);
    let destinations = spec.egress.iter().flatten().filter(|_| applies("Egress")).map(|rule| &rule.to);
    let scopes = |peers: &Option<Vec<NetworkPolicyPeer>>| match peers.as_deref().unwrap_or_default() {
        [] => vec![Scope::Every],
        peers => peers.iter().filter_map(scope).collect(),
    };
    sources.chain(destinations).flat_map(scopes).collect()
}

fn scope(peer: &NetworkPolicyPeer) -> Option<Scope> {
    let terms = Term::all_of(peer.namespace_selector.as_ref()?).map(|term| term.on(term.key));
    terms.collect::<Option<_>>().map(Scope::of)
}
