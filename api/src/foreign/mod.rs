//! The fields that marline uses of other projects' kinds.
//!
//! These types are lenient, since their schemas accept more than their controllers do: a value is kept as
//! text, and judged where a verdict can be reported.

pub mod cilium;
pub mod gateway;
pub mod kube_ovn;
pub mod kubevirt;

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::CustomResourceExt;

/// Minimal CRDs for these kinds, for tests on a machine that lacks the real ones.
pub fn crds() -> Vec<CustomResourceDefinition> {
    let derived = [
        kube_ovn::VpcKind::crd(),
        kube_ovn::Subnet::crd(),
        kubevirt::VirtualMachine::crd(),
        kubevirt::VirtualMachineInstance::crd(),
    ];
    derived.into_iter().chain(cilium::crds()).collect()
}
