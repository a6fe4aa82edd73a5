//! The shipped webhooks, pointed at an operator that runs beside the API server, and pods that pass them.

use anyhow::{Context, Result, ensure};
use k8s_openapi::api::core::v1::Pod;
use kube::{ResourceExt, api::PostParams};
use marline_api::foreign::kube_ovn::Subnet;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Cluster, Guest, Operator, Ovn, eventually, repo};

/// An entry of a workload's `routes` annotation.
#[derive(Debug, Deserialize)]
struct Route {
    dst: String,
    gw: Option<String>,
}

impl Cluster {
    /// Applies `config/webhooks/configurations.yaml` with URLs in place of the Service, and waits until the
    /// API server calls both. It needs kube-ovn's CRDs.
    pub async fn install_webhooks(&self, operator: &Operator) -> Result<()> {
        let shipped = std::fs::read_to_string(repo("config/webhooks/configurations.yaml"))?;
        for mut configuration in serde_saphyr::from_multiple::<Value>(&shipped)? {
            let client = &mut configuration["webhooks"][0]["clientConfig"];
            let path = client["service"]["path"].as_str().context("a webhook has no path")?;
            *client = json!({ "url": format!("https://{}{path}", operator.webhook_address()) });
            self.apply_object(&configuration).await?;
        }

        let dry_run = PostParams { dry_run: true, ..PostParams::default() };
        let probe = json!({ "metadata": { "name": "probe" }, "spec": { "cidrBlock": "169.254.1.0/24" } });
        let probe: Subnet = serde_json::from_value(probe)?;
        eventually("the API server calls both webhooks", || async {
            let refusal =
                self.all().create(&dry_run, &probe).await.err().context("the probe was admitted")?;
            ensure!(refusal.to_string().contains("admission webhook"), refusal);
            // The mutating one leaves no trace on a pod of no VPC, so ask the server how its call ended.
            self.namespaced("default").create(&dry_run, &pod("probe", "nowhere")?).await?;
            let metrics = self.kubectl(&["get", "--raw", "/metrics"]).await?;
            let answered = |line: &str| {
                ["webhook_request_total", "code=\"200\"", "guest-routes.marline.dev"]
                    .iter()
                    .all(|part| line.contains(part))
            };
            ensure!(metrics.lines().any(answered), "the mutating webhook has not answered");
            Ok(())
        })
        .await
    }

    /// Creates a pod on a Multus network, and returns it as it was stored. It never runs.
    pub async fn pod_on(&self, namespace: &str, name: &str, network: &str) -> Result<Pod> {
        Ok(self.namespaced(namespace).create(&PostParams::default(), &pod(name, network)?).await?)
    }

    /// Does the CNI plugin's work: creates a pod on a Subnet's network, and gives a guest on that Subnet's
    /// switch the routes in the pod's annotation, and no others.
    pub async fn pod_guest(&self, ovn: &Ovn, name: &str, subnet: &str, addresses: &[&str]) -> Result<Guest> {
        let provider = self.all::<Subnet>().get(subnet).await?.spec.provider;
        let mut parts = provider.split('.');
        let (network, namespace) =
            parts.next().zip(parts.next()).context("the Subnet has no Multus network")?;
        let pod = self.pod_on(namespace, name, network).await?;

        let guest = ovn.guest(name, subnet, addresses).await?;
        let routes = pod.annotations().get(&format!("{provider}.kubernetes.io/routes"));
        for Route { dst, gw } in serde_json::from_str::<Vec<_>>(routes.map_or("[]", String::as_str))? {
            guest.add_route(&dst, gw.as_deref()).await?;
        }
        Ok(guest)
    }
}

fn pod(name: &str, network: &str) -> Result<Pod> {
    Ok(serde_json::from_value(json!({
        "metadata": { "name": name, "annotations": { "k8s.v1.cni.cncf.io/networks": network } },
        "spec": { "containers": [{ "name": "main", "image": "none" }] },
    }))?)
}
