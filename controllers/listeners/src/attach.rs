//! Which routes belong to which listeners, and the order in which their rules are tried.

use std::{cmp::Reverse, collections::HashMap, sync::Arc};

use marline_api::listeners::Hostname;
use marline_xds::normalize_prefix;

use crate::{
    claims::Decision,
    model::{Backend, Fault, FleetKey, Listener, PortMapping, Problem, Route, Rule, Serving, Tenant},
};

/// A listener on its fleet, with its rules.
#[derive(Debug, PartialEq)]
pub(crate) struct Attachment {
    pub listener: Arc<Listener>,
    pub fleet: FleetKey,
    /// `None` if it was refused. Its backends are judged all the same.
    pub port: Option<PortMapping>,
    pub redirects: bool,
    pub except: Box<[Hostname]>,
    /// A new Service's ports are bound to learn whether they can be, and lead nowhere until all can.
    pub is_open: bool,
    pub rules: Box<[Arc<Rule>]>,
    pub faults: Box<[Fault]>,
}

impl Attachment {
    pub fn backends(&self) -> impl Iterator<Item = &Backend> {
        self.rules.iter().flat_map(|rule| &rule.backends)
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
            except: decision.except.clone(),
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
    let mut rules: Vec<_> = rules.map(|rule| (normalize_prefix(&rule.path_prefix), rule)).collect();
    rules.sort_by_key(|(path, rule)| Reverse((path.len(), rule.path_prefix.len())));

    let (mut faults, mut firsts) = (Vec::new(), HashMap::new());
    for (path, rule) in &rules {
        let (prefix, first) = (&rule.path_prefix, *firsts.entry(path).or_insert(*rule));
        let problems = [
            path.contains('*').then(|| Problem::LiteralAsterisk(prefix.clone())),
            (!Arc::ptr_eq(first, rule))
                .then(|| Problem::DuplicatePath { prefix: prefix.clone(), first: first.path_prefix.clone() }),
        ];
        faults
            .extend(problems.into_iter().flatten().map(|problem| rule.origin.at("pathPrefix").has(problem)));
    }
    (rules.iter().map(|(_, rule)| Arc::clone(rule)).collect(), faults.into())
}
