//! Tenants of one Gateway: what they cannot reach, and what their mistakes cannot break.

use anyhow::{Context, Result, ensure};
use serde_json::json;

use super::world::{FROM_ALL, NOTHING, SERVED, World, at, https, same, signed, to};
use crate::rig::{self, Envoy, eventually};

const GATEWAY: &str = "namespace: edge, name: front, sectionName: plain";
const UUID: &str = "/users/[0-9a-fA-F]{8}-[0-9a-fA-F]{4}-[1-5][0-9a-fA-F]{3}-[89abAB][0-9a-fA-F]{3}-[0-9a-fA-F]{12}(/[a-z]{1,64})?";
const SHOP: (&str, &str) = ("http://www.shop.test", "shop");

pub async fn a_tenant_reaches_and_harms_only_its_own() -> Result<()> {
    let mut world = World::with_gateway_api().await?;
    world.tenant("shop", &["*.shop.test"]).await?;
    world.tenant("guest", &[]).await?;
    world.certificate("edge", "good", &["good.test"]).await?;
    let mut mismatched = world.ca.issue(&["bad.test"])?;
    mismatched.key = world.ca.issue(&["bad.test"])?.key;
    world.cluster.apply_object(&mismatched.secret("edge", "bad")).await?;
    let listeners = [
        "name: plain, protocol: HTTP, port: 80".into(),
        https("good", "good.test", "name: good"),
        https("bad", "bad.test", "name: bad"),
        https("borrowed", "secure.shop.test", "namespace: shop, name: tls"),
    ];
    world.gateway("edge/front", "own", &listeners.map(|it| format!("{it}, {FROM_ALL}"))).await?;
    let envoy = world.enter("edge", "front").await?;
    world.route("shop/site", "namespace: edge, name: front", "", &[to("shop")]).await?;
    world
        .is(
            "Gateway edge/front",
            &[
                "bad: ResolvedRefs=False InvalidCertificateRef",
                "bad: Programmed=False",
                "good: Programmed=True",
            ],
        )
        .await?;
    world.answers(&[SHOP, ("https://good.test", "shop"), ("https://bad.test", NOTHING)]).await?;

    a_backend_needs_a_grant(&world).await?;
    a_secret_needs_a_grant(&world).await?;
    bad_values_fail_closed(&world).await?;
    odd_values_are_text(&world).await?;
    a_missing_backend_keeps_its_share(&world).await?;
    each_request_is_its_routes(&world, &envoy).await?;
    let rejections = envoy.admin("/stats?filter=update_rejected").await?;
    ensure!(!rejections.is_empty() && rejections.lines().all(|it| it.ends_with(": 0")), "{rejections}");
    Ok(())
}

async fn grant(world: &World, from: &str, namespace: &str, kind: &str, name: &str) -> Result<()> {
    let spec = format!(
        "from: [{{group: gateway.networking.k8s.io, kind: {from}, namespace: {namespace}}}], \
         to: [{{group: '', kind: {kind}, name: {name}}}]"
    );
    world.put("ReferenceGrant shop/lend", &spec).await
}

async fn a_backend_needs_a_grant(world: &World) -> Result<()> {
    const ROUTE: &str = "HTTPRoute guest/borrow";
    world.route("guest/borrow", GATEWAY, "borrow.test", &[to("shop, namespace: shop")]).await?;
    let is_shut = async || {
        world.is(ROUTE, &["Accepted=True", "ResolvedRefs=False RefNotPermitted"]).await?;
        world.answers(&[("http://borrow.test", "500"), SHOP]).await
    };
    let open = async || {
        grant(world, "HTTPRoute", "guest", "Service", "shop").await?;
        world.is(ROUTE, SERVED).await?;
        world.answers(&[("http://borrow.test", "shop")]).await
    };
    is_shut().await?;
    for (from, namespace, kind, name) in [
        ("GRPCRoute", "guest", "Service", "shop"),
        ("HTTPRoute", "edge", "Service", "shop"),
        ("HTTPRoute", "guest", "Secret", "shop"),
        ("HTTPRoute", "guest", "Service", "other"),
    ] {
        open().await?;
        grant(world, from, namespace, kind, name).await?;
        is_shut()
            .await
            .with_context(|| format!("with a grant from {from} in {namespace} to {kind} {name}"))?;
    }
    open().await?;
    world.remove("ReferenceGrant shop/lend").await?;
    is_shut().await
}

async fn a_secret_needs_a_grant(world: &World) -> Result<()> {
    let is_shut = async || {
        world.is("Gateway edge/front", &["borrowed: ResolvedRefs=False RefNotPermitted"]).await?;
        world.answers(&[("https://secure.shop.test", NOTHING), ("https://good.test", "shop")]).await
    };
    is_shut().await?;
    grant(world, "Gateway", "edge", "Secret", "tls").await?;
    world.answers(&[("https://secure.shop.test", "shop")]).await?;
    // The last good certificate outlives its Secret, but must not outlive its grant.
    world.remove("ReferenceGrant shop/lend").await?;
    is_shut().await
}

async fn bad_values_fail_closed(world: &World) -> Result<()> {
    let header = |name: &str, value: &str| {
        let filter = json!({"type": "RequestHeaderModifier", "requestHeaderModifier": {"add": [{"name": name, "value": value}]}});
        format!("filters: [{filter}], {}", to("guest"))
    };
    for (name, rule, answer) in [
        ("unclosed", at("RegularExpression", "/(a", "guest"), "shop"),
        ("lookahead", at("RegularExpression", "/(?=a).*", "guest"), "shop"),
        ("huge", at("RegularExpression", "/((a{100}){100}){100}|/", "guest"), "shop"),
        ("line-break", header("x-note", "a\r\nx-admin: yes"), "500"),
        ("host", header("host", "www.shop.test"), "500"),
    ] {
        world.route(&format!("guest/{name}"), GATEWAY, &format!("{name}.test"), &[rule]).await?;
        world.is(&format!("HTTPRoute guest/{name}"), &["Accepted=False UnsupportedValue"]).await?;
        // A rule that cannot match leaves its requests to the route without hostnames.
        world.answers(&[(&format!("http://{name}.test"), answer), SHOP]).await?;
    }
    let rules = [at("RegularExpression", "/(a", "guest"), at("RegularExpression", UUID, "guest")];
    world.route("guest/mixed", GATEWAY, "mixed.test", &rules).await?;
    world.is("HTTPRoute guest/mixed", &[SERVED, &["PartiallyInvalid=True"]].concat()).await?;
    let user = "http://mixed.test/users/123e4567-e89b-42d3-a456-426614174000";
    world
        .answers(&[
            (user, "guest"),
            (&format!("{user}/orders?page=2"), "guest"),
            (&format!("{user}0"), "shop"),
        ])
        .await
}

async fn odd_values_are_text(world: &World) -> Result<()> {
    const ODD: &str = "100% of %DOWNSTREAM_REMOTE_ADDRESS% and %NO_SUCH(thing)% %%";
    const PATH: &str = "/a%20b/%25PROTOCOL%25/%C3%A9";
    let filters = |path| {
        json!([
            {"type": "RequestHeaderModifier", "requestHeaderModifier": {"set": [{"name": "x-note", "value": ODD}]}},
            {"type": "URLRewrite", "urlRewrite": {"path": path}},
        ])
    };
    let rules = [
        format!(
            "filters: {}, {}",
            filters(json!({"type": "ReplaceFullPath", "replaceFullPath": PATH})),
            at("Exact", "/whole", "guest")
        ),
        format!(
            "filters: {}, {}",
            filters(json!({"type": "ReplacePrefixMatch", "replacePrefixMatch": PATH})),
            at("PathPrefix", "/prefix", "guest")
        ),
        format!("{}, {}", signed(ODD), to("guest")),
    ];
    world.route("guest/odd", GATEWAY, "odd.test", &rules).await?;
    world.is("HTTPRoute guest/odd", SERVED).await?;
    world.answers(&[("http://odd.test", "guest")]).await?;
    for (path, rest) in [("/whole?a=1", "?a=1"), ("/prefix/more", "/more")] {
        let reply = world.get("odd.test", path).await?;
        same(&["seen-x-note", "seen-target"].map(|it| reply.header(it)), &[ODD, &format!("{PATH}{rest}")])?;
    }
    same(world.get("odd.test", "/").await?.header("x-rule"), ODD)
}

async fn a_missing_backend_keeps_its_share(world: &World) -> Result<()> {
    let rule = "backendRefs: [{name: guest, port: 80, weight: 3}, {name: gone, port: 80, weight: 1}]";
    world.route("guest/split", GATEWAY, "split.test", &[rule]).await?;
    world.is("HTTPRoute guest/split", &["Accepted=True", "ResolvedRefs=False BackendNotFound"]).await?;
    world.answers(&[("http://split.test", "guest")]).await?;
    let (mut connection, mut failed) = (world.tcp(80).await?.http().await?, 0);
    for _ in 0..400 {
        match &*connection.get("split.test", "/").await?.summary() {
            "500" => failed += 1,
            other => same(other, "guest")?,
        }
    }
    // Six standard deviations to either side of a quarter.
    ensure!((48..=152).contains(&failed), "{failed} of 400 got a 500");
    Ok(())
}

/// Envoy has one virtual host for both, which can name only one namespace.
async fn each_request_is_its_routes(world: &World, envoy: &Envoy) -> Result<()> {
    for tenant in ["shop", "guest"] {
        let rule = at("PathPrefix", &format!("/{tenant}"), tenant);
        world.route(&format!("{tenant}/of-{tenant}"), GATEWAY, "common.test", &[rule]).await?;
        world.is(&format!("HTTPRoute {tenant}/of-{tenant}"), SERVED).await?;
    }
    for tenant in ["shop", "guest"] {
        let (path, name) = (format!("/{tenant}"), format!("of-{tenant}"));
        world.answers_now(&[(&format!("http://common.test{path}"), tenant)]).await?;
        let line = eventually("the request is logged", || async {
            envoy.access_log()?.into_iter().find(|line| line["path"] == *path).context("it is not")
        })
        .await?;
        same(&["kind", "namespace", "name"].map(|key| line[key].clone()), &["HTTPRoute", tenant, &name])?;

        let metrics = rig::http::get(("127.0.0.1", 10901), "/metrics").await?;
        let of_route = |line: &&str| {
            line.starts_with("envoy_marline_requests_total{") && line.contains(&format!("name=\"{name}\""))
        };
        let counts: Vec<_> = metrics.lines().filter(of_route).collect();
        ensure!(
            matches!(counts[..], [only] if only.contains(&format!("resource_namespace=\"{tenant}\""))),
            "{counts:?}"
        );
    }
    Ok(())
}
