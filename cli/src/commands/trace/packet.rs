//! `marline trace SRC_IP DST_IP`: why does this not ping?

use std::fmt::Write;

use marline_kit::Key;
use marline_peering::trace::{self, Direction, Outcome, Packet, Step, Trace};
use serde::Serialize;

use crate::{
    commands,
    output::{self, Answer, Format, Markdown, Palette, Style, escape},
    rehearsal::Peering,
    sources,
    world::{Kind, live::Scope},
};

#[derive(Serialize)]
struct TraceOutput<'r> {
    /// The first step that drops the packet or its reply.
    dropped: Option<&'r Step>,
    #[serde(flatten)]
    trace: &'r Trace,
}

pub fn main(
    packet: Packet,
    vpc: &str,
    sources: &sources::Args,
    format: Format,
    palette: Palette,
) -> anyhow::Result<Answer> {
    let vpc =
        vpc.split_once('/').map_or_else(|| Key::cluster(vpc), |(tenant, name)| Key::namespaced(tenant, name));
    let sources = commands::readable(sources, Scope::Network)?.only(|it| {
        let cluster = Peering::load(&it.after, &it.settings, &mut Vec::new()).cluster;
        cluster.vpc(&vpc).or_else(|| cluster.vpcs.get(&vpc)).is_some()
    })?;
    let cluster = commands::network(&sources)?;
    if !sources.is_as_is {
        cluster.settle();
    }
    let pods: Vec<_> =
        sources.after.all(Kind::Pod).filter_map(|(key, pod)| pod.typed(Kind::Pod, key).ok()).collect();
    let trace = trace::trace(&cluster, &pods, &vpc, packet)?;

    let report = TraceOutput { dropped: trace.first_drop(), trace: &trace };
    let text = match format {
        Format::Text => report.text(packet, palette),
        Format::Json => output::json(&report)?,
        Format::Github => {
            let level = if report.dropped.is_some() { "error" } else { "notice" };
            let verdict = escape::github(&report.verdict().join(" "), false);
            report.text(packet, Palette::Plain) + &format!("::{level} title=marline trace::{verdict}\n")
        }
        Format::Markdown => {
            let mut markdown = Markdown::default();
            markdown
                .paragraph(&format!("### marline trace from {} to {}", packet.source, packet.destination));
            markdown.block("text", &report.text(packet, Palette::Plain));
            markdown.finish()
        }
    };
    Ok(Answer { text, passes: report.dropped.is_none() })
}

impl TraceOutput<'_> {
    fn text(&self, Packet { source, destination, .. }: Packet, palette: Palette) -> String {
        let mut text = String::new();
        for steps in self.trace.steps.chunk_by(|a, b| a.direction == b.direction) {
            let is_back = steps.iter().any(|step| step.direction == Direction::Back);
            let heading = if is_back {
                format!("{destination} back to {source}")
            } else {
                format!("{source} to {destination}")
            };
            let _ = writeln!(text, "{}", palette.paint(Style::Bold, &heading));
            for Step { layer, outcome, detail, .. } in steps {
                let mark = match outcome {
                    Outcome::Passed => palette.paint(Style::Green, "ok  "),
                    Outcome::NotEvaluated => palette.paint(Style::Yellow, "?   "),
                    Outcome::Dropped { .. } => palette.paint(Style::Red, "DROP"),
                };
                let _ = writeln!(text, "  {mark}  {layer:<15}  {}", escape::line(detail));
            }
        }
        let style = if self.dropped.is_some() { Style::Red } else { Style::Green };
        self.verdict()
            .iter()
            .fold(text + "\n", |text, line| text + &palette.paint(style, &escape::line(line)) + "\n")
    }

    fn verdict(&self) -> Vec<String> {
        if let Some(Step { direction, layer, outcome: Outcome::Dropped { fix }, detail }) = self.dropped {
            let what = if *direction == Direction::Back { "The reply is dropped" } else { "Dropped" };
            return vec![format!("{what} at the {layer}: {detail}."), format!("To open it: {fix}.")];
        }
        let is_sure = self.trace.steps.iter().all(|step| step.outcome == Outcome::Passed);
        let doubt =
            if is_sure { "" } else { ", as far as can be told: the steps marked ? were not evaluated" };
        let arrival = self.trace.arrival.as_deref().unwrap_or_default();
        let end = self.trace.passed_on_to.as_ref().map(|end| format!("{end} through ")).unwrap_or_default();
        vec![format!("Delivered to {end}{arrival}, and the reply gets back{doubt}.")]
    }
}
