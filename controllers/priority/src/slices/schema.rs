//! Fitting an entry to the installed CRDs, which may be older or newer than marline.

use std::sync::Arc;

use marline_api::foreign::cilium::{Entry, Unknown};

use super::shape::Shape;

/// The fields that there are. The default takes any.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Fields {
    /// Those of an entry in a slice.
    pub entry: Shape,
    /// Those of a CiliumEndpoint's status.
    pub status: Shape,
}

impl Fields {
    /// The entry to write, given the one `held` now. It has nothing that the server would prune.
    pub fn fit(&self, wanted: &Arc<Entry>, held: Option<&Arc<Entry>>) -> Arc<Entry> {
        // What the server holds fits its schema.
        if held == Some(wanted) {
            return wanted.clone();
        }
        // A pod of the same name inherits nothing. An entry without a uid cannot show that it is another's.
        let held = held.filter(|held| held.pod_uid.is_none() || held.pod_uid == wanted.pod_uid);
        let top = Level { entry: Some(&self.entry), status: Some(&self.status) };
        let lacks = |name| self.entry.field(name).is_none();

        let mut entry = Entry::clone(wanted);
        entry.pod_uid.take_if(|_| lacks("pod-uid"));
        entry.service_account.take_if(|_| lacks("service-account"));
        entry.named_ports.retain(|_| !lacks("named-ports"));
        top.fit(&mut entry.other, held.map(|held| &held.other));
        top.within("encryption").fit(&mut entry.encryption.other, held.map(|held| &held.encryption.other));
        for port in &mut entry.named_ports {
            let same = held.and_then(|held| held.named_ports.iter().find(|old| old.name == port.name));
            top.within("named-ports").fit(&mut port.other, same.map(|old| &old.other));
        }
        let (networking, held) = (top.within("networking"), held.map(|held| &held.networking));
        networking.fit(&mut entry.networking.other, held.map(|held| &held.other));
        for pair in &mut entry.networking.addressing {
            let mut pairs = held.into_iter().flat_map(|held| &held.addressing);
            let same = pairs.find(|old| (&old.ipv4, &old.ipv6) == (&pair.ipv4, &pair.ipv6));
            networking.within("addressing").fit(&mut pair.other, same.map(|old| &old.other));
        }
        Arc::new(entry)
    }
}

/// One object within an entry, as each CRD has it.
#[derive(Clone, Copy)]
struct Level<'a> {
    entry: Option<&'a Shape>,
    status: Option<&'a Shape>,
}

impl Level<'_> {
    fn within(self, name: &str) -> Self {
        Self {
            entry: self.entry.and_then(|it| it.field(name)),
            status: self.status.and_then(|it| it.field(name)),
        }
    }

    /// Of the fields that we do not know, copies those that a slice can hold, and keeps those that an
    /// endpoint has no say in.
    fn fit(self, fields: &mut Unknown, held: Option<&Unknown>) {
        let kept =
            held.into_iter().flatten().filter(|(name, _)| !self.status.is_some_and(|it| it.names(name)));
        let copied =
            fields.iter().filter_map(|(name, value)| Some((name, self.entry?.field(name)?.prune(value)?)));
        let all = kept.map(|(name, value)| (name, value.clone())).chain(copied);
        *fields = all.map(|(name, value)| (name.clone(), value)).collect();
    }
}

#[cfg(test)]
mod tests {
    use serde::Deserialize;
    use serde_json::json;

    use super::*;
    use crate::cilium::tests::yaml;

    fn object(properties: &str) -> String {
        format!("{{type: object, properties: {{{properties}}}}}")
    }

    #[test]
    fn fields_that_we_do_not_know_are_copied_kept_or_dropped() {
        let workload = format!("workload: {}", object("name: {type: string}"));
        let addressing = format!("addressing: {{type: array, items: {}}}", object("zone: {type: string}"));
        let entry = format!("pod-uid: {{}}, note: {{}}, {workload}, networking: {}", object(&addressing));
        let shape =
            |properties: &str| Shape::of(&yaml(&format!("type: object, properties: {{{properties}}}")));
        let fields = Fields { entry: shape(&entry), status: shape(&workload) };
        let address = |rest: &str| format!("networking: {{addressing: [{{ipv4: 10.0.0.1, {rest}}}]}}");

        for (wanted, held, expected) in [
            ("workload: {name: shop}", "", "workload: {name: shop}"),
            ("workload: {name: shop, kind: Job}, nodeName: a", "", "workload: {name: shop}"),
            ("workload: shop", "", ""),
            ("workload: {name: new}", "workload: {name: old}", "workload: {name: new}"),
            ("", "workload: {name: old}", ""),
            ("pod-uid: a, id: 2", "pod-uid: a, note: x", "pod-uid: a, id: 2, note: x"),
            ("pod-uid: b", "pod-uid: a, note: x", "pod-uid: b"),
            ("", "pod-uid: a, note: x", ""),
            ("pod-uid: a", "note: x", "pod-uid: a, note: x"),
            ("service-account: web, named-ports: [{port: 80}]", "", ""),
            (&address("zone: a, rack: b"), "", &address("zone: a")),
            (&address(""), &address("zone: a"), &address("zone: a")),
            (&address(""), &format!("pod-uid: a, {}", address("zone: a")), &address("")),
        ] {
            let [wanted, held, expected] =
                [wanted, held, expected].map(|it| Arc::<Entry>::deserialize(yaml(it)).unwrap());
            let fitted = fields.fit(&wanted, Some(&held));
            assert_eq!(fitted, expected, "{} over {}", json!(wanted), json!(held));
            assert_eq!(fields.fit(&wanted, Some(&fitted)), fitted, "{} never looks written", json!(wanted));
        }
    }
}
