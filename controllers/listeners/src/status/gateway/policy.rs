//! The status of a BackendTLSPolicy.

use marline_api::foreign::gateway::{GROUP, Reason};
use serde_json::{Value, json};

use super::{Writer, merge::ANCESTORS};
use crate::model::{Fault, Kind, Object};

pub(crate) struct PolicyView<'a> {
    pub refusal: Option<Fault>,
    /// Those of its references.
    pub faults: Vec<Fault>,
    /// The Gateways and ListenerSets whose routes reach its Services.
    pub ancestors: Vec<&'a Object>,
}

pub(super) fn write(writer: &mut Writer, view: &PolicyView<'_>, status: &mut Value) {
    let entry = |ancestor: &&Object| {
        let group = if ancestor.kind() == Kind::ListenerSet { marline_api::GROUP } else { GROUP };
        let (kind, key) = (ancestor.kind().to_string(), ancestor.key());
        let conditions = vec![
            writer.unless(Reason::Accepted, "its Services are reached over TLS", &view.refusal),
            writer.unless(Reason::ResolvedRefs, "no fault found", &view.faults),
        ];
        (json!({"group": group, "kind": kind, "namespace": key.namespace, "name": key.name}), conditions)
    };
    let entries = view.ancestors.iter().map(entry).collect();
    writer.entries(status, ANCESTORS, entries);
}
