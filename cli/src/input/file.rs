//! A file's text, a place in it, and how much of that line may be shown.

use std::{
    borrow::Cow,
    cell::{OnceCell, RefCell},
    collections::HashMap,
    fmt,
    ops::Range,
};

use encoding_rs::{Encoding, UTF_8};
use serde::Serialize;
use serde_json::Value;

use super::{Field, Part, yaml::Parsed};
use crate::finding::{Finding, Reason};

/// How much of a line is shown on either side of the place.
const CONTEXT: usize = 100;
/// Characters are counted ahead for each this many bytes, as a whole file of JSON may be one line.
const STRIDE: usize = 1024;

pub struct File {
    pub name: String,
    pub text: String,
    /// What is shown in place of `text`, byte for byte.
    shown: Option<String>,
    pub(super) source: Option<Box<dyn Source>>,
    /// Where its last line with anything on it ends.
    end: usize,
    strides: OnceCell<Vec<Stride>>,
    may_hold_a_secret: OnceCell<bool>,
    /// The documents that were parsed before the reader came to them.
    pub(super) ahead: RefCell<HashMap<Range<usize>, Parsed>>,
}

/// What precedes an offset.
#[derive(Clone, Copy, Default)]
struct Stride {
    lines: usize,
    /// The characters of the line that the offset is in.
    columns: usize,
}

/// The files that a renderer made its output from.
pub trait Source {
    /// Where a person would edit a field of a rendered object. `before` is the output that precedes it.
    fn place(&self, before: &str, object: &Value, field: &Field, part: Part) -> Location;
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Location {
    pub file: String,
    pub line: usize,
    pub column: usize,
    #[serde(skip)]
    pub excerpt: Option<Excerpt>,
    /// Whether the value here, or the text that does not parse, holds a template's action.
    #[serde(skip)]
    pub is_templated: bool,
}

/// A line, in three parts around the place.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Excerpt(pub [String; 3]);

impl File {
    pub fn new(name: String, text: String) -> Self {
        let (strides, may_hold_a_secret, ahead) = Default::default();
        Self {
            end: text.trim_end().len(),
            name,
            text,
            shown: None,
            source: None,
            strides,
            may_hold_a_secret,
            ahead,
        }
    }

    /// As UTF-8 with line feeds.
    pub fn decode(name: String, bytes: Vec<u8>) -> Result<Self, Box<Finding>> {
        let (encoding, mark) = Encoding::for_bom(&bytes).unwrap_or((UTF_8, 0));
        let (text, is_damaged) = encoding.decode_without_bom_handling(&bytes[mark..]);
        if text.contains('\0') {
            let message = "this is binary, or UTF-16 without a byte-order mark: save it as UTF-8, or move it out of the way";
            return Err(Finding::error(Reason::UnreadableFile, message).at(Location::of_file(name)).into());
        }
        let text = match text {
            _ if text.contains('\r') => text.replace("\r\n", "\n").replace('\r', "\n"),
            Cow::Borrowed(_) if mark == 0 => String::from_utf8(bytes).unwrap_or_default(),
            _ => text.into_owned(),
        };
        let file = Self::new(name, text);
        match is_damaged.then(|| file.text.find(char::REPLACEMENT_CHARACTER)).flatten() {
            Some(offset) => {
                let message = format!("this byte is not {}: save the file as UTF-8", encoding.name());
                Err(Finding::error(Reason::UnreadableFile, &message)
                    .at(file.locate_in_raw_text(offset))
                    .into())
            }
            None => Ok(file),
        }
    }

    pub fn rendered_from(self, source: impl Source + 'static) -> Self {
        Self { source: Some(Box::new(source)), ..self }
    }

    pub fn is_rendered(&self) -> bool {
        self.source.is_some()
    }

    /// Parses as `masked`, which is as long, and still shows its own text.
    pub fn masked(self, masked: String) -> Self {
        Self { shown: Some(self.text), ..Self::new(self.name, masked) }
    }

    /// The start of a line, which counts from 1.
    pub fn locate_line(&self, line: usize) -> Location {
        let start: usize = self.text.split_inclusive('\n').take(line.saturating_sub(1)).map(str::len).sum();
        let rest = &self.text[start..];
        self.locate_in_raw_text(start + rest.len() - rest.trim_start_matches(' ').len())
    }

    /// A place of which it is not known what it is part of.
    pub fn locate_in_raw_text(&self, offset: usize) -> Location {
        if let Some(source) = &self.source {
            let before = &self.text[..self.text.floor_char_boundary(offset)];
            return source.place(before, &Value::Null, &Field::default(), Part::Value);
        }
        let signs = ["Secret", "stringData", "\ndata:", "\"data\""];
        let is_private =
            *self.may_hold_a_secret.get_or_init(|| signs.iter().any(|sign| self.text.contains(sign)));
        // An error at the very end belongs to the last line that has anything on it.
        let offset = self.text.floor_char_boundary(offset.min(self.end));
        let nearby = self.text.floor_char_boundary(offset.saturating_sub(2 * CONTEXT))
            ..self.text.ceil_char_boundary(offset + CONTEXT);
        let (before, after) = self.text[nearby.clone()].split_at(offset - nearby.start);
        let (earlier, start) = before.rsplit_once('\n').unwrap_or(("", before));
        let is_templated = has_action(&format!("{start}{}", after.lines().next().unwrap_or_default()))
            || earlier
                .lines()
                .next_back()
                .is_some_and(|line| line.trim_start().starts_with("{{") && has_action(line));
        Location { is_templated, ..self.locate(offset..offset + 1, |_| !is_private) }
    }

    pub(super) fn locate(&self, span: Range<usize>, may_show: impl Fn(&str) -> bool) -> Location {
        let text = self.shown.as_ref().unwrap_or(&self.text);
        let start = text.floor_char_boundary(span.start);
        let strides = self.strides.get_or_init(|| {
            let ends = text.as_bytes().chunks(STRIDE).scan(Stride::default(), |at, bytes| {
                *at = at.after(bytes);
                Some(*at)
            });
            [Stride::default()].into_iter().chain(ends).collect()
        });
        let Stride { lines, columns } =
            strides[start / STRIDE].after(&text.as_bytes()[start - start % STRIDE..start]);

        let near = |from: usize, length: usize| {
            text[from..text.ceil_char_boundary(from + length)].split('\n').next()
        };
        let before = text[text.floor_char_boundary(start.saturating_sub(CONTEXT))..start].rsplit('\n').next();
        let place = near(start, span.end.saturating_sub(start).min(CONTEXT)).unwrap_or_default();
        let parts = [before, Some(place), near(start + place.len(), CONTEXT)].map(Option::unwrap_or_default);
        // Of a line that is cut, it is not known what else it holds.
        let line = if parts.iter().any(|it| it.len() >= CONTEXT) { "{}".into() } else { parts.concat() };
        Location {
            file: self.name.clone(),
            line: lines + 1,
            column: columns + 1,
            excerpt: may_show(&line).then(|| Excerpt(parts.map(String::from))),
            is_templated: place.contains("{{"),
        }
    }
}

impl Stride {
    fn after(self, bytes: &[u8]) -> Self {
        bytes.iter().fold(self, |at, byte| match byte {
            b'\n' => Self { lines: at.lines + 1, columns: 0 },
            // These continue a character.
            0x80..0xc0 => at,
            _ => Self { columns: at.columns + 1, ..at },
        })
    }
}

/// Alert rules and dashboards have `{{ $labels }}` and the like, which are not Helm's.
fn has_action(line: &str) -> bool {
    const OPENINGS: [&str; 14] = [
        ".",
        "-",
        "/*",
        "$.",
        "if ",
        "else",
        "end",
        "range ",
        "with ",
        "include ",
        "template ",
        "define ",
        "toYaml ",
        "tpl ",
    ];
    let actions = line.split('#').take(1).flat_map(|code| code.split("{{").skip(1));
    actions
        .map(str::trim_start)
        .any(|action| OPENINGS.iter().any(|opening| action.starts_with(opening)) || action.contains(" ."))
}

impl Location {
    pub fn of_file(file: String) -> Self {
        Self { file, line: 1, column: 1, excerpt: None, is_templated: false }
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}:{}", self.file, self.line, self.column)
    }
}
