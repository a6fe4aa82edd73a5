//! One fleet: its configuration, what each of its Envoys has yet to hear, and what they answered.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap, HashSet},
    mem,
    sync::Arc,
};

use envoy_types::pb::envoy::service::discovery::v3::Resource;
use serde::{Deserialize, Serialize};
use tokio::sync::Notify;

use crate::{
    Update,
    bootstrap::Revision,
    config::{Config, Dirty},
    model::FragmentId,
    replica::{Answer, Bulletin, Census},
    resource::{Key, Kind},
    session::{Answers, Changes},
};

/// What the Envoys made of a fragment as it now is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// None has answered yet.
    Pending,
    /// At least one acknowledged all of it, and none that is connected rejects it.
    Accepted,
    /// At least one rejects a part of it.
    Rejected(Cause),
}

/// Why Envoy rejected something. Its own words are only logged, as they can quote other tenants' resources.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, thiserror::Error)]
#[allow(missing_docs, reason = "each message is its documentation")]
pub enum Cause {
    #[error("Envoy cannot bind the port")]
    CannotBind,
    #[error("Envoy cannot load the certificate")]
    BadCertificate,
    #[error("Envoy finds the configuration invalid")]
    Invalid,
}

/// A resource that an Envoy rejects.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Rejection {
    /// Its type and name, such as `listener tcp-5000`.
    pub resource: String,
    /// Why.
    pub cause: Cause,
}

/// The state of a fleet's Envoys.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Report {
    /// How many are connected.
    pub envoys: usize,
    /// What any of them rejects, in a stable order.
    pub rejections: Vec<Rejection>,
}

pub(crate) type EnvoyId = u64;

#[derive(Default)]
pub(crate) struct Fleet {
    config: Config,
    envoys: HashMap<EnvoyId, Envoy>,
    accepted: HashSet<FragmentId>,
    /// What the other replicas say of their Envoys.
    replicas: HashMap<u64, Replica>,
}

#[derive(Default)]
struct Replica {
    envoys: Census,
    answers: HashMap<FragmentId, Answer>,
}

struct Envoy {
    revision: Revision,
    /// Piles up while this Envoy is busy, which is what coalesces a burst.
    unsent: Dirty,
    wake: Arc<Notify>,
    rejected_fragments: HashMap<FragmentId, Cause>,
    rejected: BTreeMap<Key, Cause>,
}

impl Fleet {
    pub fn is_unused(&self) -> bool {
        self.config.is_empty() && self.envoys.is_empty() && self.replicas.is_empty()
    }

    pub fn config(&self) -> &Config {
        &self.config
    }

    /// Returns the fragments that changed.
    pub fn update(&mut self, update: Update) -> HashSet<FragmentId> {
        let dirty = self.config.update(update);
        self.announce(&dirty);
        dirty.fragments
    }

    pub fn fragments(&self) -> HashSet<FragmentId> {
        self.config.everything().fragments
    }

    pub fn connect(&mut self, id: EnvoyId, revision: Revision, wake: Arc<Notify>) {
        let unsent = self.config.everything();
        self.envoys.insert(
            id,
            Envoy { revision, unsent, wake, rejected_fragments: HashMap::new(), rejected: BTreeMap::new() },
        );
    }

    /// Returns the fragments whose outcome may have changed.
    pub fn disconnect(&mut self, id: EnvoyId) -> Vec<FragmentId> {
        self.envoys
            .remove(&id)
            .map(|envoy| envoy.rejected_fragments.into_keys().collect())
            .unwrap_or_default()
    }

    pub fn take_changes(&mut self, id: EnvoyId) -> Changes {
        let Some(envoy) = self.envoys.get_mut(&id) else { return Changes::default() };
        let (unsent, revision) = (mem::take(&mut envoy.unsent), envoy.revision);
        let resources = unsent.keys.into_iter().map(|key| (self.config.get(&key, revision).cloned(), key));
        let fragments =
            unsent.fragments.into_iter().map(|fragment| (self.config.needs(&fragment).cloned(), fragment));
        Changes {
            resources: resources.map(|(resource, key)| (key, resource)).collect(),
            fragments: fragments.map(|(needs, fragment)| (fragment, needs)).collect(),
        }
    }

    /// Returns the fragments whose outcome may have changed.
    pub fn record(&mut self, id: EnvoyId, answers: Answers) -> Vec<FragmentId> {
        let mut changed = Vec::new();
        for secret in &answers.refused_secrets {
            let dirty = self.config.refuse(secret);
            self.announce(&dirty);
            changed.extend(dirty.fragments);
        }
        let Some(envoy) = self.envoys.get_mut(&id) else { return changed };
        if let Some(rejected) = answers.rejected {
            envoy.rejected = rejected;
        }
        for (needs, cause) in answers.verdicts {
            if self.config.needs(&needs.fragment).is_none_or(|current| current.version != needs.version) {
                continue;
            }
            let is_news = match cause {
                Some(cause) => envoy.rejected_fragments.insert(needs.fragment.clone(), cause) != Some(cause),
                None => {
                    envoy.rejected_fragments.remove(&needs.fragment).is_some()
                        | self.accepted.insert(needs.fragment.clone())
                }
            };
            changed.extend(is_news.then(|| needs.fragment.clone()));
        }
        changed
    }

    /// What this replica's Envoys made of a fragment, if any has answered.
    pub fn answer(&self, fragment: &str) -> Option<Answer> {
        let needs = self.config.needs(fragment)?;
        let is_refused = self.config.refused().any(|key| needs.keys.contains(key));
        let by_envoys =
            || self.envoys.values().filter_map(|envoy| envoy.rejected_fragments.get(fragment)).min().copied();
        let rejected = is_refused.then_some(Cause::BadCertificate).or_else(by_envoys);
        (rejected.is_some() || self.accepted.contains(fragment))
            .then_some(Answer { version: needs.version, rejected })
    }

    pub fn outcome(&self, fragment: &str) -> Outcome {
        let version = self.config.needs(fragment).map(|needs| needs.version);
        let elsewhere = self.replicas.values().filter_map(|replica| replica.answers.get(fragment).copied());
        let answers = elsewhere.filter(|answer| Some(answer.version) == version).chain(self.answer(fragment));
        match answers.map(|answer| answer.rejected).max() {
            Some(Some(cause)) => Outcome::Rejected(cause),
            Some(None) => Outcome::Accepted,
            None => Outcome::Pending,
        }
    }

    /// Returns the fragments whose outcome may have changed.
    pub fn hear(&mut self, replica: u64, Bulletin { envoys, answers, .. }: Bulletin) -> Vec<FragmentId> {
        let replica = self.replicas.entry(replica).or_default();
        replica.envoys = envoys;
        let note = |(fragment, answer): (FragmentId, _)| {
            match answer {
                Some(answer) => replica.answers.insert(fragment.clone(), answer),
                None => replica.answers.remove(&fragment),
            };
            fragment
        };
        answers.into_iter().map(note).collect()
    }

    /// As when an Envoy goes, what was accepted stays so. Returns the fragments whose outcome may have changed.
    pub fn lose_replica(&mut self, replica: u64) -> Vec<FragmentId> {
        let answers = self.replicas.remove(&replica).unwrap_or_default().answers.into_iter();
        let current = answers
            .filter(|(id, answer)| self.config.needs(id).is_some_and(|it| it.version == answer.version));
        let (accepted, rejected): (Vec<_>, Vec<_>) =
            current.partition(|(_, answer)| answer.rejected.is_none());
        self.accepted.extend(accepted.into_iter().map(|(id, _)| id));
        rejected.into_iter().map(|(id, _)| id).collect()
    }

    /// This replica's Envoys.
    pub fn census(&self) -> Census {
        let rejected =
            self.envoys.values().flat_map(|envoy| &envoy.rejected).map(|(key, &cause)| (key, cause));
        let refused = self.config.refused().map(|key| (key, Cause::BadCertificate));
        let rejections = rejected.chain(refused).collect::<BTreeMap<_, _>>().into_iter();
        Census {
            connected: self.envoys.len(),
            outdated: self.envoys.values().filter(|envoy| envoy.revision == Revision::Outdated).count(),
            rejections: rejections
                .map(|(key, cause)| Rejection { resource: key.to_string(), cause })
                .collect(),
        }
    }

    pub fn report(&self) -> Report {
        let Census { connected, mut rejections, .. } = self.census();
        let others = || self.replicas.values().map(|replica| &replica.envoys);
        let mut more: Vec<_> =
            others().flat_map(|it| &it.rejections).filter(|it| !rejections.contains(it)).cloned().collect();
        more.sort_by(|a, b| a.resource.cmp(&b.resource));
        more.dedup();
        rejections.append(&mut more);
        Report { envoys: connected + others().map(|it| it.connected).sum::<usize>(), rejections }
    }

    pub fn outdated(&self) -> usize {
        self.census().outdated + self.replicas.values().map(|replica| replica.envoys.outdated).sum::<usize>()
    }

    pub fn resources(&self) -> Vec<Resource> {
        let keys: BTreeSet<_> =
            self.config.everything().keys.into_iter().filter(|key| key.kind != Kind::Secret).collect();
        keys.iter().filter_map(|key| Some(self.config.get(key, Revision::Current)?.to_wire())).collect()
    }

    fn announce(&mut self, dirty: &Dirty) {
        if dirty.keys.is_empty() && dirty.fragments.is_empty() {
            return;
        }
        for fragment in &dirty.fragments {
            self.accepted.remove(fragment);
        }
        for envoy in self.envoys.values_mut() {
            envoy.unsent.keys.extend(dirty.keys.iter().cloned());
            envoy.unsent.fragments.extend(dirty.fragments.iter().cloned());
            envoy.rejected_fragments.retain(|fragment, _| !dirty.fragments.contains(fragment));
            envoy.wake.notify_one();
        }
    }
}
