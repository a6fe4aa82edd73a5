//! The kinds of private key, in the encodings that real issuers write.

use anyhow::Result;
use tokio::process::Command;

use super::world::{OPEN, World, https, same};
use crate::{
    rig::{self, eventually, process::output},
    traffic::Leaf,
};

/// A name, the command that makes the key, and whether it must be served.
const KEYS: [(&str, &str, bool); 7] = [
    ("rsa-pkcs1", "genrsa -traditional 2048", true),
    ("rsa-pkcs8", "genrsa 3072", true),
    ("p256-sec1", "ecparam -genkey -name prime256v1", true),
    ("p384-sec1", "ecparam -genkey -name secp384r1", true),
    ("ed25519", "genpkey -algorithm ed25519", true),
    ("rsa-short", "genrsa 1024", false),
    ("p521", "ecparam -genkey -name secp521r1", false),
];

pub async fn every_kind_that_is_accepted_serves() -> Result<()> {
    let (world, _envoy) = World::start(OPEN).await?;
    world.tenant("shop", &[]).await?;
    for (name, generate, is_served) in KEYS {
        let (host, set) = (format!("{name}.test"), format!("shop/{name}"));
        let leaf = self_signed(&host, generate).await?;
        world.cluster.apply_object(&leaf.secret("shop", name)).await?;
        let listener = https("web", &host, "shop").replace("secretName: tls", &format!("secretName: {name}"));
        world.set(&set, &[listener]).await?;
        world.set_is(&set, if is_served { "Programmed" } else { "InvalidCertificateRef" }).await?;
        if is_served {
            eventually(&format!("{host} serves"), || async {
                let connection =
                    world.tcp(443).await?.tls(Leaf::client(&leaf.certificate, None)?, &host).await?;
                same(&connection.http().await?.get(&host, "/").await?.summary(), "shop")
            })
            .await?;
        }
    }
    Ok(())
}

async fn self_signed(host: &str, generate: &str) -> Result<Leaf> {
    let key = output(Command::new("openssl").args(generate.split(' '))).await?;
    let mut request = Command::new("openssl");
    request.args(["req", "-x509", "-subj", "/CN=test", "-addext", &format!("subjectAltName=DNS:{host}")]);
    // With no configuration the certificate is not marked as a CA's, which a client would refuse.
    request.arg("-config").arg(rig::write_file("openssl.cnf", "")?);
    let certificate = output(request.arg("-key").arg(rig::write_file("key.pem", &key)?)).await?;
    Ok(Leaf { certificate, key })
}
