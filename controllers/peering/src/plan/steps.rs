//! The way from a Vpc as it is to the Vpc as it should be, one safe write at a time.
//!
//! kube-ovn makes ports first, then routes, then deletes policies in any order, and last adds the new ones in the
//! list's order, each in a transaction of its own. So a link waits for its guard, a policy that is replaced
//! outlives the write that brings its successor, and a drop outlives the rules that it is an exception to.
//! Withdrawn links and routes go at once.

use std::{cmp::Reverse, collections::HashSet, net::IpAddr, time::Duration};

use kube::ResourceExt;
use marline_api::foreign::kube_ovn::{LinkEnd, PolicyRoute, Vpc};
use marline_kit::Owned;

use super::guards::{self, priority::THE_REST};
use crate::{
    marks::{self, VpcMark},
    ovn::{
        self,
        entries::{Entry, text},
        matches::is_drop,
    },
};

/// kube-ovn gives no signal that a policy is in force, so it is given time: this much, and some for each policy.
pub const LEAST_PAUSE: Duration = Duration::from_millis(250);
const PAUSE_FOR_EACH: Duration = Duration::from_millis(2);
const LONGEST_PAUSE: Duration = Duration::from_secs(3);

/// One write.
pub struct Step {
    pub vpc: Vpc,
    /// How long to wait before the next; `None` after the last.
    pub pause: Option<Duration>,
}

pub fn next(current: &Vpc, desired: &Vpc) -> Step {
    let (was, mut mark): (VpcMark, VpcMark) = (marks::read(current), marks::read(desired));
    let [present, wanted] =
        [current, desired].map(|vpc| vpc.spec.policy_routes.iter().map(Entry::hash).collect::<HashSet<_>>());
    let missing: Vec<_> =
        desired.spec.policy_routes.iter().filter(|it| !present.contains(&it.hash())).collect();
    let obsolete: Vec<_> =
        current.spec.policy_routes.iter().filter(|it| !wanted.contains(&it.hash())).collect();
    let mut vpc = desired.clone();

    let listed: HashSet<_> = current.spec.vpc_peerings.iter().map(remote).collect();
    let name = current.name_any();
    let must_wait = |link: &mut LinkEnd| {
        !listed.contains(remote(link))
            && !present.contains(&guards::the_rest(&ovn::port(&name, remote(link))).hash())
    };
    let waiting: Vec<_> = vpc.spec.vpc_peerings.extract_if(.., must_wait).collect();
    let blocks = waiting.iter().flat_map(|link| ovn::link_addresses(text(link.local_connect_ip.as_ref())));
    let hops: HashSet<IpAddr> = blocks.flat_map(|block| ovn::hosts(block).take(2)).collect();
    vpc.spec.static_routes.retain(|route| {
        !text(route.next_hop_ip.as_ref()).parse().is_ok_and(|hop| hops.contains(&hop))
            || current.spec.static_routes.contains(route)
    });

    for (policy, writes) in lifetimes(&obsolete, &missing, &was) {
        if let Some(last) = writes.checked_sub(1) {
            mark.retiring.resize_with(mark.retiring.len().max(writes), Owned::default);
            mark.retiring[last].adopt(policy.hash());
            mark.policies.adopt(policy.hash());
            vpc.spec.policy_routes.push(policy.clone());
        }
    }
    // A hand-made link carries traffic already, so each exception must come before its drop.
    if mark.links.keys().any(|remote| listed.contains(&**remote) && !was.links.contains_key(remote)) {
        sort_ours(&mut vpc.spec.policy_routes, &mark.policies, |policy| Reverse(policy.priority));
    }
    marks::write(&mut vpc, &mark);
    let changes = u32::try_from(missing.len() + obsolete.len()).unwrap_or(u32::MAX);
    let pause = (vpc != *desired).then(|| (LEAST_PAUSE + PAUSE_FOR_EACH * changes).min(LONGEST_PAUSE));
    Step { vpc, pause }
}

/// Sorts our policies among their own places, and leaves other people's where they are.
pub fn sort_ours<K: Ord>(policies: &mut [PolicyRoute], ours: &Owned, key: fn(&PolicyRoute) -> K) {
    let mut places: Vec<_> = policies.iter_mut().filter(|policy| ours.contains(policy.hash())).collect();
    let mut sorted: Vec<_> = places.iter_mut().map(|policy| std::mem::take(*policy)).collect();
    sorted.sort_by_key(key);
    places.into_iter().zip(sorted).for_each(|(place, policy)| *place = policy);
}

fn remote(link: &LinkEnd) -> &str {
    text(link.remote_vpc.as_ref())
}

/// For each obsolete policy, how many writes it stays in, this one included.
fn lifetimes<'p>(
    obsolete: &[&'p PolicyRoute],
    missing: &[&PolicyRoute],
    was: &VpcMark,
) -> Vec<(&'p PolicyRoute, usize)> {
    let adds = |drops: bool| usize::from(missing.iter().any(|policy| is_drop(policy) == drops));
    let (adds_drops, adds_others) = (adds(true), adds(false));
    // To kube-ovn these are one policy, which cannot have two actions.
    let keys: HashSet<_> = missing.iter().map(|policy| (policy.priority, &policy.matches)).collect();
    let lifetime = |policy: &'p PolicyRoute, if_new: usize| {
        let left = was.retiring.iter().position(|batch| batch.contains(policy.hash()));
        (policy, if keys.contains(&(policy.priority, &policy.matches)) { 0 } else { left.unwrap_or(if_new) })
    };
    let (drops, others): (Vec<_>, Vec<_>) = obsolete.iter().copied().partition(|policy| is_drop(policy));
    let mut all: Vec<_> = others.into_iter().map(|policy| lifetime(policy, adds_others)).collect();
    let guarded = all.iter().filter(|(policy, _)| policy.priority >= Some(THE_REST));
    let (lowest, longest) =
        (guarded.clone().map(|(policy, _)| policy.priority).min(), guarded.map(|(_, writes)| *writes).max());
    all.extend(drops.into_iter().map(|policy| {
        let after_them = longest.filter(|_| lowest < Some(policy.priority)).map_or(0, |writes| writes + 1);
        lifetime(policy, adds_drops.max(after_them))
    }));
    all
}
