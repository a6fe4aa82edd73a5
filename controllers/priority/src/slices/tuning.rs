//! How fast slices are written and how full they get: as Cilium is configured, unless our flag says otherwise.

use std::{fmt::Display, num::NonZeroUsize};

use marline_api::priority::Reason;
use marline_kit::Verdict;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::rates::{RateSteps, RateStepsError, Step};
use crate::cilium::{Cilium, OperatorDeployment, Release};

/// Cilium's default, which keeps a slice far below etcd's limit on an object.
pub const CAPACITY: usize = 100;
/// Cilium lowers whatever is set above these.
const MOST_A_SECOND: f64 = 50.0;
const LARGEST_BURST: u32 = 100;

pub struct Tuning {
    pub rates: RateSteps,
    pub capacity: usize,
    /// A setting that could not be used. Cilium's default stands in for it.
    pub fault: Option<Verdict>,
}

impl Tuning {
    pub fn of(cilium: &Cilium, flag: Option<&RateSteps>) -> Self {
        let mut reader = Reader { cilium, fault: None };
        let rates = flag.cloned().or_else(|| reader.rates()).unwrap_or_default();
        let capacity = reader.parse("ces-max-ciliumendpoints-per-ces", |text| {
            text.parse::<NonZeroUsize>().map_err(|_| "it must be a whole number above 0")
        });
        Self { rates, capacity: capacity.map_or(CAPACITY, NonZeroUsize::get), fault: reader.fault }
    }
}

struct Reader<'a> {
    cilium: &'a Cilium,
    fault: Option<Verdict>,
}

impl Reader<'_> {
    fn parse<T, E: Display>(
        &mut self,
        name: &'static str,
        parse: impl Fn(&str) -> Result<T, E>,
    ) -> Option<T> {
        let setting = self.cilium.operator_setting(name)?;
        let why = match setting.value.as_deref().map(parse) {
            Some(Ok(value)) => return Some(value),
            Some(Err(why)) => why.to_string(),
            None => "give the value itself".into(),
        };
        let message =
            format!("{setting}, so marline writes slices by Cilium's default until that is corrected: {why}");
        self.fault.get_or_insert(Verdict::stalled(Reason::InvalidCiliumSetting, message));
        None
    }

    fn rates(&mut self) -> Option<RateSteps> {
        let release = self.cilium.operator().and_then(OperatorDeployment::release);
        let steps = self.parse("ces-rate-limits", steps);
        if steps.is_some() || release >= Some(Release::RATE_STEPS) {
            return steps;
        }
        let limit = self.parse("ces-write-qps-limit", |text| {
            text.parse().ok().filter(|limit| *limit >= Step::SLOWEST).ok_or("it must be a number from 0.01")
        });
        let burst = self.parse("ces-write-qps-burst", |text| {
            text.parse().ok().filter(|burst| *burst > 0).ok_or("it must be a whole number above 0")
        });
        let Step { nodes, limit: usual_limit, burst: usual_burst } = Step::USUAL;
        let step = Step { nodes, limit: limit.unwrap_or(usual_limit), burst: burst.unwrap_or(usual_burst) };
        RateSteps::new(vec![capped(&step)]).ok()
    }
}

/// Go's reading of the JSON: keys in any case, `nodes` optional, and of two steps for one size the later.
fn steps(json: &str) -> Result<RateSteps, RateStepsError> {
    let mut steps = Vec::new();
    for step in serde_json::from_str::<Vec<Map<String, Value>>>(json)? {
        let mut step: Map<_, _> = step.into_iter().map(|(key, value)| (key.to_lowercase(), value)).collect();
        step.entry("nodes").or_insert(0.into());
        let step = capped(&Step::deserialize(Value::Object(step))?);
        steps.retain(|earlier: &Step| earlier.nodes != step.nodes);
        steps.push(step);
    }
    RateSteps::new(steps)
}

fn capped(step: &Step) -> Step {
    Step { nodes: step.nodes, limit: step.limit.min(MOST_A_SECOND), burst: step.burst.min(LARGEST_BURST) }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cilium::tests::{configured, deploy};

    const CHART: &str =
        r#"ces-rate-limits: '[{"burst":20,"limit":10,"nodes":0},{"burst":100,"limit":50,"nodes":100}]'"#;

    /// Milliseconds between writes and the burst, at 120 nodes; then the capacity.
    fn tuned(data: &str, container: &str, flag: Option<&str>) -> ((u128, u32, usize), Option<Verdict>) {
        let observed = configured(data);
        deploy(&observed, container, 1, "");
        let tuning = Tuning::of(&Cilium::of(&observed), flag.map(|json| json.parse().unwrap()).as_ref());
        let rate = tuning.rates.at(120);
        ((rate.interval.as_millis(), rate.burst.get(), tuning.capacity), tuning.fault)
    }

    #[test]
    fn ciliums_settings_apply_wherever_they_are_given() {
        let legacy = "ces-write-qps-limit: '25', ces-write-qps-burst: '500'";
        for (data, container, expected) in [
            ("", "", (100, 20, 100)),
            (CHART, "", (20, 100, 100)),
            (CHART, r#"args: [--ces-rate-limits, '[{"LIMIT":4,"Burst":2}]']"#, (250, 2, 100)),
            (
                CHART,
                r#"env: [{name: CILIUM_CES_RATE_LIMITS, value: '[{"limit":2,"burst":1}]'}]"#,
                (500, 1, 100),
            ),
            (r#"ces-rate-limits: '[{"limit":1,"burst":1},{"limit":900,"burst":900}]'"#, "", (20, 100, 100)),
            (legacy, "image: 'operator:v1.15.3'", (40, 100, 100)),
            (legacy, "image: 'operator:v1.16.0'", (100, 20, 100)),
            ("ces-max-ciliumendpoints-per-ces: '7'", "", (100, 20, 7)),
            (
                "ces-max-ciliumendpoints-per-ces: '7'",
                "args: [--ces-max-ciliumendpoints-per-ces=250]",
                (100, 20, 250),
            ),
        ] {
            assert_eq!(tuned(data, container, None), (expected, None), "{data}; {container}");
        }
    }

    #[test]
    fn our_flag_wins_and_has_no_cap() {
        let flag = r#"[{"nodes":0,"limit":200,"burst":300}]"#;
        assert_eq!(tuned("ces-rate-limits: nonsense", "", Some(flag)), ((5, 300, 100), None));
    }

    #[test]
    fn a_setting_that_cannot_be_used_is_reported_and_the_default_stands() {
        for data in [
            "ces-rate-limits: fast",
            "ces-rate-limits: '[]'",
            r#"ces-rate-limits: '[{"limit":0,"burst":1}]'"#,
            r#"ces-rate-limits: '[{"limit":1}]'"#,
            "ces-write-qps-limit: 'NaN'",
            "ces-write-qps-burst: '0'",
            "ces-max-ciliumendpoints-per-ces: '0'",
        ] {
            let (found, fault) = tuned(data, "", None);
            let name = data.split(':').next().unwrap();
            assert!(
                fault.is_some_and(|it| it.message.contains(&format!("cni/config sets {name}"))),
                "{data}"
            );
            assert_eq!(found, (100, 20, 100), "{data}");
        }
    }
}
