# Generated from api/ by `marline crds --output-dir crds`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    argocd.argoproj.io/sync-options: ServerSideApply=true,Prune=false,Delete=false
  name: listenersets.marline.dev
spec:
  group: marline.dev
  names:
    categories:
    - marline
    kind: ListenerSet
    plural: listenersets
    shortNames:
    - mls
    singular: listenerset
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.fleet
      name: Fleet
      type: string
    - jsonPath: .status.programmed
      name: Programmed
      type: string
    - jsonPath: .status.address
      name: Address
      type: string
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
        description: A tenant's HTTP, HTTPS, TLS, TCP and UDP listeners on a shared EnvoyFleet.
        properties:
          spec:
            description: The fleet, and what it should serve.
            properties:
              fleet:
                description: >-
                  The EnvoyFleet to serve on. It must grant this namespace what the listeners
                  claim.
                properties:
                  name:
                    description: Its name.
                    maxLength: 253
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                    type: string
                  namespace:
                    description: "Its namespace. Omitted: this one."
                    maxLength: 63
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                    type: string
                required:
                - name
                type: object
              listeners:
                description: What to serve. A listener that is refused leaves the others serving.
                items:
                  description: One port, or one hostname on a port.
                  properties:
                    allowSourceCIDRs:
                      description: "The networks that clients may come from. The fleet must know its clients' addresses. Omitted: any."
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
                    backends:
                      description: >-
                        Where connections or datagrams go, for TLS, TCP and UDP. Omit it for HTTP and
                        HTTPS.
                      items:
                        description: A port of a Service in this namespace.
                        properties:
                          name:
                            description: The Service's name.
                            maxLength: 63
                            pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                            type: string
                          port:
                            description: >-
                              The Service's port. Give that port appProtocol kubernetes.io/h2c or grpc for
                              gRPC.
                            maximum: 65535.0
                            minimum: 1.0
                            type: integer
                          weight:
                            default: 1
                            description: "Its share, against the other backends' weights; 0 sends it nothing. Omitted: 1."
                            maximum: 10000.0
                            minimum: 0.0
                            type: integer
                        required:
                        - name
                        - port
                        type: object
                      maxItems: 16
                      minItems: 1
                      type: array
                      x-kubernetes-list-map-keys:
                      - name
                      - port
                      x-kubernetes-list-type: map
                      x-kubernetes-validations:
                      - message: at least one backend needs a weight above 0
                        rule: self.exists(b, b.weight > 0)
                    hostname:
                      description: "The name that clients ask for, or a wildcard such as *.example.com. It belongs to one namespace across the fleet. Omitted, for HTTP on a port of its own: any name."
                      maxLength: 253
                      pattern: ^(\*\.)?[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                      type: string
                    idleTimeout:
                      description: "How long a connection, request or UDP flow may stay silent, such as 8h; 0s is for ever. Omitted: 1h, or for UDP, where each flow holds one of Envoy's sockets, 1m, and 5s on port 53."
                      maxLength: 28
                      pattern: ^([0-9]{1,5}(ms|s|m|h)){1,4}$
                      type: string
                    name:
                      description: Identifies it in this set and in the status.
                      maxLength: 63
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                      type: string
                    port:
                      description: "A port of the fleet's Service, which marline adds if need be. Omitted: the shared insecure port for HTTP, and the shared secure port for TLS and HTTPS; HTTPS there also gets a redirect."
                      maximum: 65535.0
                      minimum: 1.0
                      type: integer
                    protocol:
                      description: HTTP, HTTPS, TLS, TCP or UDP.
                      enum:
                      - HTTP
                      - HTTPS
                      - TLS
                      - TCP
                      - UDP
                      type: string
                    routes:
                      description: "Where requests go, for HTTP and HTTPS. The longest matching pathPrefix wins. Omitted: only the HTTPRoutes and GRPCRoutes that name this set serve here."
                      items:
                        description: Where the requests under one path go.
                        properties:
                          backends:
                            description: The Services that share the requests.
                            items:
                              description: A port of a Service in this namespace.
                              properties:
                                name:
                                  description: The Service's name.
                                  maxLength: 63
                                  pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                                  type: string
                                port:
                                  description: >-
                                    The Service's port. Give that port appProtocol kubernetes.io/h2c or grpc for
                                    gRPC.
                                  maximum: 65535.0
                                  minimum: 1.0
                                  type: integer
                                weight:
                                  default: 1
                                  description: "Its share, against the other backends' weights; 0 sends it nothing. Omitted: 1."
                                  maximum: 10000.0
                                  minimum: 0.0
                                  type: integer
                              required:
                              - name
                              - port
                              type: object
                            maxItems: 16
                            minItems: 1
                            type: array
                            x-kubernetes-list-map-keys:
                            - name
                            - port
                            x-kubernetes-list-type: map
                            x-kubernetes-validations:
                            - message: at least one backend needs a weight above 0
                              rule: self.exists(b, b.weight > 0)
                          pathPrefix:
                            default: /
                            description: "Matched on whole segments: /a takes /a and /a/b, but not /ab. A trailing slash is ignored. Omitted: /."
                            maxLength: 256
                            pattern: ^/([-A-Za-z0-9._~!$&'()*+,;=:@%]+/?)*$
                            type: string
                          permitInsecure:
                            description: "If true, a route of an HTTPS listener on the shared port is served over plain HTTP too, in place of the redirect, even before the certificate exists. Omitted: false."
                            type: boolean
                          timeout:
                            description: "The limit on a whole response, such as 5s. Omitted: none."
                            maxLength: 28
                            pattern: ^([0-9]{1,5}(ms|s|m|h)){1,4}$
                            type: string
                        required:
                        - backends
                        type: object
                      maxItems: 64
                      minItems: 1
                      type: array
                      x-kubernetes-list-map-keys:
                      - pathPrefix
                      x-kubernetes-list-type: map
                    sendProxyProtocol:
                      description: "If true, each connection to a backend starts with a PROXY header of version 2, which has the client's address. For TCP and TLS. Omitted: false."
                      type: boolean
                    tls:
                      description: The certificate, for HTTPS and TLS. Omit it for the other protocols.
                      properties:
                        clientCAConfigMapName:
                          description: "A ConfigMap of this namespace with ca.crt. Clients must present a certificate from one of those authorities. Omitted: they need none."
                          maxLength: 253
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                          type: string
                        mode:
                          default: Terminate
                          description: "Terminate, or Passthrough to leave TLS to the backend. Omitted: Terminate."
                          enum:
                          - Terminate
                          - Passthrough
                          type: string
                        secretName:
                          description: A Secret of this namespace with tls.crt and tls.key. Omit it for Passthrough.
                          maxLength: 253
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                          type: string
                      type: object
                      x-kubernetes-validations:
                      - fieldPath: .secretName
                        message: Terminate needs a secretName, and Passthrough takes none
                        rule: has(self.secretName) == (self.mode == 'Terminate')
                      - fieldPath: .clientCAConfigMapName
                        message: client certificates can be checked only in mode Terminate
                        rule: "!has(self.clientCAConfigMapName) || self.mode == 'Terminate'"
                  required:
                  - name
                  - protocol
                  type: object
                  x-kubernetes-validations:
                  - fieldPath: .port
                    message: TCP and UDP listeners need a port
                    rule: has(self.port) || !(self.protocol in ['TCP', 'UDP'])
                  - fieldPath: .hostname
                    message: HTTPS and TLS listeners need a hostname, as do HTTP listeners on the shared port
                    rule: >-
                      has(self.hostname) || self.protocol in ['TCP', 'UDP'] || (self.protocol ==
                      'HTTP' && has(self.port))
                  - fieldPath: .hostname
                    message: "TCP and UDP carry no hostname: remove it, or use protocol TLS"
                    rule: "!has(self.hostname) || !(self.protocol in ['TCP', 'UDP'])"
                  - fieldPath: .tls
                    message: HTTPS and TLS listeners need tls, and the others take none
                    rule: has(self.tls) == (self.protocol in ['HTTPS', 'TLS'])
                  - fieldPath: .tls
                    message: >-
                      Passthrough needs protocol TLS, as Envoy cannot route requests that it cannot
                      read
                    rule: "!has(self.tls) || self.tls.mode != 'Passthrough' || self.protocol == 'TLS'"
                  - fieldPath: .routes
                    message: only HTTP and HTTPS listeners take routes; the others have backends
                    rule: "!has(self.routes) || self.protocol in ['HTTP', 'HTTPS']"
                  - fieldPath: .backends
                    message: >-
                      TLS, TCP and UDP listeners need backends; HTTP and HTTPS listeners put them
                      under routes
                    rule: has(self.backends) != (self.protocol in ['HTTP', 'HTTPS'])
                  - fieldPath: .sendProxyProtocol
                    message: >-
                      only TCP and TLS listeners can send a PROXY header; HTTP backends get
                      x-forwarded-for
                    rule: "!has(self.sendProxyProtocol) || !self.sendProxyProtocol || self.protocol in ['TCP', 'TLS']"
                maxItems: 64
                minItems: 1
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
            required:
            - fleet
            - listeners
            type: object
          status:
            default:
              observedGeneration: -1
            description: What marline made of the listeners.
            properties:
              address:
                description: >-
                  Where clients reach the fleet. Absent while it has no address, or grants this
                  namespace nothing.
                maxLength: 253
                type: string
              conditions:
                description: >-
                  Ready; Stalled while the owner must change something; and AddressAssigned,
                  CertificateValid, EndpointsReady and PathsValid, each only while it is false.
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
              fleet:
                description: The fleet, as namespace/name.
                maxLength: 317
                type: string
              listeners:
                description: The state of each listener, in the order of the spec.
                items:
                  description: The state of one listener.
                  properties:
                    conditions:
                      description: >-
                        Accepted, Conflicted, ResolvedRefs and Programmed; and CertificateValid,
                        EndpointsReady and PathsValid, each only while it is false.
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
                    externalPort:
                      description: The port that clients use.
                      maximum: 65535.0
                      minimum: 0.0
                      type: integer
                    hostname:
                      description: The hostname that it holds. No other set can take what is recorded here.
                      maxLength: 253
                      pattern: ^(\*\.)?[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                      type: string
                    name:
                      description: The listener's name.
                      maxLength: 63
                      type: string
                    port:
                      description: The port of the fleet's Service that it holds. Absent while it holds none.
                      maximum: 65535.0
                      minimum: 0.0
                      type: integer
                    protocol:
                      description: What a listener speaks.
                      enum:
                      - HTTP
                      - HTTPS
                      - TLS
                      - TCP
                      - UDP
                      type: string
                  required:
                  - name
                  type: object
                maxItems: 64
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              observedGeneration:
                description: >-
                  The metadata.generation that this status describes; -1 until marline has seen
                  the object.
                format: int64
                type: integer
              programmed:
                description: How many of the listeners Envoy serves, such as 2/3.
                maxLength: 16
                type: string
            type: object
        required:
        - spec
        title: ListenerSet
        type: object
    served: true
    storage: true
    subresources:
      status: {}
