//! The links that were not at rest when they were last planned. A change to one of their VPCs may be news to the
//! others, even if it leaves the link looking as though nothing had ever been wrong.

use std::collections::{BTreeMap, BTreeSet};

use crate::{Observed, Plan, Seed};

/// For each Vpc, the others on those links.
#[derive(Default)]
pub struct Unsettled(BTreeMap<String, BTreeSet<String>>);

impl Unsettled {
    /// Observes the seeds, and every Vpc that such links lead to from there.
    pub fn widen(&self, seeds: &[Seed], observe: impl Fn(&[Seed]) -> Observed) -> Observed {
        let mut seeds = seeds.to_vec();
        loop {
            let observed = observe(&seeds);
            let (mut pending, mut reached) = (Vec::from_iter(&observed.focus), BTreeSet::new());
            while let Some(name) = pending.pop() {
                let others = self.0.get(name).into_iter().flatten();
                pending.extend(
                    others.filter(|other| !observed.focus.contains(*other) && reached.insert(*other)),
                );
            }
            if reached.is_empty() {
                return observed;
            }
            seeds.extend(reached.into_iter().cloned().map(Seed::Vpc));
        }
    }

    pub fn note(&mut self, plan: &Plan) {
        self.0.retain(|name, _| !plan.focus.contains(name));
        for names in &plan.unsettled {
            for name in names {
                self.0.entry(name.clone()).or_default().extend(names.iter().cloned());
            }
        }
    }
}
