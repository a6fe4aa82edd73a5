apiVersion: v1
kind: Namespace
metadata:
  name: billing
---
# The rule below chooses this one.
apiVersion: v1
kind: Secret
metadata:
  name: session-key
  namespace: billing
  labels: {app: billing}
stringData: {key: only-a-sample}
---
# Of this one, marline keeps nothing but a little metadata.
apiVersion: v1
kind: Secret
metadata:
  name: backup-credentials
  namespace: billing
stringData: {password: only-a-sample}
---
# marline's own cache. It works without a policy; with one, it labels what it reads and holds what the
# rules choose ahead of use.
apiVersion: marline.dev/v1alpha1
kind: CacheTrackingPolicy
metadata:
  name: marline
spec:
  maxHeldBytes: 32Mi
  track:
    - kind: Secret
      namespaces: [billing]
      selector: {matchLabels: {app: billing}}
