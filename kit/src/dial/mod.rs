//! Outgoing connections, direct or through a proxy.

mod no_proxy;
mod proxy;
pub mod trust;

use std::task::{Context, Poll};

use futures::{FutureExt, future::BoxFuture};
use hyper::Uri;
use hyper_rustls::{HttpsConnector, MaybeHttpsStream};
use hyper_util::{
    client::legacy::connect::{
        HttpConnector,
        proxy::{SocksV5, Tunnel},
    },
    rt::TokioIo,
};
use rustls::pki_types::CertificateDer;
use tokio::net::TcpStream;
use tower::{BoxError, Service, ServiceExt};

pub use self::proxy::Proxy;
use self::proxy::Scheme;

/// Opens a stream to a URL's host and port. TLS with that host is the caller's to add.
#[derive(Clone, Debug)]
pub enum Dialer {
    Direct(HttpConnector),
    Connect(Tunnel<HttpConnector>),
    ConnectOverTls(Tunnel<HttpsConnector<HttpConnector>>),
    Socks(SocksV5<HttpConnector>),
}

impl Dialer {
    /// A proxy that speaks TLS may have its certificate from the system's authorities, or from `also_trusted`.
    pub fn new(proxy: Option<Proxy>, also_trusted: &[Vec<u8>]) -> Result<Self, rustls::Error> {
        let mut tcp = HttpConnector::new();
        tcp.enforce_http(false);
        tcp.set_nodelay(true);
        let Some(proxy) = proxy else { return Ok(Self::Direct(tcp)) };
        Ok(match proxy.scheme {
            Scheme::Http => Self::Connect(tunnel(&proxy, tcp)),
            Scheme::Https => {
                let mut trusted = trust::system_authorities();
                trusted.extend(also_trusted.iter().cloned().map(CertificateDer::from));
                Self::ConnectOverTls(tunnel(
                    &proxy,
                    (tcp, trust::client(trusted)?.with_no_client_auth()).into(),
                ))
            }
            Scheme::Socks5 => {
                let socks = SocksV5::new(proxy.address, tcp);
                Self::Socks(match proxy.credentials {
                    Some(credentials) => {
                        let (user, password) = credentials.as_text();
                        socks.with_auth(user, password)
                    }
                    None => socks,
                })
            }
        })
    }

    async fn dial(self, to: Uri) -> Result<MaybeHttpsStream<TokioIo<TcpStream>>, BoxError> {
        Ok(match self {
            Self::Direct(tcp) => MaybeHttpsStream::Http(tcp.oneshot(to).await?),
            Self::Connect(tunnel) => MaybeHttpsStream::Http(tunnel.oneshot(to).await?),
            Self::ConnectOverTls(tunnel) => tunnel.oneshot(to).await?,
            Self::Socks(socks) => MaybeHttpsStream::Http(socks.oneshot(to).await?),
        })
    }
}

fn tunnel<C>(proxy: &Proxy, connector: C) -> Tunnel<C> {
    let tunnel = Tunnel::new(proxy.address.clone(), connector);
    match proxy.credentials.as_ref().and_then(proxy::Credentials::as_header) {
        Some(header) => tunnel.with_auth(header),
        None => tunnel,
    }
}

impl Service<Uri> for Dialer {
    type Response = MaybeHttpsStream<TokioIo<TcpStream>>;
    type Error = BoxError;
    type Future = BoxFuture<'static, Result<Self::Response, BoxError>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), BoxError>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, to: Uri) -> Self::Future {
        self.clone().dial(to).boxed()
    }
}
