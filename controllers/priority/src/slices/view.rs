//! What the slice writer knows of the cluster, and the watches behind it.

use k8s_openapi::api::core::v1::Node;
use kube::{Resource, api::ObjectMeta, core::PartialObjectMeta};
use marline_api::foreign::cilium::{CiliumEndpoint, CiliumEndpointSlice};
use marline_kit::{Availability, Change, Key, Runtime, Store, Watch, Watched, crd_name, lanes::Lane};

use super::{
    Signal, Signals,
    entry::Endpoint,
    guard::{CILIUM_OPERATOR, OperatorDeployment},
    metadata::Metadata,
    schema::{Fields, SliceCrd},
};
use crate::{
    author::{self, Author},
    plan::{Observed, is_priority},
};

/// A page is decoded whole before its entries can be shared with their endpoints.
const SLICES_A_PAGE: u32 = 5;

#[derive(Clone)]
pub struct View {
    pub observed: Observed,
    pub endpoints: Store<Endpoint>,
    pub slices: Store<CiliumEndpointSlice>,
    pub crds: Store<SliceCrd>,
    pub deployments: Store<OperatorDeployment>,
    pub nodes: Store<PartialObjectMeta<Node>>,
}

impl View {
    pub fn new(observed: Observed) -> Self {
        let (endpoints, slices, crds, deployments, nodes) = Default::default();
        Self { observed, endpoints, slices, crds, deployments, nodes }
    }

    pub fn watch(&self, runtime: &Runtime, signals: &Signals, count_nodes: bool) {
        let endpoints = Watch::new(&self.endpoints)
            .trim(|endpoint| Some(Endpoint { metadata: Metadata::default(), ..endpoint }));
        follow(runtime, signals, endpoints, |change| {
            // Agents also update an endpoint for much that no slice carries.
            let matters = change.new.is_none() || change.affects(|it| (&it.entry, &it.pod_uid));
            matters.then(|| Signal::Endpoint(change.key.clone()))
        });

        // Slices are listed after the endpoints, so that each entry is held once for both.
        self.slices.set_availability(Availability::Loading);
        let slices = self.slices.clone();
        runtime
            .ready_when("the slices have been read", move || slices.availability() != Availability::Loading);
        tokio::spawn(self.clone().watch_slices(runtime.clone(), signals.clone()));

        follow(runtime, signals, Watch::new(&self.crds).named(&crd_name::<CiliumEndpointSlice>()), |_| {
            [Signal::Setup]
        });
        let operator =
            Watch::new(&self.deployments).named(CILIUM_OPERATOR).within(self.observed.cilium_namespace());
        follow(runtime, signals, operator, |_| [Signal::Setup]);
        if count_nodes {
            let nodes = Watch::new(&self.nodes).trim(|node| Some(anonymous(node)));
            follow(runtime, signals, nodes, |change| change.affects(|_| ()).then_some(Signal::Setup));
        }
    }

    async fn watch_slices(self, runtime: Runtime, signals: Signals) {
        self.endpoints.loaded().await;
        let slices = Watch::new(&self.slices).configure(|config| config.page_size(SLICES_A_PAGE));
        let slices = slices.with_managed_fields().trim(move |mut slice| {
            author::trim(&mut slice.metadata);
            for entry in &mut slice.endpoints {
                let endpoint = self.endpoints.get(&Key::namespaced(&slice.namespace, &entry.name));
                if let Some(same) = endpoint.and_then(|it| it.entry.clone().ok()).filter(|it| it == entry) {
                    *entry = same;
                }
            }
            Some(slice)
        });
        follow(&runtime, &signals, slices, |change| {
            let by_cilium = change.both().any(|slice| Author::of(slice) == Some(Author::CiliumOperator));
            let slice = Signal::Slice(change.key.name.as_str().into());
            by_cilium.then_some(Signal::Setup).into_iter().chain([slice])
        });
    }

    /// A kind whose first list has not finished. Without namespaces, priority slices would queue as standard.
    pub fn loading(&self) -> Option<&'static str> {
        let kinds = [
            ("Namespaces", self.observed.namespaces.availability()),
            ("ConfigMaps", self.observed.config_maps.availability()),
            ("CiliumEndpoints", self.endpoints.availability()),
            ("CiliumEndpointSlices", self.slices.availability()),
            ("CustomResourceDefinitions", self.crds.availability()),
            ("Deployments", self.deployments.availability()),
            ("Nodes", self.nodes.availability()),
        ];
        kinds
            .into_iter()
            .find(|(_, availability)| *availability == Availability::Loading)
            .map(|(kind, _)| kind)
    }

    /// Whether a watch that decides what is written, or whether, is broken.
    pub fn is_behind(&self) -> bool {
        self.endpoints.is_behind()
            || self.slices.is_behind()
            || self.crds.is_behind()
            || self.deployments.is_behind()
    }

    /// The fields that slices can hold, or the name of a CRD that is missing.
    pub fn fields(&self) -> Result<Fields, String> {
        if self.endpoints.is_missing() {
            return Err(crd_name::<CiliumEndpoint>());
        }
        let name = crd_name::<CiliumEndpointSlice>();
        let crd = self.crds.get(&Key::cluster(&name)).filter(|_| !self.slices.is_missing());
        crd.map(|crd| crd.fields).ok_or(name)
    }

    pub fn lane(&self, namespace: &str) -> Lane {
        match self.observed.namespaces.get(&Key::cluster(namespace)) {
            Some(namespace) if is_priority(&namespace) => Lane::Fast,
            _ => Lane::Standard,
        }
    }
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
