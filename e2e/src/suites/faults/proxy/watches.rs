//! The watches that pass through the proxy, which can mute them, end them or let them expire.

use std::{
    collections::HashSet,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
};

use anyhow::Result;
use futures::stream;
use http::Uri;
use http_body_util::BodyExt;
use tokio::sync::watch;

use super::Call;

#[derive(Clone, Default)]
pub struct Watches {
    state: watch::Sender<State>,
    opened: Arc<AtomicUsize>,
    expiries: Arc<AtomicUsize>,
}

/// Watches are numbered as they open.
#[derive(Default)]
struct State {
    muted_below: usize,
    ended_below: usize,
    /// While watches expire: those that have.
    expired: Option<HashSet<(usize, String)>>,
}

impl Watches {
    /// Those that are open deliver nothing more, not even their end.
    pub fn mute(&self) {
        self.state.send_modify(|state| state.muted_below = self.opened.load(Ordering::SeqCst));
    }

    /// Ends those that are open, as the server would.
    pub fn end(&self) {
        self.state.send_modify(|state| state.ended_below = self.opened.load(Ordering::SeqCst));
    }

    /// While on, each watch is reopened once from a version that the API server has long forgotten.
    pub fn expire(&self, on: bool) {
        self.state.send_modify(|state| state.expired = on.then(HashSet::new));
    }

    /// How often the API server has said that a version is too old.
    pub fn expiries(&self) -> usize {
        self.expiries.load(Ordering::SeqCst)
    }

    pub(super) fn uri_for(&self, call: &Call) -> Result<Uri> {
        let text = call.uri.to_string();
        let Some((before, after)) = text.split_once("resourceVersion=") else { return Ok(call.uri.clone()) };
        let expires = self.state.send_if_modified(|state| {
            state.expired.as_mut().is_some_and(|expired| expired.insert((call.replica, before.into())))
        });
        let rest = after.trim_start_matches(|digit: char| digit.is_ascii_digit());
        Ok(if expires { format!("{before}resourceVersion=1{rest}").parse()? } else { call.uri.clone() })
    }

    pub(super) fn relay(&self, body: kube::client::Body) -> axum::body::Body {
        let number = self.opened.fetch_add(1, Ordering::SeqCst);
        axum::body::Body::from_stream(stream::unfold(
            (self.clone(), body),
            move |(all, mut body)| async move {
                let mut state = all.state.subscribe();
                let next = async {
                    let frame = body.frame().await;
                    if number < all.state.borrow().muted_below {
                        std::future::pending::<()>().await;
                    }
                    frame
                };
                let frame = tokio::select! {
                    biased;
                    _ = async { state.wait_for(|state| number < state.ended_below).await.is_ok() } => None,
                    frame = next => frame,
                };
                let bytes = frame?.map(|frame| frame.into_data().unwrap_or_default());
                if bytes.as_ref().is_ok_and(|bytes| bytes.trim_ascii_end().ends_with(br#""code":410}}"#)) {
                    all.expiries.fetch_add(1, Ordering::SeqCst);
                }
                Some((bytes, (all, body)))
            },
        ))
    }
}
