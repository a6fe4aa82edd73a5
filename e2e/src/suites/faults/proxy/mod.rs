//! Stands between the replicas and the real API server, with a port for each so that it knows who calls.

use std::{
    net::Ipv4Addr,
    path::PathBuf,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use anyhow::{Context, Result};
use axum::body::Body;
use http::{Method, Request, Response, header};
use http_body_util::BodyExt;
use hyper::{body::Incoming, server::conn::http1, service::service_fn};
use hyper_util::rt::TokioIo;
use kube::Client;
use serde_json::json;
use tokio::{
    net::TcpListener,
    sync::watch,
    time::{Instant, timeout},
};

use self::watches::Watches;
pub use self::{
    answer::{Answer, Form},
    weather::{Call, Mishap, Weather},
};
use super::checks::{Breach, Findings};
use crate::rig::{Cluster, write_file};

mod answer;
mod watches;
mod weather;

const FIRST_PORT: u16 = 7600;

#[derive(Clone)]
pub struct Proxy {
    upstream: Client,
    findings: Findings,
    sky: Arc<Mutex<Sky>>,
    tally: watch::Sender<Tally>,
    pub watches: Watches,
}

#[derive(Default)]
struct Sky {
    weather: Weather,
    /// Since the weather last changed.
    mishaps: Vec<(Call, Mishap)>,
}

#[derive(Clone, Copy, Default)]
struct Tally {
    /// The replica whose write to the Lease the API server last accepted.
    holder: Option<usize>,
    renewals: usize,
    writes: usize,
}

impl Proxy {
    /// It forwards with the operator's own rights.
    pub async fn new(cluster: &Cluster, findings: Findings) -> Result<Self> {
        cluster.operator_kubeconfig().await?;
        let upstream = cluster.client_as("marline-system", "marline").await?;
        let (sky, tally, watches) = Default::default();
        Ok(Self { upstream, findings, sky, tally, watches })
    }

    /// Opens a replica's port, and returns a kubeconfig that leads there.
    pub async fn serve(&self, replica: usize) -> Result<PathBuf> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, FIRST_PORT + u16::try_from(replica)?)).await?;
        let proxy = self.clone();
        tokio::spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                stream.set_nodelay(true).ok();
                let proxy = proxy.clone();
                let service = service_fn(move |request| proxy.clone().answer(replica, request));
                tokio::spawn(http1::Builder::new().serve_connection(TokioIo::new(stream), service));
            }
        });
        let config = json!({
            "clusters": [{"name": "proxy", "cluster": {"server": Self::url(replica)}}],
            "contexts": [{"name": "proxy", "context": {"cluster": "proxy"}}],
            "current-context": "proxy",
        });
        write_file(&format!("proxy-{replica}.kubeconfig"), config.to_string())
    }

    pub fn url(replica: usize) -> String {
        format!("http://127.0.0.1:{}", usize::from(FIRST_PORT) + replica)
    }

    pub fn set(&self, weather: Weather) {
        *self.sky() = Sky { weather, mishaps: Vec::new() };
    }

    /// How many such calls have met with a mishap in this weather.
    pub fn mishaps(&self, counts: impl Fn(&Call, Mishap) -> bool) -> usize {
        self.times_of_mishaps(counts).len()
    }

    /// When those calls came.
    pub fn times_of_mishaps(&self, counts: impl Fn(&Call, Mishap) -> bool) -> Vec<Instant> {
        self.sky()
            .mishaps
            .iter()
            .filter(|(call, mishap)| counts(call, *mishap))
            .map(|(call, _)| call.at)
            .collect()
    }

    /// How many writes have been asked for.
    pub fn writes(&self) -> usize {
        self.tally.borrow().writes
    }

    /// Waits until `count` more writes have been asked for, or for `limit`.
    pub async fn after_writes(&self, count: usize, limit: Duration) {
        let (total, mut tally) = (self.writes() + count, self.tally.subscribe());
        let _ = timeout(limit, tally.wait_for(|tally| tally.writes >= total)).await;
    }

    /// The replica that next takes or renews the Lease.
    pub async fn leader(&self) -> Result<usize> {
        let (before, mut tally) = (self.tally.borrow().renewals, self.tally.subscribe());
        let renewed = timeout(Duration::from_mins(2), tally.wait_for(|tally| tally.renewals > before)).await;
        renewed.ok().and_then(|tally| tally.ok()?.holder).context("no replica takes the Lease")
    }

    fn sky(&self) -> MutexGuard<'_, Sky> {
        self.sky.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// An error closes the connection, which is how a server that is away looks.
    async fn answer(self, replica: usize, request: Request<Incoming>) -> Result<Response<Body>> {
        let call = Call {
            replica,
            uri: request.uri().clone(),
            method: request.method().clone(),
            at: Instant::now(),
        };
        if call.is_write() {
            self.tally.send_modify(|tally| tally.writes += 1);
            if self.tally.borrow().holder != Some(replica) {
                let what = format!("replica {replica} sent {} {}", call.method, call.uri);
                self.findings.add(Breach::WriteWithoutLease, what);
            }
        }
        let mishap = {
            let mut sky = self.sky();
            let mishap = sky.weather.befall(&call);
            sky.mishaps.extend(mishap.map(|mishap| (call.clone(), mishap)));
            mishap
        };
        match mishap {
            None => self.forward(&call, request).await,
            Some(Mishap::Conflict) => failure(409, "Conflict"),
            Some(Mishap::TooManyRequests) => failure(429, "TooManyRequests"),
            Some(Mishap::ServerError) => failure(500, "InternalError"),
            Some(Mishap::LostReply) => self.forward(&call, request).await.and(failure(500, "InternalError")),
            Some(Mishap::Hang) => std::future::pending().await,
            Some(Mishap::Answer(answer)) => answer.to(&call),
        }
    }

    async fn forward(&self, call: &Call, request: Request<Incoming>) -> Result<Response<Body>> {
        let (mut head, body) = request.into_parts();
        head.headers.remove(header::HOST);
        if call.is_watch() {
            head.uri = self.watches.uri_for(call)?;
        }
        let body = body.collect().await?.to_bytes().to_vec();
        let response = self.upstream.send(Request::from_parts(head, body.into())).await?;
        if call.is_about_the_lease() && call.method != Method::GET && response.status().is_success() {
            self.tally.send_modify(|tally| {
                (tally.holder, tally.renewals) = (Some(call.replica), tally.renewals + 1);
            });
        }
        Ok(response.map(|body| if call.is_watch() { self.watches.relay(body) } else { Body::new(body) }))
    }
}

fn failure(code: u16, reason: &str) -> Result<Response<Body>> {
    let status = json!({
        "apiVersion": "v1", "kind": "Status", "status": "Failure",
        "code": code, "reason": reason, "message": "injected by the proxy",
    });
    let response = Response::builder().status(code).header(header::RETRY_AFTER, "1");
    Ok(response.header(header::CONTENT_TYPE, "application/json").body(status.to_string().into())?)
}
