//! One fleet: its configuration, what each of its Envoys has yet to hear, and what they answered.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap, HashSet},
    mem,
    sync::Arc,
};

use envoy_types::pb::envoy::service::discovery::v3::Resource;
use tokio::sync::Notify;

use crate::{
    SiteId,
    config::{Config, Dirty},
    resource::{Key, Kind},
    session::{Answers, Changes},
    translate::Parts,
};

/// What the Envoys made of a site as it now is.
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
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, thiserror::Error)]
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
#[derive(Clone, Debug, PartialEq, Eq)]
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
    accepted: HashSet<SiteId>,
}

struct Envoy {
    /// Piles up while this Envoy is busy, which is what coalesces a burst.
    unsent: Dirty,
    wake: Arc<Notify>,
    rejected_sites: HashMap<SiteId, Cause>,
    rejected: BTreeMap<Key, Cause>,
}

impl Fleet {
    pub fn is_unused(&self) -> bool {
        self.config.is_empty() && self.envoys.is_empty()
    }

    pub fn update(&mut self, sites: impl IntoIterator<Item = (SiteId, Option<Parts>)>) {
        let dirty = self.config.update(sites);
        self.announce(&dirty);
    }

    pub fn connect(&mut self, id: EnvoyId, wake: Arc<Notify>) {
        let unsent = self.config.everything();
        self.envoys
            .insert(id, Envoy { unsent, wake, rejected_sites: HashMap::new(), rejected: BTreeMap::new() });
    }

    /// Returns the sites whose outcome may have changed.
    pub fn disconnect(&mut self, id: EnvoyId) -> Vec<SiteId> {
        self.envoys.remove(&id).map(|envoy| envoy.rejected_sites.into_keys().collect()).unwrap_or_default()
    }

    pub fn take_changes(&mut self, id: EnvoyId) -> Changes {
        let unsent = self.envoys.get_mut(&id).map(|envoy| mem::take(&mut envoy.unsent)).unwrap_or_default();
        let resources = unsent.keys.into_iter().map(|key| (self.config.get(&key).cloned(), key));
        let sites = unsent.sites.into_iter().map(|site| (self.config.needs(&site).cloned(), site));
        Changes {
            resources: resources.map(|(resource, key)| (key, resource)).collect(),
            sites: sites.map(|(needs, site)| (site, needs)).collect(),
        }
    }

    /// Returns the sites whose outcome may have changed.
    pub fn record(&mut self, id: EnvoyId, answers: Answers) -> Vec<SiteId> {
        let mut changed = Vec::new();
        for secret in &answers.refused_secrets {
            let dirty = self.config.refuse(secret);
            self.announce(&dirty);
            changed.extend(dirty.sites);
        }
        let Some(envoy) = self.envoys.get_mut(&id) else { return changed };
        if let Some(rejected) = answers.rejected {
            envoy.rejected = rejected;
        }
        for (needs, cause) in answers.verdicts {
            if self.config.needs(&needs.site).is_none_or(|current| current.version != needs.version) {
                continue;
            }
            let is_news = match cause {
                Some(cause) => envoy.rejected_sites.insert(needs.site.clone(), cause) != Some(cause),
                None => {
                    envoy.rejected_sites.remove(&needs.site).is_some()
                        | self.accepted.insert(needs.site.clone())
                }
            };
            changed.extend(is_news.then(|| needs.site.clone()));
        }
        changed
    }

    pub fn outcome(&self, site: &str) -> Outcome {
        let Some(needs) = self.config.needs(site) else { return Outcome::Pending };
        if needs.keys.iter().any(|key| self.config.is_refused(key)) {
            return Outcome::Rejected(Cause::BadCertificate);
        }
        match self.envoys.values().filter_map(|envoy| envoy.rejected_sites.get(site)).min() {
            Some(&cause) => Outcome::Rejected(cause),
            None if self.accepted.contains(site) => Outcome::Accepted,
            None => Outcome::Pending,
        }
    }

    pub fn report(&self) -> Report {
        let rejected =
            self.envoys.values().flat_map(|envoy| &envoy.rejected).map(|(key, &cause)| (key, cause));
        let refused = self.config.refused().map(|key| (key, Cause::BadCertificate));
        let rejections = rejected.chain(refused).collect::<BTreeMap<_, _>>().into_iter();
        Report {
            envoys: self.envoys.len(),
            rejections: rejections
                .map(|(key, cause)| Rejection { resource: key.to_string(), cause })
                .collect(),
        }
    }

    pub fn resources(&self) -> Vec<Resource> {
        let keys: BTreeSet<_> =
            self.config.everything().keys.into_iter().filter(|key| key.kind != Kind::Secret).collect();
        keys.iter().filter_map(|key| Some(self.config.get(key)?.to_wire())).collect()
    }

    fn announce(&mut self, dirty: &Dirty) {
        if dirty.keys.is_empty() && dirty.sites.is_empty() {
            return;
        }
        for site in &dirty.sites {
            self.accepted.remove(site);
        }
        for envoy in self.envoys.values_mut() {
            envoy.unsent.keys.extend(dirty.keys.iter().cloned());
            envoy.unsent.sites.extend(dirty.sites.iter().cloned());
            envoy.rejected_sites.retain(|site, _| !dirty.sites.contains(site));
            envoy.wake.notify_one();
        }
    }
}
