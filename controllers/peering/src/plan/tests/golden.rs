//! Everything that is written for a dual-stack hub with transit. The marks in it are a stored format.

use kube::ResourceExt;
use serde_json::json;

use super::world::{World, peer};

#[test]
fn a_hub_with_transit() {
    let mut world = World::default();
    world.vpc("a/hub", &[("fw", "10.0.0.0/27,fd00::/64"), ("internal", "10.0.0.32/27")]);
    world.vpc("a/spoke", &[("apps", "10.1.0.0/27,fd00:1::/64")]);
    let spoke =
        peer("a/spoke", "subnets: [fw], allowTransit: {gateway: fw, destinations: [0.0.0.0/0, '::/0']}");
    let spec = format!(
        "peers: [{spoke}],
         gateways: [{{name: fw, addresses: [10.0.0.10, 'fd00::10'],
                      localTransit: {{subnets: [internal], destinations: [0.0.0.0/0]}}}}],
         routes: [{{cidr: 192.0.2.0/24, nextHopIP: 10.0.0.11}}]"
    );
    world
        .declare("a/hub", &spec)
        .offer("a/spoke", "a/hub", "transitTo: [203.0.113.0/24, '2001:db8::/32']")
        .settle();

    let reports = world.plan().reports.into_iter();
    let statuses: serde_json::Map<_, _> =
        reports.map(|one| (one.peering.name_any(), json!(one.status))).collect();
    insta::assert_snapshot!(
        serde_saphyr::to_string(&json!({ "network": world.network(), "statuses": statuses })).unwrap()
    );
}
