//! A pod's routes. The CNI plugin reads them once, so they are set at creation and only judged afterwards.

use jiff::Timestamp;
use kube::ResourceExt;
use marline_kit::Owned;

use super::{
    State,
    book::{self, GuestRoute, Page},
};
use crate::{
    marks,
    observe::PodMeta,
    ovn::attachment::{self, Annotations, Attachment, DefaultRoute},
};

/// Adds `wanted` to the annotations of a pod that is being created.
pub fn give_routes(
    annotations: &mut Annotations,
    provider: &str,
    wanted: &[GuestRoute],
) -> serde_json::Result<()> {
    // A copy of another pod arrives with that pod's routes and mark.
    let (routes, owned) =
        book::merge(&book::routes_in(annotations, provider)?, &owned(annotations, provider), wanted);
    if routes.is_empty() {
        annotations.remove(&attachment::routes_key(provider));
    } else {
        annotations.insert(attachment::routes_key(provider), serde_json::to_string(&routes)?);
    }
    // Even an empty mark shows that the webhook saw the pod.
    annotations.insert(marks::routes_mark(provider), owned.into());
    Ok(())
}

/// The state of a running pod, and the routes that it has.
pub fn judge(
    pod: &PodMeta,
    Attachment { provider, default_route, .. }: &Attachment,
    page: &Page,
    wanted: &[GuestRoute],
    declared_since: Option<Timestamp>,
) -> (State, Vec<GuestRoute>) {
    let current = book::routes_in(pod.annotations(), provider).unwrap_or_default();
    let seen = pod.annotations().contains_key(&marks::routes_mark(provider));
    let predates = pod.creation_timestamp().map(|time| time.0) <= declared_since;
    let state = if *default_route == DefaultRoute::Here
        || book::merge(&current, &owned(pod.annotations(), provider), wanted).0 == current
    {
        State::Routed
    } else if !page.settings.pods {
        State::Excluded("set guestRoutes.pods, or give it the routes yourself")
    } else if seen || predates {
        State::PendingRestart
    } else {
        State::Excluded("the webhook did not route it; check that it is installed, then recreate the pod")
    };
    (state, current)
}

fn owned(annotations: &Annotations, provider: &str) -> Owned {
    annotations.get(&marks::routes_mark(provider)).cloned().unwrap_or_default().into()
}
