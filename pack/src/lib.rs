//! Keeps many small, similar texts in little memory. Objects of one kind, and Envoy's resources of one type, differ
//! in little but their names, so a [`Packer`] compresses each with some earlier ones as the dictionary.

use std::{borrow::Cow, sync::Arc};

use lz4_flex::block;

/// Unpacking a larger text for each reader would cost more than it saves.
pub const MAX_BYTES: usize = 4096;
const DICTIONARY_BYTES: usize = 2 * MAX_BYTES;
/// A dictionary lives as long as any text that was packed with it, so it must be shared by this many.
const MIN_USES: usize = 128;

/// Bytes that may be compressed. Clones share them.
#[derive(Clone)]
pub struct Packed {
    bytes: Arc<[u8]>,
    /// A thin pointer, as there is one for each text.
    dictionary: Option<Arc<Box<[u8]>>>,
}

impl Packed {
    /// Bytes as they are.
    pub fn plain(bytes: &[u8]) -> Self {
        Self { bytes: bytes.into(), dictionary: None }
    }

    /// How many bytes [`Packed::unpack`] gives.
    pub fn unpacked_len(&self) -> usize {
        match self.dictionary {
            Some(_) => block::uncompressed_size(&self.bytes).map_or(0, |(size, _)| size),
            None => self.bytes.len(),
        }
    }

    /// The bytes that were packed.
    pub fn unpack(&self) -> Cow<'_, [u8]> {
        let Some(dictionary) = &self.dictionary else { return Cow::Borrowed(&self.bytes) };
        // It cannot fail on what `Packer::pack` made with this dictionary.
        block::decompress_size_prepended_with_dict(&self.bytes, dictionary).unwrap_or_default().into()
    }
}

/// Packs the texts of one kind. It keeps copies of some, so give it no secret.
pub struct Packer {
    latest: Option<Arc<Box<[u8]>>>,
    uses: usize,
    ratio: usize,
}

impl Packer {
    /// A packer that learns from any text which does not shrink to one part in `ratio`.
    pub const fn new(ratio: usize) -> Self {
        Self { latest: None, uses: MIN_USES, ratio }
    }

    /// A text over [`MAX_BYTES`] stays as it is.
    pub fn pack(&mut self, text: &[u8]) -> Packed {
        if text.len() > MAX_BYTES {
            return Packed::plain(text);
        }
        let packed = match &self.latest {
            Some(dictionary) => Packed {
                bytes: block::compress_prepend_size_with_dict(text, dictionary).into(),
                dictionary: Some(dictionary.clone()),
            },
            None => Packed::plain(text),
        };
        self.uses += 1;
        if self.uses > MIN_USES && packed.bytes.len() * self.ratio > text.len() {
            let old = self.latest.as_deref().map_or(&[][..], |it| it);
            let kept = &old[(old.len() + text.len()).saturating_sub(DICTIONARY_BYTES)..];
            self.latest = Some(Arc::new([kept, text].concat().into()));
            self.uses = 0;
        }
        packed
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn text(form: usize, number: usize) -> Vec<u8> {
        let common = (0..form % 7 * 100).map(|at| (at * at * (form + 1) % 9973).to_string());
        common.chain([format!("name-{number}")]).collect::<String>().into()
    }

    #[test]
    fn every_text_comes_back_however_the_dictionary_changed_since() {
        let mut texts: Vec<_> = (0..2000).map(|number| text(number / 50, number)).collect();
        texts.extend([Vec::new(), vec![7; MAX_BYTES], vec![7; MAX_BYTES + 1]]);
        let mut packer = Packer::new(4);
        let all: Vec<_> = texts.iter().map(|it| packer.pack(it)).collect();
        for (text, packed) in texts.iter().zip(all) {
            assert_eq!((packed.unpacked_len(), &*packed.unpack()), (text.len(), &text[..]));
        }
    }

    #[test]
    fn it_learns_a_new_form() {
        let mut packer = Packer::new(4);
        for form in [3, 5] {
            let last = (0..=MIN_USES + 2).map(|number| packer.pack(&text(form, number))).last().unwrap();
            assert!(last.bytes.len() < 40, "{} of {}", last.bytes.len(), last.unpacked_len());
        }
    }
}
