//! The objects of Gateway API in a world, and how they name one another.

use marline_api::foreign::gateway::{
    BackendTlsSpec, CONTROLLER, GROUP, GatewaySpec, Listener, ObjectRef, RouteSpec, SetSpec,
};
use marline_api::schema::suggestion;
use marline_kit::Key;
use marline_listeners::{
    GatewayStores,
    model::{self, BackendProblem, Problem},
};
use serde::de::DeserializeOwned;

use super::{Id, Kind, World};
use crate::{finding::Finding, input::Field};

impl World {
    pub fn gateway_stores(&self, findings: &mut Vec<Finding>) -> GatewayStores {
        GatewayStores {
            classes: self.store(Kind::GatewayClass, findings),
            gateways: self.store(Kind::Gateway, findings),
            sets: self.store(Kind::GatewayListenerSet, findings),
            http_routes: self.store(Kind::HTTPRoute, findings),
            grpc_routes: self.store(Kind::GRPCRoute, findings),
            tls_routes: self.store(Kind::TLSRoute, findings),
            tcp_routes: self.store(Kind::TCPRoute, findings),
            udp_routes: self.store(Kind::UDPRoute, findings),
            policies: self.store(Kind::BackendTLSPolicy, findings),
            grants: self.store(Kind::ReferenceGrant, findings),
            profiles: self.store(Kind::EnvoyProfile, findings),
        }
    }

    /// One that is missing or cannot be read is empty.
    pub fn spec<Spec: DeserializeOwned + Default>(&self, id: &Id) -> Spec {
        self.get(id).and_then(|it| Spec::deserialize(&it.json["spec"]).ok()).unwrap_or_default()
    }

    /// What decides whether an object is marline's, each with the field that names it.
    pub fn parents(&self, id: &Id) -> Vec<(Field, Id)> {
        let parent = |it: &ObjectRef| {
            let (group, kind) = it.type_or(GROUP, "Gateway");
            let kind = Kind::named(group, kind)
                .filter(|it| matches!(it, Kind::Gateway | Kind::GatewayListenerSet | Kind::ListenerSet))?;
            Some(kind.id(key_of(it, id)))
        };
        match id.kind {
            Kind::Gateway => {
                let class = Key::cluster(&self.spec::<GatewaySpec>(id).gateway_class_name);
                vec![("spec.gatewayClassName".into(), Kind::GatewayClass.id(class))]
            }
            Kind::GatewayListenerSet => {
                let gateway =
                    parent(&self.spec::<SetSpec>(id).parent_ref).filter(|it| it.kind == Kind::Gateway);
                gateway.map(|it| ("spec.parentRef".into(), it)).into_iter().collect()
            }
            kind if kind.is_route() => {
                let all = self.spec::<RouteSpec>(id).parent_refs.into_iter().enumerate();
                all.filter_map(|(at, it)| Some((Field::from("spec.parentRefs").index(at), parent(&it)?)))
                    .collect()
            }
            _ => Vec::new(),
        }
    }

    /// Whether it is of a class that another controller has.
    pub fn is_anothers(&self, id: &Id) -> bool {
        match id.kind {
            Kind::GatewayClass => {
                self.get(id).is_some_and(|it| it.json["spec"]["controllerName"] != CONTROLLER)
            }
            _ => self.parents(id).iter().any(|(_, parent)| self.is_anothers(parent)),
        }
    }

    /// Those of a Gateway, or of a ListenerSet that names one.
    pub fn listeners(&self, id: &Id) -> Vec<Listener> {
        self.spec::<GatewaySpec>(id).listeners
    }

    /// The Secrets and ConfigMaps that these kinds name, less those of other controllers' Gateways.
    pub(super) fn gateway_certificates(&self) -> Vec<Id> {
        let mut all = Vec::new();
        for kind in [Kind::Gateway, Kind::GatewayListenerSet, Kind::BackendTLSPolicy] {
            for id in self.all(kind).map(|(key, _)| kind.id(key.clone())).filter(|it| !self.is_anothers(it)) {
                let GatewaySpec { listeners, tls, .. } = self.spec(&id);
                let secrets =
                    listeners.into_iter().filter_map(|it| it.tls).flat_map(|it| it.certificate_refs);
                let secrets = secrets.chain(tls.backend.client_certificate_ref);
                let frontends =
                    tls.frontend.per_port.into_iter().map(|it| it.tls).chain([tls.frontend.default]);
                let bundles = frontends.filter_map(|it| it.validation).flat_map(|it| it.ca_certificate_refs);
                let bundles = bundles.chain(self.spec::<BackendTlsSpec>(&id).validation.ca_certificate_refs);
                all.extend(secrets.map(|it| Kind::Secret.id(key_of(&it, &id))));
                all.extend(bundles.map(|it| Kind::ConfigMap.id(key_of(&it, &id))));
            }
        }
        // Any text may stand in a reference, and it goes into the path of a request.
        let is_name = |it: &str| it.parse::<marline_api::ObjectName>().is_ok();
        all.retain(|it| is_name(&it.key.name) && it.key.namespace.as_deref().is_some_and(is_name));
        all
    }

    /// Why an object cannot be judged, if that is so.
    pub fn doubt_of(&self, id: &Id) -> Option<String> {
        let why = if self.sealed.contains(id) {
            "is encrypted or may not be read: check it with --live, and the right to get it"
        } else if !self.may_lack(id) {
            return None;
        } else if self.is_live {
            "may not be read: ask for the right to list its kind"
        } else {
            "is not in the input: add it, or use --live"
        };
        Some(format!("{id} {why}"))
    }

    /// The same for the object that a problem is with.
    pub fn doubt(&self, problem: &Problem) -> Option<String> {
        match problem {
            Problem::Backend(service, _) => self.doubt_of(&Kind::Service.id(Key::clone(service))),
            Problem::Certificate(reference, _) => self.doubt_of(&reference.into()),
            _ => None,
        }
    }

    /// Suggests a Service of the same namespace, for a backend that may be misspelt.
    pub fn with_a_hint(&self, finding: Finding, problem: &Problem) -> Finding {
        const MOST_COMPARED: usize = 200;
        let Problem::Backend(service, BackendProblem::Missing) = problem else { return finding };
        let first = Key { name: String::new(), namespace: service.namespace.clone() };
        let near = self.objects.get(&Kind::Service).into_iter().flat_map(|all| all.range(&first..));
        let near =
            near.map(|(key, _)| key).take_while(|it| it.namespace == service.namespace).take(MOST_COMPARED);
        let is_a_slip = |it: &&str| strsim::damerau_levenshtein(it, &format!("{:.63}", service.name)) <= 2;
        match suggestion(&service.name, near.map(|it| &*it.name).filter(is_a_slip)) {
            Some(meant) => Finding {
                fix: Some(format!("did you mean {meant}? If not, {}", finding.fix.unwrap_or_default())),
                ..finding
            },
            None => finding,
        }
    }

    /// Pods are not in Git, so a Service has endpoints unless the input has slices to say otherwise.
    pub fn may_have_endpoints(&self, problem: &Problem) -> bool {
        let Problem::Backend(service, BackendProblem::NoEndpoints(_)) = problem else { return false };
        !self.is_whole
            && !self.all(Kind::EndpointSlice).any(|(key, slice)| {
                key.namespace == service.namespace
                    && slice.json["metadata"]["labels"]["kubernetes.io/service-name"] == *service.name
            })
    }
}

pub fn key_of(reference: &ObjectRef, from: &Id) -> Key {
    Key {
        namespace: reference.namespace.clone().or_else(|| from.key.namespace.clone()),
        name: reference.name.clone(),
    }
}

impl From<&model::Object> for Id {
    fn from(object: &model::Object) -> Self {
        use model::Kind as Model;
        let kind = match object.kind() {
            Model::EnvoyFleet => Kind::EnvoyFleet,
            Model::ListenerSet => Kind::ListenerSet,
            Model::Service => Kind::Service,
            Model::EnvoyProfile => Kind::EnvoyProfile,
            Model::GatewayClass => Kind::GatewayClass,
            Model::Gateway => Kind::Gateway,
            Model::GatewayListenerSet => Kind::GatewayListenerSet,
            Model::HTTPRoute => Kind::HTTPRoute,
            Model::GRPCRoute => Kind::GRPCRoute,
            Model::TLSRoute => Kind::TLSRoute,
            Model::TCPRoute => Kind::TCPRoute,
            Model::UDPRoute => Kind::UDPRoute,
            Model::BackendTLSPolicy => Kind::BackendTLSPolicy,
        };
        kind.id(object.key().clone())
    }
}
