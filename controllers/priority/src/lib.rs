//! The PriorityNamespacePolicy controller, and the optional writer of CiliumEndpointSlices.
//!
//! ```text
//!  policies, network policies ──plan──▶ the annotation on Namespaces ──▶ cilium-operator's queues
//!                                                   │
//!                                                   ▼ (--write-endpoint-slices)
//!  CiliumEndpoints ──placement──▶ slices out of date ──fast and standard lane──▶ CiliumEndpointSlices
//! ```
//!
//! [`plan`] is pure: from [`plan::Observed`] to the annotations to change and each policy's status. The
//! controller applies that. The slice writer reads the annotation, whoever set it, and tells the controller
//! only how it is doing.

mod annotation;
mod author;
mod cilium;
mod controller;
mod failures;
pub mod plan;
mod slices;
mod watches;

use std::sync::Arc;

use marline_kit::{Controller, Key, Runtime};
pub use slices::{RateSteps, RateStepsError, SliceSettings};
use tokio::sync::watch;

use crate::{
    controller::Prioritizer,
    plan::{Observed, OwnWriter},
};

/// How the controller runs.
#[derive(Debug, Clone)]
pub struct Settings {
    /// Cilium's ConfigMap.
    pub cilium_config: Key,
    /// Present if marline writes the slices.
    pub slices: Option<SliceSettings>,
}

/// Starts the controller and, if asked for, the slice writer.
pub fn spawn(runtime: &Runtime, settings: Settings) {
    let observed = Observed::new(settings.cilium_config);
    let mut controller = Controller::new(runtime, "priority");
    let (signals, inbox) = slices::signals();
    watches::start(&mut controller, &observed, &signals);

    let (report, own_writer) = watch::channel(None);
    if let Some(settings) = settings.slices {
        slices::spawn(runtime, settings, &observed, (signals, inbox), report);
        controller.follow(own_writer.clone());
    } else {
        watches::start_slice_authors(&mut controller, &observed);
        report.send_replace(Some(OwnWriter::Off));
    }
    controller.spawn(Arc::new(Prioritizer::new(runtime, observed, own_writer)), 1);
}
