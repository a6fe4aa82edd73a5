//! The first release recorded a Service's ports only in the message of a condition. That is read for as long as
//! the fleet has no ledger, which is then made with every such claim in it.

use k8s_openapi::api::core::v1::Service;
use kube::ResourceExt;
use marline_kit::Key;

use super::{CLAIMED, ServiceClaim, condition_of};

/// The fleet, and what the Service holds on it.
pub(super) fn claim(service: &Service) -> Option<(Key, ServiceClaim)> {
    let (ports, rest) = condition_of(service, CLAIMED)?.message.split_once(" on EnvoyFleet ")?;
    let (fleet, class) = rest.split_once(", by class ")?;
    let ports = ports.split(' ').map(|port| port.to_owned().try_into().ok()).collect::<Option<_>>()?;
    let (namespace, name) = fleet.split_once('/')?;
    Some((Key::namespaced(namespace, name), ServiceClaim { uid: service.uid(), class: class.into(), ports }))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn read(message: &str) -> Option<String> {
        let condition = marline_kit::condition(CLAIMED, true, "Accepted", message);
        let service =
            serde_json::from_value(json!({"metadata": {"uid": "u"}, "status": {"conditions": [condition]}}));
        claim(&service.unwrap())
            .map(|(fleet, claim)| format!("{fleet} {}", serde_json::to_string(&claim).unwrap()))
    }

    #[test]
    fn the_first_releases_sentence_is_read_whole_or_not_at_all() {
        assert_eq!(
            read("53/TCP 53/UDP on EnvoyFleet edge/envoy.v2, by class marline.dev/public").unwrap(),
            r#"edge/envoy.v2 {"uid":"u","class":"marline.dev/public","ports":["53/TCP","53/UDP"]}"#
        );
        for damaged in
            ["", "53/TCP", "53/SCTP on EnvoyFleet a/b, by class c", "53/TCP on EnvoyFleet b, by class c"]
        {
            assert_eq!(read(damaged), None, "{damaged}");
        }
    }
}
