//! The planner, driven as the controller drives it, with stores that are filled by hand.

mod answers;
mod gateway;
mod golden;
mod incremental;
mod properties;
mod served;
mod services;
mod table;
mod warnings;
mod wire;

use k8s_openapi::api::core::v1::{ConfigMap, Secret, Service};
use kube::Resource;
use marline_api::listeners::{EnvoyFleet, ListenerSet};
use marline_kit::{Key, Store};
use serde::de::DeserializeOwned;

use self::served::Served;
use crate::{
    Acknowledged, Effects, EndpointSlice, Found, Input, Observed, Planner, Role, ledger_of, model::Reference,
    source,
};

const SHARED_PORTS: &str =
    "ports: [{name: http, port: 80, targetPort: 8080}, {name: https, port: 443, targetPort: 8443}]";
const OPEN: &str = "grants: [{namespaceSelector: {}, hostnames: ['*.test'], ports: ['1-65535']}]";
const CLASS: &str = "loadBalancerClass: marline.dev/public";

const NOW: jiff::Timestamp = jiff::Timestamp::constant(1_800_000_000, 0);

/// A cluster with the fleet `edge/envoy`, whose Envoy accepts everything.
struct Scene {
    observed: Observed,
    secrets: Store<Secret>,
    planner: Planner,
    served: Served,
    pending: Vec<Input>,
    /// All that was pending once.
    history: Vec<Input>,
}

fn object<K: DeserializeOwned + Resource<DynamicType = ()>>(key: &str, metadata: &str, fields: &str) -> K {
    let (namespace, name) = key.split_once('/').unwrap();
    let (version, kind) = (K::api_version(&()), K::kind(&()));
    let metadata = format!("namespace: {namespace}, name: {name}, uid: {key}, {metadata}");
    serde_saphyr::from_str(&format!(
        "{{apiVersion: {version}, kind: {kind}, metadata: {{{metadata}}}, {fields}}}"
    ))
    .unwrap()
}

fn born(second: u8) -> String {
    format!("creationTimestamp: '2026-01-01T00:00:{second:02}Z'")
}

fn key(text: &str) -> Key {
    text.split_once('/').map(|(namespace, name)| Key::namespaced(namespace, name)).unwrap()
}

/// `PROTOCOL[:PORT] [HOSTNAME]`, as a listener whose backend is `app`.
fn listener(name: &str, short: &str) -> String {
    let (head, hostname) =
        short.split_once(' ').map_or((short, None), |(head, hostname)| (head, Some(hostname)));
    let (protocol, port) =
        head.split_once(':').map_or((head, None), |(protocol, port)| (protocol, Some(port)));
    let backends = "backends: [{name: app, port: 80}]";
    let fields = [
        Some(format!("name: {name}, protocol: {protocol}")),
        port.map(|port| format!("port: {port}")),
        hostname.map(|hostname| format!("hostname: '{hostname}'")),
        matches!(protocol, "HTTPS" | "TLS").then(|| "tls: {secretName: tls}".into()),
        Some(if protocol.starts_with("HTTP") {
            format!("routes: [{{{backends}}}]")
        } else {
            backends.into()
        }),
    ];
    format!("{{{}}}", fields.into_iter().flatten().collect::<Vec<_>>().join(", "))
}

fn round(planner: &mut Planner, secrets: &Store<Secret>, served: &mut Served) -> Effects {
    served.touched.clear();
    planner.round_now(served, |planner, reference| {
        planner
            .record(reference, secrets.get(reference.key()).as_deref().map_or(Found::Nothing, Found::Secret));
    })
}

impl Scene {
    fn new(service: &str, fleet: &str) -> Self {
        let observed = Observed::default();
        let planner = Planner::new(observed.clone());
        let mut scene = Self {
            observed,
            secrets: Store::default(),
            planner,
            served: Served::default(),
            pending: vec![],
            history: vec![],
        };
        scene.service("edge/envoy", 0, &format!("clusterIP: 10.96.0.1, {service}"));
        scene.fleet(fleet);
        scene
    }

    fn open() -> Self {
        Self::new(SHARED_PORTS, &format!("{OPEN}, {CLASS}"))
    }

    fn fleet(&mut self, fields: &str) {
        self.observed.fleets.insert(object::<EnvoyFleet>(
            "edge/envoy",
            "",
            &format!("spec: {{serviceName: envoy, {fields}}}"),
        ));
        self.pending.push(Input::Fleet(key("edge/envoy")));
    }

    fn service(&mut self, name: &str, birth: u8, spec: &str) {
        let mut service: Service = object(name, &born(birth), &format!("spec: {{{spec}}}"));
        service.status = self.observed.services.get(&key(name)).and_then(|old| old.status.clone());
        self.observed.services.insert(service);
        self.pending.push(Input::Service(key(name)));
    }

    /// The Service `app` with these endpoints, and the Secret `tls`.
    fn tenant(&mut self, namespace: &str, addresses: &[&str]) {
        self.service(
            &format!("{namespace}/app"),
            0,
            "ports: [{name: tcp, port: 80}, {name: udp, port: 80, protocol: UDP}]",
        );
        self.endpoints(&format!("{namespace}/app"), addresses);
        self.secret(namespace);
    }

    fn secret(&mut self, namespace: &str) {
        let issued = rcgen::generate_simple_self_signed(["a.test".to_owned()]).unwrap();
        let data =
            [("tls.crt".into(), issued.cert.pem()), ("tls.key".into(), issued.signing_key.serialize_pem())];
        self.secrets
            .insert(Secret { string_data: Some(data.into()), ..object(&format!("{namespace}/tls"), "", "") });
        self.pending.push(Input::Certificates(Reference::Secret(key(&format!("{namespace}/tls")).into())));
    }

    fn endpoints(&mut self, service: &str, addresses: &[&str]) {
        let family = if addresses.iter().any(|address| address.contains(':')) { "IPv6" } else { "IPv4" };
        let endpoints: Vec<_> =
            addresses.iter().map(|address| format!("{{addresses: ['{address}']}}")).collect();
        let ports = "ports: [{name: tcp, port: 8000}, {name: udp, port: 8001}]";
        let fields = format!("addressType: {family}, {ports}, endpoints: [{}]", endpoints.join(", "));
        let labels = format!("labels: {{kubernetes.io/service-name: {}}}", key(service).name);
        self.observed.slices.insert(object::<EndpointSlice>(service, &labels, &fields));
        self.pending.push(Input::Endpoints(key(service)));
    }

    /// A set of [`listener`]s named `l0`, `l1` and so on.
    fn set(&mut self, name: &str, birth: u8, listeners: &[impl AsRef<str>]) {
        let listeners =
            listeners.iter().enumerate().map(|(at, short)| listener(&format!("l{at}"), short.as_ref()));
        self.set_in_full(name, birth, &listeners.collect::<Vec<_>>().join(", "));
    }

    fn set_in_full(&mut self, name: &str, birth: u8, listeners: &str) {
        let spec = format!("spec: {{fleet: {{namespace: edge, name: envoy}}, listeners: [{listeners}]}}");
        let mut set: ListenerSet = object(name, &born(birth), &spec);
        set.status = self.observed.sets.get(&key(name)).and_then(|old| old.status.clone());
        self.observed.sets.insert(set);
        self.pending.push(Input::Set(key(name)));
    }

    fn delete_set(&mut self, name: &str) {
        self.observed.sets.remove(&key(name));
        self.pending.push(Input::Set(key(name)));
    }

    /// One round of planning, with nothing written.
    fn plan(&mut self) -> Effects {
        self.pending.iter().for_each(|input| self.planner.changed(input));
        self.history.append(&mut self.pending);
        round(&mut self.planner, &self.secrets, &mut self.served)
    }

    fn write_ledger(&mut self, fleet: &Key) -> bool {
        let (key, ledgers) = (ledger_of(fleet), &self.observed.ledgers);
        let new = self
            .planner
            .ledger(fleet, &Acknowledged)
            .map(|data| ConfigMap { data: Some(data), ..object(&key.to_string(), "", "") });
        let old = new.clone().map_or_else(|| ledgers.remove(&key), |new| ledgers.insert(new));
        self.pending
            .extend(source::changed_entries(old.as_deref(), new.as_ref()).into_iter().map(Input::Service));
        self.history.extend(
            source::GatewayClaims::changed(old.as_deref(), new.as_ref())
                .into_iter()
                .map(Input::GatewayClaims),
        );
        self.pending.extend((old.is_some() != new.is_some()).then_some(Input::Ledger(key)));
        old.as_deref() != new.as_ref()
    }

    /// Plans, and writes what the effects name, until nothing changes. Returns the number of writes.
    fn settle(&mut self) -> usize {
        let mut writes = 0;
        for _ in 0..20 {
            let effects = self.plan();
            writes += effects.ledgers.iter().filter(|fleet| self.write_ledger(fleet)).count();
            writes += effects.gateway_api.iter().filter(|it| self.write_gateway_status(it)).count();
            for set in effects.sets.iter().filter_map(|key| self.observed.sets.get(key)) {
                let status = Some(self.planner.set_status(&set, &Acknowledged, NOW).unwrap());
                writes += usize::from(status != set.status);
                self.history.push(Input::SetClaims(Key::of(&*set)));
                self.observed.sets.insert(ListenerSet { status, ..(*set).clone() });
            }
            for old in effects.services.iter().filter_map(|key| self.observed.services.get(key)) {
                let mut new = (*old).clone();
                match self.planner.service_ports(&old, &Acknowledged) {
                    Some(ports) => new.spec.as_mut().unwrap().ports = Some(ports),
                    None => new.status = self.planner.service_status(&old, &Acknowledged).or(new.status),
                }
                if new != *old {
                    writes += 1;
                    self.pending.push(Input::Service(Key::of(&new)));
                    self.observed.services.insert(new);
                }
            }
            if self.pending.is_empty() {
                return writes;
            }
        }
        panic!("the plan does not settle");
    }

    /// Forgets all that is not in the stores.
    fn restart(&mut self) {
        (self.planner, self.served, self.pending) =
            (Planner::new(self.observed.clone()), Served::default(), Vec::new());
        self.planner.start_over(Role::Leader);
    }

    /// For each listener, the reason of its first condition that is amiss, or else its port.
    fn verdicts(&mut self, set: &str) -> Vec<String> {
        self.settle();
        let status = self.observed.sets.get(&key(set)).unwrap().status.clone().unwrap();
        let verdict = |listener: &marline_api::listeners::ListenerStatus| {
            let mut amiss = listener
                .conditions
                .iter()
                .take(4)
                .filter(|it| (it.status == "True") == (it.type_ == "Conflicted"));
            amiss
                .next()
                .map_or_else(|| listener.port.unwrap().to_string(), |condition| condition.reason.clone())
        };
        status.listeners.iter().map(verdict).collect()
    }
}
