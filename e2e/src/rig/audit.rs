//! The API server's audit log: who asked for what, and how it ended.

use std::{
    fmt,
    fs::File,
    io::{Read, Seek, SeekFrom},
    path::Path,
};

use anyhow::{Context, Result};
use serde::Deserialize;
use serde_json::Value;

/// The user that the operator runs as.
pub const OPERATOR: &str = "system:serviceaccount:marline-system:marline";

/// Leaves out the control plane's own requests, and records the body of every status of ours.
pub(super) const POLICY: &str = "
apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived]
omitManagedFields: true
rules:
  - {level: None, users: ['system:apiserver', controller-manager]}
  - level: RequestResponse
    verbs: [update, patch]
    resources: [{group: marline.dev, resources: ['*/status']}]
  - {level: Metadata}
";

/// A place in the log. The default is its beginning.
#[derive(Clone, Copy, Debug, Default)]
pub struct Mark(u64);

/// One request. A watch appears twice: when it starts and when it ends.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Entry {
    /// `get`, `list`, `watch`, `create`, `update`, `patch`, `delete` or `deletecollection`.
    pub verb: String,
    /// The path and query.
    #[serde(rename = "requestURI")]
    pub uri: String,
    /// Who asked.
    pub user: User,
    /// What was asked for; empty outside the resource API.
    #[serde(rename = "objectRef")]
    pub object: Object,
    /// How it ended.
    #[serde(rename = "responseStatus")]
    pub response: Response,
    /// When the request arrived, in RFC 3339.
    #[serde(rename = "requestReceivedTimestamp")]
    pub received: String,
    /// The reply to a write to the status of one of marline's kinds. See [`Entry::written_object`].
    pub response_object: Option<Value>,
    request_object: Option<Value>,
    annotations: Annotations,
}

/// The sender of a request.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct User {
    /// The authenticated name.
    pub username: String,
}

/// The target of a request. Parts that do not apply are empty.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[expect(missing_docs, reason = "the names are Kubernetes' own")]
pub struct Object {
    pub api_group: String,
    pub resource: String,
    pub subresource: String,
    pub namespace: String,
    pub name: String,
}

/// The outcome of a request.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Response {
    /// The HTTP status.
    pub code: u16,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
struct Annotations {
    #[serde(rename = "authorization.k8s.io/decision")]
    decision: String,
}

impl Entry {
    /// Whether the operator sent it.
    pub fn by_operator(&self) -> bool {
        self.user.username == OPERATOR
    }

    /// Whether it tried to change something, successfully or not.
    pub fn is_write(&self) -> bool {
        matches!(self.verb.as_str(), "create" | "update" | "patch" | "delete" | "deletecollection")
    }

    /// The metadata and status after a successful write to the status of one of marline's kinds.
    pub fn written_object(&self) -> Option<Value> {
        let mut object = self.response_object.clone().filter(|_| self.response.code < 300)?;
        // The operator asks for only the metadata back, so the status is the one in its JSON patch.
        let mut operations = self.request_object.iter().filter_map(Value::as_array).flatten();
        if let Some(operation) = operations.find(|operation| operation["path"] == "/status") {
            object["status"] = operation["value"].clone();
        }
        Some(object)
    }

    /// Whether RBAC refused it. Admission answers 403 too, in a terminating namespace for one; that is not this.
    pub fn is_denied(&self) -> bool {
        self.annotations.decision == "forbid"
    }
}

impl fmt::Display for Entry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Object { resource, subresource, namespace, name, .. } = &self.object;
        let join = |a: &str, b: &str| format!("{a}/{b}").trim_matches('/').to_owned();
        let target = format!("{} {}", join(resource, subresource), join(namespace, name));
        let target = if resource.is_empty() { &self.uri } else { target.trim_end() };
        write!(f, "{} {target} ({})", self.verb, self.response.code)
    }
}

/// The whole lines after `since`, unparsed, and the place where they end.
pub(super) fn read(log: &Path, since: Mark) -> Result<(String, Mark)> {
    let mut file = File::open(log).context("opening the audit log")?;
    file.seek(SeekFrom::Start(since.0))?;
    let mut bytes = Vec::new();
    file.read_to_end(&mut bytes)?;
    bytes.truncate(bytes.iter().rposition(|&byte| byte == b'\n').map_or(0, |last| last + 1));
    let end = Mark(since.0 + bytes.len() as u64);
    Ok((String::from_utf8(bytes)?, end))
}

pub(super) fn end(log: &Path) -> Result<Mark> {
    Ok(Mark(log.metadata().context("opening the audit log")?.len()))
}

pub(super) fn parse(line: &str) -> Result<Entry> {
    serde_json::from_str(line).with_context(|| format!("parsing the audit entry {line:.200}"))
}
