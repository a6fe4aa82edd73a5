//! Serving admission webhooks under the operator's own authority.

mod bundle;
mod server;

pub use bundle::keep_ca_bundles;
pub use server::serve;
