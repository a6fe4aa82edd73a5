//! What a fleet offers its tenants.

use std::{
    collections::BTreeMap,
    net::{IpAddr, Ipv4Addr, Ipv6Addr},
    sync::Arc,
};

pub(crate) use marline_api::Family;
use marline_api::{
    Cidr, LabelSelector,
    listeners::{Hostname, PortRange, Protocol, Transport},
};
use marline_kit::Key;
use marline_xds::model::Traffic;

use super::{Kind, Object, Port, Problem};

pub(crate) type FleetKey = Arc<Key>;

/// The key of a Gateway's own Envoys, which is also their identity. No EnvoyFleet has a colon in its name.
pub(crate) fn own_key(gateway: &Key, uid: &str) -> Key {
    Key { name: format!("Gateway:{}:{uid}", gateway.name), ..gateway.clone() }
}

/// The Gateway whose own Envoys these are.
pub(crate) fn gateway_of(fleet: &Key) -> Option<Object> {
    let (name, _) = fleet.name.strip_prefix("Gateway:")?.split_once(':')?;
    Some(Object::new(Kind::Gateway, Key { name: name.into(), ..fleet.clone() }))
}

/// A fleet's settings, joined with the ports that its owner put on its Service. The ports that marline adds are
/// left out, so that adding one replans nobody.
#[derive(Debug, PartialEq)]
pub(crate) struct Fleet {
    pub key: FleetKey,
    pub grants: Vec<Grant>,
    pub insecure: Option<PortMapping>,
    pub secure: Option<PortMapping>,
    /// Every port of the owner's, the shared ones included.
    pub ports: BTreeMap<Port, PortMapping>,
    pub protocols: Vec<Transport>,
    pub may_add_ports: bool,
    pub permits_insecure: bool,
    pub backend_cidrs: Option<Vec<Cidr>>,
    /// The port that redirects name.
    pub external_https: Option<u16>,
    /// Its Service's IP families, the preferred first.
    pub families: Vec<Family>,
    /// Whether its Service passes connections on with their source address.
    pub keeps_source_address: bool,
    pub traffic: Arc<Traffic>,
}

impl Fleet {
    /// Whether it serves one Gateway alone.
    pub fn is_own(&self) -> bool {
        gateway_of(&self.key).is_some()
    }

    pub fn is_shared(&self, port: Port) -> bool {
        self.shared().any(|mapping| mapping.port == port)
    }

    pub fn shared(&self) -> impl Iterator<Item = PortMapping> {
        self.insecure.into_iter().chain(self.secure)
    }

    /// The address that Envoy binds.
    pub fn any_address(&self) -> IpAddr {
        if self.families.contains(&Family::V6) {
            Ipv6Addr::UNSPECIFIED.into()
        } else {
            Ipv4Addr::UNSPECIFIED.into()
        }
    }

    /// Whether Envoy sees the client's address, and not a node's or a load balancer's.
    pub fn knows_clients(&self, protocol: Protocol) -> bool {
        let is_http = matches!(protocol, Protocol::Http | Protocol::Https);
        self.keeps_source_address
            || (protocol != Protocol::Udp && !self.traffic.proxy_protocol_from.is_empty())
            || (is_http && !self.traffic.forwarded_headers_from.is_empty())
    }
}

/// What some namespaces may claim.
#[derive(Debug, PartialEq)]
pub(crate) struct Grant {
    pub namespaces: LabelSelector,
    /// `None` is any exact name.
    pub hostnames: Option<Vec<Hostname>>,
    pub ports: Vec<PortRange>,
}

/// A port of the fleet's Service, and what Envoy binds for it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct PortMapping {
    pub port: Port,
    /// `None` for a named targetPort that no Envoy pod has given a number yet.
    pub target: Option<u16>,
}

impl PortMapping {
    pub fn target_port(self) -> Option<Port> {
        self.target.map(|number| Port { number, ..self.port })
    }
}

/// A port that is on the fleet's Service at present.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct OpenPort {
    pub external: Option<u16>,
    /// What the cloud has against it.
    pub error: Option<Arc<Problem>>,
}

/// Where clients reach a fleet.
#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct Addresses {
    /// Each has an IP or a hostname.
    pub all: Vec<(Option<String>, Option<String>)>,
    /// Whether it is a LoadBalancer that has none yet.
    pub is_pending: bool,
}

impl Addresses {
    pub fn first(&self) -> Option<String> {
        self.all.first().and_then(|(ip, hostname)| ip.clone().or_else(|| hostname.clone()))
    }
}
