//! What no control plane can save: the API server's write and watch event, and Envoy's own work.
//!
//! A second Envoy is given the same resources from this process. They are planned and encoded before the
//! clock starts, so what is timed is their delivery and Envoy's applying them.

use std::{
    collections::HashMap,
    net::Ipv4Addr,
    pin::pin,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, bail, ensure};
use futures::TryStreamExt;
use k8s_openapi::api::core::v1::Secret;
use kube::{
    api::ListParams,
    core::{WatchEvent, params::WatchParams},
};
use marline_api::listeners::{ListenerSet, Protocol};
use marline_kit::{Key, Store};
use marline_listeners::{Found, Input, Observed, Planner, Role, Updates, model::Reference};
use marline_xds::{Bootstrap, FleetId, Identity, Port, SERVER_NAME, Xds};
use rcgen::{CertificateParams, DnType};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::{net::TcpListener, sync::watch};

use super::workload::{self, Route};
use crate::{
    rig::{self, Cluster, Envoy},
    traffic::Authority,
};

pub const PORT_BASE: u16 = 20_000;
pub const NAMESPACE: &str = "floor";

pub struct Floor {
    observed: Observed,
    secrets: HashMap<Key, Secret>,
    planner: Planner,
    xds: Xds,
    _envoy: Envoy,
}

impl Floor {
    pub async fn start() -> Result<Self> {
        let (ca, xds) = (Authority::new("floor")?, Xds::default());
        let mut client = CertificateParams::default();
        client.distinguished_name.push(DnType::CommonName, fleet().common_name());
        let (client, server) = (ca.sign(&client)?, ca.issue(&[SERVER_NAME])?);
        for (file, content) in
            [("tls.crt", client.certificate), ("tls.key", client.key), ("ca.crt", ca.pem())]
        {
            rig::write_file(&format!("floor/{file}"), content)?;
        }
        let identity =
            Identity::from_pem(server.certificate.as_bytes(), server.key.as_bytes(), ca.pem().as_bytes())?;
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let bootstrap = Bootstrap {
            fleet: fleet(),
            xds_address: listener.local_addr()?.to_string().parse().map_err(anyhow::Error::msg)?,
            cert_dir: rig::folder().join("floor"),
            sds_dir: None,
            admin_socket: rig::folder().join("floor.sock"),
            ready_port: None,
        };
        let shared = xds.clone();
        tokio::spawn(
            async move { Port::new(listener).serve(&shared, watch::channel(Some(identity)).1).await },
        );

        let mut pod = marline_xds::Pod::default();
        pod.memory = 8 << 30;
        let envoy = Envoy::start(&rig::write_file("floor.json", bootstrap.render_for(pod))?).await?;
        let observed = Observed::default();
        let mut planner = Planner::new(observed.clone());
        planner.start_over(Role::Leader);
        let mut floor = Self { observed, secrets: HashMap::new(), planner, xds, _envoy: envoy };
        workload::fleet(PORT_BASE).iter().try_for_each(|object| floor.put(object))?;
        Ok(floor)
    }

    fn put(&mut self, object: &Value) -> Result<()> {
        fn insert<K: kube::Resource + DeserializeOwned>(store: &Store<K>, object: &Value) -> Result<Key> {
            let object = K::deserialize(object)?;
            let key = Key::of(&object);
            store.insert(object);
            Ok(key)
        }
        let change = match object["kind"].as_str() {
            Some("EnvoyFleet") => Input::Fleet(insert(&self.observed.fleets, object)?),
            Some("ListenerSet") => Input::Set(insert(&self.observed.sets, object)?),
            Some("Service") => Input::Service(insert(&self.observed.services, object)?),
            Some("EndpointSlice") => Input::Endpoints(insert(&self.observed.slices, object)?),
            Some("Secret") => {
                let secret: Secret = serde_json::from_value(object.clone())?;
                let key = Key::of(&secret);
                self.secrets.insert(key.clone(), secret);
                Input::Certificates(Reference::Secret(key.into()))
            }
            kind => bail!("the floor has no use for a {kind:?}"),
        };
        self.planner.changed(&change);
        Ok(())
    }

    /// Plans and encodes these objects, and offers the result to Envoy.
    pub fn push(&mut self, objects: &[Value]) -> Result<()> {
        objects.iter().try_for_each(|object| self.put(object))?;
        let mut updates = Updates::new(&self.xds);
        for reference in self.planner.begin(&mut updates) {
            self.planner
                .record(&reference, self.secrets.get(reference.key()).map_or(Found::Nothing, Found::Secret));
        }
        self.planner.finish(&mut updates);
        updates.apply();
        Ok(())
    }
}

fn fleet() -> FleetId {
    FleetId::new("default", "envoy")
}

/// The time from applying a ListenerSet that nothing serves to seeing it on a watch.
pub async fn write_and_watch(cluster: &Cluster, route: Route, protocol: Protocol) -> Result<Duration> {
    let mut set = route.set(protocol);
    (set["metadata"]["namespace"], set["spec"]["fleet"]) = (json!(NAMESPACE), json!({"name": "none"}));
    let sets = cluster.namespaced::<ListenerSet>(NAMESPACE);
    let own = format!("metadata.name={}", route.name());
    let version = sets.list_metadata(&ListParams::default().fields(&own)).await?.metadata.resource_version;
    let mut events =
        pin!(sets.watch(&WatchParams::default().fields(&own), &version.context("no version")?).await?);

    let started = Instant::now();
    let seen = async {
        ensure!(
            matches!(events.try_next().await?, Some(WatchEvent::Added(_))),
            "the watch did not show the set"
        );
        Ok(started.elapsed())
    };
    Ok(tokio::try_join!(cluster.apply_object(&set), seen)?.1)
}
