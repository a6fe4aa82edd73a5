//! The third layer: routes inside pods and virtual machines. Nothing is ever restarted.

mod book;
mod machine;
mod pod;

use std::collections::{BTreeMap, HashSet};

pub use book::{GuestRoute, RouteBook, routes_in};
use kube::ResourceExt;
use marline_api::{foreign::kubevirt::VirtualMachine, peering::Reason};
use marline_kit::{Key, Verdict};
pub use pod::give_routes;

use self::book::Page;
use super::{
    Plan,
    desired::{self, Progress},
    gateway,
    link::Topology,
    router::RouterId,
};
use crate::{
    Observed, marks,
    observe::indexes::attachments,
    ovn::attachment::{self, Attachment, DefaultRoute, routes_key, template},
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
    without_way_out: Option<(String, &'static str)>,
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
    let mut guests = Guests { observed, book: &plan.guest_routes, census: BTreeMap::new() };

    let mut held = HashSet::new();
    let mut note_addresses = |interface: &Attachment, annotations| {
        held.extend(
            attachment::addresses(annotations, &interface.provider).map(|it| (interface.network.clone(), it)),
        );
    };

    for (key, pod) in &observed.workloads.pods {
        for interface in attachments(pod) {
            note_addresses(&interface, pod.annotations());
            let Some(page) = guests.book.page(&interface.network, key.namespace.as_ref()) else { continue };
            let since = topology.routers[page.router].terms.as_ref().and_then(|terms| terms.since);
            let wanted = guests.wanted(page, key, &interface.provider, interface.default_route);
            guests.count(
                page,
                format!("pod {key}"),
                interface.default_route,
                pod::judge(pod, &interface, page, &wanted, since),
            );
        }
    }
    for (key, current) in &observed.workloads.machines {
        let interfaces = attachment::of_machine(current);
        for interface in &interfaces {
            note_addresses(interface, template(current));
        }
        let (machine, routers) = guests.route_machine(key, current, &interfaces);
        let mut problems = Vec::new();
        plan.machines.extend(desired::update(current, machine, observed, &mut problems));
        for router in routers {
            guests.census.entry(router).or_default().problems.extend_from_slice(&problems);
        }
    }
    for (router, census) in guests.census {
        census.report(&mut progress[router]);
    }
    for (id, router) in topology.focus() {
        progress[id].unreserved =
            gateway::unreserved(router, |network, address| held.contains(&(network, address)));
    }
}

impl Guests<'_> {
    /// The machine as it should be, and the routers that want routes on it.
    fn route_machine(
        &mut self,
        key: &Key,
        current: &VirtualMachine,
        interfaces: &[Attachment],
    ) -> (VirtualMachine, Vec<RouterId>) {
        let (mut machine, mut routers) = (current.clone(), Vec::new());
        // Its other networks belong to VPCs that this plan knows nothing of.
        let (known, book) = (&self.observed.workloads.networks, self.book);
        for provider in marks::marked_providers(current) {
            if known.contains(provider) && interfaces.iter().all(|interface| interface.provider != provider) {
                machine::set_routes(&mut machine, provider, &[]);
            }
        }
        for interface @ Attachment { provider, .. } in
            interfaces.iter().filter(|it| known.contains(&it.network))
        {
            let Some(page) = book.page(&interface.network, key.namespace.as_ref()) else {
                machine::set_routes(&mut machine, provider, &[]);
                continue;
            };
            let name = format!("VirtualMachine {key}");
            if attachment::is_primary(provider) && interface.default_route == DefaultRoute::Here {
                self.count(page, name, DefaultRoute::Here, (State::Routed, Vec::new()));
                continue;
            }
            // The routes around the cluster's networks would never fit into DHCP.
            let default_route = match interface.default_route {
                DefaultRoute::Cluster => DefaultRoute::Nowhere,
                other => other,
            };
            let (wanted, is_whole) = machine::fit(self.wanted(page, key, provider, default_route));
            let opted_in = page.settings.virtual_machines;
            let is_ours = machine::set_routes(&mut machine, provider, if opted_in { &wanted } else { &[] });
            let if_lacking = if opted_in && !is_ours {
                State::Contested
            } else {
                State::Excluded("set guestRoutes.virtualMachines, or give it the routes yourself")
            };
            let instance = self.observed.workloads.instances.get(key).map(|instance| &**instance);
            let (mut state, given) = machine::judge(&machine, instance, provider, &wanted, if_lacking);
            if let Some(why) =
                machine::hindrance(interface, &wanted, is_whole).filter(|_| state != State::Contested)
            {
                state = State::Excluded(why);
            }
            self.count(page, name, default_route, (state, given));
            routers.extend(opted_in.then_some(page.router));
        }
        (machine, routers)
    }

    /// A page's routes and those of the workload's namespace.
    fn wanted(
        &mut self,
        page: &Page,
        workload: &Key,
        provider: &str,
        default_route: DefaultRoute,
    ) -> Vec<GuestRoute> {
        let name = workload.namespace.as_deref().unwrap_or_default();
        let namespace = self.observed.namespaces.get(name);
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
        page.routes(default_route, &inherited.unwrap_or_default())
    }

    fn count(
        &mut self,
        page: &Page,
        workload: String,
        default_route: DefaultRoute,
        (mut state, routes): (State, Vec<GuestRoute>),
    ) {
        let census = self.census.entry(page.router).or_default();
        if let Some(fix) = page.way_out(default_route, &routes) {
            census.without_way_out.get_or_insert_with(|| (workload.clone(), fix));
        }
        if page.lacks_gateway {
            state = State::Excluded(
                "kube-ovn has not given its subnet a u2oInterconnectionIP, so read that Subnet's status",
            );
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
        guest_problems.extend(self.without_way_out.map(|(workload, fix)| {
            let message = format!("{workload} has transit to everywhere but no route into it: {fix}");
            Verdict::waiting(Reason::NoDefaultRoute, message)
        }));
    }
}
