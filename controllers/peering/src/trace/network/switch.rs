//! The switch that kube-ovn makes of a Subnet.

use std::{net::IpAddr, sync::Arc};

use kube::ResourceExt;
use marline_api::{
    Cidr,
    foreign::kube_ovn::{Subnet, Vpc},
};
use marline_kit::Key;

use super::{Action, ByFamily, Prefixes, Rule, Rules};
use crate::{
    marks::{self, SubnetMark},
    observe::names,
    ovn::{
        self,
        entries::{Entry, text},
        expression::Expression,
        rejected,
    },
};

pub struct Switch {
    pub title: String,
    pub subnet: Arc<Subnet>,
    /// The router's port on it.
    pub port: String,
    pub cidrs: Vec<Cidr>,
    pub own: ByFamily,
    /// What it may talk with if it is private, itself included, and for each whether that is marline's entry.
    pub allowed: Prefixes<bool>,
    pub all_allowed: ByFamily,
    /// `spec.acls`.
    pub from_port: Rules,
    pub to_port: Rules,
    /// One stateful ACL makes OVN track every connection on the switch.
    pub is_stateful: bool,
    pub rejection: Option<String>,
    /// Why it has no port on the router.
    pub detached: Option<String>,
}

impl Switch {
    pub(super) fn of(vpc: &Vpc, title: &Key, subnet: &Arc<Subnet>, siblings: &[Arc<Subnet>]) -> Self {
        let (spec, mark, cidrs) = (&subnet.spec, marks::read::<SubnetMark>(&**subnet), ovn::cidrs(subnet));
        let acls = |direction: &str| {
            let acls =
                spec.acls.iter().enumerate().filter(|(_, acl)| text(acl.direction.as_ref()) == direction);
            Rules::new(acls.map(|(at, acl)| Rule {
                at,
                priority: acl.priority.unwrap_or_default(),
                text: text(acl.matches.as_ref()).into(),
                expression: Expression::parse(text(acl.matches.as_ref())),
                action: match text(acl.action.as_ref()) {
                    "drop" | "reject" => Action::Drop,
                    "allow-stateless" => Action::AllowStateless,
                    _ => Action::Allow,
                },
                is_ours: mark.acls.contains(acl.hash()),
            }))
        };
        let entries = spec.allow_subnets.iter();
        let entries =
            entries.filter_map(|it| Some((Cidr::around(it.parse().ok()?), mark.allow.contains(it.hash()))));
        let allowed: Prefixes<_> = entries.chain(cidrs.iter().map(|own| (*own, false))).collect();
        Self {
            title: format!("{title}/{}", names::subnet_name(subnet)),
            port: ovn::port(&vpc.name_any(), &subnet.name_any()),
            own: ByFamily::of(cidrs.iter().copied()),
            cidrs,
            all_allowed: ByFamily::of(allowed.iter().map(|(cidr, _)| cidr)),
            allowed,
            from_port: acls("from-lport"),
            to_port: acls("to-lport"),
            is_stateful: spec.private
                || spec.acls.iter().any(|it| matches!(text(it.action.as_ref()), "allow-related")),
            rejection: rejected::in_subnet(subnet, vpc),
            detached: rejected::detached(subnet, vpc, siblings.iter()),
            subnet: subnet.clone(),
        }
    }

    pub fn holds(&self, address: IpAddr) -> bool {
        self.cidr_at(address).is_some()
    }

    pub fn cidr_at(&self, address: IpAddr) -> Option<Cidr> {
        self.cidrs.iter().copied().find(|cidr| cidr.contains(address))
    }

    /// The router's address beside a workload's.
    pub fn gateway(&self, workload: IpAddr) -> Option<IpAddr> {
        ovn::gateway(&self.subnet, self.cidr_at(workload)?)
    }
}
