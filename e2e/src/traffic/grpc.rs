//! A real gRPC call. Envoy's authorization service is used only because its stubs are at hand.

use std::{net::SocketAddr, sync::Arc};

use anyhow::Result;
use envoy_types::pb::{
    envoy::service::auth::v3::{
        CheckRequest, CheckResponse,
        authorization_client::AuthorizationClient,
        authorization_server::{Authorization, AuthorizationServer},
    },
    google::rpc,
};
use tokio::net::TcpListener;
use tonic::{
    Request, Response, Status,
    transport::{Endpoint, Server, server::TcpIncoming},
};

struct Named(Arc<str>);

#[tonic::async_trait]
impl Authorization for Named {
    async fn check(&self, _: Request<CheckRequest>) -> Result<Response<CheckResponse>, Status> {
        let status = rpc::Status { message: self.0.to_string(), ..Default::default() };
        Ok(Response::new(CheckResponse { status: Some(status), ..Default::default() }))
    }
}

/// Answers every call with `name`, over HTTP/2 only.
pub async fn serve(listener: TcpListener, name: Arc<str>) -> Result<()> {
    Ok(Server::builder()
        .serve_with_incoming(AuthorizationServer::new(Named(name)), TcpIncoming::from(listener))
        .await?)
}

/// Makes one call, and returns the name of the backend that answered.
pub async fn call(address: SocketAddr, host: &str) -> Result<String> {
    let endpoint = Endpoint::try_from(format!("http://{address}"))?.origin(format!("http://{host}").parse()?);
    let response = AuthorizationClient::new(endpoint.connect().await?).check(CheckRequest::default()).await?;
    Ok(response.into_inner().status.unwrap_or_default().message)
}
