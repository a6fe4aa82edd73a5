//! What `spec.envoys` makes, keeps and removes. The suite on kind runs the pods.

use std::time::Duration;

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use super::world::{EDGE, OPEN, World, manifest, same, stream};
use crate::rig::{eventually, stays};

const FULL: &str = "replicas: 3, image: example.test/envoy:2, resources: {limits: {memory: 2Gi, cpu: 4}}, drainTime: 5m, \
    podLabels: {tier: edge}, podAnnotations: {note: 'a: b'}, nodeSelector: {pool: edge}, priorityClassName: high, \
    tolerations: [{key: edge, operator: Exists}], imagePullSecrets: [{name: pull}], \
    affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{matchExpressions: [{key: a, operator: Exists}]}]}}}, \
    service: {type: NodePort, externalTrafficPolicy: Local, annotations: {cloud.example/kind: fast}}";

async fn get(world: &World, what: &str) -> Result<Value> {
    Ok(serde_json::from_str(&world.cluster.kubectl(&["get", "-n", EDGE, "-o=json", what]).await?)?)
}

async fn has(world: &World, what: &str, fields: &[(&str, Value)]) -> Result<()> {
    eventually(&format!("{what} has {fields:?}"), || async {
        let object = get(world, what).await?;
        fields.iter().try_for_each(|(pointer, value)| {
            same(&(pointer, object.pointer(pointer).unwrap_or(&Value::Null)), &(pointer, value))
        })
    })
    .await
}

async fn apply(world: &World, envoys: &str) -> Result<()> {
    world
        .cluster
        .apply(&manifest("EnvoyFleet", EDGE, "envoy", &format!("{OPEN}, envoys: {{{envoys}}}")))
        .await
}

pub async fn are_made_kept_and_removed() -> Result<()> {
    let world =
        World::without_fleet(&["--self-image=example.test/marline:1", "--envoy-image=example.test/envoy:1"])
            .await?;
    let kubectl = async |args: &str| world.cluster.kubectl(&args.split(' ').collect::<Vec<_>>()).await;
    let (image, drain) =
        ("/spec/template/spec/initContainers/1/image", "/spec/template/spec/containers/0/image");
    apply(&world, FULL).await?;
    let memory = "/spec/template/spec/initContainers/1/resources/limits/memory";
    has(
        &world,
        "deployment/envoy",
        &[("/spec/replicas", json!(3)), (image, json!("example.test/envoy:2")), (memory, json!("2Gi"))],
    )
    .await?;
    has(&world, "pdb/envoy", &[("/spec/maxUnavailable", json!(1))]).await?;
    kubectl("label namespace edge pod-security.kubernetes.io/enforce=restricted").await?;
    let mut pod = get(&world, "deployment/envoy").await?["spec"]["template"].take();
    (pod["apiVersion"], pod["kind"], pod["metadata"]["name"], pod["spec"]["priorityClassName"]) =
        (json!("v1"), json!("Pod"), json!("probe"), Value::Null);
    world
        .cluster
        .apply("{apiVersion: v1, kind: ServiceAccount, metadata: {namespace: edge, name: default}}")
        .await?;
    let file = crate::rig::write_file("pod.json", pod.to_string())?;
    kubectl(&format!("create -n edge --dry-run=server -f {}", file.display())).await?;

    // What others add stays, and what leaves the fleet leaves its objects.
    world.tenant("shop", &[]).await?;
    world.set("shop/site", &[stream("db", "TCP", 5000, "shop")]).await?;
    world.added_ports_are(&["tcp-5000"]).await?;
    kubectl("annotate -n edge service/envoy cloud.example/id=7").await?;
    apply(&world, "service: {type: ClusterIP}").await?;
    let gone = ["spec/tolerations", "spec/affinity", "spec/nodeSelector/pool", "metadata/labels/tier"]
        .map(|it| format!("/spec/template/{it}"));
    let kept = [
        ("/spec/replicas", json!(3)),
        (image, json!("example.test/envoy:1")),
        (drain, json!("example.test/marline:1")),
    ];
    has(
        &world,
        "deployment/envoy",
        &gone.iter().map(|it| (&**it, Value::Null)).chain(kept).collect::<Vec<_>>(),
    )
    .await?;
    let annotations = [
        ("/metadata/annotations/cloud.example~1id", json!("7")),
        ("/metadata/annotations/cloud.example~1kind", Value::Null),
    ];
    has(
        &world,
        "service/envoy",
        &[&annotations[..], &[("/spec/type", json!("ClusterIP")), ("/spec/ports/2/port", json!(5000))]]
            .concat(),
    )
    .await?;

    kubectl("scale -n edge deployment/envoy --replicas=5").await?;
    kubectl("set image -n edge deployment/envoy drain=other").await?;
    kubectl("delete -n edge pdb/envoy").await?;
    has(
        &world,
        "deployment/envoy",
        &[("/spec/replicas", json!(5)), (drain, json!("example.test/marline:1"))],
    )
    .await?;
    has(&world, "pdb/envoy", &[("/spec/maxUnavailable", json!(1))]).await?;
    let mark = world.cluster.audit_mark().await?;
    stays("nothing more is written to them", Duration::from_secs(3), || async {
        let writes = world.cluster.operator_writes_since(mark).await?;
        ensure!(
            !format!("{writes:?}").contains("deployments")
                && !format!("{writes:?}").contains("poddisruptionbudgets"),
            "{writes:?}"
        );
        Ok(())
    })
    .await?;

    // In the place of Kubernetes' own controller.
    let generation = get(&world, "deployment/envoy").await?["metadata"]["generation"].take();
    let failure = json!({"type": "ReplicaFailure", "status": "True", "message": "quota"});
    let status = json!({"status": {"observedGeneration": generation, "conditions": [failure]}});
    kubectl(&format!("patch -n edge deployment/envoy --subresource=status --type=merge -p {status}")).await?;
    world.fleet_is("RolloutFailed").await?;

    world.delete("EnvoyFleet", "edge/envoy").await?;
    eventually("all of it is gone", || async {
        same(&*kubectl("get -n edge deployments,services,pdb,secrets -o=name").await?, "")
    })
    .await
}

pub async fn that_are_run_by_hand_are_not_touched() -> Result<()> {
    let (world, _envoy) = World::start(OPEN).await?;
    apply(&world, "").await?;
    world.fleet_is("FieldContested").await?;
    world.delete("EnvoyFleet", "edge/envoy").await?;
    let untouched = async || {
        let service = get(&world, "service/envoy").await?;
        ensure!(
            service["spec"]["selector"].is_null() && service["metadata"]["labels"].is_null(),
            "{service}"
        );
        same(&get(&world, "deployments").await?["items"], &json!([]))
    };
    stays("the Service is its owner's", Duration::from_secs(3), untouched).await
}
