//! A request's trace, for people.

use std::fmt::{self, Write};

use super::{
    Trace,
    answer::{Backend, Listener, Miss, Outcome, Reply, Rule},
};
use crate::output::{Palette, Style, escape};

const MISSES_SHOWN: usize = 10;
const UNTAKEN: &str = "No listener takes this request.";

impl Trace {
    pub fn text(&self, palette: Palette) -> String {
        let heading = |text: &str| palette.paint(Style::Bold, &escape::line(text)) + "\n";
        let verdict = |is_good, text: &str| {
            format!(
                "\n{}\n",
                palette.paint(if is_good { Style::Green } else { Style::Red }, &escape::line(text))
            )
        };
        let replies = self.answers.iter().map(|it| {
            heading(&format!("{} on {}", self.request, it.fleet))
                + &it.steps()
                + &verdict(it.is_served(), &it.verdict())
        });
        let mut parts: Vec<_> = replies.collect();
        if self.answers.is_empty() || !self.misses.is_empty() {
            parts.push(heading(&self.request) + &misses(&self.misses) + &verdict(false, UNTAKEN));
        }
        parts.join("\n")
    }

    pub fn verdicts(&self) -> Vec<String> {
        self.answers
            .iter()
            .map(Reply::verdict)
            .chain(self.answers.is_empty().then(|| UNTAKEN.into()))
            .collect()
    }
}

impl Reply {
    fn steps(&self) -> String {
        let mut text = String::new();
        text.extend(self.listener.iter().map(|it| line("listener", it)));
        text.extend(self.rule.route.iter().map(|_| line("route", &self.rule)));
        text.extend(self.rule.matches.iter().map(|it| line("match", it)));
        text.extend(self.filters.iter().map(|it| line("filter", it)));
        for backend in &self.backends {
            let weight = (self.backends.len() > 1).then(|| format!("weight {}", backend.weight));
            let status = backend.status.map(|it| format!("answered with {it}"));
            let parts = [Some(backend.to_string()), weight, status, backend.cause.clone()];
            text += &line("backend", &parts.into_iter().flatten().collect::<Vec<_>>().join(", "));
            text.extend(backend.filters.iter().map(|it| line("  filter", it)));
        }
        text.extend(self.notes.iter().map(|it| line("note", it)));
        text + &misses(&self.misses)
    }

    fn verdict(&self) -> String {
        let (cause, status) = (self.cause.as_deref().unwrap_or_default(), self.status.unwrap_or_default());
        match (self.outcome, &self.location) {
            (Outcome::Closed, _) => format!("The connection is closed: {cause}."),
            (Outcome::Answered, Some(location)) => format!("Redirected with {status} to {location}"),
            (Outcome::Answered, None) => format!("Envoy answers {status}: {cause}."),
            (Outcome::Forwarded, _) => {
                let (good, bad): (Vec<_>, Vec<_>) =
                    self.backends.iter().partition(|it| it.status.is_none() && it.cause.is_none());
                let good = good.iter().map(ToString::to_string).collect::<Vec<_>>().join(" or ");
                match (good.is_empty(), bad.iter().any(|it| it.weight > 0)) {
                    (true, _) => "Envoy answers it, with one of the statuses above.".into(),
                    (false, true) => format!("Forwarded to {good}, but for the other backends' share."),
                    (false, false) => format!("Forwarded to {good}."),
                }
            }
        }
    }
}

fn line(label: &str, what: &dyn fmt::Display) -> String {
    format!("  {label:<8}  {}\n", escape::line(&what.to_string()))
}

fn misses(all: &[Miss]) -> String {
    let mut text = String::new();
    for Miss { listener, rule, reason, detail, .. } in all.iter().take(MISSES_SHOWN) {
        let who = if rule.route.is_some() { rule.to_string() } else { listener.to_string() };
        text += &line("not", &format!("{who}, by {}: {detail}", <&str>::from(reason)));
    }
    if let Some(more @ 1..) = all.len().checked_sub(MISSES_SHOWN) {
        let _ = writeln!(text, "  and {more} more, which --output json lists");
    }
    text
}

impl fmt::Display for Listener {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} of {}", self.listener, self.object)
    }
}

impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.route.iter().try_for_each(|route| route.fmt(f))?;
        self.index.iter().try_for_each(|index| write!(f, " rule {index}"))
    }
}

impl fmt::Display for Backend {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}:{}", self.namespace, self.name, self.port)
    }
}
