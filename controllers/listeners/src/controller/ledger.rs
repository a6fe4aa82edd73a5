//! Writing the ConfigMap in which the claims of a fleet's Services and Gateways are recorded.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::ConfigMap;
use kube::api::ObjectMeta;
use marline_kit::{Error, Key, Next, Obstacle, Outcome, Writer, lean::LeanCache};
use serde_json::json;

use super::{Part, Shared};
use crate::source::{LEDGER_LABEL, ledger_of};

pub struct LedgerWriter {
    pub writer: Writer,
    pub config_maps: LeanCache<ConfigMap>,
}

impl LedgerWriter {
    pub async fn write(&self, shared: &Shared, fleet: &Key) -> Outcome {
        let key = ledger_of(fleet);
        let is_someone_elses = || {
            self.config_maps.records(|all| all.get(&key).is_some_and(|it| it.label(LEDGER_LABEL).is_none()))
        };
        let (trouble, outcome) = match self.update(shared, fleet, &key).await {
            Ok(()) => (None, Ok(Next::OnChange)),
            Err(Error::Stale) if is_someone_elses() => {
                return Ok(shared.report_taken(fleet, Part::Ledger, format_args!("ConfigMap {key}")));
            }
            Err(error) => {
                (Obstacle::Failed(error.clone()).verdict(format_args!("ConfigMap {key}"), "data"), Err(error))
            }
        };
        shared.report(fleet, Part::Ledger, trouble);
        outcome
    }

    async fn update(&self, shared: &Shared, fleet: &Key, key: &Key) -> Result<(), Error> {
        let ledgers = &shared.observed.ledgers;
        let stored = ledgers.get(key);
        let entries = shared.planner.read().await.ledger(fleet, &shared.xds);
        let version = match (stored, entries) {
            (None, None) => return Ok(()),
            (Some(stored), None) => return self.writer.delete(&*stored).await,
            (None, data) => {
                let labels = Some([(LEDGER_LABEL.into(), "true".into())].into());
                let metadata = ObjectMeta {
                    namespace: key.namespace.clone(),
                    name: Some(key.name.clone()),
                    labels,
                    ..ObjectMeta::default()
                };
                self.writer.create(&ConfigMap { metadata, data, ..ConfigMap::default() }).await?
            }
            (Some(stored), Some(entries)) => {
                let before = |name: &String| stored.data.as_ref()?.get(name);
                let names = entries.keys().chain(stored.data.iter().flat_map(BTreeMap::keys));
                let changes: BTreeMap<_, _> = names
                    .map(|name| (name, entries.get(name)))
                    .filter(|(name, entry)| before(name) != *entry)
                    .collect();
                if changes.is_empty() {
                    return Ok(());
                }
                self.writer.merge(&*stored, json!({"data": changes})).await?
            }
        };
        ledgers.shows(version).await;
        Ok(())
    }
}
