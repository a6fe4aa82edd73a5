# Objects of generation 2, and the health that Argo CD must give each.
- name: a profile has no status
  kinds: [EnvoyProfile]
  health: Healthy
- name: nobody has answered
  kinds: [GatewayClass, Gateway, ListenerSet, HTTPRoute, GRPCRoute, TLSRoute, TCPRoute, UDPRoute]
  health: Progressing
- name: the CRD's default
  kinds: [GatewayClass, Gateway]
  health: Progressing
  status:
    conditions:
      - {type: Accepted, status: "Unknown", reason: Pending}
- name: an accepted class
  kinds: [GatewayClass]
  health: Healthy
  status:
    conditions:
      - {type: Accepted, status: "True", reason: Accepted, observedGeneration: 2}
- name: a refused class
  kinds: [GatewayClass]
  health: Degraded
  status:
    conditions:
      - {type: Accepted, status: "False", reason: InvalidParameters, observedGeneration: 2}
- name: served
  kinds: [Gateway, ListenerSet]
  health: Healthy
  status:
    conditions:
      - {type: Accepted, status: "True", reason: Accepted, observedGeneration: 2}
      - {type: Programmed, status: "True", reason: Programmed, observedGeneration: 2}
      - {type: marline.dev/Served, status: "True", reason: Programmed, observedGeneration: 2}
- name: served before an edit
  kinds: [Gateway]
  health: Progressing
  status:
    conditions:
      - {type: Accepted, status: "True", reason: Accepted, observedGeneration: 1}
      - {type: marline.dev/Served, status: "True", reason: Programmed, observedGeneration: 1}
- name: no Envoy yet
  kinds: [Gateway]
  health: Progressing
  status:
    conditions:
      - {type: Accepted, status: "True", reason: Accepted, observedGeneration: 2}
      - {type: marline.dev/Served, status: "False", reason: NoEnvoys, observedGeneration: 2}
- name: programmed with one listener lost
  kinds: [Gateway, ListenerSet]
  health: Degraded
  status:
    conditions:
      - {type: Accepted, status: "True", reason: Accepted, observedGeneration: 2}
      - {type: Programmed, status: "True", reason: Programmed, observedGeneration: 2}
      - {type: marline.dev/Served, status: "False", reason: HostnameConflict, observedGeneration: 2}
- name: another's, with a condition that marline left
  kinds: [Gateway]
  health: Healthy
  status:
    conditions:
      - {type: Accepted, status: "True", reason: Accepted, observedGeneration: 2}
      - {type: Programmed, status: "True", reason: Programmed, observedGeneration: 2}
      - {type: marline.dev/Served, status: "False", reason: HostnameConflict, observedGeneration: 1}
- name: another's, with no address
  kinds: [Gateway]
  health: Progressing
  status:
    conditions:
      - {type: Accepted, status: "True", reason: Accepted, observedGeneration: 2}
      - {type: Programmed, status: "False", reason: AddressNotAssigned, observedGeneration: 2}
- name: another's, with a bad listener
  kinds: [Gateway]
  health: Degraded
  status:
    conditions:
      - {type: Accepted, status: "True", reason: Accepted, observedGeneration: 2}
      - {type: Programmed, status: "True", reason: Programmed, observedGeneration: 2}
    listeners:
      - name: web
        conditions:
          - {type: Conflicted, status: "True", reason: HostnameConflict, observedGeneration: 2}
- name: a served route
  kinds: [HTTPRoute, GRPCRoute, TLSRoute, TCPRoute, UDPRoute]
  health: Healthy
  spec: {parentRefs: [{name: web}]}
  status:
    parents:
      - controllerName: marline.dev/gateway
        conditions:
          - {type: Accepted, status: "True", reason: Accepted, observedGeneration: 2}
          - {type: Programmed, status: "True", reason: Programmed, observedGeneration: 2}
- name: a parent that does not exist
  kinds: [HTTPRoute]
  health: Progressing
  spec: {parentRefs: [{name: web}, {name: typo}]}
  status:
    parents:
      - controllerName: marline.dev/gateway
        conditions:
          - {type: Accepted, status: "True", reason: Accepted, observedGeneration: 2}
          - {type: Programmed, status: "True", reason: Programmed, observedGeneration: 2}
- name: a refused route
  kinds: [HTTPRoute]
  health: Degraded
  status:
    parents:
      - controllerName: marline.dev/gateway
        conditions:
          - {type: Accepted, status: "False", reason: NotAllowedByListeners, observedGeneration: 2}
          - {type: Programmed, status: "False", reason: Invalid, observedGeneration: 2}
- name: a refused rule
  kinds: [HTTPRoute]
  health: Degraded
  status:
    parents:
      - controllerName: marline.dev/gateway
        conditions:
          - {type: Accepted, status: "True", reason: Accepted, observedGeneration: 2}
          - {type: Programmed, status: "True", reason: Programmed, observedGeneration: 2}
          - {type: PartiallyInvalid, status: "True", reason: UnsupportedValue, observedGeneration: 2}
- name: a Service to come
  kinds: [HTTPRoute]
  health: Progressing
  status:
    parents:
      - controllerName: marline.dev/gateway
        conditions:
          - {type: Accepted, status: "True", reason: Accepted, observedGeneration: 2}
          - {type: Programmed, status: "True", reason: Programmed, observedGeneration: 2}
          - {type: ResolvedRefs, status: "False", reason: BackendNotFound, observedGeneration: 2}
- name: no grant
  kinds: [HTTPRoute]
  health: Degraded
  status:
    parents:
      - controllerName: marline.dev/gateway
        conditions:
          - {type: Accepted, status: "True", reason: Accepted, observedGeneration: 2}
          - {type: Programmed, status: "True", reason: Programmed, observedGeneration: 2}
          - {type: ResolvedRefs, status: "False", reason: RefNotPermitted, observedGeneration: 2}
- name: a listener that is not served
  kinds: [HTTPRoute]
  health: Progressing
  status:
    parents:
      - controllerName: marline.dev/gateway
        conditions:
          - {type: Accepted, status: "True", reason: Accepted, observedGeneration: 2}
          - {type: Programmed, status: "False", reason: Invalid, observedGeneration: 2}
- name: rejected by Envoy
  kinds: [HTTPRoute]
  health: Degraded
  status:
    parents:
      - controllerName: marline.dev/gateway
        conditions:
          - {type: Accepted, status: "True", reason: Accepted, observedGeneration: 2}
          - {type: Programmed, status: "False", reason: Rejected, observedGeneration: 2}
- name: warnings
  kinds: [HTTPRoute]
  health: Healthy
  status:
    parents:
      - controllerName: marline.dev/gateway
        conditions:
          - {type: Accepted, status: "True", reason: Accepted, observedGeneration: 2}
          - {type: Programmed, status: "True", reason: Programmed, observedGeneration: 2}
          - {type: marline.dev/Shadowed, status: "True", reason: Outranked, observedGeneration: 2}
          - {type: marline.dev/EndpointsReady, status: "False", reason: NoReadyEndpoints, observedGeneration: 2}
- name: another's route, with no Programmed
  kinds: [HTTPRoute]
  health: Healthy
  status:
    parents:
      - controllerName: example.com/other
        conditions:
          - {type: Accepted, status: "True", reason: Accepted, observedGeneration: 2}
- name: another's refusal beside ours
  kinds: [HTTPRoute]
  health: Degraded
  status:
    parents:
      - controllerName: marline.dev/gateway
        conditions:
          - {type: Accepted, status: "True", reason: Accepted, observedGeneration: 2}
          - {type: Programmed, status: "True", reason: Programmed, observedGeneration: 2}
      - controllerName: example.com/other
        conditions:
          - {type: Accepted, status: "True", reason: Accepted, observedGeneration: 2}
          - {type: ResolvedRefs, status: "False", reason: BackendNotFound, observedGeneration: 2}
- name: another's old entry beside ours
  kinds: [HTTPRoute]
  health: Healthy
  status:
    parents:
      - controllerName: example.com/other
        conditions:
          - {type: Accepted, status: "False", reason: NoMatchingParent, observedGeneration: 1}
      - controllerName: marline.dev/gateway
        conditions:
          - {type: Accepted, status: "True", reason: Accepted, observedGeneration: 2}
          - {type: Programmed, status: "True", reason: Programmed, observedGeneration: 2}
- name: our old entry beside another's
  kinds: [HTTPRoute]
  health: Progressing
  status:
    parents:
      - controllerName: example.com/other
        conditions:
          - {type: Accepted, status: "True", reason: Accepted, observedGeneration: 2}
      - controllerName: marline.dev/gateway
        conditions:
          - {type: Accepted, status: "True", reason: Accepted, observedGeneration: 1}
- name: a policy that no route uses
  kinds: [BackendTLSPolicy]
  health: Healthy
- name: an accepted policy
  kinds: [BackendTLSPolicy]
  health: Healthy
  status:
    ancestors:
      - controllerName: marline.dev/gateway
        conditions:
          - {type: Accepted, status: "True", reason: Accepted, observedGeneration: 2}
- name: a policy with no authority
  kinds: [BackendTLSPolicy]
  health: Degraded
  status:
    ancestors:
      - controllerName: marline.dev/gateway
        conditions:
          - {type: Accepted, status: "False", reason: NoValidCACertificate, observedGeneration: 2}
