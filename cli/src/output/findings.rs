//! Findings, in each format.

use std::fmt::Write;

use annotate_snippets::{AnnotationKind, Element, Group, Level, Origin, Renderer, Snippet};

use super::{Markdown, Palette, Style, counted, escape};
use crate::{
    finding::{Change, Finding, Severity},
    input::Location,
    review::{Review, Summary},
};

/// Errors and warnings with their source lines, then a line for each thing that was not evaluated.
pub fn text(findings: &[Finding], palette: Palette) -> String {
    let (mut text, unknown) = (in_full(findings, palette), not_evaluated(findings));
    if !unknown.is_empty() {
        let _ = writeln!(text, "{}\n{unknown}", palette.paint(Style::Bold, "Not evaluated:"));
    }
    text
}

pub fn summary(Summary { resources, ready, errors, warnings, not_evaluated }: &Summary) -> String {
    let (errors, warnings) = (counted(*errors, "error"), counted(*warnings, "warning"));
    format!(
        "{ready} of {} Ready; {errors}, {warnings}, {not_evaluated} not evaluated",
        counted(*resources, "resource")
    )
}

/// How a review ends in a terminal.
pub fn ending(review: &Review, passes: bool, palette: Palette) -> String {
    scope(review)
        + &palette.paint(if passes { Style::Green } else { Style::Red }, &summary(&review.summary))
        + "\n"
}

/// What was looked at, and what was not.
pub fn scope(review: &Review) -> String {
    let skipped = review.skipped.iter().map(|(kind, count)| format!("{count} {kind}"));
    let lists = [
        ("Skipped, as they are not marline's", some_of(skipped)),
        ("Not rendered, but read as they are", some_of(review.not_rendered.iter().cloned())),
    ];
    let lists =
        lists.into_iter().filter(|(_, list)| !list.is_empty()).map(|(lead, list)| format!("{lead}: {list}"));
    let environments =
        review.environments.iter().map(|(name, it)| format!("Environment {name}: {}", summary(it)));
    lists.chain(environments).fold(String::new(), |text, line| text + &escape::line(&line) + "\n")
}

fn some_of(all: impl ExactSizeIterator<Item = String>) -> String {
    const MOST: usize = 12;
    let rest = all.len().checked_sub(MOST).filter(|it| *it > 0).map(|it| format!("and {it} more"));
    all.take(MOST).chain(rest).collect::<Vec<_>>().join(", ")
}

pub fn markdown(review: &Review, markdown: &mut Markdown) {
    let (detailed, unknown) = (in_full(&review.findings, Palette::Plain), not_evaluated(&review.findings));
    if !detailed.is_empty() {
        markdown.block("text", &detailed);
    }
    if !unknown.is_empty() {
        markdown.folded(&format!("{} not evaluated", review.summary.not_evaluated), "text", &unknown);
    }
    if let Some(scope) = Some(scope(review)).filter(|it| !it.is_empty()) {
        markdown.block("text", &scope);
    }
}

pub fn github(findings: &[Finding], strict: bool) -> String {
    let mut text = String::new();
    for finding in findings {
        let level = match finding.severity {
            Severity::NotEvaluated if !strict => "notice",
            Severity::Warning => "warning",
            Severity::Error | Severity::NotEvaluated => "error",
        };
        let place = finding
            .location
            .as_ref()
            .map(|at| format!("file={},line={},col={},", escape::github(&at.file, true), at.line, at.column));
        let prefix = if finding.severity == Severity::NotEvaluated { "Not evaluated%3A " } else { "" };
        let (reason, message) =
            (escape::github(&finding.reason, true), escape::github(&sentence(finding), false));
        let _ = writeln!(text, "::{level} {}title={prefix}{reason}::{message}", place.unwrap_or_default());
    }
    text
}

fn title(finding: &Finding) -> String {
    let environments = some_of(finding.environments.iter().cloned());
    match &finding.object {
        None => finding.cause.clone(),
        Some(object) if environments.is_empty() => format!("{object}: {}", finding.cause),
        Some(object) => format!("{object} [{environments}]: {}", finding.cause),
    }
}

fn sentence(finding: &Finding) -> String {
    let sentence =
        finding.fix.as_ref().map_or_else(|| title(finding), |fix| format!("{}: {fix}", title(finding)));
    cause(finding).into_iter().fold(sentence, |sentence, cause| format!("{sentence} ({cause})"))
}

fn cause(finding: &Finding) -> Option<String> {
    let Change { location, words, .. } = finding.caused_by.as_deref()?;
    Some(format!(
        "this commit {words}{}",
        location.as_ref().map(|it| format!(", at {it}")).unwrap_or_default()
    ))
}

fn in_full(findings: &[Finding], palette: Palette) -> String {
    let renderer = if palette == Palette::Coloured { Renderer::styled() } else { Renderer::plain() };
    let known = findings.iter().filter(|finding| finding.severity != Severity::NotEvaluated);
    known.fold(String::new(), |text, finding| text + &renderer.render(&[group(finding)]) + "\n\n")
}

fn group(finding: &Finding) -> Group<'_> {
    let level = if finding.severity == Severity::Error { Level::ERROR } else { Level::WARNING };
    let mut group = Group::with_title(
        level.primary_title(escape::line(&title(finding)).into_owned()).id(escape::line(&finding.reason)),
    );
    if let Some(at) = &finding.location {
        group = group.elements(place(at));
    }
    group = group.elements(
        cause(finding).map(|it| Level::NOTE.with_name("cause").message(escape::line(&it).into_owned())),
    );
    group.elements(finding.fix.iter().map(|fix| Level::HELP.with_name("fix").message(escape::line(fix))))
}

fn place(at: &Location) -> Vec<Element<'_>> {
    let origin = Origin::path(escape::line(&at.file)).line(at.line).char_column(at.column).into();
    let Some(excerpt) = &at.excerpt else { return vec![origin] };
    let [before, place, after] = excerpt.0.each_ref().map(|part| escape::line(part));
    let line = format!("{before}{place}{after}");
    // A snippet counts the column itself, which goes wrong on a line that was cut or escaped.
    if before.chars().count() + 1 != at.column {
        return vec![origin, Level::NOTE.with_name("near").message(line).into()];
    }
    let mark = AnnotationKind::Primary.span(before.len()..before.len() + place.len());
    vec![Snippet::source(line).path(escape::line(&at.file)).line_start(at.line).annotation(mark).into()]
}

fn not_evaluated(findings: &[Finding]) -> String {
    let mut text = String::new();
    for finding in findings.iter().filter(|finding| finding.severity == Severity::NotEvaluated) {
        let place = finding.location.as_ref().map(|at| format!("{at}: ")).unwrap_or_default();
        let _ = writeln!(
            text,
            "  - {}",
            escape::line(&format!("{place}{} [{}]", sentence(finding), finding.reason))
        );
    }
    text
}
