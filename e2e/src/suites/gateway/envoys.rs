//! A Gateway with Envoys of its own: what its owner may choose about them, and what not.

use anyhow::{Result, ensure};
use k8s_openapi::api::core::v1::Service;
use kube::api::{Patch, PatchParams};
use serde_json::{Value, json};

use super::world::{SERVED, World, at, https, same, to};
use crate::rig::eventually;

const CLASS: &str =
    "envoys: {image: 'example.test/envoy:class'}, maxReplicas: 3, allowedMetadataPrefixes: [team.example]";
const PROFILE: &str = "parametersRef: {group: marline.dev, kind: EnvoyProfile, name: own}";
const ADDRESS: &str = "198.51.100.7";
const TOKEN: &str = "/.well-known/acme-challenge/token";
const MADE: &str = "deployments,services,pdb,secrets";

pub async fn are_made_as_the_class_allows_and_removed() -> Result<()> {
    let mut world = World::with_gateway_api().await?;
    world.put("EnvoyProfile edge/class", CLASS).await?;
    world.tenant("shop", &[]).await?;
    world.backend("shop", "solver").await?;
    let before = list(&world, MADE).await?;

    world.put("EnvoyProfile shop/own", "envoys: {replicas: 3}, traffic: {tlsShards: 4}").await?;
    apply(&world, "site", "labels: {tier: front, team.example/name: shop}").await?;
    let envoy = world.enter("shop", "site").await?;
    the_address_is_asked_for_and_not_taken(&world).await?;
    serves_before_and_after_its_certificate(&world).await?;
    ensure!(envoy.admin("/listeners").await?.contains("envoy://"), "there is no shard");
    the_owner_cannot_choose_what_runs(&world).await?;

    world.apply_service("shop", "marline-taken", "ports: [{port: 9}]").await?;
    let foreign = get(&world, "service/marline-taken").await?;
    apply(&world, "taken", "").await?;
    world.is("Gateway shop/taken", &["Programmed=False FieldContested"]).await?;
    same(&*list(&world, "deployments").await?, "deployment.apps/marline-site\n")?;
    world.remove("Gateway shop/taken").await?;

    world.remove("Gateway shop/site").await?;
    world.delete("Secret", "shop/tls").await?;
    eventually("all that marline made is gone", || async {
        same(&list(&world, MADE).await?.replace("service/marline-taken\n", ""), &before)
    })
    .await?;
    same(&get(&world, "service/marline-taken").await?, &foreign)
}

async fn apply(world: &World, name: &str, infrastructure: &str) -> Result<()> {
    let any = "name: any, protocol: HTTPS, port: 443, tls: {certificateRefs: [{name: tls}]}";
    let named = https("named", "named.shop.test", "name: tls");
    let spec = format!(
        "gatewayClassName: own, addresses: [{{value: {ADDRESS}}}], infrastructure: {{{PROFILE}, {infrastructure}}}, \
         listeners: [{{name: plain, protocol: HTTP, port: 80}}, {{{any}}}, {{{named}}}]"
    );
    world.put(&format!("Gateway shop/{name}"), &spec).await
}

async fn the_address_is_asked_for_and_not_taken(world: &World) -> Result<()> {
    let spec = get(world, "service/marline-site").await?["spec"].take();
    same(&[&spec["loadBalancerIP"], &spec["externalIPs"]], &[&json!(ADDRESS), &Value::Null])?;
    world.is("Gateway shop/site", &["plain: Programmed=True", "Programmed=False Address"]).await?;
    let status = Patch::Merge(json!({"status": {"loadBalancer": {"ingress": [{"ip": ADDRESS}]}}}));
    let services = world.cluster.namespaced::<Service>("shop");
    services.patch_status("marline-site", &PatchParams::default(), &status).await?;
    let gateway = world.is("Gateway shop/site", &["Programmed=True"]).await?;
    same(&gateway.data["status"]["addresses"][0]["value"], ADDRESS)
}

/// With cert-manager's HTTP-01 solver beside a redirect, and then through the shards.
async fn serves_before_and_after_its_certificate(world: &World) -> Result<()> {
    let redirect = "filters: [{type: RequestRedirect, requestRedirect: {scheme: https, statusCode: 301}}]";
    world.route("shop/redirect", "name: site, sectionName: plain", "www.shop.test", &[redirect]).await?;
    world
        .route("shop/solver", "name: site, port: 80", "www.shop.test", &[at("Exact", TOKEN, "solver")])
        .await?;
    world.route("shop/any", "name: site, sectionName: any", "", &[to("shop")]).await?;
    world.route("shop/named", "name: site, sectionName: named", "", &[to("solver")]).await?;
    world
        .is(
            "Gateway shop/site",
            &["any: ResolvedRefs=False InvalidCertificateRef", "marline.dev/Served=False"],
        )
        .await?;
    let token = format!("http://www.shop.test{TOKEN}");
    world.answers(&[(&token, "solver"), ("http://www.shop.test/a", "301 https://www.shop.test/a")]).await?;

    world.certificate("shop", "tls", &["*.shop.test", "elsewhere.test"]).await?;
    world.is("Gateway shop/site", &[SERVED, &["marline.dev/Served=True"]].concat()).await?;
    world
        .answers(&[
            ("https://www.shop.test", "shop"),
            ("https://elsewhere.test", "shop"),
            ("https://named.shop.test", "solver"),
        ])
        .await?;
    let mut connection = world.tls(443, "www.shop.test").await?.http().await?;
    same(&connection.get("named.shop.test", "/").await?.summary(), "421")
}

async fn the_owner_cannot_choose_what_runs(world: &World) -> Result<()> {
    let spec = get(world, "deployment/marline-site").await?["spec"].take();
    let (pod, labels) = (&spec["template"]["spec"], &spec["template"]["metadata"]["labels"]);
    same(&spec["replicas"], &3)?;
    same(
        &[&pod["initContainers"][1]["image"], &labels["team.example/name"]],
        &["example.test/envoy:class", "shop"].map(Value::from).each_ref(),
    )?;

    let is_refused_for = async |cause: &str| {
        eventually(&format!("the Gateway is refused for {cause}"), || async {
            let gateway = world.is("Gateway shop/site", &["Accepted=False InvalidParameters"]).await?;
            ensure!(gateway.data["status"].to_string().contains(cause), "{}", gateway.data["status"]);
            Ok(())
        })
        .await?;
        same(&get(world, "deployment/marline-site").await?["spec"], &spec)
    };
    for (profile, cause) in [
        ("envoys: {image: 'example.test/envoy:mine'}", "envoys.image"),
        ("envoys: {nodeSelector: {pool: control}}", "envoys.nodeSelector"),
        ("envoys: {podAnnotations: {sidecar.example/inject: 'true'}}", "envoys.podAnnotations"),
        ("traffic: {tracing: {endpoint: '127.0.0.1:4317'}}", "traffic.tracing"),
        ("backendCIDRs: [10.0.0.0/8]", "backendCIDRs"),
        ("allowedMetadataPrefixes: [sidecar.example]", "spec.allowedMetadataPrefixes"),
        ("envoys: {replicas: 4}", "more replicas"),
    ] {
        world.put("EnvoyProfile shop/own", profile).await?;
        is_refused_for(cause).await?;
    }
    for (field, key) in [
        ("labels", "marline.dev/envoys"),
        ("labels", "mesh.example/join"),
        ("annotations", "sidecar.example/inject"),
    ] {
        apply(world, "site", &format!("{field}: {{{key}: other}}")).await?;
        // Only now, or the Gateway would for a moment ask for something that can be made.
        world.is("Gateway shop/site", &["Accepted=False"]).await?;
        world.put("EnvoyProfile shop/own", "envoys: {replicas: 2}").await?;
        is_refused_for(key).await?;
    }
    world.answers(&[("https://www.shop.test", "shop")]).await
}

async fn get(world: &World, what: &str) -> Result<Value> {
    Ok(serde_json::from_str(&world.cluster.kubectl(&["get", "-n=shop", "-o=json", what]).await?)?)
}

async fn list(world: &World, kinds: &str) -> Result<String> {
    world.cluster.kubectl(&["get", "-n=shop", "-o=name", kinds]).await
}
