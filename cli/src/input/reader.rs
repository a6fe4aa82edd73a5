//! Reads and parses files, within limits that hold for the whole input.

use std::{
    fs,
    io::{self, Read},
    ops::Range,
    path::Path,
    rc::Rc,
};

use serde_json::Value;

use super::{
    Document, Entry, Field, File, MAX_BYTES, MAX_DOCUMENTS, MAX_WEIGHT, MAX_WEIGHT_WITH_BASE, Origin,
    Refusal, STDIN, ahead, split, template, unreadable,
    yaml::{self, Allowance, Failure},
};
use crate::finding::{Finding, Reason, Severity};

/// A document longer than this is parsed only if it has a kind.
const LARGE: usize = 1 << 20;
const MOST_FINDINGS: usize = 10_000;

/// What is left of each limit.
#[derive(Clone)]
pub struct Reader {
    pub bytes: usize,
    documents: usize,
    allowance: Allowance,
    findings: usize,
    /// How many findings were left out, and the worst of them.
    omitted: Option<(usize, Severity)>,
}

/// Takes a document, adds what it has to say, and returns the weight of what it keeps.
pub trait Take: FnMut(Document, &mut Vec<Finding>) -> usize {}
impl<F: FnMut(Document, &mut Vec<Finding>) -> usize> Take for F {}

impl Default for Reader {
    fn default() -> Self {
        let allowance = Allowance { aliases: MAX_BYTES, weight: MAX_WEIGHT };
        Self { bytes: MAX_BYTES, documents: MAX_DOCUMENTS, allowance, findings: MOST_FINDINGS, omitted: None }
    }
}

impl Reader {
    /// For one of two commits, which are in memory together.
    pub fn for_comparing() -> Self {
        let mut reader = Self::default();
        reader.allowance.weight = MAX_WEIGHT_WITH_BASE;
        reader
    }

    /// `None` for a file of which there is a finding instead.
    pub fn load(&mut self, entry: &Entry, findings: &mut Vec<Finding>) -> Result<Option<File>, Refusal> {
        let Entry { path, name, is_named } = entry;
        if fs::metadata(path).is_ok_and(|it| it.len() > self.bytes as u64) {
            return Err(Refusal::Bytes(name.clone()));
        }
        match contents(path, self.bytes) {
            Ok(bytes) => {
                self.spend(name, bytes.len())?;
                Ok(File::decode(name.clone(), bytes).map_err(|finding| findings.push(*finding)).ok())
            }
            Err(error) if *is_named => Err(Refusal::Unreadable(name.clone(), error)),
            Err(error) => {
                findings.push(unreadable(name.clone(), &error));
                Ok(None)
            }
        }
    }

    pub fn spend(&mut self, name: &str, bytes: usize) -> Result<(), Refusal> {
        self.bytes = self.bytes.checked_sub(bytes).ok_or_else(|| Refusal::Bytes(name.into()))?;
        Ok(())
    }

    pub fn read(
        &mut self,
        file: &Rc<File>,
        findings: &mut Vec<Finding>,
        mut take: impl Take,
    ) -> Result<(), Refusal> {
        self.read_part(file, 0..file.text.len(), findings, &mut take)
    }

    /// Whatever parses in a file that says how to render, or that a renderer has read.
    pub fn documents(
        file: &Rc<File>,
        part: Range<usize>,
        findings: &mut Vec<Finding>,
    ) -> Result<Vec<Document>, Refusal> {
        let mut documents = Vec::new();
        let mut take = |document: Document, _: &mut Vec<Finding>| {
            let weight = yaml::weight(&document.value);
            documents.push(document);
            weight
        };
        Self::default().read_part(file, part, findings, &mut take)?;
        Ok(documents)
    }

    /// One finding for all those that there was no room for.
    pub fn omitted(&self) -> Option<Finding> {
        let (count, severity) = self.omitted?;
        let message = format!("{count} more findings are not listed: correct the first 10,000");
        Some(Finding::new(severity, Reason::TooManyFindings.into(), &message))
    }

    fn read_part(
        &mut self,
        file: &Rc<File>,
        part: Range<usize>,
        findings: &mut Vec<Finding>,
        take: &mut impl Take,
    ) -> Result<(), Refusal> {
        let ranges = split::documents(&file.text[part.clone()], self.documents);
        let ranges: Vec<_> =
            ranges.into_iter().map(|it| part.start + it.start..part.start + it.end).collect();
        self.count(file, ranges.len())?;
        // The other documents of a template may lie between an `if` and its `end`.
        if !file.is_rendered() && file.text[part].contains("{{") {
            let mut trial = self.clone();
            for range in ranges.iter().filter(|it| file.text[(*it).clone()].contains("{{")) {
                let error = trial.parse(file, range.clone())?.err().and_then(|it| it.location);
                if let Some(location) = error.filter(|it| it.is_templated) {
                    self.note(findings, vec![template(location)]);
                    return Ok(());
                }
            }
        }
        for batch in ranges.chunks(ahead::DOCUMENTS) {
            ahead::parse(batch.iter().map(|range| (&**file, range.clone())));
            for range in batch {
                match self.parse(file, range.clone())? {
                    Ok(document) => self.unpack(file, document, findings, take)?,
                    Err(error) => self.note(findings, vec![*error]),
                }
            }
        }
        Ok(())
    }

    fn parse(
        &mut self,
        file: &Rc<File>,
        range: Range<usize>,
    ) -> Result<Result<Document, Box<Finding>>, Refusal> {
        let (text, at) =
            (&file.text[range.clone()], |offset: usize| file.locate_in_raw_text(range.start + offset));
        let ready = file.ahead.borrow_mut().remove(&range);
        let parsed = ready.map_or_else(
            || {
                let is_manifest = text.len() <= LARGE || yaml::has_kind(text)?;
                if is_manifest { yaml::parse(text, &mut self.allowance) } else { Ok(<_>::default()) }
            },
            Ok,
        );
        match parsed {
            Ok((value, repeated)) => {
                let origin = Origin::new(file, range.clone(), holds_a_secret(&value));
                Ok(Ok(Document { value, origin, repeated_keys: repeated.into_iter().map(at).collect() }))
            }
            Err(Failure::Depth(offset)) => Err(Refusal::Depth(at(offset))),
            Err(Failure::Aliases(offset)) => Err(Refusal::Aliases(at(offset))),
            Err(Failure::Weight) => Err(Refusal::Weight(file.name.clone())),
            Err(Failure::Syntax(offset, why)) => {
                let cause = format!("this is not YAML or JSON ({why})");
                let fix = Some("correct the indentation, quotes or brackets at or before this place".into());
                Ok(Err(Finding { cause, fix, ..Finding::error(Reason::InvalidSyntax, "") }
                    .at(at(offset))
                    .into()))
            }
        }
    }

    /// A `List` stands for its items.
    fn unpack(
        &mut self,
        file: &File,
        mut document: Document,
        findings: &mut Vec<Finding>,
        take: &mut impl Take,
    ) -> Result<(), Refusal> {
        let kind =
            document.value["kind"].as_str().and_then(|kind| kind.strip_suffix("List")).map(String::from);
        let (Some(kind), Some(Value::Array(items))) = (kind, document.value.get_mut("items")) else {
            let mut found = Vec::new();
            let left = self.allowance.weight.checked_sub(take(document, &mut found));
            self.allowance.weight = left.ok_or_else(|| Refusal::Weight(file.name.clone()))?;
            self.note(findings, found);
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
            self.unpack(file, Document { value, origin, repeated_keys }, findings, take)?;
        }
        Ok(())
    }

    pub fn note(&mut self, findings: &mut Vec<Finding>, mut found: Vec<Finding>) {
        for finding in found.split_off(self.findings.min(found.len())) {
            let (count, worst) = self.omitted.unwrap_or((0, finding.severity));
            self.omitted = Some((count + 1, worst.min(finding.severity)));
        }
        self.findings -= found.len();
        findings.append(&mut found);
    }

    fn count(&mut self, file: &File, documents: usize) -> Result<(), Refusal> {
        self.documents =
            self.documents.checked_sub(documents).ok_or_else(|| Refusal::Documents(file.name.clone()))?;
        Ok(())
    }
}

/// One byte more than `most`, if there is, as a pipe has no size to look at first.
fn contents(path: &Path, most: usize) -> io::Result<Vec<u8>> {
    let (source, size): (Box<dyn Read>, _) = if path == Path::new(STDIN) {
        (Box::new(io::stdin()), 0)
    } else {
        let file = fs::File::open(path)?;
        let size = file.metadata()?.len();
        (Box::new(file), size)
    };
    let mut bytes = Vec::with_capacity(usize::try_from(size).unwrap_or_default());
    source.take(most as u64 + 1).read_to_end(&mut bytes)?;
    bytes.shrink_to_fit();
    Ok(bytes)
}

fn holds_a_secret(value: &Value) -> bool {
    let items = value.as_array().or_else(|| value["items"].as_array());
    value["kind"].as_str().is_some_and(|kind| kind.contains("Secret"))
        || items.into_iter().flatten().any(holds_a_secret)
}
