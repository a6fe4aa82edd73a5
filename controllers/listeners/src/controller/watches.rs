//! What is watched, how much of it is kept, and which change each event is.

use std::sync::Arc;

use k8s_openapi::api::core::v1::{Namespace, Service};
use kube::api::ObjectMeta;
use marline_kit::{Controller, PAUSED, Watch, essentials};

use super::{Shared, publish::Target};
use crate::{
    EndpointSlice,
    observed::{SERVICE_NAME, held_class, service_of_fleet},
    plan::{Change, SOURCE_RANGES},
};

pub fn start(controller: &mut Controller<Change>, shared: &Arc<Shared>) {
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
        is_edit.then(|| Change::Fleet(change.key.clone()))
    });

    let (to_publish, fleets) = (shared.to_publish.clone(), observed.fleets.clone());
    let sets = Watch::new(&observed.sets).primary().trim(|mut set| {
        set.metadata =
            ObjectMeta { generation: set.metadata.generation, ..essentials(set.metadata, |_| false) };
        Some(set)
    });
    controller.watch(sets, move |change| {
        let is_edit = change.new.is_none() || change.affects(|set| revision(&set.metadata));
        if !is_edit || fleets.is_missing() {
            to_publish.add(Target::Set(change.key.clone()));
        }
        is_edit.then(|| Change::Set(change.key.clone()))
    });

    controller.watch(Watch::new(&observed.services).trim(|service| Some(trim_service(service))), |change| {
        [Change::Service(change.key.clone())]
    });

    let slices = Watch::new(&observed.slices).configure(|config| config.labels(SERVICE_NAME));
    controller.watch(slices.trim(|slice| Some(trim_slice(slice))), |change| {
        change.both().filter_map(EndpointSlice::service).map(Change::Endpoints).collect::<Vec<_>>()
    });

    controller.watch(
        Watch::new(&observed.namespaces).trim(|namespace| Some(trim_namespace(namespace))),
        |change| {
            change
                .affects(|namespace| &namespace.metadata.labels)
                .then(|| Change::Namespace(change.key.name.clone()))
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
