//! Argo CD's real application controller and repo server, with Redis. Its API server and UI are not needed.

use std::{path::Path, process::Command};

use anyhow::Result;
use serde_json::{Value, json};
use tokio::net::TcpStream;

use super::{Cluster, Process, RUN, repo};

mod application;
mod repository;

pub use application::Application;
pub use repository::Repository;

/// The user that Argo CD runs as.
pub const USER: &str = "system:serviceaccount:argocd:argocd";
const NAMESPACE: &str = "argocd";

const INSTALL: &str = "
apiVersion: v1
kind: Namespace
metadata: {name: argocd}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: argocd, namespace: argocd}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: argocd}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}
subjects: [{kind: ServiceAccount, name: argocd, namespace: argocd}]
---
apiVersion: v1
kind: ConfigMap
metadata: {name: argocd-cm, namespace: argocd, labels: {app.kubernetes.io/part-of: argocd}}
data: {admin.enabled: 'false'}
---
apiVersion: v1
kind: Secret
metadata: {name: argocd-secret, namespace: argocd, labels: {app.kubernetes.io/part-of: argocd}}
stringData: {server.secretkey: only-a-test}
---
apiVersion: argoproj.io/v1alpha1
kind: AppProject
metadata: {name: default, namespace: argocd}
spec:
  sourceRepos: ['*']
  destinations: [{server: '*', namespace: '*'}]
  clusterResourceWhitelist: [{group: '*', kind: '*'}]
";

/// A running Argo CD with marline's health checks. It ends when dropped.
pub struct ArgoCd {
    _processes: [Process; 3],
}

impl ArgoCd {
    /// Starts it, with `cluster` as its `https://kubernetes.default.svc`.
    pub async fn start(cluster: &Cluster) -> Result<Self> {
        for kind in ["Application", "AppProject"] {
            cluster.apply_object(&schemaless_crd("argoproj.io/v1alpha1", kind)).await?;
        }
        cluster.apply(INSTALL).await?;
        let health = repo("config/argocd/health");
        let apply = ["apply", "--server-side", "--field-manager=marline", "-k", &health.to_string_lossy()];
        cluster.kubectl(&apply).await?;

        let mut redis = Command::new("redis-server");
        redis.args(["--bind", "127.0.0.1", "--save", ""]).current_dir(RUN);
        let redis = listening("redis", redis, 6379).await?;
        let mut server = component("argocd-repo-server");
        server.args(["--address=127.0.0.1", "--disable-tls"]);
        let server = listening("argocd-repo-server", server, 8081).await?;

        let mut controller = component("argocd-application-controller");
        controller.env("KUBECONFIG", cluster.kubeconfig_as(NAMESPACE, "argocd").await?);
        controller.env("ARGOCD_FAKE_IN_CLUSTER", "true").args(["--namespace", NAMESPACE]);
        controller.args(["--repo-server=127.0.0.1:8081", "--repo-server-plaintext", "--metrics-port=8182"]);
        // Self-heal would otherwise tire, and wait up to five minutes.
        controller.arg("--self-heal-backoff-cap-seconds=2");
        // So that a failure can name the resource that is unhealthy.
        controller.arg("--persist-resource-health");
        Ok(Self { _processes: [Process::spawn("argocd-controller", controller)?, server, redis] })
    }
}

fn component(name: &str) -> Command {
    let mut command = Command::new("argocd");
    command.env("ARGOCD_BINARY_NAME", name).env("ARGOCD_GPG_ENABLED", "false");
    command.env("ARGOCD_ASK_PASS_SOCK", Path::new(RUN).join("ask-pass.sock"));
    command.envs(["HOME", "TMPDIR", "ARGOCD_PLUGINSOCKFILEPATH"].map(|name| (name, RUN)));
    command.args(["--redis=127.0.0.1:6379", "--logformat=text"]);
    command
}

async fn listening(name: &str, command: Command, port: u16) -> Result<Process> {
    let process = Process::spawn(name, command)?;
    process.wait_until("listens", || async { Ok(TcpStream::connect(("127.0.0.1", port)).await?) }).await?;
    Ok(process)
}

/// A CRD that takes anything. That is all that Argo CD needs of its own, as it validates what it reads itself.
pub fn schemaless_crd(api_version: &str, kind: &str) -> Value {
    let (group, version) = api_version.split_once('/').unwrap_or_default();
    let plural = format!("{}s", kind.to_lowercase());
    let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    json!({
        "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("{plural}.{group}")},
        "spec": {
            "group": group, "scope": "Namespaced", "names": {"kind": kind, "plural": plural},
            "versions": [{"name": version, "served": true, "storage": true, "schema": schema}],
        },
    })
}
