//! A response, which is encoded piece by piece as the connection takes it.
//!
//! A port with thousands of hostnames is many megabytes. Encoding that at once would hold it twice more for
//! each Envoy.

use std::sync::Arc;

use envoy_types::pb::{
    envoy::service::discovery::v3::{self as discovery, DeltaDiscoveryResponse},
    google::protobuf::Any,
};
use hyper::body::Bytes;
use prost::Message;

use crate::resource::{Encoded, Kind, Name, Resource};

const CHUNK_BYTES: usize = 32 << 10;

pub(crate) struct Response {
    pub kind: Kind,
    pub nonce: String,
    pub resources: Vec<Arc<Resource>>,
    pub gone: Vec<Name>,
}

impl Response {
    /// With gRPC's prefix: a flag for compression, and the length.
    pub fn into_chunks(self) -> impl Iterator<Item = Bytes> + Send {
        let rest = Encoded::new(&DeltaDiscoveryResponse {
            type_url: self.kind.type_url().to_owned(),
            removed_resources: self.gone.iter().map(ToString::to_string).collect(),
            nonce: self.nonce,
            ..Default::default()
        });
        let length = rest.len() + self.resources.iter().map(|it| as_field(it).len()).sum::<usize>();
        let mut chunk = [&[0][..], &u32::try_from(length).unwrap_or(u32::MAX).to_be_bytes()].concat();
        let mut pieces =
            self.resources.into_iter().map(|it| as_field(&it)).chain([rest]).flat_map(|it| it.pieces());
        std::iter::from_fn(move || {
            while let Some(piece) = (chunk.len() < CHUNK_BYTES).then(|| pieces.next()).flatten() {
                chunk.extend_from_slice(&piece.unpack());
            }
            (!chunk.is_empty()).then(|| std::mem::take(&mut chunk).into())
        })
    }
}

/// `DeltaDiscoveryResponse.resources`, around `Resource.resource`, around `Any.value`.
fn as_field(resource: &Resource) -> Encoded {
    let any = Any { type_url: resource.key.kind.type_url().to_owned(), value: Vec::new() };
    let own = discovery::Resource {
        name: resource.key.name.to_string(),
        version: resource.version().to_string(),
        ..Default::default()
    };
    resource.content.nested(Vec::new(), [(any.encode_to_vec(), 2), (own.encode_to_vec(), 2), (Vec::new(), 2)])
}

#[cfg(test)]
impl From<Response> for DeltaDiscoveryResponse {
    fn from(response: Response) -> Self {
        let bytes: Vec<_> = response.into_chunks().flatten().collect();
        assert_eq!(bytes[1..5], u32::try_from(bytes.len() - 5).unwrap().to_be_bytes());
        Self::decode(&bytes[5..]).unwrap()
    }
}
