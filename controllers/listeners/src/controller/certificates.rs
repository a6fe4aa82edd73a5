//! Reading the Secrets and ConfigMaps that the planner asks for.

use std::{pin::pin, sync::Arc};

use futures::{StreamExt, stream};
use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use marline_kit::{
    Error,
    lean::{LeanCache, Record},
};

use crate::{model::Reference, planner::Planner, resolve::Found};

const CONCURRENT_READS: usize = 16;

#[derive(Clone)]
pub struct Certificates {
    pub secrets: LeanCache<Secret>,
    pub config_maps: LeanCache<ConfigMap>,
}

enum Object {
    Secret(Arc<Secret>),
    ConfigMap(Arc<ConfigMap>),
}

impl Certificates {
    /// Records those that have changed, and returns those that could not be read.
    pub async fn read(&self, references: &[Reference], planner: &mut Planner) -> Vec<(Reference, Error)> {
        let is_current = |it: &&Reference| {
            planner.recorded(it).flatten().is_some_and(|version| self.is_current(it, version))
        };
        let changed: Vec<_> = references.iter().filter(|it| !is_current(it)).cloned().collect();
        let reads = stream::iter(changed).map(|reference| async {
            let object = match &reference {
                Reference::Secret(key) => self.secrets.get_once(key).await.map(|it| it.map(Object::Secret)),
                Reference::ConfigMap(key) => {
                    self.config_maps.get_once(key).await.map(|it| it.map(Object::ConfigMap))
                }
            };
            (reference, object)
        });
        let (mut reads, mut unread) = (pin!(reads.buffer_unordered(CONCURRENT_READS)), Vec::new());
        while let Some((reference, object)) = reads.next().await {
            match object {
                Ok(Some(Object::Secret(secret))) => planner.record(&reference, Found::Secret(&secret)),
                Ok(Some(Object::ConfigMap(map))) => planner.record(&reference, Found::ConfigMap(&map)),
                Ok(None) => planner.record(&reference, Found::Nothing),
                Err(error) => {
                    // What was read before stands, unless the watch has shown another version.
                    if !planner
                        .recorded(&reference)
                        .is_some_and(|version| self.is_listed_as(&reference, version))
                    {
                        planner.record(&reference, Found::Error(&error.to_string()));
                    }
                    unread.push((reference, error));
                }
            }
        }
        unread
    }

    pub fn release(&self, reference: &Reference) {
        match reference {
            Reference::Secret(key) => self.secrets.release(key),
            Reference::ConfigMap(key) => self.config_maps.release(key),
        }
    }

    fn is_current(&self, reference: &Reference, version: &Record) -> bool {
        match reference {
            Reference::Secret(key) => self.secrets.is_current(key, version),
            Reference::ConfigMap(key) => self.config_maps.is_current(key, version),
        }
    }

    fn is_listed_as(&self, reference: &Reference, version: Option<&Record>) -> bool {
        match reference {
            Reference::Secret(key) => self.secrets.records(|all| all.get(key) == version),
            Reference::ConfigMap(key) => self.config_maps.records(|all| all.get(key) == version),
        }
    }
}
