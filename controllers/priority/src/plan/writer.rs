//! Whether anyone acts on the annotation. It does nothing unless slices are on, and by default they are off.

use marline_api::priority::{Reason, SliceWriter};
use marline_kit::Verdict;

use super::{Observed, OwnWriter};
use crate::{
    author::{Author, last_author},
    cilium::{Cilium, Duty, OperatorDeployment, Place, Release, SLICES, Setting},
};

/// Who writes slices, and what keeps the annotation from having its effect.
pub(super) fn find(observed: &Observed, own: &OwnWriter) -> (Option<SliceWriter>, Option<Verdict>) {
    let cilium = Cilium::of(observed);
    let unread = unread(observed, &cilium);
    match own {
        OwnWriter::Stopped(why) => (None, Some(why.clone())),
        OwnWriter::Hindered(why) => (Some(SliceWriter::Marline), unread.or_else(|| Some(why.clone()))),
        OwnWriter::Writing => (Some(SliceWriter::Marline), unread),
        OwnWriter::Off => {
            let idle = unread.or_else(|| unwritten(observed, &cilium));
            // Turning slices on would not help such a Cilium, so its age comes first.
            (idle.is_none().then_some(SliceWriter::CiliumOperator), too_old(observed, &cilium).or(idle))
        }
    }
}

/// Why the agents do not read slices.
fn unread(observed: &Observed, cilium: &Cilium) -> Option<Verdict> {
    (cilium.agents_use_slices() == Some(false)).then(|| {
        let fix = match cilium.agent_setting(SLICES) {
            Some(setting @ Setting { place: Place::DaemonSet(_), .. }) => format!("{setting}; remove that"),
            _ => format!(
                "set {SLICES} to \"true\" in ConfigMap {} (in Helm, ciliumEndpointSlice.enabled=true)",
                observed.cilium_config
            ),
        };
        let message = format!("Cilium does not use slices, so the annotation has no effect: {fix}");
        Verdict::waiting(Reason::SlicesDisabled, message)
    })
}

/// Why cilium-operator writes no slices.
fn unwritten(observed: &Observed, cilium: &Cilium) -> Option<Verdict> {
    let operator = observed.cilium_operator();
    let nobody = |cause: &str, fix: &str| {
        let message = format!(
            "nobody writes slices, because {cause}: {fix}, or pass --write-endpoint-slices to marline"
        );
        Some(Verdict::waiting(Reason::SlicesDisabled, message))
    };
    if let Some(setting) = cilium.without_endpoints().filter(|it| it.is_true() && !cilium.is_slim()) {
        let message = format!(
            "{setting}, so cilium-operator has no CiliumEndpoints to make slices from: remove that, or set \
             ces-controller-mode to slim where your Cilium has it"
        );
        return Some(Verdict::stalled(Reason::EndpointsDisabled, message));
    }
    match (cilium.duty(), last_author(&observed.slices)) {
        (Duty::ScaledDown, _) => nobody(&format!("Deployment {operator} has no replicas"), "scale it up"),
        (Duty::Off | Duty::OffByConfigMap, _) => nobody(
            &format!("Deployment {operator} runs with slices off"),
            &format!("run it with --{SLICES}=true"),
        ),
        (Duty::On, Some(Author::Marline))
            if cilium.operator().is_some_and(OperatorDeployment::is_rolling_out) =>
        {
            let message = format!(
                "marline no longer writes slices, and cilium-operator has yet to take over: wait for the rollout \
                 of Deployment {operator}"
            );
            Some(Verdict::waiting(Reason::AwaitingRollout, message))
        }
        (Duty::On, _) | (_, Some(Author::CiliumOperator)) => None,
        // The ConfigMap says the same when only the agents use slices, as they must beside our writer.
        (_, Some(Author::Marline)) => {
            let message = format!(
                "marline wrote the slices and no longer does, and neither a slice nor a Deployment {operator} shows \
                 that cilium-operator has taken over: pass --write-endpoint-slices, or turn slices on in cilium-operator"
            );
            Some(Verdict::waiting(Reason::SlicesDisabled, message))
        }
        (_, None) if cilium.agents_use_slices().is_some() => None,
        (_, None) => {
            let message = format!(
                "there is no ConfigMap {} and no slice written by cilium-operator, so nothing reads the \
                 annotation: install Cilium 1.17 or later, or name its ConfigMap with --cilium-config",
                observed.cilium_config
            );
            Some(Verdict::waiting(Reason::CiliumNotFound, message))
        }
    }
}

fn too_old(observed: &Observed, cilium: &Cilium) -> Option<Verdict> {
    let release = cilium.operator()?.release().filter(|release| *release < Release::PRIORITIES)?;
    let message = format!(
        "Deployment {} runs Cilium {release}, where the annotation has no effect: upgrade to {} or later, or let \
         marline write the slices with --write-endpoint-slices",
        observed.cilium_operator(),
        Release::PRIORITIES
    );
    Some(Verdict::waiting(Reason::CiliumTooOld, message))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::cilium::tests::{ENABLED, OFF, configured, deploy, deploy_agents, put};

    fn outcome(observed: &Observed, own: &OwnWriter) -> String {
        let (writer, verdict) = find(observed, own);
        verdict.map_or_else(|| format!("{:?}", writer.unwrap()), |verdict| verdict.reason.into())
    }

    #[test]
    fn ciliums_settings_decide_whether_the_annotation_has_an_effect() {
        const ON: &str = "args: [--enable-cilium-endpoint-slice]";
        const OLD: &str = "image: 'operator:v1.16.9'";
        let no_endpoints = format!("{ENABLED}, disable-endpoint-crd: 'true'");
        // The ConfigMap, cilium-operator and the agents; then the outcome without marline's writer, and with it.
        for (data, operator, agents, plain, writing) in [
            (ENABLED, "", None, "CiliumOperator", "WriterConflict"),
            (ENABLED, OFF, None, "SlicesDisabled", "Marline"),
            (ENABLED, OFF, Some(OFF), "SlicesDisabled", "SlicesDisabled"),
            ("", ON, None, "CiliumOperator", "WriterConflict"),
            ("", ON, Some(""), "SlicesDisabled", "WriterConflict"),
            ("", ON, Some(ON), "CiliumOperator", "WriterConflict"),
            ("", "", Some(ON), "SlicesDisabled", "Marline"),
            (ENABLED, OLD, None, "CiliumTooOld", "WriterConflict"),
            ("", OLD, Some(ON), "CiliumTooOld", "Marline"),
            (ENABLED, "image: 'operator:v1.17.0'", None, "CiliumOperator", "WriterConflict"),
            (&no_endpoints, "", None, "EndpointsDisabled", "EndpointsDisabled"),
            (
                &no_endpoints,
                "args: [--ces-controller-mode, slim]",
                None,
                "CiliumOperator",
                "EndpointsDisabled",
            ),
            (ENABLED, OFF, Some("args: [--disable-endpoint-crd]"), "EndpointsDisabled", "EndpointsDisabled"),
        ] {
            let observed = configured(data);
            deploy(&observed, operator, 1, "");
            if let Some(agents) = agents {
                deploy_agents(&observed, agents);
            }
            let found = [OwnWriter::Off, OwnWriter::foreseen(&observed)].map(|own| outcome(&observed, &own));
            assert_eq!(found, [plain, writing], "{data}; {operator}; {agents:?}");
        }
    }

    #[test]
    fn slices_are_handed_back_when_the_rollout_ends_though_none_needs_a_write() {
        for (replicas, status, expected) in [
            (2, "observedGeneration: 2, replicas: 2, updatedReplicas: 1", "AwaitingRollout"),
            (2, "observedGeneration: 2, replicas: 2, updatedReplicas: 2", "CiliumOperator"),
            (0, "observedGeneration: 2", "SlicesDisabled"),
        ] {
            let observed = configured(ENABLED);
            put(
                &observed.slices,
                "ces",
                json!({ "metadata": { "managedFields": [{ "manager": "marline-slices" }] } }),
            );
            deploy(&observed, "", replicas, status);
            assert_eq!(outcome(&observed, &OwnWriter::Off), expected, "{status}");
        }
    }
}
