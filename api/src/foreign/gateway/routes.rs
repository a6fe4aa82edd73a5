//! The five kinds of route, which share one view.

use serde::Deserialize;

use super::{ObjectRef, views};

views! {
    RouteSpec {
        parent_refs: Vec<ObjectRef>,
        hostnames: Vec<String>,
        rules: Option<Vec<Rule>>,
    }

    Rule {
        name: Option<String>,
        matches: Vec<Match>,
        filters: Vec<Filter>,
        backend_refs: Vec<BackendRef>,
        timeouts: Timeouts,
        retry: Option<Retry>,
    }

    Match {
        path: Option<Condition>,
        method: Option<Method>,
        headers: Vec<Condition>,
        query_params: Vec<Condition>,
    }

    /// On a path, which has no name, or on a header or query parameter.
    Condition {
        #[serde(rename = "type")]
        type_: Option<String>,
        name: String,
        value: Option<String>,
    }

    GrpcMethod {
        #[serde(rename = "type")]
        type_: Option<String>,
        service: Option<String>,
        method: Option<String>,
    }

    BackendRef {
        group: Option<String>,
        kind: Option<String>,
        namespace: Option<String>,
        name: String,
        port: Option<u16>,
        weight: Option<u32>,
        filters: Vec<Filter>,
    }

    Timeouts {
        request: Option<String>,
        backend_request: Option<String>,
    }

    Retry {
        codes: Vec<u16>,
        attempts: Option<u64>,
        backoff: Option<String>,
    }

    Filter {
        #[serde(rename = "type")]
        type_: String,
        request_header_modifier: Option<HeaderModifier>,
        response_header_modifier: Option<HeaderModifier>,
        request_mirror: Option<Mirror>,
        request_redirect: Option<Redirect>,
        url_rewrite: Option<Rewrite>,
        cors: Option<Cors>,
        extension_ref: Option<ObjectRef>,
    }

    HeaderModifier {
        set: Vec<Header>,
        add: Vec<Header>,
        remove: Vec<String>,
    }

    Header {
        name: String,
        value: String,
    }

    Mirror {
        backend_ref: ObjectRef,
        percent: Option<u32>,
        fraction: Option<Fraction>,
    }

    Fraction {
        numerator: u32,
        denominator: Option<u32>,
    }

    Redirect {
        scheme: Option<String>,
        hostname: Option<String>,
        path: Option<PathModifier>,
        port: Option<u16>,
        status_code: Option<u16>,
    }

    Rewrite {
        hostname: Option<String>,
        path: Option<PathModifier>,
    }

    PathModifier {
        #[serde(rename = "type")]
        type_: String,
        replace_full_path: Option<String>,
        replace_prefix_match: Option<String>,
    }

    Cors {
        allow_origins: Vec<String>,
        allow_credentials: bool,
        allow_methods: Vec<String>,
        allow_headers: Vec<String>,
        expose_headers: Vec<String>,
        max_age: Option<u32>,
    }
}

/// An HTTPRoute and a GRPCRoute spell it differently.
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(untagged)]
pub enum Method {
    Http(String),
    Grpc(GrpcMethod),
}

impl BackendRef {
    /// What it refers to.
    pub fn target(&self) -> ObjectRef {
        let Self { group, kind, namespace, name, port, .. } = self.clone();
        ObjectRef { group, kind, namespace, name, port, section_name: None }
    }
}
