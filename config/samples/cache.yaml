apiVersion: v1
kind: Namespace
metadata:
  name: storefront
---
# The rule below chooses this one.
apiVersion: v1
kind: Secret
metadata:
  name: session-key
  namespace: storefront
  labels: {app: storefront}
stringData: {key: only-a-sample}
---
# Of this one, marline keeps nothing but a little metadata.
apiVersion: v1
kind: Secret
metadata:
  name: backup-credentials
  namespace: storefront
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
      namespaces: [storefront]
      selector: {matchLabels: {app: storefront}}
