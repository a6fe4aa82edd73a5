//! Route tables and their virtual hosts.

use envoy_types::pb::envoy::config::route::v3::{RouteConfiguration, VirtualHost};
use prost::Message;

use super::{Context, access_log, action, forwarded, guard, host_port, http::FILTER_SETTINGS, retry, wire};
use crate::{
    model::{self, Action, Route, Traffic},
    resource::{Encoded, Form},
};

const ANY_HOST: &str = "*";
const MISDIRECTED: u16 = 421;

/// A table with no hosts yet.
pub fn table(name: &str, external_port: u16, traffic: &Traffic, is_sharded: bool) -> Encoded {
    let own = RouteConfiguration {
        name: name.to_owned(),
        ignore_port_in_host_matching: true,
        request_headers_to_add: forwarded::headers(external_port, !traffic.forwarded_headers_from.is_empty()),
        // A route's own edits go last.
        most_specific_header_mutations_wins: true,
        ..Default::default()
    };
    Encoded::join([&Encoded::new(&own)].into_iter().chain((!is_sharded).then(|| &*FILTER_SETTINGS)))
}

/// The table of one server name. A `Host` that belongs to another is told to open a connection of its own, where
/// its own certificates apply.
pub fn secure_table(
    context: Context<'_>,
    served: &model::VirtualHost,
    misdirected: &[String],
    external_port: u16,
    is_sharded: bool,
) -> Encoded {
    let others = (!misdirected.is_empty())
        .then(|| plain("misdirected", misdirected.to_vec(), Action::Respond(MISDIRECTED)).encode_to_vec());
    let own = [virtual_host(context, served), others.unwrap_or_default()].concat();
    Encoded::join([&table(context.id, external_port, context.traffic, is_sharded), &Encoded::of(&own)])
        .packed(Form::Table)
}

/// A fragment's part of a table that it shares.
pub fn host(context: Context<'_>, host: &model::VirtualHost) -> Encoded {
    Encoded::of(&virtual_host(context, host)).packed(Form::Host)
}

/// One host for many tenants' names.
pub fn redirects(domains: &[&str], port: u16) -> Encoded {
    let domains = domains.iter().map(|&domain| domain.to_owned()).collect();
    Encoded::new(&plain("redirects", domains, Action::RedirectToHttps { port }))
}

fn plain(name: &str, domains: Vec<String>, action: Action) -> RouteConfiguration {
    let routes = action::routes(&Route::under("/", action), None);
    let host = VirtualHost { name: name.to_owned(), domains, routes, ..Default::default() };
    RouteConfiguration { virtual_hosts: vec![host], ..Default::default() }
}

/// Encoded as a field of a table. It is put together by field number because of the maps in a route.
fn virtual_host(context: Context<'_>, host: &model::VirtualHost) -> Vec<u8> {
    let domains = vec![host.domain.as_deref().unwrap_or(ANY_HOST).to_owned()];
    let mut bytes =
        VirtualHost { name: context.id.to_string(), domains, ..Default::default() }.encode_to_vec();
    let first = host.routes.first().and_then(|route| owner(context, route));
    let namespace = first.or(context.owner).map(|owner| &*owner.namespace);
    for each in &host.routes {
        let owner = owner(context, each);
        let metadata = owner.and_then(|it| access_log::route_metadata(context, it, each, namespace));
        let exemption = each.keeps_host_port.then(host_port::exemption).unwrap_or_default();
        for mut route in action::routes(each, host.domain.as_deref()) {
            route.name = owner.map(|it| it.name.clone()).unwrap_or_default();
            let parts = [&*route.encode_to_vec(), metadata.as_deref().unwrap_or_default(), &exemption];
            bytes.extend(wire::field(3, &parts.concat()));
        }
    }
    let mut branches = host.routes.iter().flat_map(|route| &route.branches);
    let rest = VirtualHost {
        retry_policy: branches.any(|it| matches!(it.action, Action::Forward(_))).then(retry::policy),
        typed_per_filter_config: host.allowed_sources.as_deref().map(guard::allow_only).into_iter().collect(),
        ..Default::default()
    };
    bytes.extend(rest.encode_to_vec());
    bytes.extend(namespace.map(access_log::host_metadata).unwrap_or_default());
    wire::field(2, &bytes)
}

fn owner<'a>(context: Context<'a>, route: &'a Route) -> Option<&'a model::Owner> {
    route.owner.as_ref().map(|(owner, _)| &**owner).or(context.owner)
}
