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
