//! The route inside the sender: that of the pod with its address, or else the one that a new pod would get.

use std::net::IpAddr;

use kube::ResourceExt;
use marline_api::Cidr;
use marline_kit::Key;

use super::{
    Layer,
    journal::Journal,
    network::{Router, Switch},
};
use crate::{
    Cluster,
    observe::{PodMeta, indexes::attachments},
    ovn::attachment::{self, DefaultRoute},
    plan::guests::{GuestRoute, RouteBook, routes_in},
};

const LAYER: Layer = Layer::GuestRoute;

pub struct Guests<'g> {
    pub cluster: &'g Cluster,
    pub pods: &'g [PodMeta],
    pub book: &'g RouteBook,
}

impl Guests<'_> {
    pub fn route(
        &self,
        journal: &mut Journal,
        (router, switch): (&Router, &Switch),
        sender: IpAddr,
        to: IpAddr,
    ) {
        let pod = self.pods.iter().find(|pod| has_address(pod, switch, sender));
        let networks = attachment::networks_of(&switch.subnet);
        let interface =
            pod.and_then(|pod| attachments(pod).into_iter().find(|it| networks.contains(&it.network)));
        let provider = interface.as_ref().map_or(&switch.subnet.spec.provider, |it| &it.provider);
        if interface.is_none() && attachment::is_primary(provider) {
            return journal.pass(LAYER, || {
                format!("{} is its pods' first network, with their default route", switch.title)
            });
        }
        // Of a pod that is not known, only the routes that the declarations call for are judged.
        let default_route = interface.as_ref().map_or(DefaultRoute::Nowhere, |it| it.default_route);
        let workload = pod.map_or_else(|| router.title.clone(), Key::of);
        let page = self.book.page(&switch.subnet.name_any(), workload.namespace.as_ref());
        let namespace =
            workload.namespace.as_ref().and_then(|name| self.cluster.namespaces.get(&Key::cluster(name)));
        let inherited = namespace.and_then(|namespace| routes_in(namespace.annotations(), provider).ok());
        let given = page
            .filter(|page| page.settings.pods)
            .map(|page| page.routes(default_route, &inherited.unwrap_or_default()));

        let (who, table) = match (pod, &given) {
            (Some(_), _) if default_route == DefaultRoute::Here => {
                return journal.pass(LAYER, || format!("pod {workload} has its default route here"));
            }
            (Some(pod), _) => {
                (format!("pod {workload}"), routes_in(pod.annotations(), provider).unwrap_or_default())
            }
            (None, Some(given)) => (format!("a new pod on {}", switch.title), given.clone()),
            (None, None) => {
                let gateway = switch.gateway(sender).map(|via| format!(" via {via}")).unwrap_or_default();
                return journal.doubt(LAYER, || {
                    format!("no pod is known to have {sender}, which needs a route to {to}{gateway}")
                });
            }
        };
        match best(&table, to) {
            Some((cidr, via)) if Some(via) == switch.gateway(sender) => {
                journal.pass(LAYER, || format!("{who} routes {cidr} via {via}"));
            }
            Some((cidr, via)) => {
                journal.doubt(LAYER, || format!("{who} routes {cidr} via {via}, which is not the router"));
            }
            None => {
                journal.stop::<()>(LAYER, || {
                    let fix = if given.is_some_and(|given| best(&given, to).is_some()) {
                        format!("restart {who}: a new one is given that route")
                    } else if let Some(fix) = page.and_then(|page| page.way_out(default_route, &[])) {
                        format!("for {}, {fix}", router.title)
                    } else {
                        let via = switch.gateway(sender).map(|via| via.to_string()).unwrap_or_default();
                        let cidr = router.table("").and_then(|table| Some(table.by_destination.at(to).next()?.0));
                        let cidr = cidr.or_else(|| router.switch_at(to)?.cidr_at(to)).unwrap_or(Cidr::around(to.into()));
                        let key = attachment::routes_key(provider);
                        format!(r#"add {{"dst": "{cidr}", "gw": "{via}"}} to the workload's annotation {key}, and restart it"#)
                    };
                    [format!("{who} has no route to {to}"), fix]
                });
            }
        }
    }
}

/// Whether a pod has this address on a subnet.
pub fn has_address(pod: &PodMeta, switch: &Switch, address: IpAddr) -> bool {
    let networks = attachment::networks_of(&switch.subnet);
    let interfaces =
        attachments(pod).into_iter().filter(|it| networks.contains(&it.network)).map(|it| it.provider);
    let own = Some(switch.subnet.spec.provider.clone()).filter(|provider| !attachment::is_primary(provider));
    interfaces
        .chain(own)
        .any(|provider| attachment::addresses(pod.annotations(), &provider).any(|it| it == address))
}

fn best(routes: &[GuestRoute], to: IpAddr) -> Option<(Cidr, IpAddr)> {
    let usable =
        routes.iter().filter_map(|route| Some((route.destination()?, route.gw.as_ref()?.parse().ok()?)));
    usable.filter(|(cidr, _)| cidr.contains(to)).max_by_key(|(cidr, _)| cidr.net().prefix_len())
}
