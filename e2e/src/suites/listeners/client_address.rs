//! The client's address behind load balancers and proxies, and the rules that rest on it.

use anyhow::{Result, ensure};
use tokio::{io::AsyncReadExt, net::TcpListener};

use super::world::{NOTHING, OPEN, SHARED_PORTS, World, http, https, same, stream, tls};
use crate::{
    rig::eventually,
    traffic::{self, Backend, Connection},
};

const BALANCER: &str = "127.0.0.2";
const CDN: &str = "127.0.0.3";
const STRANGER: &str = "127.0.0.9";
const FRIEND: &str = "203.0.113.5";
const ONLY_FRIENDS: &str = "allowSourceCIDRs: [203.0.113.0/24, '2001:db8::/32']";

/// From a peer, which first sends a PROXY header if it speaks for a client.
async fn connect(world: &World, port: u16, peer: &str, client: Option<&str>) -> Result<Connection> {
    let mut connection = traffic::connect_from(peer.parse()?, world.fleet.tcp(port).await?).await?;
    if let Some(client) = client {
        let (family, own) =
            if client.contains(':') { ("TCP6", "2001:db8::2") } else { ("TCP4", "192.0.2.1") };
        connection.send(format!("PROXY {family} {client} {own} 40000 {port}\r\n").as_bytes()).await?;
    }
    Ok(connection)
}

/// The client as the backend was told of it, or the status, over each of HTTP and HTTPS.
async fn seen(world: &World, host: &str, peer: &str, client: Option<&str>, forwarded: &str) -> [String; 2] {
    let get = async |port| {
        let mut connection = connect(world, port, peer, client).await?;
        if port == 443 {
            connection = connection.tls(world.ca.client(None)?, host).await?;
        }
        let headers = [("x-forwarded-for", forwarded), ("x-real-ip", "6.6.6.6")];
        let reply = connection
            .http()
            .await?
            .get_with(host, "/", &headers[usize::from(forwarded.is_empty())..])
            .await?;
        anyhow::Ok(if reply.status == 200 { reply.header("seen-x-real-ip").into() } else { reply.summary() })
    };
    [get(80).await, get(443).await].map(|it| it.unwrap_or_else(|_| NOTHING.into()))
}

pub async fn only_a_trusted_peer_speaks_for_a_client() -> Result<()> {
    let (world, _envoy) = World::start(OPEN).await?;
    world.tenant("shop", &["*.shop.test"]).await?;
    let listeners = [
        http("plain", "a.shop.test", "shop"),
        https("web", "a.shop.test", "shop"),
        format!("{ONLY_FRIENDS}, {}", http("plain-staff", "staff.shop.test", "shop")),
        format!("{ONLY_FRIENDS}, {}", https("staff", "staff.shop.test", "shop")),
        format!("{ONLY_FRIENDS}, {}", stream("db", "TCP", 5000, "shop")),
        format!("{ONLY_FRIENDS}, {}", tls("secure-db", "db.shop.test", "shop")),
    ];
    world.set("shop/site", &listeners).await?;
    world.listener_is("shop/site", "db", "Accepted=False UnsupportedSetting").await?;
    world.answers(&[("https://a.shop.test", "shop"), ("https://staff.shop.test", NOTHING)]).await?;

    for shards in ["", "tlsShards: 4,"] {
        let trusted =
            format!("proxyProtocolFrom: [{BALANCER}/32], forwardedHeadersFrom: [{CDN}/32, 198.51.100.0/24]");
        world.apply_fleet(&format!("{OPEN}, traffic: {{{shards} clientAddress: {{{trusted}}}}}")).await?;
        world.fleet_is("Programmed").await?;
        world.set_is("shop/site", "Programmed").await?;
        eventually("requests are judged by their client", || requests(&world)).await?;
        eventually("streams are judged by their client", || streams(&world)).await?;
    }
    Ok(())
}

async fn requests(world: &World) -> Result<()> {
    // The peer, the client in its PROXY header, its x-forwarded-for, and who is believed to be the client.
    let table = [
        (STRANGER, None, "", STRANGER),
        (STRANGER, None, FRIEND, STRANGER),
        (BALANCER, Some(FRIEND), "6.6.6.6", FRIEND),
        (BALANCER, Some("2001:db8::5"), "", "2001:db8::5"),
        (BALANCER, Some("192.0.2.9"), FRIEND, "192.0.2.9"),
        (CDN, None, FRIEND, FRIEND),
        (CDN, None, "203.0.113.5, 192.0.2.9", "192.0.2.9"),
        (CDN, None, "6.6.6.6, 203.0.113.5, 198.51.100.1", FRIEND),
        (BALANCER, Some("198.51.100.7"), FRIEND, FRIEND),
    ];
    for row @ (peer, client, forwarded, believed) in table {
        let is_friend = believed == FRIEND || believed.contains(':');
        same(
            &(row, seen(world, "a.shop.test", peer, client, forwarded).await),
            &(row, [believed; 2].map(String::from)),
        )?;
        let staff = if is_friend { believed } else { "403" };
        same(
            &(row, seen(world, "staff.shop.test", peer, client, forwarded).await),
            &(row, [staff; 2].map(String::from)),
        )?;
    }
    for (peer, client) in [(STRANGER, Some(FRIEND)), (CDN, Some(FRIEND)), (BALANCER, None)] {
        let answers = seen(world, "a.shop.test", peer, client, "").await;
        ensure!(
            answers.iter().all(|it| [NOTHING, "400"].contains(&&**it)),
            "{peer} for {client:?} got {answers:?}"
        );
    }
    Ok(())
}

async fn streams(world: &World) -> Result<()> {
    for (peer, client, is_let_in) in [
        (BALANCER, Some(FRIEND), true),
        (BALANCER, Some("192.0.2.9"), false),
        (STRANGER, Some(FRIEND), false),
        (STRANGER, None, false),
    ] {
        let plain = connect(world, 5000, peer, client).await?.say("ping").await;
        let secure = async {
            connect(world, 443, peer, client)
                .await?
                .tls(world.ca.client(None)?, "db.shop.test")
                .await?
                .say("ping")
                .await
        };
        same(&(peer, client, plain.is_ok(), secure.await.is_ok()), &(peer, client, is_let_in, is_let_in))?;
    }
    Ok(())
}

pub async fn a_backend_is_told_of_its_client() -> Result<()> {
    let (world, _envoy) =
        World::start(&format!("{OPEN}, traffic: {{clientAddress: {{proxyProtocolFrom: [{BALANCER}/32]}}}}"))
            .await?;
    let pod = world.tenant("shop", &[]).await?;
    let raw = TcpListener::bind((pod.address, 7999)).await?;
    let mut slice = Backend::slice("shop", "shop", &[&pod]);
    slice["ports"][2]["port"] = 7999.into();
    world.cluster.apply_object(&slice).await?;
    world
        .serve("shop/site", &[format!("sendProxyProtocol: true, {}", stream("told", "TCP", 5000, "shop"))])
        .await?;
    for (peer, client, expected) in
        [(BALANCER, Some(FRIEND), [203, 0, 113, 5]), (STRANGER, None, [127, 0, 0, 9])]
    {
        let mut connection = connect(&world, 5000, peer, client).await?;
        connection.send(b"ping").await?;
        let mut header = [0; 32];
        raw.accept().await?.0.read_exact(&mut header).await?;
        same(
            &[&header[..12], &header[16..20], &header[28..]],
            &[b"\r\n\r\n\0\r\nQUIT\n".as_slice(), &expected, b"ping"],
        )?;
    }
    Ok(())
}

pub async fn a_services_source_ranges_hold_for_tcp_and_udp() -> Result<()> {
    let world = World::without_fleet(&[]).await?;
    let local = format!("type: NodePort, externalTrafficPolicy: Local, {SHARED_PORTS}");
    let _envoy = world.open(&local, &format!("{OPEN}, loadBalancerClass: marline.dev/public")).await?;
    let pod = world.tenant("shop", &[]).await?;
    world.cluster.apply_object(&Backend::slice("shop", "game", &[&pod])).await?;
    let ports = "ports: [{name: tcp, port: 5100}, {name: udp, port: 5100, protocol: UDP}]";
    for (range, answer) in [("127.0.0.1/32", "shop"), ("192.0.2.0/24", NOTHING), ("' 127.0.0.1/8'", "shop")] {
        let spec = format!(
            "type: LoadBalancer, loadBalancerClass: marline.dev/public, loadBalancerSourceRanges: [{range}], {ports}"
        );
        world.apply_service("shop", "game", &spec).await?;
        world.answers(&[("tcp://fleet:5100", answer), ("udp://fleet:5100", answer)]).await?;
    }
    // Behind nodes that hide the client, it is closed rather than judged on their addresses.
    world.apply_service("edge", "envoy", &local.replace("Local", "Cluster")).await?;
    world.answers(&[("tcp://fleet:5100", NOTHING), ("udp://fleet:5100", NOTHING)]).await
}
