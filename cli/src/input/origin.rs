//! Where in its file a field stands.

use std::{cell::OnceCell, ops::Range, rc::Rc};

use granit_parser::{Event, Span};
use marline_api::schema::Step;
use serde_json::Value;

use super::{
    Field, File, Location, Reader,
    yaml::{self, Allowance, Events, offset},
};

/// Which half of a field is pointed at.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Part {
    Key,
    Value,
}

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
    /// Its value, if it is a renderer's output.
    rendered: OnceCell<Value>,
}

struct Node {
    /// What is underlined for it: a scalar itself, or else its key.
    span: Range<usize>,
    key: Option<(String, Range<usize>)>,
    children: Vec<Self>,
}

impl Origin {
    pub(super) fn new(file: &Rc<File>, range: Range<usize>, holds_a_secret: bool) -> Self {
        let document = Document {
            file: file.clone(),
            range,
            holds_a_secret,
            outline: OnceCell::new(),
            rendered: OnceCell::new(),
        };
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
        self.find(field, Part::Value)
    }

    pub fn locate_key(&self, field: &Field) -> Location {
        self.find(field, Part::Key)
    }

    /// The documents that a field holds as a block of text, as an inline patch is.
    pub fn embedded(&self, field: &Field) -> Vec<super::Document> {
        let (file, Range { start, end }) = (&self.document.file, self.span(field, Part::Value));
        let line = file.text[..start].rfind('\n').map_or(0, |at| at + 1);
        let is_block = !file.is_rendered() && file.text[line..start].trim().is_empty();
        let documents = is_block.then(|| Reader::documents(file, line..end, &mut Vec::new()).ok());
        documents.flatten().unwrap_or_default()
    }

    fn span(&self, field: &Field, part: Part) -> Range<usize> {
        let Document { file, range, outline, .. } = &*self.document;
        let outline = outline.get_or_init(|| Node::of(&file.text[range.clone()]));
        let span = outline.as_ref().map_or(&(0..1), |root| {
            let node = root.descend(self.root.0.iter().chain(&field.0));
            node.key.as_ref().filter(|_| part == Part::Key).map_or(&node.span, |(_, span)| span)
        });
        range.start + span.start..range.start + span.end
    }

    pub fn find(&self, field: &Field, part: Part) -> Location {
        let Document { file, range, holds_a_secret, rendered, .. } = &*self.document;
        if let Some(source) = &file.source {
            let parse = || yaml::parse(&file.text[range.clone()], &mut { Allowance::ANY }).ok();
            let object = rendered.get_or_init(|| parse().unwrap_or_default().0);
            // An item of a List is an object, and any other part belongs to one.
            let items = self
                .root
                .0
                .chunks_exact(2)
                .take_while(|it| matches!(&it[0], Step::Key(key) if key == "items"));
            let (item, rest) = self.root.0.split_at(2 * items.count());
            let (object, field) = (Field(item.into()).of(object), Field(rest.into()).join(field));
            let place = source.place(&file.text[..range.start], object, &field, part);
            return Location {
                is_templated: false,
                excerpt: place.excerpt.filter(|_| !holds_a_secret),
                ..place
            };
        }
        // Objects that share a line are in braces, and one of them may be a Secret.
        let is_alone = !holds_a_secret && (range.start == 0 || file.text[..range.start].ends_with('\n')) && {
            file.text[..range.end].ends_with('\n')
                || file.text[range.end..].chars().next().is_none_or(|next| next == '\n')
        };
        file.locate(self.span(field, part), |line| is_alone || !line.contains(['{', '}']))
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
