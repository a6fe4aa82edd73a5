//! The admission webhooks. Both fail open: status says whatever they could not.

pub(crate) mod books;
pub(crate) mod pods;
pub(crate) mod validate;

use std::sync::Arc;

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
use tokio::sync::{Mutex, Semaphore};

use self::{books::Books, validate::Judgement};
use crate::{
    Cluster,
    controller::aside,
    observe::{PodMeta, indexes::PODS_BY_NETWORK},
};

/// The API server drops warnings past a few kilobytes.
const MOST_WARNINGS: usize = 8;

const PLANS_AT_ONCE: usize = 2;

struct Admission {
    cluster: Cluster,
    books: Mutex<Books>,
    plans: Semaphore,
}

type Review = Json<AdmissionReview<DynamicObject>>;

/// The routes `/validate`, for VpcPeerings and Subnets, and `/guest-routes`, for pods.
pub fn webhooks(cluster: Cluster) -> Router {
    Router::new()
        .route("/validate", post(async |State(state), review| answer(state, review, validate).await))
        .route("/guest-routes", post(async |State(state), review| answer(state, review, route_pod).await))
        .with_state(Arc::new(Admission {
            cluster,
            books: Mutex::default(),
            plans: Semaphore::new(PLANS_AT_ONCE),
        }))
}

type Request = AdmissionRequest<DynamicObject>;

async fn answer<F: Future<Output = Option<AdmissionResponse>>>(
    admission: Arc<Admission>,
    Json(review): Review,
    decide: fn(Arc<Admission>, Request) -> F,
) -> Review {
    let response = match review.try_into() {
        Err(error) => AdmissionResponse::invalid(error),
        Ok(request) if is_loading(&admission.cluster) => {
            warn(&request, vec!["marline is starting, and did not look at this".into()])
        }
        Ok(request) => {
            let unchanged = AdmissionResponse::from(&request);
            decide(admission, request).await.unwrap_or(unchanged)
        }
    };
    Json(response.into_review())
}

fn is_loading(Cluster { peerings, vpcs, subnets, namespaces, .. }: &Cluster) -> bool {
    [peerings.availability(), vpcs.availability(), subnets.availability(), namespaces.availability()]
        .contains(&Availability::Loading)
}

async fn validate(admission: Arc<Admission>, request: Request) -> Option<AdmissionResponse> {
    let (new, old) = (request.object.as_ref()?, request.old_object.as_ref());
    // Whatever else is changed, such as a finalizer, must never be held up.
    if old.is_some_and(|old| old.data["spec"] == new.data["spec"]) {
        return None;
    }
    let (_turn, cluster) = (admission.plans.acquire().await.ok()?, admission.cluster.clone());
    aside(move || judge(&cluster, &request)).await
}

fn judge(cluster: &Cluster, request: &Request) -> Option<AdmissionResponse> {
    let (new, old) = (request.object.as_ref()?, request.old_object.as_ref());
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

async fn route_pod(admission: Arc<Admission>, request: Request) -> Option<AdmissionResponse> {
    let mut metadata = request.object.as_ref()?.metadata.clone();
    metadata.namespace.clone_from(&request.namespace);
    let pod = PodMeta { metadata, ..PodMeta::default() };
    let book = admission.books.lock().await.covering(&admission.cluster, PODS_BY_NETWORK.terms(&pod)).await;
    let (annotations, warnings) = pods::with_routes(&admission.cluster, &book, &pod);

    let before = serde_json::json!({ "metadata": { "annotations": pod.metadata.annotations.as_ref()? } });
    let after = serde_json::json!({ "metadata": { "annotations": annotations } });
    warn(&request, warnings).with_patch(json_patch::diff(&before, &after)).ok()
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
