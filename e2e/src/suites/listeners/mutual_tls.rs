//! Clients' certificates.

use anyhow::{Result, ensure};
use rcgen::{
    BasicConstraints, CertificateParams, CertificateRevocationListParams, CertifiedIssuer, IsCa, KeyIdMethod,
    KeyPair, RevokedCertParams, date_time_ymd,
};
use serde_json::json;
use tokio::process::Command;

use super::world::{OPEN, World, https};
use crate::rig::{eventually, process::output, write_file};

const KEYS: [&str; 5] = [
    "ed25519",
    "ec -pkeyopt ec_paramgen_curve:P-521",
    "ec -pkeyopt ec_paramgen_curve:P-384",
    "ec -pkeyopt ec_paramgen_curve:P-256",
    "rsa:2048",
];
const REVOKED: u64 = 66;

pub async fn every_kind_of_client_key_works_unless_revoked() -> Result<()> {
    let (world, _envoy) = World::start(OPEN).await?;
    world.tenant("shop", &["staff.test"]).await?;
    let mut params = CertificateParams::default();
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    let ca = CertifiedIssuer::self_signed(params, KeyPair::generate()?)?;
    let long_ago = date_time_ymd(2020, 1, 1);
    let revoked = RevokedCertParams {
        serial_number: REVOKED.into(),
        revocation_time: long_ago,
        reason_code: None,
        invalidity_date: None,
    };
    let list = CertificateRevocationListParams {
        this_update: long_ago,
        next_update: date_time_ymd(2200, 1, 1),
        crl_number: 1.into(),
        issuing_distribution_point: None,
        revoked_certs: vec![revoked],
        key_identifier_method: KeyIdMethod::Sha256,
    };
    let bundle = ca.pem() + &list.signed_by(&ca)?.pem()?;
    let metadata = json!({"namespace": "shop", "name": "staff"});
    let map =
        json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"ca.crt": bundle}});
    world.cluster.apply_object(&map).await?;
    let listener = https("web", "staff.test", "shop")
        .replace("secretName: tls", "secretName: tls, clientCAConfigMapName: staff");
    world.serve("shop/site", &[listener]).await?;

    let (ca_crt, ca_key) = (write_file("ca.crt", ca.pem())?, write_file("ca.key", ca.key().serialize_pem())?);
    let (settings, identity) = (write_file("openssl.cnf", "")?, write_file("client.pem", "")?);
    let (server_ca, address) = (write_file("server-ca.crt", world.ca.pem())?, world.fleet.tcp(443).await?);
    let get = async |key: &str, serial: u64, version: &str| {
        let mut issue = Command::new("openssl");
        issue.args(
            format!("req -x509 -nodes -keyout - -subj /CN=member -set_serial {serial} -newkey {key}")
                .split(' '),
        );
        issue.arg("-config").arg(&settings).arg("-CA").arg(&ca_crt).arg("-CAkey").arg(&ca_key);
        std::fs::write(&identity, output(&mut issue).await?)?;
        let mut curl = Command::new("curl");
        curl.args(
            format!("--silent --show-error --tls-max {version} --connect-to ::{address} https://staff.test")
                .split(' '),
        );
        output(curl.arg("--cacert").arg(&server_ca).arg("--cert").arg(&identity)).await
    };
    eventually("the listener serves", || get(KEYS[3], 1, "1.3")).await?;
    for key in KEYS {
        for version in ["1.2", "1.3"] {
            let answer = get(key, 1, version).await;
            ensure!(
                answer.as_deref().is_ok_and(|it| it == "shop"),
                "{key} over TLS {version} got {answer:?}"
            );
        }
    }
    ensure!(get(KEYS[3], REVOKED, "1.3").await.is_err(), "a revoked certificate got in");
    Ok(())
}
