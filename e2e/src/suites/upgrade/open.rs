//! Connections from before the upgrade. Envoy drains those of a listener that this build configures otherwise,
//! and nothing else may end one.

use anyhow::{Error, Result};

use super::claims::{Claims, answers, echoes};
use crate::traffic::{Connection, Http};

const MODIFIED: &str = "listener_manager.listener_modified";

pub struct Open<'a> {
    claims: &'a Claims,
    requests: Http,
    stream: Connection,
    /// How often the release had changed a listener.
    modified: u64,
}

impl<'a> Open<'a> {
    pub async fn new(claims: &'a Claims) -> Result<Self> {
        let modified = claims.envoy.stat(MODIFIED).await?;
        Ok(Self { claims, requests: claims.https().await?, stream: claims.tcp().await?, modified })
    }

    pub async fn work(&mut self) -> Result<()> {
        match answers(&mut self.requests, "shop").await {
            // A client sends such a request on a new connection, and its user sees no failure.
            Err(error) if was_never_sent(&error) => {
                self.excuse("HTTPS", error).await?;
                self.requests = self.claims.https().await?;
                answers(&mut self.requests, "shop").await?;
            }
            outcome => outcome?,
        }
        if let Err(error) = echoes(&mut self.stream, "shop").await {
            self.excuse("TCP", error).await?;
            self.stream = self.claims.tcp().await?;
            echoes(&mut self.stream, "shop").await?;
        }
        Ok(())
    }

    async fn excuse(&self, protocol: &str, error: Error) -> Result<()> {
        if self.claims.envoy.stat(MODIFIED).await? == self.modified {
            return Err(
                error.context(format!("an open {protocol} connection ended, though no listener changed"))
            );
        }
        println!("a listener changed, and Envoy drained an open {protocol} connection");
        Ok(())
    }
}

fn was_never_sent(error: &Error) -> bool {
    error.downcast_ref::<hyper::Error>().is_some_and(|error| error.is_closed() || error.is_canceled())
}
