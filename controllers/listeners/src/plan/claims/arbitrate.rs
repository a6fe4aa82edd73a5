//! Settles rival claims: the holder keeps what it has, then the older tenant wins, then the first by name.

use std::ops::Range;

use marline_api::listeners::{Hostname, Listener, Protocol};

use super::table::{Table, sibling_conflict};
use crate::plan::{
    Fault, Tenant,
    balancer::held_back,
    front::{Front, Seat},
    port::Port,
    tenant::{Entry, Hold, Ruling, TenantPlan, Terms},
};

/// Rounds settle by the third; this only rules out a loop.
const MAX_ROUNDS: usize = 8;

/// How much of its claim a listener holds already, the most first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Rank {
    Unchanged,
    HoldsPort,
    HoldsHostname,
    New,
}

/// Rules on every listener of `tenants`, which must include all of each other's rivals.
pub(crate) fn arbitrate(front: &Front, tenants: &[(&Tenant, &TenantPlan)]) -> Vec<Vec<Ruling>> {
    let held = |plan: &TenantPlan| plan.holds().into_iter().map(|(_, hold)| hold).collect();
    let mut holds: Vec<Vec<Hold>> = tenants.iter().map(|(_, plan)| held(plan)).collect();
    let mut rulings = Vec::new();
    // A round can end a hold that kept a rival out. Going on until nothing changes gives the result that a
    // restart, which knows only the last holds, will reach too.
    for _ in 0..MAX_ROUNDS {
        rulings = round(front, tenants, &holds);
        let after: Vec<Vec<_>> =
            rulings.iter().map(|all| all.iter().map(|one| one.hold.clone()).collect()).collect();
        if after == std::mem::replace(&mut holds, after.clone()) {
            break;
        }
    }
    rulings
}

fn round(front: &Front, tenants: &[(&Tenant, &TenantPlan)], holds: &[Vec<Hold>]) -> Vec<Vec<Ruling>> {
    let mut by_age: Vec<_> = (0..tenants.len()).collect();
    by_age.sort_by_key(|&index| (tenants[index].1.birth, tenants[index].0.key(), tenants[index].0));

    let mut table = Table::default();
    let mut rulings = vec![Vec::new(); tenants.len()];
    let mut queue: Vec<(Rank, usize, Range<usize>)> = Vec::new();
    for index in by_age {
        let ((tenant, plan), holds) = (tenants[index], &holds[index]);
        for entry in &plan.entries {
            let hostname = keep_hostname(&mut table, tenant, entry, holds);
            let fault = entry.wanted.clone().err().unwrap_or_else(held_back);
            rulings[index].push(Ruling::refused(fault, Hold { hostname, port: None }));
        }
        let ranks = plan.entries.iter().map(|entry| rank(entry, holds));
        match plan.terms {
            Terms::EachAlone | Terms::Closed(_) => {
                queue.extend(ranks.enumerate().map(|(at, rank)| (rank, index, at..at + 1)));
            }
            Terms::AllOrNothing => {
                queue.push((ranks.max().unwrap_or(Rank::New), index, 0..plan.entries.len()));
            }
        }
    }
    queue.sort_by_key(|(rank, ..)| *rank);

    for (rank, index, together) in queue {
        let (tenant, plan) = tenants[index];
        for at in together.clone() {
            rule(&mut table, tenant, plan, at, rank, &mut rulings[index][at]);
        }
        let together = &mut rulings[index][together];
        if matches!(plan.terms, Terms::Closed(_)) || together.iter().any(|ruling| ruling.seat.is_err()) {
            for ruling in together {
                match ruling.seat {
                    // An edit that closes a served Service must not hand its clients to a rival.
                    Ok(_) if rank <= Rank::HoldsPort && plan.terms != Terms::AllOrNothing => {
                        ruling.seat = Err(held_back());
                    }
                    Ok(seat) => {
                        table.vacate(seat);
                        *ruling = Ruling::refused(held_back(), Hold::default());
                    }
                    Err(_) => {}
                }
            }
        }
    }
    for ((_, plan), rulings) in tenants.iter().zip(&mut rulings) {
        for (entry, ruling) in plan.entries.iter().zip(rulings) {
            place_among_neighbours(front, &table, &entry.listener, ruling);
        }
    }
    rulings
}

/// Reserves whatever the tenant both holds and still asks for, so that no edit to the listener's port,
/// protocol or name opens a gap for another namespace.
fn keep_hostname<'a>(
    table: &mut Table<'a>,
    tenant: &'a Tenant,
    entry: &Entry,
    holds: &[Hold],
) -> Option<Hostname> {
    let wanted = entry.listener.hostname.as_ref().filter(|_| entry.may_hold_hostname)?;
    let held = holds.iter().filter_map(|hold| hold.hostname.as_ref()).filter(|held| held.overlaps(wanted));
    let common = held.map(|held| if wanted.covers(held) { held } else { wanted });
    common.filter(|hostname| table.reserve(hostname, tenant.namespace())).min().cloned()
}

fn rank(entry: &Entry, holds: &[Hold]) -> Rank {
    let listener = &entry.listener;
    let is_own_port = |(number, protocol): (u16, Protocol)| {
        entry.may_hold_seat.is_some_and(|seat| seat.port == Port { number, transport: protocol.transport() })
    };
    let of = |hold: &Hold| match hold {
        _ if entry.wanted.as_ref().is_ok_and(|&seat| *hold == full_hold(listener, seat)) => Rank::Unchanged,
        Hold { port: Some(port), .. } if is_own_port(*port) => Rank::HoldsPort,
        Hold { hostname: held @ Some(_), .. } if *held == listener.hostname => Rank::HoldsHostname,
        _ => Rank::New,
    };
    holds.iter().map(of).min().unwrap_or(Rank::New)
}

fn rule<'a>(
    table: &mut Table<'a>,
    tenant: &'a Tenant,
    plan: &'a TenantPlan,
    at: usize,
    rank: Rank,
    ruling: &mut Ruling,
) {
    let Entry { listener, wanted, may_hold_seat, .. } = &plan.entries[at];
    let holds_port = rank <= Rank::HoldsPort;
    if let &Ok(seat) = wanted {
        let conflict = conflict_within(plan, listener, seat);
        // Both sides of a conflict within a set are refused, but a slip like that must not cost it what it holds.
        if conflict.is_none() || holds_port {
            ruling.seat = table.seat(tenant, listener, seat).map(|()| seat);
            if ruling.seat.is_ok() {
                ruling.hold = full_hold(listener, seat);
            }
        }
        if let Some(conflict) = conflict {
            ruling.seat = Err(conflict);
        }
    }
    // Nor must a slip in the hostname cost it the port. With the hostname too, this would read as a seat.
    let kept = may_hold_seat.filter(|_| holds_port && ruling.hold.hostname != listener.hostname);
    if let Some(seat) = kept.filter(|&seat| table.reserve_port(tenant, listener.protocol, seat)) {
        ruling.hold.port = full_hold(listener, seat).port;
    }
}

fn conflict_within(plan: &TenantPlan, listener: &Listener, seat: Seat) -> Option<Fault> {
    let mut siblings =
        plan.entries.iter().filter(|other| other.wanted == Ok(seat) && other.listener.name != listener.name);
    siblings.find_map(|sibling| sibling_conflict(seat.port, listener, &sibling.listener))
}

fn full_hold(listener: &Listener, seat: Seat) -> Hold {
    Hold { hostname: listener.hostname.clone(), port: Some((seat.port.number, listener.protocol)) }
}

fn place_among_neighbours(front: &Front, table: &Table<'_>, listener: &Listener, ruling: &mut Ruling) {
    let (Ok(seat), Protocol::Https, Some(hostname)) = (&ruling.seat, listener.protocol, &listener.hostname)
    else {
        return;
    };
    ruling.redirects = front.secure == Some(*seat)
        && front.insecure.is_some_and(|insecure| !table.is_seated(insecure.port, Some(hostname)));
    if hostname.is_wildcard() {
        ruling.except = table.seated_under(seat.port, hostname);
    }
}
