//! How marline's own slice writer is doing, and the settings of Cilium's that stop it.

use std::fmt::Display;

use marline_api::priority::Reason;
use marline_kit::Verdict;

use super::Observed;
use crate::cilium::{Cilium, Duty, SLICES};

/// How marline's own slice writer is doing.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum OwnWriter {
    /// It was not asked for.
    Off,
    /// It works.
    Writing,
    /// It works, but cannot write some slice.
    Hindered(Verdict),
    /// It writes nothing.
    Stopped(Verdict),
}

impl OwnWriter {
    /// How it would do, once Cilium's pods have taken up their settings.
    pub fn foreseen(observed: &Observed) -> Self {
        let cilium = Cilium::of(observed);
        no_endpoints(&cilium).or_else(|| rival(observed, &cilium.duty())).map_or(Self::Writing, Self::Stopped)
    }
}

/// Without CiliumEndpoints, every entry would look dead.
pub(crate) fn no_endpoints(cilium: &Cilium) -> Option<Verdict> {
    let message = format!(
        "marline writes no slices, because {}, and it makes them from CiliumEndpoints: remove that setting, or \
         hand the slices back to cilium-operator",
        cilium.without_endpoints()?
    );
    Some(Verdict::stalled(Reason::EndpointsDisabled, message))
}

/// The conflict with a cilium-operator that is, or may be, set to write.
pub(crate) fn rival(observed: &Observed, duty: &Duty) -> Option<Verdict> {
    let sign = match duty {
        Duty::On => format!("Deployment {} is set to write them", observed.cilium_operator()),
        Duty::Hidden(setting) => setting.to_string(),
        Duty::Unknown | Duty::ScaledDown | Duty::Off | Duty::OffByConfigMap => return None,
    };
    Some(conflict(format!("{sign}: run it with --{SLICES}=false, or drop --write-endpoint-slices")))
}

pub(crate) fn conflict(sign: impl Display) -> Verdict {
    Verdict::stalled(Reason::WriterConflict, format!("marline writes no slices, because {sign}"))
}
