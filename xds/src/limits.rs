//! The limits that more than one kind of resource has to agree on. Most are Envoy's own advice for an edge.

/// What Envoy holds for a peer that does not read, on each side of a connection. Its default is 1 MiB.
pub const BUFFER_BYTES: u32 = 32 << 10;
/// The same for each HTTP/2 stream.
pub const STREAM_WINDOW_BYTES: u32 = 64 << 10;
pub const STREAMS_PER_CONNECTION: u32 = 100;
/// In a request or a response. Envoy's own 100 is met by sites that set many cookies.
pub const MAX_HEADERS: u32 = 1000;
/// Connections or requests that one Envoy has open to one cluster. Envoy's own 1,024 is soon met.
pub const MAX_OPEN: u32 = 16_384;

/// The limits on the connections of one stream listener. All of a fleet's Envoys get the same filter chains,
/// so each chain has all of these, and the bootstrap of a small Envoy turns on the one that fits it.
pub const STREAM_LIMITS: [u64; 3] = [256, 1024, 4096];

pub fn stream_limit_key(limit: u64) -> String {
    format!("marline.stream_connections_{limit}")
}
