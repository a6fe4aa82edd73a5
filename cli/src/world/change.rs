//! What a commit does to an object, in words that hold none of its values.

use serde_json::Value;

use super::{Id, World};
use crate::{finding::Change, input::Field};

const MOST_NAMED: usize = 3;

/// The fields in which two versions of an object differ.
#[derive(Default)]
pub struct Difference(Vec<(Edit, Field)>);

#[derive(Clone, Copy, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "lowercase")]
enum Edit {
    Adds,
    Changes,
    Removes,
}

impl Difference {
    pub fn of(field: Field, old: &Value, new: &Value) -> Self {
        let mut difference = Self::default();
        difference.add(field, old, new);
        difference
    }

    /// For where a field that went may only be a default that the API server had filled in.
    pub fn without_removals(mut self) -> Self {
        self.0.retain(|(edit, _)| *edit != Edit::Removes);
        self
    }

    /// Such as `removes spec.fleet.namespace`. `None` if they are equal.
    pub fn words(&self) -> Option<String> {
        let named = self.0.iter().take(MOST_NAMED).map(|(edit, field)| format!("{edit} {field}"));
        let rest =
            self.0.len().checked_sub(MOST_NAMED).filter(|it| *it > 0).map(|it| format!("edits {it} more"));
        Some(named.chain(rest).collect::<Vec<_>>().join(" and ")).filter(|it| !it.is_empty())
    }

    fn add(&mut self, field: Field, old: &Value, new: &Value) {
        match (old, new) {
            _ if old == new => {}
            (Value::Object(was), Value::Object(is)) => {
                let keys = was.keys().chain(is.keys().filter(|key| !was.contains_key(*key)));
                keys.for_each(|key| self.add(field.clone().key(key), &old[key], &new[key]));
            }
            // The last label to go takes `labels` with it.
            (Value::Object(was), Value::Null) if was.len() == 1 => {
                was.iter().for_each(|(key, it)| self.add(field.clone().key(key), it, new));
            }
            (Value::Array(was), Value::Array(is)) if was.len() == is.len() => {
                (0..was.len()).for_each(|at| self.add(field.clone().index(at), &old[at], &new[at]));
            }
            (Value::Null, _) => self.0.push((Edit::Adds, field)),
            (_, Value::Null) => self.0.push((Edit::Removes, field)),
            _ => self.0.push((Edit::Changes, field)),
        }
    }
}

impl World {
    /// What `head` does to an object of this base. `None` if nothing.
    pub fn change_to(&self, head: &Self, id: &Id) -> Option<Change> {
        let (old, new) = (self.get(id), head.get(id));
        let subject = match new.or(old)?.maker {
            Some(maker) => format!("the {maker} for {id}"),
            None => id.to_string(),
        };
        let name = Field::from("metadata.name");
        let (change, location) = match (old, new) {
            (Some(old), Some(new)) => {
                let difference = Difference::of(Field::default(), &old.json, &new.json);
                let words = difference
                    .words()
                    .or_else(|| (old.maker != new.maker).then(|| "changes the source".into()))?;
                (
                    format!("{words} of {subject}"),
                    head.locate(id, difference.0.first().map_or(&name, |(_, field)| field)),
                )
            }
            (None, _) => (format!("adds {subject}"), head.locate(id, &name)),
            (_, None) => (format!("removes {subject}"), self.locate(id, &name)),
        };
        Some(Change { object: id.clone(), location, words: change })
    }
}
