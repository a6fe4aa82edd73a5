//! What a served Service holds, and of which fleet.
//!
//! Its ingress cannot say: that names no fleet, and is emptied whenever the fleet is away. Its owner could
//! forge an annotation, so the record is the message of a condition.

use k8s_openapi::api::core::v1::Service;
use marline_api::{Condition, listeners::Reason};
use marline_kit::{Key, condition};

use super::{PORTS_ERROR, port::Port, status::conditions};

/// The condition that holds the record.
pub const CLAIMED: &str = "marline.dev/Claimed";

/// The record in words, unless the whole Service is shut and only keeps its ports from rivals.
pub fn open_claim(service: &Service) -> Option<&str> {
    let find = |type_| conditions(service).iter().find(|condition| condition.type_ == type_);
    let shutting = [Reason::FleetNotFound, Reason::UnsupportedSetting].map(<&str>::from);
    let is_shut = find(PORTS_ERROR).is_some_and(|error| shutting.contains(&&*error.reason));
    find(CLAIMED).filter(|_| !is_shut).map(|claim| &*claim.message)
}

#[derive(Debug, PartialEq)]
pub(crate) struct Record {
    pub class: String,
    pub fleet: Key,
    pub ports: Vec<Port>,
}

impl Record {
    /// `None` also if it was made for another class than the Service now has.
    pub fn of(service: &Service) -> Option<Self> {
        let message = &conditions(service).iter().find(|condition| condition.type_ == CLAIMED)?.message;
        let (ports, rest) = message.split_once(" on EnvoyFleet ")?;
        let (fleet, class) = rest.split_once(", by class ")?;
        let port = |text: &str| {
            text.split_once('/').and_then(|(number, protocol)| Port::parse(number.parse().ok()?, protocol))
        };
        let record = Self {
            class: class.into(),
            fleet: fleet.split_once('/').map(|(namespace, name)| Key::namespaced(namespace, name))?,
            ports: ports.split(' ').map(port).collect::<Option<_>>()?,
        };
        (crate::observed::class_of(service) == Some(class)).then_some(record)
    }

    /// `None` if nothing is held.
    pub fn condition(&self) -> Option<Condition> {
        let ports: Vec<_> = self.ports.iter().map(Port::to_string).collect();
        // Set apart, as a message is otherwise cut short.
        let message = format!("{} on EnvoyFleet {}, by class {}", ports.join(" "), self.fleet, self.class);
        (!ports.is_empty()).then(|| Condition { message, ..condition(CLAIMED, true, Reason::Accepted, "") })
    }
}
