//! Clients that hold on to what Envoy gives them.

use std::{fs, net::SocketAddr, time::Duration};

use anyhow::{Context, Result, ensure};
use futures::future::join_all;
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use tokio::{io::AsyncWriteExt, net::TcpStream, time::timeout};

use super::world::{EDGE, OPEN, SHARED_PORTS, World, http, https, stream};
use crate::{
    rig::{self, Envoy, stays},
    traffic,
};

const MEMORY: u64 = 192 << 20;
const LARGE: &[u8] = b"GET /large HTTP/1.1\r\nhost: loud.test\r\n\r\n";

pub async fn envoy_stays_in_its_memory_and_serves_the_others() -> Result<()> {
    let (_, most) = getrlimit(Resource::RLIMIT_NOFILE)?;
    ensure!(most >= 16_384, "this test needs 16,384 open files, and the hard limit is {most}");
    setrlimit(Resource::RLIMIT_NOFILE, most, most)?;
    let world = World::without_fleet(&[]).await?;
    // The sandbox's own settings. Thousands of full sockets would otherwise use up the machine's TCP memory.
    for buffers in ["tcp_rmem", "tcp_wmem"] {
        fs::write(format!("/proc/sys/net/ipv4/{buffers}"), "4096 16384 32768")?;
    }
    world.apply_service(EDGE, "envoy", SHARED_PORTS).await?;
    world.apply_fleet(OPEN).await?;
    let envoy =
        world.fleet.start_envoy_with(world.operator.xds_address(), &[&format!("--memory={MEMORY}")]).await?;
    world.tenant("loud", &[]).await?;
    world.tenant("quiet", &["quiet.test"]).await?;
    let download = stream("download", "TCP", 5001, "loud").replace("port: 7}", "port: 80}");
    world.serve("loud/site", &[http("web", "loud.test", "loud"), download]).await?;
    world
        .serve("quiet/site", &[https("web", "quiet.test", "quiet"), stream("raw", "TCP", 5000, "quiet")])
        .await?;
    world.answers(&[("http://loud.test", "loud"), ("http://loud.test:5001", "loud")]).await?;
    let (web, download) = (world.fleet.tcp(80).await?, world.fleet.tcp(5001).await?);
    let check = |flood| holds(&world, &envoy, flood);

    let unfinished = format!("GET / HTTP/1.1\r\nhost: loud.test\r\nx: {}", "a".repeat(30_000));
    let floods = [
        ("slow readers", web, 400, LARGE),
        ("slow readers of a stream", download, 400, LARGE),
        ("idle connections", web, 8000, b""),
        ("idle streams", download, 5000, b""),
        ("slow headers", web, 6000, unfinished.as_bytes()),
    ];
    for (flood, address, count, request) in floods {
        let _held = open(address, count, request).await;
        check(flood).await?;
    }

    let mut unread = Vec::new();
    for _ in 0..25 {
        let Ok(traffic::Http::Two(sender)) = traffic::connect(web).await?.http2().await else { continue };
        let ask = async |_| {
            timeout(
                Duration::from_secs(2),
                traffic::Http::Two(sender.clone()).send("loud.test", "/large", &[]),
            )
            .await
        };
        unread.push(join_all((0..100).map(ask)).await);
    }
    check("slow HTTP/2 readers").await?;
    drop(unread);

    let resets = rapid_resets(20_000);
    tokio::select! {
        _ = join_all((0..8).map(|_| async { for _ in 0..200 { open(web, 1, &resets).await; } std::future::pending::<()>().await })) => Ok(()),
        held = check("HTTP/2 resets") => held,
    }?;
    ensure!(envoy.stat("http2.rx_reset").await? > 0, "no reset reached Envoy");
    Ok(())
}

/// Envoy may turn everyone away until it has shed the flood, and must then serve the other tenant throughout.
async fn holds(world: &World, envoy: &Envoy, flood: &str) -> Result<()> {
    let quiet = [("https://quiet.test", "quiet"), ("tcp://fleet:5000", "quiet")];
    rig::http::get("127.0.0.1:10900", "/ready").await.context(flood.to_owned())?;
    rig::eventually(flood, || stays(flood, Duration::from_secs(3), || world.answers_now(&quiet))).await?;
    let peak = envoy.process().peak_rss()?;
    println!("{flood}: a peak of {} MiB so far", peak >> 20);
    ensure!(peak < MEMORY, "{flood} took Envoy to {} MiB", peak >> 20);
    Ok(())
}

/// Opens connections, writes to each and reads nothing. Envoy is free to refuse some.
async fn open(address: SocketAddr, count: usize, request: &[u8]) -> Vec<TcpStream> {
    let mut held = Vec::new();
    for _ in 0..count {
        let Ok(mut stream) = TcpStream::connect(address).await else { continue };
        timeout(Duration::from_millis(200), stream.write_all(request)).await.ok();
        held.push(stream);
    }
    held
}

/// An HTTP/2 conversation in which each request is cancelled at once.
fn rapid_resets(count: u32) -> Vec<u8> {
    // GET, http and / from HPACK's static table, and then the authority.
    const HEADERS: &[u8] = b"\x82\x86\x84\x01\x09loud.test";
    let mut bytes = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n\0\0\0\x04\0\0\0\0\0".to_vec();
    for stream in (0..count).map(|number| (2 * number + 1).to_be_bytes()) {
        bytes.extend(
            [&[0, 0, 14, 1, 5][..], &stream, HEADERS, &[0, 0, 4, 3, 0], &stream, &[0, 0, 0, 8]].concat(),
        );
    }
    bytes
}
