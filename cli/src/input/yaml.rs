//! One document as JSON, with its aliases and merge keys expanded within limits.
//!
//! serde-saphyr would do most of this, but it neither types scalars as kubectl does nor tells a repeated key
//! without failing, so this sits on the same parser one level down.

use std::collections::{HashMap, HashSet};

use granit_parser::{ErrorKind, Event, Marker, Parser, ScalarStyle, Span, StrInput};
use serde::de::IgnoredAny;
use serde_json::{Map, Value};

use super::{MAX_DEPTH, scalar};

const MAX_EXPANSION: usize = 16 << 20;
const MOST_REPEATED_KEYS: usize = 100;
/// Roughly what a value takes in memory besides its text, and what a mapping takes besides its entries.
const NODE_WEIGHT: usize = 64;
const MAP_WEIGHT: usize = 512;

/// What is left of the limits, in bytes of memory.
#[derive(Clone, Copy)]
pub struct Allowance {
    pub aliases: usize,
    /// Parsing spends none of this for good, as most documents are not kept.
    pub weight: usize,
}

impl Allowance {
    /// For text that has been parsed before.
    pub const ANY: Self = Self { aliases: usize::MAX, weight: usize::MAX };
}

/// Each with the offset at which it happened.
pub enum Failure {
    Syntax(usize, String),
    Depth(usize),
    Aliases(usize),
    Weight,
}

/// The value, and the offsets of repeated keys.
pub type Parsed = (Value, Vec<usize>);

pub fn parse(text: &str, left: &mut Allowance) -> Result<Parsed, Failure> {
    let (allowance, events) = (MAX_EXPANSION.min(left.aliases), Events::new(text));
    let mut builder =
        Builder { events, anchors: HashMap::new(), allowance, room: left.weight, repeated: Vec::new() };
    let mut value = Value::Null;
    loop {
        match builder.events.next()? {
            (Event::StreamEnd, _) => break,
            (event, span) if event.is_node() => value = builder.node(event, span, 0)?,
            _ => {}
        }
    }
    left.aliases -= allowance - builder.allowance;
    Ok((value, builder.repeated))
}

/// Whether it is a mapping with the key `kind`, found without building anything.
pub fn has_kind(text: &str) -> Result<bool, Failure> {
    #[derive(serde::Deserialize)]
    struct Head {
        kind: Option<IgnoredAny>,
    }
    if text.starts_with('{')
        && let Ok(Head { kind }) = serde_json::from_str(text)
    {
        return Ok(kind.is_some());
    }
    if serde_json::from_str::<IgnoredAny>(text).is_ok() {
        return Ok(false);
    }
    let (mut events, mut depth, mut is_key) = (Events::new(text), 0_usize, true);
    loop {
        let (event, span) = events.next()?;
        if depth == 1 && event.is_node() {
            if is_key && event.scalar().is_some_and(|(key, _)| key == "kind") {
                return Ok(true);
            }
            is_key = !is_key;
        }
        match event {
            Event::SequenceStart(..) | Event::MappingStart(..) if depth == MAX_DEPTH => {
                return Err(Failure::Depth(offset(span.start)));
            }
            Event::SequenceStart(..) | Event::MappingStart(..) => depth += 1,
            Event::SequenceEnd | Event::MappingEnd => depth = depth.saturating_sub(1),
            Event::StreamEnd => return Ok(false),
            _ => {}
        }
    }
}

/// Roughly what a value takes in memory.
pub fn weight(value: &Value) -> usize {
    size(value).weight
}

pub struct Events<'t>(Parser<'t, StrInput<'t>>);

impl<'t> Events<'t> {
    pub fn new(text: &'t str) -> Self {
        let options =
            granit_parser::options! { emit_comments: false, block_scalar_eof_without_line_feed: true };
        Self(Parser::new_from_str_with_options(text, options))
    }

    pub fn next(&mut self) -> Result<(Event<'t>, Span), Failure> {
        match self.0.next_event() {
            Some(Ok(event)) => Ok(event),
            Some(Err(error)) if *error.kind() == ErrorKind::RecursionLimitExceeded => {
                Err(Failure::Depth(offset(*error.marker())))
            }
            Some(Err(error)) => Err(Failure::Syntax(offset(*error.marker()), error.info())),
            None => Err(Failure::Syntax(0, "it ends early".into())),
        }
    }
}

pub fn offset(marker: Marker) -> usize {
    marker.byte_offset().unwrap_or_default()
}

struct Builder<'t> {
    events: Events<'t>,
    anchors: HashMap<usize, (Value, Size)>,
    allowance: usize,
    room: usize,
    repeated: Vec<usize>,
}

#[derive(Clone, Copy)]
struct Size {
    weight: usize,
    depth: usize,
}

impl Builder<'_> {
    fn node(&mut self, event: Event<'_>, span: Span, depth: usize) -> Result<Value, Failure> {
        let (at, anchor) = (offset(span.start), event.anchor_id());
        let own = match &event {
            Event::MappingStart(..) => MAP_WEIGHT,
            other => NODE_WEIGHT + other.scalar().map_or(0, |(text, _)| text.len()),
        };
        self.room = self.room.checked_sub(own).ok_or(Failure::Weight)?;
        let value = match event {
            Event::Scalar(text, style, _, tag) => {
                let is_typed = tag.map_or(style == ScalarStyle::Plain, |tag| {
                    matches!(tag.core_suffix(), Some("int" | "float" | "bool" | "null"))
                });
                is_typed.then(|| scalar::resolve(&text)).flatten().unwrap_or_else(|| text.into())
            }
            Event::Alias(anchor) => self.alias(anchor, at, depth)?,
            _ if depth == MAX_DEPTH => return Err(Failure::Depth(at)),
            Event::SequenceStart(..) => self.sequence(depth + 1)?,
            Event::MappingStart(..) => self.mapping(depth + 1)?,
            _ => return Err(Failure::Syntax(at, "a value is missing".into())),
        };
        if let Some(anchor) = anchor {
            let size = size(&value);
            self.spend(size, at)?;
            self.anchors.insert(anchor, (value.clone(), size));
        }
        Ok(value)
    }

    fn alias(&mut self, anchor: usize, at: usize, depth: usize) -> Result<Value, Failure> {
        let size = self.anchors.get(&anchor).map(|(_, size)| *size);
        let size = size.ok_or_else(|| Failure::Syntax(at, "an alias lies inside its own anchor".into()))?;
        if depth + size.depth > MAX_DEPTH {
            return Err(Failure::Depth(at));
        }
        self.spend(size, at)?;
        Ok(self.anchors.get(&anchor).map(|(value, _)| value.clone()).unwrap_or_default())
    }

    fn spend(&mut self, size: Size, at: usize) -> Result<(), Failure> {
        self.allowance = self.allowance.checked_sub(size.weight).ok_or(Failure::Aliases(at))?;
        Ok(())
    }

    fn sequence(&mut self, depth: usize) -> Result<Value, Failure> {
        let mut items = Vec::new();
        loop {
            match self.events.next()? {
                (Event::SequenceEnd, _) => return Ok(items.into()),
                (event, span) => items.push(self.node(event, span, depth)?),
            }
        }
    }

    fn mapping(&mut self, depth: usize) -> Result<Value, Failure> {
        let (mut map, mut merged) = (Map::new(), HashSet::new());
        loop {
            let (event, span) = self.events.next()?;
            if matches!(event, Event::MappingEnd) {
                break;
            }
            let (at, is_merge) = (offset(span.start), event.scalar() == Some(("<<", ScalarStyle::Plain)));
            let key = match self.node(event, span, depth)? {
                Value::String(key) => key,
                Value::Array(_) | Value::Object(_) => {
                    return Err(Failure::Syntax(at, "a key must be text".into()));
                }
                other => other.to_string(),
            };
            let (event, span) = self.events.next()?;
            let sources = match self.node(event, span, depth)? {
                Value::Array(sources) if is_merge => sources,
                source if is_merge => vec![source],
                value => {
                    let overrides = merged.remove(&key);
                    let is_told = !overrides && self.repeated.len() < MOST_REPEATED_KEYS;
                    self.repeated.extend(map.insert(key, value).filter(|_| is_told).map(|_| at));
                    continue;
                }
            };
            // As in kubectl, a merge overrides the keys before it, and its first source the others.
            for source in sources.into_iter().rev() {
                let Value::Object(source) = source else {
                    return Err(Failure::Syntax(at, "<< merges only mappings".into()));
                };
                merged.extend(source.keys().cloned());
                map.extend(source);
            }
        }
        Ok(map.into())
    }
}

fn size(value: &Value) -> Size {
    let around = |outer: Size, (key, inner): (usize, Size)| Size {
        weight: outer.weight + key + inner.weight,
        depth: outer.depth.max(inner.depth + 1),
    };
    let empty = Size { weight: NODE_WEIGHT, depth: 1 };
    match value {
        Value::Array(items) => items.iter().map(|item| (0, size(item))).fold(empty, around),
        Value::Object(map) => map
            .iter()
            .map(|(key, item)| (NODE_WEIGHT + key.len(), size(item)))
            .fold(Size { weight: MAP_WEIGHT, ..empty }, around),
        scalar => Size { weight: NODE_WEIGHT + scalar.as_str().map_or(0, str::len), depth: 0 },
    }
}
