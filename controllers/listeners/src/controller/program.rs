//! From a burst of changes, through the planner, to xDS.

use std::{fmt, sync::Arc, time::Duration};

use marline_kit::{BatchReconciler, Error, Key, Leadership, Next, Outcome, Queue};
use parking_lot::Mutex;
use tokio::time::Instant;

use super::{Shared, certificates::Certificates, pacing::Pacing};
use crate::{
    model::{Reference, gateway_of},
    planner::{Planner, Role, Updates},
    source::Input,
};

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Work {
    Everything,
    Input(Input),
    /// Some namespace has rested enough.
    Resume,
    /// Asks to be told, through [`Shared::flushed`], when all that came before it is with xDS.
    Flush(u64),
}

impl fmt::Display for Work {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Everything => f.write_str("everything"),
            Self::Input(input) => input.fmt(f),
            Self::Resume | Self::Flush(_) => f.write_str("what was put off"),
        }
    }
}

pub struct Programmer {
    pub shared: Arc<Shared>,
    pub leadership: Leadership,
    pub certificates: Certificates,
    pub pacing: Mutex<Pacing>,
    /// The controllers that have work for each fleet.
    pub per_fleet: Vec<Queue<Key>>,
}

impl BatchReconciler for Programmer {
    type Key = Work;

    fn keys(&self) -> Vec<Work> {
        vec![Work::Everything]
    }

    async fn reconcile(&self, work: &[Work]) -> Vec<(Work, Outcome)> {
        let Shared { planner, xds, term, flushed, .. } = &*self.shared;
        let (began, role) =
            (*term.borrow(), if self.leadership.is_held() { Role::Leader } else { Role::Follower });
        let flush = work
            .iter()
            .filter_map(|it| if let Work::Flush(number) = it { Some(*number) } else { None })
            .max();

        let mut planner = planner.write().await;
        // Only a whole plan may begin a term, so one that is cut short is tried whole again.
        let is_whole = work.contains(&Work::Everything)
            || !began.serves
            || planner.role() != role
            || (role == Role::Leader && began.leads_since.is_none());
        let inputs =
            work.iter().filter_map(|it| if let Work::Input(input) = it { Some(input.clone()) } else { None });
        let inputs = self.pacing.lock().admit(inputs, is_whole || flush.is_some(), Instant::now());
        if inputs.is_empty() && !is_whole && flush.is_none() {
            return self.resumption().collect();
        }
        let (started, mut updates) = (Instant::now(), Updates::new(xds));
        if is_whole {
            planner.start_over(role);
        }
        for input in &inputs {
            planner.changed(input);
        }
        let (mut references, mut unread, mut waited) = (Vec::new(), Vec::new(), Duration::ZERO);
        let read = async |planner: &mut Planner, wanted: &[Reference]| {
            let asked = Instant::now();
            unread = self.certificates.read(wanted, planner).await;
            (references, waited) = (wanted.to_vec(), asked.elapsed());
        };
        let effects = planner.round(&mut updates, read).await;
        if !is_whole {
            self.pacing.lock().charge(&inputs, started.elapsed().saturating_sub(waited), Instant::now());
        }
        for reference in references.into_iter().chain(effects.released.iter().cloned()) {
            match planner.validity(&reference) {
                Some(validity) => self.shared.validities.lock().insert(reference, validity),
                None => self.shared.validities.lock().remove(&reference),
            };
        }
        updates.apply();
        drop(planner);

        effects.released.iter().for_each(|reference| self.certificates.release(reference));
        // Serving now would take from Envoy a certificate that another replica gave it.
        if let Some((_, error)) =
            unread.iter().find(|(_, error)| !began.serves && matches!(error, Error::Unavailable(_)))
        {
            return vec![(Work::Everything, Err(error.clone()))];
        }
        if is_whole {
            term.send_modify(|term| {
                term.serves = true;
                term.leads_since = (role == Role::Leader && term.number == began.number)
                    .then(|| term.leads_since.unwrap_or_else(Instant::now));
            });
            self.per_fleet.iter().for_each(Queue::add_all);
        }
        flushed.send_modify(|last| *last = flush.unwrap_or_default().max(*last));
        let edited = inputs.iter().filter_map(|it| if let Input::Fleet(key) = it { Some(key) } else { None });
        for fleet in edited.chain(effects.fleets.iter().filter(|it| gateway_of(it).is_some())) {
            self.per_fleet.iter().for_each(|queue| queue.add(fleet.clone()));
        }
        self.shared.publish(&effects);
        let retries = unread
            .into_iter()
            .map(|(reference, error)| (Work::Input(Input::Certificates(reference)), Err(error)));
        retries.chain(self.resumption()).collect()
    }
}

impl Programmer {
    fn resumption(&self) -> impl Iterator<Item = (Work, Outcome)> + use<> {
        self.pacing
            .lock()
            .next_due(Instant::now())
            .map(|wait| (Work::Resume, Ok(Next::After(wait))))
            .into_iter()
    }
}
