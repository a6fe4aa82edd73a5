//! The gRPC server. A connection is authenticated once, in its handshake, and is tied to one fleet from then on.

use std::{convert::Infallible, io, net::SocketAddr, sync::Arc, time::Duration};

use envoy_types::pb::envoy::service::discovery::v3::DeltaDiscoveryRequest;
use futures::{StreamExt, future::BoxFuture, stream};
use http_body_util::StreamBody;
use hyper::{
    Request,
    body::{Frame, Incoming},
    header::{CONTENT_TYPE, HeaderValue},
    server::conn::http2,
    service::service_fn,
};
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use opentelemetry::{KeyValue, global, metrics::Counter};
use tokio::{
    net::{TcpListener, TcpStream},
    sync::watch,
    task::JoinSet,
    time::{Instant, sleep, sleep_until, timeout},
};
use tokio_rustls::TlsAcceptor;
use tonic::{Status, Streaming, body::Body, codec::Codec};
use tonic_prost::ProstCodec;

use crate::{
    Cause, FleetId, Identity, Xds, bootstrap::Revision, hub::Link, identity::Client, response::Response,
};

const METHOD: &str = "/envoy.service.discovery.v3.AggregatedDiscoveryService/DeltaAggregatedResources";
const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);
const KEEP_ALIVE: Duration = Duration::from_secs(30);
const BIND_RETRY: Duration = Duration::from_secs(5);
/// A reconnecting Envoy lists every resource that it holds in one message.
const MAX_REQUEST_BYTES: usize = 64 << 20;

/// Asked as an Envoy that has a configuration connects: whether this replica's is now known to be at least as new
/// as any that another has sent. If not, that Envoy is sent away.
pub type Gate = Arc<dyn Fn() -> BoxFuture<'static, bool> + Send + Sync>;

/// The bound xDS port.
pub struct Port {
    listener: TcpListener,
    gate: Option<Gate>,
}

impl Port {
    /// A port that does not answer yet.
    pub fn new(listener: TcpListener) -> Self {
        Self { listener, gate: None }
    }

    /// Keeps an Envoy that comes from another replica from going back to an older configuration.
    #[must_use]
    pub fn with_gate(self, gate: Gate) -> Self {
        Self { gate: Some(gate), ..self }
    }

    /// Closes each connection at once, so that its Envoy goes on to try another replica.
    pub async fn turn_away(&self) -> Infallible {
        loop {
            self.accept().await;
        }
    }

    /// Serves until the future is dropped, which closes every connection. New connections use the latest
    /// `identity`, and are turned away while there is none.
    pub async fn serve(&self, xds: &Xds, identity: watch::Receiver<Option<Identity>>) -> Infallible {
        let metrics = Metrics::new();
        let mut connections = JoinSet::new();
        loop {
            let (socket, peer) = tokio::select! {
                accepted = self.accept() => accepted,
                Some(_) = connections.join_next() => continue,
            };
            let Some(identity) = identity.borrow().clone() else { continue };
            let connection = converse(socket, identity, xds.clone(), self.gate.clone(), metrics.clone());
            connections.spawn(async move {
                if let Err(error) = connection.await {
                    tracing::info!(%peer, %error, "an xDS connection ended");
                }
            });
        }
    }

    async fn accept(&self) -> (TcpStream, SocketAddr) {
        loop {
            match self.listener.accept().await {
                Ok(accepted) => return accepted,
                Err(error) => {
                    tracing::warn!(%error, "cannot accept an xDS connection");
                    sleep(Duration::from_secs(1)).await;
                }
            }
        }
    }
}

async fn converse(
    socket: TcpStream,
    identity: Identity,
    xds: Xds,
    gate: Option<Gate>,
    metrics: Metrics,
) -> io::Result<()> {
    socket.set_nodelay(true)?;
    let tls = timeout(HANDSHAKE_TIMEOUT, TlsAcceptor::from(identity.0).accept(socket)).await??;
    let fleet = match tls.get_ref().1.peer_certificates().and_then(|chain| Client::of(chain.first()?)) {
        Some(Client::Envoy(fleet)) => fleet,
        Some(Client::Replica) => return xds.hear(tls).await,
        None => return Err(io::Error::other("the client's certificate names no fleet")),
    };
    let discovery = Arc::new(Discovery { xds, fleet, gate, metrics });
    let service = service_fn(move |request| {
        let discovery = discovery.clone();
        async move { Ok::<_, Infallible>(discovery.call(request).await.unwrap_or_else(Status::into_http)) }
    });
    http2::Builder::new(TokioExecutor::new())
        .timer(TokioTimer::new())
        .keep_alive_interval(KEEP_ALIVE)
        // Envoy answers pings on the thread that loads configuration, which a large fleet keeps busy.
        .keep_alive_timeout(KEEP_ALIVE * 2)
        .serve_connection(TokioIo::new(tls), service)
        .await
        .map_err(io::Error::other)
}

struct Discovery {
    xds: Xds,
    fleet: FleetId,
    gate: Option<Gate>,
    metrics: Metrics,
}

impl Discovery {
    async fn call(&self, request: Request<Incoming>) -> Result<hyper::Response<Body>, Status> {
        if request.uri().path() != METHOD {
            return Err(Status::unimplemented("only delta xDS is served: set api_type to DELTA_GRPC"));
        }
        let decoder = ProstCodec::<(), DeltaDiscoveryRequest>::default().decoder();
        let mut requests =
            Streaming::new_request(decoder, request.into_body(), None, Some(MAX_REQUEST_BYTES));
        let first =
            requests.message().await?.ok_or_else(|| Status::invalid_argument("nothing was asked for"))?;
        if let Some(gate) = &self.gate
            && !first.initial_resource_versions.is_empty()
            && !gate().await
        {
            return Err(Status::unavailable("this replica cannot tell whether it is up to date"));
        }
        tracing::info!(fleet = %self.fleet, "an Envoy connected");
        let mut link = self.xds.connect(self.fleet.clone(), Revision::of(first.node.as_ref()));
        link.session.receive(first);
        link.wake.notify_one();
        let exchange = Exchange { requests, link, retry_at: None };
        let (metrics, fleet) = (self.metrics.clone(), self.fleet.to_string());
        let responses = stream::unfold(exchange, Exchange::next)
            .flat_map(stream::iter)
            .inspect(move |response| metrics.count(&fleet, response));
        let data = responses.flat_map(|response| stream::iter(response.into_chunks())).map(Frame::data);
        let end = Frame::trailers(Status::ok("").into_http::<()>().into_parts().0.headers);
        let frames = data.chain(stream::iter([end])).map(Ok::<_, Status>);
        let mut response = hyper::Response::new(Body::new(StreamBody::new(frames)));
        response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("application/grpc"));
        Ok(response)
    }
}

struct Exchange {
    requests: Streaming<DeltaDiscoveryRequest>,
    link: Link,
    retry_at: Option<Instant>,
}

impl Exchange {
    /// Waits for something to happen and returns what to say to it, or `None` when Envoy has gone.
    async fn next(mut self) -> Option<(Vec<Response>, Self)> {
        if self.retry_at.is_none() && self.link.session.has_unbound() {
            self.retry_at = Some(Instant::now() + BIND_RETRY);
        }
        tokio::select! {
            request = self.requests.message() => self.link.session.receive(request.ok()??),
            () = self.link.wake.notified() => {}
            () = sleep_until(self.retry_at.unwrap_or_else(Instant::now)), if self.retry_at.is_some() => {
                self.retry_at = None;
                self.link.session.retry_listeners(Cause::CannotBind);
            }
        }
        Some((self.link.responses(), self))
    }
}

#[derive(Clone)]
struct Metrics {
    resources: Counter<u64>,
}

impl Metrics {
    fn new() -> Self {
        let resources = global::meter("marline")
            .u64_counter("marline.xds.resources.sent")
            .with_description("Resources and removals sent to Envoys, by fleet and type.")
            .build();
        Self { resources }
    }

    fn count(&self, fleet: &str, response: &Response) {
        let kind = response.kind.as_str();
        let sent = response.resources.len() + response.gone.len();
        self.resources
            .add(sent as u64, &[KeyValue::new("fleet", fleet.to_owned()), KeyValue::new("type", kind)]);
    }
}
