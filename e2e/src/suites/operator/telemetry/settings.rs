//! The `OTEL_*` variables, good and bad. In the tables, `_X` stands for `OTEL_EXPORTER_OTLP_X`.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use rustls::{
    RootCertStore, ServerConfig,
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
    server::WebPkiClientVerifier,
};

use crate::traffic::Receiver;
use crate::{
    rig::{self, Cluster, Operator, eventually, write_file},
    suites::operator::proxy::{Proxy, furnish_network},
    traffic::{Authority, Leaf},
};

const GRPC: &str = "application/grpc";
const PROTOBUF: &str = "application/x-protobuf";
const JSON: &str = "application/json";

/// Starts a replica under variables such as `A=1;B=2`, in which `~` is the job's folder.
async fn start(cluster: &Cluster, variables: &str) -> Result<Operator> {
    let mut builder = Operator::builder(cluster)
        .args(["--controllers=peering"])
        .env("OTEL_BSP_SCHEDULE_DELAY", "100")
        .env("OTEL_METRIC_EXPORT_INTERVAL", "200");
    for (name, value) in variables.split(';').filter_map(|pair| pair.split_once('=')) {
        let name = if name.starts_with('_') { format!("OTEL_EXPORTER_OTLP{name}") } else { name.into() };
        builder = builder.env(&name, value.replace('~', &rig::folder().to_string_lossy()));
    }
    builder.start().await.with_context(|| format!("under {variables}"))
}

/// Plain on 4317 and 4318, TLS on 5317, and TLS that demands a client's certificate on 6317.
async fn collector() -> Result<Receiver> {
    furnish_network().await?;
    let (receiver, authority) = (Receiver::default(), Authority::new("collectors")?);
    let (own, client) =
        (authority.issue(&["localhost", Cluster::OTHER_NAMES[1]])?, authority.issue(&["marline"])?);
    write_file("ca.pem", authority.pem())?;
    write_file("other.pem", Authority::new("others")?.pem())?;
    write_file("client.pem", client.certificate)?;
    write_file("client.key", client.key)?;
    for (port, tls) in
        [(4317, None), (4318, None), (5317, Some(own.server()?)), (6317, Some(mutual(&authority, &own)?))]
    {
        receiver.listen(&format!("0.0.0.0:{port}"), tls).await?;
    }
    Ok(receiver)
}

fn mutual(authority: &Authority, own: &Leaf) -> Result<ServerConfig> {
    let (mut roots, provider) = (RootCertStore::empty(), Arc::new(marline_kit::certs::crypto_provider()));
    roots.add(CertificateDer::from_pem_slice(authority.pem().as_bytes())?)?;
    let clients = WebPkiClientVerifier::builder_with_provider(roots.into(), provider.clone()).build()?;
    let server = ServerConfig::builder_with_provider(provider).with_safe_default_protocol_versions()?;
    let key = PrivateKeyDer::from_pem_slice(own.key.as_bytes())?;
    Ok(server.with_client_cert_verifier(clients).with_single_cert(vec![own.der()?], key)?)
}

pub async fn every_protocol_arrives_with_and_without_tls() -> Result<()> {
    let (cluster, receiver, proxy) = (Cluster::start().await?, collector().await?, Proxy::start(None).await?);
    let proxied =
        format!("_ENDPOINT=https://api.corp.test:5317;_CERTIFICATE=~/ca.pem;HTTPS_PROXY={}", proxy.address);
    // The variables, and what the requests with traces and with metrics must show.
    let table: [(&str, [&[&str]; 2]); 10] = [
        ("_ENDPOINT=http://127.0.0.1:4317;_PROTOCOL=GRPC;_HEADERS=x-key=a%20b", [&[GRPC, "a b"]; 2]),
        ("_ENDPOINT=127.0.0.1:4317;_INSECURE=True;_PROTOCOL=", [&[GRPC]; 2]),
        ("_ENDPOINT=https://localhost:5317;_CERTIFICATE=~/ca.pem", [&[GRPC]; 2]),
        ("_ENDPOINT=localhost:5317;SSL_CERT_FILE=~/ca.pem", [&[GRPC]; 2]),
        (&proxied, [&[GRPC]; 2]),
        (
            "_ENDPOINT=http://127.0.0.1:4318/base/;_PROTOCOL=HTTP/Protobuf;_HEADERS=x-key=k",
            [&[PROTOBUF, "/base/v1/traces", "k"], &[PROTOBUF, "/base/v1/metrics", "k"]],
        ),
        ("_ENDPOINT=HTTPS://localhost:5317;_PROTOCOL=http/json;_CERTIFICATE=~/ca.pem", [&[JSON]; 2]),
        (
            "OTEL_TRACES_EXPORTER=OTLP;OTEL_METRICS_EXPORTER=otlp;_METRICS_PROTOCOL=http/json",
            [&[GRPC], &[JSON]],
        ),
        (
            "_ENDPOINT=https://localhost:6317;_CERTIFICATE=~/ca.pem;_CLIENT_CERTIFICATE=~/client.pem;\
             _CLIENT_KEY=~/client.key;_TRACES_PROTOCOL=http/protobuf",
            [&[PROTOBUF], &[GRPC]],
        ),
        (
            "_ENDPOINT=http://127.0.0.1:4317;_CERTIFICATE=~/other.pem;_TRACES_ENDPOINT=https://localhost:5317/own;\
             _TRACES_CERTIFICATE=~/ca.pem;_TRACES_PROTOCOL=http/json;OTEL_RESOURCE_ATTRIBUTES=service.instance.id=given",
            [&[JSON, "/own", "service.instance.id=given"], &[GRPC, "service.instance.id=given"]],
        ),
    ];
    for (row, (variables, [traces, metrics])) in table.iter().enumerate() {
        let operator = start(&cluster, &format!("{variables};OTEL_SERVICE_NAME=row-{row}")).await?;
        let service = format!("service.name=row-{row}");
        for (name, words) in [("reconcile", traces), ("marline.leader", metrics)] {
            let arrives = receiver.receives(&[&[name, &service], *words].concat()).await;
            arrives.with_context(|| format!("under {variables}"))?;
        }
        ensure!(
            operator.stop().await?.success() && !operator.log()?.contains("OTEL_"),
            "{}",
            operator.log()?
        );
        ensure!(proxy.take_tunnels().is_empty() != (*variables == proxied), "the proxy, under {variables}");
    }
    let instances = receiver.words("service.instance.id=");
    ensure!(instances.len() == table.len(), "each replica must have one instance of its own: {instances:?}");
    Ok(())
}

pub async fn a_bad_setting_is_a_warning() -> Result<()> {
    let (cluster, receiver) = (Cluster::start().await?, collector().await?);
    // The variables, what the log must say, and whether metrics arrive all the same.
    let table: [(&str, &[&str], bool); 9] = [
        (
            "_ENDPOINT=http://127.0.0.1:4317;_PROTOCOL=thrift;_TIMEOUT=5s;_COMPRESSION=zip;_HEADERS=hunter2;\
             OTEL_BSP_MAX_QUEUE_SIZE=99999999999999;OTEL_BSP_MAX_EXPORT_BATCH_SIZE=0;OTEL_BSP_SCHEDULE_DELAY=0;\
             OTEL_TRACES_SAMPLER=often;OTEL_SDK_DISABLED=maybe;OTEL_RESOURCE_ATTRIBUTES=oops",
            &[
                "_PROTOCOL=thrift: write grpc",
                "_TIMEOUT=5s",
                "_COMPRESSION=zip",
                "_HEADERS",
                "_QUEUE_SIZE",
                "_BATCH_SIZE",
                "_SCHEDULE_DELAY",
                "_SAMPLER",
                "_SDK_DISABLED",
                "_RESOURCE_ATTRIBUTES",
            ],
            true,
        ),
        (
            "_ENDPOINT=http://127.0.0.1:4317;_TRACES_ENDPOINT=http://a b",
            &["not exporting traces", "_TRACES_ENDPOINT"],
            true,
        ),
        (
            "_ENDPOINT=http://127.0.0.1:4317;OTEL_METRICS_EXPORTER=console",
            &["not exporting metrics", "otlp"],
            false,
        ),
        ("_ENDPOINT=unix:///run/collector", &["not exporting metrics", "http://HOST:4317"], false),
        ("_ENDPOINT=https://localhost:5317;_CERTIFICATE=~/absent", &["_CERTIFICATE must be the path"], false),
        ("_ENDPOINT=https://localhost:5317;_CERTIFICATE=~/client.key", &["_CERTIFICATE names"], false),
        (
            "_ENDPOINT=https://localhost:6317;_CERTIFICATE=~/ca.pem;_CLIENT_KEY=~/client.key",
            &["set together"],
            false,
        ),
        (
            "_ENDPOINT=https://localhost:5317;_CERTIFICATE=~/other.pem",
            &["dropping metrics", "certificate"],
            false,
        ),
        (
            "_ENDPOINT=https://127.0.0.1:5317;_CERTIFICATE=~/ca.pem;_PROTOCOL=http/protobuf",
            &["dropping metrics", "certificate"],
            false,
        ),
    ];
    for (row, (variables, words, arrives)) in table.into_iter().enumerate() {
        let operator = start(&cluster, &format!("{variables};OTEL_SERVICE_NAME=row-{row}")).await?;
        let service = format!("service.name=row-{row}");
        eventually(&format!("the log speaks of {variables}"), || async {
            let log = operator.log()?;
            let warnings: String = log.lines().filter(|line| line.contains("WARN")).collect();
            ensure!(words.iter().all(|word| warnings.contains(word)) && !log.contains("hunter2"), log);
            Ok(())
        })
        .await?;
        if arrives {
            receiver.receives(&["marline.leader", &service]).await?;
        }
        operator.metric("marline_leader", &[]).await?;
        ensure!(operator.stop().await?.success());
        ensure!(receiver.has(&["marline.leader", &service]) == arrives, "metrics, under {variables}");
    }
    Ok(())
}
