//! What tenants and administrators keep changing. Each knob has two positions.

use std::collections::BTreeSet;

use anyhow::Result;
use serde_json::json;

use super::dice::Dice;
use crate::{
    rig::gateway::VERSION,
    traffic::{Authority, Backend, Leaf},
};

/// The knobs that are on.
pub type Setting = BTreeSet<Knob>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Knob {
    /// The VPC guest consents to a link with the hub.
    Link,
    /// Which subnet the hub offers it.
    Offer,
    /// The spoke has a second subnet.
    Subnet,
    /// Which of lab and spoke declares the other. They never both do.
    Suitor,
    /// Someone else's route is on the hub.
    Route,
    /// A tenant has an HTTPS and a TCP listener.
    Site,
    /// A LoadBalancer Service has the fleet's class.
    Balancer,
    /// Two namespaces want one hostname.
    Rivals,
    /// A tenant has a Gateway on the fleet, with a TCPRoute.
    Gateway,
    /// Which backends the shop's HTTPRoute has, and their weights.
    Weights,
    /// A ReferenceGrant lets the shop's TCPRoute reach another tenant's Service.
    Grant,
    /// Which pod is behind the shop.
    Backend,
    /// Which certificate the shop has.
    Certificate,
    /// The policy's selector chooses the namespace payments.
    Critical,
    /// A NetworkPolicy leads from a priority namespace to ledger.
    Follow,
    /// The cache's rule chooses a Secret.
    Tracked,
    /// Some pods have CiliumEndpoints.
    Pods,
}

/// How a knob is turned. Pairs of manifests are for off and on.
pub enum Turn {
    /// These objects exist while it is on.
    Exist(Vec<String>),
    /// One object is edited.
    Edit([String; 2]),
    /// One object is deleted, and then the other created.
    Swap([String; 2]),
    /// An entry of the hub's `staticRoutes`, which marline writes too.
    Route(serde_json::Value),
}

/// What the manifests refer to.
pub struct Props {
    pub authority: Authority,
    pub leaves: [Leaf; 2],
    pub pods: [Backend; 2],
}

impl Props {
    pub async fn new() -> Result<Self> {
        let authority = Authority::new("tenants")?;
        let leaves = [authority.issue(&["shop.test"])?, authority.issue(&["shop.test"])?];
        Ok(Self { authority, leaves, pods: [Backend::start("shop").await?, Backend::start("shop").await?] })
    }
}

impl Knob {
    #[rustfmt::skip]
    pub const ALL: [Self; 17] = [
        Self::Link, Self::Offer, Self::Subnet, Self::Suitor, Self::Route, Self::Site, Self::Balancer,
        Self::Rivals, Self::Gateway, Self::Weights, Self::Grant, Self::Backend, Self::Certificate, Self::Critical,
        Self::Follow, Self::Tracked, Self::Pods,
    ];

    /// A random setting and its opposite, between which every knob turns.
    pub fn opposites(dice: &mut Dice) -> [Setting; 2] {
        Self::ALL.into_iter().partition(|_| dice.roll(2) == 0).into()
    }

    pub fn turn(self, props: &Props) -> Turn {
        match self {
            Self::Link => Turn::Exist(vec![peering("visitor/guest", "guest", "acme/hub", "")]),
            Self::Offer => Turn::Edit(["hub-front", "hub-back"].map(|subnet| {
                peering("acme/hub-guest", "hub", "visitor/guest", &format!("subnets: [{subnet}]"))
            })),
            Self::Subnet => {
                let spec = "vpc: spoke, cidrBlock: 10.1.1.0/27, provider: spoke-data.acme.ovn, private: true";
                Turn::Exist(vec![object("kubeovn.io/v1 Subnet", "spoke-data", &format!("spec: {{{spec}}}"))])
            }
            Self::Suitor => Turn::Swap([
                peering("acme/spoke-lab", "spoke", "visitor/lab", ""),
                peering("visitor/lab", "lab", "acme/spoke", ""),
            ]),
            Self::Route => Turn::Route(json!({"cidr": "198.51.100.0/24", "nextHopIP": "10.0.0.9"})),
            Self::Site => Turn::Exist(site("blog", 5001, props)),
            Self::Balancer => Turn::Exist(vec![balancer("game", 5100)]),
            Self::Rivals => {
                let listener = "{name: web, protocol: HTTP, hostname: wanted.test, \
                                routes: [{backends: [{name: blog, port: 80}]}]}";
                Turn::Exist(["visitor/rival", "ledger/rival"].map(|name| set(name, listener)).into())
            }
            Self::Gateway => Turn::Exist(gateway("blog", 5004)),
            Self::Weights => Turn::Edit(
                ["{name: shop, port: 80}", "{name: shop, port: 80, weight: 3}, {name: game, port: 80}"]
                    .map(|backends| http_route("acme/shop", "/", backends)),
            ),
            Self::Grant => {
                let from = "{group: gateway.networking.k8s.io, kind: TCPRoute, namespace: acme}";
                let spec = format!("spec: {{from: [{from}], to: [{{group: '', kind: Service}}]}}");
                Turn::Exist(vec![object(&format!("{VERSION} ReferenceGrant"), "visitor/acme", &spec)])
            }
            Self::Backend => Turn::Edit(
                props.pods.each_ref().map(|pod| Backend::slice("acme", "shop", &[pod]).to_string()),
            ),
            Self::Certificate => {
                Turn::Edit(props.leaves.each_ref().map(|leaf| leaf.secret("acme", "tls").to_string()))
            }
            Self::Critical => Turn::Edit(
                ["batch", "critical"].map(|tier| labelled("Namespace", "name: payments", "tier", tier)),
            ),
            Self::Follow => {
                let peer = "{namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: ledger}}}";
                let spec = format!("spec: {{podSelector: {{}}, egress: [{{to: [{peer}]}}]}}");
                Turn::Exist(vec![object("networking.k8s.io/v1 NetworkPolicy", "acme/ledger", &spec)])
            }
            Self::Tracked => Turn::Edit(
                ["other", "billing"]
                    .map(|app| labelled("Secret", "namespace: ledger, name: key", "app", app)),
            ),
            Self::Pods => Turn::Exist(["acme/api", "visitor/job", "ledger/db"].map(endpoint).into()),
        }
    }

    /// A part of the settled state, and what it mentions exactly while this is on.
    pub fn evidence(self) -> Option<(&'static str, &'static str)> {
        Some(match self {
            Self::Link => ("Vpc hub", "10.2.0.0/27"),
            Self::Subnet => ("Vpc hub", "10.1.1.0/27"),
            Self::Route => ("Vpc hub", "198.51.100.0/24"),
            Self::Site => ("Envoy port 5001", "shop"),
            Self::Balancer => ("Service edge/envoy", "marline-tcp-5100"),
            Self::Rivals => ("the rivals", "HostnameConflict"),
            Self::Gateway => ("Envoy port 5004", "shop"),
            Self::Grant => ("Envoy port 5005", "shop"),
            Self::Certificate => ("the shop's certificate", "1"),
            Self::Critical => ("Namespace payments", "ces-namespace"),
            Self::Follow => ("Namespace ledger", "ces-namespace"),
            Self::Tracked => ("Secret ledger/key", "tracked-by"),
            Self::Offer | Self::Suitor | Self::Weights | Self::Backend | Self::Pods => return None,
        })
    }
}

/// Objects whose names are never used again, so that whatever is kept by name would pile up.
pub fn passers_by(number: usize, props: &Props) -> Vec<String> {
    let (name, key) = (format!("passer-{number}"), format!("visitor/passer-{number}"));
    let mut objects = site(&name, 5200, props);
    objects.extend([balancer(&name, 5201), endpoint(&key), peering(&key, "lab", &key, "")]);
    objects.extend(gateway(&name, 5202));
    objects.push(http_route(&key, &format!("/{name}"), "{name: blog, port: 80}"));
    objects
}

fn gateway(name: &str, port: u16) -> Vec<String> {
    let listeners = format!(
        "spec: {{gatewayClassName: shared, listeners: [{{name: raw, protocol: TCP, port: {port}}}]}}"
    );
    let rules = format!(
        "spec: {{parentRefs: [{{name: {name}}}], rules: [{{backendRefs: [{{name: blog, port: 7}}]}}]}}"
    );
    [("Gateway", listeners), ("TCPRoute", rules)]
        .map(|(kind, spec)| object(&format!("{VERSION} {kind}"), &format!("visitor/{name}"), &spec))
        .into()
}

/// On the shop's Gateway.
fn http_route(key: &str, prefix: &str, backends: &str) -> String {
    let rule = format!("{{matches: [{{path: {{value: {prefix}}}}}], backendRefs: [{backends}]}}");
    let spec = format!("spec: {{parentRefs: [{{namespace: acme, name: shop}}], rules: [{rule}]}}");
    object(&format!("{VERSION} HTTPRoute"), key, &spec)
}

fn site(name: &str, port: u16, props: &Props) -> Vec<String> {
    let listeners = format!(
        "{{name: web, protocol: HTTPS, hostname: {name}.test, tls: {{secretName: {name}}}, \
           routes: [{{backends: [{{name: blog, port: 80}}]}}]}}, \
         {{name: raw, protocol: TCP, port: {port}, backends: [{{name: blog, port: 7}}]}}"
    );
    vec![set(&format!("visitor/{name}"), &listeners), props.leaves[0].secret("visitor", name).to_string()]
}

fn set(key: &str, listeners: &str) -> String {
    let spec = format!("spec: {{fleet: {{namespace: edge, name: envoy}}, listeners: [{listeners}]}}");
    object("marline.dev/v1alpha1 ListenerSet", key, &spec)
}

fn balancer(name: &str, port: u16) -> String {
    let class = "type: LoadBalancer, loadBalancerClass: marline.dev/public";
    object("v1 Service", &format!("visitor/{name}"), &format!("spec: {{{class}, ports: [{{port: {port}}}]}}"))
}

fn peering(key: &str, vpc: &str, peer: &str, terms: &str) -> String {
    let peer = format!("{{tenantNamespace: {}, {terms}}}", peer.replace('/', ", vpcName: "));
    object("marline.dev/v1alpha1 VpcPeering", key, &format!("spec: {{vpcName: {vpc}, peers: [{peer}]}}"))
}

fn endpoint(key: &str) -> String {
    let status = crate::rig::cilium::Endpoint::new("", "", 1000).status;
    object("cilium.io/v2 CiliumEndpoint", key, &format!("status: {status}"))
}

fn labelled(kind: &str, names: &str, label: &str, value: &str) -> String {
    format!("apiVersion: v1\nkind: {kind}\nmetadata: {{{names}, labels: {{{label}: {value}}}}}\n")
}

fn object(version_and_kind: &str, key: &str, body: &str) -> String {
    let names = match key.split_once('/') {
        Some((namespace, name)) => format!("namespace: {namespace}, name: {name}"),
        None => format!("name: {key}"),
    };
    format!("apiVersion: {}\nmetadata: {{{names}}}\n{body}\n", version_and_kind.replace(' ', "\nkind: "))
}
