//! What marline has done to a cluster, read from the objects without any code of the commands.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};
use serde_json::Value;

use super::{get, items, name, text};
use crate::rig::Cluster;

/// A section of a plan, an object, and what a line about it must mention.
pub type Effect = (&'static str, String, Vec<String>);

pub async fn read(cluster: &Cluster) -> Result<BTreeSet<Effect>> {
    let mut effects = BTreeSet::new();
    for object in get(cluster, "vpcs,subnets,services,listenersets,namespaces,secrets,configmaps").await? {
        let mut add = |section, words: &[&Value]| {
            let word = |value: &&Value| value.as_str().map_or_else(|| value.to_string(), String::from);
            effects.insert((section, name(&object), words.iter().map(word).collect()));
        };
        let (spec, status) = (&object["spec"], &object["status"]);
        for it in items(&spec["vpcPeerings"]) {
            add("links", &[&it["localConnectIP"]]);
        }
        for it in items(&spec["staticRoutes"]) {
            add("routes", &[&it["cidr"], &it["nextHopIP"]]);
        }
        for it in items(&spec["allowSubnets"]) {
            add("rules", &[it]);
        }
        for rule in [&spec["policyRoutes"], &spec["acls"]].into_iter().flat_map(items) {
            add("rules", &[&rule["priority"], &rule["action"], &rule["match"]]);
        }
        for port in items(&spec["ports"]).iter().filter(|it| text(&it["name"]).starts_with("marline-")) {
            add("ports", &[&format!("{}/{}", port["port"], text(&port["protocol"])).into()]);
        }
        for listener in items(&status["listeners"])
            .iter()
            .filter(|it| is(it, "Accepted", "True") && is(it, "Conflicted", "False"))
        {
            add("listeners", &[&listener["name"], &listener["protocol"], &listener["port"]]);
        }
        if is(status, "marline.dev/Served", "True") {
            add("listeners", &items(&spec["ports"]).iter().map(|it| &it["port"]).collect::<Vec<_>>());
        }
        for (key, value) in object["metadata"]["annotations"].as_object().into_iter().flatten() {
            match text(value).split_once(':') {
                _ if key == "cilium.io/ces-namespace" && value == "priority" => add("priorities", &[]),
                Some((_, label)) if key.starts_with("cache.marline.dev/") => add("labels", &[&label.into()]),
                _ => {}
            }
        }
    }
    Ok(effects)
}

fn is(status: &Value, type_: &str, wanted: &str) -> bool {
    items(&status["conditions"]).iter().any(|it| it["type"] == type_ && it["status"] == wanted)
}

/// Fails unless a plan lists what came to differ, and nothing else. Who reaches whom is OVN's to confirm.
pub fn ensure_planned(plan: &Value, before: &BTreeSet<Effect>, after: &BTreeSet<Effect>) -> Result<()> {
    let compared = compare(plan, before, after)?;
    ensure!(compared > 10, "only {compared} changes were compared");
    Ok(())
}

/// The same, for a commit that may change little. Returns how many changes there were.
pub fn compare(plan: &Value, before: &BTreeSet<Effect>, after: &BTreeSet<Effect>) -> Result<usize> {
    // None of these is something that the operator writes.
    let mut unmatched: Vec<_> = items(&plan["changes"])
        .iter()
        .filter(|it| !["reach", "claims", "fleets"].contains(&text(&it["section"])))
        .collect();
    let added = after.difference(before).map(|effect| ("added", effect));
    let mut made: Vec<_> = added.chain(before.difference(after).map(|effect| ("removed", effect))).collect();
    // The most specific first, so that a bare CIDR does not take a rule that mentions it.
    made.sort_by_key(|(_, (_, _, words))| std::cmp::Reverse(words.concat().len()));
    for (change, (section, object, words)) in &made {
        let at = unmatched.iter().position(|it| {
            (&it["change"], &it["section"]) == (&(*change).into(), &(*section).into())
                && name(&it["object"]) == *object
                && words.iter().all(|word| text(&it["detail"]).contains(word))
        });
        let Some(at) = at else { anyhow::bail!("not in the plan: {change} {section} {object} {words:?}") };
        unmatched.remove(at);
    }
    ensure!(unmatched.is_empty(), "planned, and not done: {unmatched:#?}");
    Ok(made.len())
}
