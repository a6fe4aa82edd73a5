//! Regular expressions that Envoy's RE2 is known to compile.
//!
//! Only the syntax that RE2 and Rust's parser read alike is let through.

use std::{fmt, ops::Deref, str::FromStr};

use regex_syntax::ast::{
    self, AssertionKind, Ast, ClassSet, ClassSetItem, Flag, Flags, FlagsItemKind, GroupKind, HexLiteralKind,
    Literal, LiteralKind, RepetitionKind, RepetitionRange,
};

/// In characters and ranges, with repetitions written out. RE2's own limit is far higher.
const MAX_SIZE: u64 = 2000;
/// RE2's limit on a count, and on the product of nested ones.
const MAX_COUNT: u64 = 1000;
const MAX_DEPTH: u32 = 32;

/// An expression in RE2's syntax, which matches whole values.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Expression(Box<str>);

impl Expression {
    /// A measure of what it costs Envoy: its characters with repetitions written out, and some for being one at all.
    pub fn cost(&self) -> u64 {
        measure(self).unwrap_or(MAX_SIZE) + 20
    }
}

fn measure(text: &str) -> Size {
    let mut parser = ast::parse::ParserBuilder::new().nest_limit(MAX_DEPTH).build();
    size(text, &parser.parse(text).map_err(|error| ExpressionError::Syntax(error.kind().to_string()))?, 1)
}

/// Why a text is no [`Expression`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[allow(missing_docs, reason = "each message is its documentation")]
pub enum ExpressionError {
    #[error("it is no regular expression in RE2's syntax: {0}")]
    Syntax(String),
    #[error("{0} is not supported in a regular expression: write it another way")]
    Unsupported(&'static str),
    #[error(
        "with its repetitions written out it is over 2,000 characters, or repeats over 1,000 times: shorten it"
    )]
    TooLarge,
}

impl FromStr for Expression {
    type Err = ExpressionError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        if text.is_empty() {
            return Err(ExpressionError::Unsupported("an empty text"));
        }
        if measure(text)? > MAX_SIZE {
            return Err(ExpressionError::TooLarge);
        }
        Ok(Self(text.into()))
    }
}

impl Deref for Expression {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for Expression {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

type Size = Result<u64, ExpressionError>;

/// `times` is the product of the counts around it.
fn size(text: &str, tree: &Ast, times: u64) -> Size {
    let sum = |all: &[Ast]| all.iter().map(|it| size(text, it, times)).sum();
    let source = |span: &ast::Span| &text[span.start.offset..span.end.offset];
    match tree {
        Ast::Empty(_) | Ast::Dot(_) | Ast::ClassPerl(_) => Ok(times),
        Ast::Literal(it) => Ok(literal(it)? * times),
        Ast::Flags(it) => flags(&it.flags),
        Ast::ClassUnicode(_) => Err(ExpressionError::Unsupported("a Unicode class")),
        Ast::Assertion(it) => {
            use AssertionKind::{EndLine, EndText, NotWordBoundary, StartLine, StartText, WordBoundary};
            let is_known =
                matches!(it.kind, StartLine | EndLine | StartText | EndText | WordBoundary | NotWordBoundary);
            require(is_known, "that boundary")
        }
        Ast::ClassBracketed(class) => match &class.kind {
            // RE2 reads a range in what Rust takes for two hyphens.
            ClassSet::Item(item) if !source(&class.span).contains("--") => Ok(class_item(item)? * times),
            _ => Err(ExpressionError::Unsupported("&&, -- or ~~ in a class")),
        },
        Ast::Repetition(it) => {
            require(!matches!(*it.ast, Ast::Repetition(_)), "a repetition of a repetition")?;
            let operator = source(&it.op.span);
            let has_zero =
                operator.split(['{', ',', '}']).any(|count| count.len() > 1 && count.starts_with('0'));
            require(
                !operator.contains(char::is_whitespace) && !has_zero,
                "a space or a leading zero in a count",
            )?;
            let count = match it.op.kind {
                RepetitionKind::Range(
                    RepetitionRange::Exactly(count)
                    | RepetitionRange::AtLeast(count)
                    | RepetitionRange::Bounded(_, count),
                ) => count.max(1),
                _ => 1,
            };
            let times = times * u64::from(count);
            if times > MAX_COUNT { Err(ExpressionError::TooLarge) } else { size(text, &it.ast, times) }
        }
        Ast::Group(group) => {
            let own = match &group.kind {
                GroupKind::CaptureIndex(_) => times,
                GroupKind::CaptureName { name, .. } => {
                    let is_word = name.name.bytes().all(|it| it.is_ascii_alphanumeric() || it == b'_');
                    require(is_word, "that name of a group")? * times
                }
                GroupKind::NonCapturing(it) => flags(it)?,
            };
            Ok(own + size(text, &group.ast, times)?)
        }
        Ast::Alternation(it) => sum(&it.asts),
        Ast::Concat(it) => sum(&it.asts),
    }
}

fn class_item(item: &ClassSetItem) -> Size {
    let member = |it: &Literal| {
        require(it.kind != LiteralKind::Verbatim || !"[]".contains(it.c), "an unescaped bracket in a class")?;
        literal(it)
    };
    match item {
        ClassSetItem::Empty(_) | ClassSetItem::Ascii(_) | ClassSetItem::Perl(_) => Ok(1),
        ClassSetItem::Literal(it) => member(it),
        ClassSetItem::Range(it) => member(&it.start).and(member(&it.end)),
        ClassSetItem::Union(it) => it.items.iter().map(class_item).sum(),
        ClassSetItem::Unicode(_) => Err(ExpressionError::Unsupported("a Unicode class")),
        ClassSetItem::Bracketed(_) => Err(ExpressionError::Unsupported("a class within a class")),
    }
}

fn literal(literal: &Literal) -> Size {
    // Envoy has RE2 read bytes: it refuses `\x{100}`, and `é+` repeats half a letter.
    require(literal.c.is_ascii(), "a character beyond ASCII")?;
    let is_known = match &literal.kind {
        LiteralKind::HexFixed(kind) | LiteralKind::HexBrace(kind) => *kind == HexLiteralKind::X,
        LiteralKind::Octal => false,
        _ => true,
    };
    require(is_known, r"an escape such as \u")
}

fn flags(flags: &Flags) -> Size {
    use Flag::{CaseInsensitive, DotMatchesNewLine, MultiLine, SwapGreed};
    let is_known = |it: &ast::FlagsItem| {
        matches!(
            it.kind,
            FlagsItemKind::Negation
                | FlagsItemKind::Flag(CaseInsensitive | DotMatchesNewLine | MultiLine | SwapGreed)
        )
    };
    require(flags.items.iter().all(is_known), "a flag other than i, m, s and U").map(|_| 0)
}

fn require(holds: bool, otherwise: &'static str) -> Size {
    if holds { Ok(1) } else { Err(ExpressionError::Unsupported(otherwise)) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_both_parsers_read_alike_is_taken() {
        for good in [
            r"/api/v[0-9]+/.*",
            r"(?i)^/users/[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$",
            r"(?P<id>\d+?)\.(?:png|jpe?g)",
            r"[[:alpha:]_-]\x2F\/[^\]]",
            "a{1000}",
        ] {
            assert_eq!(good.parse::<Expression>().as_deref(), Ok(good));
        }
        for bad in [
            "",
            "(",
            "(?=a)",
            r"(a)\1",
            "a**",
            "a*+",
            "a{2}{3}",
            "a{1001}",
            "(a{100}){11}",
            "(abc){1000}",
            "(?x)a",
            r"\pL",
            r"\u0041",
            r"\<",
            "[a&&b]",
            "[--!]",
            "[]-!]",
            "[[a]]",
            "a{ 2}",
            "a{02}",
            "(?P<a.b>c)",
            "[é]",
            "é+",
            r"\xE9",
            r"\x{100}",
        ] {
            assert!(bad.parse::<Expression>().is_err(), "{bad}");
        }
    }
}
