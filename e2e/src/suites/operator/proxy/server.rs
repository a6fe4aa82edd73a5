//! A proxy on loopback that tunnels by CONNECT or SOCKS5, and notes what it was asked for.

use std::{
    net::{Ipv4Addr, SocketAddr},
    sync::Arc,
};

use anyhow::{Context, Result, bail, ensure};
use rustls::ServerConfig;
use tokio::{
    io::{
        AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader, copy_bidirectional,
    },
    net::{TcpListener, TcpStream},
    sync::watch,
};
use tokio_rustls::TlsAcceptor;

/// `me` and `p@ss`, as they stand in a URL and in a header. Others are refused; none are needed.
pub const CREDENTIALS: &str = "me:p%40ss";
const BASIC: &str = "Basic bWU6cEBzcw==";

trait Stream: AsyncRead + AsyncWrite + Unpin + Send {}
impl<S: AsyncRead + AsyncWrite + Unpin + Send> Stream for S {}
type Client = BufReader<Box<dyn Stream>>;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Tunnel {
    pub to: String,
    pub is_authenticated: bool,
}

#[derive(Clone)]
pub struct Proxy {
    pub address: SocketAddr,
    tunnels: watch::Sender<Vec<Tunnel>>,
}

impl Proxy {
    pub async fn start(tls: Option<ServerConfig>) -> Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let proxy = Self { address: listener.local_addr()?, tunnels: watch::Sender::default() };
        let (serving, tls) = (proxy.clone(), tls.map(|tls| TlsAcceptor::from(Arc::new(tls))));
        tokio::spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                tokio::spawn(serving.clone().serve(stream, tls.clone()));
            }
        });
        Ok(proxy)
    }

    /// Those opened since the last call.
    pub fn take_tunnels(&self) -> Vec<Tunnel> {
        self.tunnels.send_replace(Vec::new())
    }

    async fn serve(self, stream: TcpStream, tls: Option<TlsAcceptor>) -> Result<()> {
        let mut client: Client = BufReader::new(match tls {
            Some(tls) => Box::new(tls.accept(stream).await?),
            None => Box::new(stream),
        });
        let (tunnel, granted): (_, &[u8]) = if client.fill_buf().await?.starts_with(&[5]) {
            (socks(&mut client).await?, &[5, 0, 0, 1, 0, 0, 0, 0, 0, 0])
        } else {
            (connect(&mut client).await?, b"HTTP/1.1 200 Connection established\r\n\r\n")
        };
        let mut server = TcpStream::connect(&tunnel.to).await?;
        self.tunnels.send_modify(|all| all.push(tunnel));
        client.write_all(granted).await?;
        Ok(copy_bidirectional(&mut client, &mut server).await.map(drop)?)
    }
}

async fn connect(client: &mut Client) -> Result<Tunnel> {
    let mut head = String::new();
    while !head.ends_with("\r\n\r\n") {
        ensure!(client.read_line(&mut head).await? > 0, "the request was cut short");
    }
    let to = head.strip_prefix("CONNECT ").and_then(|rest| rest.split(' ').next()).context("no CONNECT")?;
    let offered = head.lines().find_map(|line| line.strip_prefix("Proxy-Authorization: "));
    if offered.is_some_and(|offered| offered != BASIC) {
        client.write_all(b"HTTP/1.1 407 Proxy Authentication Required\r\n\r\n").await?;
        bail!("wrong credentials");
    }
    Ok(Tunnel { to: to.into(), is_authenticated: offered.is_some() })
}

/// Only with a password, and only to a name.
async fn socks(client: &mut Client) -> Result<Tunnel> {
    async fn counted(client: &mut Client, after: usize) -> Result<Vec<u8>> {
        client.read_exact(&mut vec![0; after]).await?;
        let mut bytes = vec![0; client.read_u8().await?.into()];
        client.read_exact(&mut bytes).await?;
        Ok(bytes)
    }
    ensure!(counted(client, 1).await?.contains(&2), "no password is offered");
    client.write_all(&[5, 2]).await?;
    ensure!(counted(client, 1).await? == b"me" && counted(client, 0).await? == b"p@ss", "wrong credentials");
    client.write_all(&[1, 0]).await?;
    let host = String::from_utf8(counted(client, 4).await?)?;
    Ok(Tunnel { to: format!("{host}:{}", client.read_u16().await?), is_authenticated: true })
}
