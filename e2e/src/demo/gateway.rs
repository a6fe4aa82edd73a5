//! The Gateway API step: a Gateway with an Envoy of its own, and an HTTPRoute with two rules.

use anyhow::Result;
use k8s_openapi::api::core::v1::Service;
use kube::api::{Patch, PatchParams};
use serde_json::json;

use super::listeners::expect;
use crate::{
    rig::{Cluster, Envoy, Operator, eventually, gateway, repo},
    traffic::{self, Backend, Fleet},
};

const TENANT: &str = "blog";
const HOST: &str = "blog.example.com";

/// The sample is served for as long as the Envoy is kept.
pub async fn show(cluster: &Cluster, operator: &Operator) -> Result<Envoy> {
    println!(
        "\n== Gateway API: config/gateway/sample.yaml gives a tenant Envoys of its own, and routes a site"
    );
    cluster.apply_path(&repo("config/gateway/sample.yaml")).await?;

    // What the tenant's pods, a kubelet and a cloud would supply.
    cluster.apply_object(&Backend::slice(TENANT, "blog", &[&Backend::start("blog").await?])).await?;
    let fleet = Fleet::of_gateway(cluster, TENANT, "web").await?;
    let envoy = fleet.start_envoy(operator.xds_address()).await?;
    let address = Patch::Merge(json!({"status": {"loadBalancer": {"ingress": [{"ip": "198.51.100.7"}]}}}));
    cluster
        .namespaced::<Service>(TENANT)
        .patch_status("marline-web", &PatchParams::default(), &address)
        .await?;

    for (kind, name) in [("Gateway", "web"), ("HTTPRoute", "blog")] {
        let api = cluster.gateway_api(kind, Some(TENANT));
        eventually(&format!("the {kind} is programmed"), || async {
            gateway::has(&api.get(name).await?, &["Programmed=True"])
        })
        .await?;
    }
    print!("{}", cluster.kubectl(&["get", "gateways,httproutes,services", "-n", TENANT]).await?);
    for (path, expected) in [("/about", "blog".into()), ("/rss", format!("301 http://{HOST}/feed.xml"))] {
        let get = || async {
            Ok(traffic::connect(fleet.tcp(80).await?).await?.http().await?.get(HOST, path).await?.summary())
        };
        expect(&format!("GET http://{HOST}{path}"), &expected, get).await?;
    }
    Ok(envoy)
}
