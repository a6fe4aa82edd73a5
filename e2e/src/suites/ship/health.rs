//! The health checks, under Argo CD's own evaluator.

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use tokio::process::Command;

use crate::rig::{process::output, repo, write_file};

fn status(generation: i64, conditions: &[(&str, &str)]) -> Value {
    let condition =
        |(type_, status)| json!({"type": type_, "status": status, "reason": "Why", "message": "the fix"});
    let conditions: Vec<_> = conditions.iter().copied().map(condition).collect();
    json!({"observedGeneration": generation, "conditions": conditions})
}

async fn evaluate(object: &Value) -> Result<String> {
    let settings = output(Command::new("kustomize").arg("build").arg(repo("config/argocd/health"))).await?;
    let mut evaluate = Command::new("argocd");
    evaluate.args(["admin", "settings", "resource-overrides", "health"]);
    evaluate.arg(write_file("object.json", object.to_string())?);
    output(evaluate.arg("--argocd-cm-path").arg(write_file("argocd-cm.yaml", settings)?)).await
}

pub async fn a_refused_service_is_degraded_even_with_an_address() -> Result<()> {
    const ERROR: &str = "LoadBalancerPortsError";
    let address = json!({"ingress": [{"ip": "192.0.2.1"}]});
    let with = |type_, status, reason| json!({"loadBalancer": address, "conditions": [{"type": type_, "status": status, "reason": reason}]});
    let table = [
        ("ClusterIP", Value::Null, "Healthy"),
        ("LoadBalancer", Value::Null, "Progressing"),
        ("LoadBalancer", json!({"loadBalancer": address}), "Healthy"),
        ("LoadBalancer", with(ERROR, "False", "Accepted"), "Healthy"),
        ("LoadBalancer", with(ERROR, "True", "PortUnavailable"), "Degraded"),
        ("LoadBalancer", with(ERROR, "True", "FleetNotFound"), "Progressing"),
        ("LoadBalancer", with("marline.dev/Served", "False", "NoEnvoys"), "Progressing"),
    ];
    for (type_, status, health) in table {
        let object = json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": "any"}, "spec": {"type": type_}, "status": status});
        let verdict = evaluate(&object).await?;
        ensure!(verdict.starts_with(&format!("STATUS: {health}\n")), "{object} gives {verdict}");
    }
    Ok(())
}

pub async fn each_kind_follows_the_status_table() -> Result<()> {
    const UNSEEN: &str = "marline has not seen this generation yet";
    let stalled = [("Ready", "False"), ("Stalled", "True")];
    let table = [
        (status(2, &[("Isolated", "False"), ("Ready", "True")]), "Healthy", "Why: the fix"),
        (status(2, &[("Ready", "False")]), "Progressing", "Why: the fix"),
        (status(2, &stalled), "Degraded", "Why: the fix"),
        (status(1, &[("Ready", "True")]), "Progressing", UNSEEN),
        (status(1, &stalled), "Progressing", UNSEEN),
        (json!({"observedGeneration": -1}), "Progressing", UNSEEN),
        (Value::Null, "Progressing", UNSEEN),
    ];
    for crd in marline_api::crds().into_iter().filter(|crd| crd.spec.names.kind != "EnvoyProfile") {
        for (status, health, message) in &table {
            let object = json!({
                "apiVersion": "marline.dev/v1alpha1", "kind": crd.spec.names.kind,
                "metadata": {"name": "any", "generation": 2}, "status": status,
            });
            let verdict = evaluate(&object).await?;
            ensure!(verdict == format!("STATUS: {health}\nMESSAGE: {message}\n"), "{object} gives {verdict}");
        }
    }
    Ok(())
}

pub async fn gateway_api_is_judged_whoever_serves_it() -> Result<()> {
    let cases: Vec<Value> = serde_saphyr::from_str(include_str!("health.yaml"))?;
    for case in &cases {
        for kind in case["kinds"].as_array().into_iter().flatten() {
            let version =
                if kind == "EnvoyProfile" { "marline.dev/v1alpha1" } else { "gateway.networking.k8s.io/v1" };
            let object = json!({
                "apiVersion": version, "kind": kind, "metadata": {"name": "any", "generation": 2},
                "spec": case["spec"], "status": case["status"],
            });
            let (verdict, health) = (evaluate(&object).await?, case["health"].as_str().unwrap_or_default());
            ensure!(verdict.starts_with(&format!("STATUS: {health}\n")), "{object} gives {verdict}");
        }
    }
    Ok(())
}
