//! What a peer may open, and the policies and ACLs that hold it to that.
//!
//! The ACLs are stateful and exact, but kube-ovn removes them for a moment at each edit of a Subnet. So the
//! router holds the same rules as well as it can without state: by the destination port one way, by the source
//! port for replies, and with a drop of whatever can only be an opening.

use std::collections::{BTreeMap, BTreeSet};

use marline_api::{
    Cidr,
    foreign::kube_ovn::{Acl, PolicyRoute},
    peering::{DefaultAction, InboundRule, Protocol, Reason},
};
use marline_kit::Verdict;

use super::{guards::priority, link::End, router::Router};
use crate::ovn::{
    entries::By,
    flow::Services,
    matches::{Action, Grain, Match},
};

/// Above `allowSubnets` and transit, so that neither can widen a rule.
const ACL_DROP: i64 = 1010;
const ACL_ALLOW: i64 = 1011;
const LONGEST_SUMMARY: usize = 200;

/// What may be opened on each of a side's networks. `None` is anything.
pub type Admits = Option<BTreeMap<Cidr, Services>>;

/// Reads the rules of one side, given the positions of the networks that it offers.
pub fn resolve(end: &mut End<'_>, router: &Router<'_>, offered: &[usize]) {
    let Some(inbound) = end.terms.inbound.as_ref().filter(|it| it.default == DefaultAction::Deny) else {
        return;
    };
    let mut admits = BTreeMap::<_, Services>::new();
    for (at, rule) in inbound.allow.iter().enumerate() {
        let find = |name: &str| {
            let (found, peer) = (router.network(name), end.peer());
            let rule = format!("inbound.allow[{at}] for {peer}");
            let problem = match found {
                Some(position) if offered.contains(&position) => return found,
                Some(_) => Verdict::stalled(
                    Reason::InvalidRule,
                    format!(
                        "{rule} names subnet {name}, which is not offered: add it to subnets, or remove it"
                    ),
                ),
                None => Verdict::waiting(
                    Reason::SubnetNotFound,
                    format!("this VPC has no subnet {name}: create it, or correct {rule}"),
                ),
            };
            end.bad_rules.push((at, problem.clone()));
            end.problems.push(problem);
            None
        };
        let chosen = match &rule.subnets {
            Some(names) => names.iter().map(marline_api::ObjectName::as_str).filter_map(find).collect(),
            None => offered.to_vec(),
        };
        let services = services(rule);
        for cidr in chosen.iter().flat_map(|position| &router.networks[*position].cidrs) {
            admits.entry(*cidr).or_default().0.add(&services.0);
        }
    }
    end.admits = Some(admits);
}

/// A range that runs backwards, which only a CRD without its rules would let in, allows nothing.
pub fn services(rule: &InboundRule) -> Services {
    let protocol = Some(rule.protocol);
    match &rule.ports {
        Some(ports) if rule.protocol != Protocol::Icmp => {
            Services::of(protocol, ports.iter().filter_map(marline_api::listeners::PortRange::ports))
        }
        Some(_) => Services::default(),
        None => Services::whole(protocol),
    }
}

/// Some networks of one side, and what may be opened on them.
#[derive(Clone, Copy)]
pub struct Party<'p> {
    pub cidrs: &'p BTreeSet<Cidr>,
    pub admits: &'p Admits,
}

impl<'p> Party<'p> {
    pub fn of(end: &'p End<'_>) -> Self {
        Self { cidrs: &end.routed, admits: &end.admits }
    }

    /// Its networks, by what they admit. `None` if they admit anything.
    fn classes(self) -> Option<BTreeMap<&'p Services, Vec<&'p Cidr>>> {
        let mut classes = BTreeMap::<_, Vec<_>>::new();
        for (cidr, services) in self.admits.as_ref()?.iter().filter(|(cidr, _)| self.cidrs.contains(cidr)) {
            classes.entry(services).or_default().push(cidr);
        }
        Some(classes)
    }

    /// What may be opened on any of its networks.
    fn services(self) -> Services {
        self.classes().map_or_else(Services::all, |classes| classes.into_keys().cloned().collect())
    }

    /// The same in a word or a short list.
    pub fn summary(self) -> String {
        let services = self.services();
        let text = services.to_string();
        let Some((kept, _)) = text.get(..LONGEST_SUMMARY).and_then(|start| start.rsplit_once(", ")) else {
            return text;
        };
        format!("{kept} and {} more", services.words().len() - kept.split(", ").count())
    }

    /// At most how many small rules it takes for each network of the other side.
    pub fn weight(self) -> usize {
        self.cidrs.len() + self.admits.iter().flatten().map(|(_, it)| it.ranges().count()).sum::<usize>()
    }
}

/// The policies for what `far` sends to `near` by one port.
pub fn policies(entering: &Match, grain: Grain, near: Party<'_>, far: Party<'_>) -> Vec<PolicyRoute> {
    let allow = |priority| move |rule: Match| rule.policy(priority, Action::Allow);
    let pairs = entering.flows(grain, far.cidrs, near.cidrs);
    let Some(classes) = near.classes() else {
        return pairs.into_iter().map(allow(priority::AGREED)).collect();
    };

    let mut policies = Vec::new();
    for (services, cidrs) in classes {
        let flows = entering.flows(grain, far.cidrs, cidrs);
        let rules = flows.iter().flat_map(|flow| flow.services(grain, By::Destination, services));
        policies.extend(rules.map(allow(priority::AGREED)));
    }
    policies
        .extend(pairs.iter().map(|pair| pair.clone().openings().policy(priority::OPENINGS, Action::Drop)));

    let Some(answering) = far.classes() else {
        policies.extend(pairs.into_iter().map(allow(priority::REPLIES)));
        return policies;
    };
    let mut replies: Vec<_> = pairs.iter().cloned().map(Match::icmp).collect();
    let [icmp, udp] = [Protocol::Icmp, Protocol::Udp].map(|protocol| Services::whole(Some(protocol)).0);
    if [near, far].iter().any(|party| party.services().0.meets(&udp)) {
        replies.extend(pairs.into_iter().map(Match::fragments));
    }
    for (services, cidrs) in answering {
        let (flows, ported) = (entering.flows(grain, cidrs, near.cidrs), Services(services.0.without(&icmp)));
        replies.extend(flows.iter().flat_map(|flow| flow.services(grain, By::Source, &ported)));
    }
    policies.extend(replies.into_iter().map(allow(priority::REPLIES)));
    policies
}

/// The ACLs of one of the near side's networks. kube-ovn replaces these all at once, so they are lists.
pub fn acls(own: &Cidr, near: &End<'_>, far: &End<'_>) -> Vec<Acl> {
    let Some(admits) = near.admits.as_ref().filter(|_| near.routed.contains(own)) else { return Vec::new() };
    let mut acls = Vec::new();
    for inward in Match::default().flows(Grain::List, &far.routed, [own]) {
        let services = admits.get(own).filter(|_| !near.is_closed);
        let allowed = services.into_iter().flat_map(|it| inward.services(Grain::List, By::Destination, it));
        acls.extend(allowed.map(|rule| rule.allowing_acl(ACL_ALLOW)));
        acls.push(inward.dropping_acl(ACL_DROP));
    }
    // On a subnet that is not private, nothing else would track its own connections and admit their replies.
    let outward = Match::default().flows(Grain::List, [own], &far.routed);
    acls.extend(outward.into_iter().map(|rule| rule.allowing_acl(ACL_DROP)));
    acls
}
