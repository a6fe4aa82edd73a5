//! What is watched, how much of it is kept, and which change each event is.

use std::sync::Arc;

use k8s_openapi::api::core::v1::{Namespace, Service};
use kube::api::ObjectMeta;
use marline_kit::{Controller, PAUSED, Watch, essentials};

use super::{Shared, program::Work, publish::Target};
use crate::source::{
    EndpointSlice, Input, LEDGER_LABEL, SERVICE_NAME, SOURCE_RANGES, changed_entries, claims_of_set,
    fleet_of_ledger, held_class, service_of_fleet,
};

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
    service.metadata = essentials(service.metadata, |key| [PAUSED, SOURCE_RANGES].contains(&key));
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
