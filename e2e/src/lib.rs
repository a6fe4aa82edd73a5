//! Tests, benchmarks and the demo, against real components.
