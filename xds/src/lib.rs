//! A delta xDS server for Envoy.
