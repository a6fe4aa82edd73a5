//! What the planner has put out so far.

use std::{collections::BTreeMap, sync::Arc};

use marline_kit::Key;
use marline_xds::{
    UpstreamProtocol,
    model::{Action, Content, Endpoints, Filter, FilterChain, Fragment, FragmentId},
};

use crate::{Output, Updates};

#[derive(Default)]
pub struct Served {
    pub fragments: BTreeMap<FragmentId, Fragment>,
    pub endpoints: BTreeMap<Arc<str>, Endpoints>,
    /// The same two, for a scene with several fleets.
    pub by_fleet: BTreeMap<(Key, FragmentId), Fragment>,
    pub endpoints_by_fleet: BTreeMap<(Key, Arc<str>), Endpoints>,
    /// The names of the pieces of the last round.
    pub touched: Vec<String>,
    pub updates: Option<Updates>,
}

impl Output for Served {
    fn fragment(&mut self, fleet: &Key, id: &FragmentId, fragment: Option<&Fragment>) {
        self.by_fleet.remove(&(fleet.clone(), id.clone()));
        self.by_fleet.extend(fragment.map(|it| ((fleet.clone(), id.clone()), it.clone())));
        self.fragments.remove(id);
        self.fragments.extend(fragment.map(|it| (id.clone(), it.clone())));
        self.touched.push(id.to_string());
        self.updates.iter_mut().for_each(|it| it.fragment(fleet, id, fragment));
    }

    fn endpoints(
        &mut self,
        fleet: &Key,
        cluster: &Arc<str>,
        endpoints: Option<(UpstreamProtocol, &Endpoints)>,
    ) {
        self.endpoints_by_fleet.remove(&(fleet.clone(), cluster.clone()));
        self.endpoints_by_fleet
            .extend(endpoints.map(|(_, it)| ((fleet.clone(), cluster.clone()), it.clone())));
        self.endpoints.remove(cluster);
        self.endpoints.extend(endpoints.map(|(_, it)| (cluster.clone(), it.clone())));
        self.touched.push(format!("endpoints of {cluster}"));
        self.updates.iter_mut().for_each(|it| it.endpoints(fleet, cluster, endpoints));
    }
}

impl Served {
    pub fn content(&self, fragment: &str) -> &Content {
        &self.fragments[fragment].listeners[0].content
    }

    /// Those of the clusters of a stream, or of a plain host's first route.
    pub fn protocols(&self, fragment: &str) -> Vec<UpstreamProtocol> {
        match self.content(fragment) {
            Content::UdpProxy(proxy)
            | Content::FilterChain(FilterChain { filter: Filter::TcpProxy(proxy), .. }) => {
                vec![proxy.cluster.protocol]
            }
            Content::VirtualHost(host) => {
                let Action::Forward(forward) = &host.routes[0].branches[0].action else { panic!() };
                forward.clusters.iter().map(|(it, _)| it.protocol).collect()
            }
            other => panic!("{other:?}"),
        }
    }
}
