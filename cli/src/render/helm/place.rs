//! Which template, or which of the values, gave a rendered field its value.

use std::{
    cell::{OnceCell, RefCell},
    collections::HashMap,
    path::{Path, PathBuf},
    rc::Rc,
};

use marline_api::schema::Step;
use serde_json::Value;

use super::{Chart, Release, Values};
use crate::{
    input::{Checkout, Field, Location, Part, Reader, Source},
    render::{Layer, documents_or_none, layer::likeness, load},
};

/// What stands for an action in a template, so that the rest parses as YAML.
const MASK: char = 'X';

pub struct Sources {
    chart: Chart,
    release: Release,
    checkout: Rc<Checkout>,
    /// Each overrides those before it.
    values: OnceCell<Vec<Layer>>,
    /// Where in those each value stands.
    index: OnceCell<HashMap<String, Vec<(usize, Field)>>>,
    templates: RefCell<HashMap<PathBuf, Rc<[Layer]>>>,
}

impl Sources {
    pub fn new(chart: Chart, release: Release, checkout: Rc<Checkout>) -> Self {
        Self {
            chart,
            release,
            checkout,
            values: OnceCell::new(),
            index: OnceCell::new(),
            templates: RefCell::default(),
        }
    }

    /// The last file that a message of Helm's names, with its line if it has one. It decides only where that is shown.
    pub fn culprit(&self, message: &str) -> Location {
        let given = self.release.values.iter().enumerate().filter_map(|(at, it)| match it {
            Values::File(path) => Some((format!("values-{at}.yaml"), path)),
            _ => None,
        });
        let files = self.chart.files.iter().map(|(own, path)| (own.display().to_string(), path)).chain(given);
        let mentions = files.flat_map(|(name, path)| {
            let line = |end: usize| {
                message[end..]
                    .strip_prefix(':')?
                    .split(|c: char| !c.is_ascii_digit())
                    .next()?
                    .parse::<usize>()
                    .ok()
            };
            let ends = message.match_indices(&name).map(|(at, _)| at + name.len());
            ends.map(|end| (line(end).is_some(), end, name.len(), line(end), path)).collect::<Vec<_>>()
        });
        let Some((.., line, path)) = mentions.max() else { return self.release.location.clone() };
        let mut errors = Vec::new();
        let file = load(&self.checkout, path, &mut errors).ok().flatten();
        if line.is_none() && !path.components().any(|it| it.as_os_str() == "templates") {
            let _ = crate::render::documents(&self.checkout, path, &mut errors);
        }
        let location =
            file.zip(line).map(|(file, line)| file.locate_line(line)).or_else(|| errors.pop()?.location);
        location.unwrap_or_else(|| Location::of_file(self.checkout.name(path)))
    }

    fn template(&self, path: &Path) -> Rc<[Layer]> {
        let parse = || {
            let file = load(&self.checkout, path, &mut Vec::new()).ok()??;
            let masked = mask(&file.text);
            let file = Rc::new(file.masked(masked));
            Reader::documents(&file, 0..file.text.len(), &mut Vec::new()).ok()
        };
        let mut known = self.templates.borrow_mut();
        known
            .entry(path.into())
            .or_insert_with(|| parse().into_iter().flatten().map(Layer::from).collect())
            .clone()
    }

    fn values(&self) -> &[Layer] {
        self.values.get_or_init(|| {
            let mut defaults: Vec<_> =
                self.chart.files.iter().filter(|(own, _)| own.ends_with("values.yaml")).collect();
            defaults.sort_by_key(|(own, _)| std::cmp::Reverse(own.components().count()));
            let given = self
                .release
                .values
                .iter()
                .filter_map(|it| if let Values::File(path) = it { Some(path) } else { None });
            let files = defaults.into_iter().map(|(_, path)| path).chain(given);
            let layers = files.flat_map(|path| documents_or_none(&self.checkout, path)).map(Layer::from);
            layers.chain(self.release.inline.iter().cloned()).collect()
        })
    }

    /// The place among the values that has this very value, under the same key or one that the action names.
    fn among_values(&self, object: &Value, field: &Field, action: &str, part: Part) -> Option<Location> {
        let index = self.index.get_or_init(|| {
            let mut index = HashMap::<_, Vec<_>>::new();
            for (at, layer) in self.values().iter().enumerate() {
                visit(&layer.value, &Field::default(), &mut |field, it| {
                    index.entry(text(it)).or_default().push((at, field.clone()));
                });
            }
            index
        });
        let keys = |field: &Field| -> Vec<String> {
            field
                .0
                .iter()
                .rev()
                .filter_map(|it| if let Step::Key(key) = it { Some(key.clone()) } else { None })
                .collect()
        };
        let parent = |field: &Field| Field(field.0.split_last().map(|it| it.1.to_vec()).unwrap_or_default());
        let candidates = index.get(&text(field.of(object)))?.iter().take(1000).filter_map(|(at, own)| {
            let layer = &self.values()[*at];
            let own_keys = [keys(own), layer.under.iter().rev().cloned().collect()].concat();
            let shared = own_keys.iter().zip(keys(field)).take_while(|(one, other)| *one == other).count();
            let named = own_keys.iter().take_while(|key| action.contains(&format!(".{key}"))).count();
            let around = likeness(parent(own).of(&layer.value), parent(field).of(object));
            (shared + named > 0).then_some(((named, shared, *at, around), layer, own))
        });
        candidates.max_by_key(|it| it.0).map(|(_, layer, own)| layer.origin.find(own, part))
    }
}

impl Source for Sources {
    fn place(&self, before: &str, object: &Value, field: &Field, part: Part) -> Location {
        let source =
            before.rsplit_once("# Source: ").and_then(|(_, rest)| rest.lines().next()?.split_once('/'));
        let path = source.and_then(|(_, own)| self.chart.files.get(Path::new(own)));
        let templates = path.map(|it| self.template(it)).unwrap_or_default();
        let of_kind =
            templates.iter().filter(|it| it.value["kind"] == object["kind"] || is_masked(&it.value["kind"]));
        let trail = of_kind
            .filter_map(|it| it.follow(object, field))
            .max_by_key(|it| (it.fit, likeness(&it.layer.value, object)));
        let in_template = trail.as_ref().map(|it| it.locate(part));

        let is_written_out = trail.as_ref().is_some_and(|it| {
            let own = it.field.of(&it.layer.value);
            let is_whole = it.fit.depth == field.0.len()
                || (field.of(object).is_null() && it.fit.depth + 1 == field.0.len());
            it.fit.is_equal || (is_whole && (part == Part::Key || own.is_object() || own.is_array()))
        });
        let from_values = || {
            // A field that is missing is missing from what holds it.
            let mut field = field.clone();
            while field.of(object).is_null() && field.0.pop().is_some() {}
            let action = in_template.as_ref().and_then(|it| it.excerpt.as_ref()).map(|it| it.0.concat());
            self.among_values(object, &field, &action.unwrap_or_default(), part)
        };
        let whole = || {
            path.map_or_else(|| self.release.location.clone(), |it| Location::of_file(self.checkout.name(it)))
        };
        (!is_written_out).then(from_values).flatten().or(in_template).unwrap_or_else(whole)
    }
}

fn is_masked(value: &Value) -> bool {
    value.as_str().is_some_and(|it| it.starts_with(MASK))
}

/// A template with each action blanked if it is alone on its line, and else made a word of the same length.
fn mask(template: &str) -> String {
    let (mut masked, mut rest) = (String::with_capacity(template.len()), template);
    while let Some((start, length)) = rest.find("{{").and_then(|at| Some((at, rest[at..].find("}}")? + 2))) {
        masked += &rest[..start];
        let action = &rest[start..start + length];
        let starts_its_line = masked.trim_end_matches(' ').chars().next_back().is_none_or(|it| it == '\n');
        rest = &rest[start + length..];
        let filler = if starts_its_line && !rest.starts_with(':') { ' ' } else { MASK };
        masked.extend(action.bytes().map(|byte| if byte == b'\n' { '\n' } else { filler }));
    }
    masked + rest
}

/// A template may quote a number, or unquote one.
fn text(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), String::from)
}

fn visit(value: &Value, field: &Field, take: &mut impl FnMut(&Field, &Value)) {
    take(field, value);
    match value {
        Value::Object(fields) => fields.iter().for_each(|(key, it)| visit(it, &field.clone().key(key), take)),
        Value::Array(items) => {
            items.iter().enumerate().for_each(|(at, it)| visit(it, &field.clone().index(at), take));
        }
        _ => {}
    }
}
