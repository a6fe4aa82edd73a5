//! Finding the cluster, and saying in one line why not.

use std::time::Duration;

use hyper::header::{HeaderValue, USER_AGENT};
use kube::{Client, Config, config::KubeConfigOptions};

use crate::{cause, certs::crypto_provider};

const DEADLINE: Duration = Duration::from_secs(10);
/// The first release whose CEL has the libraries that the CRDs use.
const OLDEST_MINOR: u32 = 31;

/// Why there is no client.
#[derive(Debug, thiserror::Error)]
pub enum ConnectError {
    /// Neither a kubeconfig nor a pod's credentials.
    #[error("no usable cluster credentials: {0}; set KUBECONFIG to a kubeconfig file, or run in a pod")]
    Credentials(String),
    /// No answer, or a refusal.
    #[error("cannot use the API server at {url}: {cause}; check that `kubectl version` reaches it")]
    Unreachable {
        /// Where it was sought.
        url: String,
        /// What happened.
        cause: String,
    },
    /// Too old a server.
    #[error("the API server runs Kubernetes {0}; 1.{OLDEST_MINOR} or later is needed")]
    TooOld(String),
}

/// Connects with the usual kubeconfig or the pod's credentials, and checks that the server answers.
pub async fn connect(user_agent: &'static str) -> Result<Client, ConnectError> {
    connect_to(None, user_agent).await
}

/// Like [`connect`], with a context of the kubeconfig other than its current one.
pub async fn connect_to(context: Option<String>, user_agent: &'static str) -> Result<Client, ConnectError> {
    // Fails only if a provider is installed already, which serves as well.
    let _ = crypto_provider().install_default();

    let options = KubeConfigOptions { context, ..KubeConfigOptions::default() };
    let mut config = match Config::from_kubeconfig(&options).await {
        Ok(config) => config,
        // A kubeconfig that was asked for by name must not give way to another cluster.
        Err(error) => Config::incluster()
            .ok()
            .filter(|_| options.context.is_none())
            .filter(|_| std::env::var_os("KUBECONFIG").is_none_or(|path| path.is_empty()))
            .ok_or_else(|| ConnectError::Credentials(first_line(&error)))?,
    };
    config.headers.push((USER_AGENT, HeaderValue::from_static(user_agent)));
    let url = config.cluster_url.to_string();
    let client = Client::try_from(config).map_err(|error| ConnectError::Credentials(cause(&error)))?;

    let version = match tokio::time::timeout(DEADLINE, client.apiserver_version()).await {
        Ok(Ok(version)) => version,
        Ok(Err(error)) => return Err(ConnectError::Unreachable { url, cause: cause(&error) }),
        Err(_) => return Err(ConnectError::Unreachable { url, cause: format!("no answer in {DEADLINE:?}") }),
    };
    // Managed clusters append a plus sign.
    match version.minor.trim_end_matches('+').parse::<u32>() {
        Ok(minor) if version.major == "1" && minor < OLDEST_MINOR => {
            Err(ConnectError::TooOld(version.git_version))
        }
        _ => Ok(client),
    }
}

/// A YAML error goes on to quote the file, which may hold a token.
fn first_line(error: &impl ToString) -> String {
    error.to_string().lines().next().unwrap_or_default().to_owned()
}
