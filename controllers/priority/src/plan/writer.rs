//! Whether anyone acts on the annotation. It does nothing unless slices are on, and by default they are off.

use marline_api::priority::{Reason, SliceWriter};
use marline_kit::Verdict;

use super::{CiliumConfig, Observed};
use crate::author::{Author, last_write};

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

/// Who writes slices, and what keeps the annotation from having its effect.
pub(super) fn find(observed: &Observed, own: &OwnWriter) -> (Option<SliceWriter>, Option<Verdict>) {
    let config = &observed.cilium_config;
    let enabled = observed.cilium().map(|config| config.slices_enabled());
    let disabled = (enabled == Some(false)).then(|| {
        let message = format!(
            "Cilium does not use slices, so the annotation has no effect: set {} to \"true\" in ConfigMap \
             {config} (in Helm, ciliumEndpointSlice.enabled=true)",
            CiliumConfig::SLICES
        );
        Verdict::waiting(Reason::SlicesDisabled, message)
    });

    match own {
        OwnWriter::Stopped(why) => (None, Some(why.clone())),
        OwnWriter::Hindered(why) => (Some(SliceWriter::Marline), disabled.or_else(|| Some(why.clone()))),
        OwnWriter::Writing => (Some(SliceWriter::Marline), disabled),
        OwnWriter::Off if disabled.is_some() => (None, disabled),
        OwnWriter::Off if last_author(observed) == Some(Author::CiliumOperator) => {
            (Some(SliceWriter::CiliumOperator), None)
        }
        // The ConfigMap says the same when only the agents use slices, as they must beside our writer.
        OwnWriter::Off if last_author(observed) == Some(Author::Marline) => {
            let message = "marline wrote the slices and no longer does, and cilium-operator has written none since: \
                           pass --write-endpoint-slices, or turn slices on in cilium-operator";
            (None, Some(Verdict::waiting(Reason::SlicesDisabled, message)))
        }
        OwnWriter::Off if enabled.is_some() => (Some(SliceWriter::CiliumOperator), None),
        OwnWriter::Off => {
            let message = format!(
                "there is no ConfigMap {config} and no slice written by cilium-operator, so nothing reads the \
                 annotation: install Cilium 1.17 or later, or name its ConfigMap with --cilium-config"
            );
            (None, Some(Verdict::waiting(Reason::CiliumNotFound, message)))
        }
    }
}

/// A slice that is right is not rewritten, so an earlier writer's name lives on after a change of writers.
fn last_author(observed: &Observed) -> Option<Author> {
    let wrote = |author: Author| observed.slices.count(&Author::index(), author.into()) > 0;
    if !wrote(Author::Marline) {
        return wrote(Author::CiliumOperator).then_some(Author::CiliumOperator);
    }
    observed
        .slices
        .list()
        .iter()
        .filter_map(|slice| last_write(&slice.metadata))
        .max()
        .map(|(_, author)| author)
}
