//! What would work once, but not under a tool that keeps syncing.

use kube::ResourceExt;
use marline_api::peering::VpcPeering;
use marline_kit::Key;
use marline_peering::{Cluster, subnet_lists_in_use, vpc_lists_in_use};

use crate::{
    finding::{Finding, Reason},
    input::Field,
    world::{Kind, Repository},
};

const SYNC_WAVE: &str = "argocd.argoproj.io/sync-wave";

/// `cluster` is as the operator would leave it.
pub fn warnings(git: &Repository, cluster: &Cluster) -> Vec<Finding> {
    let mut warnings = Vec::new();
    for (key, _) in git.world.all(Kind::Vpc).filter(|(_, vpc)| vpc.json.get("spec").is_some()) {
        let lists = || cluster.vpcs.get(key).into_iter().flat_map(|vpc| vpc_lists_in_use(&vpc)).collect();
        warnings.extend(shared_lists(
            git,
            Kind::Vpc,
            key,
            &["vpcPeerings", "staticRoutes", "policyRoutes"],
            lists,
        ));
    }
    for (key, _) in git.world.all(Kind::Subnet) {
        let lists =
            || cluster.subnets.get(key).into_iter().flat_map(|subnet| subnet_lists_in_use(&subnet)).collect();
        warnings.extend(shared_lists(git, Kind::Subnet, key, &["allowSubnets", "acls"], lists));
    }
    let peerings: Vec<_> =
        git.world.all(Kind::VpcPeering).filter_map(|(key, _)| cluster.peerings.get(key)).collect();
    if peerings.iter().any(|peering| wave(peering) != 0) {
        warnings.extend(peerings.iter().flat_map(|peering| early_side(git, cluster, peering)));
    }
    warnings
}

fn shared_lists(
    git: &Repository,
    kind: Kind,
    key: &Key,
    lists: &[&str],
    in_use: impl Fn() -> Vec<&'static str>,
) -> Vec<Finding> {
    let id = kind.id(key.clone());
    let Some(object) = git.world.get(&id) else { return Vec::new() };
    let shared =
        lists.iter().filter(|list| object.json["spec"].get(list).is_some() && in_use().contains(list));
    let warning = |&list: &&str| {
        let (field, fix) = match list {
            "vpcPeerings" => (
                if git.clouds.contains(key) { "peers" } else { list },
                "remove it once the VpcPeerings are Established",
            ),
            "staticRoutes" => (
                if git.clouds.contains(key) { "routes" } else { list },
                "move your own routes to spec.routes of the VpcPeering, and remove it",
            ),
            _ => (list, "take the list out of Git, and add any entries of your own to the live object"),
        };
        let message =
            format!("Git sets spec.{list}, in which marline has entries that each sync would erase: {fix}");
        let location =
            object.origin.as_ref().map(|origin| origin.locate_key(&Field::from("spec").key(field)));
        Finding::warning(Reason::ListSetInGit, &message).on(&id).at(location)
    };
    shared.map(warning).collect()
}

/// Argo CD starts no later wave while this side waits, and it waits for that very wave.
fn early_side(git: &Repository, cluster: &Cluster, peering: &VpcPeering) -> Vec<Finding> {
    let id = Kind::VpcPeering.id(Key::of(peering));
    let own = Key::namespaced(&peering.namespace().unwrap_or_default(), &peering.spec.vpc_name);
    let peers = peering.spec.peers.iter().enumerate().filter(|(_, peer)| !peer.optional);
    let warnings = peers.filter_map(|(at, peer)| {
        let (other, _) =
            cluster.declaration(&Key::namespaced(&peer.tenant_namespace, &peer.vpc_name), &own)?;
        let other_id = Kind::VpcPeering.id(Key::of(&*other));
        git.world.get(&other_id).filter(|_| wave(&other) > wave(peering))?;
        let message = format!(
            "this side is in sync wave {} and {other_id} in {}, so a first sync would wait for ever: \
             put both in one wave, or make this peer optional",
            wave(peering),
            wave(&other)
        );
        let location = git.world.locate(&id, &Field::from("spec.peers").index(at).key("vpcName"));
        Some(Finding::warning(Reason::SyncWaveMismatch, &message).on(&id).at(location))
    });
    warnings.collect()
}

fn wave(peering: &VpcPeering) -> i64 {
    peering.annotations().get(SYNC_WAVE).and_then(|wave| wave.trim().parse().ok()).unwrap_or_default()
}
