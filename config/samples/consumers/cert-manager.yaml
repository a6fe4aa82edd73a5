# cert-manager holds a Secret whole if it has this label, and reads any other live each time. It labels the
# Secrets that it writes, but not an issuer's credentials. Labelling those warms its cache and saves it the
# live reads. It does not shrink that cache.
apiVersion: marline.dev/v1alpha1
kind: CacheTrackingPolicy
metadata:
  name: cert-manager
spec:
  consumer: cert-manager
  label: {key: controller.cert-manager.io/fao, value: "true"}
  track:
    # Where ClusterIssuers keep their credentials.
    - kind: Secret
      namespaces: [cert-manager]
      selector:
        matchExpressions:
          # Helm's release records are large, and cert-manager never reads them.
          - {key: owner, operator: NotIn, values: [helm]}
