# Each row is checked offline and by a real API server. `refused` is what both refusals must name.
- name: names only
  spec: {namespaces: [kube-system]}
- name: selector only
  spec: {namespaceSelector: {matchExpressions: [{key: tier, operator: Exists}]}}
- name: every field
  spec:
    namespaces: [kube-system, payments]
    namespaceSelector: {matchLabels: {tier: critical}}
    followNetworkPolicies: {maxNamespaces: 256}
- name: following with the default limit
  spec: {namespaces: [payments], followNetworkPolicies: {}}
- name: no names beside a selector
  spec: {namespaces: [], namespaceSelector: {matchLabels: {tier: critical}}}
- name: nothing chosen
  spec: {followNetworkPolicies: {}}
  refused: spec.namespaces
- name: no names and no selector
  spec: {namespaces: []}
  refused: spec.namespaces
- name: empty selector
  spec: {namespaceSelector: {}}
  refused: spec.namespaceSelector
- name: selector of empty terms
  spec: {namespaces: [payments], namespaceSelector: {matchLabels: {}, matchExpressions: []}}
  refused: spec.namespaceSelector
- name: In without values
  spec: {namespaceSelector: {matchExpressions: [{key: tier, operator: In}]}}
  refused: spec.namespaceSelector.matchExpressions[0].values
- name: label key with a space
  spec: {namespaceSelector: {matchLabels: {"my tier": critical}}}
  refused: spec.namespaceSelector.matchLabels
- name: wildcard in a name
  spec: {namespaces: ["kube-*"]}
  refused: spec.namespaces[0]
- name: name listed twice
  spec: {namespaces: [payments, payments]}
  refused: spec.namespaces
- name: following no namespace
  spec: {namespaces: [payments], followNetworkPolicies: {maxNamespaces: 0}}
  refused: spec.followNetworkPolicies.maxNamespaces
- name: following too many
  spec: {namespaces: [payments], followNetworkPolicies: {maxNamespaces: 257}}
  refused: spec.followNetworkPolicies.maxNamespaces
