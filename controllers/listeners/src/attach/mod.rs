//! Which routes belong to which listeners, and the order in which their rules are tried.

mod parents;
mod precedence;

use std::{cmp::Reverse, collections::HashMap, sync::Arc};

use marline_api::listeners::{Hostname, Transport};
use marline_xds::{model::Path, normalize_prefix};

pub(crate) use self::{
    parents::{Binding, Bound, HostId, Seat, bind, host_id},
    precedence::{Entry, Rank, outranked, rank},
};
use crate::{
    claims::{Decision, Neighbours},
    model::{
        Backend, ClientCertificate, Fault, FleetKey, Kind, Listener, PortMapping, Problem, Route, Rule,
        Serving, Tenant,
    },
};

/// A listener on its fleet, with its rules.
#[derive(Debug, PartialEq)]
pub(crate) struct Attachment {
    pub listener: Arc<Listener>,
    pub fleet: FleetKey,
    /// `None` if it was refused. Its backends are judged all the same.
    pub port: Option<PortMapping>,
    pub redirects: bool,
    pub neighbours: Option<Arc<Neighbours>>,
    /// A new Service's ports are bound to learn whether they can be, and lead nowhere until all can.
    pub is_open: bool,
    pub rules: Box<[Arc<Rule>]>,
    pub faults: Box<[Fault]>,
}

impl Attachment {
    pub fn backends(&self) -> impl Iterator<Item = &Backend> {
        self.rules.iter().flat_map(|rule| &rule.backends)
    }

    /// Gateway API reports on the references of a listener that was refused, too.
    pub fn has_certificates_read(&self) -> bool {
        self.port.is_some() || self.listener.gateway.is_some()
    }

    pub fn except(&self) -> &[Hostname] {
        self.neighbours.as_ref().map_or(&[], |it| &it.except)
    }

    /// Whether a more specific listener on its port has all of a domain.
    pub fn yields(&self, domain: Option<&Hostname>) -> bool {
        domain.is_some_and(|domain| self.except().iter().any(|other| other.covers(domain)))
    }

    pub fn upstream(&self) -> Upstream {
        Upstream::of(&self.fleet, &self.listener)
    }
}

/// What serves one domain on one listener.
pub(crate) struct Host<'a> {
    pub id: &'a HostId,
    pub attachment: &'a Attachment,
    pub domain: Option<&'a Hostname>,
    pub entries: Vec<Entry<'a>>,
}

impl Host<'_> {
    /// Whether it is for the listener's own hostname, and so stands for the listener.
    pub fn is_own(&self) -> bool {
        *self.id == self.attachment.listener.id
    }

    /// Those of a stream, which all goes to the first rule.
    pub fn stream_backends(&self) -> impl Iterator<Item = &Backend> {
        let rule = self.entries.first().filter(|_| self.attachment.is_open);
        rule.into_iter().flat_map(|it| &it.rule.backends).filter(|it| it.weight > 0)
    }
}

/// How a listener reaches its backends.
#[derive(Clone, PartialEq)]
pub(crate) struct Upstream {
    pub fleet: FleetKey,
    /// `None` for requests.
    pub stream: Option<Transport>,
    /// What it presents to those with a BackendTLSPolicy. `None` if it passes the client's bytes on as they are.
    pub identity: Option<ClientCertificate>,
}

impl Upstream {
    fn of(fleet: &FleetKey, listener: &Listener) -> Self {
        let identity =
            || listener.gateway.as_ref().map_or(ClientCertificate::None, |it| it.client_certificate.clone());
        Self {
            fleet: fleet.clone(),
            stream: (!listener.is_http()).then(|| listener.protocol.transport()),
            identity: (listener.is_http() || listener.tls.is_some()).then(identity),
        }
    }

    /// For judging the backends of a route that no listener takes.
    fn unattached(fleet: &FleetKey, kind: Kind) -> Self {
        let transport = if kind == Kind::UDPRoute { Transport::Udp } else { Transport::Tcp };
        Self {
            fleet: fleet.clone(),
            stream: (!kind.routes_requests()).then_some(transport),
            identity: kind.routes_requests().then_some(ClientCertificate::None),
        }
    }
}

/// One for each of the tenant's listeners.
pub(crate) fn attach(
    tenant: &Tenant,
    fleet: &FleetKey,
    serving: &Serving,
    decisions: &[Decision],
) -> Vec<Attachment> {
    let mut routes: HashMap<_, Vec<_>> = HashMap::new();
    tenant.routes.iter().for_each(|route| routes.entry(&route.parent).or_default().push(route));
    let attach = |(listener, decision): (&Arc<Listener>, &Decision)| {
        let (rules, faults) = order(routes.get(&listener.id).map_or(&[], Vec::as_slice));
        Attachment {
            listener: listener.clone(),
            fleet: fleet.clone(),
            port: decision.port.clone().ok(),
            redirects: decision.redirects,
            neighbours: decision.neighbours.clone(),
            is_open: *serving == Serving::EachListener,
            rules,
            faults,
        }
    };
    tenant.listeners.iter().zip(decisions).map(attach).collect()
}

/// The longest path goes first.
fn order(routes: &[&Route]) -> (Box<[Arc<Rule>]>, Box<[Fault]>) {
    let rules = routes.iter().flat_map(|route| &route.rules);
    let mut rules: Vec<_> = rules.map(|rule| (normalize_prefix(prefix_of(rule)), rule)).collect();
    rules.sort_by_key(|(path, rule)| Reverse((path.len(), prefix_of(rule).len())));

    let (mut faults, mut firsts) = (Vec::new(), HashMap::new());
    for (path, rule) in &rules {
        let (prefix, first) = (prefix_of(rule), *firsts.entry(path).or_insert(*rule));
        let problems = [
            path.contains('*').then(|| Problem::LiteralAsterisk(prefix.into())),
            (!Arc::ptr_eq(first, rule))
                .then(|| Problem::DuplicatePath { prefix: prefix.into(), first: prefix_of(first).into() }),
        ];
        faults
            .extend(problems.into_iter().flatten().map(|problem| rule.origin.at("pathPrefix").has(problem)));
    }
    (rules.iter().map(|(_, rule)| Arc::clone(rule)).collect(), faults.into())
}

fn prefix_of(rule: &Rule) -> &str {
    match rule.matches.first().map(|it| &it.path) {
        Some(Path::Prefix(prefix)) => prefix,
        _ => "/",
    }
}
