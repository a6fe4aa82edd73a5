//! Objects that are deleted wholesale, damaged or restored.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use k8s_openapi::{
    api::{core::v1::Namespace, events::v1::Event},
    apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition,
};
use kube::{
    ResourceExt,
    api::{DeleteParams, ListParams, ObjectMeta, Patch, PatchParams, PostParams},
};
use serde_json::{Value, json};

use super::Scene;
use crate::{
    rig::{Cluster, Upstream, cilium::Agents, eventually, eventually_within, stays},
    suites::faults::{
        kinds::Kind,
        knobs::{Knob, Setting},
    },
};

/// For each of [`Kind::ours`], the namespace of the object `spare`, and a field that cannot be a number.
const SPARES: [(Option<&str>, &str); 5] = [
    (Some("visitor"), "vpcName"),
    (Some("visitor"), "serviceName"),
    (Some("visitor"), "listeners"),
    (None, "namespaces"),
    (None, "consumer"),
];

/// All of marline's, some of Gateway API's and that of Cilium's slices, under a running operator. The objects
/// follow some time later.
pub async fn reinstall_crds(mut scene: Scene<'_>) -> Result<()> {
    let cluster = &scene.stage.cluster;
    let kinds = Kind::ours().into_iter().chain(Kind::of_gateway_api());
    let ours: Vec<_> = kinds.map(|kind| format!("{}.{}", kind.0.plural, kind.0.group)).collect();
    let crds = cluster.all::<CustomResourceDefinition>();
    let names: Vec<_> = ours.iter().map(String::as_str).chain(["ciliumendpointslices.cilium.io"]).collect();
    for name in &names {
        crds.delete(name, &DeleteParams::default()).await?;
    }
    for name in &names {
        eventually(&format!("{name} is gone"), || async {
            ensure!(crds.get_metadata_opt(name).await?.is_none());
            Ok(())
        })
        .await?;
    }
    cluster.install_crds().await?;
    cluster.install_gateway_api().await?;
    cluster.install_upstream(Upstream::Cilium).await?;
    // Longer than the operator takes to notice a CRD.
    scene.endure(Duration::from_secs(4)).await?;
    scene.churn.sync(cluster).await?;
    // An object that went again before the operator had seen it would be waited for.
    eventually("the controllers resume", || async { scene.state().await?.ensure_settled() }).await?;
    scene.walk().await
}

/// One object of each kind changes in etcd, as if an older release had stored it. The others must not suffer.
pub async fn damage(mut scene: Scene<'_>) -> Result<()> {
    let mut originals = Vec::new();
    for (kind, (namespace, field)) in Kind::ours().iter().zip(SPARES) {
        originals.push(swap(&scene.stage.cluster, kind, namespace, field, &json!(7)).await?);
        is_reported(&scene.stage.cluster, kind, namespace, field).await?;
    }
    let leader = scene.stage.proxy.leader().await?;
    scene.stage.replicas[leader].restart().await?;
    // The damaged policy may be the one that wants a mark, so marks still come but none goes.
    let marks = Setting::from([Knob::Critical, Knob::Follow, Knob::Tracked]);
    let marked = scene.goal | &marks;
    for setting in [&marked, &(scene.goal - &marks)] {
        scene.churn.walk_to(&scene.stage.cluster, setting).await?;
        scene.has_effect(&marked).await?;
    }
    stays("no mark goes", Duration::from_secs(2), || async { scene.state().await?.ensure_shows(&marked) })
        .await?;
    scene.walk().await?;
    for ((kind, (namespace, field)), original) in Kind::ours().iter().zip(SPARES).zip(originals) {
        swap(&scene.stage.cluster, kind, namespace, field, &original).await?;
    }
    Ok(())
}

/// By an Event, since the API server may refuse to change the status of such an object.
async fn is_reported(cluster: &Cluster, kind: &Kind, namespace: Option<&str>, field: &str) -> Result<()> {
    let uid = kind.api(cluster.client(), namespace).get("spare").await?.uid().unwrap_or_default();
    let about = ListParams::default().fields(&format!("regarding.uid={uid},reason=Unreadable,type=Warning"));
    eventually(&format!("the damaged {} is reported", kind.0.kind), || async {
        let events = cluster.all::<Event>().list(&about).await?;
        ensure!(events.iter().filter_map(|event| event.note.as_ref()).any(|note| note.contains(field)));
        Ok(())
    })
    .await
}

/// Sets a field of a spare's spec, and returns what it was.
async fn swap(
    cluster: &Cluster,
    kind: &Kind,
    namespace: Option<&str>,
    field: &str,
    new: &Value,
) -> Result<Value> {
    let scope = namespace.map(|namespace| format!("{namespace}/")).unwrap_or_default();
    let key = format!("marline.dev/{}/{scope}spare", kind.0.plural);
    let before = cluster
        .edit_stored(&key, |object| {
            object["spec"][field] = new.clone();
            object["metadata"]["generation"] =
                json!(object["metadata"]["generation"].as_u64().map(|it| it + 1));
        })
        .await?;
    Ok(before["spec"][field].clone())
}

/// With the operator stopped, as the docs ask: new uids, no status and no managedFields.
pub async fn restore(mut scene: Scene<'_>) -> Result<()> {
    for replica in &scene.stage.replicas {
        replica.stop().await?;
    }
    // OVN's own database is not part of the backup.
    scene.stage.kube_ovn.pause().await;
    let unmanaged = Patch::Merge(json!({"metadata": {"managedFields": [{}]}}));
    for kind in Kind::written() {
        let mut objects = kind.list(scene.stage.cluster.client()).await?;
        objects.retain(|object| object.name_any() != "kubernetes");
        for mut object in objects {
            let api = kind.api(scene.stage.cluster.client(), object.namespace().as_deref());
            let (title, called) = (kind.title(&object), object.name_any());
            // A namespace would take its contents with it.
            if kind.0.kind != "Namespace" {
                let ObjectMeta { name, namespace, labels, annotations, .. } = object.metadata;
                object.metadata =
                    ObjectMeta { name, namespace, labels, annotations, ..ObjectMeta::default() };
                object.data.as_object_mut().map(|fields| fields.remove("status"));
                if kind.0.group == "kubeovn.io" {
                    let released = Patch::Merge(json!({"metadata": {"finalizers": null}}));
                    api.patch(&called, &PatchParams::default(), &released).await?;
                }
                api.delete(&called, &DeleteParams::default()).await?;
                api.create(&PostParams::default(), &object).await.context(title.clone())?;
            }
            let restored = api.patch(&called, &PatchParams::default(), &unmanaged).await?;
            ensure!(restored.managed_fields().is_empty(), "{title} still has managedFields");
        }
    }
    scene.stage.kube_ovn.resume().await?;
    // Some of what the marks record must go, with no managedFields to say whose it is.
    scene.walk().await?;
    for replica in &mut scene.stage.replicas {
        replica.restart().await?;
    }
    Ok(())
}

/// The tenant leaves with a link, listeners, a served Service and endpoints, and then comes back.
pub async fn delete_a_namespace(mut scene: Scene<'_>) -> Result<()> {
    let (cluster, mut everything) = (&scene.stage.cluster, Knob::ALL.into());
    scene.churn.walk_to(cluster, &everything).await?;
    scene.has_effect(&everything).await?;

    let namespaces = cluster.all::<Namespace>();
    namespaces.delete("visitor", &DeleteParams::default()).await?;
    let its_own = [Knob::Link, Knob::Site, Knob::Balancer, Knob::Rivals, Knob::Gateway, Knob::Grant];
    everything.retain(|knob| !its_own.contains(knob));
    // After an outage, the namespace controller can take a minute.
    eventually_within("nothing of the tenant is left", Duration::from_mins(3), || async {
        ensure!(namespaces.get_metadata_opt("visitor").await?.is_none(), "its namespace is");
        scene.state().await?.ensure_shows(&everything)
    })
    .await?;
    Agents::new(cluster).wait_in_step().await?;
    scene.churn.sync(cluster).await?;
    scene.walk().await
}
