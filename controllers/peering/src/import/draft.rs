//! The VpcPeering that describes one Vpc's hand-made links and routes.

use std::{
    collections::{BTreeMap, BTreeSet},
    net::IpAddr,
};

use marline_api::{
    Address, Cidr, DnsLabel, Family,
    peering::{self, AllowTransit, Gateway, Peer, VpcPeering, VpcPeeringSpec},
};
use marline_kit::Key;

use super::{Import, inbound};
use crate::{
    Cluster,
    marks::{self, VpcMark},
    ovn::entries::{By, Entry, Route},
    trace::{Connection, Network, Router, Way},
};

/// What one VPC does with its link to another.
#[derive(Default)]
struct Use<'c> {
    subnets: BTreeSet<&'c str>,
    /// The destinations that it reaches through the other's gateways.
    transit: BTreeMap<Cidr, IpAddr>,
    /// The subnets of its own gateways that the other uses.
    hosting: BTreeSet<&'c str>,
    /// What the other opens on its subnets.
    arriving: Vec<&'c Connection>,
}

struct Drafter<'d> {
    cluster: &'d Cluster,
    network: &'d Network,
    absent: &'d BTreeMap<String, Key>,
    uses: BTreeMap<(&'d str, &'d str), Use<'d>>,
}

pub fn all(
    cluster: &Cluster,
    network: &Network,
    connections: &[Connection],
    absent: &BTreeMap<String, Key>,
) -> Import {
    let drafter = Drafter { cluster, network, absent, uses: uses(network, connections) };
    let mut import = Import::default();
    for router in network.routers.values() {
        match drafter.peering(router, &mut import.inexpressible) {
            Ok(peering) => import.peerings.extend(peering),
            Err(why) => import.inexpressible.push(format!("Vpc {} is left out, as {why}", router.name)),
        }
    }
    import.peerings.sort_by_key(Key::of);
    import
}

fn uses<'c>(network: &Network, connections: &'c [Connection]) -> BTreeMap<(&'c str, &'c str), Use<'c>> {
    let mut uses = BTreeMap::<_, Use<'_>>::new();
    for connection @ Connection { from, destination, way, .. } in connections {
        let (Way::Direct(to) | Way::Gateway(to, _)) = way else { continue };
        let near = uses.entry((&*from.vpc, &*to.vpc)).or_default();
        near.subnets.insert(&from.subnet);
        // Only what the sender has a route for; other targets are subnets that lie inside one.
        let mut routes = network.routers.get(&from.vpc).into_iter().flat_map(Router::routes);
        if let Way::Gateway(_, address) = way
            && routes.any(|route| route.cidr == destination.cidr)
        {
            near.transit.insert(destination.cidr, *address);
        }
        let far = uses.entry((&*to.vpc, &*from.vpc)).or_default();
        if matches!(way, Way::Direct(_)) { &mut far.subnets } else { &mut far.hosting }.insert(&to.subnet);
        far.arriving.push(connection);
    }
    uses
}

impl Drafter<'_> {
    fn peering(&self, router: &Router, notes: &mut Vec<String>) -> Result<Option<VpcPeering>, String> {
        let (title, mark) = (&router.title, marks::read::<VpcMark>(&*router.vpc));
        let (mut peers, mut gateways) = (Vec::new(), Vec::new());
        for remote in router.ports.keys() {
            let name = self.network.routers.get(remote).map(|far| &far.title).or(self.absent.get(remote));
            match name.filter(|name| name.namespace.is_some()) {
                _ if mark.links.contains_key(remote) => {}
                Some(name) if self.cluster.declaration(title, name).is_some() => {}
                Some(name) => peers.push(self.peer(router, remote, name, &mut gateways)?),
                None => notes.push(format!(
                    "the link from {title} to Vpc {remote} is left out: that Vpc is absent, or has no label marline.dev/tenant"
                )),
            }
        }
        let theirs = router.vpc.spec.static_routes.iter().filter(|entry| !mark.routes.contains(entry.hash()));
        let plain = theirs
            .filter_map(Route::read)
            .filter(|it| it.by == By::Destination && router.port_at(it.via).is_none());
        let own_routes: BTreeMap<_, _> = plain.map(|route| (route.cidr, Address(route.via))).collect();
        let declared = self.cluster.declarations(title);
        let is_declared =
            |cidr: &Cidr| declared.iter().flat_map(|it| &it.spec.routes).any(|route| route.cidr == *cidr);
        let own_routes = own_routes.into_iter().filter(|(cidr, _)| !is_declared(cidr));
        let own_routes: Vec<_> =
            own_routes.map(|(cidr, next_hop_ip)| peering::Route { cidr, next_hop_ip }).collect();
        if peers.is_empty() && (own_routes.is_empty() || title.namespace.is_none()) {
            return Ok(None);
        }

        let namespace =
            title.namespace.clone().ok_or("it has no tenant: give it the label marline.dev/tenant")?;
        peers.sort_by(|a, b| (&a.tenant_namespace, &a.vpc_name).cmp(&(&b.tenant_namespace, &b.vpc_name)));
        let spec = VpcPeeringSpec {
            peers,
            gateways,
            routes: own_routes,
            ..VpcPeeringSpec::new(parse(&title.name)?)
        };
        let suffix = if self.cluster.peerings.get(title).is_some() { "-imported" } else { "" };
        let mut peering = VpcPeering::new(&format!("{}{suffix}", title.name), spec);
        peering.metadata.namespace = Some(namespace);
        match marline_api::validate("VpcPeering", &serde_json::json!(peering.spec)) {
            Ok(()) => Ok(Some(peering)),
            Err(errors) => Err(format!(
                "its VpcPeering would be refused: {}",
                errors.iter().map(ToString::to_string).collect::<Vec<_>>().join("; ")
            )),
        }
    }

    fn peer(
        &self,
        router: &Router,
        remote: &str,
        name: &Key,
        gateways: &mut Vec<Gateway>,
    ) -> Result<Peer, String> {
        let unused = Use::default();
        let [ours, theirs] = [(&*router.name, remote), (remote, &router.name)]
            .map(|pair| self.uses.get(&pair).unwrap_or(&unused));
        // A link that carries nothing today was meant to carry everything.
        let offered = if ours.subnets.is_empty() { &ours.hosting } else { &ours.subnets };
        let is_narrow = !offered.is_empty() && offered.len() < router.switches.len();
        let allow_transit = if theirs.transit.is_empty() {
            None
        } else {
            let gateway = gateway(theirs.transit.values().copied(), gateways)?;
            Some(AllowTransit {
                gateway,
                destinations: theirs.transit.keys().copied().collect(),
                to_peers: false,
            })
        };
        let is_direct =
            [ours, theirs].iter().flat_map(|it| &it.arriving).any(|it| matches!(it.way, Way::Direct(_)));
        let transit_to: Vec<_> = ours.transit.keys().copied().collect();
        Ok(Peer {
            subnets: is_narrow.then(|| offered.iter().map(|name| parse(name)).collect()).transpose()?,
            inbound: inbound::rules(router, offered, &ours.arriving).filter(|_| is_direct),
            transit_to: Some(transit_to).filter(|all| !all.is_empty() && allow_transit.is_none()),
            allow_transit,
            ..Peer::new(parse(name.namespace.as_deref().unwrap_or_default())?, parse(&name.name)?)
        })
    }
}

/// The name of the gateway with these addresses, one of each family, which is added if it is new.
fn gateway(addresses: impl Iterator<Item = IpAddr>, gateways: &mut Vec<Gateway>) -> Result<DnsLabel, String> {
    let by_family: BTreeMap<_, _> =
        addresses.map(|address| (Family::of(address), Address(address))).collect();
    let addresses: Vec<_> = by_family.into_values().collect();
    if let Some(known) = gateways.iter().find(|gateway| gateway.addresses == addresses) {
        return Ok(known.name.clone());
    }
    let name: DnsLabel = parse(&format!("gateway-{}", gateways.len() + 1))?;
    gateways.push(Gateway { name: name.clone(), addresses, local_transit: None });
    Ok(name)
}

fn parse<T: std::str::FromStr<Err = marline_api::NameError>>(name: &str) -> Result<T, String> {
    name.parse().map_err(|error| format!("the name {error}"))
}
