//! Gives a pod its routes as it is created.

use kube::ResourceExt;
use marline_kit::Key;

use crate::{
    Cluster,
    observe::{PodMeta, indexes::attachments},
    ovn::attachment::{self, Annotations, Attachment, DefaultRoute, routes_key},
    plan::guests::{RouteBook, give_routes, routes_in},
};

/// Past this the API server would refuse the pod, although the webhook fails open.
const ANNOTATION_LIMIT: usize = 256 << 10;

/// The pod's annotations with routes added, and what its creator should be told.
pub fn with_routes(cluster: &Cluster, book: &RouteBook, pod: &PodMeta) -> (Annotations, Vec<String>) {
    let namespace = cluster.namespaces.get(&Key::cluster(&pod.namespace().unwrap_or_default()));

    let (mut annotations, mut warnings) = (pod.annotations().clone(), Vec::new());
    for Attachment { provider, network, default_route, .. } in &attachments(pod) {
        // A first interface with the default route reaches everything as it is.
        let needs_routes = !attachment::is_primary(provider) || *default_route != DefaultRoute::Here;
        let page = book.page(network, pod.metadata.namespace.as_ref());
        let Some(page) = page.filter(|page| page.settings.pods && needs_routes) else { continue };
        let mut complain = |whose: &str, error: serde_json::Error| {
            warnings.push(format!(
                "the {whose} annotation {} is not a JSON list of routes: {error}",
                routes_key(provider)
            ));
        };
        let inherited = namespace.as_ref().map(|namespace| routes_in(namespace.annotations(), provider));
        let inherited =
            inherited.and_then(|routes| routes.map_err(|error| complain("namespace's", error)).ok());
        let routes = page.routes(*default_route, &inherited.unwrap_or_default());
        if let Err(error) = give_routes(&mut annotations, provider, &routes) {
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
