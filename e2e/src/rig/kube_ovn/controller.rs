//! What the stand-in remembers, and one pass over what changed.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, bail, ensure};
use futures::{StreamExt, TryStreamExt, stream};
use kube::{
    Api, Client, ResourceExt,
    api::{ApiResource, DynamicObject, GroupVersionKind, ObjectMeta, Patch, PatchParams},
    runtime::watcher::Event,
};
use serde_json::{Value, json};

use super::{
    rows::Network,
    spec::{Subnet, Vpc},
    write,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Vpc,
    Subnet,
}

type Key = (Kind, String);

pub struct Controller {
    client: Client,
    /// Objects yet to be handled; `None` for a deleted one.
    pending: BTreeMap<Key, Option<DynamicObject>>,
    /// The resourceVersion at which each object was last handled.
    handled: BTreeMap<Key, Option<String>>,
    /// During a relist, the objects that it has not shown yet.
    unlisted: BTreeSet<Key>,
    /// The last accepted version of each object: a refused edit leaves the rows as they were.
    vpcs: BTreeMap<String, Vpc>,
    subnets: BTreeMap<String, Subnet>,
    /// What the northbound database holds; `None` when there is none.
    written: Option<Network>,
    without_acls: Option<String>,
    stale: bool,
    last_error: Option<String>,
    pub paused: bool,
    pub refusals: BTreeSet<String>,
}

impl Controller {
    pub fn new(client: Client, written: Option<Network>) -> Self {
        Self {
            client,
            pending: BTreeMap::new(),
            handled: BTreeMap::new(),
            unlisted: BTreeSet::new(),
            vpcs: BTreeMap::new(),
            subnets: BTreeMap::new(),
            written,
            without_acls: None,
            stale: false,
            last_error: None,
            paused: false,
            refusals: BTreeSet::new(),
        }
    }

    pub fn api(&self, kind: Kind) -> Api<DynamicObject> {
        let kind = GroupVersionKind::gvk("kubeovn.io", "v1", &format!("{kind:?}"));
        Api::all_with(self.client.clone(), &ApiResource::from_gvk(&kind))
    }

    pub fn writes_rows(&self) -> bool {
        self.written.is_some()
    }

    pub fn withhold_acls(&mut self, subnet: Option<&str>) -> Result<()> {
        ensure!(subnet.is_none_or(|name| self.subnets.contains_key(name)), "there is no Subnet {subnet:?}");
        self.without_acls = subnet.map(str::to_owned);
        self.stale = true;
        Ok(())
    }

    pub fn observe(&mut self, kind: Kind, event: Event<DynamicObject>) {
        match event {
            Event::Init => {
                let known = self.handled.keys().chain(self.pending.keys());
                self.unlisted.extend(known.filter(|key| key.0 == kind).cloned());
            }
            Event::InitApply(object) | Event::Apply(object) => {
                let key = (kind, object.name_any());
                self.unlisted.remove(&key);
                self.pending.insert(key, Some(object));
            }
            Event::InitDone => {
                self.pending.extend(self.unlisted.extract_if(.., |key| key.0 == kind).map(|key| (key, None)));
            }
            Event::Delete(object) => {
                self.pending.insert((kind, object.name_any()), None);
            }
        }
    }

    /// Fails unless `live` is exactly what has been handled of this kind.
    pub fn ensure_handled<'a>(&self, kind: Kind, live: impl Iterator<Item = &'a ObjectMeta>) -> Result<()> {
        if let Some(error) = &self.last_error {
            bail!("{error}");
        }
        let live: BTreeMap<_, _> = live.map(|meta| (meta.name.as_ref(), &meta.resource_version)).collect();
        let handled = self.handled.iter().filter(|(key, _)| key.0 == kind);
        let handled: BTreeMap<_, _> = handled.map(|((_, name), version)| (Some(name), version)).collect();
        ensure!(!self.stale && live == handled, "it is {}", if self.paused { "paused" } else { "behind" });
        Ok(())
    }

    pub async fn reconcile(&mut self) {
        if !self.paused && (self.stale || !self.pending.is_empty()) {
            self.last_error = self.pass().await.err().map(|error| format!("{error:#}"));
        }
    }

    async fn pass(&mut self) -> Result<()> {
        let pending = std::mem::take(&mut self.pending);
        let mut patches = Vec::new();
        for (key, object) in &pending {
            match self.accept(key, object.as_ref()) {
                Ok(patch) => patches.extend(patch.map(|patch| (key.clone(), patch))),
                Err(error) => _ = self.refusals.insert(format!("{:?} {}: {error:#}", key.0, key.1)),
            }
        }
        if let Err(error) = self.publish(patches).await {
            self.pending = pending;
            return Err(error);
        }
        for (key, object) in pending {
            match object {
                Some(object) => self.handled.insert(key, object.metadata.resource_version),
                None => self.handled.remove(&key),
            };
        }
        self.stale = false;
        Ok(())
    }

    /// Takes in one object, and returns what kube-ovn would write back to it.
    fn accept(&mut self, (kind, name): &Key, object: Option<&DynamicObject>) -> Result<Option<Value>> {
        let Some(object) = object else {
            match kind {
                Kind::Vpc => drop(self.vpcs.remove(name)),
                Kind::Subnet => drop(self.subnets.remove(name)),
            }
            return Ok(None);
        };
        let (spec, status) = (&object.data["spec"], &object.data["status"]);
        Ok(match kind {
            Kind::Vpc => {
                let vpc = Vpc::accept(spec)?;
                let remotes: Vec<_> =
                    vpc.vpc_peerings.iter().map(|peering| json!(peering.remote_vpc)).collect();
                self.vpcs.insert(name.clone(), vpc);
                let reported = status["vpcPeerings"].as_array().map_or(&[][..], Vec::as_slice);
                (reported != remotes).then(|| json!({"status": {"vpcPeerings": remotes}}))
            }
            Kind::Subnet => {
                let subnet = Subnet::accept(spec)?;
                let gateway = subnet.gateway.clone();
                self.subnets.insert(name.clone(), subnet);
                (spec["gateway"] != gateway).then(|| json!({"spec": {"gateway": gateway}}))
            }
        })
    }

    /// Rows go first: a name in a Vpc's status means that its port, routes and policies are written.
    async fn publish(&mut self, patches: Vec<(Key, Value)>) -> Result<()> {
        if let Some(written) = &mut self.written {
            let wanted = Network::of(&self.vpcs, &self.subnets, self.without_acls.as_deref());
            write::changes(written, &wanted).commit().await?;
            *written = wanted;
        }
        let apis = [self.api(Kind::Vpc), self.api(Kind::Subnet)];
        let sends = stream::iter(patches).map(|(key, patch)| send(&apis, key, patch));
        sends.buffer_unordered(4).try_collect().await
    }
}

async fn send([vpcs, subnets]: &[Api<DynamicObject>; 2], (kind, name): Key, patch: Value) -> Result<()> {
    let params = PatchParams { field_manager: Some("kube-ovn-controller".into()), ..PatchParams::default() };
    let patch = Patch::Merge(patch);
    let outcome = match kind {
        Kind::Vpc => vpcs.patch_status(&name, &params, &patch).await,
        Kind::Subnet => subnets.patch(&name, &params, &patch).await,
    };
    match outcome {
        Err(kube::Error::Api(status)) if status.code == 404 => Ok(()),
        outcome => Ok(outcome.map(drop)?),
    }
}
