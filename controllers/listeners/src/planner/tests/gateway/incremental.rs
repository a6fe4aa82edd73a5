//! Every incremental result is what a plan from nothing gives, and is something that Envoy takes.

use std::collections::HashSet;

use marline_xds::model::{Action, Content, Filter, FilterChain, ServerName};
use proptest::{prelude::*, sample::select, test_runner::RngSeed};

use super::{
    super::{Scene, round, served::Served},
    FLEET_CLASS, listed, planned, scene,
};
use crate::{Planner, Role, model::Kind};

#[derive(Debug, Clone)]
enum Edit {
    Object(Kind, &'static str, u8, Option<String>),
    Class(&'static str, Option<&'static str>),
    Native(Vec<&'static str>),
    Grant(bool),
    Endpoints(Vec<&'static str>),
}

fn edit() -> impl Strategy<Value = Edit> {
    let pick = |all: &'static [&'static str]| select(all);
    let some = |all: &'static [&'static str], most| prop::collection::vec(select(all), 1..=most);
    let listeners = || {
        let all = &[
            "HTTP:80",
            "HTTP:80 *.x.test",
            "HTTP:80 w.x.test",
            "HTTPS:443",
            "HTTPS:443 *.x.test",
            "TLS:443 *.y.x.test",
            "TLS:443",
            "TCP:5000",
            "UDP:5000",
            "SCTP:1",
        ];
        some(all, 3).prop_map(|it| listed(&it))
    };
    let gateway =
        (pick(&["own", "own", "shared", "shared", "foreign"]), listeners()).prop_map(|(class, listeners)| {
            format!("gatewayClassName: {class}, allowedListeners: {{namespaces: {{from: All}}}}, {listeners}")
        });
    let set = listeners().prop_map(|it| format!("parentRef: {{namespace: a, name: gw}}, {it}"));
    let parents = &[
        "{namespace: a, name: gw}",
        "{namespace: b, name: gw, sectionName: l0}",
        "{kind: ListenerSet, namespace: b, name: set}",
        "{group: marline.dev, kind: ListenerSet, name: native}",
        "{group: marline.dev, kind: ListenerSet, name: native, port: 80}",
    ];
    let hostnames = pick(&["", "w.x.test", "'*.x.test', v.y.x.test", "'*.test'", "'*.y.x.test'"]);
    let backends =
        some(&["{name: app, port: 80}", "{namespace: b, name: app, port: 80}", "{name: gone, port: 80}"], 2);
    let route = (some(parents, 2), hostnames, backends).prop_map(|(parents, hostnames, backends)| {
        format!(
            "parentRefs: [{}], hostnames: [{hostnames}], rules: [{{backendRefs: [{}]}}]",
            parents.join(", "),
            backends.join(", ")
        )
    });
    let policy = pick(&[
        "wellKnownCACertificates: System",
        "caCertificateRefs: [{group: '', kind: ConfigMap, name: ca}]",
    ])
    .prop_map(|it| {
        format!(
            "targetRefs: [{{group: '', kind: Service, name: app}}], validation: {{hostname: app.test, {it}}}"
        )
    });
    let object = |kinds: &'static [Kind], names, spec: BoxedStrategy<String>| {
        (select(kinds), pick(names), 0..3_u8, prop::option::weighted(0.85, spec))
            .prop_map(|(kind, name, birth, spec)| Edit::Object(kind, name, birth, spec))
    };
    let routes =
        &[Kind::HTTPRoute, Kind::HTTPRoute, Kind::GRPCRoute, Kind::TLSRoute, Kind::TCPRoute, Kind::UDPRoute];
    prop_oneof![
        6 => object(&[Kind::Gateway], &["a/gw", "a/gw", "b/gw"], gateway.boxed()),
        2 => object(&[Kind::GatewayListenerSet], &["b/set"], set.boxed()),
        10 => object(routes, &["a/one", "a/two", "b/one"], route.boxed()),
        2 => object(&[Kind::BackendTLSPolicy], &["a/one", "a/two"], policy.boxed()),
        1 => (pick(&["own", "shared"]), prop::option::of(pick(&["", FLEET_CLASS]))).prop_map(|(name, it)| Edit::Class(name, it)),
        3 => some(&["HTTPS *.x.test", "HTTPS w.x.test", "HTTP *.y.x.test", "HTTP w.x.test", "TCP:5000"], 2).prop_map(Edit::Native),
        1 => any::<bool>().prop_map(Edit::Grant),
        1 => prop::collection::vec(pick(&["10.0.0.1", "127.0.0.1"]), 0..2).prop_map(Edit::Endpoints),
    ]
}

fn apply(scene: &mut Scene, edit: &Edit) {
    match edit {
        Edit::Object(kind, name, birth, spec) => scene.gateway_api(*kind, name, *birth, spec.as_deref()),
        Edit::Class(name, fields) => scene.class(name, *fields),
        Edit::Native(listeners) => scene.set("a/native", 1, listeners),
        Edit::Grant(is_granted) => scene.grant(*is_granted),
        Edit::Endpoints(all) => scene.endpoints("a/app", all),
    }
}

/// Envoy refuses a table or a port that has one name twice, and waits for ever for a cluster's endpoints.
fn check_envoy_takes(served: &Served) -> Result<(), TestCaseError> {
    let mut names = HashSet::new();
    for ((fleet, id), fragment) in &served.by_fleet {
        for listener in &fragment.listeners {
            let (port, mut clusters) = (listener.address.port(), Vec::new());
            let mut claim = |place: String, name: Option<&str>| {
                names.insert((fleet, place, name.unwrap_or("*").to_owned()))
            };
            let (is_new, host) = match &listener.content {
                Content::RedirectPort => (true, None),
                Content::VirtualHost(host) => {
                    (claim(format!("table {port}"), host.domain.as_deref()), Some(host))
                }
                Content::SecureHost(chain, host) => {
                    (claim(chain.to_string(), host.domain.as_deref()), Some(host))
                }
                Content::UdpProxy(proxy) => {
                    clusters.push(&proxy.cluster);
                    (claim(format!("udp {port}"), None), None)
                }
                Content::FilterChain(FilterChain { server_name, filter, .. }) => {
                    let name = if let ServerName::Is(name) = server_name { Some(&**name) } else { None };
                    let is_new = claim(format!("chains {port}"), name);
                    match filter {
                        Filter::Http { virtual_host, misdirected } => {
                            let mut all = misdirected
                                .iter()
                                .map(|it| Some(&**it))
                                .chain([virtual_host.domain.as_deref()]);
                            (is_new && all.all(|it| claim(id.to_string(), it)), Some(virtual_host))
                        }
                        Filter::TcpProxy(proxy) => {
                            clusters
                                .extend(proxy.shares.iter().flat_map(|(it, _)| it).chain([&proxy.cluster]));
                            (is_new, None)
                        }
                        Filter::Close => (is_new, None),
                    }
                }
            };
            prop_assert!(is_new, "{id} has another's name");
            for branch in host.iter().flat_map(|it| &it.routes).flat_map(|it| &it.branches) {
                if let Action::Forward(forward) = &branch.action {
                    clusters.extend(forward.clusters.iter().map(|(it, _)| it));
                }
            }
            for cluster in clusters {
                prop_assert!(
                    served.endpoints_by_fleet.contains_key(&(fleet.clone(), cluster.name.clone())),
                    "{}",
                    cluster.name
                );
            }
        }
    }
    Ok(())
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 192, rng_seed: RngSeed::Fixed(1), failure_persistence: None, max_shrink_iters: 400, ..ProptestConfig::default() })]

    #[test]
    fn every_result_is_that_of_a_plan_from_nothing(bursts in prop::collection::vec(prop::collection::vec(edit(), 1..6), 1..8)) {
        let mut scene = scene();
        let mut follower = (Planner::new(scene.observed.clone()), Served::default());
        follower.0.start_over(Role::Follower);
        for burst in &bursts {
            for edit in burst {
                apply(&mut scene, edit);
            }
            scene.settle();
            check_envoy_takes(&scene.served)?;
            scene.history.drain(..).for_each(|input| follower.0.changed(&input));
            round(&mut follower.0, &scene.secrets, &mut follower.1);
            let mut fresh = (Planner::new(scene.observed.clone()), Served::default());
            fresh.0.start_over(Role::Leader);
            round(&mut fresh.0, &scene.secrets, &mut fresh.1);

            for (planner, served) in [&fresh, &follower] {
                prop_assert_eq!(&served.by_fleet, &scene.served.by_fleet);
                prop_assert_eq!(&served.endpoints_by_fleet, &scene.served.endpoints_by_fleet);
                // What is stored was written only where the effects said to look.
                for object in scene.observed.gateway.objects() {
                    let stored = scene.observed.gateway.get(&object).unwrap().status();
                    prop_assert_eq!(planned(planner, &object).to_string(), stored.to_string(), "{}", object);
                }
            }
        }
    }
}
