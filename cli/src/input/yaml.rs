//! One document as JSON, with its aliases and merge keys expanded within limits.
//!
//! serde-saphyr would do most of this, but it neither types scalars as kubectl does nor tells a repeated key
//! without failing, so this sits on the same parser one level down.

use std::collections::{HashMap, HashSet};

use granit_parser::{ErrorKind, Event, Marker, Parser, ScalarStyle, Span, StrInput};
use serde_json::{Map, Value};

use super::{MAX_DEPTH, scalar};

const MAX_EXPANSION: usize = 16 << 20;
/// Roughly what a value takes in memory besides its text.
const NODE_WEIGHT: usize = 64;

/// Each with the offset at which it happened.
pub enum Failure {
    Syntax(usize, String),
    Depth(usize),
    Aliases(usize),
}

/// The value, and the offsets of repeated keys.
pub fn parse(text: &str, expansion_left: &mut usize) -> Result<(Value, Vec<usize>), Failure> {
    let allowance = MAX_EXPANSION.min(*expansion_left);
    let mut builder =
        Builder { events: Events::new(text), anchors: HashMap::new(), allowance, repeated: Vec::new() };
    let mut value = Value::Null;
    loop {
        match builder.events.next()? {
            (Event::StreamEnd, _) => break,
            (event, span) if event.is_node() => value = builder.node(event, span, 0)?,
            _ => {}
        }
    }
    *expansion_left -= allowance - builder.allowance;
    Ok((value, builder.repeated))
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
                    self.repeated.extend(map.insert(key, value).filter(|_| !overrides).map(|_| at));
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
        Value::Object(map) => {
            map.iter().map(|(key, item)| (NODE_WEIGHT + key.len(), size(item))).fold(empty, around)
        }
        scalar => Size { weight: NODE_WEIGHT + scalar.as_str().map_or(0, str::len), depth: 0 },
    }
}
