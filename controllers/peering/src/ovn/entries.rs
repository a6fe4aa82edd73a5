//! The entries that we write, and what makes two entries the same.

use std::{fmt::Display, net::IpAddr};

use ipnet::IpNet;
use marline_api::{
    Cidr, Family,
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

/// A route of the main table.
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
        let by =
            if entry.policy.as_deref() == Some(By::Source.policy()) { By::Source } else { By::Destination };
        let cidr = entry.cidr.as_ref().filter(|_| text(entry.route_table.as_ref()).is_empty())?;
        let net = cidr.parse().or_else(|_| cidr.parse::<IpAddr>().map(IpNet::from)).ok()?;
        Some(Self { by, cidr: Cidr::around(net), via: entry.next_hop_ip.as_ref()?.parse().ok()? })
    }

    pub fn entry(self) -> StaticRoute {
        let mut entry = StaticRoute {
            policy: Some(self.by.policy().into()),
            cidr: Some(self.cidr.to_string()),
            next_hop_ip: Some(self.via.to_string()),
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

/// An OVN match expression, built term by term. A term on an empty set can match nothing, so it gives `None`.
#[derive(Debug, Clone, Default)]
pub struct Match(Vec<String>);

impl Match {
    /// Packets that enter the router by one of these ports.
    pub fn entering<'a>(ports: impl IntoIterator<Item = &'a String>) -> Option<Self> {
        Some(Self(vec![format!("inport == {}", set(ports.into_iter().map(|port| format!("\"{port}\"")))?)]))
    }

    /// Narrows it to packets whose address lies in one of the `cidrs` of a family.
    pub fn and<'a>(
        mut self,
        by: By,
        family: Family,
        cidrs: impl IntoIterator<Item = &'a Cidr>,
    ) -> Option<Self> {
        let field = if by == By::Source { "src" } else { "dst" };
        let cidrs = set(cidrs.into_iter().filter(|cidr| cidr.family() == family))?;
        self.0.push(format!("{}.{field} == {cidrs}", protocol(family)));
        Some(self)
    }

    /// Narrows it to packets from one set of networks to another.
    pub fn flow<'a>(
        self,
        family: Family,
        from: impl IntoIterator<Item = &'a Cidr>,
        to: impl IntoIterator<Item = &'a Cidr>,
    ) -> Option<Self> {
        self.and(By::Source, family, from)?.and(By::Destination, family, to)
    }

    /// Narrows it to packets from any other address.
    pub fn not_from(mut self, address: IpAddr) -> Self {
        self.0.push(format!("{}.src != {address}", protocol(Family::of(address))));
        self
    }

    /// Narrows it to IP packets of either family.
    pub fn any_ip(mut self) -> Self {
        self.0.push("ip".into());
        self
    }

    pub fn policy(self, priority: i64, action: Action) -> PolicyRoute {
        let (action, next_hop_ip) = match action {
            Action::Allow => ("allow", None),
            Action::Drop => ("drop", None),
            Action::Reroute(via) => ("reroute", Some(via.to_string())),
        };
        PolicyRoute {
            priority: Some(priority),
            matches: Some(self.0.join(" && ")),
            action: Some(action.into()),
            next_hop_ip,
            ..PolicyRoute::default()
        }
    }

    /// A stateful ACL, just above those that make a subnet private.
    pub fn acl(self) -> Acl {
        Acl {
            direction: Some("to-lport".into()),
            priority: Some(1002),
            matches: Some(self.0.join(" && ")),
            action: Some("allow-related".into()),
            ..Acl::default()
        }
    }
}

#[derive(Debug, Clone, Copy)]
pub enum Action {
    Allow,
    Drop,
    Reroute(IpAddr),
}

fn protocol(family: Family) -> &'static str {
    match family {
        Family::V4 => "ip4",
        Family::V6 => "ip6",
    }
}

fn set(items: impl Iterator<Item = impl Display>) -> Option<String> {
    let mut items: Vec<_> = items.map(|item| item.to_string()).collect();
    if items.len() > 1 { Some(format!("{{{}}}", items.join(", "))) } else { items.pop() }
}
