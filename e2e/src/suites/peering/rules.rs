//! Ports, directions, isolated siblings, standing consent, and two spokes through a stateful firewall.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde_json::json;
use tokio::time::timeout;

use super::scene::{Scene, manifest, peer};
use crate::rig::{
    Guest, Ping, eventually,
    ovn::Probe::{self, Tcp, Udp},
    write_file,
};

const SHUT: &str = "inbound: {default: Deny}";
const SERVICES: &str = "inbound: {default: Deny, allow: [{subnets: [firewall], protocol: TCP, ports: ['5432', '9100-9199']}, \
                        {protocol: UDP, ports: ['53']}, {subnets: [internal], protocol: ICMP}]}";

pub async fn only_the_allowed_ports_open_and_only_one_way() -> Result<()> {
    let (scene, ovn, kube_ovn) = Scene::with_ovn("hub-and-spokes").await?;
    // Neither a subnet that is not private, nor someone's wider entry, may weaken a rule.
    scene.patch_subnet("internal", json!({ "spec": { "private": false } })).await?;
    scene.patch_subnet("one-apps", json!({ "spec": { "allowSubnets": ["10.0.0.0/16"] } })).await?;
    let standing =
        "namespaceSelector: {matchLabels: {tier: tenant}}, acceptCIDRs: [10.2.0.0/16], subnets: [internal]";
    let hub = format!(
        "siblings: Isolated, peers: [{}], acceptPeers: [{{{standing}, {SHUT}}}]",
        peer("spoke01", SERVICES)
    );
    scene.cluster.apply(&manifest("hub", &hub)).await?;
    scene.declare("spoke01", "hub", &format!("subnets: [one-apps], {SHUT}")).await?;
    scene.declare("spoke02", "hub", "").await?;
    scene.expect("spoke02", "AwaitingRemoteDeclaration").await?;
    scene.cluster.kubectl(&["label", "namespace", "tenant-globex", "tier=tenant"]).await?;
    scene.established(&["spoke01", "spoke02", "hub"], &kube_ovn).await?;
    let wide =
        scene.cluster.kubectl(&["get", "vpcp", "--namespace=tenant-acme", "-o=wide", "spoke01"]).await?;
    ensure!(wide.contains("None") && wide.contains("TCP/5432, TCP/9100-9199, UDP/53, ICMP"), wide);

    let service = ovn.routed_guest("service", "firewall", &["10.0.0.2/27", "fd00::2/64"]).await?;
    let staff = ovn.routed_guest("staff", "internal", &["10.0.0.34/27", "fd00:0:0:1::2/64"]).await?;
    let one = ovn.routed_guest("one", "one-apps", &["10.1.0.2/27", "fd00:1::2/64"]).await?;
    let two = ovn.routed_guest("two", "two-apps", &["10.2.0.2/27"]).await?;
    let on_two = two.serve("10.2.0.2", 80)?;
    for [at_service, at_staff, at_one] in
        [["10.0.0.2", "10.0.0.34", "10.1.0.2"], ["fd00::2", "fd00:0:0:1::2", "fd00:1::2"]]
    {
        let [database, low, high, past, dns] =
            [5432, 9100, 9199, 9200, 53].map(|port| service.serve(at_service, port));
        let (database, low, high, past, dns) = (database?, low?, high?, past?, dns?);
        let (on_staff, on_one) = (staff.serve(at_staff, 5432)?, one.serve(at_one, 5432)?);
        let open =
            [Tcp(&one, &database), Tcp(&one, &low), Tcp(&one, &high), Udp(&one, &dns), Tcp(&staff, &on_two)];
        let shut = [
            Tcp(&one, &past),
            Tcp(&one, &dns),
            Udp(&one, &database),
            Tcp(&one, &on_staff),
            Tcp(&service, &on_one),
            Udp(&service, &on_one),
            Tcp(&staff, &on_one),
            Tcp(&staff, &database),
            Udp(&service, &on_staff),
        ];
        for without_acls in [Some("firewall"), Some("internal"), Some("one-apps"), None] {
            kube_ovn.withhold_acls(without_acls).await?;
            Probe::check(&open, &shut)
                .await
                .with_context(|| format!("without the ACLs of {without_acls:?}"))?;
            let pings = tokio::try_join!(one.ping(at_staff), one.ping(at_service), staff.ping(at_one))?;
            ensure!(
                pings == (Ping::Answered, Ping::Lost, Ping::Lost),
                "{pings:?} without the ACLs of {without_acls:?}"
            );
        }
        let large = || async { timeout(Duration::from_secs(1), one.ask(dns.address, 4000)).await? };
        // The rig's userspace datapath shows an ACL no port in later fragments, so the routers alone judge these.
        kube_ovn.withhold_acls(Some("firewall")).await?;
        eventually("a datagram of several fragments is answered", large).await?;
        kube_ovn.withhold_acls(None).await?;
        // The ICMP error for a port that nobody listens on belongs to a connection that was allowed.
        let refusal =
            timeout(Duration::from_secs(10), one.ask((at_staff.parse::<std::net::IpAddr>()?, 53).into(), 16))
                .await;
        let refusal = refusal
            .context("related ICMP does not pass")?
            .err()
            .and_then(|error| error.downcast::<std::io::Error>().ok());
        ensure!(refusal.is_some_and(|error| error.kind() == std::io::ErrorKind::ConnectionRefused));
    }

    // What is left: toward a side that admits anything, only the ACLs can tell a datagram from a reply.
    let on_staff = staff.serve("10.0.0.34", 69)?;
    Probe::check(&[Udp(&staff, &on_two)], &[Udp(&two, &on_staff), Tcp(&two, &on_staff)]).await?;
    kube_ovn.withhold_acls(Some("internal")).await?;
    Probe::check(&[Udp(&two, &on_staff)], &[Tcp(&two, &on_staff)]).await?;
    kube_ovn.withhold_acls(None).await?;

    scene.cluster.kubectl(&["label", "namespace", "tenant-globex", "tier-"]).await?;
    scene.expect("spoke02", "AwaitingRemoteDeclaration").await?;
    eventually("the link goes with the label", || staff.is_blocked_from(&two, "10.2.0.2")).await?;
    kube_ovn.ensure_no_refusals().await?;
    ovn.ensure_matches_parse()
}

pub async fn two_spokes_meet_at_a_stateful_firewall() -> Result<()> {
    let (scene, ovn, kube_ovn) = Scene::with_ovn("hub-and-spokes").await?;
    scene.cluster.install_webhooks(&scene.operator).await?;
    let hub = |second: &str| {
        let peers = [("spoke01", "true"), ("spoke02", second)].map(|(spoke, to_peers)| {
            peer(spoke, &format!("subnets: [internal], allowTransit: {{gateway: fw, toPeers: {to_peers}, destinations: [192.0.2.0/24]}}"))
        });
        manifest(
            "hub",
            &format!("gateways: [{{name: fw, addresses: [10.0.0.10]}}], peers: [{}]", peers.join(", ")),
        )
    };
    let via = "via: {tenantNamespace: tenant-acme, vpcName: hub}";
    let web = "inbound: {default: Deny, allow: [{protocol: TCP}]}";
    for (spoke, other, terms) in [("spoke01", "spoke02", "subnets: [one-apps]"), ("spoke02", "spoke01", web)]
    {
        let peers = format!("peers: [{}, {}]", peer("hub", ""), peer(other, &format!("{via}, {terms}")));
        scene.cluster.apply(&manifest(spoke, &peers)).await?;
    }
    scene.cluster.apply(&hub("true")).await?;
    scene.established(&["spoke01", "spoke02", "hub"], &kube_ovn).await?;

    let firewall = scene.cluster.pod_guest(&ovn, "fw", "firewall", &["10.0.0.10/27", "fd00::10/64"]).await?;
    let one = scene.cluster.pod_guest(&ovn, "one", "one-apps", &["10.1.0.2/27", "fd00:1::2/64"]).await?;
    let two = scene.cluster.pod_guest(&ovn, "two", "two-apps", &["10.2.0.2/27"]).await?;
    let data = ovn.routed_guest("data", "one-data", &["10.1.0.34/27"]).await?;
    let (on_one, on_two, filtered) =
        (one.serve("10.1.0.2", 80)?, two.serve("10.2.0.2", 80)?, two.serve("10.2.0.2", 22)?);
    let control = data.serve("10.1.0.34", 80)?;
    let control = [Tcp(&one, &control)];
    let both_ways = [Tcp(&one, &on_two), Tcp(&two, &on_one)];
    Probe::check(&control, &both_ways).await.context("while the firewall is down")?;

    filter(&firewall).await?;
    for without_acls in [Some("firewall"), Some("two-apps"), None] {
        kube_ovn.withhold_acls(without_acls).await?;
        let shut = [Tcp(&one, &filtered), Tcp(&data, &on_two), Udp(&data, &on_two)];
        Probe::check(&[Tcp(&one, &on_two), Tcp(&two, &on_one)], &shut).await?;
    }
    Probe::check(&[Udp(&two, &on_one)], &[Udp(&one, &on_two)]).await?;
    // The firewall's subnet is not offered, and its word that a packet is too big gets through all the same.
    for spoke in ["10.1.0.0/27", "10.2.0.0/27"] {
        firewall.run(&format!("ip route replace {spoke} via 10.0.0.1 mtu lock 1200")).await?;
    }
    one.transfer(&two, "10.2.0.2").await?;

    scene.cluster.apply(&hub("false")).await?;
    scene.expect("spoke01", "TransitNotAllowed").await?;
    eventually("nothing passes", || Probe::check(&control, &both_ways)).await?;
    kube_ovn.ensure_no_refusals().await?;
    ovn.ensure_matches_parse()
}

/// Has a guest forward only connections whose every packet it has seen, and none to port 22.
async fn filter(firewall: &Guest) -> Result<()> {
    let rules = "table inet filter { chain forward { type filter hook forward priority 0; policy drop; \
                 ct state established,related accept; tcp dport != 22 tcp flags syn ct state new accept; \
                 meta l4proto udp accept; }; }";
    firewall.run(&format!("nft --file {}", write_file("firewall.nft", rules)?.display())).await?;
    firewall.enable_forwarding()
}
