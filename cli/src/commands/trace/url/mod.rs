//! `marline trace URL`: which listener, rule and backends take this request?

mod answer;
mod follow;
mod misses;
mod request;
mod text;

use std::collections::BTreeMap;

use marline_api::listeners::Transport;
use marline_listeners::{Entrance, Table};
use serde::Serialize;

use self::answer::{Loss, Miss, Reply};
pub use self::request::{Header, Request, Url};
use crate::{
    commands,
    finding::Severity,
    output::{self, Answer, Format, Markdown, Palette, escape},
    rehearsal::{Listeners, Verdicts},
    sources,
    world::{World, live::Scope},
};

#[derive(Serialize)]
struct Trace {
    request: String,
    /// One for each fleet that would take it.
    answers: Vec<Reply>,
    /// The listeners that come near, if none takes it.
    misses: Vec<Miss>,
}

pub fn main(
    request: &Request,
    sources: &sources::Args,
    format: Format,
    palette: Palette,
) -> anyhow::Result<Answer> {
    let sources = commands::readable(sources, Scope::Listeners)?.only(|it| {
        let mut listeners = Listeners::load(&it.after, &mut Vec::new());
        listeners.run(&it.after, &mut Verdicts::default());
        Trace::of(&listeners.tables(&it.after), request, &it.after)
            .answers
            .iter()
            .any(|it| it.listener.is_some())
    })?;
    let mut unreadable = Vec::new();
    let mut listeners = Listeners::load(&sources.after, &mut unreadable);
    // The operator passes over what it cannot read in the cluster.
    commands::ensure_readable(unreadable.iter().filter(|it| it.location.is_some()))?;
    let mut verdicts = Verdicts::default();
    listeners.run(&sources.after, &mut verdicts);
    let trace = Trace::of(&listeners.tables(&sources.after), request, &sources.after);
    if trace.answers.iter().all(|it| it.rule.route.is_none() && !it.is_served()) {
        // What was refused, or could not be judged, is in no table.
        verdicts.findings.retain(|it| it.severity != Severity::Warning && it.location.is_some());
        output::note(&output::findings::text(&verdicts.findings, Palette::Plain));
    }

    let passes = trace.answers.iter().any(Reply::is_served);
    let text = match format {
        Format::Text => trace.text(palette),
        Format::Json => output::json(&trace)?,
        Format::Github => {
            let level = if passes { "notice" } else { "error" };
            let verdict = escape::github(&trace.verdicts().join(" "), false);
            trace.text(Palette::Plain) + &format!("::{level} title=marline trace::{verdict}\n")
        }
        Format::Markdown => {
            let mut markdown = Markdown::default();
            markdown.paragraph("### marline trace");
            markdown.block("text", &trace.text(Palette::Plain));
            markdown.finish()
        }
    };
    Ok(Answer { text, passes })
}

impl Trace {
    fn of(tables: &[Table], request: &Request, world: &World) -> Self {
        let is_on_port = |it: &Table| {
            it.port.transport == Transport::Tcp
                && [it.port.number, it.external_port].contains(&request.url.port)
        };
        let mut fleets = BTreeMap::<_, Vec<_>>::new();
        tables
            .iter()
            .filter(|it| is_on_port(it))
            .for_each(|it| fleets.entry(&it.fleet).or_default().push(it));
        let mut answers: Vec<_> =
            fleets.values().filter_map(|port| follow::follow(port, request, world)).collect();
        let mut misses = Vec::new();
        if answers.is_empty() {
            let plain =
                fleets.values().filter_map(|port| port.iter().find(|it| it.entrance == Entrance::Plain));
            let plain = plain.filter(|_| !request.url.is_secure);
            answers
                .extend(plain.map(|it| Reply::ending(it, None, Some(404), "no listener has that hostname")));
            misses.extend(tables.iter().filter_map(|it| misses::of_listener(it, is_on_port(it), request)));
            misses.dedup_by(|a, b| a.listener == b.listener && a.reason == b.reason);
            misses.sort_by_key(|it| it.reason == Loss::Hostname);
        }
        Self { request: request.to_string(), answers, misses }
    }
}
