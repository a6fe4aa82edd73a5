//! Follows a packet through the Vpcs and Subnets as they are written, by whomever.
//!
//! [`Network`] holds the rules that kube-ovn derives from them, `walk` applies those as OVN does, and `guest`
//! adds the routes inside the workloads. Only `advice` knows of VpcPeerings: where marline manages a path, the
//! edit that opens it is one to a declaration.

mod advice;
mod guest;
mod journal;
mod network;
mod reach;
mod walk;

use std::net::IpAddr;

use kube::ResourceExt;
use marline_api::{Family, peering::VpcPeering};
use marline_kit::Key;
use serde::Serialize;

pub(crate) use self::network::Router;
use self::{guest::Guests, walk::Walk};
pub use self::{
    network::Network,
    reach::{Answer, Author, Connection, NoSuchPlace, Place, Query, Reach, Selection, Span, Unjudged, Way},
};
pub use crate::ovn::{
    expression::Packet,
    flow::{Payload, Services},
};
use crate::{Cluster, Seed, observe::PodMeta, plan::plan_guest_routes};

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
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Trace {
    /// In order. A missing guest route does not end them, so that what lies behind it shows too.
    pub steps: Vec<Step>,
    /// Where OVN delivers the packet, if it does.
    pub arrival: Option<String>,
    /// Where it ends, if that is a gateway which passes it on to another peer.
    #[serde(rename = "passedOnTo", skip_serializing_if = "Option::is_none")]
    pub passed_on_to: Option<String>,
    /// The VpcPeerings as the fix would have them, if they alone open the way.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub edits: Vec<VpcPeering>,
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
    let start = router.subnet_at(packet.source).ok_or_else(|| {
        let cidrs: Vec<_> =
            router.switches.iter().flat_map(|it| &it.cidrs).map(ToString::to_string).collect();
        let subnets = if cidrs.is_empty() { "none".into() } else { cidrs.join(", ") };
        TraceError::NoSubnet { address: packet.source, vpc: vpc.clone(), subnets }
    })?;

    let mut trace =
        follow(cluster, &network, pods, &named, packet).ok_or_else(|| TraceError::NoVpc(vpc.clone()))?;
    if let Some(advice) =
        trace.first_drop().and_then(|_| advice::advise(cluster, &network, (router, start), packet))
    {
        let has_pod =
            trace.steps.iter().any(|step| step.layer == Layer::GuestRoute && step.outcome != Outcome::Passed)
                && !advice.edits.is_empty()
                && pods.iter().any(|pod| guest::has_address(pod, start, packet.source));
        let words = if has_pod { advice.words + "; then restart the pod" } else { advice.words };
        for step in &mut trace.steps {
            if let Outcome::Dropped { fix } = &mut step.outcome {
                fix.clone_from(&words);
            }
        }
        trace.edits = advice.edits;
    }
    Ok(trace)
}

/// The steps alone, each with the fix of its own layer.
fn follow(
    cluster: &Cluster,
    network: &Network,
    pods: &[PodMeta],
    vpc: &str,
    packet: Packet,
) -> Option<Trace> {
    let router = network.routers.get(vpc)?;
    let planned = plan_guest_routes(
        &cluster.observe_network(cluster.seeds().into_iter().chain([Seed::Vpc(vpc.into())])),
    );
    let guests = Guests { cluster, pods, book: &planned.guest_routes };
    let mut walk = Walk::of_packet(network, packet, &guests);
    let end = walk.there_and_back(router, router.subnet_at(packet.source)?).0.map(|end| end.to_string());
    let (arrival, passed_on_to) = match walk.through {
        Some((hub, switch, address)) => (Some(walk::Arrival::Gateway(hub, switch, address).to_string()), end),
        None => (end, None),
    };
    Some(Trace { steps: walk.journal.into_steps(), arrival, passed_on_to, edits: Vec::new() })
}
