//! The gRPC server. A connection is authenticated once, in its handshake, and is tied to one fleet from then on.

use std::{convert::Infallible, io, net::SocketAddr, time::Duration};

use envoy_types::pb::envoy::service::discovery::v3::{
    DeltaDiscoveryRequest, DeltaDiscoveryResponse, DiscoveryRequest, DiscoveryResponse,
    aggregated_discovery_service_server::{AggregatedDiscoveryService, AggregatedDiscoveryServiceServer},
};
use futures::{
    StreamExt,
    stream::{self, BoxStream},
};
use hyper::server::conn::http2;
use hyper_util::{
    rt::{TokioExecutor, TokioIo, TokioTimer},
    service::TowerToHyperService,
};
use opentelemetry::{KeyValue, global, metrics::Counter};
use tokio::{
    net::{TcpListener, TcpStream},
    sync::watch,
    task::JoinSet,
    time::{Instant, sleep, sleep_until, timeout},
};
use tokio_rustls::TlsAcceptor;
use tonic::{Request, Response, Status, Streaming};

use crate::{Cause, FleetId, Identity, Xds, hub::Link, resource::Kind};

const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);
const KEEP_ALIVE: Duration = Duration::from_secs(30);
const BIND_RETRY: Duration = Duration::from_secs(5);
/// A reconnecting Envoy lists every resource that it holds in one message.
const MAX_REQUEST_BYTES: usize = 64 << 20;

/// The bound xDS port. Every replica binds it; the leader serves on it and the others turn Envoys away.
pub struct Port(TcpListener);

impl Port {
    /// A port that does not answer yet.
    pub fn new(listener: TcpListener) -> Self {
        Self(listener)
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
            let connection = converse(socket, identity, xds.clone(), metrics.clone());
            connections.spawn(async move {
                if let Err(error) = connection.await {
                    tracing::info!(%peer, %error, "an xDS connection ended");
                }
            });
        }
    }

    async fn accept(&self) -> (TcpStream, SocketAddr) {
        loop {
            match self.0.accept().await {
                Ok(accepted) => return accepted,
                Err(error) => {
                    tracing::warn!(%error, "cannot accept an xDS connection");
                    sleep(Duration::from_secs(1)).await;
                }
            }
        }
    }
}

async fn converse(socket: TcpStream, identity: Identity, xds: Xds, metrics: Metrics) -> io::Result<()> {
    socket.set_nodelay(true)?;
    let tls = timeout(HANDSHAKE_TIMEOUT, TlsAcceptor::from(identity.0).accept(socket)).await??;
    let fleet = (tls.get_ref().1.peer_certificates())
        .and_then(|chain| FleetId::of_client(chain.first()?))
        .ok_or_else(|| io::Error::other("the client's certificate names no fleet"))?;
    let service = AggregatedDiscoveryServiceServer::new(Discovery { xds, fleet, metrics })
        .max_decoding_message_size(MAX_REQUEST_BYTES);
    http2::Builder::new(TokioExecutor::new())
        .timer(TokioTimer::new())
        .keep_alive_interval(KEEP_ALIVE)
        // Envoy answers pings on the thread that loads configuration, which a large fleet keeps busy.
        .keep_alive_timeout(KEEP_ALIVE * 2)
        .serve_connection(TokioIo::new(tls), TowerToHyperService::new(service))
        .await
        .map_err(io::Error::other)
}

struct Discovery {
    xds: Xds,
    fleet: FleetId,
    metrics: Metrics,
}

#[tonic::async_trait]
impl AggregatedDiscoveryService for Discovery {
    type StreamAggregatedResourcesStream = BoxStream<'static, Result<DiscoveryResponse, Status>>;
    type DeltaAggregatedResourcesStream = BoxStream<'static, Result<DeltaDiscoveryResponse, Status>>;

    async fn stream_aggregated_resources(
        &self,
        _: Request<Streaming<DiscoveryRequest>>,
    ) -> Result<Response<Self::StreamAggregatedResourcesStream>, Status> {
        Err(Status::unimplemented("only delta xDS is served: set api_type to DELTA_GRPC"))
    }

    async fn delta_aggregated_resources(
        &self,
        request: Request<Streaming<DeltaDiscoveryRequest>>,
    ) -> Result<Response<Self::DeltaAggregatedResourcesStream>, Status> {
        tracing::info!(fleet = %self.fleet, "an Envoy connected");
        let link = self.xds.connect(self.fleet.clone());
        let exchange = Exchange { requests: request.into_inner(), link, retry_at: None };
        let (metrics, fleet) = (self.metrics.clone(), self.fleet.to_string());
        let responses = stream::unfold(exchange, Exchange::next)
            .flat_map(stream::iter)
            .inspect(move |response| metrics.count(&fleet, response));
        Ok(Response::new(responses.map(Ok).boxed()))
    }
}

struct Exchange {
    requests: Streaming<DeltaDiscoveryRequest>,
    link: Link,
    retry_at: Option<Instant>,
}

impl Exchange {
    /// Waits for something to happen and returns what to say to it, or `None` when Envoy has gone.
    async fn next(mut self) -> Option<(Vec<DeltaDiscoveryResponse>, Self)> {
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

    fn count(&self, fleet: &str, response: &DeltaDiscoveryResponse) {
        let kind = Kind::from_type_url(&response.type_url).map_or("", Kind::as_str);
        let sent = response.resources.len() + response.removed_resources.len();
        self.resources
            .add(sent as u64, &[KeyValue::new("fleet", fleet.to_owned()), KeyValue::new("type", kind)]);
    }
}
