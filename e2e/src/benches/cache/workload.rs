//! The objects that the cache is measured among.

use anyhow::Result;
use futures::{StreamExt, TryStreamExt, stream};
use http::{Request, header};
use serde_json::json;

use crate::rig::Cluster;

pub struct Workload {
    title: &'static str,
    secrets: u32,
    config_maps: u32,
    /// The data of each.
    bytes: usize,
    /// Whether each carries kubectl's copy of itself.
    applied: bool,
    pub labelled: bool,
}

impl Workload {
    pub const LARGE: Self = Self {
        title: "100 Secrets and 100 ConfigMaps of 1 MB",
        secrets: 100,
        config_maps: 100,
        bytes: 1_000_000,
        applied: false,
        labelled: false,
    };
    pub const APPLIED: Self = Self {
        title: "2,000 and 2,000 of 50 kB, with kubectl's last-applied annotation",
        secrets: 2000,
        config_maps: 2000,
        bytes: 50_000,
        applied: true,
        labelled: false,
    };
    pub const MANY: Self = Self {
        title: "20,000 and 20,000 small ones, with four labels each",
        secrets: 20_000,
        config_maps: 20_000,
        bytes: 30,
        ..Self::LARGE
    };
    pub const FLOOD: Self = Self {
        title: "500 Secrets of 1 MB, all with the tracking label",
        secrets: 500,
        config_maps: 0,
        labelled: true,
        ..Self::LARGE
    };

    pub fn objects(&self) -> u32 {
        self.secrets + self.config_maps
    }

    pub async fn create(&self, cluster: &Cluster) -> Result<()> {
        println!("{}", self.title);
        cluster.apply("apiVersion: v1\nkind: Namespace\nmetadata: {name: tenant-workloads}").await?;
        let creations = stream::iter(0..self.objects()).map(|index| async move {
            cluster.client().request_text(self.request(index)?).await?;
            anyhow::Ok(())
        });
        creations.buffer_unordered(if self.bytes < 1000 { 32 } else { 4 }).try_collect().await
    }

    fn request(&self, index: u32) -> Result<Request<Vec<u8>>> {
        // "eHh4" is "xxx" in base64.
        let (kind, value) = if index < self.secrets {
            ("Secret", "eHh4".repeat(self.bytes / 3))
        } else {
            ("ConfigMap", "x".repeat(self.bytes))
        };
        let name = format!("storefront-credentials-{index:05}");
        let mut labels = json!({
            "app.kubernetes.io/name": "storefront",
            "app.kubernetes.io/instance": name,
            "app.kubernetes.io/version": "1.24.3",
            "app.kubernetes.io/managed-by": "Helm",
        });
        if self.labelled {
            labels["tracked-by.marline.dev/marline"] = json!("true");
        }
        let metadata = json!({ "name": name, "labels": labels });
        let mut object =
            json!({ "apiVersion": "v1", "kind": kind, "metadata": metadata, "data": { "value": value } });
        if self.applied {
            object["metadata"]["annotations"] =
                json!({ "kubectl.kubernetes.io/last-applied-configuration": object.to_string() });
        }
        let path = format!("/api/v1/namespaces/tenant-workloads/{}s", kind.to_lowercase());
        let request = Request::post(path).header(header::CONTENT_TYPE, "application/json");
        Ok(request.body(serde_json::to_vec(&object)?)?)
    }
}
