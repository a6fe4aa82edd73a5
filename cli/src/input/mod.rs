//! From files to documents, as kubectl reads them.
//!
//! A file is cut into documents before any is parsed, so a broken one harms only itself. Parsing keeps no
//! positions: an [`Origin`] finds a field's again when there is something to say about it.

mod field;
mod files;
mod origin;
mod scalar;
mod split;
mod yaml;

use std::{ops::Range, path::PathBuf, rc::Rc};

use serde_json::Value;

pub use self::{
    field::Field,
    files::{STDIN, STDIN_NAME},
    origin::{Location, Origin},
};
use self::{origin::File, yaml::Failure};
use crate::finding::{Finding, Reason};

const MAX_BYTES: usize = 256 << 20;
const MAX_DOCUMENTS: usize = 200_000;
const MAX_DEPTH: usize = 128;

/// Input that is refused whole.
#[derive(Debug, thiserror::Error)]
pub enum Refusal {
    #[error("cannot read {0}: {1}")]
    Unreadable(String, std::io::Error),
    #[error("{0} takes the input past the limit of 256 MiB: check fewer files at once")]
    Bytes(String),
    #[error("{0} takes the input past the limit of 200,000 documents: check fewer at once")]
    Documents(String),
    #[error("{0} is nested past the limit of 128 levels: no manifest is, so leave this file out")]
    Depth(Location),
    #[error(
        "the aliases at {0} expand past the limit of 16 MiB a document or 256 MiB in all: write the values out"
    )]
    Aliases(Location),
}

/// A mapping that may be a manifest.
pub struct Document {
    pub value: Value,
    pub origin: Origin,
    /// Keys that come twice. The last stands.
    pub repeated_keys: Vec<Location>,
}

/// Hands every document under `paths` to `take`, which adds what it has to say to the findings.
pub fn read(
    paths: &[PathBuf],
    mut take: impl FnMut(Document, &mut Vec<Finding>),
) -> Result<Vec<Finding>, Refusal> {
    let mut findings = Vec::new();
    let files = files::read(paths, &mut findings)?;
    let mut reader = Reader { documents_left: MAX_DOCUMENTS, expansion_left: MAX_BYTES };
    let cut = files.into_iter().map(|file| {
        let ranges = split::documents(&file.text);
        reader.count(&file, ranges.len())?;
        Ok((Rc::new(file), ranges))
    });
    for (file, ranges) in cut.collect::<Result<Vec<_>, Refusal>>()? {
        reader.file(&file, ranges, &mut take, &mut findings)?;
    }
    Ok(findings)
}

/// What is said in place of an error on a line that Helm has yet to render.
pub fn or_template(error: Finding) -> Finding {
    match &error.location {
        Some(location) if location.is_templated => template(location.clone()),
        _ => error,
    }
}

fn template(location: Location) -> Finding {
    let message = "this is a Helm template, and is skipped: render it first, as in `helm template CHART | marline check -`";
    Finding::not_evaluated(Reason::HelmTemplate, message).at(location)
}

struct Reader {
    documents_left: usize,
    expansion_left: usize,
}

impl Reader {
    fn count(&mut self, file: &File, documents: usize) -> Result<(), Refusal> {
        self.documents_left = self
            .documents_left
            .checked_sub(documents)
            .ok_or_else(|| Refusal::Documents(file.name.clone()))?;
        Ok(())
    }

    fn file(
        &mut self,
        file: &Rc<File>,
        ranges: Vec<Range<usize>>,
        take: &mut impl FnMut(Document, &mut Vec<Finding>),
        findings: &mut Vec<Finding>,
    ) -> Result<(), Refusal> {
        let (mut documents, mut errors) = (Vec::new(), Vec::new());
        for range in ranges {
            let at = |offset: usize| file.locate_in_raw_text(range.start + offset);
            match yaml::parse(&file.text[range.clone()], &mut self.expansion_left) {
                Ok((value, repeated)) => {
                    let repeated_keys = repeated.into_iter().map(at).collect();
                    let origin = Origin::new(file, range.clone(), holds_a_secret(&value));
                    self.unpack(file, Document { value, origin, repeated_keys }, &mut documents)?;
                }
                Err(Failure::Depth(offset)) => return Err(Refusal::Depth(at(offset))),
                Err(Failure::Aliases(offset)) => return Err(Refusal::Aliases(at(offset))),
                Err(Failure::Syntax(offset, why)) => {
                    let location = at(offset);
                    // Its other documents may lie between an `if` and its `end`.
                    if location.is_templated {
                        findings.push(template(location));
                        return Ok(());
                    }
                    let error = Finding::error(Reason::InvalidSyntax, "");
                    let fix =
                        Some("correct the indentation, quotes or brackets at or before this place".into());
                    errors.push(
                        Finding { cause: format!("this is not YAML or JSON ({why})"), fix, ..error }
                            .at(location),
                    );
                }
            }
        }
        findings.extend(errors);
        for document in documents {
            take(document, findings);
        }
        Ok(())
    }

    /// A `List` stands for its items.
    fn unpack(
        &mut self,
        file: &File,
        mut document: Document,
        documents: &mut Vec<Document>,
    ) -> Result<(), Refusal> {
        let kind =
            document.value["kind"].as_str().and_then(|kind| kind.strip_suffix("List")).map(String::from);
        let (Some(kind), Some(Value::Array(items))) = (kind, document.value.get_mut("items")) else {
            documents.push(document);
            return Ok(());
        };
        let items = std::mem::take(items);
        self.count(file, items.len().saturating_sub(1))?;
        for (at, mut value) in items.into_iter().enumerate() {
            // The API server leaves these out of the items of a list of one kind.
            if let Some(item) = value.as_object_mut().filter(|_| !kind.is_empty()) {
                item.entry("kind").or_insert_with(|| kind.clone().into());
                item.entry("apiVersion").or_insert_with(|| document.value["apiVersion"].clone());
            }
            let origin = document.origin.within(&Field::from("items").index(at));
            let repeated_keys = std::mem::take(&mut document.repeated_keys);
            self.unpack(file, Document { value, origin, repeated_keys }, documents)?;
        }
        Ok(())
    }
}

fn holds_a_secret(value: &Value) -> bool {
    let items = value.as_array().or_else(|| value["items"].as_array());
    value["kind"].as_str().is_some_and(|kind| kind.contains("Secret"))
        || items.into_iter().flatten().any(holds_a_secret)
}
