//! A route of any of the five kinds.

use std::{sync::Arc, time::Duration};

use marline_api::{
    foreign::gateway::{self as api, Document, GROUP, RouteSpec},
    listeners::Timeout,
};
use marline_kit::Key;
use marline_xds::model::{Match, Retry};

use super::{
    bad,
    filters::{combine, filters},
    listener::parse_hostname,
    matches::matches,
    references::{key_of, service},
    unknown_in, unknown_outside,
};
use crate::{
    model::{
        Backend, Fault, GatewayProblem, Kind, Object, Origin, Parent, Problem, RouteObject, Rule, TlsPolicy,
    },
    source::{Objects, created, ports_of},
};

const MAX_WEIGHT: u32 = 1_000_000;
const MAX_ATTEMPTS: u32 = 250;
/// For all of a route's regular expressions. Envoy compiles each again whenever anything in its table changes.
const EXPRESSION_BUDGET: u64 = 20_000;

/// The BackendTLSPolicies that name a Service, the oldest first.
pub(crate) type Policies<'a> = &'a dyn Fn(&Key) -> Vec<Arc<TlsPolicy>>;

/// A route and those of its parents that `is_ours` takes. `None` if there is none, so that another controller's
/// route costs little.
pub(crate) fn route(
    objects: Objects<'_>,
    object: &Object,
    document: &Document,
    is_ours: impl Fn(&Object) -> bool,
    policies: Policies<'_>,
) -> Option<(RouteObject, Vec<Parent>)> {
    let (spec, unknown) = document.spec::<RouteSpec>();
    let parents = spec.parent_refs.iter().enumerate().filter_map(|(at, it)| parent(object, at, it));
    let parents =
        Some(parents.filter(|it| is_ours(&it.object)).collect::<Vec<_>>()).filter(|it| !it.is_empty())?;

    let hostname = |(at, name): (_, &String)| {
        let origin = object.at("spec.hostnames[]", &[at]);
        if matches!(object.kind(), Kind::TCPRoute | Kind::UDPRoute) {
            return Err(bad(&origin, name, "TCP and UDP carry no hostname, so remove it"));
        }
        parse_hostname(&origin, name)
    };
    let hostnames: Result<Box<[_]>, _> = spec.hostnames.iter().enumerate().map(hostname).collect();
    let of_route = unknown_outside(&object.at("spec", &[]), "spec.rules[", &unknown);
    let mut reader = Reader { objects, object, policies, bad_references: Vec::new() };
    let specs = spec
        .rules
        .unwrap_or_else(|| vec![api::Rule::default(); usize::from(object.kind() == Kind::HTTPRoute)]);
    let (mut rules, mut dropped, mut spent) = (Vec::new(), Vec::new(), 0);
    for (at, spec) in specs.iter().enumerate() {
        let origin = object.at("spec.rules[]", &[at]);
        let (matches, bad_match) = reader.matches(at, spec);
        let refusal = of_route.clone().or_else(|| unknown_in(&origin, &unknown)).or(bad_match);
        let rule = refusal.map_or_else(|| reader.rule(at, spec, &matches), Err).unwrap_or_else(|fault| {
            if matches!(*fault.problem, Problem::Gateway(GatewayProblem::WrongKind { .. })) {
                reader.bad_references.push(fault.clone());
            }
            dropped.push(fault);
            Rule::new(origin, Box::default(), Box::default())
        });
        let mut rule = Rule { name: spec.name.as_deref().map(Into::into), matches, ..rule };
        spent += rule.expression_cost();
        if spent > EXPRESSION_BUDGET && rule.expression_cost() > 0 {
            dropped.retain(|it| it.origin.field.index() != at);
            dropped.push(rule.origin.clone().has(GatewayProblem::TooManyExpressions));
            let plain = rule.matches.into_iter().filter(|it| it.expressions().next().is_none());
            rule = Rule::new(rule.origin, plain.collect(), Box::default());
        }
        rules.push(Arc::new(rule));
    }
    let of_all_rules = dropped.first().filter(|_| dropped.len() == rules.len()).cloned();
    let route = RouteObject {
        object: object.clone(),
        created: created(&document.metadata),
        refusal: hostnames.as_ref().err().cloned().or(of_route).or(of_all_rules).map(Box::new),
        // Without its hostnames, it would take every other's requests.
        rules: if hostnames.is_ok() { rules.into() } else { Box::default() },
        hostnames: hostnames.unwrap_or_default(),
        dropped: dropped.into(),
        bad_references: reader.bad_references.into(),
    };
    Some((route, parents))
}

fn parent(object: &Object, at: usize, reference: &api::ObjectRef) -> Option<Parent> {
    let kind = match reference.type_or(GROUP, "Gateway") {
        (GROUP, "Gateway") => Kind::Gateway,
        (GROUP, "ListenerSet") => Kind::GatewayListenerSet,
        (marline_api::GROUP, "ListenerSet") => Kind::ListenerSet,
        _ => return None,
    };
    Some(Parent {
        origin: object.at("spec.parentRefs[]", &[at]),
        object: Object::new(kind, key_of(reference, object)),
        section: reference.section_name.clone(),
        port: reference.port,
    })
}

struct Reader<'a> {
    objects: Objects<'a>,
    object: &'a Object,
    policies: Policies<'a>,
    bad_references: Vec<Fault>,
}

impl Reader<'_> {
    /// Those that can be served, and the fault of the first that cannot.
    fn matches(&self, rule: usize, spec: &api::Rule) -> (Box<[Match]>, Option<Fault>) {
        let (any, mut fault) = ([api::Match::default()], None);
        let all = if spec.matches.is_empty() { &any[..] } else { &spec.matches };
        let all = all.iter().enumerate().filter_map(|(at, it)| {
            matches(&self.object.at("spec.rules[].matches[]", &[rule, at]), it)
                .map_err(|it| fault.get_or_insert(it).clone())
                .ok()
        });
        (all.collect(), fault)
    }

    /// All of a rule but its name and matches.
    fn rule(&mut self, rule: usize, spec: &api::Rule, matches: &[Match]) -> Result<Rule, Fault> {
        let (object, origin) = (self.object, self.object.at("spec.rules[]", &[rule]));
        let has_http_fields = !spec.matches.is_empty()
            || !spec.filters.is_empty()
            || spec.backend_refs.iter().any(|it| !it.filters.is_empty());
        if has_http_fields && !object.kind().routes_requests() {
            return Err(bad(&origin, "filters", "this kind of route has only backendRefs"));
        }
        let origin_of = |at| object.at("spec.rules[].filters[]", &[rule, at]);
        let own = filters(&spec.filters, origin_of, matches, &mut |origin, it, share| {
            self.backend(origin, it, share)
        })?;
        let mut backends = Vec::new();
        for (backend, spec) in spec.backend_refs.iter().enumerate() {
            let (origin, weight) =
                (object.at("spec.rules[].backendRefs[]", &[rule, backend]), spec.weight.unwrap_or(1));
            if weight > MAX_WEIGHT {
                return Err(bad(&origin.at("weight"), &weight, "use a weight of up to 1000000"));
            }
            let origin_of = |at| object.at("spec.rules[].backendRefs[].filters[]", &[rule, backend, at]);
            let filters = filters(&spec.filters, origin_of, matches, &mut |origin, it, share| {
                self.backend(origin, it, share)
            })?;
            own.iter().zip(&filters).try_for_each(|(own, of_backend)| combine(&origin, own, of_backend))?;
            backends.push(Backend { filters, ..self.backend(origin, &spec.target(), weight) });
        }
        let limit = |leaf, text: &Option<String>| {
            Ok::<_, Fault>(duration(&origin.at(leaf), text.as_deref())?.filter(|it| !it.is_zero()))
        };
        let whole = limit("timeouts.request", &spec.timeouts.request)?;
        let each = limit("timeouts.backendRequest", &spec.timeouts.backend_request)?;
        let retry = spec.retry.as_ref().map(|it| retry(&origin.at("retry"), it, each)).transpose()?;
        // With one attempt, the two limits are on the same thing.
        let timeout = if retry.is_some() { whole } else { whole.into_iter().chain(each).min() };
        Ok(Rule {
            timeout,
            retry: retry.map(Box::new),
            filters: own,
            ..Rule::new(origin, Box::default(), backends.into())
        })
    }

    fn backend(&mut self, origin: Origin, reference: &api::ObjectRef, weight: u32) -> Backend {
        let key = service(self.objects, &origin, reference).and_then(|key| match reference.port {
            Some(_) => Ok(key),
            None => Err(bad(&origin.at("port"), "", "name one of the Service's ports")),
        });
        let backend =
            Backend::new(origin, key_of(reference, self.object).into(), reference.port.unwrap_or(0), weight);
        match key {
            Ok(key) => Backend { tls: self.policy(&key, backend.port).map(|it| it.tls.clone()), ..backend },
            Err(fault) => {
                self.bad_references.push(fault);
                Backend { is_refused: true, ..backend }
            }
        }
    }

    /// One for the port goes before one for the whole Service.
    fn policy(&self, key: &Key, port: u16) -> Option<Arc<TlsPolicy>> {
        let all = Some((self.policies)(key)).filter(|all| !all.is_empty())?;
        let service = self.objects.service(key)?;
        let name = ports_of(&service).iter().find(|it| it.port == i32::from(port))?.name.as_ref();
        let first = |section: Option<&String>| {
            all.iter()
                .find(|it| it.targets.iter().any(|it| it.service == *key && it.section.as_ref() == section))
        };
        first(name).or_else(|| first(None)).cloned()
    }
}

fn duration(origin: &Origin, text: Option<&str>) -> Result<Option<Duration>, Fault> {
    let parse = |text: &str| {
        text.parse::<Timeout>().map_err(|_| bad(origin, text, "use a duration such as 5s or 1h30m"))
    };
    Ok(text.map(parse).transpose()?.as_ref().map(Timeout::duration))
}

fn retry(origin: &Origin, spec: &api::Retry, timeout: Option<Duration>) -> Result<Retry, Fault> {
    if let Some(code) = spec.codes.iter().find(|code| !(400..600).contains(*code)) {
        return Err(bad(origin, code, "use a status from 400 to 599"));
    }
    let asked = spec.attempts.unwrap_or(1);
    let attempts = u32::try_from(asked).ok().filter(|&it| it <= MAX_ATTEMPTS);
    Ok(Retry {
        attempts: attempts.ok_or_else(|| bad(origin, &asked, "use up to 250 attempts"))?,
        codes: spec.codes.clone(),
        backoff: duration(origin, spec.backoff.as_deref())?,
        timeout,
    })
}
