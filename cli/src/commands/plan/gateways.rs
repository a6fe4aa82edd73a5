//! The listeners and routes of Gateway API that are served, and the settings of their Envoys, as facts.

use std::collections::BTreeSet;

use marline_api::listeners::EnvoyProfile;
use marline_listeners::{Entrance, Table};
use serde_json::json;

use super::facts::{Fact, Section, all_settings};
use crate::{
    routing::words,
    world::{Id, Kind, World},
};

pub fn facts(tables: &[Table], world: &World) -> BTreeSet<Fact> {
    let fact = |section, object: Id, detail| Fact { section, title: object.to_string(), object, detail };
    let (mut facts, mut seen) = (BTreeSet::new(), BTreeSet::new());
    for (key, profile) in world.all(Kind::EnvoyProfile) {
        let spec = profile
            .typed::<EnvoyProfile>(Kind::EnvoyProfile, key)
            .map(|it| json!(it.spec))
            .unwrap_or_default();
        facts.extend(
            all_settings(&spec)
                .into_iter()
                .map(|it| fact(Section::Fleets, Kind::EnvoyProfile.id(key.clone()), it)),
        );
    }
    for table in tables.iter().filter(|it| it.entrance != Entrance::Closed) {
        let tenant = Id::from(&table.tenant);
        let routes =
            table.rows.iter().filter_map(|it| it.rule.as_ref()).filter(|it| it.object.kind().is_route());
        let place = format!("on listener {} of {tenant}", table.listener);
        facts.extend(routes.map(|it| fact(Section::Attachments, Id::from(&it.object), place.clone())));

        if tenant.kind.is_of_gateway_api() && seen.insert((&table.tenant, &table.listener)) {
            let fleet =
                if table.fleet == table.tenant { String::new() } else { format!(" on {}", table.fleet) };
            let own = world.listeners(&tenant).into_iter().find(|it| *it.name == *table.listener);
            facts.extend(own.map(|it| {
                let secrets = it
                    .tls
                    .iter()
                    .flat_map(|it| &it.certificate_refs)
                    .map(|it| [" with Secret ", &it.name].concat());
                let detail = format!("{}{}{fleet}", words::listener(&it), secrets.collect::<String>());
                fact(Section::Listeners, tenant, detail)
            }));
        }
    }
    facts
}
