//! The calls behind a watch, each with a deadline.
//!
//! kube's `watcher` reopens a watch out of sight, and waits five minutes for one that hangs. Its caller cannot
//! tell such a watch from a quiet one, and would go on writing.

use std::time::Duration;

use futures::{StreamExt, stream::BoxStream};
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::{
    Api,
    api::{ListParams, ObjectList, ObjectMeta, WatchEvent, WatchParams},
    runtime::watcher,
};
use tokio::time::timeout;

use super::Watched;
use crate::cause;

/// The server ends each watch after this long, so a longer silence is a dead connection.
const WATCH_SECONDS: u32 = 30;
/// For the calls that are made while the view still counts as current.
pub const PROMPTLY: Duration = Duration::from_secs(5);

/// Why changes have stopped arriving.
#[derive(Debug, thiserror::Error)]
pub enum Break {
    #[error("the CRD is not installed")]
    CrdMissing,
    #[error("the API server did not answer in {0:?}")]
    Silence(Duration),
    /// Only a new list can go on.
    #[error("{0}")]
    Expired(String),
    #[error("{0}")]
    Failed(String),
}

impl From<kube::Error> for Break {
    fn from(error: kube::Error) -> Self {
        match &error {
            kube::Error::Api(status) if status.code == 404 => Self::CrdMissing,
            kube::Error::Api(status) if status.code == 410 => Self::Expired(cause(&error)),
            // serde's message may quote a Secret.
            kube::Error::SerdeError(_) => Self::Expired("the reply does not parse".into()),
            _ => Self::Failed(cause(&error)),
        }
    }
}

pub struct Source<K> {
    pub api: Api<K>,
    pub config: watcher::Config,
}

/// An open watch.
pub struct Events<K>(BoxStream<'static, kube::Result<WatchEvent<K>>>);

impl<K: Watched> Source<K> {
    pub async fn page(&self, after: Option<String>, limit: Duration) -> Result<ObjectList<K>, Break> {
        let params = ListParams {
            label_selector: self.config.label_selector.clone(),
            field_selector: self.config.field_selector.clone(),
            limit: self.config.page_size,
            continue_token: after,
            ..ListParams::default()
        };
        within(limit, self.api.list(&params)).await
    }

    pub async fn open(&self, version: &str, limit: Duration) -> Result<Events<K>, Break> {
        let params = WatchParams {
            label_selector: self.config.label_selector.clone(),
            field_selector: self.config.field_selector.clone(),
            timeout: Some(WATCH_SECONDS),
            ..WatchParams::default()
        };
        Ok(Events(within(limit, self.api.watch(&params, version)).await?.boxed()))
    }

    /// The metadata of the kind's CRD.
    pub async fn crd(&self, limit: Duration) -> Result<ObjectMeta, Break> {
        let crds = Api::<CustomResourceDefinition>::all(self.api.clone().into_client());
        Ok(within(limit, crds.get_metadata(&crd_name::<K>())).await?.metadata)
    }
}

impl<K> Events<K> {
    /// The next event, or `None` once the server has ended the watch.
    pub async fn next(&mut self) -> Result<Option<WatchEvent<K>>, Break> {
        let limit = Duration::from_secs(WATCH_SECONDS.into()) + PROMPTLY;
        within(limit, async { self.0.next().await.transpose() }).await
    }
}

async fn within<T>(limit: Duration, call: impl Future<Output = kube::Result<T>>) -> Result<T, Break> {
    Ok(timeout(limit, call).await.map_err(|_| Break::Silence(limit))??)
}

/// The name of the CRD that defines a kind.
pub fn crd_name<K: kube::Resource<DynamicType = ()>>() -> String {
    format!("{}.{}", K::plural(&()), K::group(&()))
}
