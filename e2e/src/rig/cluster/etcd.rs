//! Reaching past the API server, to etcd.

use anyhow::{Result, ensure};
use k8s_openapi::ByteString;
use kube::{Client, Config};
use serde::Deserialize;
use serde_json::{Value, json};

use super::Cluster;
use crate::rig::eventually;

impl Cluster {
    /// Kills etcd. Its data stays.
    pub fn stop_etcd(&self) -> Result<()> {
        self.etcd.ensure_running()?;
        self.etcd.kill();
        Ok(())
    }

    /// Starts etcd again and waits until the API server has found it.
    pub async fn start_etcd(&mut self) -> Result<()> {
        self.etcd.respawn()?;
        self.wait_for_api_server().await
    }

    /// Changes a custom resource with no validation, and returns it as it was. `key` is
    /// `group/plural/namespace/name`, less the namespace if there is none.
    pub async fn edit_stored(&self, key: &str, edit: impl Fn(&mut Value)) -> Result<Value> {
        let etcd = Client::try_from(Config::new(self.plane.etcd_url().parse()?))?;
        let call = async |method: &str, body: Value| {
            let request =
                http::Request::post(format!("/v3/kv/{method}")).body(body.to_string().into_bytes())?;
            anyhow::Ok(etcd.request::<Value>(request).await?)
        };
        let path = ByteString(format!("/registry/{key}").into());
        eventually(&format!("etcd takes the edit of {key}"), || async {
            let stored = &call("range", json!({"key": path})).await?["kvs"][0];
            let before: Value = serde_json::from_slice(&ByteString::deserialize(&stored["value"])?.0)?;
            let mut after = before.clone();
            edit(&mut after);
            let unchanged = json!({"key": path, "target": "MOD", "mod_revision": stored["mod_revision"]});
            let put = json!({"request_put": {"key": path, "value": ByteString(after.to_string().into())}});
            let reply = call("txn", json!({"compare": [unchanged], "success": [put]})).await?;
            ensure!(reply["succeeded"] == true, "it changed meanwhile");
            Ok(before)
        })
        .await
    }
}
