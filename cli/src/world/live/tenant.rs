//! What can be read with rights in only some namespaces.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};
use futures::{StreamExt, TryStreamExt, stream};
use kube::Client;
use marline_api::DnsLabel;
use marline_kit::Key;

use super::{AT_ONCE, Reply, get, list};
use crate::{
    finding::{Finding, Reason},
    world::{Kind, World},
};

const MOST_NAMED: usize = 5;

/// Adds what it may of the unlisted kinds, and says what is still missing.
pub async fn read(client: &Client, world: &mut World, git: &World, own: &str) -> Result<Finding> {
    let of_git = git.ids().filter_map(|id| id.key.namespace);
    let namespaces: BTreeSet<_> =
        of_git.chain([own.into()]).filter(|it| it.parse::<DnsLabel>().is_ok()).collect();
    let kinds: Vec<_> =
        world.unlisted.keys().copied().filter(|it| it.is_namespaced() || *it == Kind::Namespace).collect();
    let parts = kinds.iter().flat_map(|&kind| namespaces.iter().map(move |namespace| (kind, namespace)));
    let replies = stream::iter(parts).map(|(kind, namespace)| async move {
        let found = if kind == Kind::Namespace {
            get(client, &kind.id(Key::cluster(namespace))).await?.found().map(|it| vec![it])
        } else {
            list(client, kind, Some(namespace)).await?.found()
        };
        anyhow::Ok(found.map(|items| (kind, namespace, items)))
    });
    let mut seen = BTreeSet::new();
    for (kind, namespace, items) in
        replies.buffered(AT_ONCE).try_collect::<Vec<_>>().await?.into_iter().flatten()
    {
        for item in items {
            world.put(kind, item);
        }
        world.unlisted.entry(kind).or_default().insert(namespace.clone());
        seen.insert(&**namespace);
    }
    let is_blind = |kind| world.unlisted.get(&kind).is_some_and(BTreeSet::is_empty);
    ensure!(
        !([Kind::ListenerSet, Kind::Service].into_iter().all(is_blind)),
        "--live needs the right to list listenersets or services, at least in namespace {own}: \
         name your namespace with -n, ask for that right, or leave out --live"
    );

    let plurals = |is_partial: bool| {
        let kinds = world.unlisted.iter().filter(|(_, seen)| seen.is_empty() != is_partial);
        let plurals: BTreeSet<_> = kinds.map(|(kind, _)| &*kind.resource().plural).collect();
        Some(Vec::from_iter(plurals).join(", ")).filter(|it| !it.is_empty())
    };
    let places = match seen.len() {
        ..=MOST_NAMED => Vec::from_iter(seen).join(", "),
        count => format!("{count} namespaces"),
    };
    let parts = [
        plurals(false).map(|it| format!("you may not list {it}")),
        plurals(true).map(|it| format!("{it} were read only in {places}")),
    ];
    let parts: Vec<_> = parts.into_iter().flatten().collect();
    let message =
        format!("{}, so the rest of the cluster's are left out: ask for that right", parts.join("; "));
    Ok(Finding::not_evaluated(Reason::Forbidden, &message))
}

impl<T> Reply<T> {
    fn found(self) -> Option<T> {
        if let Self::Found(found) = self { Some(found) } else { None }
    }
}
