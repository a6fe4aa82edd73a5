//! The admission webhooks. Both fail open: status says whatever they could not.

pub(crate) mod pods;
pub(crate) mod validate;

use axum::{Json, Router, extract::State, routing::post};
use kube::{
    Resource,
    core::{
        DynamicObject,
        admission::{AdmissionRequest, AdmissionResponse, AdmissionReview},
    },
};
use marline_kit::Availability;
use serde::de::DeserializeOwned;

use self::validate::Judgement;
use crate::{Cluster, observe::PodMeta};

/// The API server drops warnings past a few kilobytes.
const MOST_WARNINGS: usize = 8;

type Review = Json<AdmissionReview<DynamicObject>>;

/// The routes `/validate`, for VpcPeerings and Subnets, and `/guest-routes`, for pods.
pub fn webhooks(cluster: Cluster) -> Router {
    Router::new()
        .route("/validate", post(async |State(cluster), review| answer(&cluster, review, validate)))
        .route("/guest-routes", post(async |State(cluster), review| answer(&cluster, review, route_pod)))
        .with_state(cluster)
}

type Request = AdmissionRequest<DynamicObject>;

fn answer(
    cluster: &Cluster,
    Json(review): Review,
    decide: fn(&Cluster, &Request) -> Option<AdmissionResponse>,
) -> Review {
    let response = match review.try_into() {
        Err(error) => AdmissionResponse::invalid(error),
        Ok(request) if is_loading(cluster) => {
            warn(&request, vec!["marline is starting, and did not look at this".into()])
        }
        Ok(request) => decide(cluster, &request).unwrap_or_else(|| AdmissionResponse::from(&request)),
    };
    Json(response.into_review())
}

fn is_loading(Cluster { peerings, vpcs, subnets, namespaces, .. }: &Cluster) -> bool {
    [peerings.availability(), vpcs.availability(), subnets.availability(), namespaces.availability()]
        .contains(&Availability::Loading)
}

fn validate(cluster: &Cluster, request: &Request) -> Option<AdmissionResponse> {
    let (new, old) = (request.object.as_ref()?, request.old_object.as_ref());
    // Whatever else is changed, such as a finalizer, must never be held up.
    if old.is_some_and(|old| old.data["spec"] == new.data["spec"]) {
        return None;
    }
    let judgement = match request.kind.kind.as_str() {
        "VpcPeering" => validate::peering(cluster, parse(new)?),
        "Subnet" => validate::subnet(cluster, parse(new)?, old.and_then(parse).as_ref()),
        _ => return None,
    };
    Some(match judgement {
        Judgement::Deny(why) => AdmissionResponse::from(request).deny(why),
        Judgement::Allow { warnings } => warn(request, warnings),
    })
}

fn route_pod(cluster: &Cluster, request: &Request) -> Option<AdmissionResponse> {
    let mut metadata = request.object.as_ref()?.metadata.clone();
    metadata.namespace.clone_from(&request.namespace);
    let pod = PodMeta { metadata, ..PodMeta::default() };
    let (annotations, warnings) = pods::with_routes(cluster, &pod);

    let before = serde_json::json!({ "metadata": { "annotations": pod.metadata.annotations.as_ref()? } });
    let after = serde_json::json!({ "metadata": { "annotations": annotations } });
    warn(request, warnings).with_patch(json_patch::diff(&before, &after)).ok()
}

fn parse<K: Resource + DeserializeOwned>(object: &DynamicObject) -> Option<K> {
    object.clone().try_parse().ok()
}

fn warn(request: &Request, mut warnings: Vec<String>) -> AdmissionResponse {
    warnings.truncate(MOST_WARNINGS);
    let mut response = AdmissionResponse::from(request);
    response.warnings = Some(warnings).filter(|warnings| !warnings.is_empty());
    response
}
