//! The match expressions that we write, and the policies and ACLs that are made of them.

use std::{fmt::Display, net::IpAddr, ops::RangeInclusive};

use marline_api::{
    Cidr, Family,
    foreign::kube_ovn::{Acl, PolicyRoute},
    peering::Protocol,
};

use super::{
    entries::By,
    flow::{ALL_PORTS, Services},
};

/// How much one rule says. kube-ovn replaces a changed policy by deleting it first, so small ones that never
/// change are the safer kind, and lists the shorter.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Grain {
    /// One pair of networks, and one run of ports.
    Small,
    List,
}

/// An OVN match expression, built term by term. A term on an empty set can match nothing, so it gives no match.
#[derive(Debug, Clone, Default)]
pub struct Match {
    terms: Vec<String>,
    family: Option<Family>,
}

impl Match {
    /// Packets that enter the router by this port.
    pub fn entering(port: &str) -> Self {
        Self::default().with(format!("inport == \"{port}\""))
    }

    /// Packets that enter the router by one of these ports.
    pub fn entering_any(ports: &[String]) -> Option<Self> {
        Some(
            Self::default()
                .with(format!("inport == {}", set(ports.iter().map(|port| format!("\"{port}\"")))?)),
        )
    }

    fn with(mut self, term: impl Into<String>) -> Self {
        self.terms.push(term.into());
        self
    }

    /// Narrows it to packets whose address lies in one of the `cidrs` of a family.
    pub fn and<'a>(self, by: By, family: Family, cidrs: impl IntoIterator<Item = &'a Cidr>) -> Option<Self> {
        let cidrs = set(cidrs.into_iter().filter(|cidr| cidr.family() == family))?;
        Some(Self { family: Some(family), ..self }.with(format!("{}.{} == {cidrs}", ip(family), field(by))))
    }

    /// Narrows it to packets from one set of networks to another, in either family.
    pub fn flows<'a>(
        &self,
        grain: Grain,
        from: impl IntoIterator<Item = &'a Cidr>,
        to: impl IntoIterator<Item = &'a Cidr>,
    ) -> Vec<Self> {
        let (from, to) = (Vec::from_iter(from), Vec::from_iter(to));
        let flow = |family, from: &[&Cidr], to: &[&Cidr]| {
            self.clone().and(By::Source, family, from.iter().copied())?.and(
                By::Destination,
                family,
                to.iter().copied(),
            )
        };
        match grain {
            Grain::List => Family::BOTH.into_iter().filter_map(|family| flow(family, &from, &to)).collect(),
            Grain::Small => {
                let pairs = from.iter().flat_map(|from| to.iter().map(move |to| (*from, *to)));
                pairs.filter_map(|(from, to)| flow(from.family(), &[from], &[to])).collect()
            }
        }
    }

    /// Narrows it to some services, by the port at one end.
    pub fn services(&self, grain: Grain, by: By, services: &Services) -> Vec<Self> {
        let runs: Vec<_> =
            services.ranges().filter_map(|(protocol, ports)| Some((protocol?, ports))).collect();
        let together = runs.chunk_by(|a, b| grain == Grain::List && a.0 == b.0);
        together.filter_map(|runs| Some(self.clone().with(self.ports(by, runs.first()?.0, runs)))).collect()
    }

    fn ports(&self, by: By, protocol: Protocol, runs: &[(Protocol, RangeInclusive<u16>)]) -> String {
        let name = if protocol == Protocol::Icmp {
            self.icmp_name().into()
        } else {
            protocol.to_string().to_lowercase()
        };
        let (runs, field) = (runs.iter().map(|(_, ports)| ports), format!("{name}.{}", field(by)));
        if runs.clone().any(|ports| *ports == ALL_PORTS) {
            return name;
        }
        let (single, ranges): (Vec<_>, Vec<_>) = runs.partition(|ports| ports.start() == ports.end());
        let single = set(single.iter().map(|ports| ports.start())).map(|ports| format!("{field} == {ports}"));
        let ranges =
            ranges.iter().map(|it| format!("({field} >= {} && {field} <= {})", it.start(), it.end()));
        let choices: Vec<_> = single.into_iter().chain(ranges).collect();
        if choices.len() > 1 { format!("({})", choices.join(" || ")) } else { choices.concat() }
    }

    /// Narrows it to what can only start a connection: TCP's first segment, and ICMP's requests.
    pub fn openings(self) -> Self {
        let requests = if self.family == Some(Family::V6) { "{128, 139}" } else { "{8, 13, 15, 17}" };
        let term = format!("(tcp.flags == 0x002/0x012 || {}.type == {requests})", self.icmp_name());
        self.with(term)
    }

    pub fn icmp(self) -> Self {
        let name = self.icmp_name();
        self.with(name)
    }

    /// Narrows it to the fragments of large datagrams, which show no port.
    pub fn fragments(self) -> Self {
        // To Open vSwitch, the protocol of an IPv6 packet's later fragments is the fragment header.
        let protocol = if self.family == Some(Family::V6) { "(udp || ip.proto == 44)" } else { "udp" };
        self.with(format!("{protocol} && ip.is_frag"))
    }

    fn icmp_name(&self) -> &'static str {
        if self.family == Some(Family::V6) { "icmp6" } else { "icmp4" }
    }

    /// Narrows it to packets from none of these addresses.
    pub fn not_from(self, addresses: impl IntoIterator<Item = IpAddr>) -> Self {
        let family = self.family;
        let others = addresses.into_iter().filter(|address| Some(Family::of(*address)) == family);
        others.fold(self, |rule, address| rule.with(format!("{}.src != {address}", ip(Family::of(address)))))
    }

    /// Narrows it to IP packets of either family.
    pub fn any_ip(self) -> Self {
        self.with("ip")
    }

    pub fn policy(self, priority: i64, action: Action) -> PolicyRoute {
        let (action, next_hop_ip) = match action {
            Action::Allow => ("allow", None),
            Action::Drop => ("drop", None),
            Action::Reroute(via) => ("reroute", Some(via.to_string())),
        };
        PolicyRoute {
            priority: Some(priority),
            matches: Some(self.terms.join(" && ")),
            action: Some(action.into()),
            next_hop_ip,
            ..PolicyRoute::default()
        }
    }

    /// A stateful ACL that lets it through.
    pub fn allowing_acl(self, priority: i64) -> Acl {
        self.acl(priority, "allow-related")
    }

    pub fn dropping_acl(self, priority: i64) -> Acl {
        self.acl(priority, "drop")
    }

    fn acl(self, priority: i64, action: &str) -> Acl {
        Acl {
            direction: Some("to-lport".into()),
            priority: Some(priority),
            matches: Some(self.terms.join(" && ")),
            action: Some(action.into()),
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

pub fn is_drop(policy: &PolicyRoute) -> bool {
    policy.action.as_deref() == Some("drop")
}

fn ip(family: Family) -> &'static str {
    match family {
        Family::V4 => "ip4",
        Family::V6 => "ip6",
    }
}

fn field(by: By) -> &'static str {
    if by == By::Source { "src" } else { "dst" }
}

fn set(items: impl Iterator<Item = impl Display>) -> Option<String> {
    let mut items: Vec<_> = items.map(|item| item.to_string()).collect();
    if items.len() > 1 { Some(format!("{{{}}}", items.join(", "))) } else { items.pop() }
}
