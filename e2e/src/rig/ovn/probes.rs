//! Servers on guests, and packets that must or must not get to them.

use std::{
    net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr},
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
    time::Duration,
};

use anyhow::{Context, Result, bail, ensure};
use futures::future::{select_all, try_join_all};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpSocket, TcpStream},
    task::JoinSet,
    time::{sleep, timeout},
};

use super::Guest;
use crate::rig::eventually_within;

/// What must pass is tried again, since the first packet to a new neighbour is spent on finding it.
const PATIENCE: Duration = Duration::from_secs(15);
const ONE_TRY: Duration = Duration::from_millis(300);
/// What must not pass is given as long as the rest took, and this much more.
const GRACE: Duration = Duration::from_millis(80);

/// Echoes TCP and UDP on one port, until it is dropped.
pub struct Server {
    /// Where it listens.
    pub address: SocketAddr,
    datagrams: Arc<AtomicUsize>,
    _tasks: JoinSet<()>,
}

impl Server {
    /// How many datagrams have arrived.
    pub fn datagrams(&self) -> usize {
        self.datagrams.load(Ordering::SeqCst)
    }
}

impl Guest {
    /// Starts a server on one of this guest's addresses.
    pub fn serve(&self, address: &str, port: u16) -> Result<Server> {
        let address = SocketAddr::new(address.parse()?, port);
        let listener = self.tcp_socket(address.ip())?;
        listener.bind(address).with_context(|| format!("{} does not hold {address}", self.name))?;
        let (listener, socket) = (listener.listen(256)?, self.udp_socket(address)?);
        let (datagrams, mut tasks) = (Arc::new(AtomicUsize::new(0)), JoinSet::new());
        tasks.spawn(async move {
            while let Ok((mut stream, _)) = listener.accept().await {
                tokio::spawn(async move {
                    let (mut from, mut to) = stream.split();
                    tokio::io::copy(&mut from, &mut to).await
                });
            }
        });
        let count = datagrams.clone();
        tasks.spawn(async move {
            let mut buffer = vec![0; 1 << 16];
            while let Ok((length, sender)) = socket.recv_from(&mut buffer).await {
                count.fetch_add(1, Ordering::SeqCst);
                let _ = socket.send_to(&buffer[..length], sender).await;
            }
        });
        Ok(Server { address, datagrams, _tasks: tasks })
    }

    /// Opens a connection. It waits for as long as the kernel does, and having no route is an error.
    pub async fn connect(&self, server: &Server) -> Result<TcpStream> {
        let stream = self.tcp_socket(server.address.ip())?.connect(server.address).await;
        stream.with_context(|| format!("TCP from {} to {}", self.name, server.address))
    }

    /// Sends a datagram of this length, and waits for ever for its echo.
    pub async fn ask(&self, to: SocketAddr, length: usize) -> Result<()> {
        let any =
            if to.is_ipv4() { IpAddr::from(Ipv4Addr::UNSPECIFIED) } else { Ipv6Addr::UNSPECIFIED.into() };
        let socket = self.udp_socket((any, 0).into())?;
        socket.connect(to).await?;
        socket.send(&vec![7; length]).await?;
        ensure!(socket.recv(&mut vec![0; length]).await? == length, "the echo is cut short");
        Ok(())
    }

    pub(super) fn tcp_socket(&self, like: IpAddr) -> Result<TcpSocket> {
        self.namespace.enter(if like.is_ipv4() { TcpSocket::new_v4 } else { TcpSocket::new_v6 })
    }
}

/// Sends a byte over a connection to a [`Server`], and waits for it to come back.
pub async fn echo(stream: &mut TcpStream) -> Result<()> {
    stream.write_u8(7).await?;
    timeout(PATIENCE, stream.read_u8()).await.context("an open connection has stopped")??;
    Ok(())
}

/// An attempt to open something.
#[derive(Clone, Copy)]
pub enum Probe<'p> {
    /// A connection.
    Tcp(&'p Guest, &'p Server),
    /// A datagram. One that must not pass needs a server that no other datagram goes to.
    Udp(&'p Guest, &'p Server),
}

impl Probe<'_> {
    fn title(self) -> String {
        match self {
            Self::Tcp(from, to) => format!("TCP from {} to {}", from.name, to.address),
            Self::Udp(from, to) => format!("UDP from {} to {}", from.name, to.address),
        }
    }

    async fn is_answered(self) -> Result<()> {
        match self {
            Self::Tcp(from, to) => echo(&mut from.connect(to).await?).await,
            Self::Udp(from, to) => from.ask(to.address, 16).await,
        }
    }

    /// Ends if it gets through.
    async fn arrives(self) -> Result<String> {
        match self {
            Self::Tcp(from, to) => drop(from.connect(to).await?),
            Self::Udp(from, to) => {
                let before = to.datagrams();
                while to.datagrams() == before {
                    timeout(GRACE / 2, from.ask(to.address, 16)).await.unwrap_or(Ok(()))?;
                }
            }
        }
        Ok(self.title())
    }

    /// Fails unless all of `open` are answered, and none of `shut`, which is not empty, gets through meanwhile.
    pub async fn check(open: &[Self], shut: &[Self]) -> Result<()> {
        let answered = open.iter().map(async |probe| {
            let attempt = || async { timeout(ONE_TRY, probe.is_answered()).await.context("no answer")? };
            eventually_within(&probe.title(), PATIENCE, attempt).await
        });
        let all = async {
            try_join_all(answered).await?;
            sleep(GRACE).await;
            Ok(())
        };
        tokio::select! {
            outcome = all => outcome,
            (leak, ..) = select_all(shut.iter().map(|probe| Box::pin(probe.arrives()))) => bail!("{} gets through", leak?),
        }
    }
}
