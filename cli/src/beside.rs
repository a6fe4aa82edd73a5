//! Using a second core.

use std::{panic, thread};

/// Runs `other` on a thread of its own, and `own` on this one.
pub fn both<A: Send, B>(other: impl FnOnce() -> A + Send, own: impl FnOnce() -> B) -> (A, B) {
    thread::scope(|scope| {
        let (other, own) = (scope.spawn(other), own());
        (other.join().unwrap_or_else(|cause| panic::resume_unwind(cause)), own)
    })
}
