//! A port by number and transport, and how marline names and binds one that it adds.

use std::fmt;

use k8s_openapi::api::core::v1::ServicePort;
use marline_api::listeners::{Protocol, Transport};
use serde::{Deserialize, Serialize};

/// Moves the ports that need privileges to the very top of the range.
const UNPRIVILEGED_SHIFT: u16 = 64512;
const FIRST_UNPRIVILEGED: u16 = 1024;

/// A port of a Service.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Port {
    /// Its number.
    pub number: u16,
    /// TCP or UDP.
    pub transport: Transport,
}

impl Port {
    /// `None` for SCTP.
    pub(crate) fn of(port: &ServicePort) -> Option<Self> {
        Self::parse(port.port, port.protocol.as_deref().unwrap_or("TCP"))
    }

    pub(crate) fn parse(number: i32, protocol: &str) -> Option<Self> {
        Some(Self { number: number.try_into().ok()?, transport: protocol.parse().ok()? })
    }

    /// That of a listener which takes all of its traffic.
    pub(crate) fn protocol(self) -> Protocol {
        if self.transport == Transport::Udp { Protocol::Udp } else { Protocol::Tcp }
    }

    /// The name under which marline adds it, and by which it knows its own.
    pub(crate) fn added_name(self) -> String {
        format!("marline-{}-{}", self.transport, self.number).to_lowercase()
    }

    /// What Envoy binds for it, if marline adds it.
    pub(crate) fn added_target(self) -> u16 {
        if self.number < FIRST_UNPRIVILEGED { self.number + UNPRIVILEGED_SHIFT } else { self.number }
    }

    pub(crate) fn if_added(port: &ServicePort) -> Option<Self> {
        Self::of(port).filter(|parsed| port.name.as_deref() == Some(&parsed.added_name()))
    }
}

impl fmt::Display for Port {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.number, self.transport)
    }
}

impl From<Port> for String {
    fn from(port: Port) -> Self {
        port.to_string()
    }
}

impl TryFrom<String> for Port {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let port =
            text.split_once('/').and_then(|(number, transport)| Self::parse(number.parse().ok()?, transport));
        port.ok_or("expected a port such as 53/UDP")
    }
}
