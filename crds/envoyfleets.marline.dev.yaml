# Generated from api/ by `marline crds --output-dir crds`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    argocd.argoproj.io/sync-options: ServerSideApply=true,Prune=false,Delete=false
  name: envoyfleets.marline.dev
spec:
  group: marline.dev
  names:
    categories:
    - marline
    kind: EnvoyFleet
    plural: envoyfleets
    shortNames:
    - efleet
    singular: envoyfleet
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.serviceName
      name: Service
      type: string
    - jsonPath: .status.address
      name: Address
      type: string
    - jsonPath: .status.connectedEnvoys
      name: Envoys
      type: integer
    - jsonPath: .status.conditions[?(@.type=='Ready')].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=='Ready')].reason
      name: Reason
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: >-
          Some Envoys behind one Service, and the namespaces that may put listeners on
          them. marline configures the Envoys and adds the Service's ports.
        properties:
          spec:
            description: The Service in front of the Envoys, and who may use them.
            properties:
              addPorts:
                default: true
                description: "Whether marline adds ports to the Service. If false, a listener's port must be on it already. Omitted: true."
                type: boolean
              backendCIDRs:
                description: "Where backends' addresses may lie. Omitted: anywhere but loopback, link-local and cloud metadata addresses, which are always refused."
                items:
                  maxLength: 49
                  type: string
                  x-kubernetes-validations:
                  - message: must be a CIDR with no host bits, such as 10.0.0.0/24 or fd00::/64
                    rule: isCIDR(self) && cidr(self).ip() == cidr(self).masked().ip()
                maxItems: 64
                minItems: 1
                type: array
                x-kubernetes-list-type: set
              externalPorts:
                description: "The ports on which clients reach the two shared ports. Omitted: the Service's ports, or their nodePorts on a Service of type NodePort."
                properties:
                  http:
                    description: "For plain HTTP. Omitted: as the Service has it."
                    maximum: 65535.0
                    minimum: 1.0
                    type: integer
                  https:
                    description: "For HTTPS; redirects name it. Omitted: as the Service has it."
                    maximum: 65535.0
                    minimum: 1.0
                    type: integer
                type: object
              grants:
                description: "What other namespaces may claim. One grant must allow a listener whole. Omitted: only this namespace uses the fleet; it may always claim anything."
                items:
                  description: What some namespaces may claim.
                  properties:
                    hostnames:
                      description: "The hostnames that they may claim. A wildcard allows itself and every name under it. Omitted: any exact name, and no wildcard."
                      items:
                        maxLength: 253
                        pattern: ^(\*\.)?[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                        type: string
                      maxItems: 64
                      minItems: 1
                      type: array
                      x-kubernetes-list-type: set
                    namespaceSelector:
                      description: The namespaces, by their labels. An empty selector chooses every namespace.
                      properties:
                        matchExpressions:
                          description: "Further requirements on labels. Omitted: none."
                          items:
                            description: One requirement on one label.
                            properties:
                              key:
                                description: The label's key.
                                maxLength: 317
                                pattern: >-
                                  ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                type: string
                              operator:
                                description: "How the label is tested: In, NotIn, Exists or DoesNotExist."
                                enum:
                                - In
                                - NotIn
                                - Exists
                                - DoesNotExist
                                type: string
                              values:
                                description: The values for In and NotIn. Omit it for Exists and DoesNotExist.
                                items:
                                  maxLength: 63
                                  pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$
                                  type: string
                                maxItems: 64
                                type: array
                            required:
                            - key
                            - operator
                            type: object
                            x-kubernetes-validations:
                            - fieldPath: .values
                              message: In and NotIn need values; Exists and DoesNotExist take none
                              rule: >-
                                (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) >
                                0)
                          maxItems: 16
                          type: array
                        matchLabels:
                          additionalProperties:
                            maxLength: 63
                            pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$
                            type: string
                          description: "Labels that must have exactly these values. Omitted: none."
                          maxProperties: 16
                          type: object
                          x-kubernetes-validations:
                          - message: keys must be label keys, such as app or example.com/team
                            rule: self.all(key, !format.qualifiedName().validate(key).hasValue())
                      type: object
                      x-kubernetes-map-type: atomic
                    ports:
                      description: "The ports that they may claim besides the two shared ones, such as \"53\" or \"5000-5999\". Omitted: none."
                      items:
                        maxLength: 11
                        pattern: ^[1-9][0-9]{0,4}(-[1-9][0-9]{0,4})?$
                        type: string
                      maxItems: 64
                      type: array
                      x-kubernetes-list-type: set
                      x-kubernetes-validations:
                      - message: ports go up to 65535, and a range goes from the lower to the higher
                        rule: >-
                          self.all(r, r.matches('^[0-9]+(-[0-9]+)?$') && int(r.substring(r.indexOf('-') +
                          1)) <= 65535 && int(r.split('-', 2)[0]) <= int(r.substring(r.indexOf('-') + 1)))
                  required:
                  - namespaceSelector
                  type: object
                maxItems: 256
                type: array
              loadBalancerClass:
                description: "LoadBalancer Services of this class are served on the fleet's address, under the same grants. Omitted: none are."
                maxLength: 317
                pattern: >-
                  ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                type: string
              permitInsecure:
                default: true
                description: "Whether routes of HTTPS listeners may set permitInsecure. If false, they redirect all the same. Omitted: true."
                type: boolean
              protocols:
                description: "What the load balancer in front can carry together. A port of another protocol is never added. Omitted: on a LoadBalancer Service the protocols of its own ports, otherwise both."
                items:
                  description: What a port carries. Each has its own port numbers.
                  enum:
                  - TCP
                  - UDP
                  type: string
                maxItems: 2
                minItems: 1
                type: array
                x-kubernetes-list-type: set
              serviceName:
                description: "The Service in front of the Envoys: in this namespace, and not headless. Its ports named http and https are the two that all tenants share."
                maxLength: 63
                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                type: string
            required:
            - serviceName
            type: object
          status:
            default:
              observedGeneration: -1
            description: What marline made of the fleet.
            properties:
              address:
                description: "Where clients reach it: the Service's load balancer, else its first external IP, else its cluster IP. Absent while a Service of type LoadBalancer waits for its address."
                maxLength: 253
                type: string
              conditions:
                description: >-
                  Ready; Stalled while the owner must change something; and AddressAssigned while
                  that is false.
                items:
                  properties:
                    lastTransitionTime:
                      description: When the status last changed.
                      format: date-time
                      maxLength: 64
                      type: string
                    message:
                      description: Why, and what to change, for people.
                      maxLength: 4096
                      type: string
                    observedGeneration:
                      description: The metadata.generation that this was judged at.
                      format: int64
                      type: integer
                    reason:
                      description: Why, as a stable word for programs.
                      maxLength: 128
                      pattern: ^[A-Z][A-Za-z0-9]*$
                      type: string
                    status:
                      description: Whether it holds.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: What the condition is about.
                      maxLength: 316
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                maxItems: 8
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              connectedEnvoys:
                description: How many Envoys are connected to marline.
                minimum: 0.0
                type: integer
              loadBalancerClass:
                description: >-
                  The loadBalancerClass that it serves. No other fleet can take what is recorded
                  here.
                maxLength: 317
                type: string
              observedGeneration:
                description: >-
                  The metadata.generation that this status describes; -1 until marline has seen
                  the object.
                format: int64
                type: integer
              rejections:
                description: The resources that an Envoy rejects, and why; at most 32 are listed.
                items:
                  maxLength: 512
                  type: string
                maxItems: 32
                type: array
            type: object
        required:
        - spec
        title: EnvoyFleet
        type: object
    served: true
    storage: true
    subresources:
      status: {}
