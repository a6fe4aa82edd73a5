//! What one fleet does with a request, as it is printed in JSON.

use marline_listeners::{BackendShare, Row, Table, model::Origin};
use serde::Serialize;

use crate::{routing::words, world::Id};

#[derive(Serialize)]
pub struct Reply {
    /// The EnvoyFleet, or the Gateway with Envoys of its own.
    pub fleet: Id,
    pub listener: Option<Listener>,
    #[serde(flatten)]
    pub rule: Rule,
    pub filters: Vec<String>,
    pub outcome: Outcome,
    /// Envoy's own, where it gives the same to all such requests.
    pub status: Option<u16>,
    /// Of a redirect.
    pub location: Option<String>,
    /// Why Envoy does not forward it.
    pub cause: Option<String>,
    pub backends: Vec<Backend>,
    pub misses: Vec<Miss>,
    /// What the answer takes for granted.
    pub notes: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Outcome {
    Forwarded,
    /// Envoy answers it itself.
    Answered,
    /// The connection ends with no answer.
    Closed,
}

#[derive(Clone, PartialEq, Serialize)]
pub struct Listener {
    #[serde(flatten)]
    pub object: Id,
    pub listener: String,
}

#[derive(Default, PartialEq, Serialize)]
pub struct Rule {
    pub route: Option<Id>,
    #[serde(rename = "rule")]
    pub index: Option<usize>,
    #[serde(rename = "match")]
    pub matches: Option<String>,
}

#[derive(Serialize)]
pub struct Backend {
    pub namespace: String,
    pub name: String,
    pub port: u16,
    pub weight: u32,
    /// What Envoy answers in its place.
    pub status: Option<u16>,
    pub cause: Option<String>,
    pub filters: Vec<String>,
}

/// A listener or a rule that might have been expected to take the request.
#[derive(PartialEq, Serialize)]
pub struct Miss {
    pub listener: Listener,
    #[serde(flatten)]
    pub rule: Rule,
    pub reason: Loss,
    /// Of precedence.
    pub step: Option<&'static str>,
    pub detail: String,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, strum::IntoStaticStr)]
#[serde(rename_all = "camelCase")]
#[strum(serialize_all = "camelCase")]
pub enum Loss {
    Port,
    Protocol,
    Hostname,
    Path,
    Method,
    Header,
    Query,
    Precedence,
}

impl Reply {
    /// One that ends at the listener, or before any, with Envoy's status or else with a closed connection.
    pub fn ending(fleet: &Table, listener: Option<&Table>, status: Option<u16>, cause: &str) -> Self {
        Self {
            fleet: Id::from(&fleet.fleet),
            listener: listener.map(Listener::from),
            rule: Rule::default(),
            filters: Vec::new(),
            outcome: if status.is_some() { Outcome::Answered } else { Outcome::Closed },
            status,
            location: None,
            cause: Some(cause.into()),
            backends: Vec::new(),
            misses: Vec::new(),
            notes: Vec::new(),
        }
    }

    pub fn is_served(&self) -> bool {
        self.outcome != Outcome::Closed && self.status.is_none_or(|status| status < 400)
    }
}

impl Miss {
    pub fn new(table: &Table, row: Option<&Row>, reason: Loss, detail: String) -> Self {
        Self {
            listener: table.into(),
            rule: row.map(Rule::from).unwrap_or_default(),
            reason,
            step: None,
            detail,
        }
    }
}

impl From<&Table> for Listener {
    fn from(table: &Table) -> Self {
        Self { object: Id::from(&table.tenant), listener: table.listener.to_string() }
    }
}

impl From<&Row> for Rule {
    fn from(row: &Row) -> Self {
        let Some(Origin { object, field }) = &row.rule else { return Self::default() };
        // A ListenerSet's stream has backends, and no list of rules.
        let field = Some(field.to_string()).filter(|it| object.kind().is_route() || it.contains(".routes["));
        Self {
            route: Some(object.into()),
            index: field.and_then(|it| it.rsplit_once('[')?.1.strip_suffix(']')?.parse().ok()),
            matches: (!row.branches.is_empty()).then(|| words::matches(&row.matches)),
        }
    }
}

impl Backend {
    pub fn new(share: &BackendShare, cause: Option<String>) -> Self {
        Self {
            namespace: share.service.namespace.clone().unwrap_or_default(),
            name: share.service.name.clone(),
            port: share.port,
            weight: share.weight,
            status: share.status,
            cause,
            filters: words::edits(&share.edits),
        }
    }
}
