# Each row is checked offline and by a real API server. `refused` is what both refusals must name.
- name: only the VPC
  spec: {vpcName: hub}
- name: every field
  spec:
    vpcName: hub
    peers:
      - tenantNamespace: acme
        vpcName: spoke01
        subnets: [firewall]
        acceptCIDRs: [10.1.0.0/16, "FD00:1::/48"]
        allowTransit: {gateway: firewall, destinations: [0.0.0.0/0, "::/0"]}
        optional: true
      - {tenantNamespace: globex, vpcName: spoke01, transitTo: [203.0.113.0/24]}
    gateways:
      - name: firewall
        addresses: [10.0.0.10, "fd00::10"]
        localTransit: {subnets: [internal], destinations: [0.0.0.0/0]}
    routes: [{cidr: 192.0.2.0/24, nextHopIP: 10.0.0.11}]
    guestRoutes: {virtualMachines: true}
- name: no VPC
  spec: {peers: []}
  refused: vpcName
- name: upper-case VPC
  spec: {vpcName: Hub}
  refused: spec.vpcName
- name: peer without a namespace
  spec: {vpcName: hub, peers: [{vpcName: spoke}]}
  refused: tenantNamespace
- name: peer listed twice
  spec: {vpcName: hub, peers: [{tenantNamespace: a, vpcName: b}, {tenantNamespace: a, vpcName: b}]}
  refused: spec.peers
- name: empty offer, which would read as all
  spec: {vpcName: hub, peers: [{tenantNamespace: a, vpcName: b, subnets: []}]}
  refused: spec.peers[0].subnets
- name: empty acceptCIDRs
  spec: {vpcName: hub, peers: [{tenantNamespace: a, vpcName: b, acceptCIDRs: []}]}
  refused: spec.peers[0].acceptCIDRs
- name: host bits
  spec: {vpcName: hub, peers: [{tenantNamespace: a, vpcName: b, acceptCIDRs: [10.1.0.1/16]}]}
  refused: spec.peers[0].acceptCIDRs[0]
- name: address without a mask
  spec: {vpcName: hub, peers: [{tenantNamespace: a, vpcName: b, transitTo: [10.1.0.0]}]}
  refused: spec.peers[0].transitTo[0]
- name: leading zeros
  spec: {vpcName: hub, peers: [{tenantNamespace: a, vpcName: b, transitTo: [010.1.0.0/16]}]}
  refused: spec.peers[0].transitTo[0]
- name: IPv4 inside IPv6
  spec: {vpcName: hub, peers: [{tenantNamespace: a, vpcName: b, transitTo: ["::ffff:10.0.0.0/104"]}]}
  refused: spec.peers[0].transitTo[0]
- name: transit both ways
  spec:
    vpcName: hub
    peers:
      - {tenantNamespace: a, vpcName: b, transitTo: [0.0.0.0/0], allowTransit: {gateway: g, destinations: [0.0.0.0/0]}}
  refused: spec.peers[0].transitTo
- name: transit to nowhere
  spec: {vpcName: hub, peers: [{tenantNamespace: a, vpcName: b, allowTransit: {gateway: g, destinations: []}}]}
  refused: spec.peers[0].allowTransit.destinations
- name: two addresses of one family
  spec: {vpcName: hub, gateways: [{name: g, addresses: [10.0.0.1, 10.0.0.2]}]}
  refused: spec.gateways[0].addresses
- name: gateway address with a mask
  spec: {vpcName: hub, gateways: [{name: g, addresses: [10.0.0.1/24]}]}
  refused: spec.gateways[0].addresses[0]
- name: next hop of the other family
  spec: {vpcName: hub, routes: [{cidr: 192.0.2.0/24, nextHopIP: "fd00::1"}]}
  refused: spec.routes[0].nextHopIP
- name: two next hops for one destination
  spec:
    vpcName: hub
    routes: [{cidr: 192.0.2.0/24, nextHopIP: 10.0.0.1}, {cidr: 192.0.2.0/24, nextHopIP: 10.0.0.2}]
  refused: spec.routes
- name: rules, a path through a hub, and standing consent
  spec:
    vpcName: hub
    siblings: Isolated
    peers:
      - tenantNamespace: a
        vpcName: b
        inbound:
          default: Deny
          allow: [{subnets: [db], protocol: TCP, ports: ["1", "9100-9199", "65535"]}, {protocol: ICMP}, {protocol: SCTP}]
        allowTransit: {gateway: g, toPeers: true}
      - {tenantNamespace: a, vpcName: c, via: {tenantNamespace: a, vpcName: b}, inbound: {default: Allow}}
    acceptPeers:
      - namespaceSelector: {matchLabels: {tier: tenant}}
        acceptCIDRs: [10.128.0.0/9]
        inbound: {default: Deny}
        maxPerNamespace: 1
- name: inbound without a default
  spec:
    vpcName: hub
    peers:
      - {tenantNamespace: a, vpcName: b, inbound: {}}
  refused: default
- name: rules that restrict nothing
  spec:
    vpcName: hub
    peers:
      - {tenantNamespace: a, vpcName: b, inbound: {default: Allow, allow: [{protocol: TCP}]}}
  refused: spec.peers[0].inbound.allow
- name: rule without a protocol
  spec:
    vpcName: hub
    peers:
      - {tenantNamespace: a, vpcName: b, inbound: {default: Deny, allow: [{ports: ["53"]}]}}
  refused: protocol
- name: protocol in lower case
  spec:
    vpcName: hub
    peers:
      - {tenantNamespace: a, vpcName: b, inbound: {default: Deny, allow: [{protocol: tcp}]}}
  refused: spec.peers[0].inbound.allow[0].protocol
- name: ICMP with ports
  spec:
    vpcName: hub
    peers:
      - {tenantNamespace: a, vpcName: b, inbound: {default: Deny, allow: [{protocol: ICMP, ports: ["8"]}]}}
  refused: spec.peers[0].inbound.allow[0].ports
- name: no ports, which would read as all
  spec:
    vpcName: hub
    peers:
      - {tenantNamespace: a, vpcName: b, inbound: {default: Deny, allow: [{protocol: TCP, ports: []}]}}
  refused: spec.peers[0].inbound.allow[0].ports
- name: no subnets, which would read as all
  spec:
    vpcName: hub
    peers:
      - {tenantNamespace: a, vpcName: b, inbound: {default: Deny, allow: [{protocol: TCP, subnets: []}]}}
  refused: spec.peers[0].inbound.allow[0].subnets
- name: port 0
  spec:
    vpcName: hub
    peers:
      - {tenantNamespace: a, vpcName: b, inbound: {default: Deny, allow: [{protocol: TCP, ports: ["0"]}]}}
  refused: spec.peers[0].inbound.allow[0].ports
- name: port past 65535
  spec:
    vpcName: hub
    peers:
      - {tenantNamespace: a, vpcName: b, inbound: {default: Deny, allow: [{protocol: TCP, ports: ["65536"]}]}}
  refused: spec.peers[0].inbound.allow[0].ports
- name: range past 65535
  spec:
    vpcName: hub
    peers:
      - {tenantNamespace: a, vpcName: b, inbound: {default: Deny, allow: [{protocol: TCP, ports: ["1-65536"]}]}}
  refused: spec.peers[0].inbound.allow[0].ports
- name: range that runs backwards
  spec:
    vpcName: hub
    peers:
      - {tenantNamespace: a, vpcName: b, inbound: {default: Deny, allow: [{protocol: TCP, ports: ["90-80"]}]}}
  refused: spec.peers[0].inbound.allow[0].ports
- name: a match in place of a port
  spec:
    vpcName: hub
    peers:
      - {tenantNamespace: a, vpcName: b, inbound: {default: Deny, allow: [{protocol: TCP, ports: ["1 || ip"]}]}}
  refused: spec.peers[0].inbound.allow[0].ports
- name: transit that allows nothing
  spec:
    vpcName: hub
    peers:
      - {tenantNamespace: a, vpcName: b, allowTransit: {gateway: g, toPeers: false}}
  refused: spec.peers[0].allowTransit.destinations
- name: via the peer itself
  spec:
    vpcName: hub
    peers:
      - {tenantNamespace: a, vpcName: b, via: {tenantNamespace: a, vpcName: b}}
  refused: spec.peers[0].via
- name: via with transit
  spec:
    vpcName: hub
    peers:
      - {tenantNamespace: a, vpcName: b, via: {tenantNamespace: a, vpcName: c}, transitTo: [0.0.0.0/0]}
  refused: spec.peers[0].via
- name: standing consent to any prefix
  spec: {vpcName: hub, acceptPeers: [{namespaceSelector: {}}]}
  refused: acceptCIDRs
- name: standing consent without a selector
  spec: {vpcName: hub, acceptPeers: [{acceptCIDRs: [10.0.0.0/8]}]}
  refused: namespaceSelector
- name: standing consent to no link
  spec: {vpcName: hub, acceptPeers: [{namespaceSelector: {}, acceptCIDRs: [10.0.0.0/8], maxPerNamespace: 0}]}
  refused: spec.acceptPeers[0].maxPerNamespace
- name: siblings misspelt
  spec: {vpcName: hub, siblings: isolated}
  refused: spec.siblings
