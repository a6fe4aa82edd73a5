//! One CEL rule.
//!
//! Interpreting a rule takes longer than parsing the whole manifest. Most rules read a few fields, which have
//! the same values all over a repository, so a verdict is remembered by just what the rule reads.

use std::{
    collections::HashMap,
    fmt::Write,
    sync::{Mutex, OnceLock, PoisonError},
};

use kube_cel::{
    CompiledSchema, ErrorKind,
    cel::common::ast::{EntryExpr, Expr, IdedExpr},
};
use serde_json::{Map, Value, json};

use super::{Fault, FaultKind, Step};

const MOST_REMEMBERED: usize = 4096;
/// A CRD may come from a pull request, and each level multiplies the cost. Gateway API's deepest rule has three.
const MOST_NESTED_LOOPS: usize = 4;

pub(super) struct Rule {
    /// The shape of the value, with this rule alone.
    schema: Value,
    is_about_change: bool,
    compiled: OnceLock<Compiled>,
    verdicts: Mutex<HashMap<String, Option<Fault>>>,
}

struct Compiled {
    schema: CompiledSchema,
    reads: Vec<Read>,
    loops: usize,
}

/// A field below `self`.
struct Read {
    path: Vec<String>,
    /// Whether the rule only asks if it is there.
    is_test: bool,
}

impl Rule {
    pub fn new(rule: &Value, of: &Value) -> Self {
        let mut schema = shape(of);
        schema["x-kubernetes-validations"] = json!([rule]);
        let is_about_change = rule["rule"].as_str().is_some_and(|text| text.contains("oldSelf"));
        Self { schema, is_about_change, compiled: OnceLock::new(), verdicts: Mutex::default() }
    }

    pub fn fault(&self, value: &Value, unsound: &[Vec<Step>]) -> Option<Fault> {
        if self.is_about_change {
            return None;
        }
        let reads = &self.compiled().reads;
        if reads.iter().any(|read| unsound.iter().any(|path| read.meets(path))) {
            return None;
        }
        let mut key = String::new();
        for read in reads {
            read.note(value, &mut key);
        }
        let mut verdicts = self.verdicts.lock().unwrap_or_else(PoisonError::into_inner);
        if verdicts.len() == MOST_REMEMBERED {
            verdicts.clear();
        }
        verdicts.entry(key).or_insert_with(|| self.evaluate(value, None)).clone()
    }

    pub fn fault_of_change(&self, old: &Value, new: &Value) -> Option<Fault> {
        self.is_about_change.then(|| self.evaluate(new, Some(old)))?
    }

    fn compiled(&self) -> &Compiled {
        self.compiled.get_or_init(|| {
            let (schema, mut reads) = (kube_cel::compile_schema(&self.schema), Vec::new());
            let rules = schema.validations.iter().flatten();
            let programs = rules.flat_map(|it| [&it.program].into_iter().chain(&it.message_program));
            let loops =
                programs.map(|it| Read::collect(it.expression(), &mut reads)).max().unwrap_or_default();
            Compiled { schema, reads, loops }
        })
    }

    fn evaluate(&self, value: &Value, old: Option<&Value>) -> Option<Fault> {
        let unknown = |why: &str| {
            let message = format!(
                "a rule of the CRD cannot be evaluated here ({why}): try `kubectl apply --dry-run=server`"
            );
            Some(Fault { kind: FaultKind::NotEvaluated, ..Fault::invalid(message) })
        };
        let Compiled { schema, loops, .. } = self.compiled();
        if *loops > MOST_NESTED_LOOPS {
            return unknown("it has too many nested loops");
        }
        let error =
            kube_cel::validate_compiled(schema, &without_nulls(value), old).err()?.into_iter().next()?;
        if error.kind != ErrorKind::ValidationFailure {
            return unknown(&error.message);
        }
        let path = error.field_path.split('.').filter(|key| !key.is_empty());
        Some(Fault::invalid(error.message).under(path.map(|key| Step::Key(key.into()))))
    }
}

impl Read {
    /// Adds what an expression reads, and returns how deep its loops are nested.
    fn collect(expression: &IdedExpr, reads: &mut Vec<Self>) -> usize {
        if let Some(read) = Self::of(expression) {
            reads.push(read);
            return 0;
        }
        let mut deepest = |parts: &mut dyn Iterator<Item = &IdedExpr>| {
            parts.map(|part| Self::collect(part, reads)).max().unwrap_or_default()
        };
        match &expression.expr {
            Expr::Call(call) => deepest(&mut call.target.as_deref().into_iter().chain(&call.args)),
            Expr::List(list) => deepest(&mut list.elements.iter()),
            Expr::Select(select) => deepest(&mut [&*select.operand].into_iter()),
            Expr::Comprehension(it) => {
                let body = 1 + deepest(&mut [&it.loop_cond, &it.loop_step].into_iter());
                body.max(deepest(&mut [&it.iter_range, &it.accu_init, &it.result].into_iter()))
            }
            Expr::Map(map) => deepest(&mut map.entries.iter().flat_map(|entry| match &entry.expr {
                EntryExpr::MapEntry(it) => vec![&it.key, &it.value],
                EntryExpr::StructField(it) => vec![&it.value],
            })),
            Expr::Struct(_) => MOST_NESTED_LOOPS + 1,
            Expr::Ident(_) | Expr::Literal(_) | Expr::Unspecified => 0,
        }
    }

    fn of(expression: &IdedExpr) -> Option<Self> {
        match &expression.expr {
            Expr::Ident(name) if name == "self" => Some(Self { path: Vec::new(), is_test: false }),
            // A name with these is escaped, so the whole of what holds it stands in.
            Expr::Select(select) if !select.field.contains("__") => {
                let mut path = Self::of(&select.operand)?.path;
                path.push(select.field.clone());
                Some(Self { path, is_test: select.test })
            }
            _ => None,
        }
    }

    fn meets(&self, other: &[Step]) -> bool {
        let agree =
            self.path.iter().zip(other).all(|(own, other)| matches!(other, Step::Key(key) if key == own));
        agree && (!self.is_test || other.len() <= self.path.len())
    }

    /// How far the path leads decides which defaults apply.
    fn note(&self, mut value: &Value, key: &mut String) {
        for step in &self.path {
            value = &value[step];
            key.push(if value.is_null() { '-' } else { '+' });
        }
        let _ = if self.is_test { Ok(()) } else { write!(key, "{value};") };
    }
}

/// What CEL needs of a schema: the fields, their formats and their defaults.
fn shape(schema: &Value) -> Value {
    let mut kept = Map::new();
    for (key, value) in schema.as_object().into_iter().flatten() {
        let value = match (&**key, value) {
            ("properties", Value::Object(fields)) => {
                fields.iter().map(|(key, it)| (key, shape(it))).collect()
            }
            ("items" | "additionalProperties", Value::Object(_)) => shape(value),
            ("additionalProperties" | "default" | "format" | "x-kubernetes-int-or-string", _) => {
                value.clone()
            }
            _ => continue,
        };
        kept.insert(key.clone(), value);
    }
    kept.into()
}

fn without_nulls(value: &Value) -> Value {
    match value {
        Value::Object(fields) => {
            fields.iter().filter(|(_, it)| !it.is_null()).map(|(key, it)| (key, without_nulls(it))).collect()
        }
        Value::Array(items) => items.iter().map(without_nulls).collect(),
        scalar => scalar.clone(),
    }
}
