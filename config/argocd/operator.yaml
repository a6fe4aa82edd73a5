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
    path: config/default
    kustomize:
      images: ["marline=registry.example.com/marline:0.1.0"]
  destination: {server: "https://kubernetes.default.svc", namespace: marline-system}
  syncPolicy:
    automated: {prune: true, selfHeal: true}
    syncOptions: [ServerSideApply=true]
