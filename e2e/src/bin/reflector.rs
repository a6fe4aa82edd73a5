//! The baselines of `hack/bench cache`: kube-rs reflectors of all Secrets and ConfigMaps, with default
//! settings. With `--strip` they drop each object's data on arrival, and with `--metadata` they never ask for it.

use std::fmt::Debug;

use anyhow::Result;
use futures::StreamExt;
use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use kube::{
    Api, Client, Resource,
    core::PartialObjectMeta,
    runtime::{WatchStreamExt, reflector, watcher},
};
use serde::de::DeserializeOwned;

#[tokio::main]
async fn main() -> Result<()> {
    let given = |flag: &str| std::env::args().any(|argument| argument == flag);
    let (client, strip) = (Client::try_default().await?, given("--strip"));
    let count = if given("--metadata") {
        // kubectl's annotation repeats the data.
        let secrets = reflect(&client, |it: &mut PartialObjectMeta<Secret>| it.metadata.annotations = None);
        let maps = reflect(&client, |it: &mut PartialObjectMeta<ConfigMap>| it.metadata.annotations = None);
        tokio::try_join!(secrets.wait_until_ready(), maps.wait_until_ready())?;
        secrets.len() + maps.len()
    } else {
        let secrets = reflect(&client, move |secret: &mut Secret| drop(secret.data.take_if(|_| strip)));
        let maps = reflect(&client, move |map: &mut ConfigMap| drop(map.data.take_if(|_| strip)));
        tokio::try_join!(secrets.wait_until_ready(), maps.wait_until_ready())?;
        secrets.len() + maps.len()
    };
    println!("synced {count}");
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
