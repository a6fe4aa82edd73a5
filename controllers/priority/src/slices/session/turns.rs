//! A slice's turn: its write, and what comes of it.

use marline_kit::{Edit, Error, Obstacle, Version, lanes::Turn};
use serde_json::json;
use tracing::{Instrument, debug, info_span, warn};

use super::Session;
use crate::slices::{SliceName, Supervisor, placement::Write};

impl Session<'_> {
    pub(super) fn start(&mut self, turn: Turn<SliceName>) {
        let Some(write) = self.review(&turn.key) else { return self.lanes.finish(turn) };
        self.lanes.spend(&turn);
        if matches!(write, Write::Delete(_)) {
            self.losses.forgive(&turn.key);
        }
        let supervisor = self.supervisor;
        supervisor.metrics.started(turn.lane, turn.since.elapsed(), write.entries());
        let span =
            info_span!("reconcile", controller = "slices", key = &*turn.key, lane = <&str>::from(turn.lane));
        self.writes.push(Box::pin(async move { (turn, send(supervisor, write).await) }.instrument(span)));
    }

    pub(super) fn end(&mut self, turn: Turn<SliceName>, result: Result<(), Obstacle>) {
        self.supervisor.metrics.ended(turn.lane, &result);
        let slice = turn.key.clone();
        match &result {
            Ok(()) => self.is_well(&slice),
            Err(obstacle) => {
                let mut obstacle = obstacle.clone();
                self.failures.judge(&slice, &mut obstacle);
                self.hinder(&slice, &obstacle);
            }
        }
        match result {
            Err(Obstacle::Failed(error)) => {
                if matches!(error, Error::Stale | Error::NotLeader) {
                    debug!(%slice, %error, "will retry");
                } else {
                    warn!(%slice, %error, "a slice was not written; will retry");
                }
                self.lanes.retry(turn);
            }
            Err(Obstacle::Contested { retry_in, .. }) => {
                self.lanes.finish(turn);
                self.call_truce(slice, retry_in);
            }
            Ok(()) | Err(Obstacle::Paused) => {
                self.lanes.finish(turn);
                // If the watch was down, no signal may ever come for this write.
                self.queue_if_stale(slice);
            }
        }
    }
}

/// Makes a write, and waits until the store shows it.
async fn send(Supervisor { writer, keeper, view, .. }: &Supervisor, write: Write) -> Result<(), Obstacle> {
    match write {
        Write::Create(slice) => {
            view.slices.shows(writer.create(&*slice).await.map_err(Obstacle::Failed)?).await;
        }
        Write::Update { observed, namespace, entries } => {
            let edit = Edit::Merge(json!({ "namespace": namespace, "endpoints": entries }));
            let version = keeper.write(&*observed, edit).await?;
            // No event would follow, so nothing else would try again.
            if version == Version::of(&observed.metadata) {
                let why = "the change was dropped, by the CRD's schema or by a webhook";
                return Err(Obstacle::Failed(Error::Refused(why.into())));
            }
            view.slices.shows(version).await;
        }
        Write::Delete(observed) => {
            writer.delete(&*observed).await.map_err(Obstacle::Failed)?;
            view.slices.shows_end_of(&observed).await;
        }
    }
    Ok(())
}
