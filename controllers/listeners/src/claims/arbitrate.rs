//! Settles rival claims: the holder keeps what it has, then the older tenant wins, then the first by name.
//!
//! On Envoys that one Gateway has to itself, holding does not count, and the Gateway goes before its ListenerSets.

use std::{
    collections::{HashMap, HashSet},
    ops::Range,
};

use marline_api::listeners::Hostname;

use super::{
    Admission, Decision, Request,
    admit::fault,
    neighbours,
    table::{Table, sibling_conflict},
};
use crate::model::{Claim, Fault, Fleet, Kind, Listener, Port, PortMapping, Problem, Serving};

/// Rounds settle by the third; this only rules out a loop.
const MAX_ROUNDS: usize = 8;

/// How much of its request a listener holds already, the most first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Rank {
    Unchanged,
    HoldsPort,
    HoldsHostname,
    New,
}

/// Decides on every listener of `requests`, which must include all of each other's rivals.
pub(crate) fn arbitrate(fleet: &Fleet, requests: &[&Request]) -> Vec<Vec<Decision>> {
    let mut held: Vec<Vec<Claim>> =
        requests.iter().map(|it| if fleet.is_own() { Vec::new() } else { it.held.to_vec() }).collect();
    let mut decisions = Vec::new();
    // A round can end a claim that kept a rival out. Going on until nothing changes gives the result that a
    // restart, which knows only the last claims, will reach too.
    for _ in 0..MAX_ROUNDS {
        decisions = round(fleet, requests, &held);
        let after: Vec<Vec<_>> =
            decisions.iter().map(|all| all.iter().map(|one| one.claim.clone()).collect()).collect();
        if fleet.is_own() || after == std::mem::replace(&mut held, after.clone()) {
            break;
        }
    }
    for (request, decisions) in requests.iter().zip(&mut decisions) {
        for (admission, decision) in
            request.admissions.iter().zip(decisions).filter(|(_, it)| it.port.is_ok())
        {
            if let Some(fault) = &admission.unservable {
                *decision = Decision::refused(Fault::clone(fault), decision.claim.clone());
            }
        }
    }
    decisions
}

fn round(fleet: &Fleet, requests: &[&Request], held: &[Vec<Claim>]) -> Vec<Vec<Decision>> {
    let mut by_age: Vec<_> = (0..requests.len()).collect();
    by_age.sort_by_key(|&index| (requests[index].tenant.created, &requests[index].tenant.object));
    if fleet.is_own() {
        by_age.sort_by_cached_key(|&index| {
            let tenant = &requests[index].tenant;
            (tenant.object.kind() != Kind::Gateway, tenant.created, tenant.object.key().to_string())
        });
    }

    let mut table = Table::default();
    let mut decisions = vec![Vec::new(); requests.len()];
    let mut queue: Vec<(Rank, usize, Range<usize>)> = Vec::new();
    for index in by_age {
        let (request, held) = (requests[index], Held::of(&held[index]));
        for (listener, admission) in request.listeners() {
            let hostname = keep_hostname(&mut table, listener, admission, &held);
            let fault = admission.port.clone().err().unwrap_or_else(|| held_back(listener));
            decisions[index].push(Decision::refused(fault, Claim { hostname, port: None }));
        }
        let ranks = request.listeners().map(|(listener, admission)| held.rank(listener, admission));
        match request.serving {
            Serving::EachListener | Serving::Closed(_) => {
                queue.extend(ranks.enumerate().map(|(at, rank)| (rank, index, at..at + 1)));
            }
            Serving::AllOrNothing => {
                queue.push((ranks.max().unwrap_or(Rank::New), index, 0..request.admissions.len()));
            }
        }
    }
    queue.sort_by_key(|(rank, ..)| *rank);

    let mut conflicts = vec![None; requests.len()];
    for (rank, index, together) in queue {
        let request = requests[index];
        // Where precedence is fixed, a listener that has lost its port to an earlier tenant harms no sibling.
        let contends = |listener: &_, port| !fleet.is_own() || table.carries(port, listener);
        let conflicts = conflicts[index].get_or_insert_with(|| conflicts_within(request, contends));
        for at in together.clone() {
            decide(&mut table, request, at, rank, conflicts[at].clone(), &mut decisions[index][at]);
        }
        let (listeners, together) =
            (&request.tenant.listeners[together.clone()], &mut decisions[index][together]);
        if matches!(request.serving, Serving::Closed(_)) || together.iter().any(|it| it.port.is_err()) {
            for (listener, decision) in listeners.iter().zip(together) {
                match decision.port {
                    // An edit that closes a served Service must not hand its clients to a rival.
                    Ok(_) if rank <= Rank::HoldsPort && request.serving != Serving::AllOrNothing => {
                        decision.port = Err(held_back(listener));
                    }
                    Ok(mapping) => {
                        table.release(mapping);
                        *decision = Decision::refused(held_back(listener), Claim::default());
                    }
                    Err(_) => {}
                }
            }
        }
    }
    for (request, decisions) in requests.iter().zip(&mut decisions) {
        for (listener, decision) in request.tenant.listeners.iter().zip(decisions) {
            neighbours::place(fleet, &table, listener, decision);
        }
    }
    decisions
}

/// One tenant's claims, for looking up. A Service may have thousands.
struct Held<'a> {
    whole: HashSet<&'a Claim>,
    ports: HashSet<Port>,
    hostnames: Vec<&'a Hostname>,
}

impl<'a> Held<'a> {
    fn of(claims: &'a [Claim]) -> Self {
        let ports = claims.iter().filter_map(|claim| claim.port);
        Self {
            whole: claims.iter().collect(),
            ports: ports.map(|(number, protocol)| Port { number, transport: protocol.transport() }).collect(),
            hostnames: claims.iter().filter_map(|claim| claim.hostname.as_ref()).collect(),
        }
    }

    fn rank(&self, listener: &Listener, admission: &Admission) -> Rank {
        if admission.port.as_ref().is_ok_and(|&it| self.whole.contains(&full_claim(listener, it))) {
            Rank::Unchanged
        } else if admission.may_hold_port.is_some_and(|it| self.ports.contains(&it.port)) {
            Rank::HoldsPort
        } else if listener.hostname.as_ref().is_some_and(|it| self.hostnames.contains(&it)) {
            Rank::HoldsHostname
        } else {
            Rank::New
        }
    }
}

/// Reserves whatever the tenant both holds and still asks for, so that no edit to the listener's port,
/// protocol or name opens a gap for another namespace.
fn keep_hostname<'a>(
    table: &mut Table<'a>,
    listener: &'a Listener,
    admission: &Admission,
    held: &Held<'_>,
) -> Option<Hostname> {
    let wanted = listener.hostname.as_ref().filter(|_| admission.may_hold_hostname)?;
    let held = held.hostnames.iter().copied().filter(|held| held.overlaps(wanted));
    let common = held.map(|held| if wanted.covers(held) { held } else { wanted });
    common.filter(|hostname| table.reserve(hostname, listener.namespace())).min().cloned()
}

fn decide<'a>(
    table: &mut Table<'a>,
    request: &'a Request,
    at: usize,
    rank: Rank,
    conflict: Option<Fault>,
    decision: &mut Decision,
) {
    let (listener, admission) = (&*request.tenant.listeners[at], &request.admissions[at]);
    let holds_port = rank <= Rank::HoldsPort;
    if let Ok(mapping) = admission.port {
        // Both sides of a conflict within a set are refused, but a slip like that must not cost it what it holds.
        if conflict.is_none() || holds_port {
            decision.port =
                table.assign(listener, mapping).map(|()| mapping).map_err(|problem| fault(listener, problem));
            if decision.port.is_ok() {
                decision.claim = full_claim(listener, mapping);
            }
        }
        if let Some(conflict) = conflict {
            decision.port = Err(conflict);
        }
    }
    // Nor must a slip in the hostname cost it the port. With the hostname too, this would read as a whole claim.
    let kept = admission.may_hold_port.filter(|_| holds_port && decision.claim.hostname != listener.hostname);
    if let Some(mapping) = kept.filter(|&mapping| table.reserve_port(listener, mapping)) {
        decision.claim.port = full_claim(listener, mapping).port;
    }
}

/// For each listener, its conflict with the first sibling that cannot share its port.
fn conflicts_within(request: &Request, contends: impl Fn(&Listener, Port) -> bool) -> Vec<Option<Fault>> {
    let ports = || {
        request.listeners().map(|(listener, admission)| {
            let port = admission.port.as_ref().ok().map(|it| it.port);
            (listener, port.filter(|&port| contends(listener, port)))
        })
    };
    let mut on_port: HashMap<_, Vec<_>> = HashMap::new();
    ports().for_each(|(listener, port)| on_port.entry(port).or_default().push(listener));
    let conflict = |(listener, port): (&Listener, Option<Port>)| {
        let (mut siblings, port) = (on_port.get(&port)?.iter().filter(|it| it.name != listener.name), port?);
        siblings
            .find_map(|sibling| sibling_conflict(port, listener, sibling))
            .map(|problem| fault(listener, problem))
    };
    ports().map(conflict).collect()
}

fn held_back(listener: &Listener) -> Fault {
    fault(listener, Problem::HeldBack)
}

fn full_claim(listener: &Listener, mapping: PortMapping) -> Claim {
    Claim { hostname: listener.hostname.clone(), port: Some((mapping.port.number, listener.protocol)) }
}
