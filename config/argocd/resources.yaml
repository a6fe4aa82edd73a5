# A folder of VpcPeerings, ListenerSets and the rest.
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: network
  namespace: argocd
  annotations:
    # Without the second option, a route that leaves out pathPrefix, the key of its list, is never in sync.
    argocd.argoproj.io/compare-options: ServerSideDiff=true,IncludeMutationWebhook=true
spec:
  project: default
  source:
    repoURL: https://git.example.com/platform/network.git
    targetRevision: HEAD
    path: network
    directory: {recurse: true}
  destination: {server: "https://kubernetes.default.svc"}
  syncPolicy:
    automated: {prune: true, selfHeal: true}
    # Client-side apply takes TCP and UDP ports of one number for the same port.
    syncOptions: [ServerSideApply=true]
    # For a first sync that is ahead of marline's CRDs.
    retry:
      limit: 5
      backoff: {duration: 5s, factor: 2, maxDuration: 1m}
