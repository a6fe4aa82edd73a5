//! The watches that fill the [`View`], and the signals that they send.

use k8s_openapi::api::coordination::v1::Lease;
use kube::{Resource, api::ObjectMeta};
use marline_api::foreign::cilium::{CiliumEndpoint, CiliumEndpointSlice};
use marline_kit::{Availability, Change, Key, Runtime, Watch, Watched, crd_name};

use super::{Signal, Signals, SliceName, View, view::OPERATOR_LEASE};
use crate::author::{self, Author};

/// A page is decoded whole before its entries can be shared with their endpoints.
const SLICES_A_PAGE: u32 = 5;

pub fn start(view: &View, runtime: &Runtime, signals: &Signals, count_nodes: bool) {
    for (store, name) in [
        (&view.slice_crds, crd_name::<CiliumEndpointSlice>()),
        (&view.endpoint_crds, crd_name::<CiliumEndpoint>()),
    ] {
        follow(runtime, signals, Watch::new(store).named(&name), |_| [Signal::Setup]);
    }
    let lease = Watch::new(&view.leases).named(OPERATOR_LEASE).within(view.observed.cilium_namespace());
    follow(runtime, signals, lease, |change| {
        let holder = |lease: &Lease| lease.spec.as_ref().and_then(|spec| spec.holder_identity.clone());
        change.affects(holder).then_some(Signal::Setup)
    });
    if count_nodes {
        let nodes = Watch::new(&view.nodes).trim(|node| Some(anonymous(node)));
        follow(runtime, signals, nodes, |change| change.affects(|_| ()).then_some(Signal::Setup));
    }

    view.endpoints.set_availability(Availability::Loading);
    view.slices.set_availability(Availability::Loading);
    let slices = view.slices.clone();
    runtime.ready_when("the slices have been read", move || slices.availability() != Availability::Loading);
    let (view, runtime, signals) = (view.clone(), runtime.clone(), signals.clone());
    tokio::spawn(async move {
        // The CRD says what to keep of an endpoint, and a slice then shares its entries with their endpoints.
        view.slice_crds.loaded().await;
        watch_endpoints(view.clone(), &runtime, &signals);
        view.endpoints.loaded().await;
        watch_slices(view, &runtime, &signals);
    });
}

fn watch_endpoints(view: View, runtime: &Runtime, signals: &Signals) {
    let endpoints = Watch::new(&view.endpoints)
        .trim(move |endpoint| Some(endpoint.trimmed(view.slice_crd().as_ref().map(|crd| &crd.shape))));
    follow(runtime, signals, endpoints, |change| {
        // Agents also update an endpoint for much that no slice carries.
        let matters = change.new.is_none() || change.affects(|it| (&it.entry, &it.pod_uid));
        matters.then(|| Signal::Endpoint(change.key.clone()))
    });
}

fn watch_slices(view: View, runtime: &Runtime, signals: &Signals) {
    let endpoints = view.endpoints.clone();
    let slices = Watch::new(&view.slices).configure(|config| config.page_size(SLICES_A_PAGE));
    let slices = slices.with_managed_fields().trim(move |mut slice| {
        author::trim(&mut slice.metadata);
        for entry in &mut slice.endpoints {
            let endpoint = endpoints.get(&Key::namespaced(&slice.namespace, &entry.name));
            if let Some(same) = endpoint.and_then(|it| it.entry.clone().ok()).filter(|it| it == entry) {
                *entry = same;
            }
        }
        Some(slice)
    });
    follow(runtime, signals, slices, move |change| {
        let name = SliceName::from(change.key.name.as_str());
        let by_cilium = change.both().any(|slice| Author::of(slice) == Some(Author::CiliumOperator));
        // cilium-operator's wipe orphans dependents, so each slice first waits for the garbage collector.
        let is_going =
            change.new.is_none() || change.affects(|slice| slice.metadata.deletion_timestamp.is_some());
        let was_needed = |slice: &CiliumEndpointSlice| {
            slice
                .endpoints
                .iter()
                .any(|it| view.endpoints.get(&Key::namespaced(&slice.namespace, &it.name)).is_some())
        };
        let lost = (is_going && change.old.is_some_and(was_needed)).then(|| Signal::Lost(name.clone()));
        [by_cilium.then_some(Signal::Setup), lost, Some(Signal::Slice(name))].into_iter().flatten()
    });
}

fn follow<K: Watched, All: IntoIterator<Item = Signal>>(
    runtime: &Runtime,
    signals: &Signals,
    watch: Watch<K>,
    signals_for: impl Fn(Change<'_, K>) -> All + Send + Sync + 'static,
) {
    let (changes, availability) = (signals.clone(), signals.clone());
    let on_change =
        move |change: Change<'_, K>| signals_for(change).into_iter().for_each(|it| changes.send(it));
    watch.spawn(runtime, on_change, move || availability.send(Signal::Setup));
}

/// The store's key says all that is needed of the metadata.
fn anonymous<K: Resource>(mut object: K) -> K {
    *object.meta_mut() = ObjectMeta::default();
    object
}
