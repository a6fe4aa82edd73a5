//! The ways in which one tenant could take the others down, and does not.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde_json::json;
use tokio::net::TcpListener;

use super::world::{NOTHING, OPEN, World, http, https, same, stream};
use crate::{
    rig::{Envoy, eventually, eventually_within},
    traffic::{Backend, Leaf},
};

const HEALTHY: [(&str, &str); 6] = [
    ("https://a.good.test", "good"),
    ("https://z.good.test", "good"),
    ("http://plain.good.test", "good"),
    ("tcp://fleet:5000", "good"),
    ("https://sibling.bad.test", "bad"),
    ("tcp://fleet:5002", "bad"),
];

/// Each faulty listener, the condition that must report it, and what its clients get.
const FAULTS: [(&str, &str, &str, &str); 11] = [
    ("garbage", "ResolvedRefs=False InvalidCertificateRef", "https://garbage.bad.test", NOTHING),
    ("half", "ResolvedRefs=False InvalidCertificateRef", "https://half.bad.test", NOTHING),
    ("keyless", "ResolvedRefs=False InvalidCertificateRef", "https://keyless.bad.test", NOTHING),
    ("mismatched", "ResolvedRefs=False InvalidCertificateRef", "https://mismatched.bad.test", NOTHING),
    ("absent", "ResolvedRefs=False SecretNotFound", "https://absent.bad.test", NOTHING),
    ("odd", "Programmed=False Rejected", "https://odd.bad.test", NOTHING),
    ("duplicate", "Conflicted=True HostnameConflict", "https://a.good.test", "good"),
    ("external", "ResolvedRefs=False UnsupportedBackend", "http://external.bad.test", "503"),
    ("loopback", "ResolvedRefs=False UnsupportedBackend", "http://loopback.bad.test", "503"),
    ("outside", "ResolvedRefs=False UnsupportedBackend", "http://outside.bad.test", "503"),
    ("missing", "ResolvedRefs=False BackendNotFound", "http://missing.bad.test", "503"),
];

pub async fn a_bad_listener_harms_only_itself() -> Result<()> {
    let (world, mut envoy) =
        World::start(&format!("{OPEN}, backendCIDRs: [10.244.0.0/16, 127.0.0.0/8]")).await?;
    world.tenant("good", &["*.good.test"]).await?;
    world.tenant("bad", &["*.bad.test"]).await?;
    let good = [
        https("a", "a.good.test", "good"),
        https("z", "z.good.test", "good"),
        http("plain", "plain.good.test", "good"),
        stream("raw", "TCP", 5000, "good"),
    ];
    world.serve("good/site", &good).await?;

    let squatter = TcpListener::bind("0.0.0.0:5001").await?;
    bad_secrets(&world).await?;
    bad_backends(&world).await?;
    world.set("bad/site", &bad_listeners()).await?;
    each_fault_is_its_own(&world).await?;
    let set = world.set_is("bad/site", "InvalidCertificateRef").await?;
    let said = serde_json::to_string(&set.status)?;
    ensure!(!said.contains("good/site") && !said.contains("BEGIN"), "the status says too much: {said}");

    // Envoy is at its most fragile when it gets everything at once.
    envoy.restart().await?;
    eventually_within("Envoy starts without waiting out a timeout", Duration::from_secs(12), || {
        envoy.admin("/ready")
    })
    .await?;
    each_fault_is_its_own(&world).await?;
    eventually("the fleet lists what Envoy rejects", || async {
        let rejections = world.fleet_is("Programmed").await?.status.context("no status")?.rejections;
        same(
            &rejections,
            &[
                "secret bad/odd: Envoy cannot load the certificate",
                "listener tcp-5001: Envoy cannot bind the port",
            ],
        )
    })
    .await?;

    drop(squatter);
    world.listener_is("bad/site", "unbindable", "Programmed=True Programmed").await?;
    world.answers(&[("tcp://fleet:5001", "bad")]).await?;
    a_bad_rotation_keeps_the_last_good_certificate(&world, &envoy).await?;
    ensure!(!world.operator.log()?.contains("PRIVATE KEY"), "a key is in the log");
    Ok(())
}

fn bad_listeners() -> Vec<String> {
    let with_secret = |name| {
        https(name, &format!("{name}.bad.test"), "bad")
            .replace("secretName: tls", &format!("secretName: {name}"))
    };
    let with_backend = |name| http(name, &format!("{name}.bad.test"), name);
    let others = [
        https("duplicate", "a.good.test", "bad"),
        stream("unbindable", "TCP", 5001, "bad"),
        stream("raw", "TCP", 5002, "bad"),
        https("sibling", "sibling.bad.test", "bad"),
    ];
    let secrets = ["garbage", "half", "keyless", "mismatched", "absent", "odd"].map(with_secret);
    [&secrets[..], &["external", "loopback", "outside", "missing"].map(with_backend), &others].concat()
}

async fn each_fault_is_its_own(world: &World) -> Result<()> {
    world.listener_is("bad/site", "unbindable", "Programmed=False Rejected").await?;
    for (listener, condition, ..) in FAULTS {
        world.listener_is("bad/site", listener, condition).await?;
    }
    world.answers(&HEALTHY).await?;
    world.answers_now(&FAULTS.map(|(.., url, answer)| (url, answer))).await?;
    world.listener_is("bad/site", "sibling", "Programmed=True Programmed").await?;
    world.set_is("good/site", "Programmed").await.map(drop)
}

async fn bad_secrets(world: &World) -> Result<()> {
    let Leaf { certificate, key } = world.ca.issue(&["*.bad.test"])?;
    let leaves = [
        ("garbage", "not a certificate".into(), "not a key".into()),
        ("half", certificate[..certificate.len() / 2].to_owned(), key),
        ("keyless", certificate.clone(), String::new()),
        ("mismatched", certificate, world.ca.issue(&["*.bad.test"])?.key),
    ];
    for (name, certificate, key) in leaves {
        world.cluster.apply_object(&Leaf { certificate, key }.secret("bad", name)).await?;
    }
    world.cluster.apply_object(&odd_certificate(world)?.secret("bad", "odd")).await
}

/// One that passes marline's checks and not Envoy's: its chain ends in a certificate of X.509 version 9.
fn odd_certificate(world: &World) -> Result<Leaf> {
    let Leaf { certificate, key } = world.ca.issue(&["*.bad.test"])?;
    let mut odd = pem::parse(world.ca.pem())?.into_contents();
    let version = odd.windows(5).position(|bytes| bytes == [0xa0, 3, 2, 1, 2]).context("no version")?;
    odd[version + 4] = 8;
    Ok(Leaf { certificate: certificate + &pem::encode(&pem::Pem::new("CERTIFICATE", odd)), key })
}

/// Each leads to a backend that would answer, if Envoy were let near it.
async fn bad_backends(world: &World) -> Result<()> {
    let loopback = Backend::start_at("loopback", [127, 0, 0, 1].into()).await?;
    world
        .apply_service(
            "bad",
            "external",
            "type: ExternalName, externalName: localhost, ports: [{port: 80, targetPort: 7080}]",
        )
        .await?;

    // The API server refuses a loopback address in an IPv4 slice, but not in one of type FQDN.
    let by_address =
        world.cluster.refusal(&Backend::slice("bad", "loopback", &[&loopback]).to_string()).await?;
    ensure!(by_address.contains("loopback range"), "{by_address}");
    let mut by_name = Backend::slice("bad", "loopback", &[]);
    (by_name["addressType"], by_name["endpoints"]) = (json!("FQDN"), json!([{"addresses": ["127.0.0.1"]}]));
    let outside = Backend::start_at("outside", [10, 245, 0, 1].into()).await?;
    let slices = [by_name, Backend::slice("bad", "outside", &[&outside])];
    for object in
        [Backend::service("bad", "loopback"), Backend::service("bad", "outside")].iter().chain(&slices)
    {
        world.cluster.apply_object(object).await?;
    }
    Ok(())
}

async fn a_bad_rotation_keeps_the_last_good_certificate(world: &World, envoy: &Envoy) -> Result<()> {
    let good = world.certificate("bad", "tls", &["*.bad.test"]).await?;
    let presents = async |host| same(&world.tls(443, host).await?.certificate, &Some(good.der()?));
    eventually("the new certificate is served", || presents("sibling.bad.test")).await?;

    let mismatched = Leaf { key: world.ca.issue(&["*.bad.test"])?.key, ..good.clone() };
    let rotations = [
        (mismatched, "ResolvedRefs=False InvalidCertificateRef", "second"),
        (odd_certificate(world)?, "Programmed=False Rejected", "third"),
    ];
    for (leaf, condition, host) in rotations {
        world.cluster.apply_object(&leaf.secret("bad", "tls")).await?;
        let status = world.listener_is("bad/site", "sibling", condition).await?;
        ensure!(
            host == "third" || status.conditions.iter().any(|each| each.message.contains("last good")),
            "{status:?}"
        );
        // A new chain with the bad Secret is what would make Envoy refuse the port for everyone.
        let refusals = envoy.stat("listener_manager.lds.update_rejected").await?;
        world.set(&format!("bad/{host}"), &[https("web", &format!("{host}.bad.test"), "bad")]).await?;
        world.serve(&format!("good/{host}"), &[https("web", &format!("{host}.good.test"), "good")]).await?;
        world
            .answers(&[
                (&format!("https://{host}.good.test"), "good"),
                (&format!("https://{host}.bad.test"), "bad"),
            ])
            .await?;
        presents("sibling.bad.test").await?;
        same(&envoy.stat("listener_manager.lds.update_rejected").await?, &refusals)?;
    }
    world.answers_now(&HEALTHY).await
}
