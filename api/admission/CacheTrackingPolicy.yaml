# Each row is checked offline and by a real API server. `refused` is what both refusals must name.
- name: only defaults
  spec: {}
- name: every field
  spec:
    consumer: argocd
    label: {key: operator.argoproj.io/tracked-by, value: argocd}
    alsoTrackLabels: [argocd.argoproj.io/secret-type]
    maxHeldBytes: 1.5Gi
    labelOnRead: false
    track:
      - kind: Secret
        namespaces: [shop]
        names: [shop.example-tls]
        namespaceSelector: {matchLabels: {example.com/tier: gold}}
        selector:
          matchExpressions:
            - {key: app, operator: In, values: [shop, ""]}
            - {key: legacy, operator: DoesNotExist}
      - {kind: ConfigMap, selector: {}}
- name: budget in bytes
  spec: {maxHeldBytes: 1048576}
- name: negative budget
  spec: {maxHeldBytes: -1}
  refused: spec.maxHeldBytes
- name: budget in thousandths of a byte
  spec: {maxHeldBytes: 64m}
  refused: spec.maxHeldBytes
- name: budget in MB
  spec: {maxHeldBytes: 64MB}
  refused: spec.maxHeldBytes
- name: consumer with a dot
  spec: {consumer: cert-manager.io}
  refused: spec.consumer
- name: label without a key
  spec: {label: {value: "true"}}
  refused: key
- name: label key that would widen a selector
  spec: {label: {key: "a,b"}}
  refused: spec.label.key
- name: label value with a space
  spec: {label: {key: a, value: b c}}
  refused: spec.label.value
- name: five more labels
  spec: {alsoTrackLabels: [a, b, c, d, e]}
  refused: spec.alsoTrackLabels
- name: one more label twice
  spec: {alsoTrackLabels: [a, a]}
  refused: spec.alsoTrackLabels
- name: one more label with a value
  spec: {alsoTrackLabels: [a=b]}
  refused: spec.alsoTrackLabels[0]
- name: rule for another kind
  spec: {track: [{kind: Pod, names: [a]}]}
  refused: spec.track[0].kind
- name: rule with nothing but a kind
  spec: {track: [{kind: Secret}]}
  refused: at least one of namespaces
- name: no namespaces, which would read as all
  spec: {track: [{kind: Secret, namespaces: []}]}
  refused: spec.track[0].namespaces
- name: no names, which would read as all
  spec: {track: [{kind: Secret, names: []}]}
  refused: spec.track[0].names
- name: name with a wildcard
  spec: {track: [{kind: Secret, names: ["tls-*"]}]}
  refused: spec.track[0].names[0]
- name: selector with a bad key
  spec: {track: [{kind: Secret, selector: {matchLabels: {"a b": c}}}]}
  refused: spec.track[0].selector.matchLabels
- name: selector with a bad value
  spec: {track: [{kind: Secret, selector: {matchLabels: {a: b c}}}]}
  refused: spec.track[0].selector.matchLabels
- name: selector with seventeen labels
  spec:
    track:
      - kind: Secret
        selector:
          matchLabels: {a1: x, a2: x, a3: x, a4: x, a5: x, a6: x, a7: x, a8: x, a9: x, b1: x, b2: x, b3: x, b4: x, b5: x, b6: x, b7: x, b8: x}
  refused: spec.track[0].selector.matchLabels
- name: In without values
  spec: {track: [{kind: Secret, namespaceSelector: {matchExpressions: [{key: a, operator: In}]}}]}
  refused: spec.track[0].namespaceSelector.matchExpressions[0].values
- name: Exists with values
  spec: {track: [{kind: Secret, selector: {matchExpressions: [{key: a, operator: Exists, values: [b]}]}}]}
  refused: spec.track[0].selector.matchExpressions[0].values
- name: unknown operator
  spec: {track: [{kind: Secret, selector: {matchExpressions: [{key: a, operator: Equals, values: [b]}]}}]}
  refused: spec.track[0].selector.matchExpressions[0].operator
