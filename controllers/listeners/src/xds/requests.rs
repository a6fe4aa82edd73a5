//! From a host's matches to Envoy's routes.

use std::sync::Arc;

use marline_api::listeners::Protocol;
use marline_xds::model::{Action, Branch, Edits, Forward, Route};

use super::{Builder, IDLE_TIMEOUT, Resolution, owner};
use crate::{
    attach::Entry,
    model::{Backend, Filters, Kind, Redirect, Rule},
};

impl<R: Resolution> Builder<'_, R> {
    /// `is_on_redirect_port` is whether it is for the fleet's insecure port.
    pub(super) fn route(&self, entry: &Entry<'_>, is_on_redirect_port: bool) -> Route {
        let (rule, is_own) = (entry.rule, !entry.rule.origin.object.kind().is_route());
        let label =
            || rule.name.as_deref().map_or_else(|| rule.origin.field.index().to_string().into(), Arc::from);
        Route {
            matches: entry.matches.clone(),
            branches: if is_own {
                vec![self.forward(rule, &rule.backends.iter().collect::<Vec<_>>(), None)]
            } else {
                self.branches(rule)
            },
            owner: (!is_own)
                .then(|| (owner(&rule.origin.object, &self.host.attachment.listener).into(), label())),
            keeps_host_port: is_on_redirect_port && !is_own,
        }
    }

    /// A backend that is not valid keeps its share, and that fails.
    fn branches(&self, rule: &Rule) -> Vec<Branch> {
        if let Some(redirect) = rule.filters.as_ref().and_then(|it| it.redirect) {
            return vec![Branch {
                weight: 1,
                edits: edits(rule, None),
                action: self.redirect_action(redirect),
            }];
        }
        let (mut alike, mut branches, mut failing) = (Vec::new(), Vec::new(), 0);
        for backend in rule.backends.iter().filter(|it| it.weight > 0) {
            match backend.filters() {
                Some(filters @ Filters { redirect: Some(redirect), .. }) => branches.push(Branch {
                    weight: backend.weight,
                    edits: edits(rule, Some(filters)),
                    action: self.redirect_action(*redirect),
                }),
                _ if self.resolution.cluster(backend).is_none() => failing += backend.weight,
                Some(filters) => branches.push(self.forward(rule, &[backend], Some(filters))),
                None => alike.push(backend),
            }
        }
        branches.extend((!alike.is_empty()).then(|| self.forward(rule, &alike, None)));
        if failing > 0 || branches.is_empty() {
            // Envoy makes UNAVAILABLE of a 503.
            let status = if rule.origin.object.kind() == Kind::GRPCRoute { 503 } else { 500 };
            let edits = Edits { response_headers: edits(rule, None).response_headers, ..Edits::default() };
            branches.push(Branch { weight: failing.max(1), edits, action: Action::Respond(status) });
        }
        branches
    }

    fn forward(&self, rule: &Rule, backends: &[&Backend], filters: Option<&Filters>) -> Branch {
        let weighed =
            |it: &Backend| Some((self.resolution.cluster(it).filter(|_| it.weight > 0)?, it.weight));
        let mirrors = rule.filters.as_deref().into_iter().chain(filters).flat_map(|it| &it.mirrors);
        let forward = Forward {
            clusters: backends.iter().filter_map(|it| weighed(it)).collect(),
            timeout: rule.timeout,
            idle_timeout: self.host.attachment.listener.idle_timeout.unwrap_or(IDLE_TIMEOUT),
            retry: rule.retry.as_deref().cloned(),
            mirrors: mirrors.filter_map(weighed).collect(),
        };
        Branch {
            weight: backends.iter().map(|it| it.weight).sum(),
            edits: edits(rule, filters),
            action: Action::Forward(forward),
        }
    }

    fn redirect_action(&self, Redirect { is_secure, port, status }: Redirect) -> Action {
        let attachment = self.host.attachment;
        let of_scheme = is_secure.map(|is_secure| if is_secure { 443 } else { 80 });
        let of_listener = || attachment.port.map_or(0, |it| self.resolution.external_port(it.port));
        Action::Redirect {
            is_secure: is_secure.unwrap_or(attachment.listener.protocol == Protocol::Https),
            port: port.or(of_scheme).unwrap_or_else(of_listener),
            status,
        }
    }
}

/// A rule's, and then those of one of its backends.
fn edits(rule: &Rule, of_backend: Option<&Filters>) -> Edits {
    let mut all = rule.filters.as_ref().map(|it| it.edits.clone()).unwrap_or_default();
    if let Some(Edits { request_headers, response_headers, host, path, cors }) =
        of_backend.map(|it| it.edits.clone())
    {
        all.request_headers.extend(request_headers);
        all.response_headers.extend(response_headers);
        all = Edits { host: host.or(all.host), path: path.or(all.path), cors: cors.or(all.cors), ..all };
    }
    all
}
