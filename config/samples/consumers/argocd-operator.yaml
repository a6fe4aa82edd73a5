# The Argo CD Operator (0.17 and later) keeps an object whole if it has one of these labels, and otherwise
# reads it live and labels it. Labelling ahead of use warms its cache and saves it those live reads.
# It does not shrink that cache or its start-up peak: the operator still downloads every object.
apiVersion: marline.dev/v1alpha1
kind: CacheTrackingPolicy
metadata:
  name: argocd-operator
spec:
  consumer: argocd-operator
  label: {key: operator.argoproj.io/tracked-by, value: argocd}
  alsoTrackLabels: [argocd.argoproj.io/secret-type]
  track:
    - kind: Secret
      namespaces: [argocd]
      names: [argocd-server-tls, argocd-repo-server-tls, argocd-operator-redis-tls]
    - kind: ConfigMap
      namespaces: [argocd]
      selector: {matchLabels: {app.kubernetes.io/part-of: argocd}}
