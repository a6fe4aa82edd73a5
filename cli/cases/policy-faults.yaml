# Priority and cache policies that cannot have their way.
apiVersion: v1
kind: ConfigMap
metadata: {name: cilium-config, namespace: kube-system}
data: {enable-cilium-endpoint-slice: "true"}
---
{apiVersion: v1, kind: Namespace, metadata: {name: urgent}}
---
apiVersion: v1
kind: Namespace
metadata:
  name: spoken-for
  annotations: {cilium.io/ces-namespace: standard}
---
apiVersion: marline.dev/v1alpha1
kind: PriorityNamespacePolicy
metadata: {name: contested}
spec:
  namespaces: [urgent, spoken-for]
---
apiVersion: marline.dev/v1alpha1
kind: PriorityNamespacePolicy
metadata: {name: early}
spec:
  namespaces: [not-yet]
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: free, namespace: urgent}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: labelled, namespace: urgent, labels: {example.com/held: never}}}
---
apiVersion: marline.dev/v1alpha1
kind: CacheTrackingPolicy
metadata: {name: reloader}
spec:
  consumer: reloader
  label: {key: example.com/held}
  track:
    - {kind: ConfigMap, namespaces: [urgent], names: [free, labelled]}
---
apiVersion: marline.dev/v1alpha1
kind: CacheTrackingPolicy
metadata: {name: reloader-again}
spec:
  consumer: reloader
