//! `marline plan`: what will change? The facts that hold afterwards, less those that held before, and the reverse.

mod changes;
mod claims;
mod facts;
mod gateways;
mod requests;

use std::fmt::Write;

use serde::Serialize;

use self::facts::{Fact, Section};
use super::check::Args;
use crate::{
    output::{self, Answer, Format, Markdown, Palette, Style, escape, findings},
    review::Review,
    world::live::Scope,
};

#[derive(Serialize)]
struct Difference<'f> {
    change: Direction,
    #[serde(flatten)]
    fact: Fact,
    #[serde(skip_serializing_if = "Option::is_none")]
    environment: Option<&'f str>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "camelCase")]
enum Direction {
    Removed,
    Added,
}

#[derive(Serialize)]
struct Plan<'p> {
    changes: Vec<Difference<'p>>,
    #[serde(flatten)]
    review: &'p Review,
    /// Whether something was not rendered.
    #[serde(skip)]
    is_partial: bool,
}

pub fn main(args: &Args, palette: Palette) -> anyhow::Result<Answer> {
    let input = args.sources.load(Scope::Everything, &args.base)?;
    let (mut changes, mut reviews) = (Vec::new(), Vec::new());
    for sources in &input.environments {
        let (review, after) = Review::of(sources);
        let environment = sources.name.as_deref();
        let own = changes::of(sources, &review, &after).into_iter();
        changes.extend(own.map(|(change, fact)| Difference { change, fact, environment }));
        reviews.push(review);
    }
    changes.sort_by(|a, b| a.rank().cmp(&b.rank()));
    let review = Review::of_all(&input, reviews);
    let is_partial =
        input.environments.iter().any(|it| it.git.is_incomplete) || !input.not_rendered.is_empty();
    let (plan, passes) = (Plan { changes, review: &review, is_partial }, review.passes(args.strict));
    let text = match args.output {
        Format::Text => {
            plan.text(palette)
                + &findings::text(&review.findings, palette)
                + &plan.tally()
                + "\n"
                + &findings::ending(&review, passes, palette)
        }
        Format::Json => output::json(&plan)?,
        Format::Github => {
            let tally = format!("::notice title=marline plan::{}\n", plan.tally());
            plan.text(Palette::Plain)
                + &tally
                + &findings::github(&review.findings, args.strict)
                + &findings::scope(&review)
        }
        Format::Markdown => plan.markdown(),
    };
    Ok(Answer { text, passes })
}

impl Plan<'_> {
    fn tally(&self) -> String {
        let count = |direction| {
            self.changes
                .iter()
                .filter(|it| it.fact.section == Section::Reach && it.change == direction)
                .count()
        };
        let (opened, closed) = (count(Direction::Added), count(Direction::Removed));
        match self.changes.len() - opened - closed {
            _ if self.changes.is_empty() && self.is_partial => "No changes in what could be read".into(),
            _ if self.changes.is_empty() => "No changes".into(),
            others => format!(
                "{} opened, {closed} closed; {}",
                output::counted(opened, "connection"),
                output::counted(others, "other change")
            ),
        }
    }

    fn sections(&self) -> impl Iterator<Item = (&'static str, &[Difference<'_>])> {
        let runs = self.changes.chunk_by(|a, b| a.heading() == b.heading());
        runs.filter_map(|run| Some((run.first()?.heading(), run)))
    }

    fn text(&self, palette: Palette) -> String {
        let mut text = String::new();
        for (heading, changes) in self.sections() {
            let _ =
                writeln!(text, "{}\n{}", palette.paint(Style::Bold, heading), lines(changes, "  ", palette));
        }
        text
    }

    fn markdown(&self) -> String {
        let mut markdown = Markdown::default();
        markdown.paragraph("### marline plan");
        markdown.paragraph(&format!("{}. {}.", self.tally(), findings::summary(&self.review.summary)));
        let is_detail = |changes: &[Difference<'_>]| {
            changes.iter().any(|it| matches!(it.fact.section, Section::Routes | Section::Rules))
        };
        for (heading, changes) in self.sections().filter(|(_, changes)| !is_detail(changes)) {
            markdown.paragraph(&format!("**{heading}**"));
            markdown.block("diff", &lines(changes, "", Palette::Plain));
        }
        findings::markdown(self.review, &mut markdown);
        for (heading, changes) in self.sections().filter(|(_, changes)| is_detail(changes)) {
            markdown.folded(
                &format!("{heading} ({})", changes.len()),
                "diff",
                &lines(changes, "", Palette::Plain),
            );
        }
        markdown.finish()
    }
}

impl Difference<'_> {
    fn rank(&self) -> impl Ord {
        let is_a_loss = matches!(self.fact.section, Section::Reach | Section::Claims)
            && self.change == Direction::Removed;
        (self.fact.section, is_a_loss, self.environment, &self.fact.title, self.change)
    }

    fn heading(&self) -> &'static str {
        match self.fact.section {
            Section::Reach if self.change == Direction::Added => "Can newly reach",
            Section::Reach => "Can no longer reach",
            Section::Claims if self.change == Direction::Added => "May newly claim",
            Section::Claims => "May no longer claim",
            Section::Unjudged => "Cannot be judged",
            Section::Requests => "Requests",
            Section::Attachments => "Attached routes",
            Section::Links => "Links",
            Section::Routes => "Routes",
            Section::Rules => "ACLs and policies",
            Section::GuestRoutes => "Guest routes",
            Section::Fleets => "Fleets",
            Section::Ports => "Ports",
            Section::Listeners => "Listeners",
            Section::Priorities => "Priorities",
            Section::Labels => "Labels",
        }
    }
}

fn lines(changes: &[Difference<'_>], indent: &str, palette: Palette) -> String {
    const WIDEST: usize = 48;
    let width = changes.iter().map(|it| it.fact.title.chars().count()).max().unwrap_or_default().min(WIDEST);
    let mut text = String::new();
    for Difference { change, fact, environment } in changes {
        let (sign, style) = if *change == Direction::Added { ('+', Style::Green) } else { ('-', Style::Red) };
        let line = format!("{sign} {}{:width$}  {}", output::lead(*environment), fact.title, fact.detail);
        let _ = writeln!(text, "{indent}{}", palette.paint(style, &escape::line(&line)));
    }
    text
}
