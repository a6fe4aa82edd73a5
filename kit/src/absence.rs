//! When a 404 may be believed. A proxy, a load balancer or a server that is starting can send one for anything,
//! so only what the API server states in full counts.

use hyper::{Request, header::ACCEPT};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{APIGroup, APIResourceList};
use kube::{
    Client,
    core::{ApiResource, Status},
};
use serde::{Deserialize, de::DeserializeOwned};

use crate::{Error, cause};

const AGGREGATED: &str =
    "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList,application/json";
/// Every server that can have CRDs lists this group, so a list without it is not whole.
const ALWAYS_LISTED: &str = "apiextensions.k8s.io";
/// Other groups under `k8s.io`, such as Gateway API's, come as CRDs.
const BUILT_IN: [&str; 17] = [
    "admissionregistration",
    "apiextensions",
    "apiregistration",
    "authentication",
    "authorization",
    "certificates",
    "coordination",
    "discovery",
    "events",
    "flowcontrol.apiserver",
    "internal.apiserver",
    "networking",
    "node",
    "rbac.authorization",
    "resource",
    "scheduling",
    "storage",
];

/// Whether an API group is Kubernetes' own, so that its kinds cannot be removed from a running cluster.
pub fn is_built_in(group: &str) -> bool {
    !group.contains('.') || group.strip_suffix(".k8s.io").is_some_and(|name| BUILT_IN.contains(&name))
}

/// Whether an error is the API server's word that there is no object of this name.
pub fn of_object(status: &Status, name: &str) -> bool {
    status.is_not_found() && status.details.as_ref().is_some_and(|details| details.name == name)
}

/// Whether the API server's discovery says that it does not serve a kind. It is an error if that cannot be
/// told: the server is not ready, or its discovery is stale, partial or not its own. The caller sets a deadline.
pub async fn of_kind(client: &Client, kind: &ApiResource) -> Result<bool, Error> {
    // A server that is starting answers discovery before it has read the CRDs. Some gateways hide this path.
    match get(client, "/readyz", "*/*").await {
        Err(kube::Error::Api(status)) if matches!(status.code, 403 | 404) => {}
        Err(_) => return Err(Error::Unavailable("the API server's /readyz does not pass".into())),
        Ok(_) => {}
    }
    let groups: Groups = parse("/apis", get(client, "/apis", AGGREGATED).await)?;
    let path = format!("/apis/{}", kind.api_version);
    let resources = match get(client, &path, "application/json").await {
        Err(kube::Error::Api(status)) if status.code == 404 => None,
        reply => Some(parse(&path, reply)?),
    };
    judge(kind, &groups, resources.as_ref()).ok_or_else(|| {
        Error::Unavailable(format!("the discovery of {} is stale or incomplete", kind.api_version))
    })
}

/// Absence needs both documents to agree.
fn judge(kind: &ApiResource, groups: &Groups, resources: Option<&APIResourceList>) -> Option<bool> {
    let version = groups.version(&kind.group, &kind.version);
    let mut aggregated = version.iter().flat_map(|version| &version.resources).map(|it| &it.resource);
    let mut own = resources.iter().flat_map(|list| &list.resources).map(|it| &it.name);
    if aggregated.any(|plural| *plural == kind.plural) || own.any(|plural| *plural == kind.plural) {
        return Some(false);
    }
    let is_whole = match (version, resources) {
        (None, None) => true,
        (Some(version), Some(list)) => {
            version.freshness != Some(Freshness::Stale)
                && list.group_version == kind.api_version
                && !list.resources.is_empty()
        }
        _ => false,
    };
    (is_whole && groups.version(ALWAYS_LISTED, "v1").is_some()).then_some(true)
}

/// `/apis`, in the aggregated form or, through a proxy that drops `Accept`, in the older one.
#[derive(Deserialize)]
struct Groups {
    #[serde(default)]
    items: Vec<Group>,
    #[serde(default)]
    groups: Vec<APIGroup>,
}

#[derive(Deserialize)]
struct Group {
    metadata: Named,
    #[serde(default)]
    versions: Vec<GroupVersion>,
}

#[derive(Deserialize)]
struct Named {
    name: String,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
struct GroupVersion {
    version: String,
    resources: Vec<Served>,
    freshness: Option<Freshness>,
}

#[derive(Clone, Deserialize)]
struct Served {
    resource: String,
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
enum Freshness {
    Current,
    Stale,
}

impl Groups {
    fn version(&self, group: &str, version: &str) -> Option<GroupVersion> {
        let mut aggregated =
            self.items.iter().filter(|it| it.metadata.name == group).flat_map(|it| &it.versions);
        let mut older = self.groups.iter().filter(|it| it.name == group).flat_map(|it| &it.versions);
        let found = aggregated.find(|it| it.version == version).cloned();
        found.or_else(|| older.any(|it| it.version == version).then(GroupVersion::default))
    }
}

async fn get(client: &Client, path: &str, accept: &str) -> kube::Result<String> {
    let request = Request::get(path).header(ACCEPT, accept).body(Vec::new());
    client.request_text(request.map_err(kube::Error::HttpError)?).await
}

fn parse<T: DeserializeOwned>(path: &str, reply: kube::Result<String>) -> Result<T, Error> {
    let text = reply.map_err(|error| Error::Unavailable(format!("{path} fails too: {}", cause(&error))))?;
    serde_json::from_str(&text)
        .map_err(|_| Error::Unavailable(format!("{path} is not the API server's discovery")))
}

#[cfg(test)]
mod tests {
    use kube::core::GroupVersionKind;
    use serde_json::{Value, json};

    use super::*;

    #[test]
    fn only_whole_and_current_discovery_says_that_a_kind_is_absent() {
        let kind = ApiResource::from_gvk(&GroupVersionKind::gvk("kubeovn.io", "v1", "Vpc"));
        let group = |name: &str, plural: &str, freshness: &str| {
            let version =
                json!({"version": "v1", "freshness": freshness, "resources": [{"resource": plural}]});
            json!({"metadata": {"name": name}, "versions": [version]})
        };
        let always = group(ALWAYS_LISTED, "customresourcedefinitions", "Current");
        let with = |plural, freshness| json!({"items": [always, group("kubeovn.io", plural, freshness)]});
        let own = |plurals: &[&str]| {
            let all: Vec<_> = plurals.iter().map(|name| json!({"name": name})).collect();
            json!({"groupVersion": "kubeovn.io/v1", "resources": all})
        };
        let older = |names: &[&str]| {
            let all: Vec<_> =
                names.iter().map(|name| json!({"name": name, "versions": [{"version": "v1"}]})).collect();
            json!({"groups": all})
        };
        for (groups, resources, expected) in [
            (json!({"items": [always]}), Value::Null, Some(true)),
            (older(&[ALWAYS_LISTED]), Value::Null, Some(true)),
            (with("subnets", "Current"), own(&["subnets"]), Some(true)),
            (older(&[ALWAYS_LISTED, "kubeovn.io"]), own(&["subnets"]), Some(true)),
            (with("vpcs", "Stale"), Value::Null, Some(false)),
            (with("vpcs", "Current"), own(&["subnets"]), Some(false)),
            (json!({"items": [always]}), own(&["vpcs"]), Some(false)),
            (json!({}), Value::Null, None),
            (older(&[]), Value::Null, None),
            (older(&[ALWAYS_LISTED, "kubeovn.io"]), Value::Null, None),
            (with("subnets", "Stale"), own(&["subnets"]), None),
            (with("subnets", "Current"), own(&[]), None),
        ] {
            let list = Option::deserialize(&resources).unwrap();
            assert_eq!(
                judge(&kind, &Groups::deserialize(&groups).unwrap(), list.as_ref()),
                expected,
                "{groups} {resources}"
            );
        }
    }

    #[test]
    fn a_group_under_k8s_io_may_still_be_a_crds() {
        assert!(["", "apps", "networking.k8s.io"].into_iter().all(is_built_in));
        assert!(!["cilium.io", "gateway.networking.k8s.io"].into_iter().any(is_built_in));
    }
}
