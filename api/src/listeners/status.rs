//! What an EnvoyFleet and a ListenerSet report.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Hostname, Protocol};
use crate::Condition;

/// What marline made of the fleet.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct EnvoyFleetStatus {
    /// The metadata.generation that this status describes; -1 until marline has seen the object.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub observed_generation: Option<i64>,

    /// Ready; Stalled while the owner must change something; and AddressAssigned and TlsSharded, each only while
    /// it is false.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(schema_with = "crate::status::conditions")]
    pub conditions: Vec<Condition>,

    /// Where clients reach it: the Service's load balancer, else its first external IP, else its cluster IP.
    /// Absent while a Service of type LoadBalancer waits for its address.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 253))]
    pub address: Option<String>,

    /// The loadBalancerClass that it serves. No other fleet can take what is recorded here.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 317))]
    pub load_balancer_class: Option<String>,

    /// How many Envoys are connected to marline.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub connected_envoys: Option<u32>,

    /// The resources that an Envoy rejects, and why; at most 32 are listed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 32), inner(length(max = 512)))]
    pub rejections: Vec<String>,
}

/// What marline made of the listeners.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ListenerSetStatus {
    /// The metadata.generation that this status describes; -1 until marline has seen the object.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub observed_generation: Option<i64>,

    /// Ready; Stalled while the owner must change something; and AddressAssigned, CertificateValid,
    /// EndpointsReady and PathsValid, each only while it is false.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(schema_with = "crate::status::conditions")]
    pub conditions: Vec<Condition>,

    /// How many of the listeners Envoy serves, such as 2/3.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 16))]
    pub programmed: Option<String>,

    /// The fleet, as namespace/name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 317))]
    pub fleet: Option<String>,

    /// Where clients reach the fleet. Absent while it has no address, or grants this namespace nothing.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 253))]
    pub address: Option<String>,

    /// The state of each listener, in the order of the spec.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 64), extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["name"]))]
    pub listeners: Vec<ListenerStatus>,
}

/// The state of one listener.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ListenerStatus {
    /// The listener's name.
    #[schemars(length(max = 63))]
    pub name: String,

    /// The protocol that it holds its port for. Absent while it holds none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub protocol: Option<Protocol>,

    /// The hostname that it holds. No other set can take what is recorded here.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub hostname: Option<Hostname>,

    /// The port of the fleet's Service that it holds. Absent while it holds none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub port: Option<u16>,

    /// The port that clients use.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub external_port: Option<u16>,

    /// Accepted, Conflicted, ResolvedRefs and Programmed; and CertificateValid, EndpointsReady and PathsValid,
    /// each only while it is false.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(schema_with = "crate::status::conditions")]
    pub conditions: Vec<Condition>,
}

/// The reasons of the conditions of fleets, listeners and their Services, besides those that every kind shares.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, strum::IntoStaticStr)]
pub enum Reason {
    /// The fleet allows the listener and can carry it.
    Accepted,
    /// Nothing else claims the same.
    NoConflicts,
    /// Every backend and certificate is usable.
    ResolvedRefs,
    /// An Envoy has acknowledged it.
    Programmed,
    /// No Envoy has acknowledged it yet.
    Pending,
    /// It was not sent to Envoy, for the reason of another of its conditions.
    Invalid,
    /// An Envoy rejects it.
    Rejected,
    /// No grant covers it.
    NotAllowed,
    /// The port cannot be opened, or is taken.
    PortUnavailable,
    /// The fleet's load balancer does not carry the port's protocol beside the others.
    LoadBalancerMixedProtocolNotSupported,
    /// The fleet, or its Service, does not exist.
    FleetNotFound,
    /// Something else holds the hostname.
    HostnameConflict,
    /// The port carries something else.
    ProtocolConflict,
    /// A Secret or ConfigMap holds no usable certificate.
    InvalidCertificateRef,
    /// A backend is of a kind, or at an address, that is refused.
    UnsupportedBackend,
    /// A backend's Service, or its port, does not exist.
    BackendNotFound,
    /// A Secret or ConfigMap does not exist.
    SecretNotFound,
    /// A Service's port is neither TCP nor UDP.
    UnsupportedProtocol,
    /// A Service or a listener restricts or pins traffic in a way that the fleet would not honour.
    UnsupportedSetting,
    /// The fleet's Service does not exist.
    ServiceNotFound,
    /// The fleet's Service lacks the port named http or the one named https.
    SharedPortMissing,
    /// The fleet's Service is headless or an ExternalName, or is itself served by a fleet.
    UnsupportedService,
    /// Another fleet has the same Service or the same loadBalancerClass.
    DuplicateFleet,
    /// Every Envoy of the fleet is gone.
    NoEnvoys,
    /// The fleet's load balancer has no address yet.
    AddressPending,
    /// A backend has no endpoint that takes traffic.
    NoReadyEndpoints,
    /// A certificate has expired.
    CertificateExpired,
    /// A certificate's validity has not begun.
    CertificateNotYetValid,
    /// A certificate is not for the listener's hostname.
    CertificateNameMismatch,
    /// A pathPrefix has an asterisk, which matches only an asterisk.
    LiteralAsterisk,
    /// Two pathPrefixes are spellings of one path.
    DuplicatePath,
    /// A setting needs a newer bootstrap than some Envoy started from.
    BootstrapOutdated,
    /// The fleet has so many TLS hostnames that it should set tlsShards.
    ManyTlsHosts,
    /// The Deployment of the fleet's Envoys cannot make its pods, or they do not turn ready.
    RolloutFailed,
}

/// The types of the conditions that warn. Each is present only while it is false, and none holds back Ready.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, strum::IntoStaticStr, strum::EnumString)]
pub enum Warning {
    /// Whether the fleet has an address.
    AddressAssigned,
    /// Whether clients will accept the certificate.
    CertificateValid,
    /// Whether each backend has an endpoint.
    EndpointsReady,
    /// Whether each pathPrefix matches what it seems to.
    PathsValid,
    /// Whether a fleet with many TLS hostnames has shards.
    TlsSharded,
}

impl Reason {
    /// The condition that carries this reason, if it only warns.
    pub fn warning(self) -> Option<Warning> {
        match self {
            Self::AddressPending => Some(Warning::AddressAssigned),
            Self::CertificateExpired | Self::CertificateNotYetValid | Self::CertificateNameMismatch => {
                Some(Warning::CertificateValid)
            }
            Self::NoReadyEndpoints => Some(Warning::EndpointsReady),
            Self::LiteralAsterisk | Self::DuplicatePath => Some(Warning::PathsValid),
            Self::ManyTlsHosts => Some(Warning::TlsSharded),
            _ => None,
        }
    }
}
