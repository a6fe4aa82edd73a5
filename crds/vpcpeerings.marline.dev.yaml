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
    - description: What the peers may open toward this VPC.
      jsonPath: .status.inbound
      name: Inbound
      priority: 1
      type: string
    - description: What this VPC may open toward its peers.
      jsonPath: .status.outbound
      name: Outbound
      priority: 1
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
              acceptPeers:
                description: "Standing consent. A VPC that names this one, and has no entry in peers, is linked on the terms of the first entry that chooses its namespace. Omitted: only peers are linked."
                items:
                  description: Standing consent to the VPCs of some namespaces.
                  properties:
                    acceptCIDRs:
                      description: >-
                        Where their subnets may lie. It is required, because nobody reviews a
                        newcomer's prefixes.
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
                      description: "Lets them send traffic through one of our gateways. Omitted: they may not."
                      properties:
                        destinations:
                          description: >-
                            Where the peer may send traffic. This VPC's subnets and its other peers are
                            never included. It may be omitted with toPeers.
                          items:
                            maxLength: 49
                            type: string
                            x-kubernetes-validations:
                            - message: must be a CIDR with no host bits, such as 10.0.0.0/24 or fd00::/64
                              rule: isCIDR(self) && cidr(self).ip() == cidr(self).masked().ip()
                          maxItems: 16
                          type: array
                          x-kubernetes-list-type: set
                        gateway:
                          description: The name of one of this VPC's gateways.
                          maxLength: 63
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                          type: string
                        toPeers:
                          description: "Lets the peer reach other peers that have this on the same gateway, where the two name each other with via. Omitted: false."
                          type: boolean
                      required:
                      - gateway
                      type: object
                      x-kubernetes-validations:
                      - fieldPath: .destinations
                        message: "this allows nothing: list destinations, or set toPeers"
                        rule: >-
                          has(self.toPeers) && self.toPeers || has(self.destinations) &&
                          size(self.destinations) > 0
                    inbound:
                      description: "What they may open toward us. Omitted: anything."
                      properties:
                        allow:
                          description: "The connections that the peer may open. Omitted: none."
                          items:
                            description: Connections that a peer may open.
                            properties:
                              ports:
                                description: "Destination ports and ranges, such as \"5432\" and \"9100-9199\". Omitted: all."
                                items:
                                  description: One port, or the first and last of a range.
                                  maxLength: 11
                                  pattern: ^[1-9][0-9]{0,4}(-[1-9][0-9]{0,4})?$
                                  type: string
                                  x-kubernetes-validations:
                                  - message: a port is at most 65535, and a range starts with its lower end
                                    rule: "self.contains('-') ? int(self.split('-')[0]) <= int(self.split('-')[1]) && int(self.split('-')[1]) <= 65535 : int(self) <= 65535"
                                maxItems: 16
                                minItems: 1
                                type: array
                                x-kubernetes-list-type: set
                              protocol:
                                description: TCP, UDP, SCTP or ICMP, in both IP families.
                                enum:
                                - TCP
                                - UDP
                                - SCTP
                                - ICMP
                                type: string
                              subnets:
                                description: "Our subnets that the rule is for, by name or cozystack.io/subnetName label. Omitted: all that are offered to the peer."
                                items:
                                  maxLength: 253
                                  pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                                  type: string
                                maxItems: 64
                                minItems: 1
                                type: array
                                x-kubernetes-list-type: set
                            required:
                            - protocol
                            type: object
                            x-kubernetes-validations:
                            - fieldPath: .ports
                              message: "ICMP has no ports: remove them, or name another protocol"
                              rule: self.protocol != 'ICMP' || !has(self.ports)
                          maxItems: 32
                          type: array
                        default:
                          description: "What becomes of a connection that no rule allows: Deny or Allow. It is required, so that a tool that drops an empty map cannot open a network."
                          enum:
                          - Deny
                          - Allow
                          type: string
                      required:
                      - default
                      type: object
                      x-kubernetes-validations:
                      - fieldPath: .allow
                        message: "with default: Allow these rules would restrict nothing: set default: Deny"
                        rule: self.default == 'Deny' || !has(self.allow) || size(self.allow) == 0
                    maxPerNamespace:
                      description: "How many links one namespace gets by standing consent. Omitted: 4."
                      maximum: 256.0
                      minimum: 1.0
                      type: integer
                    namespaceSelector:
                      description: >-
                        The namespaces whose VPCs are accepted when they name this one. An empty
                        selector chooses all.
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
                    subnets:
                      description: "Our subnets that they may reach, by name or cozystack.io/subnetName label. Omitted: all."
                      items:
                        maxLength: 253
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                        type: string
                      maxItems: 64
                      minItems: 1
                      type: array
                      x-kubernetes-list-type: set
                  required:
                  - acceptCIDRs
                  - namespaceSelector
                  type: object
                maxItems: 16
                type: array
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
                description: "The VPCs to connect to. Each must declare this one too. Omitted: none."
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
                            never included. It may be omitted with toPeers.
                          items:
                            maxLength: 49
                            type: string
                            x-kubernetes-validations:
                            - message: must be a CIDR with no host bits, such as 10.0.0.0/24 or fd00::/64
                              rule: isCIDR(self) && cidr(self).ip() == cidr(self).masked().ip()
                          maxItems: 16
                          type: array
                          x-kubernetes-list-type: set
                        gateway:
                          description: The name of one of this VPC's gateways.
                          maxLength: 63
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                          type: string
                        toPeers:
                          description: "Lets the peer reach other peers that have this on the same gateway, where the two name each other with via. Omitted: false."
                          type: boolean
                      required:
                      - gateway
                      type: object
                      x-kubernetes-validations:
                      - fieldPath: .destinations
                        message: "this allows nothing: list destinations, or set toPeers"
                        rule: >-
                          has(self.toPeers) && self.toPeers || has(self.destinations) &&
                          size(self.destinations) > 0
                    inbound:
                      description: "What this peer may open toward us. Omitted: anything."
                      properties:
                        allow:
                          description: "The connections that the peer may open. Omitted: none."
                          items:
                            description: Connections that a peer may open.
                            properties:
                              ports:
                                description: "Destination ports and ranges, such as \"5432\" and \"9100-9199\". Omitted: all."
                                items:
                                  description: One port, or the first and last of a range.
                                  maxLength: 11
                                  pattern: ^[1-9][0-9]{0,4}(-[1-9][0-9]{0,4})?$
                                  type: string
                                  x-kubernetes-validations:
                                  - message: a port is at most 65535, and a range starts with its lower end
                                    rule: "self.contains('-') ? int(self.split('-')[0]) <= int(self.split('-')[1]) && int(self.split('-')[1]) <= 65535 : int(self) <= 65535"
                                maxItems: 16
                                minItems: 1
                                type: array
                                x-kubernetes-list-type: set
                              protocol:
                                description: TCP, UDP, SCTP or ICMP, in both IP families.
                                enum:
                                - TCP
                                - UDP
                                - SCTP
                                - ICMP
                                type: string
                              subnets:
                                description: "Our subnets that the rule is for, by name or cozystack.io/subnetName label. Omitted: all that are offered to the peer."
                                items:
                                  maxLength: 253
                                  pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                                  type: string
                                maxItems: 64
                                minItems: 1
                                type: array
                                x-kubernetes-list-type: set
                            required:
                            - protocol
                            type: object
                            x-kubernetes-validations:
                            - fieldPath: .ports
                              message: "ICMP has no ports: remove them, or name another protocol"
                              rule: self.protocol != 'ICMP' || !has(self.ports)
                          maxItems: 32
                          type: array
                        default:
                          description: "What becomes of a connection that no rule allows: Deny or Allow. It is required, so that a tool that drops an empty map cannot open a network."
                          enum:
                          - Deny
                          - Allow
                          type: string
                      required:
                      - default
                      type: object
                      x-kubernetes-validations:
                      - fieldPath: .allow
                        message: "with default: Allow these rules would restrict nothing: set default: Deny"
                        rule: self.default == 'Deny' || !has(self.allow) || size(self.allow) == 0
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
                    via:
                      description: "Reaches this peer through the gateway of a hub that both are linked to. The peer must name the same hub, and the hub must give both allowTransit.toPeers. Omitted: the two have a link of their own."
                      properties:
                        tenantNamespace:
                          description: The namespace that owns the hub.
                          maxLength: 63
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                          type: string
                        vpcName:
                          description: The hub, by its name or its cozystack.io/vpcName label.
                          maxLength: 253
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                          type: string
                      required:
                      - tenantNamespace
                      - vpcName
                      type: object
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
                  - fieldPath: .via
                    message: "a peer with via has no link to carry transit: remove allowTransit and transitTo"
                    rule: "!has(self.via) || !has(self.allowTransit) && !has(self.transitTo)"
                  - fieldPath: .via
                    message: "via names the peer itself: name the hub, or remove via"
                    rule: "!has(self.via) || self.via.tenantNamespace != self.tenantNamespace || self.via.vpcName != self.vpcName"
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
              siblings:
                description: Whether a VPC's private subnets are opened to each other.
                enum:
                - Open
                - Isolated
                type: string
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
                  GuestRoutes; and, only while they are false, GatewayReserved and Unobstructed.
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
              inbound:
                description: >-
                  What the linked peers may open toward this VPC, or "varies" if that is not the
                  same for all.
                maxLength: 256
                type: string
              observedGeneration:
                description: >-
                  The metadata.generation that this status describes; -1 until marline has seen
                  the object.
                format: int64
                type: integer
              outbound:
                description: >-
                  What this VPC may open toward the linked peers, or "varies" if that is not the
                  same for all.
                maxLength: 256
                type: string
              peers:
                description: >-
                  The state of each peer, in the order of the spec, and then of each that
                  acceptPeers chose.
                items:
                  description: The state of one peer.
                  properties:
                    accepted:
                      description: Whether acceptPeers chose it. Such a peer never holds back Ready.
                      type: boolean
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
                    inbound:
                      description: "What the peer may open toward us: All, None, or a short list such as \"TCP/5432, ICMP\"."
                      maxLength: 256
                      type: string
                    outbound:
                      description: What we may open toward the peer, in the same words.
                      maxLength: 256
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
                maxItems: 768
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
