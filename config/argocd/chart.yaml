# In place of operator.yaml, for an install from the Helm chart.
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: marline
  namespace: argocd
  annotations:
    argocd.argoproj.io/compare-options: ServerSideDiff=true
spec:
  project: default
  source:
    repoURL: https://git.example.com/platform/marline.git
    targetRevision: HEAD
    path: config/chart
    helm:
      valuesObject:
        image: {repository: registry.example.com/marline}
        fleet: {enabled: true}
  destination: {server: "https://kubernetes.default.svc", namespace: marline-system}
  syncPolicy:
    automated: {prune: true, selfHeal: true}
    syncOptions: [ServerSideApply=true, CreateNamespace=true]
