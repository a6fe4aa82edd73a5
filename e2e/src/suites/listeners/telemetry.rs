//! What the Envoys tell their operator: access logs, metrics and traces.

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use super::world::{EDGE, OPEN, SHARED_PORTS, World, https, same, stream};
use crate::{
    rig::{self, Envoy, eventually},
    traffic::{self, Receiver},
};

const METRICS: (&str, u16) = ("127.0.0.1", 10901);
const ODD_PATH: &str = "/%25RESPONSE_CODE%25";

pub async fn logs_metrics_and_traces_name_the_tenant() -> Result<()> {
    let (world, collector) = (World::without_fleet(&[]).await?, Receiver::default());
    let address = collector.listen("127.0.0.1:0", None).await?;
    let traffic = |format| {
        format!(
            "{OPEN}, traffic: {{accessLog: {{format: {format}}}, tracing: {{endpoint: '{address}', samplePercent: 100}}}}"
        )
    };
    world.apply_service(EDGE, "envoy", SHARED_PORTS).await?;
    world.apply_fleet(&traffic("JSON")).await?;
    let envoy = world.fleet.start_envoy_with(world.operator.xds_address(), &["--metrics-port=10901"]).await?;
    world.tenant("shop", &["www.shop.test"]).await?;
    let web = https("web", "www.shop.test", "shop").replace(
        "routes: [",
        &format!("routes: [{{pathPrefix: '{ODD_PATH}', backends: [{{name: shop, port: 80}}]}}, "),
    );
    let dns = format!("idleTimeout: 1s, {}", stream("dns", "UDP", 5000, "shop"));
    world.serve("shop/site.v2", &[web, stream("db", "TCP", 5000, "shop"), dns]).await?;
    let odd = format!("https://www.shop.test{ODD_PATH}?token=secret");
    world
        .answers(&[
            (&odd, "shop"),
            ("tcp://fleet:5000", "shop"),
            ("udp://fleet:5000", "shop"),
            ("http://nobody.test", "404"),
        ])
        .await?;

    let request = json!({"listener": "web", "rule": ODD_PATH, "path": ODD_PATH, "status": 200, "backend": "shop/shop:80", "flags": "-"});
    for fields in
        [request, json!({"listener": "db", "protocol": "TCP"}), json!({"listener": "dns", "protocol": "UDP"})]
    {
        let line = logged(&envoy, &fields).await?;
        same(
            &["kind", "namespace", "name", "client"].map(|key| line[key].clone()),
            &["ListenerSet", "shop", "site.v2", "127.0.0.1"],
        )?;
        ensure!(line["duration_ms"].is_number() && line["endpoint"].is_string(), "{line}");
    }
    ensure!(!envoy.process().log()?.contains("token=secret"), "a query was logged");
    collector
        .receives(&["service.name=edge/envoy", "marline.namespace=shop", "marline.name=site.v2"])
        .await?;
    metrics().await?;

    world.apply_fleet(&traffic("Text")).await?;
    eventually("a line of text is logged", || async {
        world.answers_now(&[("https://www.shop.test/text", "shop")]).await?;
        ensure!(envoy.process().log()?.contains("namespace=shop name=site.v2 listener=web rule=/ "));
        Ok(())
    })
    .await?;
    let refusal = world
        .cluster
        .refusal(&super::world::manifest(
            "EnvoyFleet",
            EDGE,
            "envoy",
            &format!("serviceName: envoy, {}", traffic("XML")),
        ))
        .await?;
    ensure!(refusal.contains("spec.traffic.accessLog.format"), refusal);
    world.answers_now(&[("https://www.shop.test", "shop")]).await
}

/// The first JSON line that has these fields.
async fn logged(envoy: &Envoy, fields: &Value) -> Result<Value> {
    eventually(&format!("{fields} is logged"), || async {
        let lines = envoy.access_log()?;
        let has_all =
            |line: &&Value| fields.as_object().into_iter().flatten().all(|(key, value)| line[key] == *value);
        lines.iter().find(has_all).cloned().with_context(|| format!("there is only {}", json!(lines)))
    })
    .await
}

async fn metrics() -> Result<()> {
    let text = rig::http::get(METRICS, "/metrics").await?;
    let wanted = [
        ("envoy_marline_requests_total{", r#"name="site.v2""#),
        ("envoy_tcp_downstream_cx_total{", r#"name="site.v2""#),
        ("envoy_udp_downstream_sess_total{", r#"name="site.v2""#),
        ("envoy_cluster_upstream_rq_total{", r#"name="shop""#),
    ];
    for (metric, name) in wanted {
        let is_it = |line: &str| {
            line.starts_with(metric) && line.contains(name) && line.contains(r#"resource_namespace="shop""#)
        };
        ensure!(
            text.lines().any(is_it),
            "no {metric}{name} in {:#?}",
            text.lines().filter(|it| it.contains("shop") && !it.contains("bucket")).collect::<Vec<_>>()
        );
    }
    for request in [
        "GET /config_dump",
        "POST /quitquitquit",
        "POST /metrics",
        "GET /metrics?format=json",
        "GET /metrics/../config_dump",
        "GET /stats",
    ] {
        let request =
            format!("{request} HTTP/1.1\r\nHost: a\r\nConnection: close\r\nContent-Length: 0\r\n\r\n");
        let answer = traffic::connect(([127, 0, 0, 1], METRICS.1).into()).await?.exchange(&request).await?;
        ensure!(answer.starts_with("HTTP/1.1 404"), "{request} got {answer}");
    }
    Ok(())
}
