//! Which requests go somewhere else than before.
//!
//! Each match of either plan stands for the requests that it takes and no narrower one does. Those are looked up
//! in both plans.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use marline_listeners::{BackendShare, Row, Table, model::Port};
use marline_xds::{
    model::{Action, Match, Path},
    normalize_path, normalize_prefix,
};

use super::facts::{Fact, Section};
use crate::{
    routing::{self, takes_path, words},
    world::{Id, World},
};

/// A fleet, one of its ports, and a domain.
type Place = (Id, Port, Option<String>);

/// The tables of one plan.
pub struct Routing<'t>(BTreeMap<Place, (&'t Table, Vec<Way<'t>>)>);

#[derive(PartialEq)]
struct Way<'t> {
    matches: &'t Match,
    /// What every path that it takes lies under.
    stem: String,
    target: String,
    /// A ListenerSet's own rules are shown with their listener.
    is_of_a_route: bool,
}

impl<'t> Routing<'t> {
    pub fn new(tables: &'t [Table], world: &World) -> Self {
        let way = |row: &'t Row| Way {
            matches: &row.matches,
            stem: stem(&row.matches.path),
            target: target(row, world),
            is_of_a_route: row.rule.as_ref().is_some_and(|it| it.object.kind().is_route()),
        };
        let place = |it: &Table| (Id::from(&it.fleet), it.port, it.domain.clone());
        Self(tables.iter().map(|it| (place(it), (it, it.rows.iter().map(way).collect()))).collect())
    }

    /// Where the requests that move go before, and where after.
    pub fn compare(&self, after: &Self) -> [Vec<Fact>; 2] {
        let mut facts = [Vec::new(), Vec::new()];
        for place in self.0.keys().chain(after.0.keys()).collect::<BTreeSet<_>>() {
            let tables = [self, after].map(|it| it.serving(place));
            let [old, new] = tables.map(|it| it.map_or(&[][..], |(_, ways)| ways));
            let mut seen = HashSet::new();
            for class in old.iter().chain(new).filter(|it| old != new && seen.insert(it.matches)) {
                let winners = [old, new].map(|ways| ways.iter().find(|it| it.covers(class)));
                let [was, is] = winners.map(|it| it.map(|it| &it.target));
                if was == is || !winners.iter().flatten().any(|it| it.is_of_a_route) {
                    continue;
                }
                for ((facts, table), winner) in facts.iter_mut().zip(tables).zip(winners) {
                    facts.extend(table.zip(winner).map(|((table, _), winner)| Fact {
                        section: Section::Requests,
                        title: title(table, place, class),
                        object: place.0.clone(),
                        detail: format!("{}, on {}", winner.target, place.0),
                    }));
                }
            }
        }
        facts
    }

    /// The table of that domain, or else of the next wider one.
    fn serving(&self, (fleet, port, domain): &Place) -> Option<&(&'t Table, Vec<Way<'t>>)> {
        let wider = domain
            .iter()
            .flat_map(|it| it.match_indices('.').map(|(dot, _)| Some(format!("*{}", &it[dot..]))));
        [domain.clone()]
            .into_iter()
            .chain(wider)
            .chain([None])
            .find_map(|it| self.0.get(&(fleet.clone(), *port, it)))
    }
}

impl Way<'_> {
    /// Whether it takes every request that the other would.
    fn covers(&self, other: &Self) -> bool {
        other.stem.starts_with(&self.stem)
            && self.matches.conditions.iter().all(|it| other.matches.conditions.contains(it))
            && match (&self.matches.path, &other.matches.path) {
                (own, Path::Exact(path)) => takes_path(own, &normalize_path(path)),
                (own @ Path::Prefix(_), _) => takes_path(own, &other.stem),
                (own, others) => own == others,
            }
    }
}

fn stem(path: &Path) -> String {
    match path {
        Path::Exact(path) => normalize_prefix(path),
        Path::Prefix(prefix) => normalize_prefix(prefix),
        Path::Expression(it) if it.contains('|') => "/".into(),
        Path::Expression(it) => {
            let text = it.trim_start_matches('^');
            let end =
                text.find(|c: char| !c.is_ascii_alphanumeric() && !"/-_".contains(c)).unwrap_or(text.len());
            // The last of these characters may be optional.
            let is_optional = text[end..].starts_with(['?', '*', '{']);
            let fixed = &text[..end.saturating_sub(is_optional.into())];
            normalize_prefix(fixed.rsplit_once('/').map_or("", |(whole, _)| whole))
        }
    }
}

fn title(table: &Table, (_, port, domain): &Place, class: &Way<'_>) -> String {
    let place = format!("{}:{}", domain.as_deref().unwrap_or("*"), port.number);
    if table.rows.iter().any(|it| it.branches.is_empty()) {
        format!("{place} {}", table.protocol)
    } else {
        format!("{place} {}", words::matches(class.matches))
    }
}

fn target(row: &Row, world: &World) -> String {
    let is_doubted = |it: &BackendShare| it.problem.as_ref().is_some_and(|it| world.doubt(it).is_some());
    let backend = |it: &BackendShare| {
        let weight = (row.backends.len() > 1).then(|| format!("weight {}", it.weight));
        let failure = it.status.filter(|_| !is_doubted(it)).map(|status| {
            if row.branches.is_empty() { "closed".into() } else { format!("answered with {status}") }
        });
        let notes: Vec<_> = weight.into_iter().chain(failure).chain(words::edits(&it.edits)).collect();
        words::backend(it)
            + &if notes.is_empty() { String::new() } else { format!(" ({})", notes.join(", ")) }
    };
    let head = match row.branches.first().map(|it| &it.action) {
        _ if !row.backends.is_empty() => {
            format!("to {}", row.backends.iter().map(backend).collect::<Vec<_>>().join(" and "))
        }
        Some(Action::RedirectToHttps { .. }) => "redirected to HTTPS".into(),
        Some(Action::Redirect { is_secure, port, status }) => {
            format!("redirected with {status} to {} port {port}", if *is_secure { "HTTPS" } else { "HTTP" })
        }
        Some(_) => format!("answered with {}", routing::status(row).unwrap_or_default()),
        None => "closed".into(),
    };
    [head].into_iter().chain(words::filters(row)).collect::<Vec<_>>().join(", ")
}
