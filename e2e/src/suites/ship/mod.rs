//! What is shipped, on kind and under Argo CD.

use crate::runner::Suite;

pub fn suites() -> Vec<Suite> {
    Vec::new()
}
