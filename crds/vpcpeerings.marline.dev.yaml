# Generated from api/ by `marline crds --output-dir crds`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    argocd.argoproj.io/sync-options: ServerSideApply=true,Prune=false,Delete=false
  name: vpcpeerings.marline.dev
spec:
  group: marline.dev
  names:
    categories:
    - marline
    kind: VpcPeering
    plural: vpcpeerings
    shortNames:
    - vpcp
    singular: vpcpeering
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.vpcName
      name: VPC
      type: string
    - jsonPath: .status.established
      name: Established
      type: string
    - jsonPath: .status.conditions[?(@.type=='Ready')].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=='Ready')].reason
      name: Reason
      type: string
    - description: This side's address on the link to the first peer.
      jsonPath: .status.peers[0].connectCIDR
      name: Link
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: >-
          One side's consent to connect two kube-ovn VPCs. When both sides declare each
          other, marline writes the link, its routes, the subnets' allow lists and the
          guests' routes.
        properties:
          spec:
            description: >-
              The VPC, and what it agrees to. Several objects may name one VPC; their peers
              add up.
            properties:
              gateways:
                description: "Workloads of this VPC that forward traffic, such as a firewall. Omitted: none."
                items:
                  description: A workload that forwards traffic. A redundant pair shares one floating address.
                  properties:
                    addresses:
                      description: >-
                        Its address in each IP family that it forwards, inside one of this VPC's
                        subnets.
                      items:
                        maxLength: 45
                        type: string
                        x-kubernetes-validations:
                        - message: must be an IP address, such as 10.0.0.10 or fd00::10
                          rule: isIP(self)
                      maxItems: 2
                      minItems: 1
                      type: array
                      x-kubernetes-validations:
                      - message: give at most one IPv4 and one IPv6 address
                        rule: size(self) < 2 || self[0].contains(':') != self[1].contains(':')
                    localTransit:
                      description: "Lets this VPC's own subnets use the gateway. Omitted: they do not."
                      properties:
                        destinations:
                          description: The destinations that they reach through it.
                          items:
                            maxLength: 49
                            type: string
                            x-kubernetes-validations:
                            - message: must be a CIDR with no host bits, such as 10.0.0.0/24 or fd00::/64
                              rule: isCIDR(self) && cidr(self).ip() == cidr(self).masked().ip()
                          maxItems: 16
                          minItems: 1
                          type: array
                          x-kubernetes-list-type: set
                        subnets:
                          description: The subnets that use it, by name or cozystack.io/subnetName label.
                          items:
                            maxLength: 253
                            pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                            type: string
                          maxItems: 64
                          minItems: 1
                          type: array
                          x-kubernetes-list-type: set
                      required:
                      - destinations
                      - subnets
                      type: object
                    name:
                      description: The name that allowTransit refers to.
                      maxLength: 63
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                      type: string
                  required:
                  - addresses
                  - name
                  type: object
                maxItems: 16
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              guestRoutes:
                description: "Which workloads are given routes to what they may reach. Omitted: pods only, and no default route."
                properties:
                  defaultRoute:
                    default: false
                    description: "Whether a transit destination of 0.0.0.0/0 or ::/0 becomes the guests' default route. Omitted: false."
                    type: boolean
                  pods:
                    default: true
                    description: "Whether pods are given routes when they are created. Omitted: true."
                    type: boolean
                  virtualMachines:
                    default: false
                    description: "Whether KubeVirt VirtualMachines are given routes, on their template. Omitted: false, because KubeVirt may then advertise a default gateway on that interface."
                    type: boolean
                type: object
              peers:
                description: "The VPCs to connect to. Each must declare this one too. Omitted: no links, but the VPC's own subnets still reach each other."
                items:
                  description: Another VPC, and the terms on which this one connects to it.
                  properties:
                    acceptCIDRs:
                      description: "Where the peer's subnets may lie. Omitted: the private ranges, less the cluster's pod and Service networks."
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
                    allowTransit:
                      description: "Lets this peer send traffic through one of our gateways. Omitted: it may not."
                      properties:
                        destinations:
                          description: >-
                            Where the peer may send traffic. This VPC's subnets and its other peers are
                            never included.
                          items:
                            maxLength: 49
                            type: string
                            x-kubernetes-validations:
                            - message: must be a CIDR with no host bits, such as 10.0.0.0/24 or fd00::/64
                              rule: isCIDR(self) && cidr(self).ip() == cidr(self).masked().ip()
                          maxItems: 16
                          minItems: 1
                          type: array
                          x-kubernetes-list-type: set
                        gateway:
                          description: The name of one of this VPC's gateways.
                          maxLength: 63
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                          type: string
                      required:
                      - destinations
                      - gateway
                      type: object
                    optional:
                      description: "If true, this peer is reported but does not hold back Ready; for a peer that is declared in another team's repository. Omitted: false."
                      type: boolean
                    subnets:
                      description: "Our subnets that this peer may reach, by name or cozystack.io/subnetName label. Omitted: all."
                      items:
                        maxLength: 253
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                        type: string
                      maxItems: 64
                      minItems: 1
                      type: array
                      x-kubernetes-list-type: set
                    tenantNamespace:
                      description: The namespace that owns the other VPC.
                      maxLength: 63
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                      type: string
                    transitTo:
                      description: "Destinations that our offered subnets reach through this peer's gateway. They must lie within its allowTransit. Omitted: none."
                      items:
                        maxLength: 49
                        type: string
                        x-kubernetes-validations:
                        - message: must be a CIDR with no host bits, such as 10.0.0.0/24 or fd00::/64
                          rule: isCIDR(self) && cidr(self).ip() == cidr(self).masked().ip()
                      maxItems: 16
                      minItems: 1
                      type: array
                      x-kubernetes-list-type: set
                    vpcName:
                      description: The other VPC, by its name or its cozystack.io/vpcName label.
                      maxLength: 253
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                      type: string
                  required:
                  - tenantNamespace
                  - vpcName
                  type: object
                  x-kubernetes-validations:
                  - fieldPath: .transitTo
                    message: "transit over a link goes one way: set allowTransit or transitTo, not both"
                    rule: "!has(self.allowTransit) || !has(self.transitTo)"
                maxItems: 256
                type: array
                x-kubernetes-list-map-keys:
                - tenantNamespace
                - vpcName
                x-kubernetes-list-type: map
              routes:
                description: "Plain static routes, so that Git need not share the Vpc's list with marline. They open no ACL. Omitted: none."
                items:
                  description: A static route in this VPC's router.
                  properties:
                    cidr:
                      description: The destination.
                      maxLength: 49
                      type: string
                      x-kubernetes-validations:
                      - message: must be a CIDR with no host bits, such as 10.0.0.0/24 or fd00::/64
                        rule: isCIDR(self) && cidr(self).ip() == cidr(self).masked().ip()
                    nextHopIP:
                      description: The next hop, inside one of this VPC's subnets or on its external network.
                      maxLength: 45
                      type: string
                      x-kubernetes-validations:
                      - message: must be an IP address, such as 10.0.0.10 or fd00::10
                        rule: isIP(self)
                  required:
                  - cidr
                  - nextHopIP
                  type: object
                  x-kubernetes-validations:
                  - fieldPath: .nextHopIP
                    message: nextHopIP must be of the same IP family as cidr
                    rule: self.cidr.contains(':') == self.nextHopIP.contains(':')
                maxItems: 256
                type: array
                x-kubernetes-list-map-keys:
                - cidr
                x-kubernetes-list-type: map
              vpcName:
                description: >-
                  A VPC of this namespace, by its name or its cozystack.io/vpcName label. It
                  cannot be changed.
                maxLength: 253
                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                type: string
                x-kubernetes-validations:
                - message: "vpcName cannot be changed: create another VpcPeering for the other VPC"
                  rule: self == oldSelf
            required:
            - vpcName
            type: object
          status:
            default:
              observedGeneration: -1
            description: What marline made of the declaration.
            properties:
              conditions:
                description: >-
                  Ready, Stalled (only while the owner must change something), Isolated and
                  GuestRoutes.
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
                maxItems: 32
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              established:
                description: How many of the peers are established, such as 2/3.
                maxLength: 16
                type: string
              guests:
                description: >-
                  The pods and VirtualMachines on this VPC's subnets, by the state of their
                  routes.
                properties:
                  pendingRestart:
                    description: Those whose routes are out of date until they are restarted.
                    minimum: 0.0
                    type: integer
                  routed:
                    description: Those that have a route to everything they may reach.
                    minimum: 0.0
                    type: integer
                  unrouted:
                    description: "Those that lack routes and were left out: guestRoutes excludes them, or the webhook missed them."
                    minimum: 0.0
                    type: integer
                required:
                - pendingRestart
                - routed
                - unrouted
                type: object
              observedGeneration:
                description: >-
                  The metadata.generation that this status describes; -1 until marline has seen
                  the object.
                format: int64
                type: integer
              peers:
                description: The state of each peer, in the order of the spec.
                items:
                  description: The state of one peer.
                  properties:
                    conditions:
                      description: Established, and Transit where transit is asked for or allowed.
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
                      maxItems: 32
                      type: array
                      x-kubernetes-list-map-keys:
                      - type
                      x-kubernetes-list-type: map
                    connectCIDR:
                      description: >-
                        This side's address on the link; for dual stack both, with a comma. Absent
                        while there is no link.
                      maxLength: 72
                      type: string
                    remoteCIDRs:
                      description: The peer's networks that are routed over the link.
                      items:
                        maxLength: 49
                        type: string
                      maxItems: 64
                      type: array
                    tenantNamespace:
                      description: The peer's namespace, as declared.
                      maxLength: 63
                      type: string
                    vpcName:
                      description: The peer's VPC, as declared.
                      maxLength: 253
                      type: string
                  required:
                  - tenantNamespace
                  - vpcName
                  type: object
                maxItems: 256
                type: array
                x-kubernetes-list-map-keys:
                - tenantNamespace
                - vpcName
                x-kubernetes-list-type: map
            type: object
        required:
        - spec
        title: VpcPeering
        type: object
    served: true
    storage: true
    subresources:
      status: {}
