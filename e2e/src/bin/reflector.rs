//! The baselines of `hack/bench cache`: kube-rs reflectors of all Secrets and ConfigMaps, with default
//! settings. With `--strip` they drop each object's data on arrival.

use std::fmt::Debug;

use anyhow::Result;
use futures::StreamExt;
use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use kube::{
    Api, Client, Resource,
    runtime::{WatchStreamExt, reflector, watcher},
};
use serde::de::DeserializeOwned;

#[tokio::main]
async fn main() -> Result<()> {
    let strip = std::env::args().any(|argument| argument == "--strip");
    let client = Client::try_default().await?;
    let secrets = reflect(&client, move |secret: &mut Secret| drop(secret.data.take_if(|_| strip)));
    let maps = reflect(&client, move |map: &mut ConfigMap| drop(map.data.take_if(|_| strip)));
    tokio::try_join!(secrets.wait_until_ready(), maps.wait_until_ready())?;
    println!("synced {}", secrets.len() + maps.len());
    std::future::pending().await
}

fn reflect<K>(client: &Client, modify: impl FnMut(&mut K) + Send + 'static) -> reflector::Store<K>
where
    K: Resource<DynamicType = ()> + Clone + Debug + DeserializeOwned + Send + Sync + 'static,
{
    let (store, writer) = reflector::store();
    let events = watcher(Api::all(client.clone()), watcher::Config::default()).default_backoff();
    tokio::spawn(events.modify(modify).reflect(writer).for_each(|_| async {}));
    store
}
