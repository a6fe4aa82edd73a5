//! A stand-in for a pod: one address that answers in every protocol, always with its name.

use std::{
    convert::Infallible,
    net::{IpAddr, Ipv4Addr},
    sync::{
        Arc, LazyLock,
        atomic::{AtomicU32, Ordering},
    },
    time::Duration,
};

use anyhow::Result;
use http::{HeaderValue, Request, Response, StatusCode, header};
use http_body_util::Full;
use hyper::{
    body::{Bytes, Incoming},
    service::service_fn,
};
use hyper_util::{
    rt::{TokioExecutor, TokioIo},
    server::conn::auto,
};
use serde_json::{Value, json};
use tokio::{
    io::{AsyncBufReadExt, AsyncRead, AsyncWrite, AsyncWriteExt, BufReader},
    net::{TcpListener, TcpStream, UdpSocket},
    time::sleep,
};
use tokio_rustls::TlsAcceptor;

use super::{Leaf, grpc};
use crate::rig::net;

/// Each port's name, its number on a Service and on the backend, and its protocol.
const PORTS: [(&str, u16, u16, &str); 5] = [
    ("http", 80, 7080, "TCP"),
    ("grpc", 81, 7081, "TCP"),
    ("tcp", 7, 7007, "TCP"),
    ("udp", 7, 7007, "UDP"),
    ("tls", 443, 7443, "TCP"),
];

/// It runs until the job ends.
///
/// - `http` speaks HTTP/1.1 and HTTP/2. It answers with the name, and repeats the request's target and headers
///   with `seen-` before each. `/slow` takes three seconds, `/large` is 64 MiB, and a WebSocket upgrade turns
///   into `tcp`.
/// - `tcp` and `tls` answer each line, and `udp` each datagram, with the name, a space and what was sent.
/// - `grpc` is [`grpc::serve`].
#[derive(Clone)]
pub struct Backend {
    name: Arc<str>,
    /// Where it listens.
    pub address: IpAddr,
}

impl Backend {
    /// Starts one on the next free address of 10.244.0.0/16.
    pub async fn start(name: &str) -> Result<Self> {
        static NEXT: AtomicU32 = AtomicU32::new(Ipv4Addr::new(10, 244, 0, 1).to_bits());
        Self::start_at(name, Ipv4Addr::from_bits(NEXT.fetch_add(1, Ordering::Relaxed)).into()).await
    }

    /// Starts one on an address that is added to the sandbox.
    pub async fn start_at(name: &str, address: IpAddr) -> Result<Self> {
        Self::listen(name, net::add_address(address).await?).await
    }

    /// Starts one on an address that is local already.
    pub async fn listen(name: &str, address: IpAddr) -> Result<Self> {
        let backend = Self { name: name.into(), address };
        let [http, grpc, tcp, udp, _] = PORTS.map(|(_, _, port, _)| (address, port));
        backend.accept(TcpListener::bind(http).await?, |backend, stream| async move {
            let service = service_fn(|request| backend.clone().respond(request));
            let mut server = auto::Builder::new(TokioExecutor::new());
            server.http1().max_headers(2000);
            server
                .serve_connection_with_upgrades(TokioIo::new(stream), service)
                .await
                .map_err(anyhow::Error::from_boxed)
        });
        backend.accept(TcpListener::bind(tcp).await?, Self::echo);
        tokio::spawn(grpc::serve(TcpListener::bind(grpc).await?, name.into()));
        tokio::spawn(backend.clone().echo_datagrams(UdpSocket::bind(udp).await?));
        Ok(backend)
    }

    /// Opens the `tls` port, with this certificate.
    pub async fn serve_tls(&self, leaf: &Leaf) -> Result<()> {
        let acceptor = TlsAcceptor::from(Arc::new(leaf.server()?));
        let [.., (_, _, port, _)] = PORTS;
        self.accept(TcpListener::bind((self.address, port)).await?, move |backend, stream| {
            let accepted = acceptor.accept(stream);
            async move { backend.echo(accepted.await?).await }
        });
        Ok(())
    }

    /// A Service with every port, and no selector.
    pub fn service(namespace: &str, name: &str) -> Value {
        let ports = PORTS.map(|(name, port, target, protocol)| {
            let app_protocol = (name == "grpc").then_some("kubernetes.io/h2c");
            json!({"name": name, "port": port, "targetPort": target, "protocol": protocol, "appProtocol": app_protocol})
        });
        json!({"apiVersion": "v1", "kind": "Service", "metadata": {"namespace": namespace, "name": name}, "spec": {"ports": ports}})
    }

    /// The EndpointSlice that puts `backends` behind a Service.
    pub fn slice(namespace: &str, service: &str, backends: &[&Self]) -> Value {
        let is_v6 = backends.iter().any(|backend| backend.address.is_ipv6());
        json!({
            "apiVersion": "discovery.k8s.io/v1", "kind": "EndpointSlice",
            "metadata": {"namespace": namespace, "name": service, "labels": {"kubernetes.io/service-name": service}},
            "addressType": if is_v6 { "IPv6" } else { "IPv4" },
            "ports": PORTS.map(|(name, _, port, protocol)| json!({"name": name, "port": port, "protocol": protocol})),
            "endpoints": backends.iter().map(|backend| json!({"addresses": [backend.address]})).collect::<Vec<_>>(),
        })
    }

    fn accept<F>(&self, listener: TcpListener, serve: impl Fn(Self, TcpStream) -> F + Send + 'static)
    where
        F: Future<Output = Result<()>> + Send + 'static,
    {
        let backend = self.clone();
        tokio::spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                tokio::spawn(serve(backend.clone(), stream));
            }
        });
    }

    async fn respond(self, request: Request<Incoming>) -> Result<Response<Full<Bytes>>, Infallible> {
        let mut response = Response::new(Full::from(self.name.to_string()));
        for (name, value) in request.headers() {
            if let Ok(seen) = header::HeaderName::try_from(format!("seen-{name}")) {
                response.headers_mut().append(seen, value.clone());
            }
        }
        let target = HeaderValue::try_from(request.uri().to_string());
        response.headers_mut().extend(target.map(|it| (header::HeaderName::from_static("seen-target"), it)));
        if request.uri().path() == "/large" {
            static LARGE: LazyLock<Bytes> = LazyLock::new(|| vec![0; 64 << 20].into());
            *response.body_mut() = Full::new(LARGE.clone());
        }
        if request.uri().path().ends_with("/slow") {
            sleep(Duration::from_secs(3)).await;
        }
        if request.headers().contains_key(header::UPGRADE) {
            (*response.status_mut(), *response.body_mut()) =
                (StatusCode::SWITCHING_PROTOCOLS, Full::default());
            response.headers_mut().insert(header::CONNECTION, HeaderValue::from_static("upgrade"));
            response.headers_mut().insert(header::UPGRADE, HeaderValue::from_static("websocket"));
            tokio::spawn(async move { self.echo(TokioIo::new(hyper::upgrade::on(request).await?)).await });
        }
        Ok(response)
    }

    async fn echo(self, stream: impl AsyncRead + AsyncWrite + Unpin) -> Result<()> {
        let mut lines = BufReader::new(stream).lines();
        while let Some(line) = lines.next_line().await? {
            lines.get_mut().write_all(format!("{} {line}\n", self.name).as_bytes()).await?;
            lines.get_mut().flush().await?;
        }
        Ok(())
    }

    async fn echo_datagrams(self, socket: UdpSocket) -> Result<()> {
        let mut buffer = vec![0; 65_536];
        loop {
            let (length, peer) = socket.recv_from(&mut buffer).await?;
            socket.send_to(&[self.name.as_bytes(), b" ", &buffer[..length]].concat(), peer).await?;
        }
    }
}
