//! Every incremental result is what a plan from nothing gives, on the leader and on a follower.

use k8s_openapi::api::core::v1::Namespace;
use proptest::{prelude::*, sample::select, test_runner::RngSeed};

use super::{
    CLASS, NOW, OPEN, SHARED_PORTS, Scene, key,
    properties::{self, TENANTS},
    round,
    served::Served,
};
use crate::{Acknowledged, Input, Planner, Role, model::Reference};

#[derive(Debug, Clone)]
enum Edit {
    Tenant(usize, properties::Edit),
    Endpoints(&'static str, Vec<&'static str>),
    Backend(&'static str, Option<&'static str>),
    Secret(&'static str, bool),
    Team(&'static str, &'static str),
    Fleet(Option<String>),
    Front(String),
}

fn edit() -> impl Strategy<Value = Edit> {
    let namespace = || select(&["a", "b", "c"][..]);
    let fleets = [
        format!("{OPEN}, {CLASS}"),
        format!("{OPEN}, {CLASS}, externalPorts: {{http: 81, https: 6443}}, backendCIDRs: [10.0.0.2/32]"),
        format!(
            "{OPEN}, {CLASS}, protocols: [TCP], traffic: {{tlsShards: 4, shardRoutes: true, accessLog: {{format: Text}}}}"
        ),
        format!("{CLASS}, {}", OPEN.replace("{}", "{matchLabels: {team: blue}}")),
        OPEN.to_owned(),
    ];
    let fronts = [
        SHARED_PORTS.to_owned(),
        format!("type: LoadBalancer, externalTrafficPolicy: Local, {SHARED_PORTS}"),
        SHARED_PORTS.replace("}]", "}, {name: own, port: 5000, targetPort: 5001}]"),
        format!("type: ExternalName, {SHARED_PORTS}"),
    ];
    let backends = &[
        "{name: tcp, port: 80}",
        "{name: tcp, port: 80, appProtocol: grpc}",
        "{name: udp, port: 80, protocol: UDP}",
    ][..];
    prop_oneof![
        8 => properties::edit().prop_map(|(tenant, edit)| Edit::Tenant(tenant, edit)),
        2 => (namespace(), prop::collection::vec(select(&["10.0.0.1", "10.0.0.2", "127.0.0.1"][..]), 0..3)).prop_map(|(at, all)| Edit::Endpoints(at, all)),
        2 => (namespace(), prop::option::of(select(backends))).prop_map(|(at, port)| Edit::Backend(at, port)),
        1 => (namespace(), any::<bool>()).prop_map(|(at, exists)| Edit::Secret(at, exists)),
        1 => (namespace(), select(&["blue", "red"][..])).prop_map(|(at, team)| Edit::Team(at, team)),
        2 => prop::option::weighted(0.8, select(fleets.to_vec())).prop_map(Edit::Fleet),
        1 => select(fronts.to_vec()).prop_map(Edit::Front),
    ]
}

fn apply(scene: &mut Scene, edit: &Edit) {
    match edit {
        Edit::Tenant(tenant, edit) => properties::apply(scene, *tenant % TENANTS.len(), edit),
        Edit::Endpoints(namespace, all) => scene.endpoints(&format!("{namespace}/app"), all),
        Edit::Backend(namespace, Some(port)) => {
            scene.service(&format!("{namespace}/app"), 0, &format!("ports: [{port}]"));
        }
        Edit::Backend(namespace, None) => {
            scene.observed.services.remove(&key(&format!("{namespace}/app")));
            scene.pending.push(Input::Service(key(&format!("{namespace}/app"))));
        }
        Edit::Secret(namespace, true) => scene.secret(namespace),
        Edit::Secret(namespace, false) => {
            let key = key(&format!("{namespace}/tls"));
            scene.secrets.remove(&key);
            scene.pending.push(Input::Certificates(Reference::Secret(key.into())));
        }
        Edit::Team(namespace, team) => {
            let text = format!("metadata: {{name: {namespace}, labels: {{team: {team}}}}}");
            scene.observed.namespaces.insert(serde_saphyr::from_str::<Namespace>(&text).unwrap());
            scene.pending.push(Input::Namespace((*namespace).into()));
        }
        Edit::Fleet(Some(fields)) => scene.fleet(fields),
        Edit::Fleet(None) => {
            scene.observed.fleets.remove(&key("edge/envoy"));
            scene.pending.push(Input::Fleet(key("edge/envoy")));
        }
        Edit::Front(spec) => scene.service("edge/envoy", 0, &format!("clusterIP: 10.96.0.1, {spec}")),
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 128, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn every_result_is_that_of_a_plan_from_nothing(bursts in prop::collection::vec(prop::collection::vec(edit(), 1..4), 1..10)) {
        let mut scene = properties::scene();
        let mut follower = (Planner::new(scene.observed.clone()), Served::default());
        follower.0.start_over(Role::Follower);
        for burst in &bursts {
            for edit in burst {
                apply(&mut scene, edit);
            }
            scene.settle();
            scene.history.drain(..).for_each(|input| follower.0.changed(&input));
            round(&mut follower.0, &scene.secrets, &mut follower.1);
            let mut fresh = (Planner::new(scene.observed.clone()), Served::default());
            fresh.0.start_over(Role::Leader);
            round(&mut fresh.0, &scene.secrets, &mut fresh.1);

            for (planner, served) in [&fresh, &follower] {
                prop_assert_eq!(&served.fragments, &scene.served.fragments);
                prop_assert_eq!(&served.endpoints, &scene.served.endpoints);
                // What is stored was written only where the effects said to look.
                for set in scene.observed.sets.list() {
                    prop_assert_eq!(&planner.set_status(&set, &Acknowledged, NOW), &set.status);
                }
                for service in scene.observed.services.list() {
                    prop_assert_eq!(planner.service_status(&service, &Acknowledged), Some(service.status.clone().unwrap_or_default()));
                    prop_assert_eq!(planner.service_ports(&service, &Acknowledged), None);
                }
                let stored = scene.observed.ledgers.get(&key("edge/envoy-claims"));
                prop_assert_eq!(planner.ledger(&key("edge/envoy"), &Acknowledged), stored.and_then(|it| it.data.clone()));
            }
        }
    }
}
