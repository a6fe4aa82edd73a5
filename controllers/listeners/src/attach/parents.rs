//! Which listeners take a route that is an object of its own.

use std::sync::Arc;

use marline_api::listeners::Hostname;

use super::Upstream;
use crate::{
    claims::{Decided, Decision},
    model::{Fault, Fleet, GatewayProblem, Kind, Listener, ListenerId, Object, Parent, RouteObject},
    source::{Objects, Revision, admits},
};

/// Names the rules that serve one domain on one listener, and their part of Envoy's configuration.
pub(crate) type HostId = Arc<str>;

/// The listener's own id stands for its own hostname.
pub(crate) fn host_id(listener: &Listener, domain: Option<&str>) -> HostId {
    match domain.filter(|&it| Some(it) != listener.hostname.as_deref()) {
        Some(domain) => format!("{}@{domain}", listener.id).into(),
        None => listener.id.clone(),
    }
}

/// A route, and what came of each of its parents that is marline's.
#[derive(PartialEq)]
pub(crate) struct Bound {
    pub route: RouteObject,
    pub revision: Revision,
    pub bindings: Box<[Binding]>,
    /// Each policy that names one of its Services, with each ancestor under which it must report.
    pub ancestries: Box<[(Object, Object)]>,
}

#[derive(PartialEq)]
pub(crate) struct Binding {
    /// Its place among the route's parents.
    pub index: usize,
    pub parent: Object,
    /// The object under which a policy reports on it.
    pub ancestor: Object,
    pub refusal: Option<Box<Fault>>,
    pub seats: Box<[Seat]>,
    /// The ways in which its backends are reached, or would be.
    pub upstreams: Box<[Upstream]>,
}

/// One domain on one listener.
#[derive(PartialEq)]
pub(crate) struct Seat {
    pub listener: ListenerId,
    pub host: HostId,
    pub domain: Option<Hostname>,
    /// Whether the route is served on the insecure port too.
    pub permits_insecure: bool,
}

impl Bound {
    pub fn seats(&self) -> impl Iterator<Item = &Seat> {
        self.bindings.iter().flat_map(|it| &it.seats)
    }
}

/// `decided` is the parent's, if that exists.
pub(crate) fn bind(
    objects: Objects<'_>,
    route: &RouteObject,
    parent: &Parent,
    decided: Option<&Decided>,
    fleet: Option<&Fleet>,
) -> Binding {
    // Another namespace's ListenerSet takes no route, and does not tell whether it exists.
    let is_foreign =
        parent.object.kind() == Kind::ListenerSet && parent.object.namespace() != route.object.namespace();
    let absence: Refusal =
        if is_foreign { GatewayProblem::NotAllowedByListeners } else { GatewayProblem::ParentMissing };
    let decided = decided.filter(|_| !is_foreign);
    let tenant = decided.map(|it| &*it.tenant);
    let (seated, refusal) = match decided
        .ok_or(absence)
        .and_then(|it| listeners(objects, route, parent, it, fleet))
    {
        Ok(seated) => (seated, None),
        Err(problem) => (Vec::new(), Some(parent.origin.clone().has(problem(parent.object.clone())).into())),
    };
    let mut upstreams = Vec::new();
    if let Some(fleet) = tenant.and_then(|it| it.fleet.as_ref()) {
        for upstream in seated.iter().map(|(listener, _)| Upstream::of(fleet, listener)) {
            if !upstreams.contains(&upstream) {
                upstreams.push(upstream);
            }
        }
        if upstreams.is_empty() {
            upstreams.push(Upstream::unattached(fleet, route.object.kind()));
        }
    }
    Binding {
        index: parent.origin.field.index(),
        parent: parent.object.clone(),
        ancestor: tenant.and_then(|it| it.gateway.as_ref()).map_or(&parent.object, |it| &it.gateway).clone(),
        refusal,
        seats: seated.into_iter().flat_map(|(_, seats)| seats).collect(),
        upstreams: upstreams.into(),
    }
}

type Refusal = fn(Object) -> GatewayProblem;

fn listeners<'a>(
    objects: Objects<'_>,
    route: &RouteObject,
    parent: &Parent,
    decided: &'a Decided,
    fleet: Option<&Fleet>,
) -> Result<Vec<(&'a Listener, Vec<Seat>)>, Refusal> {
    if decided.tenant.fleet.is_none() {
        return Err(GatewayProblem::ParentNotAccepted);
    }
    let is_insecure = |decision: &Decision| {
        let insecure =
            fleet.filter(|it| decision.redirects && it.permits_insecure).and_then(|it| it.insecure);
        insecure.is_some_and(|it| Some(it.port.number) == parent.port)
    };
    let is_named = |(listener, decision): &(&Arc<Listener>, &Decision)| {
        let port = listener.port.or(decision.claim.port.map(|(number, _)| number));
        parent.section.as_deref().is_none_or(|name| *name == *listener.name)
            && (parent.port.is_none() || parent.port == port || is_insecure(decision))
    };
    let takes = |listener: &Listener| match &listener.gateway {
        Some(it) => {
            it.kinds.contains(&route.object.kind())
                && admits(objects, &it.namespaces, &parent.object, &route.object)
        }
        None => listener.is_http() && route.object.kind().routes_requests(),
    };
    let all = decided.tenant.listeners.iter().zip(&decided.decisions);
    let named = any(all.filter(is_named), GatewayProblem::NoMatchingListener)?;
    let allowed = any(
        named.into_iter().filter(|(listener, _)| takes(listener)),
        GatewayProblem::NotAllowedByListeners,
    )?;
    let seated = allowed.into_iter().map(|(listener, decision)| {
        let seat = |domain: Option<&Hostname>| Seat {
            listener: listener.id.clone(),
            host: host_id(listener, domain.map(Hostname::as_str)),
            domain: domain.cloned(),
            permits_insecure: is_insecure(decision),
        };
        (
            &**listener,
            domains(&route.hostnames, listener.hostname.as_ref()).into_iter().map(seat).collect::<Vec<_>>(),
        )
    });
    any(seated.filter(|(_, seats)| !seats.is_empty()), GatewayProblem::NoMatchingHostname)
}

fn any<T>(all: impl Iterator<Item = T>, otherwise: Refusal) -> Result<Vec<T>, Refusal> {
    Some(all.collect::<Vec<_>>()).filter(|all| !all.is_empty()).ok_or(otherwise)
}

/// The names that a route and a listener have in common. `None` is every name.
fn domains<'a>(written: &'a [Hostname], own: Option<&'a Hostname>) -> Vec<Option<&'a Hostname>> {
    let common = |name: &'a Hostname| match own {
        Some(own) if name.covers(own) => Some(own),
        _ => own.is_none_or(|own| own.covers(name)).then_some(name),
    };
    let mut all: Vec<_> =
        written.iter().filter_map(common).map(Some).chain(written.is_empty().then_some(own)).collect();
    all.sort();
    all.dedup();
    all
}
