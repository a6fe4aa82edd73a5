//! Where findings are placed, and which environment they are of.

use std::fs;

use anyhow::{Result, ensure};
use serde_json::json;

use super::{Edit, Tree, items, text};
use crate::rig::repo;

const BASE: &str = "network/base/peerings.yaml";
const PATCH: &str = "network/overlays/prod/spoke.yaml";
const PROD: &str = "network/overlays/prod/kustomization.yaml";
const STAGING: &str = "network/overlays/staging/kustomization.yaml";
const COMPONENT: &str = "network/components/database/kustomization.yaml";
const TEMPLATE: &str = "charts/shop/templates/listeners.yaml";
const VALUES: &str = "charts/shop/values.yaml";
const PROD_VALUES: &str = "charts/shop/values-prod.yaml";
const APPS: &str = "apps/prod.yaml";

/// An edit, and the reason of the finding that must be on the edited line.
const MISTAKES: [(Edit<'_>, &str); 16] = [
    ((BASE, "subnets: [services]", "subnets: [service]"), "SubnetNotFound"),
    ((BASE, "default: Deny", "defualt: Deny"), "UnknownField"),
    ((BASE, "default: Deny", "default: a: b"), "RenderFailed"),
    ((PATCH, "subnets: [apps]", "subnets: [app]"), "SubnetNotFound"),
    ((COMPONENT, r#"ports: ["5432"]"#, r#"ports: ["543200"]"#), "InvalidValue"),
    ((STAGING, "cidrBlock: 10.9.0.0/27", "cidrBlock: 169.254.0.0/27"), "InvalidValue"),
    ((PROD, "- path: spoke.yaml", "- path: spokes.yaml"), "RenderFailed"),
    ((PROD_VALUES, "www.shop.example.com", "www.other.example.com"), "NotAllowed"),
    ((PROD_VALUES, "www.shop.example.com", "[www"), "RenderFailed"),
    ((VALUES, "name: envoy", "name: Envoy"), "InvalidValue"),
    ((VALUES, "namespace: edge", "namespce: edge"), "UnknownField"),
    ((TEMPLATE, "protocol: TCP", "protocol: TPC"), "InvalidValue"),
    ((TEMPLATE, "port: 80", "port: 81"), "BackendNotFound"),
    ((TEMPLATE, ".Values.database.port", ".Values.db.port"), "RenderFailed"),
    ((APPS, r#"value: "5432""#, r#"value: "22""#), "NotAllowed"),
    (("edge/fleet.yaml", r#"["5000-5999"]"#, r#"["5999-5000"]"#), "InvalidValue"),
];

pub async fn each_finding_is_where_a_person_would_edit() -> Result<()> {
    let mut wrong = Vec::new();
    for (edit @ (file, _, line), reason) in MISTAKES {
        let tree = Tree::with(&[edit]).await?;
        let (status, report) = tree.json("check .").await?;
        let findings = tree.findings(&report);
        let is_placed =
            findings.iter().any(|it| it.starts_with(&format!("{reason} {file} ")) && it.contains(line));
        wrong.extend((status != 1 || !is_placed).then(|| format!("{edit:?}: {findings:?}")));
    }
    ensure!(wrong.is_empty(), "{wrong:#?}");

    let tree = Tree::with(&[(
        "network/overlays/prod/forgotten.yaml",
        "",
        &fs::read_to_string(repo(super::FIXTURE).join(BASE))?,
    )])
    .await?;
    let findings = tree.findings(&tree.json("check .").await?.1);
    ensure!(
        matches!(&findings[..], [only] if only.starts_with("NotListed network/overlays/prod/forgotten.yaml")),
        "{findings:?}"
    );
    Ok(())
}

pub async fn environments_are_judged_apart() -> Result<()> {
    let tree = Tree::with(&[]).await?;
    let (status, report) = tree.json("check . --strict").await?;
    let ready = ["in-cluster", "staging"].map(|it| report["environments"][it]["ready"].clone());
    ensure!(status == 0 && report["findings"] == json!([]) && ready == [4, 2], "{report:#}");
    for (words, status, printed) in [
        ("reach . --to acme/hub --port TCP/5432 --expect none -e staging", 0, "0 connections"),
        ("reach . --to acme/hub --port TCP/5432 --expect none", 1, "[in-cluster] acme/spoke/apps"),
        ("reach . --to acme/hob --expect none", 2, "hob"),
        ("trace 10.1.0.2 10.0.0.2 . --vpc acme/spoke", 2, "choose one of in-cluster, staging"),
        ("trace 10.9.0.2 10.0.0.2 . --vpc acme/spoke -e staging", 0, "Delivered"),
        ("trace http://www.shop.example.com/ .", 0, "shop/shop:80"),
        ("graph .", 0, "in staging"),
        ("check . -e prod", 2, "use one of in-cluster, staging"),
        ("check . --set a=b", 2, "a chart that no Application names"),
        (
            "check charts/shop --values charts/shop/values-prod.yaml --set database.port=0",
            1,
            "spec.listeners[1].port",
        ),
    ] {
        let outcome = tree.run(words).await?;
        ensure!(outcome.0 == status && outcome.1.contains(printed), "{words}: {outcome:?}");
    }

    // Without Applications, each top overlay is one, and a fault of their base is told once.
    let tree = Tree::with(&[MISTAKES[1].0]).await?;
    let (_, report) = tree.json("check network").await?;
    let environments: Vec<_> = items(&report["findings"])
        .iter()
        .filter(|it| text(&it["reason"]) == "UnknownField")
        .map(|it| &it["environments"])
        .collect();
    ensure!(environments == [&json!(["network/overlays/prod", "network/overlays/staging"])], "{report:#}");
    Ok(())
}

pub async fn references_follow_a_prefix_and_a_namespace() -> Result<()> {
    let sample = |file: &str| fs::read_to_string(repo("config/samples").join(file));
    let set = sample("listener-set.yaml")?;
    let (_, set) = set.split_once("---\n").unwrap_or_default();
    let secret = "{apiVersion: v1, kind: Secret, metadata: {name: shop-tls, namespace: storefront}}\n---\n\
                  {apiVersion: cert-manager.io/v1, kind: Certificate, metadata: {name: shop, namespace: storefront}, spec: {secretName: shop-tls}}";
    let all = [
        sample("vpcs.yaml")?,
        sample("vpcpeering.yaml")?,
        sample("envoy-fleet.yaml")?,
        set.into(),
        secret.into(),
    ]
    .join("\n---\n");
    let overlay = "resources: [all.yaml]\nnamePrefix: dev-\nnamespace: dev\n";
    let tree = Tree::empty("head")?;
    tree.edit(&[("all.yaml", "", &all), ("kustomization.yaml", "", overlay)])?;
    let (status, report) = tree.json("check . --strict").await?;
    ensure!(status == 1 && report["summary"]["ready"] == 0, "{report:#}");

    Tree::copy(&repo("config/kustomize"), "head/marline").await?;
    tree.edit(&[("kustomization.yaml", "", &format!("{overlay}components: [marline]\n"))])?;
    let (status, report) = tree.json("check . --strict").await?;
    ensure!(status == 0 && report["summary"]["ready"] == 5, "{report:#}");
    Ok(())
}
