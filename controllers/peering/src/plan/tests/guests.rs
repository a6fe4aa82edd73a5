//! Routes for pods and virtual machines, and the counts of those that lack them.

use kube::ResourceExt;
use marline_api::{foreign::kubevirt::VirtualMachine, peering::Reason};
use marline_kit::Standing;
use serde_json::{Value, json};

use super::world::{World, key, yaml};
use crate::{
    Cluster,
    observe::{PodMeta, indexes::PODS_BY_NETWORK},
    ovn::attachment::Annotations,
    plan::guests::GuestRoute,
    webhook::{books, pods},
};

const ROUTES: &str = "spoke-apps.a.ovn.kubernetes.io/routes";
const SPOKE: &str = "a/spoke-hub";

fn with_routes(cluster: &Cluster, pod: &PodMeta) -> (Annotations, Vec<String>) {
    pods::with_routes(cluster, &books::plan(cluster, &PODS_BY_NETWORK.terms(pod)), pod)
}

fn peered() -> World {
    let mut world = World::hub_and_spoke();
    world.link("a/hub", "a/spoke").offer("a/hub", "a/spoke", "subnets: [fw]").settle();
    world
}

fn pod(name: &str, annotations: &Value) -> PodMeta {
    let mut metadata = json!({ "namespace": "a", "name": name, "annotations": annotations });
    metadata["annotations"]["k8s.v1.cni.cncf.io/networks"] = "spoke-apps".into();
    serde_json::from_value(json!({ "metadata": metadata })).unwrap()
}

/// Creates a pod through the webhook, and returns its routes.
fn admit(world: &mut World, mut pod: PodMeta) -> Value {
    *pod.annotations_mut() = with_routes(&world.cluster, &pod).0;
    let routes = pod.annotations().get(ROUTES).map(|text| serde_json::from_str(text).unwrap());
    world.put(|cluster| &cluster.pods, pod);
    routes.unwrap_or_default()
}

fn machine(world: &mut World, annotations: &Value) {
    let template = json!({
        "metadata": { "annotations": annotations },
        "spec": { "networks": [{}, { "multus": { "networkName": "a/spoke-apps" } }] },
    });
    let machine = json!({ "metadata": { "namespace": "a", "name": "vm" }, "spec": { "template": template } });
    world.put(|cluster| &cluster.machines, serde_json::from_value(machine).unwrap());
}

fn template(world: &World) -> Value {
    json!(world.cluster.machines.get(&key("a/vm")).unwrap().spec.template.metadata)["annotations"].clone()
}

#[track_caller]
fn expect(world: &mut World, reason: impl Into<&'static str>, counts: [u32; 3]) {
    let (_, found, message) = world.settle().condition(SPOKE, "GuestRoutes");
    let guests = world.report(SPOKE).status.guests.unwrap();
    assert_eq!(
        (&*found, [guests.routed, guests.pending_restart, guests.unrouted]),
        (reason.into(), counts),
        "{message}"
    );
    world.expect(SPOKE, Standing::Working, Reason::Established);
}

fn via_router(destination: &str) -> Value {
    json!({ "dst": destination, "gw": "10.1.0.1" })
}

#[test]
fn a_pod_is_routed_until_a_subnet_is_added_or_withdrawn() {
    let mut world = peered();
    assert_eq!(admit(&mut world, pod("one", &json!({}))), json!([via_router("10.0.0.0/27")]));
    expect(&mut world, Reason::Routed, [1, 0, 0]);

    world.offer("a/hub", "a/spoke", "").settle();
    admit(&mut world, pod("two", &json!({})));
    expect(&mut world, Reason::PendingRestart, [1, 1, 0]);

    world.cluster.pods.remove(&key("a/one"));
    world.offer("a/hub", "a/spoke", "subnets: [fw]");
    expect(&mut world, Reason::PendingRestart, [0, 1, 0]);
}

#[test]
fn a_pod_that_the_webhook_missed_is_unrouted_and_an_older_one_needs_a_restart() {
    let mut world = World::hub_and_spoke();
    world.put(|cluster| &cluster.pods, pod("older", &json!({}))).link("a/hub", "a/spoke");
    world.put(|cluster| &cluster.pods, pod("missed", &json!({})));
    expect(&mut world, Reason::Unrouted, [0, 1, 1]);
}

#[test]
fn a_pods_own_routes_and_its_namespaces_stand() {
    let mut world = peered();
    world.offer("a/hub", "a/spoke", "");
    let (own, inherited) = (json!({ "dst": "10.0.0.0/27", "gw": "10.1.0.9" }), via_router("192.0.2.0/24"));
    let namespace =
        json!({ "metadata": { "name": "a", "annotations": { ROUTES: json!([inherited]).to_string() } } });
    world.put(|cluster| &cluster.namespaces, serde_json::from_value(namespace).unwrap());
    let routes = admit(&mut world, pod("one", &json!({ ROUTES: json!([own]).to_string() })));
    assert_eq!(routes, json!([own, inherited, via_router("10.0.0.32/27")]));
    expect(&mut world, Reason::Routed, [1, 0, 0]);
}

#[test]
fn routes_that_do_not_parse_are_never_passed_on_or_overwritten() {
    let mut world = peered();
    let broken = pod("broken", &json!({ ROUTES: "not json" }));
    let (annotations, warnings) = with_routes(&world.cluster, &broken);
    assert_eq!((&annotations, warnings.len()), (broken.annotations(), 1));

    world.put(
        |cluster| &cluster.namespaces,
        yaml(&format!("metadata: {{name: a, annotations: {{{ROUTES}: '['}}}}")),
    );
    assert_eq!(admit(&mut world, pod("one", &json!({}))), json!([via_router("10.0.0.0/27")]));
    expect(&mut world, Reason::InvalidRoute, [1, 0, 0]);
}

#[test]
fn launcher_pods_and_pods_that_are_opted_out_are_left_alone() {
    let mut world = peered();
    let mut launcher = pod("launcher", &json!({}));
    launcher.labels_mut().insert("kubevirt.io".into(), "virt-launcher".into());
    assert_eq!(admit(&mut world, launcher), Value::Null);
    expect(&mut world, Reason::Routed, [0, 0, 0]);

    world.declare("a/spoke", "guestRoutes: {pods: false}");
    assert_eq!(admit(&mut world, pod("one", &json!({}))), Value::Null);
    expect(&mut world, Reason::Unrouted, [0, 0, 1]);
}

#[test]
fn a_default_route_is_given_only_when_asked_for() {
    let mut world = peered();
    world.declare("a/hub", "gateways: [{name: fw, addresses: [10.0.0.10]}]");
    world.offer("a/hub", "a/spoke", "subnets: [fw], allowTransit: {gateway: fw, destinations: [0.0.0.0/0]}");
    world.offer("a/spoke", "a/hub", "transitTo: [0.0.0.0/0]").settle();
    assert_eq!(admit(&mut world, pod("one", &json!({}))), json!([via_router("10.0.0.0/27")]));
    expect(&mut world, Reason::NoDefaultRoute, [1, 0, 0]);

    world.declare("a/spoke", "guestRoutes: {defaultRoute: true}");
    assert_eq!(admit(&mut world, pod("one", &json!({}))), json!([via_router("10.0.0.0/27")]));
    expect(&mut world, Reason::NoDefaultRoute, [1, 0, 0]);
    assert!(world.condition(SPOKE, "GuestRoutes").2.contains("--cluster-cidrs"));

    world.subnet("ovn-cluster", "pods", "10.16.0.0/16");
    world.put(|c| &c.service_cidrs, yaml("{metadata: {name: k}, spec: {cidrs: [10.96.0.0/12]}}"));
    let routes: Vec<GuestRoute> = serde_json::from_value(admit(&mut world, pod("one", &json!({})))).unwrap();
    let is_routed =
        |address: &str| routes.iter().any(|it| it.destination().unwrap().contains(address.parse().unwrap()));
    assert!(["1.1.1.1", "10.17.0.1", "203.0.113.9"].into_iter().all(is_routed));
    assert!(!["10.96.0.10", "10.16.3.4", "100.64.0.2", "169.254.20.10"].into_iter().any(is_routed));
    expect(&mut world, Reason::Routed, [1, 0, 0]);

    let mut chooser = pod("one", &json!({}));
    let networks = r#"[{"name": "spoke-apps"}, {"name": "other", "default-route": ["192.0.2.1"]}]"#;
    chooser.annotations_mut().insert("k8s.v1.cni.cncf.io/networks".into(), networks.into());
    assert_eq!(admit(&mut world, chooser), json!([via_router("10.0.0.0/27")]));
    expect(&mut world, Reason::Routed, [1, 0, 0]);
}

#[test]
fn each_way_of_attaching_a_pod_is_counted() {
    for (key, value, given) in [
        ("v1.multus-cni.io/default-network", "a/spoke-apps", Some(ROUTES)),
        ("ovn.kubernetes.io/logical_switch", "spoke.apps", None),
        (
            "k8s.v1.cni.cncf.io/networks",
            "spoke-apps@net1, spoke-apps@net2",
            Some("spoke-apps.a.ovn.net1.kubernetes.io/routes"),
        ),
    ] {
        let mut world = peered();
        admit(
            &mut world,
            yaml(&format!("metadata: {{namespace: a, name: one, annotations: {{{key}: '{value}'}}}}")),
        );
        expect(&mut world, Reason::Routed, [1, 0, 0]);
        let pod = world.cluster.pods.list().remove(0);
        assert_eq!(
            pod.annotations().keys().find(|it| it.ends_with("kubernetes.io/routes")).map(String::as_str),
            given
        );
    }
}

#[test]
fn on_an_underlay_subnet_routes_lead_to_the_router_and_not_to_the_physical_gateway() {
    let mut world = peered();
    world.patch_subnet("spoke.apps", "spec: {vlan: ten, u2oInterconnection: true}");
    assert_eq!(admit(&mut world, pod("one", &json!({}))), Value::Null);
    expect(&mut world, Reason::Unrouted, [0, 0, 1]);
    world.patch_subnet("spoke.apps", "status: {u2oInterconnectionIP: 10.1.0.7}");
    assert_eq!(
        admit(&mut world, pod("one", &json!({}))),
        json!([{ "dst": "10.0.0.0/27", "gw": "10.1.0.7" }])
    );
}

#[test]
fn a_machines_routes_are_merged_to_fit_into_dhcp_or_it_is_unrouted() {
    for (count, stride, written, is_routed) in [(29, 2, 30, true), (30, 2, 30, false), (64, 1, 2, true)] {
        let mut world = peered();
        for at in 0..count {
            world.subnet("spoke", &format!("n{at}"), &format!("10.50.{}.0/24", at * stride));
        }
        world
            .offer("a/spoke", "a/hub", "subnets: [apps]")
            .declare("a/spoke", "guestRoutes: {virtualMachines: true}");
        machine(&mut world, &json!({}));
        let counts = [u32::from(is_routed), 0, u32::from(!is_routed)];
        expect(&mut world, if is_routed { Reason::Routed } else { Reason::Unrouted }, counts);
        let routes: Vec<GuestRoute> =
            serde_json::from_str(template(&world)[ROUTES].as_str().unwrap()).unwrap();
        assert_eq!(routes.iter().filter(|route| route.gw.is_some()).count(), written, "{count}");
    }
}

#[test]
fn a_machine_that_kubevirt_tells_of_no_route_is_unrouted() {
    for (binding, cidr, why) in [
        ("bridge: {}", "10.1.0.0/27", "every attached"),
        ("binding: {name: managedTap}", "10.1.0.0/27", "bridge"),
        ("sriov: {}", "10.1.0.0/27", "bridge"),
        ("bridge: {}", "10.1.0.0/27,fd01::/64", "IPv6"),
    ] {
        let mut world = peered();
        world.subnet("spoke", "apps", cidr).subnet("spoke", "six", "fd02::/64");
        let spec = format!(
            "networks: [{{name: n, multus: {{networkName: spoke-apps}}}}], domain: {{devices: {{interfaces: [{{name: n, {binding}}}]}}}}"
        );
        world.put(
            |c| &c.machines,
            yaml(&format!(
                "{{metadata: {{namespace: a, name: vm}}, spec: {{template: {{spec: {{{spec}}}}}}}}}"
            )),
        );
        let message = world
            .declare("a/spoke", "guestRoutes: {virtualMachines: true}")
            .settle()
            .condition(SPOKE, "GuestRoutes")
            .2;
        assert!(message.contains(why), "{binding}: {message}");
    }
}

#[test]
fn a_machine_is_routed_only_on_request_and_loses_its_routes_again() {
    let mut world = peered();
    machine(&mut world, &json!({ "theirs": "kept" }));
    expect(&mut world, Reason::Unrouted, [0, 0, 1]);

    world.put(|cluster| &cluster.instances, yaml("metadata: {namespace: a, name: vm}"));
    world.declare("a/spoke", "guestRoutes: {virtualMachines: true}");
    expect(&mut world, Reason::PendingRestart, [0, 1, 0]);
    let routes = json!([{ "dst": "10.0.0.0/32" }, via_router("10.0.0.0/27")]).to_string();
    assert_eq!(template(&world), json!({ "theirs": "kept", ROUTES: routes }));

    let restarted =
        json!({ "metadata": { "namespace": "a", "name": "vm", "annotations": template(&world) } });
    world.put(|cluster| &cluster.instances, serde_json::from_value(restarted).unwrap());
    expect(&mut world, Reason::Routed, [1, 0, 0]);

    // With its subnet gone, only its own mark leads to the machine.
    world.cluster.subnets.remove(&key("spoke.apps"));
    assert_eq!(template(world.settle()), json!({ "theirs": "kept" }));
    assert!(
        world
            .cluster
            .machines
            .list()
            .iter()
            .all(|vm: &std::sync::Arc<VirtualMachine>| vm.annotations().is_empty())
    );
}

#[test]
fn a_template_whose_routes_git_owns_is_not_fought_over() {
    let mut world = peered();
    world.declare("a/spoke", "guestRoutes: {virtualMachines: true}");
    let theirs = json!({ ROUTES: json!([via_router("192.0.2.0/24")]).to_string() });
    machine(&mut world, &theirs);
    expect(&mut world, marline_kit::Reason::FieldContested, [0, 0, 1]);
    assert_eq!(template(&world), theirs);
}

#[test]
fn a_workload_of_another_namespace_learns_nothing_and_is_not_counted() {
    let mut world = peered();
    let mut foreign = pod("one", &json!({}));
    foreign.metadata.namespace = Some("other".into());
    foreign.annotations_mut().insert("k8s.v1.cni.cncf.io/networks".into(), "a/spoke-apps".into());
    assert_eq!(admit(&mut world, foreign.clone()), Value::Null);
    expect(&mut world, Reason::Routed, [0, 0, 0]);

    world.patch_vpc("spoke", "spec: {namespaces: [other]}");
    assert_eq!(admit(&mut world, foreign), json!([via_router("10.0.0.0/27")]));
}

#[test]
fn routes_that_would_get_a_pod_refused_are_left_out() {
    let large = pod("large", &json!({ "filler": "x".repeat((256 << 10) - 60) }));
    let (annotations, warnings) = with_routes(&peered().cluster, &large);
    assert_eq!((&annotations, warnings.len()), (large.annotations(), 1));
}
