//! Encoded Envoy resources, versioned by their content.

use std::{fmt, sync::Arc};

use envoy_types::pb::{envoy::service::discovery::v3 as discovery, google::protobuf::Any};
use marline_pack::{MAX_BYTES, Packed, Packer};
use parking_lot::Mutex;
use prost::{
    Message,
    encoding::{WireType, encode_key, encode_varint},
};
use sha2::{Digest, Sha256};

pub(crate) type Name = Arc<str>;

/// The six xDS resource types.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Kind {
    Cluster,
    Endpoints,
    Secret,
    Listener,
    /// Names the route table for some requests of a sharded chain.
    Scope,
    Routes,
}

impl Kind {
    pub const ALL: [Self; 6] =
        [Self::Cluster, Self::Endpoints, Self::Secret, Self::Listener, Self::Scope, Self::Routes];

    pub fn type_url(self) -> &'static str {
        match self {
            Self::Cluster => "type.googleapis.com/envoy.config.cluster.v3.Cluster",
            Self::Endpoints => "type.googleapis.com/envoy.config.endpoint.v3.ClusterLoadAssignment",
            Self::Secret => "type.googleapis.com/envoy.extensions.transport_sockets.tls.v3.Secret",
            Self::Listener => "type.googleapis.com/envoy.config.listener.v3.Listener",
            Self::Scope => "type.googleapis.com/envoy.config.route.v3.ScopedRouteConfiguration",
            Self::Routes => "type.googleapis.com/envoy.config.route.v3.RouteConfiguration",
        }
    }

    pub fn from_type_url(url: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|kind| kind.type_url() == url)
    }

    /// Envoy takes every cluster, listener and scope, and asks for the rest by name.
    pub fn is_wildcard(self) -> bool {
        matches!(self, Self::Cluster | Self::Listener | Self::Scope)
    }

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Cluster => "cluster",
            Self::Endpoints => "endpoints",
            Self::Secret => "secret",
            Self::Listener => "listener",
            Self::Scope => "scope",
            Self::Routes => "routes",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Key {
    pub kind: Kind,
    pub name: Name,
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.kind.as_str(), self.name)
    }
}

/// A hash of content, on which every replica and every restart agrees.
///
/// prost encodes a map in no fixed order, so no translated message may hold one with two entries.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub(crate) struct Version([u8; 16]);

impl Version {
    pub fn of(bytes: &[u8]) -> Self {
        Self::truncated(Sha256::new_with_prefix(bytes))
    }

    pub fn of_all(parts: impl IntoIterator<Item = Self>) -> Self {
        Self::truncated(parts.into_iter().fold(Sha256::new(), |hash, part| hash.chain_update(part.0)))
    }

    /// Text that is not one of our versions matches no content.
    pub fn parse(text: &str) -> Self {
        u128::from_str_radix(text, 16).map(|number| Self(number.to_be_bytes())).unwrap_or_default()
    }

    fn truncated(hash: Sha256) -> Self {
        Self(hash.finalize().first_chunk().copied().unwrap_or_default())
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:032x}", u128::from_be_bytes(self.0))
    }
}

/// An encoded message, or some fields of one.
#[derive(Clone)]
pub(crate) struct Encoded {
    pub version: Version,
    bytes: Bytes,
}

/// The messages of which a fleet has one for each hostname, all much alike.
#[derive(Clone, Copy)]
pub(crate) enum Form {
    Cluster,
    Chain,
    Table,
    Host,
}

/// A joined message shares its parts, and is never in one piece.
#[derive(Clone)]
enum Bytes {
    Whole(Packed),
    Joined(Arc<[Self]>),
}

impl Bytes {
    fn len(&self) -> usize {
        match self {
            Self::Whole(bytes) => bytes.unpacked_len(),
            Self::Joined(parts) => parts.iter().map(Self::len).sum(),
        }
    }

    fn append_to(&self, pieces: &mut Vec<Packed>) {
        match self {
            Self::Whole(bytes) => pieces.push(bytes.clone()),
            Self::Joined(parts) => parts.iter().for_each(|part| part.append_to(pieces)),
        }
    }
}

impl Encoded {
    pub fn new(message: &impl Message) -> Self {
        Self::of(&message.encode_to_vec())
    }

    pub fn of(bytes: &[u8]) -> Self {
        Self { version: Version::of(bytes), bytes: Bytes::Whole(Packed::plain(bytes)) }
    }

    pub fn len(&self) -> usize {
        self.bytes.len()
    }

    pub fn pieces(&self) -> Vec<Packed> {
        let mut pieces = Vec::new();
        self.bytes.append_to(&mut pieces);
        pieces
    }

    fn to_vec(&self) -> Vec<u8> {
        self.pieces().iter().map(Packed::unpack).collect::<Vec<_>>().concat()
    }

    /// The same message, for keeping. A large one goes on sharing its parts.
    pub fn packed(self, form: Form) -> Self {
        static PACKERS: [Mutex<Packer>; 4] = [const { Mutex::new(Packer::new(4)) }; 4];
        if self.len() > MAX_BYTES {
            return self;
        }
        Self { bytes: Bytes::Whole(PACKERS[form as usize].lock().pack(&self.to_vec())), ..self }
    }

    /// Adds the fields `own`, and makes the result the last field of each outer message in turn. Those are given as
    /// their other fields and that field's number. This one's bytes stay shared.
    pub fn nested(&self, own: Vec<u8>, outer: impl IntoIterator<Item = (Vec<u8>, u32)>) -> Self {
        let length = self.len();
        let head = outer.into_iter().fold(own, |inner, (mut fields, number)| {
            encode_key(number, WireType::LengthDelimited, &mut fields);
            encode_varint((inner.len() + length) as u64, &mut fields);
            fields.extend(inner);
            fields
        });
        Self::join([&Self::of(&head), self])
    }

    /// Protobuf messages merge when their encodings are joined, so a port with thousands of fragments is put
    /// together without encoding or hashing any of them again.
    pub fn join<'a>(parts: impl IntoIterator<Item = &'a Self>) -> Self {
        let parts: Vec<_> = parts.into_iter().collect();
        let bytes = Bytes::Joined(parts.iter().map(|part| part.bytes.clone()).collect());
        Self { version: Version::of_all(parts.iter().map(|part| part.version)), bytes }
    }
}

impl PartialEq for Encoded {
    fn eq(&self, other: &Self) -> bool {
        self.version == other.version
    }
}

pub(crate) struct Resource {
    pub key: Key,
    pub content: Encoded,
}

impl Resource {
    pub fn new(kind: Kind, name: impl Into<Name>, content: Encoded) -> Arc<Self> {
        Arc::new(Self { key: Key { kind, name: name.into() }, content })
    }

    pub fn version(&self) -> Version {
        self.content.version
    }

    pub fn to_wire(&self) -> discovery::Resource {
        let value = self.content.to_vec();
        discovery::Resource {
            name: self.key.name.to_string(),
            version: self.version().to_string(),
            resource: Some(Any { type_url: self.key.kind.type_url().to_owned(), value }),
            ..Default::default()
        }
    }
}

impl PartialEq for Resource {
    fn eq(&self, other: &Self) -> bool {
        self.key == other.key && self.version() == other.version()
    }
}

/// Leaves the content out, as it may be a private key.
impl fmt::Debug for Resource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.key)
    }
}
