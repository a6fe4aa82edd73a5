//! The cluster's present state. Nothing here writes.

mod tenant;

use std::{collections::BTreeSet, rc::Rc, time::Duration};

use anyhow::{Context, Result, bail, ensure};
use futures::{StreamExt, TryStreamExt, stream};
use kube::{
    Client, Resource,
    api::{DynamicObject, GetParams, ListParams},
    core::{Request, Status},
};
use marline_api::listeners::ListenerSet;
use marline_kit::{Error, Key, absence, cause};
use marline_listeners::{ledger_of, model::Reference, references_of};
use serde_json::Value;
use strum::VariantArray;

use super::{Id, Kind, Object, World};
use crate::finding::{Finding, Reason};

const PAGE: u32 = 250;
const AT_ONCE: usize = 8;
const DEADLINE: Duration = Duration::from_mins(1);
const RETRY: &str = "try again, and check any proxy in front of the API server";

/// How much of the cluster a command needs.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Scope {
    Network,
    Listeners,
    Everything,
}

enum Reply<T> {
    Found(T),
    NotFound(Box<Status>),
    Forbidden,
}

/// Of Secrets and ConfigMaps it reads the metadata, and whole only those that a listener here or in `git` names.
///
/// A kind that may not be listed whole is listed in `namespace`, and in those that `git` has objects in.
pub async fn read(
    client: &Client,
    scope: Scope,
    (git, namespace): (&World, &str),
    cilium_config: &Key,
    findings: &mut Vec<Finding>,
) -> Result<World> {
    let mut world = World { is_live: true, ..World::default() };
    let kinds = Kind::VARIANTS.iter().copied().filter(|kind| match scope {
        Scope::Network => kind.is_of_the_network(),
        Scope::Listeners => kind.is_of_listeners(),
        Scope::Everything => true,
    });
    let kinds = kinds.filter(|kind| kind.only_name().is_none());
    let lists =
        stream::iter(kinds).map(|kind| async move { anyhow::Ok((kind, list(client, kind, None).await?)) });
    for (kind, reply) in lists.buffered(AT_ONCE).try_collect::<Vec<_>>().await? {
        let plural = &kind.resource().plural;
        match reply {
            Reply::Found(items) => items.into_iter().for_each(|item| world.put(kind, item)),
            Reply::NotFound(_) => {
                ensure_not_served(client, kind)
                    .await
                    .with_context(|| format!("listing {plural} gave a 404"))?;
                world.uninstalled.insert(kind);
            }
            Reply::Forbidden if matches!(kind, Kind::Secret | Kind::ConfigMap) => {
                let message =
                    format!("you may not list {plural}, so their labels are not planned: ask for that right");
                findings.push(Finding::not_evaluated(Reason::Forbidden, &message));
            }
            // The API server checks the right before it looks for the kind.
            Reply::Forbidden if ensure_not_served(client, kind).await.is_ok() => {
                world.uninstalled.insert(kind);
            }
            // A part of the network would pass for all of it.
            Reply::Forbidden
                if scope == Scope::Network && matches!(kind, Kind::Vpc | Kind::Subnet | Kind::VpcPeering) =>
            {
                bail!(
                    "--live needs the right to list {plural} in every namespace: ask for it, or leave out --live"
                )
            }
            Reply::Forbidden => drop(world.unlisted.insert(kind, BTreeSet::new())),
        }
    }
    world.is_whole = world.unlisted.keys().all(|it| it.is_of_gateway_api() || *it == Kind::EnvoyProfile);
    if !world.is_whole || (!world.unlisted.is_empty() && !world.uninstalled.contains(&Kind::GatewayClass)) {
        findings.push(tenant::read(client, &mut world, git, namespace).await?);
    }
    if scope != Scope::Network {
        let mut wanted: BTreeSet<_> = [&world, git].into_iter().flat_map(sources).collect();
        let ciliums =
            |kind: &Kind| Some(kind.id(Key { name: kind.only_name()?.into(), ..cilium_config.clone() }));
        if scope == Scope::Everything {
            wanted.insert(Kind::ConfigMap.id(cilium_config.clone()));
            wanted.extend(Kind::VARIANTS.iter().filter_map(ciliums));
        }
        let gets = stream::iter(wanted).map(|id| async move { anyhow::Ok((get(client, &id).await?, id)) });
        for (reply, id) in gets.buffered(AT_ONCE).try_collect::<Vec<_>>().await? {
            match reply {
                Reply::Found(object) => world.put(id.kind, object),
                Reply::NotFound(status) => ensure!(
                    absence::of_object(&status, &id.key.name),
                    "reading {id} gave a 404 that is not the API server's: {RETRY}"
                ),
                Reply::Forbidden => drop(world.sealed.insert(id)),
            }
        }
    }
    Ok(world)
}

impl World {
    fn put(&mut self, kind: Kind, mut json: Value) {
        let text = |field| json["metadata"][field].as_str().map(String::from);
        let key = Key { namespace: text("namespace"), name: text("name").unwrap_or_default() };
        json.as_object_mut()
            .into_iter()
            .for_each(|object| object.retain(|key, _| key != "kind" && key != "apiVersion"));
        self.insert(kind.id(key), Object { json: Rc::new(json), origin: None, is_new: false, maker: None });
    }
}

fn sources(world: &World) -> Vec<Id> {
    let sets = world
        .all(Kind::ListenerSet)
        .filter_map(|(key, set)| set.typed::<ListenerSet>(Kind::ListenerSet, key).ok());
    let ledgers = world.all(Kind::EnvoyFleet).map(|(fleet, _)| Kind::ConfigMap.id(ledger_of(fleet)));
    sets.flat_map(|set| references_of(&set))
        .map(|reference| Id::from(&reference))
        .chain(ledgers)
        .chain(world.gateway_certificates())
        .collect()
}

impl From<&Reference> for Id {
    fn from(reference: &Reference) -> Self {
        let kind = if matches!(reference, Reference::Secret(_)) { Kind::Secret } else { Kind::ConfigMap };
        kind.id(reference.key().clone())
    }
}

async fn list(client: &Client, kind: Kind, namespace: Option<&str>) -> Result<Reply<Vec<Value>>> {
    let request = Request::new(DynamicObject::url_path(kind.resource(), namespace));
    let is_metadata_only = matches!(
        kind,
        Kind::Secret | Kind::ConfigMap | Kind::Pod | Kind::VirtualMachineInstance | Kind::CiliumEndpointSlice
    );
    let (mut params, mut items) = (ListParams::default().limit(PAGE), Vec::new());
    if kind == Kind::Pod {
        params = params.fields("status.phase!=Succeeded,status.phase!=Failed");
    }
    loop {
        let asked = if is_metadata_only { request.list_metadata(&params) } else { request.list(&params) };
        let mut page = match call(client, asked?)
            .await
            .with_context(|| format!("cannot list {}", kind.resource().plural))?
        {
            Reply::Found(page) => page,
            Reply::NotFound(status) => return Ok(Reply::NotFound(status)),
            Reply::Forbidden => return Ok(Reply::Forbidden),
        };
        ensure!(
            page["metadata"]["resourceVersion"].is_string(),
            "the list of {} is not the API server's: {RETRY}",
            kind.resource().plural
        );
        if let Some(Value::Array(found)) = page.get_mut("items") {
            items.extend(found.drain(..).map(|item| slim(kind, item)));
        }
        match page["metadata"]["continue"].as_str().filter(|token| !token.is_empty()) {
            Some(token) => params = params.continue_token(token),
            None => return Ok(Reply::Found(items)),
        }
    }
}

/// A kind that is wrongly taken for absent would make a plan of removing all that depends on it.
async fn ensure_not_served(client: &Client, kind: Kind) -> Result<()> {
    // Kubernetes serves ServiceCIDRs from 1.33.
    let can_be_absent = kind == Kind::ServiceCidr || !absence::is_built_in(&kind.resource().group);
    let asked = async { Ok::<_, Error>(can_be_absent && absence::of_kind(client, kind.resource()).await?) };
    let is_absent =
        tokio::time::timeout(DEADLINE, asked).await.context("the API server does not answer")??;
    ensure!(is_absent, "the cluster has that kind: {RETRY}");
    Ok(())
}

/// Drops the bulk that no planner reads. Slices are read for who wrote them.
fn slim(kind: Kind, mut item: Value) -> Value {
    if let Some(Value::Object(metadata)) = item.get_mut("metadata") {
        metadata.retain(|key, _| key != "managedFields" || kind == Kind::CiliumEndpointSlice);
        if let Some(Value::Object(annotations)) = metadata.get_mut("annotations") {
            annotations.remove("kubectl.kubernetes.io/last-applied-configuration");
        }
    }
    item
}

async fn get(client: &Client, id: &Id) -> Result<Reply<Value>> {
    let request = Request::new(DynamicObject::url_path(id.kind.resource(), id.key.namespace.as_deref()));
    call(client, request.get(&id.key.name, &GetParams::default())?)
        .await
        .with_context(|| format!("cannot read {id}"))
}

async fn call(client: &Client, request: http::Request<Vec<u8>>) -> Result<Reply<Value>> {
    // As text, because kube logs a body that it cannot parse, and that may be a Secret.
    match tokio::time::timeout(DEADLINE, client.request_text(request))
        .await
        .context("the API server does not answer")?
    {
        Ok(text) => Ok(Reply::Found(
            serde_json::from_str(&text).with_context(|| format!("the reply is not JSON: {RETRY}"))?,
        )),
        Err(kube::Error::Api(status)) if status.code == 404 => Ok(Reply::NotFound(status)),
        Err(kube::Error::Api(status)) if status.code == 403 && Error::is_from_api_server(&status) => {
            Ok(Reply::Forbidden)
        }
        Err(error) => bail!(cause(&error)),
    }
}
