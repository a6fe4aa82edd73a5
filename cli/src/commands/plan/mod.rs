//! `marline plan`: what will change? The facts that hold afterwards, less those that held before, and the reverse.

mod facts;
mod gateways;
mod requests;

use std::fmt::Write;

use marline_peering::trace::{Network, Reach};
use serde::Serialize;

use self::{
    facts::{Fact, Section},
    requests::Routing,
};
use super::check::Args;
use crate::{
    output::{self, Answer, Format, Markdown, Palette, Style, escape, findings},
    rehearsal::{Listeners, Rehearsal, Verdicts},
    review::Review,
    world::{World, live::Scope},
};

#[derive(Serialize)]
struct Difference<'f> {
    change: Direction,
    #[serde(flatten)]
    fact: &'f Fact,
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
}

pub fn main(args: &Args, palette: Palette) -> anyhow::Result<Answer> {
    let sources = args.sources.load(Scope::Everything, &args.base)?;
    let before = sources.before.as_ref().unwrap_or(&sources.after);
    let before = Rehearsal::load(before, &sources.settings, &mut Vec::new());
    let (review, after) = Review::of(&sources);
    let Reach { opened, closed, unjudged } =
        Network::of(&before.peering.cluster).compare(&Network::of(&after.peering.cluster));
    let nothing = World::default();
    let (old_world, new_world) = (sources.before.as_ref().unwrap_or(&nothing), &sources.after);
    let mut served = Listeners::load(old_world, &mut Vec::new());
    served.run(old_world, &mut Verdicts::default());
    let (old, new) = (served.tables(old_world), after.listeners.tables(new_world));
    let [went, go] = Routing::new(&old, old_world).compare(&Routing::new(&new, new_world));
    let doubts: Vec<_> = unjudged.iter().flat_map(|it| facts::unjudged(&after.peering.cluster, it)).collect();
    let (mut before, mut after) = (facts::of(&before), facts::of(&after));
    after.extend(doubts);
    before.extend(closed.iter().map(Fact::from).chain(went).chain(gateways::facts(&old, old_world)));
    after.extend(opened.iter().map(Fact::from).chain(go).chain(gateways::facts(&new, new_world)));

    let added = after.difference(&before).map(|fact| Difference { change: Direction::Added, fact });
    let removed = before.difference(&after).map(|fact| Difference { change: Direction::Removed, fact });
    let mut changes: Vec<_> = added.chain(removed).collect();
    changes.sort_by_key(|it| {
        (
            it.fact.section,
            it.fact.section == Section::Reach && it.change == Direction::Removed,
            &it.fact.title,
            it.change,
        )
    });
    let (plan, passes) = (Plan { changes, review: &review }, review.passes(args.strict));
    let text = match args.output {
        Format::Text => {
            plan.text(palette)
                + &findings::text(&review.findings, palette)
                + &plan.tally()
                + "\n"
                + &findings::coloured_summary(&review, passes, palette)
        }
        Format::Json => output::json(&plan)?,
        Format::Github => {
            let tally = format!("::notice title=marline plan::{}\n", plan.tally());
            plan.text(Palette::Plain) + &tally + &findings::github(&review.findings, args.strict)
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
    fn heading(&self) -> &'static str {
        match self.fact.section {
            Section::Reach if self.change == Direction::Added => "Can newly reach",
            Section::Reach => "Can no longer reach",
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
    for Difference { change, fact } in changes {
        let (sign, style) = if *change == Direction::Added { ('+', Style::Green) } else { ('-', Style::Red) };
        let line = format!("{sign} {:width$}  {}", fact.title, fact.detail);
        let _ = writeln!(text, "{indent}{}", palette.paint(style, &escape::line(&line)));
    }
    text
}
