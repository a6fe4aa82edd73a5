//! How bad each fault of an object of Gateway API is, given what the input lacks.

use marline_api::foreign::gateway::{GatewaySpec, Namespaces};
use marline_kit::Key;
use marline_listeners::{
    GatewayReport,
    model::{BackendProblem, Fault, GatewayProblem, Problem, Reference, Target},
};

use super::Found;
use crate::{
    finding::{Finding, Severity},
    rehearsal::{
        Listeners, error_unless,
        listeners::findings::{NAMESPACE_NAME, field_of, lacks_service, needs_labels_of},
    },
    world::{Id, Kind, World},
};

pub struct Judge<'j> {
    pub listeners: &'j Listeners,
    pub world: &'j World,
    pub id: &'j Id,
    pub report: &'j GatewayReport,
    pub found: &'j Found,
}

impl Judge<'_> {
    pub fn of_faults(&self) -> Vec<Finding> {
        let findings = self.report.faults.iter().filter_map(|fault @ Fault { origin, problem }| {
            let (severity, message) = self.judge(problem)?;
            let location = self.world.locate(&Id::from(&origin.object), &field_of(fault));
            let location = match &**problem {
                Problem::Gateway(GatewayProblem::UnknownField(path)) => {
                    let origin = self.world.get(self.id).and_then(|it| it.origin.as_ref());
                    origin.map(|it| it.locate_key(&path.as_str().into()))
                }
                _ => location,
            };
            let finding = Finding::new(severity, problem.gateway_reason(), &message);
            Some(self.world.with_a_hint(finding, problem).on(self.id).at(location))
        });
        findings.collect()
    }

    fn judge(&self, problem: &Problem) -> Option<(Severity, String)> {
        let doubt = match problem {
            // Pods are not in Git.
            Problem::Backend(_, BackendProblem::NoEndpoints(_)) => return None,
            Problem::Gateway(GatewayProblem::Outranked(_) | GatewayProblem::HostnameOfAnotherListener) => {
                return Some((Severity::Warning, problem.to_string()));
            }
            _ if problem.reason().warning().is_some() => {
                return Some((Severity::Warning, problem.to_string()));
            }
            Problem::Gateway(problem) => self.doubt(problem),
            _ => self.world.doubt(problem),
        };
        Some(match doubt {
            Some(doubt) => (Severity::NotEvaluated, doubt),
            None => (error_unless(self.follows_from_doubt(problem)), problem.to_string()),
        })
    }

    /// What the input lacks, that would decide it.
    fn doubt(&self, problem: &GatewayProblem) -> Option<String> {
        let world = self.world;
        match problem {
            GatewayProblem::ParametersMissing(object) | GatewayProblem::ParentMissing(object) => {
                world.doubt_of(&object.into())
            }
            GatewayProblem::ClassMissing(name) => world.doubt_of(&Kind::GatewayClass.id(Key::cluster(name))),
            GatewayProblem::NotPermitted { target, .. } => {
                let target = match target {
                    Target::Service(service) => Id::from(service),
                    Target::Certificates(reference) => Id::from(reference),
                };
                // A grant is kept with what it opens.
                let is_near = |it: &World| {
                    it.get(&target).is_some()
                        || it.all(Kind::ReferenceGrant).any(|(key, _)| key.namespace == target.key.namespace)
                };
                let is_sure = if world.is_live {
                    world.has_listed(Kind::ReferenceGrant, target.key.namespace.as_deref())
                } else {
                    is_near(world) || world.pruned.as_deref().is_some_and(is_near)
                };
                (!is_sure).then(|| {
                    format!(
                        "{target} needs a ReferenceGrant, which is not in the input: add it, or use --live"
                    )
                })
            }
            GatewayProblem::NotAllowedByListeners(parent) => {
                let listeners = world.listeners(&parent.into());
                self.doubt_of_labels(listeners.iter().map(|it| &it.allowed_routes.namespaces))
            }
            GatewayProblem::SetNotAllowed(gateway) => self
                .doubt_of_labels([&world.spec::<GatewaySpec>(&gateway.into()).allowed_listeners.namespaces]),
            _ => None,
        }
    }

    fn doubt_of_labels<'a>(&self, choices: impl IntoIterator<Item = &'a Namespaces>) -> Option<String> {
        let mut keys = choices.into_iter().filter_map(|it| it.selector.as_ref()).flat_map(|it| {
            let of_expressions = it.match_expressions.iter().flatten().map(|it| &it.key);
            it.match_labels.iter().flatten().map(|(key, _)| key).chain(of_expressions)
        });
        let namespace = Kind::Namespace.id(Key::cluster(self.id.key.namespace.as_ref()?));
        self.world.doubt_of(&namespace).filter(|_| keys.any(|key| key != NAMESPACE_NAME))
    }

    /// Whether it is only the consequence of something that could not be evaluated.
    fn follows_from_doubt(&self, problem: &Problem) -> bool {
        let (world, observed) = (self.world, &self.listeners.observed);
        let is_in_doubt = |id: &Id| self.has(id, Severity::NotEvaluated);
        match problem {
            Problem::FleetMissing(fleet) | Problem::FleetUnusable(fleet) => {
                lacks_service(world, observed, fleet)
                    || world.may_lack(&Kind::EnvoyFleet.id(fleet.clone()))
                    || self.ancestors().iter().any(is_in_doubt)
            }
            Problem::NotGranted { namespace, .. } => {
                !world.is_whole && needs_labels_of(observed, Some(namespace))
            }
            Problem::Gateway(
                GatewayProblem::ClassNotAccepted(cause)
                | GatewayProblem::ParentNotAccepted(cause)
                | GatewayProblem::PolicyNotAccepted(cause),
            ) => is_in_doubt(&cause.into()),
            Problem::Gateway(GatewayProblem::ClientCertificateUnusable) => {
                self.ancestors().iter().any(is_in_doubt)
            }
            Problem::Gateway(GatewayProblem::NoAuthority) => {
                self.report.faults.iter().any(|it| match &*it.problem {
                    Problem::Certificate(Reference::ConfigMap(_), _) => world.doubt(&it.problem).is_some(),
                    Problem::Gateway(problem @ GatewayProblem::NotPermitted { .. }) => {
                        self.doubt(problem).is_some()
                    }
                    _ => false,
                })
            }
            _ => false,
        }
    }
}
