//! xDS follows the Lease: only the leader serves, and only once it has planned everything.

use std::{convert::Infallible, sync::Arc, time::Duration};

use jiff::Timestamp;
use marline_kit::{
    Key, Leadership,
    certs::{Authority, Role, SharedAuthority},
};
use marline_xds::{Identity, Port, SERVER_NAME};
use tokio::{sync::watch, time::timeout};

use super::{Shared, Term};
use crate::plan::Change;

/// Where both ends' certificates come from.
#[derive(Clone)]
pub struct Issuer {
    pub authority: SharedAuthority,
    pub lifetime: Duration,
}

pub async fn run(port: Port, shared: Arc<Shared>, leadership: Leadership, issuer: Issuer) {
    let (identities, identity) = watch::channel(None);
    let terms = async {
        loop {
            tokio::select! {
                () = leadership.acquired() => {}
                never = port.turn_away() => match never {},
            }
            tokio::select! {
                () = leadership.lost() => {}
                never = lead(&port, &shared, identity.clone()) => match never {},
            }
            shared.term.send_modify(|term| *term = Term { number: term.number + 1, planned_at: None });
            shared.to_program.add(Change::Everything);
        }
    };
    tokio::select! {
        () = terms => {}
        () = renew(issuer, identities) => {}
        never = relay(&shared) => match never {},
    }
}

async fn lead(port: &Port, shared: &Shared, identity: watch::Receiver<Option<Identity>>) -> Infallible {
    let mut term = shared.term.subscribe();
    tokio::select! {
        _ = async { term.wait_for(|term| term.planned_at.is_some()).await.is_ok() } => {}
        never = port.turn_away() => match never {},
    }
    port.serve(&shared.xds, identity).await
}

/// Passes the Envoys' answers on to the statuses.
async fn relay(shared: &Shared) -> Infallible {
    loop {
        for (fleet, sites) in shared.xds.news().await {
            let fleet = Key::namespaced(fleet.namespace(), fleet.name());
            shared.publish(&shared.planner.read().await.concerned_with(&fleet, &sites));
        }
    }
}

/// Keeps the server's own certificate current. It is never stored.
async fn renew(mut issuer: Issuer, identities: watch::Sender<Option<Identity>>) {
    loop {
        let authority = issuer.authority.borrow_and_update().clone();
        match authority.map(|authority| identity(&authority, issuer.lifetime)) {
            Some(Ok(identity)) => drop(identities.send_replace(Some(identity))),
            Some(Err(error)) => return tracing::error!(%error, "cannot issue the xDS server's certificate"),
            None => {}
        }
        if let Ok(Err(_)) = timeout(issuer.lifetime / 2, issuer.authority.changed()).await {
            return;
        }
    }
}

fn identity(authority: &Authority, lifetime: Duration) -> Result<Identity, Box<dyn std::error::Error>> {
    let own =
        authority.issue(Role::Server, SERVER_NAME, &[SERVER_NAME.into()], Timestamp::now(), lifetime)?;
    Ok(Identity::from_pem(
        own.certificate.as_bytes(),
        own.key.as_bytes(),
        authority.certificate().as_bytes(),
    )?)
}
