//! The steps of a walk. They are put into words only if someone will read them.

use super::{Direction, Layer, Outcome, Step};

pub struct Journal {
    pub direction: Direction,
    steps: Option<Vec<Step>>,
}

impl Journal {
    pub fn kept() -> Self {
        Self { direction: Direction::There, steps: Some(Vec::new()) }
    }

    pub fn unkept() -> Self {
        Self { direction: Direction::There, steps: None }
    }

    pub fn into_steps(self) -> Vec<Step> {
        self.steps.unwrap_or_default()
    }

    pub fn pass(&mut self, layer: Layer, detail: impl FnOnce() -> String) {
        self.add(layer, || (Outcome::Passed, detail()));
    }

    pub fn doubt(&mut self, layer: Layer, detail: impl FnOnce() -> String) {
        self.add(layer, || (Outcome::NotEvaluated, detail()));
    }

    /// Records why the packet is dropped and the fix, and ends the walk.
    pub fn stop<T>(&mut self, layer: Layer, why_and_fix: impl FnOnce() -> [String; 2]) -> Option<T> {
        self.add(layer, || {
            let [why, fix] = why_and_fix();
            (Outcome::Dropped { fix }, why)
        });
        None
    }

    fn add(&mut self, layer: Layer, step: impl FnOnce() -> (Outcome, String)) {
        if let Some(steps) = &mut self.steps {
            let (outcome, detail) = step();
            steps.push(Step { direction: self.direction, layer, outcome, detail });
        }
    }
}
