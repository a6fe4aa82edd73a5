//! A switch's ACLs: those that make a subnet private, and `spec.acls` among them.

use kube::ResourceExt;

use super::{REJECTED, Source, Walk};
use crate::{
    ovn::entries::By,
    trace::{
        Direction, Layer, Packet,
        network::{Action, Router, Rule, Rules, Switch},
    },
};

/// The priorities of a private subnet's own ACLs.
const DROP_THE_REST: i64 = 1000;
const ALLOW_SUBNETS: i64 = 1001;
const WITHIN_THE_SUBNET: i64 = 1900;
const FROM_JOIN: i64 = 3000;

impl<'n> Walk<'n> {
    /// Takes the packet across a switch, which applies the same ACLs whether it arrives or leaves.
    pub(super) fn cross(&mut self, router: &'n Router, switch: &'n Switch, layer: Layer) -> Option<()> {
        let (title, spec, name) = (&switch.title, &switch.subnet.spec, || switch.subnet.name_any());
        if let Some(why) = &switch.rejection {
            self.unjudged.push((Source::Subnet(switch), REJECTED));
            let why = || format!("kube-ovn rejects all of Subnet {}, because {why}", name());
            return self.journal.stop(layer, || [why(), "correct or remove that entry".into()]);
        }
        if self.journal.direction == Direction::Back
            && switch.is_stateful
            && !self.untracked.contains(&&*switch.port)
        {
            self.journal.pass(layer, || format!("{title} lets replies through"));
            return Some(());
        }
        let Packet { source, destination, .. } = self.packet;
        let [is_from_here, is_to_here] = [By::Source, By::Destination].map(|by| self.is_in(by, &switch.own));
        let is_within = spec.allow_ew_traffic && is_from_here && is_to_here;
        let floor = if is_within { WITHIN_THE_SUBNET } else { i64::MIN };
        if let Some(rule) =
            self.acl(switch, &switch.from_port, floor, layer).filter(|rule| rule.action == Action::Drop)
        {
            return self.obey(switch, rule, layer);
        }

        let (side, other) = if is_from_here { (By::Destination, destination) } else { (By::Source, source) };
        let is_own = is_from_here || is_to_here;
        let floor = if is_within || !spec.private {
            floor
        } else if self.is_in(By::Source, &self.network.join) {
            FROM_JOIN
        } else if is_own && self.is_in(side, &switch.all_allowed) {
            ALLOW_SUBNETS
        } else {
            DROP_THE_REST
        };
        if let Some(rule) = self.acl(switch, &switch.to_port, floor, layer) {
            return self.obey(switch, rule, layer);
        }
        let entry = switch.allowed.at(other).next().filter(|_| floor != FROM_JOIN);
        match (floor, entry) {
            (DROP_THE_REST, _) => {
                return self.journal.stop(layer, || {
                    let fix = if is_own {
                        format!("add {} to spec.allowSubnets", self.network.cidr_around(&spec.vpc, other))
                    } else {
                        format!("add a to-lport rule above priority {DROP_THE_REST} that allows {source} to {destination} to spec.acls")
                    };
                    [format!("{title} is private, and does not allow {other}"), format!("{fix} of Subnet {}", name())]
                });
            }
            (i64::MIN, _) => self.journal.pass(layer, || format!("{title} is not private")),
            (_, Some((cidr, _))) => self.journal.pass(layer, || format!("{title} allows {cidr}")),
            (_, None) => self.journal.pass(layer, || format!("{title} allows the join network")),
        }
        match entry {
            Some((_, true)) if router.switch_at(other).is_some() => {
                self.grant(Source::Declared(router, router));
            }
            Some((_, true)) => {}
            _ => self.grant(Source::Subnet(switch)),
        }
        Some(())
    }

    /// The first ACL of at least this priority that is known to match.
    fn acl(&mut self, switch: &'n Switch, acls: &'n Rules, floor: i64, layer: Layer) -> Option<&'n Rule> {
        let mut acls = self.candidates(acls, None);
        acls.retain(|rule| rule.priority >= floor);
        self.first_match(&acls, None, Source::Subnet(switch), layer)
    }

    fn obey(&mut self, switch: &'n Switch, rule: &Rule, layer: Layer) -> Option<()> {
        let describe =
            |verb| format!("{} {verb} it at priority {}: {}", switch.title, rule.priority, rule.text);
        if rule.action == Action::Drop {
            let fix =
                || format!("narrow or remove spec.acls[{}] of Subnet {}", rule.at, switch.subnet.name_any());
            return self.journal.stop(layer, || [describe("drops"), fix()]);
        }
        if !rule.is_ours {
            self.grant(Source::Subnet(switch));
        }
        self.untracked.extend((rule.action == Action::AllowStateless).then_some(&*switch.port));
        self.journal.pass(layer, || describe("allows"));
        Some(())
    }
}
