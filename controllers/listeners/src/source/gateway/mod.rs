//! The kinds of Gateway API.

mod class;
mod filters;
mod listener;
mod matches;
mod policy;
mod references;
mod route;
mod settings;
mod stores;
mod tenant;

use marline_api::foreign::gateway::Document;

pub use self::stores::GatewayStores;
pub(crate) use self::{
    class::class,
    listener::admits,
    policy::policy,
    route::route,
    settings::{Infrastructure, own_fleet, own_fleet_key, own_name},
    stores::{Stored, with_store},
    tenant::tenant,
};
use super::SERVED;
use crate::model::{Fault, GatewayProblem, Origin};

/// Whether marline has written the status of a Gateway or ListenerSet, and so answers for it.
fn is_marked(document: &Document) -> bool {
    document.status()["conditions"].as_array().is_some_and(|all| all.iter().any(|it| it["type"] == SERVED))
}

fn bad(origin: &Origin, value: &(impl ToString + ?Sized), fix: &'static str) -> Fault {
    origin.clone().has(GatewayProblem::BadValue(value.to_string(), fix))
}

/// The first of the unknown fields that lie within `origin`.
fn unknown_in(origin: &Origin, unknown: &[String]) -> Option<Fault> {
    let within = format!("{}.", origin.field);
    let found = unknown.iter().find(|path| path.starts_with(&within))?;
    Some(origin.clone().has(GatewayProblem::UnknownField(found.clone())))
}

/// The first of those that lie outside a list.
fn unknown_outside(origin: &Origin, list: &str, unknown: &[String]) -> Option<Fault> {
    let found = unknown.iter().find(|path| !path.starts_with(list))?;
    Some(origin.clone().has(GatewayProblem::UnknownField(found.clone())))
}
