//! Gives a pod its routes as it is created.

use kube::ResourceExt;
use marline_kit::Key;

use crate::{
    Cluster, Seed,
    observe::{PodMeta, indexes::pod_providers},
    ovn::attachment::{Annotations, routes_key},
    plan,
    plan::guests::{give_routes, routes_in},
};

/// Past this the API server would refuse the pod, although the webhook fails open.
const ANNOTATION_LIMIT: usize = 256 << 10;

/// The pod's annotations with routes added, and what its creator should be told.
pub fn with_routes(cluster: &Cluster, pod: &PodMeta) -> (Annotations, Vec<String>) {
    let providers = pod_providers(pod);
    let book = plan(&cluster.observe_network(providers.iter().cloned().map(Seed::Network))).guest_routes;
    let namespace = cluster.namespaces.get(&Key::cluster(&pod.namespace().unwrap_or_default()));

    let (mut annotations, mut warnings) = (pod.annotations().clone(), Vec::new());
    for provider in &providers {
        let Some(page) =
            book.page(provider, &Key::of(pod), pod.annotations()).filter(|page| page.settings.pods)
        else {
            continue;
        };
        let mut complain = |whose: &str, error: serde_json::Error| {
            warnings.push(format!(
                "the {whose} annotation {} is not a JSON list of routes: {error}",
                routes_key(provider)
            ));
        };
        let inherited = namespace.as_ref().map(|namespace| routes_in(namespace.annotations(), provider));
        let inherited =
            inherited.and_then(|routes| routes.map_err(|error| complain("namespace's", error)).ok());
        if let Err(error) =
            give_routes(&mut annotations, provider, &page.routes(&inherited.unwrap_or_default()))
        {
            complain("pod's", error);
        }
    }
    if annotations.iter().map(|(key, value)| key.len() + value.len()).sum::<usize>() > ANNOTATION_LIMIT {
        warnings.push(
            "this pod is given no routes, as they would not fit in its annotations: offer fewer subnets"
                .into(),
        );
        return (pod.annotations().clone(), warnings);
    }
    (annotations, warnings)
}
