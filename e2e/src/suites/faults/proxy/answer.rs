//! What the proxy says in the API server's place.

use std::time::Duration;

use anyhow::Result;
use axum::body::Body;
use http::{Response, StatusCode, header};
use serde_json::{Value, json};

use super::Call;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Answer(pub u16, pub Form);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    /// As the API server writes one, down to the name of the object.
    Status,
    /// To a watch, 200 and then such a Status as an error event.
    Event,
    Text,
    Html,
    Empty,
    /// JSON that is no Status, with another code in it.
    Json,
    /// The discovery of a server that has no CRDs.
    NoCrds,
}

impl Form {
    pub const OF_ERRORS: [Self; 6] =
        [Self::Status, Self::Event, Self::Text, Self::Html, Self::Empty, Self::Json];
}

impl Answer {
    pub const RETRY_AFTER: Duration = Duration::from_secs(3);

    pub fn to(self, call: &Call) -> Result<Response<Body>> {
        let Self(code, form) = self;
        let mut response = Response::builder().status(code);
        let body = match form {
            Form::Event if call.is_watch() => {
                let event = json!({"type": "ERROR", "object": status(code, call)});
                return Ok(Response::new(format!("{event}\n").into()));
            }
            Form::Status | Form::Event => status(code, call).to_string(),
            Form::Text => "default backend\n".into(),
            Form::Html => "<html>\n<body><h1>Sorry</h1></body>\n</html>\n".into(),
            Form::Empty => String::new(),
            Form::Json => json!({"code": 404, "message": "no route", "items": []}).to_string(),
            Form::NoCrds => {
                let version = json!({"groupVersion": "apiextensions.k8s.io/v1", "version": "v1"});
                let group = json!({"name": "apiextensions.k8s.io", "versions": [version]});
                json!({"apiVersion": "v1", "kind": "APIGroupList", "groups": [group]}).to_string()
            }
        };
        if code == 429 {
            response = response.header(header::RETRY_AFTER, Self::RETRY_AFTER.as_secs());
        }
        Ok(response.body(body.into())?)
    }
}

fn status(code: u16, call: &Call) -> Value {
    let reason = StatusCode::from_u16(code).ok().and_then(|code| code.canonical_reason()).unwrap_or_default();
    json!({
        "apiVersion": "v1", "kind": "Status", "status": "Failure",
        "code": code, "reason": reason.replace(' ', ""), "message": "injected by the proxy",
        "details": {"name": call.uri.path().rsplit('/').next(), "retryAfterSeconds": Answer::RETRY_AFTER.as_secs()},
    })
}
