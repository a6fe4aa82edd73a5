//! From a planner's verdict to the conditions that Argo CD and Flux read.

mod foreign;
mod stalled;
mod verdict;
mod writer;

pub(crate) use verdict::shorten;
pub use verdict::{Reason, Standing, Verdict, condition, stamp};
pub use writer::StatusWriter;
