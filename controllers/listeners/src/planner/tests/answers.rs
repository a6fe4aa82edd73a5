//! How the Envoys' and the cloud's answers show in statuses and ports.

use marline_api::listeners::ListenerSet;
use marline_kit::Key;
use marline_xds::{Cause, Outcome, Report};

use super::{CLASS, NOW, Scene, key};
use crate::{Answers, Input};

struct Answering(Outcome);

impl Answers for Answering {
    fn outcome(&self, _: &Key, _: &str) -> Outcome {
        self.0
    }

    fn report(&self, _: &Key) -> Report {
        Report::default()
    }
}

const REJECTED: Outcome = Outcome::Rejected(Cause::CannotBind);

#[test]
fn a_restart_keeps_envoys_last_answer_until_the_set_is_edited() {
    for answer in [Outcome::Accepted, REJECTED] {
        let mut scene = Scene::open();
        scene.tenant("a", &[]);
        scene.set("a/set", 0, &["HTTP a.test"]);
        scene.plan();
        let mut set = ListenerSet::clone(&scene.observed.sets.get(&key("a/set")).unwrap());
        set.status = scene.planner.set_status(&set, &Answering(answer), NOW);
        let mut after_restart = |set: &ListenerSet| {
            scene.observed.sets.insert(set.clone());
            scene.restart();
            scene.plan();
            scene.planner.set_status(set, &Answering(Outcome::Pending), NOW)
        };
        assert_eq!(after_restart(&set), set.status);
        set.metadata.generation = Some(2);
        assert_eq!(after_restart(&set).unwrap().conditions[0].reason, "Pending");
    }
}

#[test]
fn a_new_service_gets_no_port_and_no_address_before_envoy_has_bound_it() {
    let mut scene = Scene::open();
    scene.service("a/dns", 0, &format!("type: LoadBalancer, {CLASS}, ports: [{{port: 53}}]"));
    scene.plan();
    let [front, tenant] =
        ["edge/envoy", "a/dns"].map(|name| scene.observed.services.get(&key(name)).unwrap());
    for answer in [Outcome::Pending, REJECTED, Outcome::Accepted] {
        let ports = scene.planner.service_ports(&front, &Answering(answer));
        assert_eq!(ports.is_some(), answer == Outcome::Accepted);
        let status = scene.planner.service_status(&tenant, &Answering(answer)).unwrap();
        assert_eq!(status.load_balancer.unwrap().ingress, None);
    }
}

#[test]
fn a_cloud_that_refuses_the_mix_without_naming_ports_hits_the_added_udp_ones() {
    let mut scene = Scene::open();
    scene.tenant("a", &[]);
    scene.set("a/set", 0, &["UDP:53", "TCP:53"]);
    scene.settle();
    let mut service = (*scene.observed.services.get(&key("edge/envoy")).unwrap()).clone();
    let refusal =
        marline_kit::condition("LoadBalancerPortsError", true, "LoadBalancerMixedProtocolNotSupported", "");
    service.status.get_or_insert_default().conditions = Some(vec![refusal]);
    scene.observed.services.insert(service.clone());
    scene.pending.push(Input::Service(key("edge/envoy")));
    assert_eq!(scene.verdicts("a/set"), ["LoadBalancerMixedProtocolNotSupported", "53"]);
    assert_eq!(*scene.observed.services.get(&key("edge/envoy")).unwrap(), service);
}
