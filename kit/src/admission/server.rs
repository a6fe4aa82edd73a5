//! An HTTPS server that issues and renews its own certificate.

use std::{sync::Arc, time::Duration};

use axum::{Router, extract::DefaultBodyLimit};
use hyper_util::{
    rt::{TokioIo, TokioTimer},
    service::TowerToHyperService,
};
use jiff::Timestamp;
use tokio::{
    net::{TcpListener, TcpStream},
    time::{sleep, timeout},
};
use tokio_rustls::TlsAcceptor;
use tracing::{debug, warn};

use crate::{
    Runtime,
    certs::{Authority, CertError, Role, SharedAuthority},
};

const LIFETIME: Duration = Duration::from_hours(72);
const RENEW: Duration = Duration::from_hours(24);
const HANDSHAKE: Duration = Duration::from_secs(10);
/// Longer than the 90 s for which the API server keeps an idle connection, so that it closes first.
const IDLE: Duration = Duration::from_mins(2);
/// The review of an update carries the object twice, and an object may have 3 MiB.
const BODY_LIMIT: usize = 8 << 20;

/// Serves `routes` on every replica, with a certificate for `names`.
pub fn serve(
    runtime: &Runtime,
    listener: TcpListener,
    mut authority: SharedAuthority,
    names: Vec<String>,
    routes: Router,
) {
    let routes = routes.layer(DefaultBodyLimit::max(BODY_LIMIT));
    runtime.spawn("admission", async move {
        loop {
            let current = authority.borrow_and_update().clone();
            let tls = current.and_then(|authority| {
                acceptor(&authority, &names).inspect_err(|error| warn!(%error, "no webhook certificate")).ok()
            });
            tokio::select! {
                Ok(()) = authority.changed() => {}
                () = sleep(RENEW) => {}
                () = accept(&listener, tls, &routes) => {}
            }
        }
    });
}

fn acceptor(authority: &Arc<Authority>, names: &[String]) -> Result<TlsAcceptor, CertError> {
    Ok(authority.issue(Role::Server, "webhook", names, Timestamp::now(), LIFETIME)?.server_config()?.into())
}

async fn accept(listener: &TcpListener, tls: Option<TlsAcceptor>, routes: &Router) {
    loop {
        match (listener.accept().await, &tls) {
            (Ok((stream, _)), Some(tls)) => drop(tokio::spawn(answer(stream, tls.clone(), routes.clone()))),
            // Hanging up lets the API server fail open at once.
            (Ok(_), None) => {}
            (Err(error), _) => {
                warn!(%error, "cannot accept a webhook connection");
                sleep(Duration::from_secs(1)).await;
            }
        }
    }
}

async fn answer(stream: TcpStream, tls: TlsAcceptor, routes: Router) {
    let _ = stream.set_nodelay(true);
    let Ok(Ok(stream)) = timeout(HANDSHAKE, tls.accept(stream)).await else {
        return debug!("a webhook client did not complete the TLS handshake");
    };
    let mut http = hyper::server::conn::http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(IDLE);
    if let Err(error) = http.serve_connection(TokioIo::new(stream), TowerToHyperService::new(routes)).await {
        debug!(%error, "a webhook connection ended");
    }
}
