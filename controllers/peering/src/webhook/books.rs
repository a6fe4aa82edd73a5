//! The routes of each network that a pod has asked for, kept until the network changes.

use std::{collections::BTreeSet, sync::Arc};

use crate::{
    Cluster, Seed,
    controller::aside,
    observe::{indexes, until_whole},
    plan::{guests::RouteBook, plan_guest_routes},
};

#[derive(Default)]
pub struct Books {
    revision: u64,
    /// The networks that `book` knows of, whether or not it has a page for them.
    known: BTreeSet<String>,
    book: Arc<RouteBook>,
}

impl Books {
    /// A book with the pages of these networks. Only the first pod after a change waits for a plan.
    pub async fn covering(&mut self, cluster: &Cluster, mut networks: Vec<String>) -> Arc<RouteBook> {
        let revision = cluster.revision();
        if revision != self.revision {
            *self = Self { revision, ..Self::default() };
        }
        networks.retain(|it| !self.known.contains(it) && cluster.subnets.count(&indexes::BY_NETWORK, it) > 0);
        if !networks.is_empty() {
            let (cluster, asked) = (cluster.clone(), networks.clone());
            let pages = aside(move || plan(&cluster, &asked)).await;
            Arc::make_mut(&mut self.book).take_from(pages, &networks);
            self.known.extend(networks);
        }
        self.book.clone()
    }
}

pub fn plan(cluster: &Cluster, networks: &[String]) -> RouteBook {
    let seeds = networks.iter().cloned().map(Seed::Network).collect();
    until_whole(seeds, |seeds| cluster.observe_network(seeds.iter().cloned()), plan_guest_routes).guest_routes
}
