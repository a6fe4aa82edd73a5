//! From a burst of changes, through the planner, to xDS.

use std::{pin::pin, sync::Arc};

use futures::{StreamExt, stream};
use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use marline_kit::{BatchReconciler, Error, Key, Outcome, Queue, lean::LeanCache};
use tokio::time::Instant;

use super::Shared;
use crate::plan::{Certificates, Change, Found, Source, fleet_id};

const CONCURRENT_READS: usize = 16;

pub struct Programmer {
    pub shared: Arc<Shared>,
    pub secrets: LeanCache<Secret>,
    pub config_maps: LeanCache<ConfigMap>,
    pub to_credentials: Queue<Key>,
}

enum Object {
    Secret(Arc<Secret>),
    ConfigMap(Arc<ConfigMap>),
}

impl BatchReconciler for Programmer {
    type Key = Change;

    fn keys(&self) -> Vec<Change> {
        vec![Change::Everything]
    }

    async fn reconcile(&self, changes: &[Change]) -> Vec<(Change, Outcome)> {
        let Shared { planner, xds, term, .. } = &*self.shared;
        let began = *term.borrow();
        // Only a whole plan may begin a term, so one that is cut short is tried whole again.
        let changes = if began.planned_at.is_none() { &[Change::Everything] } else { changes };

        let mut planner = planner.write().await;
        let draft = planner.claim(changes);
        let unread = self.read(draft.sources().cloned().collect(), &mut planner.certificates).await;
        let sources: Vec<_> = draft.sources().cloned().collect();
        let mut effects = planner.build(draft);
        for source in sources.into_iter().chain(effects.released.iter().cloned()) {
            match planner.certificates.validity(&source) {
                Some(validity) => self.shared.validities.lock().insert(source, validity),
                None => self.shared.validities.lock().remove(&source),
            };
        }
        for (fleet, sites) in std::mem::take(&mut effects.sites) {
            xds.update(&fleet_id(&fleet), sites);
        }
        drop(planner);

        for source in &effects.released {
            match source {
                Source::Secret(key) => self.secrets.release(key),
                Source::ConfigMap(key) => self.config_maps.release(key),
            }
        }
        if began.planned_at.is_none() {
            // Serving now would take from Envoy a certificate that the last leader gave it.
            if let Some((_, error)) = unread.iter().find(|(_, error)| matches!(error, Error::Unavailable(_)))
            {
                return vec![(Change::Everything, Err(error.clone()))];
            }
            term.send_modify(|term| term.planned_at = (term.number == began.number).then(Instant::now));
        }
        if changes.iter().any(|change| matches!(change, Change::Everything)) {
            self.to_credentials.add_all();
        }
        for change in changes {
            if let Change::Fleet(fleet) = change {
                self.to_credentials.add(fleet.clone());
            }
        }
        self.shared.publish(&effects);
        unread.into_iter().map(|(source, error)| (Change::Source(source), Err(error))).collect()
    }
}

impl Programmer {
    /// Reads into `certificates` the sources that have changed, and returns those that could not be read.
    async fn read(&self, mut sources: Vec<Source>, certificates: &mut Certificates) -> Vec<(Source, Error)> {
        sources.retain(|source| {
            !certificates.origin(source).is_some_and(|origin| match source {
                Source::Secret(key) => self.secrets.is_current(key, origin),
                Source::ConfigMap(key) => self.config_maps.is_current(key, origin),
            })
        });
        let reads = stream::iter(sources).map(|source| async {
            let object = match &source {
                Source::Secret(key) => {
                    self.secrets.get_once(key).await.map(|found| found.map(Object::Secret))
                }
                Source::ConfigMap(key) => {
                    self.config_maps.get_once(key).await.map(|found| found.map(Object::ConfigMap))
                }
            };
            (source, object)
        });
        let mut reads = pin!(reads.buffer_unordered(CONCURRENT_READS));
        let mut unread = Vec::new();
        while let Some((source, object)) = reads.next().await {
            match object {
                Ok(Some(Object::Secret(secret))) => certificates.record(&source, Found::Secret(&secret)),
                Ok(Some(Object::ConfigMap(map))) => certificates.record(&source, Found::ConfigMap(&map)),
                Ok(None) => certificates.record(&source, Found::Nothing),
                Err(error) => {
                    // What was read before stands, unless the watch has shown another version.
                    let is_unchanged = match &source {
                        Source::Secret(key) => {
                            self.secrets.records(|all| all.get(key) == certificates.origin(&source))
                        }
                        Source::ConfigMap(key) => {
                            self.config_maps.records(|all| all.get(key) == certificates.origin(&source))
                        }
                    };
                    if !is_unchanged || !certificates.contains(&source) {
                        certificates.record(&source, Found::Error(&error.to_string()));
                    }
                    unread.push((source, error));
                }
            }
        }
        unread
    }
}
