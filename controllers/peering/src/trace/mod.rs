//! Follows a packet through the Vpcs and Subnets as they are written, by whomever.
//!
//! [`Network`] holds the rules that kube-ovn derives from them, `walk` applies those as OVN does, and `guest`
//! adds the routes inside the workloads. Only `advice` knows of VpcPeerings: where marline manages a path, the
//! edit that opens it is one to a declaration.

mod advice;
mod expression;
mod guest;
mod journal;
mod network;
mod probes;
mod reach;
mod walk;

use std::net::IpAddr;

use kube::ResourceExt;
use marline_api::Family;
use marline_kit::Key;
use serde::Serialize;

pub(crate) use self::network::Router;
use self::{guest::Guests, journal::Journal, walk::Walk};
pub use self::{
    network::Network,
    reach::{Connection, Place, Reach, Way},
};
use crate::{Cluster, Seed, observe::PodMeta, plan};

/// The first packet of a connection.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Packet {
    /// Its sender.
    pub source: IpAddr,
    /// Its receiver.
    pub destination: IpAddr,
    /// What it carries.
    pub payload: Payload,
}

/// What a packet carries.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Payload {
    /// An ICMP echo.
    Ping,
    /// TCP to this port.
    Tcp(u16),
    /// UDP to this port.
    Udp(u16),
}

/// Something that a packet must pass.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "camelCase")]
#[allow(missing_docs, reason = "each is named as it is printed")]
pub enum Layer {
    #[strum(serialize = "guest route")]
    GuestRoute,
    #[strum(serialize = "source ACL")]
    SourceAcl,
    #[strum(serialize = "route")]
    Route,
    #[strum(serialize = "link")]
    Link,
    #[strum(serialize = "policy")]
    Policy,
    #[strum(serialize = "destination ACL")]
    DestinationAcl,
}

/// The packet's way, or its reply's.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Direction {
    /// From the source.
    There,
    /// To the source.
    Back,
}

/// What a layer does with a packet.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[serde(tag = "outcome", rename_all = "camelCase")]
pub enum Outcome {
    /// It lets it through.
    Passed,
    /// That cannot be told from the objects; the walk goes on as if it did.
    NotEvaluated,
    /// It does not.
    Dropped {
        /// The edit that opens it.
        fix: String,
    },
}

/// One layer at one place.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[allow(missing_docs, reason = "their types say it")]
pub struct Step {
    pub direction: Direction,
    pub layer: Layer,
    #[serde(flatten)]
    pub outcome: Outcome,
    /// The rule that decided.
    pub detail: String,
}

/// A packet's way and its reply's.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Trace {
    /// In order. A missing guest route does not end them, so that what lies behind it shows too.
    pub steps: Vec<Step>,
    /// Where OVN delivers the packet, if it does.
    pub arrival: Option<String>,
}

impl Trace {
    /// The first step that drops the packet or its reply.
    pub fn first_drop(&self) -> Option<&Step> {
        self.steps.iter().find(|step| matches!(step.outcome, Outcome::Dropped { .. }))
    }
}

/// Why a packet cannot be traced.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs, reason = "each message is its documentation")]
pub enum TraceError {
    #[error(
        "there is no VPC {0}: write its tenant's namespace and its name, and include its Vpc in the input"
    )]
    NoVpc(Key),
    #[error(
        "{address} lies in no subnet of {vpc}, which has {subnets}: give the address of a workload there"
    )]
    NoSubnet { address: IpAddr, vpc: Key, subnets: String },
    #[error("the two addresses are of different IP families: give two of IPv4, or two of IPv6")]
    MixedFamilies,
}

/// Traces a packet that a workload of `vpc` sends. The two ends' routes are sought among `pods`.
pub fn trace(cluster: &Cluster, pods: &[PodMeta], vpc: &Key, packet: Packet) -> Result<Trace, TraceError> {
    if Family::of(packet.source) != Family::of(packet.destination) {
        return Err(TraceError::MixedFamilies);
    }
    let network = Network::of(cluster);
    let named = cluster.vpc(vpc).map_or_else(|| vpc.to_string(), |found| found.name_any());
    let router = network.routers.get(&named).ok_or_else(|| TraceError::NoVpc(vpc.clone()))?;
    let start = router.switch_at(packet.source).ok_or_else(|| {
        let cidrs: Vec<_> =
            router.switches.iter().flat_map(|it| &it.cidrs).map(ToString::to_string).collect();
        let subnets = if cidrs.is_empty() { "none".into() } else { cidrs.join(", ") };
        TraceError::NoSubnet { address: packet.source, vpc: vpc.clone(), subnets }
    })?;

    let planned = plan(&cluster.observe_network(cluster.seeds().into_iter().chain([Seed::Vpc(named)])));
    let guests = Guests { cluster, pods, book: &planned.guest_routes };
    let mut walk = Walk::new(&network, packet, Journal::kept(), Some(&guests));
    let arrival = walk.there_and_back(router, start).0.map(|arrival| arrival.to_string());
    let mut steps = walk.journal.into_steps();

    let advice = advice::edit(cluster, &network, &planned.reports, (router, start), packet.destination);
    for step in &mut steps {
        if let (Outcome::Dropped { fix }, Some(advice)) = (&mut step.outcome, &advice) {
            fix.clone_from(advice);
        }
    }
    Ok(Trace { steps, arrival })
}
