//! Keeping one namespace's changes from taking the planner's time from the others.
//!
//! A namespace that has used more than its share rests, and its changes fold into one round meanwhile.

use std::{
    collections::{HashMap, HashSet},
    time::Duration,
};

use tokio::time::Instant;

use crate::source::Input;

/// A namespace may take one part in this many of the time.
const SHARE: u32 = 20;
/// How far ahead of its share it may get, which is 100 ms of planning.
const BURST: Duration = Duration::from_secs(2);
const LONGEST_REST: Duration = Duration::from_secs(2);

#[derive(Default)]
pub struct Pacing {
    /// When each namespace will have earned all the time that it used.
    paid_at: HashMap<String, Instant>,
    put_off: HashMap<String, HashSet<Input>>,
}

impl Pacing {
    /// What to plan now, of these and of what was put off.
    pub fn admit(
        &mut self,
        inputs: impl Iterator<Item = Input>,
        is_urgent: bool,
        now: Instant,
    ) -> Vec<Input> {
        self.paid_at.retain(|_, at| *at > now);
        for input in inputs {
            self.put_off.entry(input.namespace().into()).or_default().insert(input);
        }
        let due = self
            .put_off
            .extract_if(|namespace, _| is_urgent || rest(&self.paid_at, namespace, now).is_zero());
        due.flat_map(|(_, inputs)| inputs).collect()
    }

    /// A round of several namespaces is charged to none, as it cannot be told whose it was.
    pub fn charge(&mut self, inputs: &[Input], cost: Duration, now: Instant) {
        if let Some(first) = inputs
            .first()
            .map(Input::namespace)
            .filter(|first| inputs.iter().all(|it| it.namespace() == *first))
        {
            let at = self.paid_at.entry(first.into()).or_insert(now);
            *at = ((*at).max(now) + cost * SHARE).min(now + BURST + LONGEST_REST);
        }
    }

    pub fn next_due(&self, now: Instant) -> Option<Duration> {
        self.put_off.keys().map(|namespace| rest(&self.paid_at, namespace, now)).min()
    }
}

fn rest(paid_at: &HashMap<String, Instant>, namespace: &str, now: Instant) -> Duration {
    paid_at.get(namespace).map_or(Duration::ZERO, |at| at.saturating_duration_since(now + BURST))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_costly_namespace_waits_alone_and_loses_nothing() {
        let [noisy, quiet] = ["noisy", "quiet"].map(|name| [Input::Namespace(name.into())]);
        let (mut pacing, now) = (Pacing::default(), Instant::now());
        pacing.charge(&quiet, Duration::from_millis(90), now);
        pacing.charge(&noisy, Duration::from_mins(1), now);
        let all = [&noisy, &quiet, &noisy].map(|it| it[0].clone());
        assert_eq!(pacing.admit(all.into_iter(), false, now), quiet);
        assert_eq!(pacing.next_due(now), Some(LONGEST_REST));
        assert_eq!(pacing.admit([].into_iter(), false, now + LONGEST_REST / 2), []);
        assert_eq!(pacing.admit([].into_iter(), false, now + LONGEST_REST), noisy);
        assert_eq!(pacing.next_due(now), None);
    }
}
