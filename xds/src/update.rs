//! Changes to one fleet, encoded as they are added and applied all at once.

use std::{collections::HashMap, sync::Arc};

use crate::{
    Site, SiteId, UpstreamProtocol,
    model::{Endpoints, Fragment, FragmentId},
    resource::{Name, Resource},
    translate::{self, Clusters, Parts},
};

/// What [`Xds::apply`](crate::Xds::apply) takes.
#[derive(Default)]
pub struct Update {
    pub(crate) fragments: Vec<(FragmentId, Option<Parts>)>,
    pub(crate) endpoints: HashMap<Name, Option<Arc<Resource>>>,
    clusters: Clusters,
}

impl Update {
    /// Adds, replaces or (with `None`) removes a fragment. Each cluster that it names needs
    /// [endpoints](Self::endpoints), from this update or an earlier one.
    pub fn fragment(&mut self, id: FragmentId, fragment: Option<&Fragment>) {
        let parts = fragment.map(|fragment| translate::fragment(&id, fragment, &mut self.clusters));
        self.fragments.push((id, parts));
    }

    /// Sets or forgets the endpoints of a cluster. It touches no fragment.
    pub fn endpoints(&mut self, cluster: &Name, endpoints: Option<(UpstreamProtocol, &Endpoints)>) {
        self.endpoints.insert(cluster.clone(), None);
        self.endpoints.insert(translate::for_websockets(cluster), None);
        for resource in
            endpoints.into_iter().flat_map(|(protocol, all)| translate::assignments(cluster, protocol, all))
        {
            self.endpoints.insert(resource.key.name.clone(), Some(resource));
        }
    }

    /// A site brings its endpoints along, and they go with its last user.
    pub(crate) fn site(&mut self, id: SiteId, site: Option<Site>) {
        let parts = site.map(|site| {
            let mut parts = translate::fragment(&id, &site.to_fragment(), &mut self.clusters);
            for cluster in &site.clusters {
                let name = Name::from(cluster.name.as_str());
                parts.resources.extend(translate::assignments(&name, cluster.protocol, &cluster.endpoints));
            }
            parts
        });
        self.fragments.push((id, parts));
    }
}
