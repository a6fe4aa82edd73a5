//! Gateways with their listeners, the routes on them, and those routes' backends.

use std::collections::{BTreeMap, BTreeSet};

use marline_api::foreign::gateway::{BackendRef, RouteSpec};
use marline_listeners::Table;

use super::{Edge, Graph, State};
use crate::{
    rehearsal::Resource,
    routing::words,
    world::{Id, Kind, World, key_of},
};

impl Graph {
    /// `resources` leaves out what is another controller's.
    pub(super) fn add_gateways(&mut self, resources: &[Resource], tables: &[Table], world: &World) {
        let (mut fleets, mut seats) = (BTreeMap::new(), BTreeMap::<_, BTreeSet<_>>::new());
        for table in tables {
            fleets.insert(Id::from(&table.tenant), Id::from(&table.fleet));
            for rule in table.rows.iter().filter_map(|it| it.rule.as_ref()) {
                seats
                    .entry((Id::from(&table.tenant), Id::from(&rule.object)))
                    .or_default()
                    .insert(&*table.listener);
            }
        }
        let is_drawn =
            |id: &&Id| matches!(id.kind, Kind::Gateway | Kind::GatewayListenerSet) || id.kind.is_route();
        for id in resources.iter().map(|it| &it.id).filter(is_drawn) {
            let route: RouteSpec = world.spec(id);
            let details = world
                .listeners(id)
                .iter()
                .map(words::listener)
                .chain(route.hostnames.clone())
                .collect::<Vec<_>>();
            let at = self.add(id.clone(), std::slice::from_ref(id), details);

            let parents = world.parents(id).into_iter().map(|(_, parent)| parent);
            let fleet = fleets.get(id).filter(|it| id.kind == Kind::Gateway && *it != id).cloned();
            let parents =
                parents.filter(|it| it.kind != Kind::GatewayClass && !world.is_anothers(it)).chain(fleet);
            for parent in parents.collect::<BTreeSet<_>>() {
                let listeners = seats.remove(&(parent.clone(), id.clone())).unwrap_or_default();
                // A route with a bad backend is attached all the same.
                let state = if listeners.is_empty() { self.nodes[at].state } else { State::Ready };
                let label = listeners.into_iter().collect::<Vec<_>>().join(", ");
                let from = self.node(parent);
                self.edges.push(Edge { from, to: at, state, label, directed: true });
            }
            self.add_backends(id, at, &route, world);
        }
    }

    fn add_backends(&mut self, id: &Id, from: usize, route: &RouteSpec, world: &World) {
        let mut ports = BTreeMap::<_, BTreeSet<_>>::new();
        let backends = route.rules.iter().flatten().flat_map(|it| &it.backend_refs).map(BackendRef::target);
        for backend in backends.filter(|it| it.type_or("", "Service") == ("", "Service")) {
            ports.entry(Kind::Service.id(key_of(&backend, id))).or_default().extend(backend.port);
        }
        for (service, ports) in ports {
            let is_new = world.get(&service).is_some() && !self.positions.contains_key(&service);
            let to = if is_new { self.add(service, &[], []) } else { self.node(service) };
            let label = ports.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ");
            self.edges.push(Edge { from, to, state: self.nodes[to].state, label, directed: true });
        }
    }
}
