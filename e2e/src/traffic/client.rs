//! Clients that keep their connection, so that a test can tell whether it survived.

use std::{net::SocketAddr, sync::Arc, time::Duration};

use anyhow::{Context, Result, ensure};
use http::{HeaderMap, Request, StatusCode, header};
use http_body_util::{BodyExt, Empty};
use hyper::{
    body::Bytes,
    client::conn::{http1, http2},
};
use hyper_util::rt::{TokioExecutor, TokioIo};
use rustls::{ClientConfig, pki_types::CertificateDer};
use tokio::{
    io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader},
    net::{TcpStream, UdpSocket},
    time::timeout,
};
use tokio_rustls::TlsConnector;

const PATIENCE: Duration = Duration::from_secs(10);

/// Any kind of byte stream.
pub trait Stream: AsyncRead + AsyncWrite + Send + Unpin {}
impl<S: AsyncRead + AsyncWrite + Send + Unpin> Stream for S {}

/// An open connection, with or without TLS.
pub struct Connection {
    stream: BufReader<Box<dyn Stream>>,
    /// What the server presented.
    pub certificate: Option<CertificateDer<'static>>,
    is_http2: bool,
}

/// Opens a TCP connection.
pub async fn connect(address: SocketAddr) -> Result<Connection> {
    let stream = TcpStream::connect(address).await.with_context(|| format!("connecting to {address}"))?;
    stream.set_nodelay(true)?;
    Ok(Connection::over(stream))
}

/// Opens one from this address of the test's own network.
pub async fn connect_from(source: std::net::IpAddr, address: SocketAddr) -> Result<Connection> {
    let socket = tokio::net::TcpSocket::new_v4()?;
    socket.bind((source, 0).into())?;
    Ok(Connection::over(socket.connect(address).await?))
}

/// Sends one datagram from a new port and returns the answer.
pub async fn datagram(address: SocketAddr, text: &str) -> Result<String> {
    Flow::to(address).await?.say(text).await?.with_context(|| format!("no datagram came back from {address}"))
}

/// A UDP client that keeps its port.
pub struct Flow(UdpSocket);

impl Flow {
    /// Takes a port, and sends nothing yet.
    pub async fn to(address: SocketAddr) -> Result<Self> {
        let socket = UdpSocket::bind(if address.is_ipv4() { "0.0.0.0:0" } else { "[::]:0" }).await?;
        socket.connect(address).await?;
        Ok(Self(socket))
    }

    /// Sends a datagram and returns the answer, if one comes. A refusal is an error.
    pub async fn say(&self, text: &str) -> Result<Option<String>> {
        let mut buffer = vec![0; 65_536];
        let exchange = async {
            self.0.send(text.as_bytes()).await?;
            self.0.recv(&mut buffer).await
        };
        let Ok(length) = timeout(Duration::from_secs(2), exchange).await else { return Ok(None) };
        let address = self.0.peer_addr()?;
        let length = length.with_context(|| format!("sending a datagram to {address}"))?;
        Ok(Some(String::from_utf8_lossy(&buffer[..length]).into_owned()))
    }
}

impl Connection {
    fn over(stream: impl Stream + 'static) -> Self {
        Self { stream: BufReader::new(Box::new(stream)), certificate: None, is_http2: false }
    }

    /// Starts TLS, asking for `server_name`.
    pub async fn tls(self, config: ClientConfig, server_name: &str) -> Result<Self> {
        let handshake =
            TlsConnector::from(Arc::new(config)).connect(server_name.to_owned().try_into()?, self.stream);
        let stream =
            timeout(PATIENCE, handshake).await?.with_context(|| format!("TLS with {server_name}"))?;
        let session = stream.get_ref().1;
        let certificate = session.peer_certificates().and_then(<[_]>::first).cloned();
        Ok(Self { certificate, is_http2: session.alpn_protocol() == Some(b"h2"), ..Self::over(stream) })
    }

    /// Sends bytes, and waits for no answer.
    pub async fn send(&mut self, bytes: &[u8]) -> Result<()> {
        self.stream.write_all(bytes).await?;
        Ok(self.stream.flush().await?)
    }

    /// Sends a line and returns the line that comes back.
    pub async fn say(&mut self, line: &str) -> Result<String> {
        self.send(format!("{line}\n").as_bytes()).await?;
        let mut answer = String::new();
        ensure!(
            timeout(PATIENCE, self.stream.read_line(&mut answer)).await?? > 0,
            "the connection is closed"
        );
        Ok(answer.trim_end().to_owned())
    }

    /// Starts HTTP/1.1, or HTTP/2 if TLS agreed on that.
    pub async fn http(self) -> Result<Http> {
        let io = TokioIo::new(self.stream);
        if self.is_http2 {
            let (sender, connection) = http2::handshake(TokioExecutor::new(), io).await?;
            tokio::spawn(connection);
            return Ok(Http::Two(sender));
        }
        let (sender, connection) = http1::Builder::new().max_headers(2000).handshake(io).await?;
        tokio::spawn(connection.with_upgrades());
        Ok(Http::One(sender))
    }

    /// Starts HTTP/2, agreed on or not.
    pub async fn http2(self) -> Result<Http> {
        Self { is_http2: true, ..self }.http().await
    }

    /// Sends a request exactly as written, and returns all that comes back before the connection is closed.
    pub async fn exchange(mut self, request: &str) -> Result<String> {
        self.send(request.as_bytes()).await?;
        let mut answer = String::new();
        timeout(PATIENCE, self.stream.read_to_string(&mut answer)).await??;
        Ok(answer)
    }

    /// The bytes themselves.
    pub fn into_stream(self) -> impl Stream {
        self.stream
    }
}

/// HTTP on one connection, which is never opened again.
pub enum Http {
    /// HTTP/1.1.
    One(http1::SendRequest<Empty<Bytes>>),
    /// HTTP/2.
    Two(http2::SendRequest<Empty<Bytes>>),
}

/// A whole response.
#[derive(Debug)]
#[expect(missing_docs, reason = "the names are HTTP's own")]
pub struct Reply {
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub body: String,
}

impl Reply {
    /// A header's value, or nothing.
    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
    }

    /// The backend's name for a 200, `301 LOCATION` for a redirect, and otherwise the status.
    pub fn summary(&self) -> String {
        match self.status {
            StatusCode::OK => self.body.clone(),
            status => format!("{} {}", status.as_u16(), self.header("location")).trim_end().to_owned(),
        }
    }
}

impl Http {
    /// A GET.
    pub async fn get(&mut self, host: &str, path: &str) -> Result<Reply> {
        self.get_with(host, path, &[]).await
    }

    /// A GET with more headers.
    pub async fn get_with(&mut self, host: &str, path: &str, headers: &[(&str, &str)]) -> Result<Reply> {
        let (head, body) = timeout(PATIENCE, self.send(host, path, headers)).await??.into_parts();
        let body = String::from_utf8_lossy(&body.collect().await?.to_bytes()).into_owned();
        Ok(Reply { status: head.status, headers: head.headers, body })
    }

    /// Upgrades to a WebSocket, whose bytes Envoy passes on unread.
    pub async fn websocket(mut self, host: &str) -> Result<Connection> {
        let upgrade = [
            ("connection", "upgrade"),
            ("upgrade", "websocket"),
            ("sec-websocket-version", "13"),
            ("sec-websocket-key", "bWFybGluZSBlMmUgdGVzdA=="),
        ];
        let response = self.send(host, "/", &upgrade).await?;
        ensure!(
            response.status() == StatusCode::SWITCHING_PROTOCOLS,
            "the upgrade got {}",
            response.status()
        );
        Ok(Connection::over(TokioIo::new(hyper::upgrade::on(response).await?)))
    }

    /// A GET whose body is left unread.
    pub async fn send(
        &mut self,
        host: &str,
        path: &str,
        headers: &[(&str, &str)],
    ) -> Result<http::Response<hyper::body::Incoming>> {
        let request =
            headers.iter().fold(Request::builder(), |request, (name, value)| request.header(*name, *value));
        Ok(match self {
            Self::One(sender) => {
                sender.ready().await?;
                sender.send_request(request.uri(path).header(header::HOST, host).body(Empty::new())?).await?
            }
            Self::Two(sender) => {
                sender.send_request(request.uri(format!("https://{host}{path}")).body(Empty::new())?).await?
            }
        })
    }
}
