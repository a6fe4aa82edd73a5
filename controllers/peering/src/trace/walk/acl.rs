//! A switch's ACLs: those that make a subnet private, and `spec.acls` among them.

use kube::ResourceExt;

use super::Walk;
use crate::trace::{
    Direction, Layer, Packet,
    network::{Action, Rule, Switch},
};

/// The priorities of a private subnet's own ACLs.
const DROP_THE_REST: i64 = 1000;
const ALLOW_SUBNETS: i64 = 1001;
const WITHIN_THE_SUBNET: i64 = 1900;
const FROM_JOIN: i64 = 3000;

impl Walk<'_> {
    /// Takes the packet across a switch, which applies the same ACLs whether it arrives or leaves.
    pub(super) fn cross(&mut self, switch: &Switch, layer: Layer) -> Option<()> {
        let (title, name) = (&switch.title, || switch.subnet.name_any());
        if let Some(why) = &switch.rejection {
            let why = || format!("kube-ovn rejects all of Subnet {}, because {why}", name());
            return self.journal.stop(layer, || [why(), "correct or remove that entry".into()]);
        }
        if self.journal.direction == Direction::Back
            && switch.is_stateful()
            && !self.untracked.contains(&switch.port)
        {
            self.journal.pass(layer, || format!("{title} lets replies through"));
            return Some(());
        }
        let Packet { source, destination, .. } = self.packet;
        let within = switch
            .cidr_at(source)
            .filter(|own| switch.subnet.spec.allow_ew_traffic && own.contains(destination));
        let entering =
            self.first_match(&switch.from_port, within.map_or(i64::MIN, |_| WITHIN_THE_SUBNET), None, layer);
        if let Some(rule) = entering.filter(|rule| rule.action == Action::Drop) {
            return self.obey(switch, rule, layer);
        }

        let other = if switch.holds(source) { destination } else { source };
        let is_own = switch.holds(source) || switch.holds(destination);
        let entry = switch.cidrs.iter().chain(&switch.allowed).find(|cidr| is_own && cidr.contains(other));
        let join = self.network.join_cidrs.iter().find(|cidr| cidr.contains(source));
        let (floor, allowed) = match (join, entry) {
            _ if within.is_some() => (WITHIN_THE_SUBNET, within.as_ref()),
            _ if !switch.subnet.spec.private => (i64::MIN, None),
            (Some(cidr), _) => (FROM_JOIN, Some(cidr)),
            (None, Some(cidr)) => (ALLOW_SUBNETS, Some(cidr)),
            (None, None) => (DROP_THE_REST, None),
        };
        match (self.first_match(&switch.to_port, floor, None, layer), allowed) {
            (Some(rule), _) => return self.obey(switch, rule, layer),
            (None, Some(cidr)) => self.journal.pass(layer, || format!("{title} allows {cidr}")),
            (None, None) if floor == i64::MIN => {
                self.journal.pass(layer, || format!("{title} is not private"));
            }
            (None, None) => {
                return self.journal.stop(layer, || {
                    let fix = if is_own {
                        format!("add {} to spec.allowSubnets", self.network.cidr_around(&switch.subnet.spec.vpc, other))
                    } else {
                        format!("add a to-lport rule above priority {DROP_THE_REST} that allows {source} to {destination} to spec.acls")
                    };
                    [format!("{title} is private, and does not allow {other}"), format!("{fix} of Subnet {}", name())]
                });
            }
        }
        Some(())
    }

    fn obey(&mut self, switch: &Switch, rule: &Rule, layer: Layer) -> Option<()> {
        let describe =
            |verb| format!("{} {verb} it at priority {}: {}", switch.title, rule.priority, rule.text);
        if rule.action == Action::Drop {
            let fix =
                || format!("narrow or remove spec.acls[{}] of Subnet {}", rule.at, switch.subnet.name_any());
            return self.journal.stop(layer, || [describe("drops"), fix()]);
        }
        self.untracked.extend((rule.action == Action::AllowStateless).then(|| switch.port.clone()));
        self.journal.pass(layer, || describe("allows"));
        Some(())
    }
}
