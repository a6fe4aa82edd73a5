//! Keeps a [`Store`] in step with the cluster, through bad objects, missing CRDs and outages.

mod broken;
mod catch_up;
mod decoded;
mod feed;
mod mirror;
mod presence;
mod sink;
mod source;

use std::fmt::Debug;

use k8s_openapi::NamespaceResourceScope;
use kube::{Api, Client, Resource, api::ObjectMeta, runtime::watcher};
use serde::de::DeserializeOwned;

pub use self::source::crd_name;
pub(crate) use self::{
    catch_up::CatchUp,
    decoded::Decoded,
    feed::Feed,
    presence::Presence,
    sink::{Recovery, Sink},
};
use self::{mirror::Mirror, presence::BuiltIn};
use crate::{Availability, Key, Runtime, Store};

const PAGE: u32 = 100;

/// A kind that can be watched.
pub trait Watched:
    Resource<DynamicType = ()> + Clone + DeserializeOwned + Debug + Send + Sync + 'static
{
}
impl<K: Resource<DynamicType = ()> + Clone + DeserializeOwned + Debug + Send + Sync + 'static> Watched for K {}

/// For [`Watch::trim`]: cuts metadata down to what identifies an object and its version, and some annotations.
pub fn essentials(meta: ObjectMeta, keeps_annotation: impl Fn(&str) -> bool) -> ObjectMeta {
    let ObjectMeta { name, namespace, uid, resource_version, creation_timestamp, mut annotations, .. } = meta;
    if let Some(all) = &mut annotations {
        all.retain(|key, _| keeps_annotation(key));
    }
    // An emptied map still holds its node.
    annotations.take_if(|all| all.is_empty());
    ObjectMeta {
        name,
        namespace,
        uid,
        resource_version,
        creation_timestamp,
        annotations,
        ..ObjectMeta::default()
    }
}

/// What happened to one object. The store shows it already.
pub struct Change<'a, K> {
    /// Which object.
    pub key: &'a Key,
    /// What it was, unless it is new or did not parse.
    pub old: Option<&'a K>,
    /// What it is, unless it is gone or does not parse.
    pub new: Option<&'a K>,
}

impl<'a, K> Change<'a, K> {
    /// The object before and after, as far as it existed.
    pub fn both(&self) -> impl Iterator<Item = &'a K> + use<'a, K> {
        self.old.into_iter().chain(self.new)
    }

    /// Whether one part of the object differs between before and after.
    pub fn affects<T: PartialEq>(&self, part: impl Fn(&'a K) -> T) -> bool {
        self.old.map(&part) != self.new.map(&part)
    }
}

/// The description of a watch. [`Controller::watch`](crate::Controller::watch) or [`Watch::spawn`] runs it.
#[expect(clippy::struct_excessive_bools, reason = "they are independent options")]
pub struct Watch<K> {
    pub(crate) store: Store<K>,
    primary: bool,
    pub(crate) secondary: bool,
    built_in: BuiltIn,
    may_lack_rights: bool,
    managed_fields: bool,
    holds_readiness: bool,
    api: Box<dyn Fn(Client) -> Api<Decoded<K>> + Send + Sync>,
    config: watcher::Config,
    trim: Box<dyn Fn(K) -> Option<K> + Send + Sync>,
}

impl<K: Watched> Watch<K> {
    /// Watches every object of the kind. `managedFields` and kubectl's copy of the manifest are dropped.
    pub fn new(store: &Store<K>) -> Self {
        Self {
            store: store.clone(),
            primary: false,
            secondary: false,
            built_in: BuiltIn::Required,
            may_lack_rights: false,
            managed_fields: false,
            holds_readiness: true,
            api: Box::new(Api::all),
            config: watcher::Config::default().page_size(PAGE),
            trim: Box::new(Some),
        }
    }

    /// Marks the kind as one that states intent. The server deletes every object before it deletes a CRD;
    /// those deletions are ignored, and the controller rests until the CRD and its objects are back. Needs
    /// `get` on the CRD.
    #[must_use]
    pub fn primary(self) -> Self {
        Self { primary: true, ..self }
    }

    /// Marks the kind as one that decides no write but statuses and those to its own objects. The controller
    /// then goes on while this watch is broken.
    #[must_use]
    pub fn secondary(self) -> Self {
        Self { secondary: true, ..self }
    }

    /// Marks a built-in kind as one that some clusters do not serve. It then counts as missing there, where
    /// otherwise the watch would wait for it. Once it has been listed, it is never taken for gone.
    #[must_use]
    pub fn optional(self) -> Self {
        Self { built_in: BuiltIn::Optional, ..self }
    }

    /// Marks the kind as one whose rights are granted apart. Without them it counts as missing, and the objects
    /// that are known already are kept. Its controller goes on without it, even if it is [primary](Self::primary).
    #[must_use]
    pub fn if_permitted(self) -> Self {
        Self { may_lack_rights: true, ..self }
    }

    /// Whether its controller rests while the kind is missing.
    pub(crate) fn is_awaited(&self) -> bool {
        self.primary && !self.may_lack_rights
    }

    /// Keeps `/readyz` from waiting for it, for a kind that only an optional feature needs.
    #[must_use]
    pub fn without_readiness(self) -> Self {
        Self { holds_readiness: false, ..self }
    }

    /// Keeps `managedFields`, for [`Watch::trim`] to cut down.
    #[must_use]
    pub fn with_managed_fields(self) -> Self {
        Self { managed_fields: true, ..self }
    }

    /// Watches one namespace only.
    #[must_use]
    pub fn within(self, namespace: &str) -> Self
    where
        K: Resource<Scope = NamespaceResourceScope>,
    {
        let namespace = namespace.to_owned();
        Self { api: Box::new(move |client| Api::namespaced(client, &namespace)), ..self }
    }

    /// Watches one object, which RBAC can then grant by name.
    #[must_use]
    pub fn named(self, name: &str) -> Self {
        self.configure(|config| config.fields(&format!("metadata.name={name}")))
    }

    /// Sets selectors or the page size.
    #[must_use]
    pub fn configure(self, change: impl FnOnce(watcher::Config) -> watcher::Config) -> Self {
        Self { config: change(self.config), ..self }
    }

    /// Cuts each object down before it is stored; `None` leaves it out.
    #[must_use]
    pub fn trim(self, trim: impl Fn(K) -> Option<K> + Send + Sync + 'static) -> Self {
        Self { trim: Box::new(trim), ..self }
    }

    /// Runs the watch on every replica. `/readyz` waits for it. `on_availability` is called when
    /// [`Store::availability`] or [`Store::is_behind`] changes.
    pub fn spawn(
        self,
        runtime: &Runtime,
        on_change: impl Fn(Change<'_, K>) + Send + Sync + 'static,
        on_availability: impl Fn() + Send + Sync + 'static,
    ) {
        self.store.set_availability(Availability::Loading);
        let (store, holds_readiness) = (self.store.clone(), self.holds_readiness);
        runtime.ready_when(format!("the watch on {} has synced", K::plural(&())), move || {
            !holds_readiness || store.availability() != Availability::Loading
        });
        let (api, config) = ((self.api)(runtime.client()), self.config.clone());
        let presence = Presence::new(self.primary, self.built_in, self.may_lack_rights);
        let mirror = Mirror {
            watch: self,
            on_change: Box::new(on_change),
            on_availability: Box::new(on_availability),
            listing: None,
            absent: None,
        };
        runtime.spawn("watch", Feed::new(api, config, presence, mirror).run());
    }
}
