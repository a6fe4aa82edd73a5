use serde_json::json;

use super::*;
use crate::{
    cilium::tests::{ENABLED, OFF, configured, deploy, put, yaml},
    slices::view::OPERATOR_LEASE,
};

const ON: &str = "";
const CILIUM: &str = "cilium-operator-aws";
const MARLINE: &str = "marline-slices";

#[derive(Debug, Clone, Copy)]
enum Step {
    /// The Deployment has this container, and so many of its two pods are updated.
    Deploy(&'static str, u32),
    Leader(&'static str),
    /// A field manager wrote a slice so many seconds ago.
    Wrote(&'static str, i64),
    /// A policy's status names this writer.
    Reported(Option<SliceWriter>),
    Config(&'static str),
    /// The guard is asked, and should answer this.
    Is(&'static str),
}
use Step::{Config, Deploy, Is, Leader, Reported, Wrote};

fn play(steps: &[Step]) {
    let (view, mut guard) = (View::new(configured(ENABLED)), Guard::default());
    let at = |ago: i64| Timestamp::from_second(1000 - ago).unwrap();
    for (number, step) in steps.iter().enumerate() {
        match *step {
            Deploy(container, updated) => {
                let status = format!("observedGeneration: 2, replicas: 2, updatedReplicas: {updated}");
                deploy(&view.observed, container, 2, &status);
            }
            Leader(pod) => put(&view.leases, OPERATOR_LEASE, json!({ "spec": { "holderIdentity": pod } })),
            Wrote(manager, ago) => {
                let write = json!({ "manager": manager, "time": at(ago).to_string() });
                put(&view.slices, manager, json!({ "metadata": { "managedFields": [write] } }));
            }
            Reported(writer) => {
                let status = json!({ "prioritized": 1, "writer": writer });
                put(&view.observed.policies, "p", json!({ "spec": {}, "status": status }));
            }
            Config(data) => {
                put(&view.observed.config_maps, "config", json!({ "data": yaml(data) }));
            }
            Is(expected) => {
                let found = match guard.conflict(&view, at(0)) {
                    None => "clear".into(),
                    Some(Conflict { ends_in: None, .. }) => "conflict".into(),
                    Some(Conflict { ends_in: Some(left), .. }) => format!("conflict for {left:?}"),
                };
                assert_eq!(found, expected, "at step {number} of {steps:?}");
            }
        }
    }
}

#[test]
fn taking_over_waits_for_the_rollout_and_no_longer() {
    play(&[Deploy(ON, 2), Is("conflict"), Deploy(OFF, 0), Is("conflict"), Deploy(OFF, 1), Is("conflict")]);
    play(&[Deploy(OFF, 0), Leader("a"), Is("conflict"), Deploy(OFF, 2), Is("clear")]);
    play(&[
        Deploy(OFF, 2),
        Wrote(CILIUM, 1),
        Is("conflict for 2s"),
        Wrote(CILIUM, 3),
        Is("clear"),
        Is("clear"),
    ]);
}

#[test]
fn a_write_that_no_rollout_explains_holds_for_a_minute() {
    play(&[
        Deploy(OFF, 2),
        Is("clear"),
        Wrote(CILIUM, 10),
        Is("conflict for 50s"),
        Wrote(CILIUM, 60),
        Is("clear"),
    ]);
    // No pod restarts when only the ConfigMap changes.
    play(&[Deploy(ON, 2), Is("conflict"), Wrote(CILIUM, 10), Config(""), Is("conflict for 50s")]);
}

#[test]
fn without_a_deployment_any_slice_of_theirs_is_a_conflict() {
    play(&[Wrote("velero", 1), Wrote(MARLINE, 1), Is("clear"), Wrote(CILIUM, 900), Is("conflict")]);
}

#[test]
fn an_upgrade_of_cilium_does_not_stop_the_writer_even_if_that_restarts() {
    play(&[Deploy(OFF, 2), Leader("a"), Is("clear"), Deploy(OFF, 0), Is("clear"), Leader("b"), Is("clear")]);
    let restart =
        |writer, expected| play(&[Wrote(MARLINE, 9), Reported(writer), Deploy(OFF, 1), Is(expected)]);
    restart(Some(SliceWriter::Marline), "clear");
    restart(Some(SliceWriter::CiliumOperator), "conflict");
    restart(None, "conflict");
}

#[test]
fn handing_back_lasts_until_cilium_operator_has_another_leader() {
    let begun = [Deploy(OFF, 2), Leader("a"), Is("clear"), Deploy(ON, 1), Is("clear")];
    for rest in [
        &[Leader("b"), Is("conflict"), Leader("a"), Is("conflict")][..],
        &[Leader(""), Is("conflict")],
        &[Deploy(ON, 2), Is("conflict")],
        &[Wrote(CILIUM, 0), Is("conflict")],
        // Rolled back, with a pod that has slices on still about.
        &[Deploy(OFF, 1), Is("clear"), Leader("b"), Is("conflict"), Deploy(OFF, 2), Is("clear")],
    ] {
        play(&[&begun, rest].concat());
    }
    play(&[Deploy(OFF, 2), Is("clear"), Deploy(ON, 0), Is("conflict")]);
    play(&[Wrote(MARLINE, 9), Leader("a"), Deploy(ON, 1), Is("conflict")]);
}
