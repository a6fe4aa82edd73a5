//! Reading one object from the API server. A reader tears down what an absent object stood for, so no error
//! may pass for that.

use std::time::Duration;

use kube::{
    Client,
    api::{GetParams, ListParams, ObjectList},
    core::request::{self, Request},
};
use serde_json::Value;
use tokio::time::timeout;

use super::{Cached, state::Whole, weight::whole};
use crate::{Error, Key, absence, cause};

pub const DEADLINE: Duration = Duration::from_secs(10);

/// What the metadata watch says of an object.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Indexed {
    Present,
    Absent,
    Unknown,
}

pub async fn read<K: Cached>(
    client: &Client,
    key: &Key,
    indexed: impl Fn() -> Indexed,
) -> Result<Option<Whole<K>>, Error> {
    // kube does not escape the parts of a path, and a reference may come from anyone.
    let is_segment =
        |part: &String| !matches!(&**part, "" | "." | "..") && !part.contains(['/', '%', '?', '#']);
    if !key.namespace.iter().chain([&key.name]).all(is_segment) {
        return Ok(None);
    }
    let all = Request::new(K::url_path(&(), key.namespace.as_deref()));
    let found = match call(client, key, all.get(&key.name, &GetParams::default())).await? {
        Ok(text) => Some(serde_json::from_str(&text).unwrap_or_default()),
        Err(kube::Error::Api(status)) if status.code == 404 && indexed() == Indexed::Absent => None,
        Err(kube::Error::Api(status)) if status.code == 404 => {
            let by_name = ListParams::default().fields(&format!("metadata.name={}", key.name));
            match call(client, key, all.list(&by_name)).await? {
                Ok(text) => only_item(&text).ok_or_else(|| not_the_object(key))?,
                // With no right to list there is no watch either, and this is all that can be learnt.
                Err(kube::Error::Api(denial))
                    if absence::of_object(&status, &key.name)
                        && denial.reason == "Forbidden"
                        && indexed() == Indexed::Unknown =>
                {
                    None
                }
                Err(error) => return Err(Error::Unavailable(cause(&error))),
            }
        }
        Err(error) if indexed() == Indexed::Absent => return Err(error.into()),
        // Whatever its code, this says nothing about an object that may well exist.
        Err(error) => return Err(Error::Unavailable(cause(&error))),
    };
    found.map(|json| decode(key, json)).transpose()
}

/// As text, because kube logs a body that it cannot parse.
async fn call(
    client: &Client,
    key: &Key,
    request: Result<hyper::Request<Vec<u8>>, request::Error>,
) -> Result<kube::Result<String>, Error> {
    let request = request.map_err(|error| Error::Refused(format!("cannot ask for {key}: {error}")))?;
    let reply = timeout(DEADLINE, client.request_text(request)).await;
    reply.map_err(|_| Error::Unavailable(format!("no answer for {key} in {DEADLINE:?}")))
}

/// `None` if this is no list.
#[expect(clippy::option_option, reason = "a list may be empty")]
fn only_item(text: &str) -> Option<Option<Value>> {
    let mut list: ObjectList<Value> = serde_json::from_str(text).ok()?;
    list.metadata.resource_version.map(|_| list.items.pop())
}

fn decode<K: Cached>(key: &Key, json: Value) -> Result<Whole<K>, Error> {
    if json["metadata"]["name"] != key.name {
        return Err(not_the_object(key));
    }
    // serde's message may quote the data.
    let object = serde_path_to_error::deserialize(json).map_err(|error| {
        Error::Refused(format!("{} {key} does not parse, at {}", K::kind(&()), error.path()))
    })?;
    Ok(whole(object))
}

fn not_the_object(key: &Key) -> Error {
    Error::Unavailable(format!("the reply for {key} is not the API server's"))
}
