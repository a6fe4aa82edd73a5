//! The calls behind a watch, each with a deadline.
//!
//! kube's `watcher` reopens a watch out of sight, and waits five minutes for one that hangs. Its caller cannot
//! tell such a watch from a quiet one, and would go on writing. Its `Api` drops `Retry-After`, and takes the
//! code of an error from the body.

use std::{io, time::Duration};

use futures::{AsyncBufReadExt, StreamExt, TryStreamExt, stream::BoxStream};
use http_body_util::BodyExt;
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::{
    Api, Resource,
    api::{GetParams, ListParams, ObjectList, ObjectMeta, WatchEvent, WatchParams},
    client::Body,
    core::{ApiResource, PartialObjectMeta, Status, request},
    runtime::watcher,
};
use serde::de::DeserializeOwned;
use tokio::time::{Instant, timeout};

use super::{
    Watched,
    broken::{Break, SHORTEST_WAIT},
};
use crate::{absence, connect::WaitsByItself};

/// For the calls that are made while the view still counts as current.
pub const PROMPTLY: Duration = Duration::from_secs(5);

type Request = Result<hyper::Request<Vec<u8>>, request::Error>;

pub struct Source<K> {
    pub api: Api<K>,
    pub config: watcher::Config,
}

/// An open watch.
pub struct Events {
    lines: BoxStream<'static, io::Result<String>>,
    asked_at: Instant,
    /// The server ends it after this long, so a longer silence is a dead connection.
    lasts: Duration,
}

impl<K: Watched> Source<K> {
    pub async fn page(&self, after: Option<String>, limit: Duration) -> Result<ObjectList<K>, Break> {
        let params = ListParams {
            label_selector: self.config.label_selector.clone(),
            field_selector: self.config.field_selector.clone(),
            limit: self.config.page_size,
            continue_token: after,
            ..ListParams::default()
        };
        let all = request::Request::new(self.api.resource_url());
        within(
            limit,
            self.read(if K::metadata_api() { all.list_metadata(&params) } else { all.list(&params) }),
        )
        .await
    }

    pub async fn open(&self, version: &str, seconds: u32, limit: Duration) -> Result<Events, Break> {
        let params = WatchParams {
            label_selector: self.config.label_selector.clone(),
            field_selector: self.config.field_selector.clone(),
            timeout: Some(seconds),
            ..WatchParams::default()
        };
        let (all, asked_at) = (request::Request::new(self.api.resource_url()), Instant::now());
        let request = if K::metadata_api() {
            all.watch_metadata(&params, version)
        } else {
            all.watch(&params, version)
        };
        let bytes = within(limit, self.send(request)).await?.into_data_stream().map_err(io::Error::other);
        Ok(Events {
            lines: bytes.into_async_read().lines().boxed(),
            asked_at,
            lasts: Duration::from_secs(seconds.into()),
        })
    }

    /// The metadata of the kind's CRD.
    pub async fn crd(&self, limit: Duration) -> Result<ObjectMeta, Break> {
        let crds = request::Request::new(CustomResourceDefinition::url_path(&(), None));
        let read = self.read::<PartialObjectMeta>(crds.get_metadata(&crd_name::<K>(), &GetParams::default()));
        let found = Some(within(limit, read).await?.metadata).filter(|crd| crd.uid.is_some());
        found.ok_or_else(|| Break::Failed("the reply is not a CRD".into()))
    }

    /// Whether discovery says that the kind is not served.
    pub async fn is_absent(&self, limit: Duration) -> Result<bool, Break> {
        let (client, kind) = (self.api.clone().into_client(), ApiResource::erase::<K>(&()));
        within(limit, async {
            absence::of_kind(&client, &kind).await.map_err(|why| Break::Failed(why.to_string()))
        })
        .await
    }

    async fn read<T: DeserializeOwned>(&self, request: Request) -> Result<T, Break> {
        Ok(serde_json::from_slice(&self.send(request).await?.collect_bytes().await?)?)
    }

    async fn send(&self, request: Request) -> Result<Body, Break> {
        let mut request = request.map_err(kube::Error::BuildRequest)?.map(Body::from);
        request.extensions_mut().insert(WaitsByItself);
        // A client of someone else's may ask for gzip, which kube cannot undo on a stream.
        request.headers_mut().insert("accept-encoding", hyper::header::HeaderValue::from_static("identity"));
        let (head, body) = self.api.clone().into_client().send(request).await?.into_parts();
        if head.status.is_success() {
            return Ok(body);
        }
        let bytes = body.collect_bytes().await.unwrap_or_default();
        let status: Status = serde_json::from_slice(&bytes)
            .unwrap_or_else(|_| Status::failure(&String::from_utf8_lossy(&bytes), ""));
        Err(Break::of(&status.with_code(head.status.as_u16()), &head.headers))
    }
}

impl Events {
    /// The next event, or `None` once the server has ended the watch.
    pub async fn next<K: DeserializeOwned>(&mut self) -> Result<Option<WatchEvent<K>>, Break> {
        let limit = self.lasts + PROMPTLY;
        let end = loop {
            match timeout(limit, self.lines.next()).await.map_err(|_| Break::Silence(limit))? {
                Some(Ok(line)) if line.trim().is_empty() => {}
                Some(Ok(line)) => match serde_json::from_str(&line) {
                    Ok(event) => return Ok(Some(event)),
                    Err(error) if error.is_eof() => break Err(Break::Cut),
                    Err(error) => return Err(error.into()),
                },
                Some(Err(_)) => break Err(Break::Cut),
                None => break Ok(None),
            }
        };
        if self.asked_at.elapsed() < SHORTEST_WAIT {
            return Err(Break::Wait(SHORTEST_WAIT, "the watch was ended at once".into()));
        }
        end
    }
}

async fn within<T>(limit: Duration, call: impl Future<Output = Result<T, Break>>) -> Result<T, Break> {
    timeout(limit, call).await.map_err(|_| Break::Silence(limit))?
}

/// The name of the CRD that defines a kind.
pub fn crd_name<K: kube::Resource<DynamicType = ()>>() -> String {
    format!("{}.{}", K::plural(&()), K::group(&()))
}
