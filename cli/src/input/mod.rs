//! From files to documents, as kubectl reads them.
//!
//! A file is cut into documents before any is parsed, so a broken one harms only itself. Parsing keeps no
//! positions: an [`Origin`] finds a field's again when there is something to say about it.

pub mod ahead;
mod checkout;
mod field;
mod file;
mod files;
mod origin;
mod reader;
mod scalar;
mod split;
mod yaml;

use serde_json::Value;

pub use self::{
    checkout::{Checkout, lexical},
    field::Field,
    file::{File, Location, Source},
    files::{Entry, Listing, STDIN, STDIN_NAME, unreadable},
    origin::{Origin, Part},
    reader::Reader,
    yaml::weight,
};
use crate::finding::{Finding, Reason};

const MAX_BYTES: usize = 256 << 20;
const MAX_DOCUMENTS: usize = 200_000;
const MAX_DEPTH: usize = 128;
/// The planners copy what they read. This much keeps any command within 2 GiB.
const MAX_WEIGHT: usize = 256 << 20;
const MAX_WEIGHT_WITH_BASE: usize = 192 << 20;

/// Input that is refused whole.
#[derive(Debug, thiserror::Error)]
pub enum Refusal {
    #[error("cannot read {0}: {1}")]
    Unreadable(String, std::io::Error),
    #[error("{0} takes the input past the limit of 256 MiB: check fewer files at once")]
    Bytes(String),
    #[error("{0} takes the input past the limit of 200,000 documents: check fewer at once")]
    Documents(String),
    #[error(
        "{0} takes the objects that marline reads past the limit of 256 MiB once parsed (192 with --base), which is \
         about 60,000 ordinary ones (45,000): check fewer at once"
    )]
    Weight(String),
    #[error("{0} is nested past the limit of 128 levels: no manifest is, so leave this file out")]
    Depth(Location),
    #[error(
        "the aliases at {0} expand past the limit of 16 MiB a document or 256 MiB in all: write the values out"
    )]
    Aliases(Location),
    #[error("{0} takes the input past the limit of 2,000 Applications: check fewer at once")]
    Applications(Location),
    #[error("cannot make a temporary copy for the renderer: {0}; point TMPDIR at a folder with room")]
    Staging(std::io::Error),
}

/// A mapping that may be a manifest.
#[derive(Clone)]
pub struct Document {
    pub value: Value,
    pub origin: Origin,
    /// Keys that come twice. The last stands.
    pub repeated_keys: Vec<Location>,
}

/// What is said in place of an error on a line that Helm has yet to render.
pub fn or_template(error: Finding) -> Finding {
    match &error.location {
        Some(location) if location.is_templated => template(location.clone()),
        _ => error,
    }
}

pub fn template(location: Location) -> Finding {
    let message = "this is a Helm template, and is skipped: give its chart's folder, with helm on PATH";
    Finding::not_evaluated(Reason::HelmTemplate, message).at(location)
}
