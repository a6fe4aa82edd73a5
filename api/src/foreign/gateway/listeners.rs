//! GatewayClass, Gateway and ListenerSet.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;

use super::{ObjectRef, views};

views! {
    ClassSpec {
        controller_name: String,
        description: Option<String>,
        parameters_ref: Option<ObjectRef>,
    }

    GatewaySpec {
        gateway_class_name: String,
        listeners: Vec<Listener>,
        addresses: Vec<Address>,
        infrastructure: Infrastructure,
        allowed_listeners: AllowedListeners,
        tls: GatewayTls,
    }

    SetSpec {
        parent_ref: ObjectRef,
        listeners: Vec<Listener>,
    }

    Address {
        #[serde(rename = "type")]
        type_: Option<String>,
        value: String,
    }

    Infrastructure {
        labels: BTreeMap<String, String>,
        annotations: BTreeMap<String, String>,
        parameters_ref: Option<ObjectRef>,
    }

    AllowedListeners {
        namespaces: Namespaces,
    }

    Namespaces {
        from: Option<String>,
        selector: Option<LabelSelector>,
    }

    Listener {
        name: String,
        hostname: Option<String>,
        port: u16,
        protocol: String,
        tls: Option<ListenerTls>,
        allowed_routes: AllowedRoutes,
    }

    AllowedRoutes {
        namespaces: Namespaces,
        kinds: Vec<ObjectRef>,
    }

    ListenerTls {
        mode: Option<String>,
        certificate_refs: Vec<ObjectRef>,
        options: BTreeMap<String, String>,
    }

    GatewayTls {
        backend: BackendIdentity,
        frontend: Frontend,
    }

    BackendIdentity {
        client_certificate_ref: Option<ObjectRef>,
    }

    Frontend {
        default: FrontendTls,
        per_port: Vec<PortTls>,
    }

    PortTls {
        port: u16,
        tls: FrontendTls,
    }

    FrontendTls {
        validation: Option<FrontendValidation>,
    }

    FrontendValidation {
        ca_certificate_refs: Vec<ObjectRef>,
        mode: Option<String>,
    }
}
