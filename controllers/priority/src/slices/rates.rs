//! The rate limit by cluster size, in the JSON of Cilium's flag of the same name.

use std::{num::NonZeroU32, str::FromStr, time::Duration};

use marline_kit::lanes::Rate;
use serde::Deserialize;

/// Rate limits, each from a number of nodes upward.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct RateSteps {
    lowest: Rate,
    higher: Vec<(usize, Rate)>,
}

/// What is wrong with a list of steps.
#[derive(Debug, thiserror::Error)]
pub enum RateStepsError {
    /// It is not a JSON list of steps.
    #[error(r#"{0}; write steps such as [{{"nodes":0,"limit":10,"burst":20}}]"#)]
    Syntax(#[from] serde_json::Error),
    /// It is empty.
    #[error("give at least one step")]
    Empty,
    /// A limit is out of range.
    #[error("the step for {0} nodes needs a limit from 0.01 to 10000 writes a second")]
    Limit(usize),
    /// A burst is zero.
    #[error("the step for {0} nodes needs a burst of at least 1, or nothing could be written")]
    Burst(usize),
    /// Two steps start at the same size.
    #[error("two steps are for {0} nodes: remove one")]
    Twice(usize),
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Step {
    #[serde(alias = "Nodes")]
    pub nodes: usize,
    #[serde(alias = "Limit")]
    pub limit: f64,
    #[serde(alias = "Burst")]
    pub burst: u32,
}

impl Step {
    /// Cilium's default.
    pub const USUAL: Self = Self { nodes: 0, limit: 10.0, burst: 20 };
    pub const SLOWEST: f64 = 0.01;

    fn rate(&self) -> Result<Rate, RateStepsError> {
        if !(Self::SLOWEST..=10_000.0).contains(&self.limit) {
            return Err(RateStepsError::Limit(self.nodes));
        }
        let burst = NonZeroU32::new(self.burst).ok_or(RateStepsError::Burst(self.nodes))?;
        Ok(Rate { interval: Duration::from_secs(1).div_f64(self.limit), burst })
    }
}

impl FromStr for RateSteps {
    type Err = RateStepsError;

    fn from_str(json: &str) -> Result<Self, Self::Err> {
        Self::new(serde_json::from_str(json)?)
    }
}

impl Default for RateSteps {
    fn default() -> Self {
        let burst = NonZeroU32::new(Step::USUAL.burst).unwrap_or(NonZeroU32::MIN);
        Self {
            lowest: Rate { interval: Duration::from_secs(1).div_f64(Step::USUAL.limit), burst },
            higher: Vec::new(),
        }
    }
}

impl RateSteps {
    pub(super) fn new(mut steps: Vec<Step>) -> Result<Self, RateStepsError> {
        steps.sort_by_key(|step| step.nodes);
        if let Some([step, _]) = steps.array_windows().find(|[one, next]| one.nodes == next.nodes) {
            return Err(RateStepsError::Twice(step.nodes));
        }
        let (lowest, higher) = steps.split_first().ok_or(RateStepsError::Empty)?;
        let higher = higher.iter().map(|step| Ok((step.nodes, step.rate()?)));
        Ok(Self { lowest: lowest.rate()?, higher: higher.collect::<Result<_, RateStepsError>>()? })
    }

    /// The highest step that is not above `nodes`; below them all, the lowest.
    pub(super) fn at(&self, nodes: usize) -> Rate {
        self.higher.iter().rfind(|(from, _)| *from <= nodes).map_or(self.lowest, |(_, rate)| *rate)
    }

    pub(super) fn depend_on_nodes(&self) -> bool {
        !self.higher.is_empty()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_highest_step_that_the_cluster_has_reached_applies() {
        let steps = r#"[{"nodes":500,"limit":0.5,"burst":1}, {"nodes":5,"limit":10,"burst":20},
                        {"Nodes":100,"Limit":50,"Burst":100}]"#;
        let steps: RateSteps = steps.parse().unwrap();
        let millis = [0, 99, 100, 499, 500].map(|nodes| steps.at(nodes).interval.as_millis());
        assert_eq!(millis, [100, 100, 20, 20, 2000]);
    }

    #[test]
    fn wrong_steps_are_refused_with_the_reason() {
        for (json, reason) in [
            ("10", "write steps such as"),
            ("[]", "at least one step"),
            (r#"[{"nodes":0,"limit":10}]"#, "missing field `burst`"),
            (r#"[{"nodes":0,"limit":10,"burts":1}]"#, "unknown field `burts`"),
            (r#"[{"nodes":-1,"limit":10,"burst":1}]"#, "-1"),
            (r#"[{"nodes":7,"limit":0,"burst":1}]"#, "7 nodes needs a limit"),
            (r#"[{"nodes":7,"limit":1e300,"burst":1}]"#, "7 nodes needs a limit"),
            (r#"[{"nodes":7,"limit":1,"burst":0}]"#, "burst of at least 1"),
            (r#"[{"nodes":7,"limit":1,"burst":1},{"nodes":7,"limit":2,"burst":1}]"#, "two steps"),
        ] {
            let error = json.parse::<RateSteps>().unwrap_err().to_string();
            assert!(error.contains(reason), "{json}: {error}");
        }
    }
}
