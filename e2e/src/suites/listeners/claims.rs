//! Who may have which hostname and port, and who keeps it.

use anyhow::{Context, Result, ensure};

use super::world::{NOTHING, SHARED_PORTS, World, http, https, on_port, same, stream};

const GRANTS: &str = "grants: [
    {namespaceSelector: {matchLabels: {team: shop}}, hostnames: ['*.shop.test'], ports: ['5000-5010', '53']},
    {namespaceSelector: {matchLabels: {team: rival}}, ports: ['5000', '5001', '64565']},
    {namespaceSelector: {matchLabels: {wildcards: allowed}}, hostnames: ['*.test']}]";

pub async fn grants_decide_and_then_the_holder_keeps() -> Result<()> {
    let mut world = World::without_fleet(&[]).await?;
    // Older, and first by name: it would win any tie.
    world.tenant("rival", &["*.shop.test"]).await?;
    world.set("rival/old", &[http("own", "rival.test", "rival")]).await?;
    world.listener_is("rival/old", "own", "Accepted=False FleetNotFound").await?;
    let _envoy = world.open(SHARED_PORTS, &GRANTS.replace('\n', "")).await?;
    world.set_is("rival/old", "Programmed").await?;
    world.tenant("shop", &["*.shop.test"]).await?;
    nothing_without_a_grant(&world).await?;

    let site = [
        https("web", "www.shop.test", "shop"),
        stream("raw", "TCP", 5000, "shop"),
        stream("dns", "UDP", 53, "shop"),
    ];
    world.serve("shop/site", &site).await?;
    world.namespace("rival", "team: rival, wildcards: allowed").await?;
    let grabs = [
        https("same", "www.shop.test", "rival"),
        on_port(5001, http("other-port", "www.shop.test", "rival")),
        http("wildcard", "*.shop.test", "rival"),
        stream("port", "TCP", 5000, "rival"),
        stream("bound-port", "UDP", 64565, "rival"),
        stream("udp", "UDP", 5000, "rival"),
    ];
    world.set("rival/old", &grabs).await?;
    rival_is_kept_out(&world).await?;
    world
        .answers(&[
            ("https://www.shop.test", "shop"),
            ("udp://fleet:53", "shop"),
            ("udp://fleet:5000", "rival"),
        ])
        .await?;

    holds_through_edits(&world, &site).await?;
    world.delete("Secret", "shop/tls").await?;
    world.set_is("shop/site", "SecretNotFound").await?;
    world.operator.restart().await?;
    world.serve("rival/proof", &[http("own", "rival.test", "rival")]).await?;
    rival_is_kept_out(&world).await?;
    world.answers_now(&[("https://www.shop.test", NOTHING)]).await?;

    // The holder leaves, and the loser takes over.
    world.delete("ListenerSet", "shop/site").await?;
    world.set_is("rival/old", "Programmed").await?;
    world
        .answers(&[
            ("https://www.shop.test", "rival"),
            ("tcp://fleet:5000", "rival"),
            ("udp://fleet:64565", "rival"),
        ])
        .await?;

    // Grants come before holding.
    world.set("shop/site", &[stream("raw", "TCP", 5000, "shop")]).await?;
    world.set_is("shop/site", "ProtocolConflict").await?;
    world.namespace("rival", "team: former").await?;
    world.set_is("rival/old", "NotAllowed").await?;
    world.answers(&[("tcp://fleet:5000", "shop"), ("https://www.shop.test", NOTHING)]).await?;
    world.added_ports_are(&["tcp-5000"]).await
}

async fn nothing_without_a_grant(world: &World) -> Result<()> {
    world.tenant("stranger", &[]).await?;
    let asks = [
        ("stranger", http("web", "stranger.test", "stranger")),
        ("shop", http("web", "bank.test", "shop")),
        ("shop", http("web", "shop.test", "shop")),
        ("shop", stream("web", "TCP", 5011, "shop")),
        ("shop", on_port(5011, http("web", "www.shop.test", "shop"))),
        ("rival", http("web", "*.rival.test", "rival")),
    ];
    for (namespace, listener) in asks {
        let set = format!("{namespace}/ungranted");
        world.set(&set, &[listener]).await?;
        world.listener_is(&set, "web", "Accepted=False NotAllowed").await?;
        same(&world.set_is(&set, "NotAllowed").await?.status.context("no status")?.address, &None)?;
    }
    world
        .answers_now(&[
            ("http://stranger.test", "404"),
            ("http://a.rival.test", "404"),
            ("http://www.shop.test:5011", NOTHING),
        ])
        .await?;
    world.added_ports_are(&[]).await
}

async fn rival_is_kept_out(world: &World) -> Result<()> {
    for (listener, condition) in [
        ("same", "Conflicted=True HostnameConflict"),
        ("other-port", "Conflicted=True HostnameConflict"),
        ("wildcard", "Conflicted=True HostnameConflict"),
        ("port", "Conflicted=True ProtocolConflict"),
        ("bound-port", "Accepted=False PortUnavailable"),
    ] {
        let said = format!("{:?}", world.listener_is("rival/old", listener, condition).await?);
        ensure!(!said.contains("shop/"), "a status names another tenant's object: {said}");
    }
    world
        .answers(&[
            ("http://other.shop.test", "404"),
            ("http://www.shop.test:5001", NOTHING),
            ("tcp://fleet:5000", "shop"),
        ])
        .await
}

async fn holds_through_edits(world: &World, site: &[String; 3]) -> Result<()> {
    let [web, raw, dns] = site;
    let renamed =
        [http("plain", "www.shop.test", "shop"), stream("renamed", "TCP", 5000, "shop"), dns.clone()];
    world.serve("shop/site", &renamed).await?;
    rival_is_kept_out(world).await?;
    world.answers(&[("http://www.shop.test", "shop")]).await?;

    // Within one set both sides are refused, and still nobody else gets in.
    world.set("shop/site", &[web, &https("twin", "www.shop.test", "shop"), raw, dns]).await?;
    for listener in ["web", "twin"] {
        world.listener_is("shop/site", listener, "Conflicted=True HostnameConflict").await?;
    }
    rival_is_kept_out(world).await?;
    world.answers(&[("https://www.shop.test", NOTHING), ("http://www.shop.test", "404")]).await?;
    world.serve("shop/site", site).await.map(drop)
}
