use anyhow::{Result, ensure};
use serde_json::json;

use super::fixture::{
    cilium_config, cluster_with_cilium, edit, ensure_silent_restart, namespace, operator, policy,
    wait_priority, wait_status,
};

const POLICIES: &str = "
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: scrape, namespace: payments}
spec:
  podSelector: {}
  ingress: [{from: [{namespaceSelector: {matchLabels: {role: monitoring}}}, {namespaceSelector: {}}]}]
---
apiVersion: cilium.io/v2
kind: CiliumNetworkPolicy
metadata: {name: books, namespace: payments}
specs:
  - endpointSelector: {}
    egress:
      - toEndpoints: [{matchLabels: {'k8s:io.kubernetes.pod.namespace': ledger, app: db}}]
      - toServices: [{k8sService: {serviceName: queue, namespace: broker}}]
      - toCIDR: [192.0.2.0/24]
        toPorts: [{ports: [{port: '443'}]}]
    egressDeny:
      - toEndpoints: [{matchLabels: {'k8s:io.kubernetes.pod.namespace': denied}}]
---
# A second hop.
apiVersion: cilium.io/v2
kind: CiliumNetworkPolicy
metadata: {name: archive, namespace: ledger}
spec:
  endpointSelector: {}
  egress: [{toEndpoints: [{matchLabels: {io.kubernetes.pod.namespace: far}}]}]
---
# A tenant that would like to be priority.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: me-too, namespace: tenant}
spec:
  podSelector: {}
  egress: [{to: [{namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: payments}}}]}]
---
apiVersion: cilium.io/v2
kind: CiliumClusterwideNetworkPolicy
metadata: {name: dns}
specs:
  - endpointSelector: {}
    egress: [{toEndpoints: [{matchLabels: {'k8s:io.kubernetes.pod.namespace': kube-system}}]}]
  - endpointSelector: {matchLabels: {'k8s:io.kubernetes.pod.namespace': tenant}}
    egress: [{toEndpoints: [{matchLabels: {'k8s:io.kubernetes.pod.namespace': far}}]}]
";

pub async fn network_policies_are_followed_one_hop() -> Result<()> {
    let cluster = cluster_with_cilium().await?;
    let names = ["payments", "ledger", "broker", "denied", "far", "tenant", "metrics"];
    cluster.apply(&(names.map(|name| namespace(name, "")).concat() + &cilium_config(true))).await?;
    cluster.apply(POLICIES).await?;
    let mut operator = operator(&cluster).start().await?;
    let follow =
        |how| policy("critical", &format!("{{namespaces: [payments], followNetworkPolicies: {how}}}"));

    cluster.apply(&policy("critical", "{namespaces: [payments]}")).await?;
    wait_status(&cluster, "critical", "Prioritized", "1 namespace").await?;
    wait_priority(&cluster, &["payments"]).await?;

    cluster.apply(&follow("{}")).await?;
    wait_priority(&cluster, &["broker", "kube-system", "ledger", "payments"]).await?;
    edit(&cluster, "kubectl", "metrics", json!({"labels": {"role": "monitoring"}})).await?;
    let status = wait_status(&cluster, "critical", "Prioritized", "5 namespaces").await?;
    let peer = |name, via| json!({"name": name, "reason": "PolicyPeer", "via": via});
    let expected = json!([
        peer("broker", "CiliumNetworkPolicy payments/books"),
        peer("kube-system", "CiliumClusterwideNetworkPolicy dns"),
        peer("ledger", "CiliumNetworkPolicy payments/books"),
        peer("metrics", "NetworkPolicy payments/scrape"),
        {"name": "payments", "reason": "Listed"},
    ]);
    ensure!(json!(status.namespaces) == expected, "{status:?}");
    ensure!(status.skipped_peers == ["NetworkPolicy payments/scrape"], "{status:?}");
    ensure_silent_restart(&cluster, &mut operator).await?;

    cluster.apply(&follow("{maxNamespaces: 2}")).await?;
    let status = wait_status(&cluster, "critical", "TooManyNamespaces", "leaves out ledger, metrics").await?;
    ensure!(status.conditions.iter().any(|condition| condition.type_ == "Stalled"), "{status:?}");
    wait_priority(&cluster, &["broker", "kube-system", "payments"]).await?;

    cluster.delete(POLICIES).await?;
    wait_status(&cluster, "critical", "Prioritized", "1 namespace").await?;
    wait_priority(&cluster, &["payments"]).await
}
