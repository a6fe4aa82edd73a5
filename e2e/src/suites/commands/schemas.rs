//! Gateway API's CRDs in the input, and the metadata of any kind, against the real API server.

use std::{collections::BTreeSet, fmt::Write};

use anyhow::{Result, ensure};

use super::{answer, items, text};
use crate::{
    rig::{Cluster, Upstream, eventually, write_file},
    tools::{Tool, gateway_crds},
};

const ROUTE: &str = "gateway.networking.k8s.io/v1 HTTPRoute";
const GATEWAY: &str = "gateway.networking.k8s.io/v1 Gateway";
const WEB: &str = "name: web, protocol: HTTP, port: 80";

/// The type, the rest of the object, and whether it is good.
fn cases() -> Vec<(&'static str, String, bool)> {
    let named = |spec: &str| format!("metadata: {{name: x}}, spec: {{{spec}}}");
    let rule = |rule: &str, is_good| (ROUTE, named(&format!("rules: [{{{rule}}}]")), is_good);
    let path = |path: &str, is_good| rule(&format!("matches: [{{path: {{{path}}}}}]"), is_good);
    let listeners =
        |all: &str, is_good| (GATEWAY, named(&format!("gatewayClassName: c, listeners: [{all}]")), is_good);
    let redirect = "filters: [{type: RequestRedirect, requestRedirect: {scheme: https}}]";
    vec![
        path("value: /a", true),
        path("value: a", false),
        path("value: /a//b", false),
        path("type: Exact, value: /a/..", false),
        path("type: RegularExpression, value: 'a//.*'", true),
        path("type: Prefix, value: /a", false),
        rule(redirect, true),
        rule(&format!("{redirect}, backendRefs: [{{name: s, port: 80}}]"), false),
        rule("filters: [{type: URLRewrite}]", false),
        rule("backendRefs: [{name: s}]", false),
        rule("backendRefs: [{name: s, group: example.com, kind: Bucket}]", true),
        rule("backendRefs: [{name: s, port: 80, weight: -1}]", false),
        rule("backendRef: [{name: s, port: 80}]", false),
        rule("timeouts: {request: 10s, backendRequest: 2s}", true),
        rule("timeouts: {request: 1s, backendRequest: 2s}", false),
        rule("matches: [{headers: [{name: a, value: b}, {name: a, value: c}]}]", false),
        (ROUTE, named("hostnames: [Shop.example.com]"), false),
        (ROUTE, named("parentRefs: [{name: g}, {name: g}]"), false),
        (ROUTE, named("parentRefs: [{name: g, sectionName: a}, {name: g, sectionName: b}]"), true),
        ("gateway.networking.k8s.io/v1alpha1 HTTPRoute", named(""), false),
        listeners(&format!("{{{WEB}}}"), true),
        listeners("", false),
        listeners(&format!("{{{WEB}}}, {{name: two, protocol: HTTP, port: 80}}"), false),
        listeners(&format!("{{{WEB}, tls: {{certificateRefs: [{{name: s}}]}}}}"), false),
        listeners("{name: db, protocol: TCP, port: 5432, hostname: db.example.com}", false),
        ("v1 Namespace", "metadata: {name: Bad_Name}".into(), false),
        ("v1 Namespace", "metadata: {name: a.b}".into(), false),
        ("v1 ConfigMap", "metadata: {name: a.b, annotations: {Example.com/a: b c}}".into(), true),
        ("v1 ConfigMap", "metadata: {name: x, labels: {a: b c}}".into(), false),
        ("v1 ConfigMap", "metadata: {name: x, label: {a: b}}".into(), false),
        ("v1 Secret", "metadata: {name: x, annotations: {a: 1}}".into(), false),
        ("kubeovn.io/v1 Vpc", r#"metadata: {name: 'a"b'}"#.into(), false),
    ]
}

pub async fn check_refuses_what_the_api_server_refuses() -> Result<()> {
    let (cluster, crds) =
        (Cluster::builder().upstream(Upstream::KubeOvn).start().await?, gateway_crds(Tool::GatewayApi)?);
    cluster.apply_path(&crds).await?;
    eventually("the CRDs are served", || cluster.kubectl(&["get", "httproutes,gateways"])).await?;
    let (mut all, mut refused) = (String::new(), BTreeSet::new());
    for (at, (type_, rest, is_good)) in cases().into_iter().enumerate() {
        let manifest = format!(
            "{{apiVersion: {}, {}}}",
            type_.replace(' ', ", kind: "),
            rest.replace("name: x", &format!("name: x{at}"))
        );
        let file = write_file("case.yaml", &manifest)?;
        let verdict = cluster.kubectl(&["create", "--dry-run=server", "-f", &file.to_string_lossy()]).await;
        ensure!(verdict.is_ok() == is_good, "the API server on {manifest}: {verdict:?}");
        refused.extend((!is_good).then_some(at as u64 + 1));
        writeln!(all, "--- {manifest}")?;
    }
    let report =
        answer(&cluster, "check", &[crds.as_os_str(), write_file("all.yaml", &all)?.as_os_str()]).await?;
    let of_schemas = items(&report["findings"]).iter().filter(|it| text(&it["reason"]) != "ParentNotFound");
    let lines: BTreeSet<_> = of_schemas.filter_map(|it| it["line"].as_u64()).collect();
    ensure!(lines == refused, "check differs on lines {:?}: {:#}", &lines ^ &refused, report["findings"]);
    ensure!(!report.to_string().contains("RuleNotEvaluated"), "{report:#}");
    Ok(())
}
