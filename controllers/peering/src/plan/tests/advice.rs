//! `reach` and `trace` on random topologies: they agree, and what `trace` advises works.

use std::net::IpAddr;

use kube::ResourceExt;
use proptest::{prelude::*, sample::select};

use super::{
    random::{self, VPCS},
    world::{World, key},
};
use crate::trace::{self, Network, Packet, Payload, Query, Services, Span};

const PAYLOADS: &[Payload] = &[
    Payload::Ping,
    Payload::Tcp(80),
    Payload::Tcp(5999),
    Payload::Tcp(6000),
    Payload::Udp(53),
    Payload::Sctp(9),
];

fn host(vpc: usize, subnet: u8) -> IpAddr {
    [10, u8::try_from(vpc).unwrap(), subnet, 20].into()
}

fn built(changes: &[random::Change]) -> World {
    let mut world = random::world();
    for change in changes {
        change.make(&mut world);
        world.settle();
    }
    world
}

/// The messages of what keeps any VpcPeering from being Ready.
fn errors(world: &World) -> Vec<String> {
    let findings = world.plan().reports.into_iter().flat_map(|report| report.findings);
    findings.filter(|finding| finding.holds_back).map(|finding| finding.verdict.message).collect()
}

proptest! {
    #![proptest_config(random::config(40))]

    #[test]
    fn reach_lists_exactly_the_packets_that_arrive(changes in random::changes(), is_bare: bool) {
        let world = built(&changes);
        let world = if is_bare { world.without_acls() } else { world };
        let network = Network::of(&world.cluster);
        let answer = network.answer(&Query { from: None, except_from: Vec::new(), to: None, services: Services::all() });
        prop_assert!(answer.unjudged.is_empty());
        let has = |span: &Span, address| span.cidr.contains(address) && !span.except.iter().any(|it| it.contains(address));
        for (a, b) in (0..2 * VPCS).flat_map(|a| (0..2 * VPCS).map(move |b| (a, b))).filter(|(a, b)| a != b) {
            for &payload in PAYLOADS {
                let [source, destination] = [a, b].map(|it| host(it / 2, u8::from(it % 2 == 1)));
                let listed = answer.connections.iter().find_map(|it| {
                    let is_it = has(&it.source, source) && has(&it.destination, destination) && it.services.0.contains(payload.number());
                    Some((format!("subnet {}", it.way.subnet().filter(|_| is_it)?.title), it.is_answered))
                });
                let fate = network.fate(&format!("v{}", a / 2), Packet { source, destination, payload });
                prop_assert_eq!(listed, fate.filter(|(place, _)| place.starts_with("subnet")), "{} to {} {:?}", source, destination, payload);
            }
        }
    }

    #[test]
    fn every_edit_that_trace_advises_makes_it_pass(changes in random::changes(), from in 0..VPCS, to in 0..=VPCS, payload in select(PAYLOADS)) {
        let mut world = built(&changes);
        let destination = if to == VPCS { [203, 0, 113, 9].into() } else { host(to, u8::from(from == to)) };
        let trace = |world: &World| {
            trace::trace(&world.cluster, &[], &key(&random::name(from)), Packet { source: host(from, 0), destination, payload }).unwrap()
        };
        let (before, known) = (trace(&world), errors(&world));
        let is_there = to == VPCS || Network::of(&world.cluster).routers[&format!("v{to}")].subnet_at(destination).is_some();
        if before.edits.is_empty() {
            // Where all is well, only a missing gateway can leave it without advice.
            prop_assert!(before.first_drop().is_none() || !known.is_empty() || to == VPCS || !is_there, "{:#?}", before);
        } else {
            for peering in &before.edits {
                marline_api::validate("VpcPeering", &serde_json::json!(peering.spec)).unwrap();
                let words = format!("{:?}", before.first_drop());
                prop_assert!(words.contains(&peering.name_any()));
                world.put(|cluster| &cluster.peerings, peering.clone());
            }
            prop_assert_eq!(trace(world.settle()).first_drop().cloned(), None);
            prop_assert!(errors(&world).iter().all(|error| known.contains(error)));
        }
    }
}

#[test]
fn between_two_spokes_the_advice_is_a_link_or_the_hubs_gateway_and_never_transit() {
    for (allowed, advised) in [
        ("destinations: [0.0.0.0/0]", "vpcName: v2}"),
        ("destinations: [0.0.0.0/0], toPeers: true", "via: {"),
    ] {
        let mut world = random::world();
        for spoke in ["t1/v1", "t2/v2"] {
            world.offer("t0/v0", spoke, &format!("allowTransit: {{gateway: g, {allowed}}}")).offer(
                spoke,
                "t0/v0",
                "transitTo: [0.0.0.0/0]",
            );
        }
        let packet = Packet { source: host(1, 0), destination: host(2, 0), payload: Payload::Ping };
        let trace = trace::trace(&world.settle().cluster, &[], &key("t1/v1"), packet).unwrap();
        let words = format!("{:?}", trace.first_drop());
        assert!(trace.edits.len() == 2 && words.contains(advised) && !words.contains("transitTo"), "{words}");
    }
}
