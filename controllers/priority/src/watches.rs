//! The watches that fill [`Observed`], each cut down to what planning reads.

use k8s_openapi::api::networking::v1::NetworkPolicy;
use kube::{Resource, ResourceExt};
use marline_kit::{Change, Controller, Watch, Watched, essentials};

use crate::{
    annotation::{self, Annotation},
    author::{self, Author},
    controller::Policies,
    plan::{AGENTS, AgentDaemonSet, OPERATOR, Observed, peers},
    slices::{Signal, Signals},
};

pub fn start(controller: &mut Controller<Policies>, observed: &Observed, slice_writer: &Signals) {
    controller.watch(Watch::new(&observed.policies).primary(), |_| [Policies]);

    let signals = slice_writer.clone();
    let namespaces = Watch::new(&observed.namespaces).with_managed_fields();
    controller.watch(namespaces.trim(|namespace| Some(annotation::trim(namespace))), move |change| {
        if change.affects(Annotation::of) {
            signals.send(Signal::Namespace(change.key.name.clone()));
        }
        change.affects(|namespace| (namespace.labels(), namespace.annotations())).then_some(Policies)
    });

    let cilium = observed.cilium_namespace();
    let config = Watch::new(&observed.config_maps).named(&observed.cilium_config.name).within(cilium);
    watch_setup(controller, slice_writer, config, |_| true);
    let operator = Watch::new(&observed.deployments).named(OPERATOR).within(cilium);
    watch_setup(controller, slice_writer, operator.secondary(), |_| true);
    let agents = Watch::new(&observed.daemon_sets).named(AGENTS).within(cilium);
    // Its status changes with every pod.
    watch_setup(controller, slice_writer, agents.secondary(), |change| {
        change.affects(AgentDaemonSet::container)
    });

    let leaves_its_namespace = |policy: &NetworkPolicy| !peers::kubernetes::of(policy).is_empty();
    let network_policies = Watch::new(&observed.network_policies)
        .trim(move |policy| Some(policy).filter(leaves_its_namespace).map(name_only));
    controller.watch(network_policies, |_| [Policies]);
    controller.watch(Watch::new(&observed.cilium_policies).trim(|it| Some(name_only(it))), |_| [Policies]);
    controller
        .watch(Watch::new(&observed.clusterwide_policies).trim(|it| Some(name_only(it))), |_| [Policies]);
}

/// Watches an object that holds Cilium's settings, for the policies and for the slice writer.
fn watch_setup<K: Watched>(
    controller: &mut Controller<Policies>,
    slice_writer: &Signals,
    watch: Watch<K>,
    matters: fn(&Change<'_, K>) -> bool,
) {
    let signals = slice_writer.clone();
    controller.watch(watch, move |change| {
        matters(&change).then(|| {
            signals.send(Signal::Setup);
            Policies
        })
    });
}

/// Follows who writes slices, when we do not.
pub fn start_slice_authors(controller: &mut Controller<Policies>, observed: &Observed) {
    let slices = Watch::new(&observed.slices).with_managed_fields().trim(|mut slice| {
        author::trim(&mut slice.metadata);
        Some(slice)
    });
    let store = observed.slices.clone();
    controller.watch(slices, move |change| {
        // While some slices are still ours, any write may be the newest.
        let some_are_ours = store.count(&Author::index(), Author::Marline.into()) > 0;
        (some_are_ours || change.affects(Author::of)).then_some(Policies)
    });
}

fn name_only<K: Resource>(mut object: K) -> K {
    *object.meta_mut() = essentials(std::mem::take(object.meta_mut()), |_| false);
    object
}
