//! What is watched, how much of it is kept, and which change each event is.

use std::{fmt::Display, hash::Hash, sync::Arc};

use futures::{FutureExt, future::join_all};
use k8s_openapi::api::core::v1::{Namespace, Service};
use kube::api::ObjectMeta;
use marline_api::{foreign::gateway::Document, listeners::ListenerSet};
use marline_kit::{Controller, PAUSED, Store, Watch, Watched, essentials};

use super::{Shared, program::Work, publish::Target};
use crate::{
    model::{Kind, Object},
    source::{
        EndpointSlice, GatewayClaims, GatewayStores, Input, LEDGER_LABEL, MADE_FOR, Observed, SERVICE_NAME,
        SOURCE_RANGES, changed_entries, claims_of_set, fleet_of_ledger, held_class, service_of_fleet,
        with_store,
    },
};

/// There can be thousands of some kinds. Those that a metric reports on stay at hand.
pub fn stores() -> Observed {
    let sets =
        |set: &ListenerSet| set.status.iter().flat_map(|it| &it.conditions).all(|it| it.type_ == "Ready");
    let services = |service: &Service| service.status.iter().flat_map(|it| &it.conditions).all(Vec::is_empty);
    Observed {
        sets: Store::packing(sets),
        services: Store::packing(services),
        slices: Store::packing(|_| true),
        gateway: GatewayStores {
            http_routes: Store::packing(|_| true),
            grpc_routes: Store::packing(|_| true),
            ..GatewayStores::default()
        },
        ..Observed::default()
    }
}

pub fn start(controller: &mut Controller<Work>, shared: &Arc<Shared>) {
    let observed = &shared.observed;
    let revision = |meta: &ObjectMeta| (meta.uid.clone(), meta.generation);

    let (to_publish, sets) = (shared.to_publish.clone(), observed.sets.clone());
    controller.watch(Watch::new(&observed.fleets).primary(), move |change| {
        let is_edit =
            change.new.is_none() || change.affects(|fleet| (revision(&fleet.metadata), held_class(fleet)));
        if let Some(fleet) = change.new.filter(|_| !is_edit || sets.is_missing()) {
            to_publish.add(Target::Fleet(change.key.clone()));
            to_publish.add(Target::Service(service_of_fleet(fleet)));
        }
        is_edit.then(|| Work::Input(Input::Fleet(change.key.clone())))
    });

    let (to_publish, fleets) = (shared.to_publish.clone(), observed.fleets.clone());
    let sets = Watch::new(&observed.sets).primary().trim(|mut set| {
        set.metadata =
            ObjectMeta { generation: set.metadata.generation, ..essentials(set.metadata, |_| false) };
        Some(compact(&set))
    });
    controller.watch(sets, move |change| {
        let is_edit = change.new.is_none() || change.affects(|set| revision(&set.metadata));
        if !is_edit || fleets.is_missing() {
            to_publish.add(Target::Set(change.key.clone()));
        }
        let edit = is_edit.then(|| Input::Set(change.key.clone()));
        edit.into_iter()
            .chain(change.affects(claims_of_set).then(|| Input::SetClaims(change.key.clone())))
            .map(Work::Input)
    });

    controller.watch(
        Watch::new(&observed.services).trim(|service| Some(compact(&trim_service(service)))),
        |change| [Work::Input(Input::Service(change.key.clone()))],
    );

    let to_publish = shared.to_publish.clone();
    controller.watch(
        Watch::new(&observed.ledgers).configure(|config| config.labels(LEDGER_LABEL)),
        move |change| {
            if let Some(fleet) = fleet_of_ledger(change.key) {
                to_publish.add(Target::Ledger(fleet));
            }
            let existence =
                (change.old.is_some() != change.new.is_some()).then(|| Input::Ledger(change.key.clone()));
            changed_entries(change.old, change.new)
                .into_iter()
                .map(Input::Service)
                .chain(GatewayClaims::changed(change.old, change.new).into_iter().map(Input::GatewayClaims))
                .chain(existence)
                .map(Work::Input)
        },
    );

    let slices = Watch::new(&observed.slices).configure(|config| config.labels(SERVICE_NAME));
    controller.watch(slices.trim(|slice| Some(compact(&trim_slice(slice)))), |change| {
        change
            .both()
            .filter_map(EndpointSlice::service)
            .map(Input::Endpoints)
            .map(Work::Input)
            .collect::<Vec<_>>()
    });

    controller.watch(
        Watch::new(&observed.namespaces).trim(|namespace| Some(trim_namespace(namespace))),
        |change| {
            change
                .affects(|namespace| &namespace.metadata.labels)
                .then(|| Work::Input(Input::Namespace(change.key.name.clone())))
        },
    );
    watch_gateway_api(controller, shared);
}

/// Each kind is served if its CRD exists and marline has the rights.
fn watch_gateway_api(controller: &mut Controller<Work>, shared: &Arc<Shared>) {
    fn watch<K: Watched + AsRef<Document>>(
        controller: &mut Controller<Work>,
        shared: &Shared,
        store: &Store<K>,
        kind: Kind,
    ) {
        let to_publish = shared.to_publish.clone();
        controller.watch(lean(store), move |change| {
            let object = Object::new(kind, change.key.clone());
            let is_edit = change.affects(|it| (&it.meta().uid, it.meta().generation));
            if !is_edit {
                to_publish.add(Target::GatewayApi(object.clone()));
            }
            is_edit.then_some(Work::Input(Input::Gateway(object)))
        });
    }

    fn lean<K: Watched>(store: &Store<K>) -> Watch<K> {
        Watch::new(store).primary().if_permitted().trim(|mut object| {
            let meta = std::mem::take(object.meta_mut());
            *object.meta_mut() = ObjectMeta { generation: meta.generation, ..essentials(meta, |_| false) };
            Some(object)
        })
    }

    let stores = &shared.observed.gateway;
    for kind in Kind::OF_GATEWAY_API {
        with_store!(stores, kind, |store| watch(controller, shared, store, kind), ());
    }
    controller.watch(lean(&stores.grants), |change| {
        change.key.namespace.clone().map(Input::Grants).map(Work::Input)
    });
    controller.watch(lean(&stores.profiles), |change| [Work::Input(Input::Profile(change.key.clone()))]);
}

pub fn depend_on_gateway_api<K: Clone + Eq + Hash + Display + Send + Sync + 'static>(
    controller: &mut Controller<K>,
    stores: &GatewayStores,
) {
    for kind in Kind::OF_GATEWAY_API {
        with_store!(stores, kind, |store| controller.depends_on(store), ());
    }
    controller.depends_on(&stores.grants);
    controller.depends_on(&stores.profiles);
}

/// Waits until the stores have all that the API server has now.
pub async fn catch_up_with(stores: &GatewayStores) {
    async fn one<K>(store: &Store<K>) {
        if !store.is_missing() {
            store.catch_up().await;
        }
    }
    let all = Kind::OF_GATEWAY_API
        .map(|kind| with_store!(stores, kind, |store| one(store).boxed(), async {}.boxed()));
    tokio::join!(join_all(all), one(&stores.grants), one(&stores.profiles));
}

/// While one of the two CRDs is missing nothing is planned, and the other kind's statuses must say so.
pub async fn follow_crds(shared: Arc<Shared>) {
    let (mut fleets, mut sets) =
        (shared.observed.fleets.availabilities(), shared.observed.sets.availabilities());
    while tokio::select! { changed = fleets.changed() => changed, changed = sets.changed() => changed }
        .is_ok()
    {
        shared.to_publish.add_all();
    }
}

/// Parsing leaves room for four in every list, and a copy does not.
fn compact<K: Clone>(object: &K) -> K {
    object.clone()
}

fn trim_service(mut service: Service) -> Service {
    service.metadata = essentials(service.metadata, |key| [PAUSED, SOURCE_RANGES, MADE_FOR].contains(&key));
    if let Some(spec) = &mut service.spec {
        (spec.selector, spec.ip_family_policy, spec.internal_traffic_policy) = (None, None, None);
    }
    service
}

fn trim_slice(mut slice: EndpointSlice) -> EndpointSlice {
    slice.service_name = slice.service().map(|service| service.name);
    slice.metadata = essentials(slice.metadata, |_| false);
    slice
}

fn trim_namespace(mut namespace: Namespace) -> Namespace {
    let labels = namespace.metadata.labels.take();
    Namespace {
        metadata: ObjectMeta { labels, ..essentials(namespace.metadata, |_| false) },
        ..Namespace::default()
    }
}
