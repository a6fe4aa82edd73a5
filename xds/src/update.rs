//! Changes to one fleet, encoded as they are added and applied all at once.

use std::{collections::HashMap, sync::Arc};

use crate::{
    FleetId, Site, SiteId, UpstreamProtocol, Xds,
    config::Config,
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
    base: Option<(Xds, FleetId)>,
}

impl Update {
    /// An update that holds no copy of what the fleet has already. No other may be applied to the fleet before it.
    pub fn of(xds: &Xds, fleet: FleetId) -> Self {
        Self { base: Some((xds.clone(), fleet)), ..Self::default() }
    }

    /// Adds, replaces or (with `None`) removes a fragment. Each cluster that it names needs
    /// [endpoints](Self::endpoints), from this update or an earlier one.
    pub fn fragment(&mut self, id: FragmentId, fragment: Option<&Fragment>) {
        let mut parts = fragment.map(|fragment| translate::fragment(&id, fragment, &mut self.clusters));
        if let Some(parts) = &mut parts {
            self.with_base(|config| config.lend(&id, parts));
            parts.resources.iter().for_each(|it| self.clusters.swap(it));
        }
        self.fragments.push((id, parts));
    }

    /// Sets or forgets the endpoints of a cluster. It touches no fragment.
    pub fn endpoints(&mut self, cluster: &Name, endpoints: Option<(UpstreamProtocol, &Endpoints)>) {
        let new = endpoints.map(|(protocol, all)| translate::assignments(cluster, protocol, all));
        for name in [cluster.clone(), translate::for_websockets(cluster)] {
            let new = new.iter().flatten().find(|it| it.key.name == name);
            if self.with_base(|config| config.endpoints(&name) == new) == Some(true) {
                self.endpoints.remove(&name);
            } else {
                self.endpoints.insert(name, new.cloned());
            }
        }
    }

    fn with_base<T>(&self, look: impl FnOnce(&Config) -> T) -> Option<T> {
        self.base.as_ref().map(|(xds, fleet)| xds.config(fleet, look))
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
