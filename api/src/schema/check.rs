//! The walk of a value beside its schema.

use std::{
    collections::HashSet,
    net::{Ipv4Addr, Ipv6Addr},
};

use regex::Regex;
use serde_json::{Map, Value};

use super::{Fault, FaultKind, Schema, Step, mistyped, suggestion, unknown_field, words::choose};

const MOST_FAULTS: usize = 100;

#[derive(Default)]
pub(super) struct Check {
    faults: Vec<Fault>,
    /// The fields that are missing or malformed. A rule that reads one would only add confusion.
    unsound: Vec<Vec<Step>>,
    omitted: usize,
}

impl Check {
    pub fn all(schema: &Schema, value: &Value) -> Vec<Fault> {
        let mut check = Self::default();
        check.value(schema, value);
        let rest =
            |count| Fault::invalid(format!("{count} more faults are not listed: correct the others first"));
        check.faults.extend(Some(check.omitted).filter(|count| *count > 0).map(rest));
        check.faults
    }

    fn is_full(&self) -> bool {
        self.faults.len() >= MOST_FAULTS
    }

    fn add(&mut self, fault: impl FnOnce() -> Fault) {
        if self.is_full() {
            self.omitted += 1;
        } else {
            self.faults.push(fault());
        }
    }

    fn malformed(&mut self, fault: Fault) {
        self.unsound.extend((!self.is_full()).then(|| fault.path.clone()));
        self.add(|| fault);
    }

    /// Most values have no fault, so a path is built only on the way out.
    fn inner(&mut self, step: impl Fn() -> Step, schema: &Schema, value: &Value) {
        let (faults, unsound) = (self.faults.len(), self.unsound.len());
        self.value(schema, value);
        let paths =
            self.faults[faults..].iter_mut().map(|it| &mut it.path).chain(&mut self.unsound[unsound..]);
        paths.for_each(|path| path.insert(0, step()));
    }

    fn value(&mut self, schema: &Schema, value: &Value) {
        let known = self.unsound.len();
        if let Some(fault) = schema.type_.as_deref().and_then(|wanted| mistyped(value, wanted)) {
            return self.malformed(fault);
        }
        let refusal = match schema.parser {
            Some(parser) => (parser.refusal)(value),
            None => not_listed(schema, value)
                .or_else(|| out_of_bounds(schema, value))
                .or_else(|| misshapen(schema, value)),
        };
        if let Some(refusal) = refusal {
            self.malformed(Fault::invalid(refusal));
        }
        match value {
            Value::Object(fields) => self.fields(schema, value, fields),
            Value::Array(items) => self.items(schema, items),
            _ => {}
        }
        self.alternatives(schema, value);
        for rule in &schema.rules {
            if !self.is_full() {
                self.faults.extend(rule.fault(value, &self.unsound[known..]));
            }
        }
    }

    fn fields(&mut self, schema: &Schema, object: &Value, fields: &Map<String, Value>) {
        let (known, mut meant) = (schema.fields.keys().map(String::as_str), Vec::new());
        for (key, value) in fields.iter().filter(|(_, value)| !value.is_null()) {
            if let Some(inner) = schema.fields.get(key).or(schema.other_fields.as_deref()) {
                self.inner(|| Step::Key(key.clone()), inner, value);
            } else if schema.is_closed {
                meant.extend((!self.is_full()).then(|| suggestion(key, known.clone())).flatten());
                self.add(|| unknown_field(key, known.clone()));
            }
        }
        for key in &schema.required {
            if schema.stored(object, key).is_none() && !meant.contains(&&**key) {
                self.malformed(Fault::invalid("it is required: add it").under([Step::Key(key.clone())]));
            }
        }
        self.unsound.extend(meant.into_iter().map(|key| vec![Step::Key(key.into())]));
    }

    fn items(&mut self, schema: &Schema, items: &[Value]) {
        let Some(inner) = &schema.items else { return };
        for (at, item) in items.iter().enumerate() {
            self.inner(|| Step::Index(at), inner, item);
        }
        let Some(keys) = schema.keys.as_ref().filter(|_| items.len() > 1) else { return };
        let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), String::from);
        let name = |item| match &keys[..] {
            [] => Some(vec![text(item)]),
            keys => keys.iter().map(|key| inner.stored(item, key).map(text)).collect(),
        };
        let mut seen = HashSet::new();
        for name in items.iter().filter_map(name).filter_map(|name| seen.replace(name)) {
            self.add(|| Fault::invalid(format!("{} is listed twice: remove one", name.join("/"))));
        }
    }

    fn alternatives(&mut self, schema: &Schema, value: &Value) {
        let forms = [&schema.all_of, &schema.any_of, &schema.one_of];
        if forms.iter().all(|it| it.is_empty()) && schema.not.is_none() {
            return;
        }
        let mut stored = value.clone();
        if let Value::Object(fields) = &mut stored {
            let defaulted = schema
                .fields
                .keys()
                .filter_map(|key| Some((key.clone(), schema.stored(value, key)?.clone())));
            fields.extend(defaulted);
        }
        schema.all_of.iter().for_each(|form| self.value(form, &stored));
        let first_fault = |form: &Schema| form.faults(&stored).into_iter().next();
        for (forms, most) in [(&schema.any_of, usize::MAX), (&schema.one_of, 1)] {
            let faults: Vec<_> = forms.iter().filter_map(first_fault).collect();
            if forms.len() - faults.len() > most {
                self.malformed(Fault::invalid(
                    "it has several of the forms that exclude each other: keep one",
                ));
            } else if let Some(first) = faults.first().filter(|_| faults.len() == forms.len()) {
                let is_near = |it: &&Fault| it.path == first.path && it.kind == FaultKind::InvalidValue;
                let messages: Vec<_> = faults.iter().filter(is_near).map(|it| &*it.message).collect();
                self.malformed(Fault { message: messages.join(", or "), ..first.clone() });
            }
        }
        if schema.not.as_deref().is_some_and(|form| first_fault(form).is_none()) {
            self.malformed(Fault::invalid("this value is not allowed here: use another"));
        }
    }
}

fn not_listed(schema: &Schema, value: &Value) -> Option<String> {
    let values = schema.values.as_ref().filter(|all| !all.contains(value))?;
    let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), String::from);
    let known: Vec<_> = values.iter().filter(|it| !it.is_null()).map(text).collect();
    Some(format!(
        "{value} is not one of its values: {}",
        choose(&text(value), known.iter().map(String::as_str))
    ))
}

fn out_of_bounds(schema: &Schema, value: &Value) -> Option<String> {
    fn bound<T: PartialOrd + std::fmt::Display + Copy>(it: T, [low, high]: [Option<T>; 2]) -> Option<String> {
        let below = low.filter(|low| it < *low).map(|low| format!("at least {low}"));
        below.or_else(|| high.filter(|high| it > *high).map(|high| format!("at most {high}")))
    }
    let (length, unit) = match value {
        Value::Number(number) => {
            return Some(format!(
                "{number} is out of range: write {}",
                bound(number.as_f64()?, schema.range)?
            ));
        }
        Value::String(text) => (text.chars().count(), "characters"),
        Value::Array(items) => (items.len(), "items"),
        Value::Object(fields) => (fields.len(), "keys"),
        _ => return None,
    };
    let bound = bound(length as u64, schema.length)?;
    Some(format!("it has {length} {unit}: give it {bound}"))
}

fn misshapen(schema: &Schema, value: &Value) -> Option<String> {
    let text = value.as_str()?;
    match schema.format.as_deref() {
        Some("ipv4") if text.parse::<Ipv4Addr>().is_err() => {
            return Some("it must be an IPv4 address".into());
        }
        Some("ipv6") if text.parse::<Ipv6Addr>().is_err() => {
            return Some("it must be an IPv6 address".into());
        }
        _ => {}
    }
    let (pattern, compiled) = schema.pattern.as_ref()?;
    let fits = compiled.get_or_init(|| Regex::new(pattern).ok()).as_ref()?.is_match(text);
    (!fits).then(|| format!("{value} is not valid: make it match {pattern}"))
}
