//! Real traffic, without pause: over the settled link, to the settled listeners, and where there is no consent.

use std::{
    net::{Ipv4Addr, SocketAddr},
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
    time::Duration,
};

use anyhow::{Result, ensure};
use rustls::ClientConfig;
use tokio::{sync::Mutex, task::JoinSet, time::sleep};

use super::{Breach, Findings};
use crate::{
    rig::{Guest, Ovn},
    traffic::{self, Authority, Connection},
};

const PAUSE: Duration = Duration::from_millis(100);
/// The stand-in rewrites a router whole, and Open vSwitch may be short of CPU, so a link may lose this many
/// rounds of five datagrams in a row. The witness sees the shortest gap in what marline wrote.
const LOST_ROUNDS: usize = 5;

/// They run until this is dropped.
pub struct Probes {
    tasks: JoinSet<()>,
    findings: Findings,
    passed: Arc<AtomicUsize>,
}

impl Probes {
    pub async fn start(ovn: &Ovn, authority: &Authority, findings: &Findings) -> Result<Self> {
        let hub = guest(ovn, "hub-front", 0).await?;
        let spoke = guest(ovn, "spoke-apps", 1).await?;
        let lab = guest(ovn, "lab-apps", 3).await?;
        spoke.reaches(&hub, "10.0.0.2").await?;

        let mut probes = Self { tasks: JoinSet::new(), findings: findings.clone(), passed: Arc::default() };
        probes.repeat(Breach::LinkFailed, (hub, spoke.clone()), |(hub, spoke)| async move {
            crosses(&spoke, &hub, "10.0.0.2").await?;
            crosses(&hub, &spoke, "10.1.0.2").await
        });
        probes.repeat(Breach::PacketWithoutConsent, (lab, spoke), |(lab, spoke)| async move {
            lab.is_blocked_from(&spoke, "10.1.0.2").await
        });
        probes.repeat(Breach::ListenerFailed, authority.client(None)?, |tls| async move {
            let reply = secure(tls).await?.http().await?.get("shop.test", "/").await?;
            ensure!(reply.summary() == "shop", "HTTPS gave {}", reply.summary());
            echoes(&mut traffic::connect(envoy(5000)).await?).await?;
            ensure!(traffic::datagram(envoy(5000), "ping").await? == "shop ping");
            Ok(())
        });
        probes.repeat(Breach::ListenerFailed, (), |()| async {
            let reply = traffic::connect(envoy(10080)).await?.http().await?.get("gateway.test", "/").await?;
            ensure!(reply.summary() == "shop", "the HTTPRoute gave {}", reply.summary());
            echoes(&mut traffic::connect(envoy(5003)).await?).await
        });
        for port in [5000, 5003] {
            let kept = Arc::new(Mutex::new(traffic::connect(envoy(port)).await?));
            probes.repeat(Breach::ConnectionClosed, kept, |kept| async move {
                echoes(&mut *kept.lock().await).await
            });
        }
        Ok(probes)
    }

    pub fn passed(&self) -> usize {
        self.passed.load(Ordering::Relaxed)
    }

    fn repeat<T: Clone + Send + 'static, F: Future<Output = Result<()>> + Send + 'static>(
        &mut self,
        breach: Breach,
        with: T,
        probe: fn(T) -> F,
    ) {
        let (findings, passed) = (self.findings.clone(), self.passed.clone());
        self.tasks.spawn(async move {
            loop {
                match probe(with.clone()).await {
                    Ok(()) => drop(passed.fetch_add(1, Ordering::Relaxed)),
                    Err(error) => findings.add(breach, format!("{error:#}")),
                }
                sleep(PAUSE).await;
            }
        });
    }
}

/// Envoy's own port, since asking for the Service would need the API server.
pub fn envoy(port: u16) -> SocketAddr {
    (Ipv4Addr::LOCALHOST, port).into()
}

pub async fn secure(tls: ClientConfig) -> Result<Connection> {
    traffic::connect(envoy(10443)).await?.tls(tls, "shop.test").await
}

async fn echoes(connection: &mut Connection) -> Result<()> {
    ensure!(connection.say("ping").await? == "shop ping");
    Ok(())
}

/// A guest on 10.`network`.0.0/27, which routes everything to its gateway.
async fn guest(ovn: &Ovn, subnet: &str, network: u8) -> Result<Arc<Guest>> {
    let guest = ovn.guest(&format!("g-{subnet}"), subnet, &[&format!("10.{network}.0.2/27")]).await?;
    guest.add_route("default", Some(&format!("10.{network}.0.1"))).await?;
    Ok(Arc::new(guest))
}

async fn crosses(from: &Guest, to: &Guest, address: &str) -> Result<()> {
    for _ in 0..=LOST_ROUNDS {
        if from.delivers(None, to, address).await? {
            return Ok(());
        }
    }
    anyhow::bail!("nothing from {} arrives at {address}", from.name())
}
