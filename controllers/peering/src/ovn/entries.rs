//! The entries that we write, and what makes two entries the same.

use std::net::IpAddr;

use ipnet::IpNet;
use marline_api::{
    Cidr,
    foreign::kube_ovn::{Acl, LinkEnd, PolicyRoute, StaticRoute},
};
use marline_kit::ShortHash;

/// An entry of a list that others write to as well.
pub trait Entry: Clone {
    /// The same for any two spellings that kube-ovn treats alike. Marks store it, so it may never change.
    fn hash(&self) -> ShortHash;
}

/// kube-ovn reads an absent key as an empty one.
pub fn text(field: Option<&String>) -> &str {
    field.map_or("", String::as_str)
}

fn hash_of(priority: Option<i64>, fields: &[&Option<String>]) -> ShortHash {
    let fields = fields.iter().map(|field| text(field.as_ref()));
    ShortHash::of(&fields.fold(priority.unwrap_or_default().to_string(), |all, field| all + "|" + field))
}

impl Entry for LinkEnd {
    fn hash(&self) -> ShortHash {
        hash_of(None, &[&self.remote_vpc, &self.local_connect_ip])
    }
}

impl Entry for StaticRoute {
    fn hash(&self) -> ShortHash {
        let policy = self.policy.clone().filter(|policy| policy != By::Destination.policy());
        hash_of(
            None,
            &[&policy, &self.cidr, &self.next_hop_ip, &self.ecmp_mode, &self.bfd_id, &self.route_table],
        )
    }
}

impl Entry for PolicyRoute {
    fn hash(&self) -> ShortHash {
        hash_of(self.priority, &[&self.matches, &self.action, &self.next_hop_ip])
    }
}

impl Entry for Acl {
    fn hash(&self) -> ShortHash {
        hash_of(self.priority, &[&self.direction, &self.matches, &self.action])
    }
}

impl Entry for String {
    fn hash(&self) -> ShortHash {
        ShortHash::of(self)
    }
}

/// Which address of a packet a route or a rule looks at.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum By {
    Source,
    Destination,
}

impl By {
    fn policy(self) -> &'static str {
        match self {
            Self::Source => "policySrc",
            Self::Destination => "policyDst",
        }
    }
}

/// A route, of the main table unless another is named with it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Route {
    pub by: By,
    pub cidr: Cidr,
    pub via: IpAddr,
}

impl Route {
    pub fn to(cidr: Cidr, via: IpAddr) -> Self {
        Self { by: By::Destination, cidr, via }
    }

    /// `None` for a route of another table, or one that does not parse.
    pub fn read(entry: &StaticRoute) -> Option<Self> {
        Self::read_in(entry, "")
    }

    pub fn read_in(entry: &StaticRoute, table: &str) -> Option<Self> {
        let by =
            if entry.policy.as_deref() == Some(By::Source.policy()) { By::Source } else { By::Destination };
        let cidr = entry.cidr.as_ref().filter(|_| text(entry.route_table.as_ref()) == table)?;
        let net = cidr.parse().or_else(|_| cidr.parse::<IpAddr>().map(IpNet::from)).ok()?;
        Some(Self { by, cidr: Cidr::around(net), via: entry.next_hop_ip.as_ref()?.parse().ok()? })
    }

    pub fn entry(self) -> StaticRoute {
        self.entry_in("")
    }

    pub fn entry_in(self, table: &str) -> StaticRoute {
        let mut entry = StaticRoute {
            policy: Some(self.by.policy().into()),
            cidr: Some(self.cidr.to_string()),
            next_hop_ip: Some(self.via.to_string()),
            route_table: Some(table.into()),
            ..StaticRoute::default()
        };
        complete(&mut entry);
        entry
    }
}

/// Spells out all six keys. Otherwise kube-ovn does, and takes the list over by that write.
pub fn complete(route: &mut StaticRoute) {
    route.policy.get_or_insert_with(|| By::Destination.policy().into());
    for key in [&mut route.ecmp_mode, &mut route.bfd_id, &mut route.route_table] {
        key.get_or_insert_default();
    }
}
