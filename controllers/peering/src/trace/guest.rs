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
    observe::PodMeta,
    ovn::attachment::{self, Annotations},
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
        let provider = &switch.subnet.spec.provider;
        if attachment::is_primary(provider) {
            return journal.pass(LAYER, || {
                format!("{} is its pods' first network, with their default route", switch.title)
            });
        }
        let pod = self.pods.iter().find(|pod| attachment::has_address(pod.annotations(), provider, sender));
        let workload = pod.map_or_else(|| router.title.clone(), Key::of);
        let page =
            self.book.page(provider, &workload, pod.map_or(&Annotations::new(), ResourceExt::annotations));
        let namespace =
            workload.namespace.as_ref().and_then(|name| self.cluster.namespaces.get(&Key::cluster(name)));
        let inherited = namespace.and_then(|namespace| routes_in(namespace.annotations(), provider).ok());
        let given =
            page.filter(|page| page.settings.pods).map(|page| page.routes(&inherited.unwrap_or_default()));

        let (who, table) = match (pod, &given) {
            (Some(pod), _) if attachment::is_default_route(pod.annotations(), provider) => {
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
                    } else if page.is_some_and(|page| page.lacks_a_way_out(&[])) {
                        format!("set guestRoutes.defaultRoute for {}, or name the destination in transitTo", router.title)
                    } else {
                        let via = switch.gateway(sender).map(|via| via.to_string()).unwrap_or_default();
                        let cidr = router.routes.iter().map(|route| route.cidr).find(|cidr| cidr.contains(to));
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

fn best(routes: &[GuestRoute], to: IpAddr) -> Option<(Cidr, IpAddr)> {
    let usable =
        routes.iter().filter_map(|route| Some((route.destination()?, route.gw.as_ref()?.parse().ok()?)));
    usable.filter(|(cidr, _)| cidr.contains(to)).max_by_key(|(cidr, _)| cidr.net().prefix_len())
}
