//! The `OTEL_*` variables. A value that cannot be used is noted, and then counts as unset.

use std::{collections::BTreeSet, env, ops::RangeInclusive, time::Duration};

/// A kind of telemetry, displayed as in the names of its variables.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "UPPERCASE")]
pub enum Signal {
    Traces,
    Metrics,
}

impl Signal {
    pub fn noun(self) -> &'static str {
        match self {
            Self::Traces => "traces",
            Self::Metrics => "metrics",
        }
    }

    /// The variables of one setting of the exporter, this signal's own first.
    pub fn variables(self, setting: &str) -> [String; 2] {
        [format!("OTEL_EXPORTER_OTLP_{self}_{setting}"), format!("OTEL_EXPORTER_OTLP_{setting}")]
    }

    /// The first of them that is set, and its value.
    pub fn setting(self, setting: &str) -> Option<(String, String)> {
        self.variables(setting).into_iter().find_map(|name| variable(&name).map(|value| (name, value)))
    }
}

/// A variable's value, unless it is blank.
pub fn variable(name: &str) -> Option<String> {
    let value = env::var_os(name)?;
    Some(value.to_string_lossy().trim().to_owned()).filter(|value| !value.is_empty())
}

/// Reads variables before there is a logger to complain to.
#[derive(Default)]
pub struct Environment {
    pub warnings: BTreeSet<String>,
}

impl Environment {
    /// The first of `names` whose value, in lower case, parses. `expected` completes "write …".
    pub fn read<T>(
        &mut self,
        names: &[impl AsRef<str>],
        expected: &str,
        parse: impl Fn(&str) -> Option<T>,
    ) -> Option<T> {
        names.iter().map(AsRef::as_ref).find_map(|name| {
            let value = variable(name)?;
            let parsed = parse(&value.to_ascii_lowercase());
            if parsed.is_none() {
                self.warnings.insert(format!("ignoring {name}={value}: write {expected}"));
            }
            parsed
        })
    }

    pub fn is_true(&mut self, names: &[impl AsRef<str>]) -> bool {
        self.read(names, "true or false", |value| value.parse().ok()).unwrap_or(false)
    }

    /// The SDK allocates a queue whole, so a size without bounds could end the process.
    pub fn spans(&mut self, name: &str) -> Option<usize> {
        const SENSIBLE: RangeInclusive<usize> = 1..=65_536;
        self.read(&[name], "a number from 1 to 65536", |value| {
            value.parse().ok().filter(|n| SENSIBLE.contains(n))
        })
    }

    /// Never zero, on which the SDK would spin.
    pub fn duration(&mut self, names: &[impl AsRef<str>]) -> Option<Duration> {
        self.read(names, "a number of milliseconds above 0, such as 5000", |value| {
            value
                .parse::<u32>()
                .ok()
                .filter(|millis| *millis > 0)
                .map(|millis| Duration::from_millis(millis.into()))
        })
    }

    /// The SDK skips a malformed entry without a word. Values may be credentials, so none is quoted.
    pub fn check_pairs(&mut self, name: &str, is_key: impl Fn(&str) -> bool) {
        let all = variable(name).unwrap_or_default();
        let is_pair = |entry: &str| entry.split_once('=').is_some_and(|(key, _)| is_key(key.trim()));
        if !all.split(',').filter(|entry| !entry.trim().is_empty()).all(is_pair) {
            self.warnings.insert(format!("ignoring part of {name}: write KEY=VALUE, with commas between"));
        }
    }
}
