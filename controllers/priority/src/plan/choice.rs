//! The namespaces that one policy chooses, and why.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use kube::ResourceExt;
use marline_api::priority::{Cause, PriorityNamespacePolicy};
use marline_kit::Key;

use super::{
    Namespace, Observed, peers,
    scope::{self, Scope},
};

pub struct Choice {
    pub policy: Arc<PriorityNamespacePolicy>,
    pub chosen: BTreeMap<String, Chosen>,
    /// Listed namespaces that do not exist.
    pub missing: BTreeSet<String>,
    /// Peers past `maxNamespaces`.
    pub left_out: BTreeSet<String>,
    /// Network policies with a peer that means every namespace.
    pub skipped: BTreeSet<String>,
}

pub struct Chosen {
    pub namespace: Arc<Namespace>,
    pub cause: Cause,
    pub via: Option<String>,
}

impl Choice {
    pub fn of(policy: Arc<PriorityNamespacePolicy>, observed: &Observed) -> Self {
        let (mut chosen, mut missing) = (BTreeMap::new(), BTreeSet::new());
        let mut choose = |namespace: Arc<Namespace>, cause| {
            chosen.entry(namespace.name_any()).or_insert(Chosen { namespace, cause, via: None });
        };
        for name in &policy.spec.namespaces {
            match observed.namespaces.get(&Key::cluster(name)) {
                Some(namespace) => choose(namespace, Cause::Listed),
                None => drop(missing.insert(name.to_string())),
            }
        }
        for selector in policy.spec.namespace_selector.iter().filter(|selector| !selector.is_empty()) {
            for namespace in scope::matching(&observed.namespaces, selector) {
                choose(namespace, Cause::Selected);
            }
        }

        let mut choice =
            Self { policy, chosen, missing, left_out: BTreeSet::new(), skipped: BTreeSet::new() };
        if let Some(follow) = choice.policy.spec.follow_network_policies {
            choice.follow(observed, follow.max_namespaces.into());
        }
        choice
    }

    /// One hop only: the peers are all found before any is chosen.
    fn follow(&mut self, observed: &Observed, most: usize) {
        let origins: Vec<_> = self.chosen.values().map(|chosen| &*chosen.namespace).collect();
        let mut found = BTreeMap::new();
        for (via, scope) in peers::of(&origins, observed) {
            let Scope::Matching(selector) = scope else {
                self.skipped.insert(via);
                continue;
            };
            for namespace in scope::matching(&observed.namespaces, &selector) {
                let peer = || Chosen {
                    namespace: namespace.clone(),
                    cause: Cause::PolicyPeer,
                    via: Some(via.clone()),
                };
                found.entry(namespace.name_any()).or_insert_with(peer);
            }
        }
        found.retain(|name, _| !self.chosen.contains_key(name));
        let mut found = found.into_iter();
        self.chosen.extend(found.by_ref().take(most));
        self.left_out.extend(found.map(|(name, _)| name));
    }
}
