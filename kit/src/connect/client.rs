//! kube's client, over our own connections.
//!
//! kube's support for proxies leaves out a pod's credentials, fails on lists in `NO_PROXY` that kubectl takes,
//! and matches them by other rules.

use hyper::{Request, Response, StatusCode};
use hyper_timeout::TimeoutConnector;
use hyper_util::{
    client::legacy,
    rt::{TokioExecutor, TokioTimer},
};
use kube::{
    Client, Config,
    client::{Body, ConfigExt, retry::RetryPolicy},
};
use tower::{BoxError, ServiceBuilder, retry::Policy};

use crate::dial::{Dialer, Proxy};

/// Marks a request whose caller must hear of a 429, and waits before it asks again.
#[derive(Clone, Copy)]
pub struct WaitsByItself;

pub fn build(config: &Config, proxy: Option<Proxy>) -> kube::Result<Client> {
    let dialer = Dialer::new(proxy, config.root_cert.as_deref().unwrap_or_default());
    let dialer = dialer.map_err(|error| kube::Error::Service(error.into()))?;
    let mut connector = TimeoutConnector::new(config.rustls_https_connector_with_connector(dialer)?);
    connector.set_connect_timeout(config.connect_timeout);
    connector.set_write_timeout(config.write_timeout);
    let http = legacy::Builder::new(TokioExecutor::new()).pool_timer(TokioTimer::new()).build(connector);
    let service = ServiceBuilder::new()
        .layer(config.base_uri_layer())
        .retry(Retries(RetryPolicy::server_retry()))
        .option_layer(config.auth_layer()?)
        .layer(config.extra_headers_layer()?)
        .map_err(BoxError::from)
        .service::<legacy::Client<_, Body>>(http);
    Ok(Client::new(service, &config.default_namespace))
}

/// kube's retries of 429, 503 and 504, but for [`WaitsByItself`].
#[derive(Clone)]
struct Retries(RetryPolicy);

impl<B> Policy<Request<Body>, Response<B>, BoxError> for Retries {
    type Future = tokio::time::Sleep;

    fn retry(
        &mut self,
        request: &mut Request<Body>,
        outcome: &mut Result<Response<B>, BoxError>,
    ) -> Option<Self::Future> {
        let is_throttled =
            outcome.as_ref().is_ok_and(|reply| reply.status() == StatusCode::TOO_MANY_REQUESTS);
        if is_throttled && request.extensions().get::<WaitsByItself>().is_some() {
            return None;
        }
        self.0.retry(request, outcome)
    }

    fn clone_request(&mut self, request: &Request<Body>) -> Option<Request<Body>> {
        Policy::<_, Response<B>, _>::clone_request(&mut self.0, request)
    }
}
