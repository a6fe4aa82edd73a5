//! Finding the cluster, and saying in one line why not.

mod client;

use std::time::Duration;

use hyper::header::{HeaderValue, USER_AGENT};
use k8s_openapi::apimachinery::pkg::version::Info;
use kube::{
    Client, Config,
    config::{KubeConfigOptions, Kubeconfig, KubeconfigError},
};
use tokio::time::{Instant, sleep, timeout};

pub(crate) use self::client::WaitsByItself;
use crate::{cause, certs::crypto_provider, dial::Proxy};

const DEADLINE: Duration = Duration::from_secs(10);
/// How long an operator bears with a server, or a proxy before it, that answers with errors.
const PATIENCE: Duration = Duration::from_secs(15);
/// The minor version of the oldest Kubernetes that [`connect`] accepts. Older ones refuse marline's CRDs.
pub const OLDEST_MINOR: u32 = 32;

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

/// Connects with the usual kubeconfig or the pod's credentials, and checks that the server answers. It goes
/// through the kubeconfig's `proxy-url`, or else follows `HTTPS_PROXY` and `NO_PROXY` as kubectl does.
pub async fn connect(user_agent: &'static str) -> Result<Client, ConnectError> {
    reach(None, user_agent, PATIENCE).await
}

/// Like [`connect`], for a command: it takes any context of the kubeconfig, and does not wait for errors to pass.
pub async fn connect_to(context: Option<String>, user_agent: &'static str) -> Result<Client, ConnectError> {
    reach(context, user_agent, Duration::ZERO).await
}

async fn reach(
    context: Option<String>,
    user_agent: &'static str,
    patience: Duration,
) -> Result<Client, ConnectError> {
    // Fails only if a provider is installed already, which serves as well.
    let _ = crypto_provider().install_default();

    let options = KubeConfigOptions { context, ..KubeConfigOptions::default() };
    let (mut config, proxy_url) = match from_kubeconfig(&options).await {
        Ok(found) => found,
        // A kubeconfig that was asked for by name must not give way to another cluster.
        Err(error) => Config::incluster()
            .ok()
            .filter(|_| options.context.is_none())
            .filter(|_| std::env::var_os("KUBECONFIG").is_none_or(|path| path.is_empty()))
            .map(|config| (config, None))
            .ok_or_else(|| ConnectError::Credentials(first_line(&error)))?,
    };
    config.headers.push((USER_AGENT, HeaderValue::from_static(user_agent)));
    let unreachable = |cause| ConnectError::Unreachable { url: config.cluster_url.to_string(), cause };
    let proxy = match proxy_url {
        Some(url) => Proxy::parse("the kubeconfig's proxy-url", &url).map(Some),
        None => Proxy::from_environment(&config.cluster_url),
    };
    let proxy = proxy.map_err(|error| unreachable(error.to_string()))?;
    let route = proxy.as_ref().map(|proxy| format!(", through {proxy}")).unwrap_or_default();
    let client = client::build(&config, proxy).map_err(|error| ConnectError::Credentials(cause(&error)))?;

    let version = version(&client, patience).await.map_err(|cause| unreachable(cause + &route))?;
    // Managed clusters append a plus sign.
    match version.minor.trim_end_matches('+').parse::<u32>() {
        Ok(minor) if version.major == "1" && minor < OLDEST_MINOR => {
            Err(ConnectError::TooOld(version.git_version))
        }
        _ => Ok(client),
    }
}

/// The configuration, and beside it the cluster's `proxy-url`.
async fn from_kubeconfig(options: &KubeConfigOptions) -> Result<(Config, Option<String>), KubeconfigError> {
    let mut file = Kubeconfig::read()?;
    let wanted = options.context.as_ref().or(file.current_context.as_ref());
    let context = file.contexts.iter().find(|context| Some(&context.name) == wanted);
    let name = context.and_then(|named| named.context.as_ref()).map(|context| &context.cluster);
    let cluster = file.clusters.iter_mut().find(|cluster| Some(&cluster.name) == name);
    // With none, kube parses HTTPS_PROXY, and fails on a bad one even where NO_PROXY makes it moot.
    let proxy_url = cluster.and_then(|named| named.cluster.as_mut()?.proxy_url.replace("unused".into()));
    let mut config = Config::from_custom_kubeconfig(file, options).await?;
    let proxy_url = proxy_url.filter(|url| !url.is_empty());
    if let Some(told) = config.auth_info.exec.as_mut().and_then(|plugin| plugin.cluster.as_mut()) {
        told.proxy_url.clone_from(&proxy_url);
    }
    Ok((config, proxy_url))
}

async fn version(client: &Client, patience: Duration) -> Result<Info, String> {
    let until = Instant::now() + patience;
    loop {
        let (error, was_answered) = match timeout(DEADLINE, client.apiserver_version()).await {
            Ok(Ok(version)) if !version.git_version.is_empty() => return Ok(version),
            Ok(Ok(_) | Err(kube::Error::SerdeError(_))) => ("its /version is not Kubernetes'".into(), true),
            Ok(Err(error)) => (cause(&error), matches!(error, kube::Error::Api(_))),
            Err(_) => (format!("no answer in {DEADLINE:?}"), true),
        };
        if !was_answered || Instant::now() >= until {
            return Err(error);
        }
        sleep(Duration::from_secs(1)).await;
    }
}

/// A YAML error goes on to quote the file, which may hold a token.
fn first_line(error: &impl ToString) -> String {
    error.to_string().lines().next().unwrap_or_default().to_owned()
}
