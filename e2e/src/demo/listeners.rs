//! The listeners step: a redirect, and HTTPS, TCP and UDP replies, through a real Envoy.

use anyhow::{Context, Result, ensure};
use k8s_openapi::api::core::v1::Service;
use marline_api::listeners::{EnvoyFleet, ListenerSet};
use tokio::process::Command;

use crate::{
    rig::{Cluster, Envoy, Operator, eventually, process::output, wait_condition, wait_ready, write_file},
    traffic::{self, Authority, Backend, Fleet},
};

const TENANT: &str = "storefront";
const HOST: &str = "www.shop.example.com";

/// The fleet and the set in `config/samples`, served until this is dropped.
pub struct Storefront {
    fleet: Fleet,
    authority: Authority,
    _pod: Backend,
    envoy: Envoy,
}

/// Supplies what the samples need to be Ready.
pub async fn start(cluster: &Cluster, operator: &Operator) -> Result<Storefront> {
    // What cert-manager and the tenant's pods would supply.
    let (authority, pod) = (Authority::new("demo")?, Backend::start("shop").await?);
    cluster.apply_object(&authority.issue(&[HOST])?.secret(TENANT, "shop-tls")).await?;
    for service in ["shop", "game"] {
        cluster.apply_object(&Backend::slice(TENANT, service, &[&pod])).await?;
    }
    let fleet = Fleet::new(cluster, "marline-system", "envoy");
    let envoy = fleet.start_envoy_with(operator.xds_address(), &["--metrics-port=10901"]).await?;
    wait_ready(&cluster.namespaced::<EnvoyFleet>("marline-system"), "envoy").await?;
    wait_ready(&cluster.namespaced::<ListenerSet>(TENANT), "shop").await?;
    let services = cluster.namespaced::<Service>(TENANT);
    wait_condition(&services, "game", "marline.dev/Served", "True", |served| served.status == "True").await?;
    Ok(Storefront { fleet, authority, _pod: pod, envoy })
}

pub async fn show(cluster: &Cluster, Storefront { fleet, authority, envoy, .. }: &Storefront) -> Result<()> {
    println!("\n== ListenerSet: a tenant puts a site, a TCP port and a UDP port on the platform's Envoy");
    print!(
        "{}",
        cluster.kubectl(&["get", "services", "-A", "--field-selector=spec.type=LoadBalancer"]).await?
    );

    let ca = write_file("demo-ca.crt", authority.pem())?;
    let curl = async |url: String, port, format: &str| {
        let mut curl = Command::new("curl");
        curl.args(["--silent", "--show-error", "--noproxy", "*", "--write-out", format, "--cacert"]).arg(&ca);
        output(curl.args(["--connect-to", &format!("::{}", fleet.tcp(port).await?), &url])).await
    };
    let redirect = || curl(format!("http://{HOST}/cart"), 80, "%{http_code} %{redirect_url}");
    expect(&format!("GET http://{HOST}/cart"), &format!("301 https://{HOST}/cart"), redirect).await?;
    let secure = || curl(format!("https://{HOST}/cart"), 443, " %{http_code}");
    expect(&format!("GET https://{HOST}/cart"), "shop 200", secure).await?;
    for (tcp, udp) in [(5017, 53), (5100, 5100)] {
        let over_tcp = || async { traffic::connect(fleet.tcp(tcp).await?).await?.say("hello").await };
        expect(&format!("\"hello\" to TCP port {tcp}"), "shop hello", over_tcp).await?;
        let over_udp = || async { traffic::datagram(fleet.udp(udp).await?, "hello").await };
        expect(&format!("\"hello\" to UDP port {udp}"), "shop hello", over_udp).await?;
    }
    let line = eventually("Envoy logs the HTTPS request", || async {
        envoy.access_log()?.into_iter().find(|line| line["status"] == 200).context("it has not")
    });
    println!("  Envoy's access log: {}", line.await?);
    Ok(())
}

pub(super) async fn expect<F: Future<Output = Result<String>>>(
    what: &str,
    expected: &str,
    ask: impl Fn() -> F,
) -> Result<()> {
    let answer = eventually(what, || async {
        let answer = ask().await?;
        ensure!(answer == expected, "the answer is {answer:?}");
        Ok(answer)
    });
    println!("  {what:<40} -> {}", answer.await?);
    Ok(())
}
