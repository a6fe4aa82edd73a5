//! How the leader learns what the other replicas' Envoys answered.
//!
//! Each of them dials the leader's xDS port and sends a JSON line whenever it has news, and each second anyway.

use std::{collections::HashSet, io, net::SocketAddr, time::Duration};

use serde::{Deserialize, Serialize};
use tokio::{
    io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWriteExt, BufReader},
    net::TcpStream,
    time::timeout,
};
use tokio_rustls::TlsConnector;

use crate::{
    Cause, FleetId, Rejection, ReplicaIdentity, SERVER_NAME, Xds, model::FragmentId, resource::Version,
};

const HEARTBEAT: Duration = Duration::from_secs(1);
/// Longer than Envoy waits for a silent replica, so that its Envoys are not missed while they move.
const SILENCE: Duration = Duration::from_secs(8);
const MAX_LINE_BYTES: u64 = 64 << 20;

/// What has changed for one fleet on one replica.
#[derive(Serialize, Deserialize)]
pub(crate) struct Bulletin {
    pub fleet: String,
    pub envoys: Census,
    /// `None` withdraws an answer.
    pub answers: Vec<(FragmentId, Option<Answer>)>,
}

/// The Envoys of one fleet on one replica.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Census {
    pub connected: usize,
    pub outdated: usize,
    pub rejections: Vec<Rejection>,
}

/// What Envoys made of one version of a fragment.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Answer {
    pub version: Version,
    pub rejected: Option<Cause>,
}

impl Xds {
    /// Tells the replica at `leader` what this one's Envoys answer, until the connection fails.
    pub async fn report_to(&self, leader: SocketAddr, identity: ReplicaIdentity) -> io::Error {
        let report = async {
            let socket = timeout(SILENCE, TcpStream::connect(leader)).await??;
            socket.set_nodelay(true)?;
            let name = SERVER_NAME.try_into().map_err(io::Error::other)?;
            let mut tls = timeout(SILENCE, TlsConnector::from(identity.0).connect(name, socket)).await??;
            let inbox = self.subscribe();
            loop {
                let news = timeout(HEARTBEAT, inbox.next()).await.unwrap_or_default();
                let bulletins: Vec<_> =
                    news.iter().map(|(fleet, fragments)| self.bulletin(fleet, fragments)).collect();
                let mut line = serde_json::to_vec(&bulletins)?;
                line.push(b'\n');
                timeout(SILENCE, async { tls.write_all(&line).await.and(tls.flush().await) }).await??;
            }
        };
        let Err(error): io::Result<std::convert::Infallible> = report.await;
        error
    }

    /// Counts another replica's Envoys with ours, for as long as it reports.
    pub(crate) async fn hear(&self, replica: impl AsyncRead + Unpin) -> io::Result<()> {
        let mut heard = Heard { xds: self, id: self.next_id(), fleets: HashSet::new() };
        let mut replica = BufReader::new(replica);
        loop {
            let mut line = Vec::new();
            if timeout(SILENCE, (&mut replica).take(MAX_LINE_BYTES).read_until(b'\n', &mut line)).await?? == 0
            {
                return Ok(());
            }
            for bulletin in serde_json::from_slice::<Vec<Bulletin>>(&line)? {
                let fleet: FleetId = bulletin.fleet.parse().map_err(io::Error::other)?;
                self.tell(&fleet, |fleet| fleet.hear(heard.id, bulletin));
                heard.fleets.insert(fleet);
            }
        }
    }
}

struct Heard<'a> {
    xds: &'a Xds,
    id: u64,
    fleets: HashSet<FleetId>,
}

impl Drop for Heard<'_> {
    fn drop(&mut self) {
        for fleet in &self.fleets {
            self.xds.tell(fleet, |fleet| fleet.lose_replica(self.id));
        }
    }
}
