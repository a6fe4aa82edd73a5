//! The plan as tables of what Envoy does with each request, for those who trace one or compare two plans.
//!
//! They are read off the very fragments that Envoy gets, and joined with the rules that those were made from.

mod row;

use std::{collections::BTreeSet, sync::Arc};

use marline_api::listeners::Protocol;
use marline_xds::model::{self as envoy, Cluster, Content, DownstreamTls, Filter, FilterChain, ServerName};

pub use self::row::{BackendShare, Row, Tiebreak};
use super::Planner;
use crate::{
    attach::Host,
    incremental::Reads,
    model::{Backend, Kind, Object, Port, Problem, gateway_of},
    resolve,
    xds::{self, Resolution},
};

/// What one port does with one domain.
pub struct Table {
    /// The EnvoyFleet, or the Gateway that has Envoys of its own.
    pub fleet: Object,
    /// Whose listener it is.
    pub tenant: Object,
    /// The listener's name.
    pub listener: Box<str>,
    /// The listener's, which is HTTPS also on the port that redirects to it.
    pub protocol: Protocol,
    /// On the fleet's Service.
    pub port: Port,
    /// The node port, if clients use that.
    pub external_port: u16,
    /// `None` is every name that no other table has.
    pub domain: Option<String>,
    /// How a client gets here.
    pub entrance: Entrance,
    /// Whether it turns some clients away, by their address or their certificate.
    pub is_restricted: bool,
    /// Why its TLS cannot be ended, or may not be.
    pub problem: Option<Arc<Problem>>,
    /// Tried in order.
    pub rows: Vec<Row>,
}

/// How a [`Table`] is chosen among those of its port.
#[derive(PartialEq)]
pub enum Entrance {
    /// By `Host`, without TLS.
    Plain,
    /// By SNI, and then by `Host`. These names get 421.
    Secure(Vec<String>),
    /// By `Host`, once SNI has chosen its listener.
    Inner,
    /// By SNI, for a stream.
    Tls,
    /// By SNI, only to be closed.
    Closed,
    /// It has the whole port.
    Stream,
}

/// Says whether a problem is only that the caller could not see an object.
type IsUnknown<'a> = &'a dyn Fn(&Problem) -> bool;

impl Planner {
    /// Every table of every fleet. A listener's certificates and a Service's endpoints are taken to be in order
    /// where `is_unknown` says so of their problem.
    pub fn tables(&self, is_unknown: IsUnknown<'_>) -> Vec<Table> {
        let (ids, reads): (BTreeSet<_>, _) =
            (self.attachments.keys().chain(self.members.keys()).collect(), Reads::default());
        let hosts = ids.into_iter().filter_map(|id| self.host(id, &reads));
        hosts
            .filter_map(|host| Tabulator { planner: self, host: &host, is_unknown, reads: &reads }.tables())
            .flatten()
            .collect()
    }
}

struct Tabulator<'a> {
    planner: &'a Planner,
    host: &'a Host<'a>,
    is_unknown: IsUnknown<'a>,
    reads: &'a Reads,
}

impl Tabulator<'_> {
    fn tables(&self) -> Option<Vec<Table>> {
        let (attachment, listener) = (self.host.attachment, &self.host.attachment.listener);
        let fleet = self.planner.usable_fleet(&attachment.fleet, self.reads)?;
        let table = |bound: envoy::Listener| {
            let mut mappings = attachment.port.into_iter().chain(fleet.insecure);
            let port = mappings.find(|it| it.target == Some(bound.address.port()))?.port;
            let (entrance, rows) = self.content(bound.content)?;
            let tls = listener.tls.as_ref().filter(|_| entrance != Entrance::Plain);
            Some(Table {
                fleet: gateway_of(&fleet.key)
                    .unwrap_or_else(|| Object::new(Kind::EnvoyFleet, (*fleet.key).clone())),
                tenant: listener.origin.object.clone(),
                listener: listener.name.clone(),
                protocol: listener.protocol,
                port,
                external_port: self.external_port(port),
                domain: self.host.domain.map(ToString::to_string),
                is_restricted: listener.allowed_sources.is_some()
                    || tls.is_some_and(|it| it.client_cas.is_some() && !it.accepts_any_client),
                problem: tls.and_then(|_| self.tls().err()?),
                entrance,
                rows,
            })
        };
        Some(xds::fragment(fleet, self.host, self)?.listeners.into_iter().filter_map(table).collect())
    }

    fn content(&self, content: Content) -> Option<(Entrance, Vec<Row>)> {
        Some(match content {
            Content::RedirectPort => return None,
            Content::VirtualHost(host) => (Entrance::Plain, self.rows(host)),
            Content::SecureHost(_, host) => (Entrance::Inner, self.rows(host)),
            Content::UdpProxy(_) => (Entrance::Stream, self.stream()),
            Content::FilterChain(FilterChain { server_name, filter, .. }) => match filter {
                Filter::Http { virtual_host, misdirected } => {
                    (Entrance::Secure(misdirected), self.rows(virtual_host))
                }
                Filter::TcpProxy(_) if server_name == ServerName::Unread => (Entrance::Stream, self.stream()),
                Filter::TcpProxy(_) => (Entrance::Tls, self.stream()),
                Filter::Close => (Entrance::Closed, Vec::new()),
            },
        })
    }

    /// The error is the first problem that is sure, or else the first.
    fn tls(&self) -> Result<DownstreamTls, Option<Arc<Problem>>> {
        let listener = &self.host.attachment.listener;
        let tls = resolve::tls(listener, |it: &_| self.planner.certificates.read(it, self.reads));
        let faults = tls.faults.iter().chain(listener.gateway.iter().flat_map(|it| &it.faults));
        let problem = faults.map(|it| it.problem.clone()).min_by_key(|it| (self.is_unknown)(it));
        tls.termination.ok_or(problem)
    }
}

impl Resolution for Tabulator<'_> {
    fn cluster(&self, backend: &Backend) -> Option<Cluster> {
        self.planner.cluster(&self.host.attachment.upstream(), backend, self.reads).ok().flatten()
    }

    fn termination(&self) -> Option<DownstreamTls> {
        let stand_in =
            DownstreamTls { certificates: Vec::new(), client_cas: None, accepts_any_client: false };
        self.tls().map_or_else(|why| why.is_some_and(|it| (self.is_unknown)(&it)).then_some(stand_in), Some)
    }

    fn external_port(&self, port: Port) -> u16 {
        let open = self.planner.open_ports.get(&(self.host.attachment.fleet.clone(), port));
        open.and_then(|it| it.external).unwrap_or(port.number)
    }

    fn flow_share(&self) -> u32 {
        1
    }
}
