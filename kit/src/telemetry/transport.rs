//! The connections to a collector. The SDK exports from threads of its own, so both run on the Tokio runtime.

use std::sync::Arc;

use hyper::{Request, Response, Uri, body::Bytes};
use hyper_rustls::HttpsConnector;
use opentelemetry_http::{HttpClient, HttpError, hyper::HyperClient};
use parking_lot::Mutex;
use tokio::runtime::Handle;
use tonic::transport::{Channel, Endpoint};
use tower::ServiceExt;

use super::collector::Collector;
use crate::{cause, dial::Dialer};

/// Why the last request over HTTP failed, which the exporter reduces to "network error".
pub type LastFailure = Arc<Mutex<Option<String>>>;

pub fn grpc(collector: Collector) -> Channel {
    let Collector { url, timeout, connector, .. } = collector;
    // tonic is told of no TLS, since the connector brings it.
    let endpoint = Endpoint::from_static("http://collector").origin(url.clone());
    let connector = connector.map_request(move |_: Uri| url.clone());
    endpoint.timeout(timeout).connect_timeout(timeout).connect_with_connector_lazy(connector)
}

#[derive(Debug)]
pub struct Http {
    client: HyperClient<HttpsConnector<Dialer>>,
    runtime: Handle,
    last_failure: LastFailure,
}

impl Http {
    pub fn new(collector: Collector, last_failure: LastFailure) -> Self {
        let client = HyperClient::new(collector.connector, collector.timeout, None);
        Self { client, runtime: Handle::current(), last_failure }
    }
}

#[tonic::async_trait]
impl HttpClient for Http {
    async fn send_bytes(&self, request: Request<Bytes>) -> Result<Response<Bytes>, HttpError> {
        let client = self.client.clone();
        let outcome = self.runtime.spawn(async move { client.send_bytes(request).await }).await?;
        *self.last_failure.lock() = outcome.as_ref().err().map(|error| cause(&**error));
        outcome
    }
}
