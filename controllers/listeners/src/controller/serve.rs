//! Every replica serves xDS once it has planned everything, and tells the leader what its Envoys answer.

use std::{
    convert::Infallible,
    future::pending,
    net::{SocketAddr, UdpSocket},
    sync::Arc,
    time::Duration,
};

use futures::FutureExt;
use jiff::Timestamp;
use marline_kit::{
    Key, Leadership, Runtime,
    certs::{Authority, Role, SharedAuthority},
};
use marline_xds::{Gate, Identity, Port, REPLICA_NAME, ReplicaIdentity, SERVER_NAME};
use tokio::{
    net::TcpListener,
    sync::watch::{self, Receiver, Sender},
    time::{sleep, timeout},
};

use super::{Shared, Term, certificates::Certificates, program::Work, watches::catch_up_with};

/// How long an Envoy waits for this replica to catch up, before it is sent to try another.
const CATCH_UP: Duration = Duration::from_secs(5);
const REDIAL: Duration = Duration::from_millis(500);

/// Where both ends' certificates come from.
#[derive(Clone)]
pub struct Issuer {
    pub authority: SharedAuthority,
    pub lifetime: Duration,
}

pub fn spawn(
    runtime: &Runtime,
    listener: TcpListener,
    shared: Arc<Shared>,
    certificates: Certificates,
    issuer: Issuer,
) {
    let leader = listener.local_addr().map(|bound| runtime.advertise(reachable(bound)));
    let (port, leadership) =
        (Port::new(listener).with_gate(gate(shared.clone(), certificates)), runtime.leadership());
    runtime.spawn("xds", async move {
        let ((servers, server), (replicas, replica)) = (watch::channel(None), watch::channel(None));
        let Ok(leader) = leader.inspect_err(|error| tracing::error!(%error, "the xDS port has no address"))
        else {
            return;
        };
        tokio::select! {
            () = renew(issuer, servers, replicas) => {}
            never = serve(&port, &shared, server) => match never {},
            never = count_terms(&shared, &leadership) => match never {},
            never = report(&shared, leader, replica) => match never {},
            never = relay(&shared) => match never {},
        }
    });
}

/// For a port that is bound on every interface, the address by which this pod reaches the API server.
fn reachable(bound: SocketAddr) -> SocketAddr {
    let own = || {
        let server: std::net::IpAddr = std::env::var("KUBERNETES_SERVICE_HOST").ok()?.parse().ok()?;
        let socket = UdpSocket::bind((if server.is_ipv4() { "0.0.0.0" } else { "::" }, 0)).ok()?;
        // This picks a route, and sends nothing.
        socket.connect((server, 443)).ok()?;
        Some(socket.local_addr().ok()?.ip())
    };
    SocketAddr::new(bound.ip().is_unspecified().then(own).flatten().unwrap_or(bound.ip()), bound.port())
}

async fn serve(port: &Port, shared: &Shared, identity: Receiver<Option<Identity>>) -> Infallible {
    let mut term = shared.term.subscribe();
    tokio::select! {
        _ = async { term.wait_for(|term| term.serves).await.is_ok() } => {}
        never = port.turn_away() => match never {},
    }
    port.serve(&shared.xds, identity).await
}

/// Whatever another replica sent came from the API server. So this one is no older once it has seen and planned
/// all that the API server has now.
fn gate(shared: Arc<Shared>, certificates: Certificates) -> Gate {
    let state = Arc::new((shared, certificates));
    Arc::new(move || {
        let state = state.clone();
        let catch_up = async move {
            let (Shared { observed, .. }, Certificates { secrets, config_maps }) = (&*state.0, &state.1);
            tokio::join!(
                observed.fleets.catch_up(),
                observed.sets.catch_up(),
                observed.services.catch_up(),
                observed.slices.catch_up(),
                observed.namespaces.catch_up(),
                observed.ledgers.catch_up(),
                catch_up_with(&observed.gateway),
                secrets.catch_up(),
                config_maps.catch_up(),
            );
            state.0.flush().await;
        };
        timeout(CATCH_UP, catch_up).map(|has| has.is_ok()).boxed()
    })
}

async fn count_terms(shared: &Shared, leadership: &Leadership) -> Infallible {
    loop {
        leadership.acquired().await;
        shared.to_program.add(Work::Everything);
        leadership.lost().await;
        shared.term.send_modify(|term| *term = Term { number: term.number + 1, leads_since: None, ..*term });
        shared.to_program.add(Work::Everything);
    }
}

async fn report(
    shared: &Shared,
    mut leader: Receiver<Option<SocketAddr>>,
    identity: Receiver<Option<ReplicaIdentity>>,
) -> Infallible {
    loop {
        let address = *leader.borrow_and_update();
        let dial = async {
            let Some(address) = address else { return pending().await };
            for failures in 1_u32.. {
                let identity = identity.borrow().clone();
                if let Some(identity) = identity {
                    let error = shared.xds.report_to(address, identity).await;
                    // The first few are those of a leader that is on its way out.
                    if failures % 40 == 0 {
                        tracing::warn!(%address, %error, "cannot reach the leader's xDS port, so statuses leave out this replica's Envoys");
                    }
                }
                sleep(REDIAL).await;
            }
        };
        tokio::select! {
            () = dial => {}
            Ok(()) = leader.changed() => {}
        }
    }
}

/// Passes the Envoys' answers on to the statuses.
async fn relay(shared: &Shared) -> Infallible {
    loop {
        for (fleet, fragments) in shared.xds.news().await {
            let fleet = Key::namespaced(fleet.namespace(), fleet.name());
            shared.publish(&shared.planner.read().await.concerned_with(&fleet, &fragments));
        }
    }
}

/// Keeps the replica's own certificates current. They are never stored.
async fn renew(
    mut issuer: Issuer,
    servers: Sender<Option<Identity>>,
    replicas: Sender<Option<ReplicaIdentity>>,
) {
    loop {
        let authority = issuer.authority.borrow_and_update().clone();
        match authority.map(|authority| identities(&authority, issuer.lifetime)) {
            Some(Ok((server, replica))) => {
                servers.send_replace(Some(server));
                replicas.send_replace(Some(replica));
            }
            Some(Err(error)) => return tracing::error!(%error, "cannot issue the xDS server's certificate"),
            None => {}
        }
        if let Ok(Err(_)) = timeout(issuer.lifetime / 2, issuer.authority.changed()).await {
            return;
        }
    }
}

fn identities(
    authority: &Authority,
    lifetime: Duration,
) -> Result<(Identity, ReplicaIdentity), Box<dyn std::error::Error>> {
    let server =
        authority.issue(Role::Server, SERVER_NAME, &[SERVER_NAME.into()], Timestamp::now(), lifetime)?;
    let replica = authority.issue(Role::Client, REPLICA_NAME, &[], Timestamp::now(), lifetime)?;
    let ca = authority.certificate().as_bytes();
    Ok((
        Identity::from_pem(server.certificate.as_bytes(), server.key.as_bytes(), ca)?,
        ReplicaIdentity::from_pem(replica.certificate.as_bytes(), replica.key.as_bytes(), ca)?,
    ))
}
