//! The annotation that says which tracking label is ours to take off again.

use super::Label;

const PREFIX: &str = "cache.marline.dev/";
/// A cause, the longest label key and the longest label value.
const LONGEST: usize = 5 + 317 + 1 + 63;

/// Why a label was set.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::Display, strum::EnumString)]
#[strum(serialize_all = "lowercase")]
pub enum Cause {
    /// A rule chose the object ahead of use.
    Rule,
    /// The consumer read the object.
    Read,
}

/// A label that was set for a consumer, stored as `cache.marline.dev/<consumer>: <cause>:<key>=<value>`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Mark {
    /// For whom.
    pub consumer: String,
    /// Why.
    pub cause: Cause,
    /// Which label.
    pub label: Label,
}

impl Mark {
    /// The annotation's key and value.
    pub fn annotation(&self) -> (String, String) {
        (format!("{PREFIX}{}", self.consumer), format!("{}:{}", self.cause, self.label))
    }

    /// The mark that an annotation holds, if it is one. Anyone who can edit the object can write it.
    pub fn parse(key: &str, value: &str) -> Option<Self> {
        let consumer = key.strip_prefix(PREFIX).filter(|_| value.len() <= LONGEST)?;
        let (cause, label) = value.split_once(':')?;
        let (key, value) = label.split_once('=')?;
        let plain = |text: &str| text.chars().all(|c| c.is_ascii_alphanumeric() || "-_./".contains(c));
        [consumer, key, value].into_iter().all(plain).then_some(Self {
            consumer: consumer.into(),
            cause: cause.parse().ok()?,
            label: Label { key: key.into(), value: value.into() },
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_stored_form_is_fixed() {
        let stored = ("cache.marline.dev/shop".to_owned(), "read:example.com/held=".to_owned());
        let mark = Mark::parse(&stored.0, &stored.1).unwrap();
        assert_eq!((mark.cause, &*mark.label.key, &*mark.label.value), (Cause::Read, "example.com/held", ""));
        assert_eq!(mark.annotation(), stored);
    }

    #[test]
    fn anything_else_is_no_mark() {
        let long = format!("rule:a={}", "b".repeat(LONGEST));
        for value in ["", "rule", "rule:a", "whim:a=b", "rule:a=b,c=d", "rule:a=b\n", &long] {
            assert_eq!(Mark::parse("cache.marline.dev/shop", value), None, "{value:?}");
        }
        assert_eq!(Mark::parse("example.com/shop", "rule:a=b"), None);
    }
}
