//! Who gets what from the xDS port.

use std::{net::SocketAddr, time::Duration};

use anyhow::{Context, Result, ensure};
use envoy_types::pb::envoy::{
    config::core::v3::Node,
    service::discovery::v3::{DeltaDiscoveryRequest, DeltaDiscoveryResponse},
};
use futures::{StreamExt, stream};
use http::Request;
use http_body_util::{BodyExt, StreamBody};
use hyper::{
    body::{Bytes, Frame},
    client::conn::http2,
};
use hyper_util::rt::{TokioExecutor, TokioIo};
use prost::Message;
use rcgen::{CertificateParams, DnType};
use tokio::time::{Instant, timeout};

use super::world::{EDGE, OPEN, SHARED_PORTS, World, http, https, manifest, same};
use crate::{
    rig::{Operator, eventually},
    traffic::{self, Authority, Connection, Fleet, Leaf},
};

const SERVICE: &str = "https://xds/envoy.service.discovery.v3.AggregatedDiscoveryService";
const CLUSTERS: &str = "type.googleapis.com/envoy.config.cluster.v3.Cluster";
const LISTENERS: &str = "type.googleapis.com/envoy.config.listener.v3.Listener";
const SECRETS: &str = "type.googleapis.com/envoy.extensions.transport_sockets.tls.v3.Secret";

pub async fn the_certificate_decides_what_a_client_gets() -> Result<()> {
    let (world, _envoy) = World::start(OPEN).await?;
    world.tenant("shop", &["www.shop.test"]).await?;
    world.serve("shop/site", &[https("web", "www.shop.test", "shop")]).await?;
    world.apply_service(EDGE, "other", &SHARED_PORTS.replace("100", "200")).await?;
    world.cluster.apply(&manifest("EnvoyFleet", EDGE, "other", "serviceName: other")).await?;
    let (own, ca) = world.fleet.credentials().await?;
    let (others, _) = Fleet::new(&world.cluster, EDGE, "other").credentials().await?;

    let address = world.operator.xds_address();
    let get =
        async |leaf: Option<&Leaf>, type_url| ask(dial(address, &ca, leaf).await?, "Delta", type_url).await;
    same(&get(Some(&own), LISTENERS).await?, &["tcp-10080", "tcp-10443"])?;
    same(&get(Some(&own), SECRETS).await?, &["shop/tls"])?;
    // Each request claims to be of the first fleet.
    same(&get(Some(&others), LISTENERS).await?, &["tcp-20080"])?;
    same(&get(Some(&others), SECRETS).await?, &[""; 0])?;

    let mut lookalike = CertificateParams::default();
    lookalike.distinguished_name.push(DnType::CommonName, "fleet:edge/envoy");
    let lookalike = Authority::new("marline")?.sign(&lookalike)?;
    ensure!(get(Some(&lookalike), LISTENERS).await.is_err(), "a certificate of another authority was served");
    ensure!(get(None, LISTENERS).await.is_err(), "a client with no certificate was served");
    ensure!(
        ask(traffic::connect(address).await?, "Delta", LISTENERS).await.is_err(),
        "plain text was served"
    );
    let whole_state = ask(dial(address, &ca, Some(&own)).await?, "Stream", LISTENERS).await;
    ensure!(whole_state.is_err(), "the other method was served");

    let standby = Operator::builder(&world.cluster).args(["--controllers=listeners"]).start().await?;
    let from_standby =
        async |leaf| ask(dial(standby.xds_address(), &ca, Some(leaf)).await?, "Delta", SECRETS).await;
    eventually("a replica that does not lead serves too", || async {
        same(&from_standby(&own).await?, &["shop/tls"])
    })
    .await?;
    same(&from_standby(&others).await?, &[""; 0])?;

    // A new authority is the way to revoke.
    world.delete("Secret", "marline-system/marline-ca").await?;
    let new_ca = eventually("the fleet has a certificate of the new authority", || async {
        let (leaf, new_ca) = world.fleet.credentials().await?;
        ensure!(new_ca != ca, "it still has the old one");
        ask(dial(address, &new_ca, Some(&leaf)).await?, "Delta", LISTENERS).await?;
        Ok(new_ca)
    })
    .await?;
    let revoked = async { ask(dial(address, &new_ca, Some(&own)).await?, "Delta", LISTENERS).await };
    ensure!(revoked.await.is_err(), "a certificate of the old authority was served");
    Ok(())
}

pub async fn certificates_are_renewed_without_a_restart() -> Result<()> {
    const LIFETIME: Duration = Duration::from_secs(9);
    let mut world = World::without_fleet(&["--xds-certificate-lifetime=9s"]).await?;
    world.tenant("shop", &[]).await?;
    let envoy = world.open(SHARED_PORTS, OPEN).await?;
    let ((first, ca), started) = (world.fleet.credentials().await?, Instant::now());
    let address = world.operator.xds_address();
    let get = async |leaf: &Leaf| ask(dial(address, &ca, Some(leaf)).await?, "Delta", LISTENERS).await;

    // By then the server's first certificate has expired too.
    eventually("the first certificate has expired and the present one works", || async {
        ensure!(started.elapsed() > LIFETIME && get(&first).await.is_err(), "the first is still good");
        get(&world.fleet.credentials().await?.0).await
    })
    .await?;
    let pid = envoy.process().pid();
    world.operator.restart().await?;
    world.set("shop/site", &[http("web", "www.shop.test", "shop")]).await?;
    eventually("Envoy connects again with the renewed certificate", || async {
        world.fleet.mount_secret().await?;
        world.answers_now(&[("http://www.shop.test", "shop")]).await
    })
    .await?;
    envoy.process().ensure_running()?;
    same(&envoy.process().pid(), &pid)
}

async fn dial(address: SocketAddr, ca: &str, identity: Option<&Leaf>) -> Result<Connection> {
    let mut config = Leaf::client(ca, identity)?;
    config.alpn_protocols = vec![b"h2".to_vec()];
    traffic::connect(address).await?.tls(config, "xds.marline.internal").await
}

/// The names in the first response to a request for every listener, or for the tenant's Secret.
async fn ask(connection: Connection, method: &str, type_url: &str) -> Result<Vec<String>> {
    let node = Node { id: "edge/envoy".into(), cluster: "edge/envoy".into(), ..Default::default() };
    let request = |type_url: &str, names: &[&str]| {
        let message = DeltaDiscoveryRequest {
            node: Some(node.clone()),
            type_url: type_url.into(),
            resource_names_subscribe: names.iter().map(ToString::to_string).collect(),
            ..Default::default()
        };
        frame(&message)
    };
    let (send, requests) = futures::channel::mpsc::unbounded();
    let (mut sender, connection) =
        http2::handshake(TokioExecutor::new(), TokioIo::new(connection.into_stream())).await?;
    tokio::spawn(connection);
    let first =
        [request(CLUSTERS, &[])?, request(type_url, if type_url == SECRETS { &["shop/tls"] } else { &[] })?];
    let body =
        StreamBody::new(stream::iter(first).chain(requests).map(|bytes| anyhow::Ok(Frame::data(bytes))));
    let call = Request::post(format!("{SERVICE}/{method}AggregatedResources"))
        .header("content-type", "application/grpc");
    let mut body = sender.send_request(call.body(body)?).await?.into_body();

    let mut buffer = Vec::new();
    loop {
        while let Some(response) = unframe(&mut buffer)? {
            if response.type_url == type_url {
                return Ok(response.resources.into_iter().map(|resource| resource.name).collect());
            }
            let ack = DeltaDiscoveryRequest {
                type_url: response.type_url,
                response_nonce: response.nonce,
                ..Default::default()
            };
            send.unbounded_send(frame(&ack)?)?;
        }
        let frame = timeout(Duration::from_secs(10), body.frame()).await?.context("the stream ended")??;
        buffer.extend(frame.into_data().ok().context("the call was refused")?);
    }
}

fn frame(message: &impl Message) -> Result<Bytes> {
    let bytes = message.encode_to_vec();
    Ok([&[0][..], &u32::try_from(bytes.len())?.to_be_bytes(), &bytes].concat().into())
}

fn unframe(buffer: &mut Vec<u8>) -> Result<Option<DeltaDiscoveryResponse>> {
    let Some(([_, length @ ..], rest)) = buffer.split_first_chunk::<5>() else { return Ok(None) };
    let length = usize::try_from(u32::from_be_bytes(*length))?;
    let Some(message) = rest.get(..length) else { return Ok(None) };
    let response = DeltaDiscoveryResponse::decode(message)?;
    buffer.drain(..5 + length);
    Ok(Some(response))
}
