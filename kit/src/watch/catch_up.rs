//! Asking a watch to show that it has missed nothing. A quiet watch and a stalled one look the same.

use tokio::sync::watch::Sender;

/// Requests and answers are numbered, so that one short watch answers all who asked before it began.
#[derive(Default)]
pub struct CatchUp {
    asked: Sender<u64>,
    answered: Sender<u64>,
}

impl CatchUp {
    /// Returns once the watch has delivered every change from before the call. It never does without a watch.
    pub async fn request(&self) {
        let mut ticket = 0;
        self.asked.send_modify(|asked| {
            *asked += 1;
            ticket = *asked;
        });
        self.answered.subscribe().wait_for(|&answered| answered >= ticket).await.ok();
    }

    /// Waits for a request that has no answer yet, and returns the latest.
    pub(super) async fn next(&self) -> u64 {
        let answered = *self.answered.borrow();
        self.asked.subscribe().wait_for(|&asked| asked > answered).await.map_or(answered, |asked| *asked)
    }

    pub(super) fn answer(&self, ticket: u64) {
        self.answered.send_replace(ticket);
    }
}
