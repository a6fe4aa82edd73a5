//! Acting as a ServiceAccount.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use k8s_openapi::api::core::v1::ServiceAccount;
use kube::{Client, api::PostParams};
use serde_json::{Value, json};

use super::Cluster;
use crate::rig::{client, repo};

impl Cluster {
    /// A kubeconfig with a day's token of an existing ServiceAccount.
    pub async fn kubeconfig_as(&self, namespace: &str, account: &str) -> Result<PathBuf> {
        let request = json!({"spec": {"expirationSeconds": 86_400}});
        let reply: Value = self
            .namespaced::<ServiceAccount>(namespace)
            .create_subresource("token", account, &PostParams::default(), &request)
            .await
            .with_context(|| format!("asking for a token of {namespace}/{account}"))?;
        let token = reply["status"]["token"].as_str().context("the reply holds no token")?;
        self.plane.write_kubeconfig(&format!("{namespace}.{account}"), token)
    }

    /// A client with the rights of an existing ServiceAccount.
    pub async fn client_as(&self, namespace: &str, account: &str) -> Result<Client> {
        client(&self.kubeconfig_as(namespace, account).await?).await
    }

    /// The operator's kubeconfig. The first call applies `config/rbac`; a test may change the roles after it.
    pub async fn operator_kubeconfig(&self) -> Result<&Path> {
        let install = || async {
            self.apply_path(&repo("config/rbac")).await?;
            self.kubeconfig_as("marline-system", "marline").await
        };
        Ok(self.operator_kubeconfig.get_or_try_init(install).await?)
    }
}
