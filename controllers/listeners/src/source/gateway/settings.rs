//! What a Gateway's class, profile and infrastructure come to, and the fleet of a Gateway with Envoys of its own.

use std::{collections::BTreeMap, net::IpAddr, sync::Arc};

use k8s_openapi::api::core::v1::Service;
use kube::api::ObjectMeta;
use marline_api::{
    LabelKey, LabelValue,
    foreign::gateway::{Document, GatewaySpec},
    listeners::{EnvoyProfileSpec, Envoys, ServiceType, TrafficPolicy, Transport},
};
use marline_kit::{Key, ShortHash};

use super::{bad, class, class::Class, is_marked, references::wrong_kind, unknown_outside};
use crate::{
    model::{
        Fault, Fleet, FleetKey, GatewayProblem, Kind, Object, Origin, Port, PortMapping, Role, gateway_of,
        own_key,
    },
    source::{
        Objects,
        fleet::{families, made_for, traffic},
    },
};

const MAX_REPLICAS: u16 = 10;
/// What a Gateway's own profile may set. The rest would choose what code runs, where, or what it can reach.
const TENANTS_FIELDS: [&str; 5] = [
    "spec.envoys.replicas",
    "spec.envoys.resources",
    "spec.traffic.clientAddress",
    "spec.traffic.tlsShards",
    "spec.traffic.shardRoutes",
];
/// The pod has these two ports for itself, so listeners on them are bound elsewhere.
const MOVED_PORTS: [(u16, u16); 2] = [(10900, 64510), (10901, 64511)];

/// A Gateway of one of marline's classes.
pub(super) struct Settings {
    pub spec: GatewaySpec,
    pub unknown: Vec<String>,
    pub fleet: FleetKey,
    pub profile: EnvoyProfileSpec,
    pub refusal: Option<Fault>,
    /// Whether that shuts its listeners. Otherwise Envoys that run already stay as they are, and serve.
    pub is_closed: bool,
    pub addresses: Result<Vec<IpAddr>, Fault>,
}

/// `None` if it is another controller's.
pub(super) fn settings(objects: Objects<'_>, object: &Object, gateway: &Document) -> Option<Settings> {
    let (spec, unknown) = gateway.spec::<GatewaySpec>();
    let class_object = Object::new(Kind::GatewayClass, Key::cluster(&spec.gateway_class_name));
    let (class, by_class) = (class(objects, &class_object), object.at("spec.gatewayClassName", &[]));
    let mut closing = match &class {
        None if objects.document(&class_object).is_some() || !is_marked(gateway) => return None,
        None => Some(by_class.has(GatewayProblem::ClassMissing(spec.gateway_class_name.clone()))),
        Some(class) => class.fault().map(|_| by_class.has(GatewayProblem::ClassNotAccepted(class_object))),
    }
    .or_else(|| unknown_outside(&object.at("spec", &[]), "spec.listeners[", &unknown));
    let (mut fleet, mut profile, mut refusal) =
        (own_fleet_key(&gateway.metadata), EnvoyProfileSpec::default(), None);
    match class {
        Some(Class::OwnEnvoys(of_class)) => {
            profile = *of_class;
            refusal = overlay(objects, object, &spec, &mut profile)
                .and(check_metadata(object, &spec, &profile))
                .err();
        }
        Some(Class::Fleet(key, _)) => {
            fleet = key.into();
            let origin = || object.at("spec.infrastructure", &[]).has(GatewayProblem::InfrastructureIsShared);
            closing = closing.or_else(|| (spec.infrastructure != <_>::default()).then(origin));
        }
        Some(Class::Refused(_)) | None => {}
    }
    let mut types = spec.addresses.iter().enumerate().filter_map(|(at, it)| Some((at, it.type_.as_ref()?)));
    let address_type = types.find(|(_, type_)| *type_ != "IPAddress").map(|(at, type_)| {
        object.at("spec.addresses[].type", &[at]).has(GatewayProblem::AddressType(type_.clone()))
    });
    Some(Settings {
        addresses: addresses(object, &spec, &profile),
        is_closed: closing.is_some(),
        refusal: closing.or(refusal).or(address_type),
        spec,
        unknown,
        fleet,
        profile,
    })
}

/// Lays a Gateway's own profile over its class's, as far as it may be.
fn overlay(
    objects: Objects<'_>,
    object: &Object,
    spec: &GatewaySpec,
    class: &mut EnvoyProfileSpec,
) -> Result<(), Fault> {
    let Some(reference) = &spec.infrastructure.parameters_ref else { return Ok(()) };
    let (origin, type_) = (object.at("spec.infrastructure.parametersRef", &[]), reference.type_or("", ""));
    if type_ != (marline_api::GROUP, "EnvoyProfile") {
        return Err(wrong_kind(&origin, Role::GatewayParameters, type_));
    }
    let named = Object::new(Kind::EnvoyProfile, Key::namespaced(object.namespace(), &reference.name));
    let Some(own) = objects.profile(named.key()) else {
        return Err(origin.has(GatewayProblem::ParametersMissing(named)));
    };
    let (envoys, traffic) =
        (own.spec.envoys.clone().unwrap_or_default(), own.spec.traffic.clone().unwrap_or_default());
    let merged = class.traffic.get_or_insert_default();
    merged.client_address = traffic.client_address.or(merged.client_address.take());
    merged.tls_shards = traffic.tls_shards.or(merged.tls_shards);
    merged.shard_routes = traffic.shard_routes.or(merged.shard_routes);

    let mut fields = Vec::new();
    for (name, value) in serde_json::json!(own.spec).as_object().into_iter().flatten() {
        match value.as_object() {
            Some(inner) => fields.extend(inner.keys().map(|field| format!("spec.{name}.{field}"))),
            None => fields.push(format!("spec.{name}")),
        }
    }
    fields.retain(|field| !TENANTS_FIELDS.contains(&field.as_str()));
    if !fields.is_empty() {
        return Err(origin.has(GatewayProblem::OnlyForClasses(named, fields)));
    }
    let most = class.max_replicas.unwrap_or(MAX_REPLICAS);
    if envoys.replicas > Some(most) {
        return Err(origin.has(GatewayProblem::TooManyReplicas(named, most)));
    }
    let merged = class.envoys.get_or_insert_default();
    merged.replicas = envoys.replicas.or(merged.replicas);
    merged.resources = envoys.resources.or(merged.resources);
    Ok(())
}

fn check_metadata(object: &Object, spec: &GatewaySpec, profile: &EnvoyProfileSpec) -> Result<(), Fault> {
    let check = |origin: &Origin, key: &String| {
        key.parse::<LabelKey>()
            .map_err(|_| bad(origin, key, "use a key such as team or example.com/team"))?;
        let is_allowed = |prefix: &str| {
            prefix != marline_api::GROUP
                && profile.allowed_metadata_prefixes.iter().any(|it| it.as_str() == prefix)
        };
        if key.split_once('/').is_none_or(|(prefix, _)| is_allowed(prefix)) {
            return Ok(());
        }
        Err(origin.clone().has(GatewayProblem::MetadataPrefix(key.clone())))
    };
    let labels = object.at("spec.infrastructure.labels", &[]);
    for (key, value) in &spec.infrastructure.labels {
        check(&labels, key)?;
        value
            .parse::<LabelValue>()
            .map_err(|_| bad(&labels, value, "use up to 63 letters, digits and hyphens"))?;
    }
    let annotations = object.at("spec.infrastructure.annotations", &[]);
    spec.infrastructure.annotations.keys().try_for_each(|key| check(&annotations, key))
}

fn addresses(object: &Object, spec: &GatewaySpec, profile: &EnvoyProfileSpec) -> Result<Vec<IpAddr>, Fault> {
    let service = profile.envoys.as_ref().and_then(|it| it.service.as_ref());
    let mut all = Vec::<IpAddr>::new();
    for (at, address) in spec.addresses.iter().enumerate().filter(|(_, it)| !it.value.is_empty()) {
        let refuse = |why| {
            object
                .at("spec.addresses[].value", &[at])
                .has(GatewayProblem::AddressNotUsable(address.value.clone(), why))
        };
        let ip: IpAddr = address.value.parse().map_err(|_| refuse("it is no IP address"))?;
        if all.iter().any(|other| other.is_ipv4() == ip.is_ipv4()) {
            return Err(refuse("a Service has only one address of each family"));
        }
        if service.is_some_and(|it| it.type_ != ServiceType::LoadBalancer) {
            return Err(refuse("the class's Services are not of type LoadBalancer"));
        }
        all.push(ip);
    }
    Ok(all)
}

pub(crate) fn own_fleet_key(gateway: &ObjectMeta) -> FleetKey {
    let text = |field: &Option<String>| field.clone().unwrap_or_default();
    own_key(&Key::namespaced(&text(&gateway.namespace), &text(&gateway.name)), &text(&gateway.uid)).into()
}

/// The name of what marline makes for a Gateway. A Gateway's name may be too long for a Service, and have dots.
pub(crate) fn own_name(gateway: &Key) -> Key {
    let name = Some(format!("marline-{}", gateway.name)).filter(|it| it.len() <= 63 && !it.contains('.'));
    let shortened =
        || format!("marline-{:.42}-{}", gateway.name.replace('.', "-"), ShortHash::of(&gateway.name));
    Key { name: name.unwrap_or_else(shortened), ..gateway.clone() }
}

/// A Gateway's own Envoys.
pub(crate) struct OwnFleet {
    pub fleet: Fleet,
    /// Once marline has made it.
    pub service: Option<Arc<Service>>,
    /// `None` while the Gateway asks for something that cannot be made.
    pub infrastructure: Option<Infrastructure>,
}

/// What is to be made for it.
pub(crate) struct Infrastructure {
    pub class: String,
    pub envoys: Envoys,
    pub labels: BTreeMap<String, String>,
    pub annotations: BTreeMap<String, String>,
    pub addresses: Vec<IpAddr>,
}

/// `None` unless `key` is that of a Gateway's own Envoys, and it should have them.
pub(crate) fn own_fleet(objects: Objects<'_>, key: &FleetKey) -> Option<OwnFleet> {
    let object = gateway_of(key)?;
    let Settings { spec, profile, refusal, addresses, .. } =
        settings(objects, &object, &*objects.document(&object)?).filter(|it| it.fleet == *key)?;
    let service =
        objects.service(&own_name(object.key())).filter(|it| made_for(&it.metadata).as_ref() == Some(key));
    let envoys = profile.envoys.unwrap_or_default();
    let moved = MOVED_PORTS.map(|(number, target)| {
        let port = Port { number, transport: Transport::Tcp };
        (port, PortMapping { port, target: Some(target) })
    });
    let fleet = Fleet {
        key: key.clone(),
        grants: Vec::new(),
        insecure: None,
        secure: None,
        ports: moved.into(),
        protocols: vec![Transport::Tcp, Transport::Udp],
        may_add_ports: true,
        permits_insecure: false,
        backend_cidrs: profile.backend_cidrs,
        external_https: None,
        families: service.iter().flat_map(|it| &it.spec).flat_map(families).collect(),
        keeps_source_address: envoys
            .service
            .iter()
            .any(|it| it.external_traffic_policy == Some(TrafficPolicy::Local)),
        traffic: Arc::new(traffic(object.key(), profile.traffic, true)),
    };
    let infrastructure = addresses.ok().filter(|_| refusal.is_none()).map(|addresses| Infrastructure {
        class: spec.gateway_class_name,
        envoys,
        labels: spec.infrastructure.labels,
        annotations: spec.infrastructure.annotations,
        addresses,
    });
    Some(OwnFleet { fleet, service, infrastructure })
}
