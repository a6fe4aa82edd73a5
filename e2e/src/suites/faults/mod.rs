//! The whole operator under faults.

use crate::runner::Suite;

pub fn suites() -> Vec<Suite> {
    Vec::new()
}
