//! A stand-in for cilium-operator: its Deployment and its Lease, and the requests that it sends about slices.

use anyhow::Result;
use k8s_openapi::api::apps::v1::Deployment;
use kube::{
    Api,
    api::{ApiResource, DeleteParams, DynamicObject, ListParams, Patch, PatchParams},
};
use marline_api::foreign::cilium::CiliumEndpointSlice;
use serde_json::json;

use crate::rig::{Cluster, eventually};

/// No pod runs, so a test moves the rollout and the Lease on by hand.
#[derive(Clone, Copy)]
pub struct CiliumOperator<'a>(pub &'a Cluster);

impl CiliumOperator<'_> {
    /// The container's fields that turn slices off.
    pub const OFF: &'static str = "args: [--enable-cilium-endpoint-slice=false]";

    /// The Deployment, with two replicas. `container` has more fields in YAML, or another `image`.
    pub fn manifest(container: &str) -> String {
        let image =
            if container.contains("image:") { "" } else { "image: 'cilium/operator-generic:v1.19.0'," };
        format!(
            "
apiVersion: apps/v1
kind: Deployment
metadata: {{name: cilium-operator, namespace: kube-system}}
spec:
  replicas: 2
  selector: {{matchLabels: {{name: cilium-operator}}}}
  template:
    metadata: {{labels: {{name: cilium-operator}}}}
    spec: {{containers: [{{name: cilium-operator, {image} {container}}}]}}"
        )
    }

    /// Changes the pod template, and has `updated` of the two pods follow.
    pub async fn deploy(self, container: &str, updated: u32) -> Result<()> {
        self.0.apply(&Self::manifest(container)).await?;
        self.roll_to(updated).await
    }

    /// Reports that `updated` of the two pods have the present template.
    pub async fn roll_to(self, updated: u32) -> Result<()> {
        let deployments = self.0.namespaced::<Deployment>("kube-system");
        let generation = deployments.get("cilium-operator").await?.metadata.generation;
        let status = json!({"observedGeneration": generation, "replicas": 2, "updatedReplicas": updated});
        let patch = Patch::Merge(json!({"status": status}));
        deployments.patch_status("cilium-operator", &PatchParams::default(), &patch).await?;
        Ok(())
    }

    /// Gives its Lease to a pod.
    pub async fn elect(self, pod: &str) -> Result<()> {
        let metadata = json!({"name": "cilium-operator-resource-lock", "namespace": "kube-system"});
        let lease = json!({"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": metadata,
                           "spec": {"holderIdentity": pod}});
        self.0.apply_object(&lease).await
    }

    /// Writes the slice `ces-theirs`, with the endpoint `default/web`.
    pub async fn write(self, identity: u32) -> Result<()> {
        let slice = json!({"apiVersion": "cilium.io/v2alpha1", "kind": "CiliumEndpointSlice",
                           "metadata": {"name": "ces-theirs"}, "namespace": "default",
                           "endpoints": [{"name": "web", "id": identity}]});
        self.0.apply_as("cilium-operator-generic", &slice.to_string()).await
    }

    /// The slices, through a new ServiceAccount that may do anything to them.
    pub async fn slices_as(self, namespace: &str, account: &str) -> Result<Api<DynamicObject>> {
        let rights = format!(
            "
{{apiVersion: v1, kind: Namespace, metadata: {{name: {namespace}}}}}
---
{{apiVersion: v1, kind: ServiceAccount, metadata: {{name: {account}, namespace: {namespace}}}}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {{name: slices}}
rules: [{{apiGroups: [cilium.io], resources: [ciliumendpointslices], verbs: ['*']}}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {{name: {namespace}-{account}}}
roleRef: {{apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: slices}}
subjects: [{{kind: ServiceAccount, name: {account}, namespace: {namespace}}}]"
        );
        self.0.apply(&rights).await?;
        let client = self.0.client_as(namespace, account).await?;
        let slices = Api::all_with(client, &ApiResource::erase::<CiliumEndpointSlice>(&()));
        eventually("the role is bound", || async { Ok(slices.list(&ListParams::default()).await?) }).await?;
        Ok(slices)
    }

    /// What each new leader sends from 1.19, when slices are off.
    pub async fn wipe(slices: &Api<DynamicObject>) -> kube::Result<()> {
        slices.delete_collection(&DeleteParams::orphan(), &ListParams::default()).await.map(drop)
    }
}
