//! Judges every version of every Vpc, Subnet and Service, as a watch of its own delivers them.

use std::{collections::HashMap, time::Duration};

use futures::StreamExt;
use kube::{
    Client, ResourceExt,
    api::DynamicObject,
    runtime::watcher::{self, Event, watcher},
};
use marline_kit::Version;
use serde_json::Value;
use tokio::sync::watch;

use super::{Breach, Findings};
use crate::suites::faults::kinds::Kind;

/// Each VPC, and how its networks begin.
const NETWORKS: [(&str, &str); 4] =
    [("hub", "10.0."), ("spoke", "10.1."), ("guest", "10.2."), ("lab", "10.3.")];

/// What a list must always mention.
const ALWAYS: [(&str, &str, &str, Breach); 14] = [
    ("Vpc hub", "staticRoutes", "192.0.2.0/24", Breach::ForeignEntryLost),
    ("Vpc hub", "policyRoutes", "192.0.2.0/24", Breach::ForeignEntryLost),
    ("Subnet hub-front", "allowSubnets", "192.0.2.0/24", Breach::ForeignEntryLost),
    ("Subnet hub-front", "acls", "192.0.2.0/24", Breach::ForeignEntryLost),
    ("Service edge/envoy", "ports", "metrics", Breach::ForeignEntryLost),
    ("Vpc hub", "vpcPeerings", "spoke", Breach::SettledEntryLost),
    ("Vpc hub", "staticRoutes", "10.1.0.0/27", Breach::SettledEntryLost),
    ("Vpc spoke", "vpcPeerings", "hub", Breach::SettledEntryLost),
    ("Vpc spoke", "staticRoutes", "10.0.0.0/27", Breach::SettledEntryLost),
    ("Subnet hub-front", "allowSubnets", "10.1.0.0/27", Breach::SettledEntryLost),
    ("Subnet spoke-apps", "allowSubnets", "10.0.0.0/27", Breach::SettledEntryLost),
    ("Service edge/envoy", "ports", "marline-tcp-5000", Breach::SettledEntryLost),
    ("Service edge/envoy", "ports", "marline-udp-5000", Breach::SettledEntryLost),
    ("Service edge/envoy", "ports", "marline-tcp-5003", Breach::SettledEntryLost),
];

/// Whether guest may be linked to the hub. A withdrawal takes time to act on, so it counts from the version at
/// which the cluster had settled after it.
#[derive(Clone, Default)]
pub struct Consent(watch::Sender<Option<Version>>);

impl Consent {
    pub fn give(&self) {
        self.0.send_replace(None);
    }

    pub fn is_gone_after(&self, version: Version) {
        self.0.send_replace(Some(version));
    }

    fn covers(&self, mut pair: [&str; 2], version: Version) -> bool {
        pair.sort_unstable();
        match pair {
            ["guest", "hub"] => self.0.borrow().is_none_or(|gone| version <= gone),
            [one, other] => one == other || pair == ["hub", "spoke"],
        }
    }
}

/// Watches until the job ends.
pub fn spawn(client: &Client, consent: &Consent, findings: &Findings) {
    for kind in Kind::shared() {
        let mut events = watcher(kind.api(client.clone(), None), watcher::Config::default()).boxed();
        let mut witness =
            Witness { kind, consent: consent.clone(), findings: findings.clone(), addresses: HashMap::new() };
        tokio::spawn(async move {
            while let Some(event) = events.next().await {
                match event {
                    Ok(Event::Apply(object) | Event::InitApply(object)) => witness.judge(&object),
                    Ok(_) => {}
                    Err(_) => tokio::time::sleep(Duration::from_millis(200)).await,
                }
            }
        });
    }
}

struct Witness {
    kind: Kind,
    consent: Consent,
    findings: Findings,
    /// The first address seen at each end of each link.
    addresses: HashMap<(String, String), Value>,
}

impl Witness {
    fn judge(&mut self, object: &DynamicObject) {
        let (title, spec) = (self.kind.title(object), &object.data["spec"]);
        let report = |breach, what: String| self.findings.add(breach, format!("{title} {what}: {spec}"));
        for (_, list, mention, breach) in ALWAYS.into_iter().filter(|rule| rule.0 == title) {
            if !spec[list].to_string().contains(mention) {
                report(breach, format!("lacks {mention} in {list}"));
            }
        }
        if self.kind.0.group != "kubeovn.io" {
            return;
        }

        let vpc = spec["vpc"].as_str().map_or_else(|| object.name_any(), Into::into);
        let links = spec["vpcPeerings"].as_array().map(Vec::as_slice).unwrap_or_default();
        let text = spec.to_string();
        for (remote, network) in NETWORKS {
            let link = links.iter().find(|link| link["remoteVpc"] == remote);
            let leads_there = link.is_some() || text.contains(network);
            if leads_there && !self.consent.covers([&vpc, remote], Version::of(&object.metadata)) {
                report(Breach::EntryWithoutConsent, format!("leads to {remote}"));
            }
            if let Some(address) = link.map(|link| &link["localConnectIP"]) {
                let first = self.addresses.entry((vpc.clone(), remote.into())).or_insert(address.clone());
                if first != address {
                    report(Breach::LinkRenumbered, format!("had {first} toward {remote}"));
                }
            }
        }
    }
}
