//! Tests, benchmarks and the demo, against real components.
//!
//! [`runner`] has [`tools`] install the outside programs, then starts this same executable again for each
//! test, inside network, mount and PID namespaces of its own. There a test from [`suites`], one of the
//! [`benches`] or the [`demo`] uses [`rig`] to start an API server, the operator, Envoy or OVN.
//! [`traffic`] has the backends and clients on either side of Envoy.

pub mod benches;
pub mod demo;
pub mod rig;
pub mod runner;
pub mod suites;
pub mod tools;
pub mod traffic;
