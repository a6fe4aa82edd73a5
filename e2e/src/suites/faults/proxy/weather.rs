//! What the proxy does to a call.

use std::sync::Arc;

use http::{Method, Uri};
use tokio::time::Instant;

use super::Answer;
use crate::suites::faults::dice::Dice;

/// A request, as far as the proxy cares.
#[derive(Clone, Debug)]
pub struct Call {
    pub replica: usize,
    pub uri: Uri,
    pub method: Method,
    pub at: Instant,
}

impl Call {
    pub fn is_about_the_lease(&self) -> bool {
        self.uri.path().starts_with("/apis/coordination.k8s.io/v1/namespaces/marline-system/")
    }

    /// A write that only the leader may make.
    pub fn is_write(&self) -> bool {
        self.method != Method::GET && !self.is_about_the_lease()
    }

    /// Whether its path or query holds this text.
    pub fn has(&self, text: &str) -> bool {
        self.uri.to_string().contains(text)
    }

    /// Whether it is to the API group of some CRD.
    pub fn is_custom(&self) -> bool {
        let group = self.uri.path().strip_prefix("/apis/").and_then(|rest| rest.split('/').next());
        group.is_some_and(|group| group.contains('.') && !group.ends_with(".k8s.io"))
    }

    /// Whether it asks about the server, and not for objects.
    pub fn is_discovery(&self) -> bool {
        let path = self.uri.path();
        !path.starts_with("/api/") && path.matches('/').count() <= 3
    }

    pub fn is_watch(&self) -> bool {
        self.uri.query().is_some_and(|query| query.contains("watch=true"))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mishap {
    Conflict,
    TooManyRequests,
    ServerError,
    /// The call is made, and answered with a 500 all the same.
    LostReply,
    /// No answer, ever.
    Hang,
    Answer(Answer),
}

type Script = Arc<dyn Fn(&Call) -> Option<Answer> + Send + Sync>;

#[derive(Clone, Default)]
pub enum Weather {
    #[default]
    Fair,
    /// One call in `one_in` meets one of these.
    Stormy { one_in: usize, mishaps: &'static [Mishap], dice: Dice },
    /// Writes hang, so that the leader is caught with work in hand.
    WritesHang,
    /// Lists and watches of these resources fail.
    Blind(&'static [&'static str]),
    /// This replica cannot reach the Lease.
    NoLease(usize),
    /// The proxy answers some calls itself.
    Scripted(Script),
}

impl Weather {
    pub fn scripted(script: impl Fn(&Call) -> Option<Answer> + Send + Sync + 'static) -> Self {
        Self::Scripted(Arc::new(script))
    }

    pub fn befall(&mut self, call: &Call) -> Option<Mishap> {
        match self {
            Self::Fair => None,
            Self::Scripted(script) => script(call).map(Mishap::Answer),
            Self::Stormy { one_in, mishaps, dice } => {
                let mishap = mishaps.get(dice.roll(mishaps.len() * *one_in)).copied();
                mishap.filter(|mishap| *mishap != Mishap::Conflict || call.method != Method::GET)
            }
            Self::WritesHang => call.is_write().then_some(Mishap::Hang),
            Self::Blind(resources) => {
                let last = call.uri.path().rsplit('/').next();
                last.is_some_and(|last| resources.contains(&last)).then_some(Mishap::ServerError)
            }
            Self::NoLease(replica) => {
                (call.replica == *replica && call.is_about_the_lease()).then_some(Mishap::ServerError)
            }
        }
    }
}
