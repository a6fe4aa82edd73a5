//! Parses a batch of documents on two cores, before the reader comes to them. What is left out here, or fails, the
//! reader parses itself, under the limits of the whole input.

use std::{ops::Range, rc::Rc};

use super::{
    File, MAX_DOCUMENTS, split,
    yaml::{self, Allowance},
};
use crate::beside::both;

/// These bound the memory that a batch can take.
pub const DOCUMENTS: usize = 512;
pub const FILES: usize = 64;
const SHORT: usize = 16 << 10;
const EACH: Allowance = Allowance { aliases: 0, weight: 256 << 10 };
/// Fewer are not worth a thread.
const FEWEST: usize = 32;

pub fn parse_files<'f>(files: impl Iterator<Item = &'f Rc<File>>) {
    // The reader may pass over a template, whose documents would then be kept for nothing.
    let files = files.filter(|it| it.text.len() <= SHORT && !it.text.contains("{{"));
    parse(files.flat_map(|file| {
        split::documents(&file.text, MAX_DOCUMENTS).into_iter().map(move |it| (&**file, it))
    }));
}

pub(super) fn parse<'f>(documents: impl Iterator<Item = (&'f File, Range<usize>)>) {
    let due: Vec<_> =
        documents.filter(|(file, at)| at.len() <= SHORT && !file.ahead.borrow().contains_key(at)).collect();
    if due.len() < FEWEST {
        return;
    }
    let texts: Vec<_> = due.iter().map(|(file, at)| &file.text[at.clone()]).collect();
    let all =
        |texts: &[&str]| texts.iter().map(|text| yaml::parse(text, &mut { EACH }).ok()).collect::<Vec<_>>();
    let (first, second) = texts.split_at(texts.len() / 2);
    let (first, second) = both(|| all(first), || all(second));
    for ((file, at), parsed) in due.into_iter().zip(first.into_iter().chain(second)) {
        file.ahead.borrow_mut().extend(parsed.map(|it| (at, it)));
    }
}
