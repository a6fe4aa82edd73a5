//! Handles one version of a Vpc or a Subnet: its rows, its finalizer and its status.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, bail, ensure};
use futures::{StreamExt, stream};
use kube::{
    Api, Client, ResourceExt,
    api::{ApiResource, DynamicObject, GroupVersionKind, ObjectMeta, Patch, PatchParams},
};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::{mpsc, oneshot};

use super::{
    queue::{Key, Kind, Queue},
    spec::{Subnet, Vpc},
    steps::{Northbound, Step},
};

const FINALIZER: &str = "kubeovn.io/kube-ovn-controller";

/// Is told of each transaction once it is made, and answers when the next may follow.
pub type Observer = mpsc::Sender<(Step, oneshot::Sender<()>)>;

pub struct Controller {
    client: Client,
    pub queue: Queue,
    /// The last accepted version of each object: a refused edit leaves the rows as they were.
    vpcs: BTreeMap<String, Vpc>,
    subnets: BTreeMap<String, Subnet>,
    /// The Subnets whose Vpc has no router yet, each with that Vpc.
    early: BTreeMap<String, String>,
    /// `None` when there is no OVN. There are no finalizers then either, so that a CRD can go at once.
    pub northbound: Option<Northbound>,
    without_acls: Option<String>,
    patches: Vec<(Key, Value)>,
    /// Why the rows are not as `northbound` says, and why a patch has not been made yet.
    broken: Option<String>,
    last_error: Option<String>,
    pub observer: Option<Observer>,
    pub paused: bool,
    pub refusals: BTreeSet<String>,
}

impl Controller {
    pub fn new(client: Client, northbound: Option<Northbound>) -> Self {
        Self {
            client,
            queue: Queue::default(),
            vpcs: BTreeMap::new(),
            subnets: BTreeMap::new(),
            early: BTreeMap::new(),
            northbound,
            without_acls: None,
            patches: Vec::new(),
            broken: None,
            last_error: None,
            observer: None,
            paused: false,
            refusals: BTreeSet::new(),
        }
    }

    pub fn api(&self, kind: Kind) -> Api<DynamicObject> {
        let kind = GroupVersionKind::gvk("kubeovn.io", "v1", &format!("{kind:?}"));
        Api::all_with(self.client.clone(), &ApiResource::from_gvk(&kind))
    }

    pub async fn withhold_acls(&mut self, subnet: Option<&str>) -> Result<()> {
        ensure!(subnet.is_none_or(|name| self.subnets.contains_key(name)), "there is no Subnet {subnet:?}");
        let northbound = self.northbound.as_mut().context("there is no OVN")?;
        let before = std::mem::replace(&mut self.without_acls, subnet.map(str::to_owned));
        if let Some((name, spec)) = before.and_then(|name| self.subnets.get_key_value(&name)) {
            northbound.restore_acls(name, spec);
        }
        subnet.inspect(|name| northbound.delete_acls(name));
        self.commit().await
    }

    /// Fails unless `live` is exactly what has been handled of this kind.
    pub fn ensure_handled<'a>(&self, kind: Kind, live: impl Iterator<Item = &'a ObjectMeta>) -> Result<()> {
        if let Some(error) = self.broken.as_ref().or(self.last_error.as_ref()) {
            bail!("{error}");
        }
        ensure!(
            self.queue.is_level_with(kind, live),
            "it is {}",
            if self.paused { "paused" } else { "behind" }
        );
        Ok(())
    }

    /// Rows go first: a name in a Vpc's status means that its port, routes and policies are written.
    pub async fn reconcile(&mut self) {
        if self.paused {
            return;
        }
        while let Some((key, object)) = self.queue.pop() {
            let outcome = match key.0 {
                Kind::Vpc => self.vpc(&key, object.as_ref()),
                Kind::Subnet => self.subnet(&key, object.as_ref()),
            };
            self.refusals.extend(outcome.err().map(|error| format!("{:?} {}: {error:#}", key.0, key.1)));
            if let Err(error) = self.commit().await {
                self.broken.get_or_insert(format!("{error:#}"));
            }
        }
        let apis = [self.api(Kind::Vpc), self.api(Kind::Subnet)];
        // Of two statuses for one object, only the later may arrive.
        let patches: BTreeMap<_, _> =
            self.patches.drain(..).map(|(key, it)| ((key, it.get("status").is_some()), it)).collect();
        let sends = stream::iter(patches).map(|((key, _), patch)| send(&apis, key, patch));
        let failures: Vec<_> =
            sends.buffer_unordered(4).filter_map(|it| std::future::ready(it.err())).collect().await;
        self.last_error = failures.first().map(|(_, error)| error.clone());
        for (key, _) in failures {
            self.queue.again(key);
        }
    }

    pub async fn commit(&mut self) -> Result<()> {
        for (step, transaction) in self.northbound.iter_mut().flat_map(|it| std::mem::take(&mut it.steps)) {
            transaction.commit().await.with_context(|| format!("{step:?}"))?;
            let (done, go_on) = oneshot::channel();
            if let Some(observer) = &self.observer
                && observer.send((step, done)).await.is_ok()
            {
                let _ = go_on.await;
            }
        }
        Ok(())
    }

    fn vpc(&mut self, key @ (_, name): &Key, object: Option<&DynamicObject>) -> Result<()> {
        let Some(object) = object else {
            self.vpcs.remove(name);
            self.northbound.iter_mut().for_each(|it| it.remove_vpc(name));
            return Ok(());
        };
        let vpc = Vpc::accept(&object.data["spec"])?;
        let is_ending =
            object.metadata.deletion_timestamp.is_some() && self.subnets.values().all(|it| it.vpc != *name);
        self.set_finalizer(key, object, !is_ending);

        let remotes = |vpc: &Vpc| vpc.vpc_peerings.iter().map(|it| it.remote_vpc.clone()).collect::<Vec<_>>();
        let listed = Vec::<String>::deserialize(&object.data["status"]["vpcPeerings"]).unwrap_or_default();
        // A version that was kept waiting lacks the status that has been written since.
        let since = self.vpcs.get(name).filter(|_| self.queue.keeps_every_version).map(remotes);
        let reported = listed.iter().cloned().chain(since.into_iter().flatten()).collect();
        self.northbound.iter_mut().for_each(|it| it.put_vpc(name, &vpc, &reported));
        if listed != remotes(&vpc) || self.patches.iter().any(|(other, _)| other == key) {
            self.patches.push((key.clone(), json!({"status": {"vpcPeerings": remotes(&vpc)}})));
        }
        self.vpcs.insert(name.clone(), vpc);
        for (subnet, _) in self.early.extract_if(.., |_, vpc| vpc == name) {
            self.queue.again((Kind::Subnet, subnet));
        }
        Ok(())
    }

    fn subnet(&mut self, key @ (_, name): &Key, object: Option<&DynamicObject>) -> Result<()> {
        let Some(object) = object.filter(|it| it.metadata.deletion_timestamp.is_none()) else {
            object.inspect(|object| self.set_finalizer(key, object, false));
            self.northbound.iter_mut().for_each(|it| it.remove_subnet(name));
            self.subnets.remove(name).into_iter().for_each(|gone| self.queue.again((Kind::Vpc, gone.vpc)));
            return Ok(());
        };
        let accepted =
            Subnet::accept(&object.data["spec"]).inspect(|_| self.set_finalizer(key, object, true));
        let accepted = accepted.and_then(|subnet| {
            let rival = self.subnets.iter().find(|(other, its)| *other != name && its.clashes_with(&subnet));
            rival.map_or(Ok(subnet), |(other, _)| bail!("its cidrBlock is in conflict with Subnet {other}"))
        });
        let subnet = accepted.inspect_err(|error| self.report(key, object, Some(error)))?;
        if object.data["spec"]["gateway"] != subnet.gateway {
            // This shares its patch with the finalizer, which the next version then gets.
            self.patches.push((key.clone(), json!({"spec": {"gateway": subnet.gateway}})));
        }
        if !self.vpcs.contains_key(&subnet.vpc) {
            self.early.insert(name.clone(), subnet.vpc);
            return Ok(());
        }
        if let Some(northbound) = self.northbound.as_mut().filter(|_| self.subnets.get(name) != Some(&subnet))
        {
            northbound.put_subnet(name, &subnet);
            if self.without_acls.as_ref() != Some(name) {
                northbound.delete_acls(name);
                northbound.restore_acls(name, &subnet);
            }
        }
        self.subnets.insert(name.clone(), subnet);
        self.report(key, object, None);
        Ok(())
    }

    fn report(&mut self, key: &Key, subnet: &DynamicObject, refusal: Option<&anyhow::Error>) {
        let (status, reason, message) = match refusal {
            Some(error) => ("False", "ValidateLogicalSwitchFailed", format!("{error:#}")),
            None => ("True", "SetPrivateLogicalSwitchSuccess", String::new()),
        };
        let conditions = ["Validated", "Ready"]
            .map(|it| json!({"type": it, "status": status, "reason": reason, "message": message}));
        if subnet.data["status"]["conditions"] != json!(conditions) {
            self.patches.push((key.clone(), json!({"status": {"conditions": conditions}})));
        }
    }

    fn set_finalizer(&mut self, key: &Key, object: &DynamicObject, is_wanted: bool) {
        let (ours, mut finalizers): (Vec<_>, Vec<_>) =
            object.finalizers().iter().map(String::as_str).partition(|it| *it == FINALIZER);
        let may_change = !is_wanted || object.metadata.deletion_timestamp.is_none();
        if self.northbound.is_some() && ours.is_empty() == is_wanted && may_change {
            finalizers.extend(is_wanted.then_some(FINALIZER));
            let metadata = json!({"finalizers": finalizers, "resourceVersion": object.resource_version()});
            self.patches.push((key.clone(), json!({"metadata": metadata})));
        }
    }
}

async fn send(
    [vpcs, subnets]: &[Api<DynamicObject>; 2],
    key: Key,
    patch: Value,
) -> Result<(), (Key, String)> {
    let params = PatchParams { field_manager: Some("kube-ovn-controller".into()), ..PatchParams::default() };
    let (api, is_status) = (if key.0 == Kind::Vpc { vpcs } else { subnets }, patch.get("status").is_some());
    let patch = Patch::Merge(patch);
    let outcome = if is_status {
        api.patch_status(&key.1, &params, &patch).await
    } else {
        api.patch(&key.1, &params, &patch).await
    };
    match outcome {
        // Either way a newer version is on its way.
        Err(kube::Error::Api(status)) if [404, 409].contains(&status.code) => Ok(()),
        outcome => outcome.map(drop).map_err(|error| (key, error.to_string())),
    }
}
