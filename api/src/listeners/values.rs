//! The small values that listeners and grants are written in.

use std::{ops::RangeInclusive, time::Duration};

use crate::names::checked_string;

checked_string!(
    /// A DNS name, or a wildcard that stands for the names at any depth under one.
    Hostname,
    max = 253,
    pattern = r"^(\*\.)?[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$",
    grammar = "a lower-case DNS name such as www.example.com or *.example.com"
);

impl Hostname {
    /// Whether it starts with `*.`.
    pub fn is_wildcard(&self) -> bool {
        self.starts_with('*')
    }

    /// Whether every name that `other` stands for is one that this stands for.
    pub fn covers(&self, other: &Self) -> bool {
        self == other || self.strip_prefix('*').is_some_and(|suffix| other.ends_with(suffix))
    }

    /// Whether the two stand for any name in common.
    pub fn overlaps(&self, other: &Self) -> bool {
        self.covers(other) || other.covers(self)
    }
}

checked_string!(
    /// The leading segments of a URL's path.
    PathPrefix,
    max = 256,
    pattern = "^/([-A-Za-z0-9._~!$&'()*+,;=:@%]+/?)*$",
    grammar = "a path such as /api/v1, with no query and no empty segment"
);

impl Default for PathPrefix {
    fn default() -> Self {
        Self("/".into())
    }
}

checked_string!(
    /// A length of time.
    Timeout,
    max = 28,
    pattern = "^([0-9]{1,5}(ms|s|m|h)){1,4}$",
    grammar = "whole numbers with ms, s, m or h, such as 5s or 1h30m"
);

impl Timeout {
    /// The sum of its parts.
    pub fn duration(&self) -> Duration {
        let numbers = self.split(char::is_alphabetic).filter_map(|digits| digits.parse::<u32>().ok());
        let units = self.split(char::is_numeric).filter_map(|unit| match unit {
            "ms" => Some(Duration::from_millis(1)),
            "s" => Some(Duration::from_secs(1)),
            "m" => Some(Duration::from_mins(1)),
            "h" => Some(Duration::from_hours(1)),
            _ => None,
        });
        numbers.zip(units).map(|(number, unit)| unit * number).sum()
    }
}

checked_string!(
    /// One port, or the first and last of a range.
    PortRange,
    max = 11,
    pattern = "^[1-9][0-9]{0,4}(-[1-9][0-9]{0,4})?$",
    grammar = "a port such as \"53\" or a range such as \"5000-5999\""
);

impl PortRange {
    /// The ports in it; `None` if it runs backwards or past 65535.
    pub fn ports(&self) -> Option<RangeInclusive<u16>> {
        let (first, last) = self.split_once('-').unwrap_or((self, self));
        Some(first.parse().ok()?..=last.parse().ok()?).filter(|ports| !ports.is_empty())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wildcard_covers_the_names_under_it_and_no_others() {
        let covers = |a: &str, b: &str| a.parse::<Hostname>().unwrap().covers(&b.parse().unwrap());
        for under in ["a.shop.test", "a.b.shop.test", "*.shop.test", "*.b.shop.test"] {
            assert!(covers("*.shop.test", under), "{under}");
        }
        for outside in ["shop.test", "workshop.test", "*.test"] {
            assert!(!covers("*.shop.test", outside), "{outside}");
        }
        assert!(!covers("shop.test", "a.shop.test"));
    }

    #[test]
    fn the_parts_of_a_timeout_add_up() {
        let timeout: Timeout = "1h30m5s250ms".parse().unwrap();
        assert_eq!(timeout.duration(), Duration::from_millis(5_405_250));
    }
}
