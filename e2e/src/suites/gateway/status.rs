//! What a route's status says, and how it shares that status with another controller.

use std::time::Duration;

use anyhow::{Result, ensure};
use kube::api::{Patch, PatchParams};
use serde_json::{Value, json};

use super::world::{SERVED, World, at, http, same, to};
use crate::{
    rig::{
        eventually,
        gateway::{conditions, items},
        stays,
    },
    traffic::Backend,
};

const OTHER: &str = "example.com/other";
const ROUTE: &str = "HTTPRoute shop/both";

pub async fn tells_the_truth_beside_another_controller() -> Result<()> {
    let mut world = World::with_gateway_api().await?;
    let pod = world.tenant("shop", &[]).await?;
    world.backend("shop", "next").await?;
    world.put("GatewayClass foreign", &format!("controllerName: {OTHER}")).await?;
    world.gateway("shop/foreign", "foreign", &[http("web", "www.shop.test")]).await?;
    world.route("shop/foreign", "name: foreign", "", &[to("shop")]).await?;
    world.gateway("shop/site", "own", &[http("web", "www.shop.test")]).await?;
    apply(&world, "/").await?;
    world.is(ROUTE, &["Accepted=True", "Programmed=False"]).await?;
    let _envoy = world.enter("shop", "site").await?;
    world.is(ROUTE, SERVED).await?;
    world.answers(&[("http://www.shop.test", "shop")]).await?;

    world.cluster.apply_object(&Backend::slice("shop", "shop", &[])).await?;
    world.is(ROUTE, &["ResolvedRefs=True", "marline.dev/EndpointsReady=False"]).await?;
    world.answers(&[("http://www.shop.test", "503")]).await?;
    world.cluster.apply_object(&Backend::slice("shop", "shop", &[&pod])).await?;
    a_shadow_comes_and_goes(&world).await?;
    entries_are_shared(&world).await?;

    let mut writes = world.cluster.operator_writes_since(<_>::default()).await?;
    writes.retain(|write| write.object.name.contains("foreign"));
    ensure!(writes.is_empty(), "it wrote for another's Gateway: {writes:?}");
    Ok(())
}

async fn apply(world: &World, prefix: &str) -> Result<()> {
    world.route("shop/both", "name: site}, {name: foreign", "", &[at("PathPrefix", prefix, "shop")]).await
}

async fn a_shadow_comes_and_goes(world: &World) -> Result<()> {
    const YOUNGER: &str = "HTTPRoute shop/younger";
    let is_in_the_light = async |route| {
        eventually(&format!("{route} is not shadowed"), || async {
            let found = conditions(&world.is(route, SERVED).await?);
            ensure!(!found.iter().any(|it| it.starts_with("marline.dev/Shadowed=True")), "{found:?}");
            Ok(())
        })
        .await
    };
    world.route("shop/younger", "name: site", "", &[to("next")]).await?;
    let younger = world.is(YOUNGER, &["Accepted=True", "marline.dev/Shadowed=True Outranked"]).await?;
    ensure!(younger.data["status"].to_string().contains("shop/both"), "the winner is not named");
    is_in_the_light(ROUTE).await?;
    world.answers(&[("http://www.shop.test", "shop")]).await?;

    // Nothing of the younger route itself changes.
    apply(world, "/old").await?;
    is_in_the_light(YOUNGER).await?;
    world.answers(&[("http://www.shop.test", "next"), ("http://www.shop.test/old", "shop")]).await
}

async fn entries_are_shared(world: &World) -> Result<()> {
    let condition = |type_: &str, number: usize| {
        json!({"type": type_, "status": "True", "reason": "Other", "message": format!("write {number}"),
               "lastTransitionTime": "2026-01-01T00:00:00Z"})
    };
    let entry = |number| {
        let parent = json!({"group": "gateway.networking.k8s.io", "kind": "Gateway", "name": "foreign"});
        json!({"parentRef": parent, "controllerName": OTHER, "conditions": [condition("Accepted", number)]})
    };
    let theirs =
        |all: &[Value]| all.iter().filter(|it| it["controllerName"] == OTHER).cloned().collect::<Vec<_>>();
    let note = condition("example.com/Noted", 0);
    edit_list(world, "Gateway shop/site", "conditions", |all| all.push(note.clone())).await?;

    // A careless controller replaces the whole list. The later writes race with marline's, which each edit brings.
    edit_list(world, ROUTE, "parents", |all| *all = vec![entry(0)]).await?;
    world.is(ROUTE, SERVED).await?;
    for number in 1..=20 {
        apply(world, &format!("/v{number}")).await?;
        let before = edit_list(world, ROUTE, "parents", |all| {
            all.retain(|it| it["controllerName"] != OTHER);
            all.insert(0, entry(number));
        });
        same(&theirs(&before.await?), &[entry(number - 1)])?;
    }
    world.gateway("shop/site", "own", &[http("renamed", "www.shop.test")]).await?;
    let gateway = world.is("Gateway shop/site", &["renamed: Programmed=True"]).await?;
    ensure!(items(&gateway.data["status"]["conditions"]).contains(&note), "{}", gateway.data["status"]);
    let route = world.is(ROUTE, SERVED).await?;
    let parents = items(&route.data["status"]["parents"]);
    same(&(parents.len(), &parents[0]), &(2, &entry(20)))?;

    eventually("marline falls silent", || async {
        let mark = world.cluster.audit_mark().await?;
        stays("nothing is written", Duration::from_secs(4), || async {
            let writes = world.cluster.operator_writes_since(mark).await?;
            same(&writes.iter().map(ToString::to_string).collect::<Vec<_>>(), &[""; 0])
        })
        .await
    })
    .await?;

    world.route("shop/both", "name: foreign", "", &[to("shop")]).await?;
    eventually("marline takes away its own entry alone", || async {
        same(&world.read(ROUTE).await?.data["status"]["parents"], &json!([entry(20)]))
    })
    .await
}

/// Changes a list in a status by compare-and-swap, and returns what it was.
async fn edit_list(
    world: &World,
    object: &str,
    list: &str,
    edit: impl Fn(&mut Vec<Value>),
) -> Result<Vec<Value>> {
    let (api, name) = world.api_of(object)?;
    eventually("the other controller's write goes through", || async {
        let stored = api.get(name).await?;
        let before = items(&stored.data["status"][list]).to_vec();
        let mut after = before.clone();
        edit(&mut after);
        let patch = json!({"metadata": {"resourceVersion": stored.metadata.resource_version}, "status": {list: after}});
        api.patch_status(name, &PatchParams::default(), &Patch::Merge(patch)).await?;
        Ok(before)
    })
    .await
}
