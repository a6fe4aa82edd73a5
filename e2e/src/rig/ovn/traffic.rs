//! Real packets between guests.

use std::{
    io::ErrorKind,
    net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr},
    time::Duration,
};

use anyhow::{Context, Result, bail, ensure};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::UdpSocket,
    time::timeout,
};

use super::Guest;
use crate::rig::eventually;

const TRANSFER_BYTES: usize = 200_000;

/// What became of a ping.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ping {
    /// A reply came.
    Answered,
    /// Requests left the guest, and no reply came within a second.
    Lost,
    /// The guest has no route, so this says nothing about the network.
    NoRoute,
}

impl Guest {
    /// Waits until `address`, which `server` holds, answers a ping, then makes a [`Guest::transfer`].
    pub async fn reaches(&self, server: &Guest, address: &str) -> Result<()> {
        eventually(&format!("{} pings {address}", self.name), || async {
            let outcome = self.ping(address).await?;
            ensure!(outcome == Ping::Answered, "{outcome:?}");
            Ok(())
        })
        .await?;
        self.transfer(server, address).await
    }

    /// Fails if a datagram for `address` arrives at `server`, whether or not a reply could return, or if
    /// this guest has no route to send it by. Takes half a second.
    pub async fn is_blocked_from(&self, server: &Guest, address: &str) -> Result<()> {
        ensure!(!self.delivers(None, server, address).await?, "{} gets through to {address}", self.name);
        Ok(())
    }

    /// Pings for up to a second.
    pub async fn ping(&self, address: &str) -> Result<Ping> {
        self.run_ping(&[address]).await
    }

    /// [`Guest::ping`] from one of this guest's addresses.
    pub async fn ping_from(&self, source: &str, address: &str) -> Result<Ping> {
        self.run_ping(&["-I", source, address]).await
    }

    async fn run_ping(&self, args: &[&str]) -> Result<Ping> {
        let mut ping = self.namespace.command("ping");
        let output = ping.env("LC_ALL", "C").args(["-n", "-c1", "-i0.2", "-w1"]).args(args).output().await?;
        let complaint = String::from_utf8_lossy(&output.stderr);
        match output.status.code() {
            Some(0) => Ok(Ping::Answered),
            _ if complaint.contains("Network is unreachable") => Ok(Ping::NoRoute),
            Some(1) if !output.stdout.is_empty() => Ok(Ping::Lost),
            _ => bail!("ping {} in {}: {complaint}", args.join(" "), self.name),
        }
    }

    /// Whether any of five datagrams for `address` arrives at `server`. Having no route is an error.
    pub async fn delivers(&self, source: Option<&str>, server: &Guest, address: &str) -> Result<bool> {
        let address: IpAddr = address.parse()?;
        let any = if address.is_ipv4() {
            IpAddr::from(Ipv4Addr::UNSPECIFIED)
        } else {
            Ipv6Addr::UNSPECIFIED.into()
        };
        let sender = self.udp_socket((source.map_or(Ok(any), str::parse)?, 0).into())?;
        let receiver = server.udp_socket((address, 0).into())?;
        for _ in 0..5 {
            match sender.send_to(b"hello", receiver.local_addr()?).await {
                Err(error) if error.kind() == ErrorKind::NetworkUnreachable => {
                    bail!("{} has no route to {address}; give it one to test the network", self.name)
                }
                sent => sent?,
            };
            if let Ok(received) = timeout(Duration::from_millis(100), receiver.recv(&mut [0; 8])).await {
                return Ok(received? > 0);
            }
        }
        Ok(false)
    }

    /// Sends 200 kB over TCP to `address`, which `server` holds, and has it sent back intact.
    pub async fn transfer(&self, server: &Guest, address: &str) -> Result<()> {
        let address = SocketAddr::new(address.parse()?, 0);
        let listener = server.tcp_socket(address.ip())?;
        listener.bind(address).with_context(|| format!("{} does not hold {}", server.name, address.ip()))?;
        let listener = listener.listen(1)?;
        let client = self.tcp_socket(address.ip())?;
        let sent: Vec<u8> = (0..=250).cycle().take(TRANSFER_BYTES).collect();

        let serve = async {
            let (mut stream, _) = listener.accept().await?;
            let mut bytes = Vec::new();
            stream.read_to_end(&mut bytes).await?;
            stream.write_all(&bytes).await
        };
        let ask = async {
            let mut stream = client.connect(listener.local_addr()?).await?;
            stream.write_all(&sent).await?;
            stream.shutdown().await?;
            let mut bytes = Vec::new();
            stream.read_to_end(&mut bytes).await.map(|_| bytes)
        };
        let what = || format!("TCP from {} to {}", self.name, address.ip());
        let exchange = timeout(Duration::from_secs(30), async { tokio::try_join!(serve, ask) });
        let ((), returned) = exchange.await.with_context(what)?.with_context(what)?;
        ensure!(returned == sent, "{}: {} bytes came back, and not as sent", what(), returned.len());
        Ok(())
    }

    pub(super) fn udp_socket(&self, address: SocketAddr) -> Result<UdpSocket> {
        let socket = self.namespace.enter(|| std::net::UdpSocket::bind(address));
        let socket = socket.with_context(|| format!("{} does not hold {address}", self.name))?;
        socket.set_nonblocking(true)?;
        Ok(UdpSocket::from_std(socket)?)
    }
}
