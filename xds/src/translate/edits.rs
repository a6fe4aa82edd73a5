//! A route's changes to headers, CORS among them.

use envoy_types::{
    pb::{
        envoy::{
            config::{
                core::v3::{HeaderValueOption, header_value_option::HeaderAppendAction},
                route::v3::Route,
            },
            extensions::filters::http::cors::v3::{self as pb, CorsPolicy},
        },
        google::protobuf::{Any, BoolValue},
    },
    util::pack_any,
};

use super::{matcher, wire};
use crate::model::{Cors, Edits, HeaderEdit};

pub const CORS: &str = "cors";

/// It does nothing for a route that has no policy.
pub fn cors_filter() -> Any {
    pack_any(pb::Cors::default())
}

/// A route that has only these.
pub fn applied(edits: &Edits) -> Route {
    let (request_headers_to_add, request_headers_to_remove) = headers(&edits.request_headers);
    let (response_headers_to_add, response_headers_to_remove) = headers(&edits.response_headers);
    Route {
        request_headers_to_add,
        request_headers_to_remove,
        response_headers_to_add,
        response_headers_to_remove,
        typed_per_filter_config: edits.cors.iter().map(|it| (CORS.to_owned(), cors(it))).collect(),
        ..Default::default()
    }
}

/// Envoy removes first, so a removal has to undo the additions before it here.
fn headers(edits: &[HeaderEdit]) -> (Vec<HeaderValueOption>, Vec<String>) {
    let (mut added, mut removed) = (Vec::<HeaderValueOption>::new(), Vec::new());
    for edit in edits {
        let (name, value, action) = match edit {
            HeaderEdit::Set(name, value) => (name, value, HeaderAppendAction::OverwriteIfExistsOrAdd),
            HeaderEdit::Add(name, value) => (name, value, HeaderAppendAction::AppendIfExistsOrAdd),
            HeaderEdit::Remove(name) => {
                added.retain(|it| it.header.as_ref().is_some_and(|header| header.key != **name));
                removed.push(name.to_string());
                continue;
            }
        };
        let header = wire::header(name, &wire::literal(value));
        added.push(HeaderValueOption { append_action: action.into(), keep_empty_value: true, ..header });
    }
    (added, removed)
}

fn cors(cors: &Cors) -> Any {
    pack_any(CorsPolicy {
        allow_origin_string_match: cors.origins.iter().map(matcher::text).collect(),
        allow_methods: cors.methods.to_string(),
        allow_headers: cors.headers.to_string(),
        expose_headers: cors.exposed_headers.to_string(),
        max_age: cors.max_age.to_string(),
        allow_credentials: Some(BoolValue { value: cors.allows_credentials }),
        // A backend's own answer must not allow what the policy does not.
        forward_not_matching_preflights: Some(BoolValue { value: false }),
        ..Default::default()
    })
}
