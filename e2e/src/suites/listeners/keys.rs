//! One table of keys and PEM files, held against both marline and an Envoy that is given the files alone.

use std::{fs, net::SocketAddr, path::Path, process::Stdio};

use anyhow::{Context, Result, ensure};
use k8s_openapi::ByteString;
use marline_xds::SecretError::{
    self, ChainTooLong, DamagedCertificate, DamagedKey, EncryptedKey, KeyMismatch, LeafNotFirst, MustStaple,
    Nameless, NoCertificate, NoKey, NotForSigning, UnsupportedKey,
};
use serde_json::{Value, json};
use tokio::process::Command;

use super::world::{OPEN, World, same};
use crate::rig::{self, Envoy, eventually, process::output};

/// What Envoy refuses, or loads and no client can use, with the cause that marline must give.
const REFUSED: [(SecretError, &str); 12] = [
    (NoCertificate, "swapped der utf-16 base64-twice pkcs7 escaped-newlines"),
    (DamagedCertificate, "cut-short intermediate-cut-short intermediate-lacks-a-line spaces-for-newlines"),
    (UnsupportedKey, "rsa-1024 rsa-pss p224 secp256k1 brainpool ed448 p256-explicit-in-the-certificate"),
    (NoKey, "key-public-only key-der"),
    (EncryptedKey, "key-encrypted-pkcs8 key-encrypted-traditional"),
    (DamagedKey, "key-cut-short key-mislabelled rsa-three-primes"),
    (KeyMismatch, "key-of-another key-of-another-type key-after-another"),
    (LeafNotFirst, "leaf-last"),
    (Nameless, "nameless"),
    (NotForSigning, "not-for-signing"),
    (MustStaple, "must-staple"),
    (ChainTooLong, "chain-of-1000"),
];
/// The case `plain`, saved so that Envoy alone overlooks a block. marline must serve what it serves for `plain`.
const TIDIED: &str = "bom bom-on-each bom-on-the-intermediate key-bom indented indented-intermediate cr-only \
    joined-without-a-newline";

pub async fn marline_and_envoy_agree_on_every_file() -> Result<()> {
    let folder = rig::folder().join("certificates");
    fs::create_dir(&folder)?;
    output(Command::new(rig::repo("e2e/fixtures/certificates")).current_dir(&folder)).await?;
    let cases = folder.join("cases");
    let mut names = fs::read_dir(&cases)?
        .map(|it| Ok(it?.file_name().to_string_lossy().into_owned()))
        .collect::<Result<Vec<_>>>()?;
    names.sort();
    ensure!(names.len() > 80, "there are only {names:?}");

    let _alone = envoy_alone(&cases, &names).await?;
    let (world, _envoy) = World::start(OPEN).await?;
    world.tenant("shop", &[]).await?;
    for name in &names {
        let read = |file| fs::read(cases.join(name).join(file)).map(ByteString);
        let data = json!({"tls.crt": read("tls.crt")?, "tls.key": read("tls.key")?});
        let metadata = json!({"namespace": "shop", "name": name});
        world
            .cluster
            .apply_object(&json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "data": data}))
            .await?;
    }
    let listener = |name: &String| {
        super::world::tls(name, &format!("{name}.test"), "shop")
            .replace("secretName: tls", &format!("secretName: {name}"))
    };
    for (at, some) in names.chunks(50).enumerate() {
        world.set(&format!("shop/set-{at}"), &some.iter().map(listener).collect::<Vec<_>>()).await?;
    }

    let served_alone = async |name: &str| {
        let at = names.iter().position(|it| it == name).context("no such case")?;
        chain(([127, 0, 0, 1], 21_000 + u16::try_from(at)?).into(), name).await
    };
    let (plain, fleet) = (served_alone("plain").await?, world.fleet.tcp(443).await?);
    for (at, name) in names.iter().enumerate() {
        let (set, is_named) =
            (format!("shop/set-{}", at / 50), |list: &str| list.split_whitespace().any(|it| it == name));
        let alone = served_alone(name).await?;
        if let Some((cause, _)) = REFUSED.iter().find(|(_, list)| is_named(list)) {
            let status = world.listener_is(&set, name, "ResolvedRefs=False InvalidCertificateRef").await?;
            ensure!(
                status.conditions.iter().any(|it| it.message.contains(&cause.to_string())),
                "{status:#?}"
            );
            ensure!(alone.is_empty() && chain(fleet, name).await?.is_empty(), "{name} is served");
            continue;
        }
        ensure!(
            if is_named(TIDIED) { alone != plain } else { !alone.is_empty() },
            "Envoy alone gives {alone:?} for {name}"
        );
        let expected = if is_named(TIDIED) { &plain } else { &alone };
        world.listener_is(&set, name, "Programmed=True Programmed").await?;
        eventually(&format!("{name} is served whole"), || async {
            same(&chain(fleet, name).await?, expected)
        })
        .await?;
    }
    Ok(())
}

/// The certificates of a handshake that succeeds; none of one that fails.
async fn chain(address: SocketAddr, name: &str) -> Result<Vec<String>> {
    let mut client = Command::new("openssl");
    client.args([
        "s_client",
        "-showcerts",
        "-connect",
        &address.to_string(),
        "-servername",
        &format!("{name}.test"),
    ]);
    let output = client.stdin(Stdio::null()).output().await?;
    let blocks = if output.status.success() { pem::parse_many(output.stdout)? } else { Vec::new() };
    Ok(blocks.iter().filter(|block| block.tag() == "CERTIFICATE").map(pem::encode).collect())
}

/// With a listener for each case. Read from a file, the good listeners outlive the bad.
async fn envoy_alone(cases: &Path, names: &[String]) -> Result<Envoy> {
    let typed = |name: &str| format!("type.googleapis.com/envoy.{name}");
    let listener = |(name, port): (&String, u16)| {
        let file = |file| json!({"filename": cases.join(name).join(file)});
        json!({
            "@type": typed("config.listener.v3.Listener"), "name": name,
            "address": {"socket_address": {"address": "127.0.0.1", "port_value": port}},
            "filter_chains": [{
                "filters": [{"name": "echo", "typed_config": {"@type": typed("extensions.filters.network.echo.v3.Echo")}}],
                "transport_socket": {"name": "tls", "typed_config": {
                    "@type": typed("extensions.transport_sockets.tls.v3.DownstreamTlsContext"),
                    "common_tls_context": {"tls_certificates": [{"certificate_chain": file("tls.crt"), "private_key": file("tls.key")}]},
                }},
            }],
        })
    };
    let listeners: Vec<Value> = names.iter().zip(21_000..).map(listener).collect();
    let path = rig::write_file("listeners.json", json!({"resources": listeners}).to_string())?;
    let bootstrap = json!({
        "node": {"id": "alone", "cluster": "alone"},
        "dynamic_resources": {"lds_config": {"path_config_source": {"path": path}}},
    });
    let envoy = Envoy::start(&rig::write_file("alone.json", bootstrap.to_string())?).await?;
    envoy.wait_ready().await.map(|()| envoy)
}
