//! Plain HTTP GETs, for health, metrics and admin endpoints.

use std::path::Path;

use anyhow::{Result, ensure};
use http_body_util::{BodyExt, Empty};
use hyper::{Request, body::Bytes, client::conn::http1};
use hyper_util::rt::TokioIo;
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::{TcpStream, ToSocketAddrs, UnixStream},
};

/// The body of a successful GET; any other status is an error that names it.
pub async fn get(address: impl ToSocketAddrs, path: &str) -> Result<String> {
    get_over(TcpStream::connect(address).await?, path).await
}

/// [`get`] over a Unix socket.
pub async fn get_unix(socket: &Path, path: &str) -> Result<String> {
    get_over(UnixStream::connect(socket).await?, path).await
}

async fn get_over(
    stream: impl AsyncRead + AsyncWrite + Send + Unpin + 'static,
    path: &str,
) -> Result<String> {
    let (mut sender, connection) = http1::handshake(TokioIo::new(stream)).await?;
    tokio::spawn(connection);
    let request = Request::get(path).header("host", "localhost").body(Empty::<Bytes>::new())?;
    let (head, body) = sender.send_request(request).await?.into_parts();
    let body = String::from_utf8_lossy(&body.collect().await?.to_bytes()).into_owned();
    ensure!(head.status.is_success(), "GET {path} gave {}: {}", head.status, body.trim());
    Ok(body)
}
