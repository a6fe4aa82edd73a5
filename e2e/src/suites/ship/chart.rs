//! The Helm chart, beside the Kustomize install and on a real API server.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use serde_json::Value;
use tokio::process::Command;

use crate::rig::{
    self, Cluster, Operator, Process, argocd::schemaless_crd, eventually, process::output, repo,
};

async fn rendered(program: &str, words: &str) -> Result<BTreeMap<String, Value>> {
    let text = output(Command::new(program).args(words.split(' ')).current_dir(repo(""))).await?;
    let objects: Vec<Value> = serde_saphyr::from_multiple(&text)?;
    Ok(objects
        .into_iter()
        .map(|it| (format!("{} {}", it["kind"], it["metadata"]["name"]).replace('"', ""), it))
        .collect())
}

async fn template(values: &str) -> Result<BTreeMap<String, Value>> {
    rendered(
        "helm",
        &format!("template marline config/chart --namespace=marline-system --kube-version=1.32.0{values}"),
    )
    .await
}

pub async fn renders_what_kustomize_does() -> Result<()> {
    let mut kustomized = rendered("kustomize", "build config/slice-writer").await?;
    // Helm makes the namespace itself.
    kustomized.remove("Namespace marline-system");
    let mut templated = template(" --set=writeEndpointSlices=true").await?;
    ensure!(templated.keys().eq(kustomized.keys()), "{:?}\n{:?}", templated.keys(), kustomized.keys());
    for (name, object) in &mut templated {
        let annotations = object.pointer_mut("/metadata/annotations").and_then(Value::as_object_mut);
        let is_kept =
            annotations.and_then(|it| it.remove("helm.sh/resource-policy")).is_some_and(|it| it == "keep");
        ensure!(is_kept == name.starts_with("CustomResourceDefinition"), "{name}: kept is {is_kept}");
        ensure!(
            *object == kustomized[name],
            "{name} differs: {:#?}",
            json_patch::diff(&kustomized[name], object)
        );
    }
    let chart: Value = serde_saphyr::from_str(&std::fs::read_to_string(repo("config/chart/Chart.yaml"))?)?;
    ensure!(
        chart["version"] == env!("CARGO_PKG_VERSION") && chart["appVersion"] == chart["version"],
        "{chart}"
    );

    for (controllers, roles) in [
        ("peering", "marline marline-peering"),
        ("listeners,priority", "marline marline-gateway marline-listeners marline-priority"),
    ] {
        let objects = template(&format!(" --set=controllers={{{controllers}}}")).await?;
        let bound: Vec<_> = objects.keys().filter_map(|it| it.strip_prefix("ClusterRoleBinding ")).collect();
        ensure!(bound.join(" ") == roles, "{controllers} gets {bound:?}");
        ensure!(objects["Deployment marline"].to_string().contains(&format!("--controllers={controllers}")));
        ensure!(objects.contains_key("MutatingWebhookConfiguration marline") == (controllers == "peering"));
    }
    for (values, complaint) in [
        ("controllers={peering,dns}", "controllers"),
        ("replica=3", "replica"),
        ("controllers={peering},fleet.enabled=true", "fleet needs the listeners controller"),
        ("gatewayAPI=false,gatewayClass.enabled=true", "gatewayClass needs the rights"),
    ] {
        let refusal = template(&format!(" --set={values}")).await.err().map(|it| format!("{it:#}"));
        ensure!(
            refusal
                .as_ref()
                .is_some_and(|it| it.split("Error: ").last().is_some_and(|it| it.contains(complaint))),
            "{values}: {refusal:?}"
        );
    }
    Ok(())
}

pub async fn every_option_installs_in_any_namespace() -> Result<()> {
    let cluster = Cluster::builder().without_crds().start().await?;
    cluster.install_gateway_api().await?;
    for kind in ["ServiceMonitor", "PodMonitor", "PrometheusRule"] {
        cluster.apply_object(&schemaless_crd("monitoring.coreos.com/v1", kind)).await?;
    }
    let helm = async |words: &str| {
        let mut command = Command::new("helm");
        command.env("KUBECONFIG", cluster.kubeconfig()).env("HOME", rig::folder()).current_dir(repo(""));
        output(command.args(words.split(' ')).arg("--namespace=network")).await
    };
    let all = ["fleet", "gatewayClass", "serviceMonitor", "alerts", "dashboard", "networkPolicies"]
        .map(|it| format!("{it}.enabled=true"))
        .join(",");
    helm(&format!("install marline config/chart --create-namespace --set={all},networkPolicies.monitoringNamespace=watch")).await?;
    ensure!(
        !helm("get manifest marline").await?.contains("marline-system"),
        "something is left in the default namespace"
    );
    ensure!(
        cluster
            .kubectl(&["get", "netpol", "-n=network", "-o=yaml"])
            .await?
            .matches("metadata.name: watch")
            .count()
            == 2
    );

    // This cluster has no nodes, so the operator runs beside it, with the rights that the chart gave.
    let mut run = std::process::Command::new(Operator::binary()?);
    run.args(["run", "--namespace=network"])
        .env("KUBECONFIG", cluster.kubeconfig_as("network", "marline").await?);
    let _operator = Process::spawn("marline", run)?;
    cluster.kubectl(&["wait", "gatewayclass/marline", "--for=condition=Accepted"]).await?;
    eventually("the fleet has Envoys", || cluster.kubectl(&["get", "deployment/public", "-n=network"]))
        .await?;

    let uid = || cluster.kubectl(&["get", "envoyfleet/public", "-n=network", "-o=jsonpath={.metadata.uid}"]);
    let (before, aged) = (
        uid().await?,
        r#"-p=[{"op":"remove","path":"/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties/siblings"}]"#,
    );
    cluster.kubectl(&["patch", "crd/vpcpeerings.marline.dev", "--type=json", aged]).await?;
    let scale = "upgrade marline config/chart --reuse-values --set=fleet.spec.envoys.replicas=3";
    let refusal = helm(scale).await.map_err(|it| format!("{it:#}"));
    ensure!(refusal.as_ref().is_err_and(|it| it.contains("would skip the change")), "{refusal:?}");
    helm("upgrade marline config/chart --reuse-values").await?;
    helm(scale).await?;
    ensure!(uid().await? == before, "the upgrade replaced the fleet");
    ensure!(
        cluster
            .kubectl(&["get", "envoyfleet/public", "-n=network", "-o=jsonpath={.spec.envoys.replicas}"])
            .await?
            == "3"
    );
    ensure!(
        cluster.kubectl(&["get", "crd/vpcpeerings.marline.dev", "-o=json"]).await?.contains(r#""siblings""#),
        "the CRD was not updated"
    );

    cluster.allow_denials();
    helm("uninstall marline").await?;
    let left =
        cluster.kubectl(&["get", "crds,clusterroles,envoyfleets,gatewayclasses", "-A", "-o=name"]).await?;
    let left: Vec<_> = left.lines().filter(|it| it.contains("marline")).collect();
    ensure!(
        left.len() == marline_api::crds().len() && left.iter().all(|it| it.starts_with("customresource")),
        "{left:?}"
    );
    Ok(())
}
