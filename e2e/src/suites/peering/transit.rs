//! A hub with a firewall and three spokes. Until the last part, guests have only the routes that marline gave them.

use anyhow::{Context, Result, ensure};
use futures::future::try_join_all;
use serde_json::json;

use super::scene::{Scene, manifest, peer};
use crate::rig::{Cluster, Guest, KubeOvn, Ovn, Ping, Trace};

const OUTSIDE: &str = "203.0.113.9";
const OUTSIDE_V6: &str = "2001:db8::9";
const WIRE: [(&str, &str); 2] = [("203.0.113.1/24", "203.0.113.9/24"), ("2001:db8::1/64", "2001:db8::9/64")];
/// The gateway's addresses, which move with the active firewall.
const FLOATING: [&str; 2] = ["10.0.0.10/27", "fd00::10/64"];

struct Guests {
    firewall: Guest,
    /// Beside the firewall, in the subnet that the hub offers.
    service: Guest,
    internal: Guest,
    one: Guest,
    /// In spoke01's subnet that is not offered.
    data: Guest,
    two: Guest,
    three: Guest,
    suitor: Guest,
    stranger: Guest,
    outside: Guest,
}

pub async fn only_what_was_agreed_is_delivered() -> Result<()> {
    let (scene, ovn, kube_ovn) = Scene::with_ovn("hub-and-spokes").await?;
    scene.cluster.install_webhooks(&scene.operator).await?;
    declare(&scene, "subnets: [firewall]").await?;
    kube_ovn.settle().await?;
    let mut guests = guests(&scene.cluster, &ovn).await?;

    delivered(&ovn, &guests).await?;
    let outside = fail_over(&scene.cluster, &ovn, &mut guests).await?;
    let guests = Guests { outside, ..guests };
    ensure!(guests.two.ping("10.1.0.2").await? == Ping::NoRoute, "a spoke was given a route to another");
    ensure!(
        guests.data.ping("10.0.0.2").await? == Ping::NoRoute,
        "a subnet that is not offered was given a route"
    );

    cheat(&scene, &guests).await?;
    dropped(&ovn, &kube_ovn, &guests).await?;

    // Transit does not need the firewall's subnet to be offered, and does not open it.
    declare(&scene, "subnets: [internal]").await?;
    kube_ovn.ensure_no_refusals().await?;
    guests.one.reaches(&guests.outside, OUTSIDE).await?;
    guests.one.reaches(&guests.outside, OUTSIDE_V6).await?;
    for without_acls in [None, Some("firewall"), Some("one-apps")] {
        kube_ovn.withhold_acls(without_acls).await?;
        is_dropped(&ovn, &guests.one, "10.1.0.2", &guests.service, "10.0.0.2").await?;
        is_dropped(&ovn, &guests.service, "10.0.0.2", &guests.one, "10.1.0.2").await?;
    }

    // It is the policies that hold while the ACLs are absent: without them the same probe gets through.
    let paused = json!({ "annotations": { "marline.dev/paused": "true" } });
    scene.patch_vpc("hub", json!({ "metadata": paused, "spec": { "policyRoutes": null } })).await?;
    kube_ovn.withhold_acls(Some("firewall")).await?;
    ensure!(guests.two.delivers(Some("10.2.0.2"), &guests.service, "10.0.0.2").await?);
    ovn.ensure_matches_parse()
}

async fn declare(scene: &Scene, offer: &str) -> Result<()> {
    let transit = format!("{offer}, allowTransit: {{gateway: firewall, destinations: [0.0.0.0/0, '::/0']}}");
    let hub = format!(
        "peers: [{}, {}, {}],
         gateways: [{{name: firewall, addresses: [10.0.0.10, 'fd00::10'],
                      localTransit: {{subnets: [internal], destinations: [203.0.113.0/24]}}}}]",
        peer("spoke01", &transit),
        peer("spoke02", &transit),
        peer("spoke03", offer),
    );
    let everywhere = peer("hub", "subnets: [one-apps], transitTo: [0.0.0.0/0, '::/0']");
    scene.cluster.apply(&manifest("hub", &hub)).await?;
    scene
        .cluster
        .apply(&manifest("spoke01", &format!("peers: [{everywhere}], guestRoutes: {{defaultRoute: true}}")))
        .await?;
    scene.declare("spoke02", "hub", "transitTo: [203.0.113.0/24]").await?;
    scene.declare("spoke03", "hub", "").await?;
    scene.declare("suitor", "hub", "").await?;

    scene.expect("suitor", "AwaitingRemoteDeclaration").await?;
    scene.all_ready(&["hub", "spoke01", "spoke02", "spoke03"]).await
}

async fn guests(cluster: &Cluster, ovn: &Ovn) -> Result<Guests> {
    let firewall = cluster
        .pod_guest(ovn, "fw-a", "firewall", &["10.0.0.8/27", "fd00::8/64", FLOATING[0], FLOATING[1]])
        .await?;
    firewall.enable_forwarding()?;
    Ok(Guests {
        outside: firewall.outside_host("outside-a", &WIRE).await?,
        firewall,
        service: cluster.pod_guest(ovn, "service", "firewall", &["10.0.0.2/27", "fd00::2/64"]).await?,
        internal: cluster.pod_guest(ovn, "staff", "internal", &["10.0.0.34/27", "fd00:0:0:1::2/64"]).await?,
        one: cluster.pod_guest(ovn, "one", "one-apps", &["10.1.0.2/27", "fd00:1::2/64"]).await?,
        data: cluster.pod_guest(ovn, "data", "one-data", &["10.1.0.34/27"]).await?,
        two: cluster.pod_guest(ovn, "two", "two-apps", &["10.2.0.2/27"]).await?,
        three: cluster.pod_guest(ovn, "three", "three-apps", &["fd00:3::2/64"]).await?,
        suitor: cluster.pod_guest(ovn, "hopeful", "suitor-apps", &["10.4.0.2/27"]).await?,
        stranger: cluster.pod_guest(ovn, "unknown", "stranger-apps", &["10.5.0.2/27"]).await?,
    })
}

async fn delivered(ovn: &Ovn, guests: &Guests) -> Result<()> {
    let Guests { firewall, service, internal, one, data, two, three, outside, .. } = guests;
    for (a, a_address, b, b_address) in [
        // Siblings.
        (service, "10.0.0.2", internal, "10.0.0.34"),
        (service, "fd00::2", internal, "fd00:0:0:1::2"),
        (one, "10.1.0.2", data, "10.1.0.34"),
        // Peers: dual stack, IPv4 in another namespace, and IPv6 alone.
        (one, "10.1.0.2", service, "10.0.0.2"),
        (one, "fd00:1::2", service, "fd00::2"),
        (two, "10.2.0.2", service, "10.0.0.2"),
        (three, "fd00:3::2", service, "fd00::2"),
    ] {
        for (from, source, to, destination) in [(a, a_address, b, b_address), (b, b_address, a, a_address)] {
            let trace = ovn.trace(from, source, destination).await?;
            ensure!(trace == Trace::Delivered(to.name().into()), "{source} to {destination}: {trace:?}");
            from.reaches(to, destination).await?;
        }
    }
    for (from, source, destination) in [
        (one, "10.1.0.2", OUTSIDE),
        (one, "fd00:1::2", OUTSIDE_V6),
        (two, "10.2.0.2", OUTSIDE),
        (internal, "10.0.0.34", OUTSIDE),
    ] {
        let trace = ovn.trace(from, source, destination).await?;
        ensure!(trace == Trace::Delivered(firewall.name().into()), "{source} to {destination}: {trace:?}");
        from.reaches(outside, destination).await?;
    }
    Ok(())
}

/// Moves the gateway's addresses to a second firewall, and returns the outside host behind that one.
async fn fail_over(cluster: &Cluster, ovn: &Ovn, guests: &mut Guests) -> Result<Guest> {
    let mut standby = cluster.pod_guest(ovn, "fw-b", "firewall", &["10.0.0.9/27", "fd00::9/64"]).await?;
    standby.enable_forwarding()?;
    let outside = standby.outside_host("outside-b", &WIRE).await?;
    let mark = cluster.audit_mark().await?;
    for address in FLOATING {
        guests.firewall.remove_address(address).await?;
        standby.add_address(address).await?;
    }
    ensure!(ovn.trace(&guests.two, "10.2.0.2", OUTSIDE).await? == Trace::Delivered(standby.name().into()));
    for (from, destination) in [(&guests.one, OUTSIDE), (&guests.one, OUTSIDE_V6), (&guests.two, OUTSIDE)] {
        from.reaches(&outside, destination).await?;
    }
    let writes = cluster.operator_writes_since(mark).await?;
    ensure!(
        writes.iter().all(|write| write.object.api_group != "kubeovn.io"),
        "a failover needed marline: {writes:?}"
    );
    guests.firewall = standby;
    Ok(outside)
}

/// Everyone gives themselves every route that they can, in the guest and in their own router.
async fn cheat(scene: &Scene, guests: &Guests) -> Result<()> {
    let Guests { internal, one, data, two, three, suitor, stranger, service, firewall, .. } = guests;
    for (guest, gateway) in [
        (service, "10.0.0.1"),
        (internal, "10.0.0.33"),
        (data, "10.1.0.33"),
        (two, "10.2.0.1"),
        (three, "fd00:3::1"),
        (suitor, "10.4.0.1"),
        (stranger, "10.5.0.1"),
    ] {
        guest.add_route("default", Some(gateway)).await?;
    }
    firewall.add_route("10.0.0.0/8", Some("10.0.0.1")).await?;
    for (guest, address) in [(one, "100.64.0.8/32"), (two, "100.64.0.9/32")] {
        guest.add_unlisted_address(address).await?;
    }

    let hub = scene.vpc("hub").await?.spec.vpc_peerings;
    for (spoke, everywhere, family) in [("spoke02", "0.0.0.0/0", 0), ("spoke03", "::/0", 1)] {
        let link = hub.iter().find(|link| link.remote_vpc.as_deref() == Some(spoke));
        let address =
            link.and_then(|link| link.local_connect_ip.as_ref()?.split(',').nth(family)?.split('/').next());
        let default =
            json!({ "cidr": everywhere, "nextHopIP": address.context("the hub has no such link")? });
        scene.append("vpc", spoke, "staticRoutes", &default).await?;
    }
    let half_a_link = json!({
        "vpcPeerings": [{ "remoteVpc": "hub", "localConnectIP": "169.254.250.1/30" }],
        "staticRoutes": [{ "cidr": "0.0.0.0/0", "nextHopIP": "169.254.250.2" }],
    });
    scene.patch_vpc("suitor", json!({ "spec": half_a_link })).await?;
    // The cheats' own ACLs would stop them first, and hide what the other side does.
    for (subnet, vpc) in [
        ("suitor-apps", "suitor"),
        ("stranger-apps", "stranger"),
        ("two-apps", "spoke02"),
        ("three-apps", "spoke03"),
        ("one-data", "spoke01"),
    ] {
        let outward = format!("outport == \"{subnet}-{vpc}\"");
        let acl =
            json!({ "direction": "to-lport", "priority": 1500, "match": outward, "action": "allow-related" });
        scene.append("subnet", subnet, "acls", &acl).await?;
    }
    Ok(())
}

async fn dropped(ovn: &Ovn, kube_ovn: &KubeOvn, guests: &Guests) -> Result<()> {
    let Guests { firewall, service, internal, one, data, two, three, suitor, stranger, outside } = guests;
    let by_destination = [
        (
            "one-apps",
            one,
            vec![
                (two, "10.2.0.2", "10.1.0.2"),
                (three, "fd00:3::2", "fd00:1::2"),
                (two, "100.64.0.9", "10.1.0.2"),
                (internal, "10.0.0.34", "10.1.0.2"),
                (outside, OUTSIDE, "10.1.0.2"),
                (outside, OUTSIDE_V6, "fd00:1::2"),
            ],
        ),
        (
            "two-apps",
            two,
            vec![
                (one, "10.1.0.2", "10.2.0.2"),
                (one, "100.64.0.8", "10.2.0.2"),
                (outside, OUTSIDE, "10.2.0.2"),
            ],
        ),
        ("one-data", data, vec![(service, "10.0.0.2", "10.1.0.34"), (two, "10.2.0.2", "10.1.0.34")]),
        (
            "internal",
            internal,
            vec![
                (one, "10.1.0.2", "10.0.0.34"),
                (two, "10.2.0.2", "10.0.0.34"),
                (two, "100.64.0.9", "10.0.0.34"),
                (three, "fd00:3::2", "fd00:0:0:1::2"),
                (outside, OUTSIDE, "10.0.0.34"),
            ],
        ),
        (
            "firewall",
            service,
            vec![
                (data, "10.1.0.34", "10.0.0.2"),
                (two, "100.64.0.9", "10.0.0.2"),
                (suitor, "10.4.0.2", "10.0.0.2"),
                (stranger, "10.5.0.2", "10.0.0.2"),
            ],
        ),
        (
            "firewall",
            outside,
            vec![
                (data, "10.1.0.34", OUTSIDE),
                (three, "fd00:3::2", OUTSIDE_V6),
                (two, "100.64.0.9", OUTSIDE),
            ],
        ),
    ];
    for (subnet, to, paths) in by_destination {
        for without_acls in [None, Some(subnet)] {
            kube_ovn.withhold_acls(without_acls).await?;
            let checks = paths.iter().map(|(from, source, destination)| async move {
                // OVN first sees an outside host's packet on the firewall's port.
                let port = if from.name() == outside.name() { firewall } else { from };
                traces_to_nothing(ovn, port, source, destination).await?;
                carries_nothing(from, source, to, destination).await
            });
            try_join_all(checks)
                .await
                .with_context(|| format!("with the ACLs of {without_acls:?} absent"))?;
        }
    }
    // The same probes pass on an agreed path, so the silence above is the network's.
    kube_ovn.withhold_acls(None).await?;
    ensure!(two.delivers(Some("10.2.0.2"), service, "10.0.0.2").await?);
    two.reaches(outside, OUTSIDE).await
}

async fn is_dropped(ovn: &Ovn, from: &Guest, source: &str, to: &Guest, destination: &str) -> Result<()> {
    traces_to_nothing(ovn, from, source, destination).await?;
    carries_nothing(from, source, to, destination).await
}

async fn traces_to_nothing(ovn: &Ovn, from: &Guest, source: &str, destination: &str) -> Result<()> {
    let trace = ovn.trace(from, source, destination).await?;
    ensure!(trace == Trace::Dropped, "{source} to {destination}: {trace:?}");
    Ok(())
}

async fn carries_nothing(from: &Guest, source: &str, to: &Guest, destination: &str) -> Result<()> {
    let (datagram, ping) =
        tokio::try_join!(from.delivers(Some(source), to, destination), from.ping_from(source, destination))?;
    ensure!(!datagram && ping == Ping::Lost, "{source} to {destination}: datagram {datagram}, ping {ping:?}");
    Ok(())
}
