//! Keeps what is sent to a peer from kube-ovn's egress and NAT gateways, whose policies take all that a subnet
//! sends. A policy that someone put into the Vpc on purpose is never outranked.

use std::{collections::BTreeSet, ops::RangeInclusive};

use marline_api::{Cidr, foreign::kube_ovn::PolicyRoute, peering::Reason};
use marline_kit::Verdict;

use super::{guards::priority::OUTBOUND, router::Router};
use crate::ovn::{
    self,
    entries::{Entry, text},
    expression::Expression,
    matches::{Action, Grain, Match},
};

/// The priorities of kube-ovn's own gateways.
const GATEWAYS: RangeInclusive<i64> = 29090..=29200;

pub struct Outbound<'r> {
    router: &'r Router<'r>,
    foreign: Vec<(&'r PolicyRoute, Expression)>,
    pub obstruction: Option<Verdict>,
}

impl<'r> Outbound<'r> {
    pub fn new(router: &'r Router<'_>) -> Self {
        let foreign = router.vpc.spec.policy_routes.iter().filter(|policy| {
            let priority = policy.priority.unwrap_or_default();
            let is_meant = match text(policy.action.as_ref()) {
                "reroute" => !GATEWAYS.contains(&priority),
                action => action == "drop",
            };
            priority <= OUTBOUND && is_meant && !router.mark.policies.contains(policy.hash())
        });
        let foreign = foreign.map(|policy| (policy, Expression::parse(text(policy.matches.as_ref()))));
        Self { router, foreign: foreign.collect(), obstruction: None }
    }

    /// Those destinations about which no such policy has a say.
    pub fn clear(&mut self, from: &BTreeSet<Cidr>, to: &BTreeSet<Cidr>) -> Vec<Cidr> {
        let router = self.router;
        let is_own =
            |port: &str| router.networks.iter().any(|it| ovn::port(router.name, it.subnet_name()) == port);
        let is_clear = |to: &Cidr| {
            let concerns = |expression: &Expression| {
                from.iter()
                    .any(|from| from.family() == to.family() && expression.may_hold([*from, *to], &is_own))
            };
            let Some((policy, _)) = self.foreign.iter().find(|(_, it)| concerns(it)) else { return true };
            self.obstruction.get_or_insert_with(|| {
                let message = format!(
                    "the router policy {:?} can stop or divert what is sent to {to}, and so can an egress or NAT \
                     gateway: narrow that policy, or if it is meant, give it a priority above {OUTBOUND}",
                    text(policy.matches.as_ref())
                );
                Verdict::waiting(Reason::ForeignPolicy, message)
            });
            false
        };
        to.iter().copied().filter(is_clear).collect()
    }

    pub fn policies<'c>(
        grain: Grain,
        from: impl IntoIterator<Item = &'c Cidr>,
        to: impl IntoIterator<Item = &'c Cidr>,
    ) -> impl Iterator<Item = PolicyRoute> {
        Match::default().flows(grain, from, to).into_iter().map(|rule| rule.policy(OUTBOUND, Action::Allow))
    }
}
