//! Something that a person wrote and a renderer merged into an object: a resource, a patch, or some values.

use marline_api::schema::Step;
use serde_json::Value;

use crate::input::{Document, Field, Location, Origin, Part};

#[derive(Clone)]
pub struct Layer {
    /// Where its value is put, for an operation of a JSON patch or a parameter of Helm.
    pub under: Vec<String>,
    pub value: Value,
    pub origin: Origin,
}

/// How well a layer accounts for a rendered field. The better one is greater.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Fit {
    /// Whether it has the very value.
    pub is_equal: bool,
    /// How many steps of the path it has.
    pub depth: usize,
}

pub struct Trail<'l> {
    pub fit: Fit,
    pub layer: &'l Layer,
    /// As far as the layer has it, and with its own positions in lists.
    pub field: Field,
}

impl From<Document> for Layer {
    fn from(Document { value, origin, .. }: Document) -> Self {
        Self { under: Vec::new(), value, origin }
    }
}

impl Layer {
    /// A part of a document.
    pub fn within(value: &Value, origin: &Origin, field: &Field) -> Self {
        Self { under: Vec::new(), value: field.of(value).clone(), origin: origin.within(field) }
    }

    /// `None` if it is put somewhere else.
    pub fn follow<'l>(&'l self, object: &Value, field: &Field) -> Option<Trail<'l>> {
        let (outer, inner) = field.0.split_at_checked(self.under.len())?;
        let is_step = |(own, step): (&String, &Step)| match step {
            Step::Key(key) => own == key,
            Step::Index(at) => own == "-" || own.parse() == Ok(*at),
        };
        if !self.under.iter().zip(outer).all(is_step) {
            return None;
        }
        let (mut own, mut rendered, mut path) = (&self.value, Field(outer.into()).of(object), Vec::new());
        if self.under.iter().any(|it| it == "-") && likeness(own, rendered) == 0 {
            return None;
        }
        for step in inner {
            let next = match step {
                Step::Key(key) => own.get(key).map(|it| (step.clone(), it, &rendered[key])),
                Step::Index(at) => {
                    // Patches and loops shift items, so the one that is most alike stands for it.
                    let items = own.as_array().into_iter().flatten().enumerate();
                    let best = items.max_by_key(|(own_at, it)| (likeness(it, &rendered[at]), own_at == at));
                    best.map(|(own_at, it)| (Step::Index(own_at), it, &rendered[at]))
                }
            };
            let Some(next) = next else { break };
            path.push(next.0);
            (own, rendered) = (next.1, next.2);
        }
        let fit =
            Fit { is_equal: path.len() == inner.len() && own == rendered, depth: outer.len() + path.len() };
        Some(Trail { fit, layer: self, field: Field(path) })
    }
}

impl Trail<'_> {
    pub fn locate(&self, part: Part) -> Location {
        self.layer.origin.find(&self.field, part)
    }
}

/// How much two values have in common.
pub fn likeness(one: &Value, other: &Value) -> usize {
    match (one, other) {
        (Value::Object(fields), _) => {
            let weight = |key: &str| if key == "name" { 8 } else { 1 };
            fields.iter().map(|(key, it)| weight(key) * likeness(it, &other[key])).sum()
        }
        (Value::Array(items), Value::Array(others)) => {
            items.iter().zip(others).map(|(one, other)| likeness(one, other)).max().unwrap_or_default()
        }
        _ => usize::from(one == other),
    }
}
