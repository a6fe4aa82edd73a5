//! The third layer: routes inside pods and virtual machines. Nothing is ever restarted.

mod book;
mod machine;
mod pod;

use std::collections::BTreeMap;

pub use book::{GuestRoute, RouteBook, routes_in};
use kube::ResourceExt;
use marline_api::{foreign::kubevirt::VirtualMachine, peering::Reason};
use marline_kit::{Key, Verdict};
pub use pod::give_routes;

use self::book::Page;
use super::{
    Plan,
    desired::{self, Progress},
    link::Topology,
    router::RouterId,
};
use crate::{
    Observed, marks,
    observe::indexes::pod_providers,
    ovn::attachment::{self, routes_key},
};

/// From best to worst.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum State {
    Routed,
    PendingRestart,
    /// With the way out.
    Excluded(&'static str),
    Contested,
}

/// The workloads of one VPC. One that is on several of its subnets counts once, by its worst.
#[derive(Default)]
struct Census {
    states: BTreeMap<String, State>,
    without_way_out: Option<String>,
    problems: Vec<Verdict>,
}

struct Guests<'g> {
    observed: &'g Observed,
    book: &'g RouteBook,
    census: BTreeMap<RouterId, Census>,
}

pub(super) fn route(
    topology: &Topology<'_, '_>,
    observed: &Observed,
    progress: &mut [Progress],
    plan: &mut Plan,
) {
    plan.guest_routes = RouteBook::new(topology);
    let mut guests = Guests { observed, book: &plan.guest_routes, census: BTreeMap::new() };

    for (key, pod) in &observed.workloads.pods {
        for provider in pod_providers(pod) {
            let Some(page) = guests.book.page(&provider, key, pod.annotations()) else { continue };
            let since = topology.routers[page.router].terms.as_ref().and_then(|terms| terms.since);
            let wanted = guests.wanted(page, key, &provider);
            let has_default = attachment::is_default_route(pod.annotations(), &provider);
            guests.count(
                page,
                format!("pod {key}"),
                has_default,
                pod::judge(pod, &provider, page, &wanted, since),
            );
        }
    }
    for (key, current) in &observed.workloads.machines {
        let (machine, routers) = guests.route_machine(key, current);
        let mut problems = Vec::new();
        plan.machines.extend(desired::update(current, machine, observed, &mut problems));
        for router in routers {
            guests.census.entry(router).or_default().problems.extend_from_slice(&problems);
        }
    }
    for (router, census) in guests.census {
        census.report(&mut progress[router]);
    }
}

impl Guests<'_> {
    /// The machine as it should be, and the routers that want routes on it.
    fn route_machine(&mut self, key: &Key, current: &VirtualMachine) -> (VirtualMachine, Vec<RouterId>) {
        let (mut machine, mut routers) = (current.clone(), Vec::new());
        let attached = attachment::of_machine(current);
        let mut providers = attached.clone();
        providers.extend(marks::marked_providers(current).map(Into::into));
        // Its other networks belong to groups that this plan knows nothing of.
        for provider in providers.intersection(&self.observed.workloads.providers) {
            let page = self
                .book
                .page(provider, key, machine::template(current))
                .filter(|_| attached.contains(provider));
            let Some(page) = page else {
                machine::set_routes(&mut machine, provider, &[]);
                continue;
            };
            let (wanted, opted_in) = (self.wanted(page, key, provider), page.settings.virtual_machines);
            let is_ours = machine::set_routes(&mut machine, provider, if opted_in { &wanted } else { &[] });
            let if_lacking = if opted_in && !is_ours {
                State::Contested
            } else {
                State::Excluded("set guestRoutes.virtualMachines, or give it the routes yourself")
            };
            let instance = self.observed.workloads.instances.get(key).map(|instance| &**instance);
            let judged = machine::judge(&machine, instance, provider, &wanted, if_lacking);
            let has_default = attachment::is_default_route(machine::template(current), provider);
            self.count(page, format!("VirtualMachine {key}"), has_default, judged);
            routers.extend(opted_in.then_some(page.router));
        }
        (machine, routers)
    }

    /// A page's routes and those of the workload's namespace.
    fn wanted(&mut self, page: &Page, workload: &Key, provider: &str) -> Vec<GuestRoute> {
        let name = workload.namespace.as_deref().unwrap_or_default();
        let namespace = self.observed.workloads.namespaces.get(name);
        let inherited = namespace.map(|namespace| routes_in(namespace.annotations(), provider)).transpose();
        let inherited = inherited.unwrap_or_else(|error| {
            let message = format!(
                "the annotation {} of namespace {name} is not passed on: {error}; write a JSON list of dst and gw",
                routes_key(provider)
            );
            let problems = &mut self.census.entry(page.router).or_default().problems;
            let problem = Verdict::stalled(Reason::InvalidRoute, message);
            problems.extend((!problems.contains(&problem)).then_some(problem));
            None
        });
        page.routes(&inherited.unwrap_or_default())
    }

    fn count(
        &mut self,
        page: &Page,
        workload: String,
        has_default: bool,
        (state, routes): (State, Vec<GuestRoute>),
    ) {
        let census = self.census.entry(page.router).or_default();
        if !has_default && page.lacks_a_way_out(&routes) {
            census.without_way_out.get_or_insert_with(|| workload.clone());
        }
        census.states.entry(workload).and_modify(|worst| *worst = state.max(*worst)).or_insert(state);
    }
}

impl Census {
    fn report(self, Progress { guests, guest_problems, .. }: &mut Progress) {
        let mut examples = BTreeMap::new();
        for (workload, state) in self.states {
            *match state {
                State::Routed => &mut guests.routed,
                State::PendingRestart => &mut guests.pending_restart,
                State::Excluded(_) | State::Contested => &mut guests.unrouted,
            } += 1;
            examples.entry(state).or_insert(workload);
        }
        *guest_problems = self.problems;
        guest_problems.extend(examples.into_iter().rev().filter_map(|(state, workload)| match state {
            State::Routed => None,
            State::PendingRestart => Some(Verdict::waiting(
                Reason::PendingRestart,
                format!("{workload} has outdated routes ({} in all): restart when it suits", guests.pending_restart),
            )),
            State::Excluded(fix) => Some(Verdict::waiting(Reason::Unrouted, format!("{workload} lacks routes: {fix}"))),
            State::Contested => Some(Verdict::stalled(
                marline_kit::Reason::FieldContested,
                format!(
                    "someone else sets the routes annotation in the template of {workload}, and it lacks routes: \
                     remove it from its source, or move its entries to the namespace's annotation"
                ),
            )),
        }));
        guest_problems.extend(self.without_way_out.map(|workload| {
            let message = format!(
                "{workload} has transit to everywhere but no route into it: set guestRoutes.defaultRoute, \
                 or name the destinations that it needs"
            );
            Verdict::waiting(Reason::NoDefaultRoute, message)
        }));
    }
}
