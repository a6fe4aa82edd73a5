//! Where in its file a field stands, and how much of that line may be shown.

use std::{cell::OnceCell, fmt, ops::Range, rc::Rc};

use granit_parser::{Event, Span};
use serde::Serialize;

use super::{
    field::{Field, Step},
    yaml::{Events, offset},
};

/// How much of a line is shown on either side of the place.
const CONTEXT: usize = 100;

pub struct File {
    pub name: String,
    pub text: String,
    /// Where its last line with anything on it ends.
    end: usize,
    line_starts: OnceCell<Vec<usize>>,
    may_hold_a_secret: OnceCell<bool>,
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

/// An object's place in a file.
#[derive(Clone)]
pub struct Origin {
    document: Rc<Document>,
    root: Field,
}

struct Document {
    file: Rc<File>,
    range: Range<usize>,
    holds_a_secret: bool,
    outline: OnceCell<Option<Node>>,
}

struct Node {
    /// What is underlined for it: a scalar itself, or else its key.
    span: Range<usize>,
    key: Option<(String, Range<usize>)>,
    children: Vec<Self>,
}

impl File {
    pub fn new(name: String, text: String) -> Self {
        Self {
            end: text.trim_end().len(),
            name,
            text,
            line_starts: OnceCell::new(),
            may_hold_a_secret: OnceCell::new(),
        }
    }

    /// A place of which it is not known what it is part of.
    pub fn locate_in_raw_text(&self, offset: usize) -> Location {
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

    fn locate(&self, span: Range<usize>, may_show: impl Fn(&str) -> bool) -> Location {
        let text = &self.text;
        let starts =
            self.line_starts.get_or_init(|| text.match_indices('\n').map(|(at, _)| at + 1).collect());
        let start_of = |line: usize| line.checked_sub(2).map_or(Some(0), |at| starts.get(at).copied());
        let start = text.floor_char_boundary(span.start);
        let line = starts.partition_point(|&next| next <= start) + 1;
        let (first, last) =
            (start_of(line).unwrap_or_default(), start_of(line + 1).map_or(text.len(), |next| next - 1));

        let end = text.ceil_char_boundary(span.end.clamp(start, last.min(start + CONTEXT)));
        let from = text.floor_char_boundary(first.max(start.saturating_sub(CONTEXT)));
        let to = text.ceil_char_boundary(last.min(end + CONTEXT));
        let parts = [&text[from..start], &text[start..end], &text[end..to]];
        Location {
            file: self.name.clone(),
            line,
            column: text[first..start].chars().count() + 1,
            excerpt: may_show(&text[first..last]).then(|| Excerpt(parts.map(String::from))),
            is_templated: text[start..end].contains("{{"),
        }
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

impl Origin {
    pub(super) fn new(file: &Rc<File>, range: Range<usize>, holds_a_secret: bool) -> Self {
        let document = Document { file: file.clone(), range, holds_a_secret, outline: OnceCell::new() };
        Self { document: Rc::new(document), root: Field::default() }
    }

    pub fn file(&self) -> &str {
        &self.document.file.name
    }

    pub fn within(&self, field: &Field) -> Self {
        Self { document: self.document.clone(), root: self.root.clone().join(field) }
    }

    /// A field's value or, if the field is not written out, the nearest thing around it that is.
    pub fn locate(&self, field: &Field) -> Location {
        self.find(field, |node| node.span.clone())
    }

    pub fn locate_key(&self, field: &Field) -> Location {
        self.find(field, |node| node.key.as_ref().map_or(&node.span, |(_, span)| span).clone())
    }

    fn find(&self, field: &Field, span_of: impl Fn(&Node) -> Range<usize>) -> Location {
        let Document { file, range, holds_a_secret, outline } = &*self.document;
        let outline = outline.get_or_init(|| Node::of(&file.text[range.clone()]));
        let span =
            outline.as_ref().map_or(0..1, |root| span_of(root.descend(self.root.0.iter().chain(&field.0))));
        // Objects that share a line are in braces, and one of them may be a Secret.
        let is_alone = !holds_a_secret && (range.start == 0 || file.text[..range.start].ends_with('\n')) && {
            file.text[..range.end].ends_with('\n')
                || file.text[range.end..].chars().next().is_none_or(|next| next == '\n')
        };
        file.locate(range.start + span.start..range.start + span.end, |line| {
            is_alone || !line.contains(['{', '}'])
        })
    }
}

impl Node {
    /// Only for text that has parsed, and so is not too deep.
    fn of(text: &str) -> Option<Self> {
        let mut events = Events::new(text);
        loop {
            let (event, span) = events.next().ok()?;
            if event.is_node() {
                return Self::read(&mut events, &event, span, None);
            }
        }
    }

    fn read(
        events: &mut Events<'_>,
        event: &Event<'_>,
        span: Span,
        key: Option<(String, Range<usize>)>,
    ) -> Option<Self> {
        let mut children = Vec::new();
        let is_collection = matches!(event, Event::SequenceStart(..) | Event::MappingStart(..));
        let is_inside =
            |(event, _): &(Event<'_>, Span)| !matches!(event, Event::SequenceEnd | Event::MappingEnd);
        while let Some(mut inner) = is_collection.then(|| events.next().ok()).flatten().filter(is_inside) {
            let mut key = None;
            if matches!(event, Event::MappingStart(..)) {
                key = Some((inner.0.scalar().map_or("", |(text, _)| text).into(), bytes(inner.1)));
                inner = events.next().ok()?;
            }
            children.push(Self::read(events, &inner.0, inner.1, key)?);
        }
        let own = Some(bytes(span)).filter(|own| event.scalar().is_some() && !own.is_empty());
        let first =
            || children.first().and_then(|first: &Self| Some(first.key.as_ref()?.1.start..first.span.end));
        let span =
            own.or_else(|| Some(key.as_ref()?.1.clone())).or_else(first).unwrap_or_else(|| bytes(span));
        Some(Self { span, key, children })
    }

    fn descend<'s>(&self, mut steps: impl Iterator<Item = &'s Step>) -> &Self {
        let child = steps.next().and_then(|step| match step {
            Step::Key(name) => {
                self.children.iter().rfind(|child| child.key.as_ref().is_some_and(|(key, _)| key == name))
            }
            Step::Index(at) => self.children.get(*at),
        });
        child.map_or(self, |child| child.descend(steps))
    }
}

fn bytes(span: Span) -> Range<usize> {
    offset(span.start)..offset(span.end)
}
