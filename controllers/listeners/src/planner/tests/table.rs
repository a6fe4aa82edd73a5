//! One rule to a row.

use marline_xds::model::{Content, Filter, FilterChain};

use super::{OPEN, SHARED_PORTS, Scene, key};
use crate::Input;

fn alone(service: &str, fleet: &str, listener: &str) -> String {
    let mut scene = Scene::new(service, fleet);
    scene.tenant("a", &["10.0.0.1"]);
    scene.set("a/set", 0, &[listener]);
    let verdict = scene.verdicts("a/set").remove(0);
    let redirects = scene.served.fragments.get("a/set/l0").is_some_and(|site| site.listeners.len() == 2);
    format!("{verdict}{}", if redirects { " and a redirect" } else { "" })
}

#[test]
fn the_port_table() {
    for (listener, expected) in [
        ("HTTPS a.test", "443 and a redirect"),
        ("HTTPS:443 a.test", "443 and a redirect"),
        ("HTTPS:80 a.test", "443 and a redirect"),
        ("HTTPS:5000 a.test", "5000"),
        ("HTTP a.test", "80"),
        ("HTTP:80 a.test", "80"),
        ("HTTP:80", "NotAllowed"),
        ("HTTP:443 a.test", "ProtocolConflict"),
        ("HTTP:5000", "5000"),
        ("TLS a.test", "443"),
        ("TLS:443 a.test", "443"),
        ("TLS:80 a.test", "ProtocolConflict"),
        ("TCP:80", "ProtocolConflict"),
        ("TCP:443", "ProtocolConflict"),
        ("UDP:443", "443"),
        ("TCP:8080", "PortUnavailable"),
        ("UDP:8080", "8080"),
        ("TCP:1023", "1023"),
    ] {
        assert_eq!(alone(SHARED_PORTS, OPEN, listener), expected, "{listener}");
    }
}

#[test]
fn what_a_fleet_allows_and_can_carry() {
    let balanced = format!("type: LoadBalancer, {SHARED_PORTS}");
    let with_udp = balanced.replace("}]", "}, {name: quic, port: 443, protocol: UDP}]");
    let two = "grants: [{namespaceSelector: {}, hostnames: [a.test]}, {namespaceSelector: {}, hostnames: [b.test], ports: ['5000']}]";
    for (service, fleet, listener, expected) in [
        (SHARED_PORTS, "", "HTTP a.test", "NotAllowed"),
        (
            SHARED_PORTS,
            "grants: [{namespaceSelector: {matchLabels: {team: a}}}]",
            "HTTP a.test",
            "NotAllowed",
        ),
        (SHARED_PORTS, "grants: [{namespaceSelector: {}}]", "HTTP a.test", "80"),
        (SHARED_PORTS, "grants: [{namespaceSelector: {}}]", "HTTP *.a.test", "NotAllowed"),
        (SHARED_PORTS, "grants: [{namespaceSelector: {}}]", "UDP:443", "NotAllowed"),
        (SHARED_PORTS, two, "HTTP www.a.test", "NotAllowed"),
        (SHARED_PORTS, two, "HTTP:5000 a.test", "NotAllowed"),
        (SHARED_PORTS, two, "HTTP:5000 b.test", "5000"),
        (&balanced, OPEN, "UDP:53", "LoadBalancerMixedProtocolNotSupported"),
        (&balanced, &format!("{OPEN}, protocols: [TCP, UDP]"), "UDP:53", "53"),
        (&with_udp, OPEN, "UDP:53", "53"),
        (&with_udp, &format!("{OPEN}, addPorts: false"), "UDP:53", "PortUnavailable"),
        (&with_udp, &format!("{OPEN}, addPorts: false"), "UDP:443", "443"),
        ("ports: [{port: 80}]", OPEN, "TCP:5000", "PortUnavailable"),
        ("ports: [{name: https, port: 443}]", OPEN, "HTTPS a.test", "443"),
    ] {
        assert_eq!(alone(service, fleet, listener), expected, "{listener} on {service} with {fleet}");
    }
}

#[test]
fn the_fleets_own_namespace_needs_no_grant() {
    let mut scene = Scene::new(SHARED_PORTS, "");
    scene.tenant("edge", &[]);
    scene.set("edge/set", 0, &["HTTP *.test", "TCP:22"]);
    assert_eq!(scene.verdicts("edge/set"), ["80", "22"]);
}

#[test]
fn what_two_listeners_can_share() {
    // Then: in one set, in two sets of one namespace, and in two namespaces.
    let [fine, host, protocol] = ["fine", "HostnameConflict", "ProtocolConflict"];
    for (first, second, expected) in [
        ("HTTP a.test", "HTTP b.test", [fine, fine, fine]),
        ("HTTP a.test", "HTTP a.test", [host, host, host]),
        ("HTTPS a.test", "TLS a.test", [host, host, host]),
        ("HTTPS a.test", "HTTP a.test", [fine, fine, host]),
        ("HTTP a.test", "HTTP:5000 a.test", [fine, fine, host]),
        ("HTTP *.a.test", "HTTP www.x.a.test", [fine, fine, host]),
        ("HTTP www.a.test", "HTTP *.test", [fine, fine, host]),
        ("HTTP *.a.test", "HTTP a.test", [fine, fine, fine]),
        ("HTTPS:5000 a.test", "TLS:5000 b.test", [fine, fine, fine]),
        ("HTTP:5000 a.test", "TLS:5000 b.test", [protocol; 3]),
        ("HTTP:5000", "HTTP:5000", [host; 3]),
        ("HTTP:5000", "HTTP:5000 a.test", [fine, fine, host]),
        ("HTTP:5000 a.test", "HTTP:5000", [fine, fine, host]),
        ("TCP:5000", "TCP:5000", [protocol; 3]),
        ("TCP:5000", "UDP:5000", [fine; 3]),
        ("TCP:53", "TCP:64565", ["PortUnavailable"; 3]),
    ] {
        for (rival, expected) in ["a/first", "a/second", "b/second"].into_iter().zip(expected) {
            let mut scene = Scene::open();
            for namespace in ["a", "b"] {
                scene.tenant(namespace, &[]);
            }
            scene.set("a/first", 0, &[first]);
            scene.set(rival, 1, &[first, second][usize::from(rival != "a/first")..]);
            let [first_got, second_got] =
                [scene.verdicts("a/first").remove(0), scene.verdicts(rival).pop().unwrap()]
                    .map(|verdict| if verdict.parse::<u16>().is_ok() { fine.to_owned() } else { verdict });
            assert_eq!(second_got, expected, "{second} of {rival} beside {first}");
            let both_lose = rival == "a/first" && expected.ends_with("Conflict");
            assert_eq!(
                first_got,
                if both_lose { expected } else { fine },
                "{first} beside {second} of {rival}"
            );
        }
    }
}

#[test]
fn among_new_claims_the_older_wins_and_then_the_first_by_name() {
    for (births, winner) in [([2, 1], "b/set"), ([1, 1], "a/set")] {
        let mut scene = Scene::open();
        scene.set("b/set", births[1], &["TCP:5000"]);
        scene.set("a/set", births[0], &["TCP:5000"]);
        scene.settle();
        assert_eq!(
            scene.served.fragments.keys().filter(|id| id.contains("set")).collect::<Vec<_>>(),
            [&format!("{winner}/l0").into()]
        );
    }
}

#[test]
fn a_holder_keeps_what_it_still_asks_for() {
    for (held, rival, edited) in [
        ("HTTP a.test", "HTTP a.test", &["HTTPS a.test"][..]),
        ("HTTP a.test", "HTTP a.test", &["TLS:5000 a.test"]),
        ("HTTP a.test", "HTTP a.test", &["HTTP:443 a.test"]),
        ("HTTP a.test", "HTTP a.test", &["HTTP a.test", "HTTP a.test"]),
        ("HTTP a.test", "HTTP a.test", &["HTTP *.test"]),
        ("HTTP *.a.test", "HTTP www.a.test", &["HTTP www.a.test"]),
        ("TCP:5000", "TCP:5000", &["HTTP:5000"]),
        ("TLS:5000 a.test", "TCP:5000", &["TLS:5000 ungranted.example"]),
        ("TCP:5000", "TCP:5000", &["UDP:53", "TCP:5000", "HTTP:5000"]),
    ] {
        let mut scene = Scene::open();
        scene.set("young/set", 9, &[held]);
        scene.settle();
        scene.set("old/set", 1, &[rival]);
        scene.settle();
        scene.set("young/set", 9, edited);
        assert!(scene.verdicts("old/set")[0].ends_with("Conflict"), "{held} was lost on becoming {edited:?}");
        scene.restart();
        assert!(scene.verdicts("old/set")[0].ends_with("Conflict"), "{edited:?} was lost in a restart");
        scene.delete_set("young/set");
        assert!(!scene.verdicts("old/set")[0].ends_with("Conflict"));
    }
}

#[test]
fn a_hold_outlasts_the_absence_of_its_fleet() {
    let mut scene = Scene::open();
    scene.set("young/set", 9, &["HTTP a.test"]);
    scene.settle();
    scene.set("old/set", 1, &["HTTP a.test"]);
    scene.observed.fleets.remove(&key("edge/envoy"));
    scene.pending.push(Input::Fleet(key("edge/envoy")));
    assert_eq!(scene.verdicts("young/set"), ["FleetNotFound"]);
    assert!(scene.served.fragments.is_empty());
    scene.restart();
    scene.settle();
    scene.fleet(OPEN);
    assert_eq!(scene.verdicts("old/set"), ["HostnameConflict"]);
}

#[test]
fn special_addresses_are_never_backends() {
    let fleet = format!("{OPEN}, backendCIDRs: [0.0.0.0/0, '::/0']");
    let local = [
        "127.0.0.1",
        "0.0.0.0",
        "169.254.0.1",
        "224.0.0.1",
        "::1",
        "fe80::1",
        "::ffff:127.0.0.1",
        "010.0.0.1",
    ];
    for address in
        local.map(String::from).into_iter().chain(crate::resolve::METADATA.map(|ip| ip.to_string()))
    {
        let mut scene = Scene::new(SHARED_PORTS, &fleet);
        scene.tenant("a", &[&address, if address.contains(':') { "fd00::1" } else { "10.0.0.1" }]);
        scene.set("a/set", 0, &["TCP:5000"]);
        assert_eq!(scene.verdicts("a/set"), ["UnsupportedBackend"], "{address}");
        assert_eq!(scene.served.endpoints["a/set/l0"].len(), 1, "{address}");
    }
}

#[test]
fn a_wildcard_leaves_its_neighbours_names_alone() {
    let mut scene = Scene::open();
    scene.tenant("a", &[]);
    scene.set("a/wild", 0, &["HTTPS *.a.test"]);
    scene.settle();
    scene.set("a/exact", 1, &["TLS db.a.test", "HTTPS:5000 other-port.a.test"]);
    scene.settle();
    let Content::FilterChain(FilterChain { filter: Filter::Http { misdirected, .. }, .. }) =
        scene.served.content("a/wild/l0")
    else {
        panic!()
    };
    assert_eq!(misdirected, &["db.a.test", "*"]);
}

#[test]
fn a_change_touches_nothing_that_it_cannot_affect() {
    let mut scene = Scene::open();
    for tenant in 0..50 {
        scene.tenant(&format!("n{tenant}"), &["10.0.0.1"]);
        let listeners = [
            format!("HTTPS n{tenant}.test"),
            format!("TCP:{}", 5000 + tenant),
            format!("HTTP n{tenant}.test"),
        ];
        scene.set(&format!("n{tenant}/set"), 0, &listeners);
    }
    scene.settle();
    let touched = |scene: &mut Scene| {
        let effects = scene.plan();
        (scene.served.touched.clone(), effects.sets.len())
    };
    let sites = |names: &[&str]| names.iter().map(ToString::to_string).collect::<Vec<_>>();

    scene.endpoints("n7/app", &["10.0.0.2"]);
    assert_eq!(touched(&mut scene), (sites(&["endpoints of n7/app:80", "endpoints of n7/set/l1"]), 0));
    scene.secret("n7");
    assert_eq!(touched(&mut scene), (sites(&["n7/set/l0"]), 1));
    scene.set("n7/more", 1, &["TCP:6000"]);
    assert_eq!(touched(&mut scene), (sites(&["n7/more/l0", "endpoints of n7/more/l0"]), 1));
    // Adding that port to the fleet's Service concerns only the set that asked for it.
    let service = scene.observed.services.get(&key("edge/envoy")).unwrap();
    let mut written = (*service).clone();
    written.spec.as_mut().unwrap().ports = scene.planner.service_ports(&service, &crate::Acknowledged);
    scene.observed.services.insert(written);
    scene.pending.push(Input::Service(key("edge/envoy")));
    assert_eq!(touched(&mut scene), (sites(&[]), 1));
}
