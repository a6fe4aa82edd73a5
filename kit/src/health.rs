//! `/healthz`, `/readyz` and `/metrics`.

use std::fmt::Write;

use axum::{
    Router,
    http::{StatusCode, header::CONTENT_TYPE},
    response::IntoResponse,
    routing::get,
};
use prometheus::{Registry, TEXT_FORMAT, TextEncoder};
use tokio::net::TcpListener;

use crate::Runtime;

/// Serves the three paths. Call it after every watch has been started, or `/readyz` may answer too soon.
pub fn serve(runtime: &Runtime, listener: TcpListener, registry: Registry) {
    let checked = runtime.clone();
    let routes = Router::new()
        .route("/healthz", get(async || "ok\n"))
        .route("/readyz", get(async move || readiness(&checked)))
        .route("/metrics", get(async move || metrics(&registry)));
    runtime.spawn("health", async {
        let _ = axum::serve(listener, routes).await;
    });
}

fn readiness(runtime: &Runtime) -> (StatusCode, String) {
    let waiting = runtime.unready().into_iter().fold(String::new(), |mut lines, what| {
        let _ = writeln!(lines, "waiting until {what}");
        lines
    });
    if waiting.is_empty() {
        (StatusCode::OK, "ok\n".into())
    } else {
        (StatusCode::SERVICE_UNAVAILABLE, waiting)
    }
}

fn metrics(registry: &Registry) -> impl IntoResponse + use<> {
    let text = TextEncoder::new().encode_to_string(&registry.gather());
    text.map(|text| ([(CONTENT_TYPE, TEXT_FORMAT)], text))
        .map_err(|error| (StatusCode::INTERNAL_SERVER_ERROR, error.to_string()))
}
