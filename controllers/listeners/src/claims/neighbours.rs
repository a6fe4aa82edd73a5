//! What a listener must know of the others on its port, so that a request belongs to the most specific alone.

use marline_api::listeners::{Hostname, Protocol};

use super::{Decision, table::Table};
use crate::model::{Fleet, Listener, Port};

/// Past this many names on a port, listing them for each would cost their square.
const MAX_LISTED: usize = 64;

#[derive(Debug, Default, PartialEq, Eq)]
pub(crate) struct Neighbours {
    /// The names under its own that other listeners on its port have.
    pub except: Box<[Hostname]>,
    /// The same on the insecure port, for one that redirects.
    pub except_insecure: Box<[Hostname]>,
    /// All the others' names, where a name that is nobody's gets 404 and not 421.
    pub all: Option<Box<[Hostname]>>,
    /// Whether a client could reuse a connection to it for another.
    pub overlaps: bool,
}

pub(super) fn place(fleet: &Fleet, table: &Table<'_>, listener: &Listener, decision: &mut Decision) {
    let (Ok(mapping), hostname) = (decision.port.clone(), listener.hostname.as_ref()) else { return };
    let (port, is_https) = (mapping.port, listener.protocol == Protocol::Https);
    let redirects = |it: &Listener| {
        let is_free =
            fleet.insecure.is_some_and(|insecure| !table.has(insecure.port, it.hostname.as_deref()));
        it.protocol == Protocol::Https && it.gateway.is_none() && is_free
    };
    let under = |port: Port| {
        let is_wide = hostname.is_none_or(Hostname::is_wildcard);
        let is_under = move |name: &Hostname| hostname.is_none_or(|own| own != name && own.covers(name));
        let all = is_wide.then(|| table.on(port)).into_iter().flatten();
        all.filter(move |it| it.hostname.as_ref().is_some_and(is_under))
    };
    let names = |all: &mut dyn Iterator<Item = &Listener>| {
        all.filter_map(|it| it.hostname.clone()).collect::<Box<[_]>>()
    };

    decision.redirects = fleet.secure == Some(mapping) && redirects(listener);
    let redirected =
        fleet.secure.filter(|_| fleet.insecure == Some(mapping)).into_iter().flat_map(|it| under(it.port));
    let except = names(&mut under(port).chain(redirected.filter(|it| redirects(it))));
    let is_listed = is_https && fleet.is_own() && !table.has(port, None) && table.count(port) <= MAX_LISTED;
    let wider =
        hostname.into_iter().flat_map(|it| it.match_indices('.').map(|(dot, _)| format!("*{}", &it[dot..])));
    let is_covered = || {
        hostname.is_some_and(|own| {
            table.has(port, None) || wider.into_iter().any(|it| it != **own && table.has(port, Some(&it)))
        })
    };
    let neighbours = Neighbours {
        overlaps: is_https && listener.gateway.is_some() && (!except.is_empty() || is_covered()),
        except,
        except_insecure: names(
            &mut fleet.insecure.filter(|_| decision.redirects).into_iter().flat_map(|it| under(it.port)),
        ),
        all: is_listed.then(|| names(&mut table.on(port).filter(|it| it.id != listener.id))),
    };
    decision.neighbours = (neighbours != Neighbours::default()).then(|| neighbours.into());
}
