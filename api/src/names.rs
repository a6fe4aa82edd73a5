//! Strings with a fixed grammar. One pattern serves both the schema and the parser.

/// A string that breaks the grammar of its field.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{value:?} is not valid: use {grammar}, at most {max} characters")]
pub struct NameError {
    pub(crate) value: String,
    pub(crate) grammar: &'static str,
    pub(crate) max: usize,
}

/// Defines a string type whose every value matches `pattern` and has at most `max` characters.
macro_rules! checked_string {
    ($(#[$doc:meta])* $name:ident, max = $max:expr, pattern = $pattern:expr, grammar = $grammar:expr) => {
        $(#[$doc])*
        #[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize)]
        #[serde(try_from = "String")]
        pub struct $name(String);

        impl $name {
            /// The text.
            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl TryFrom<String> for $name {
            type Error = $crate::NameError;

            fn try_from(value: String) -> Result<Self, Self::Error> {
                static PATTERN: std::sync::LazyLock<Option<regex::Regex>> =
                    std::sync::LazyLock::new(|| regex::Regex::new($pattern).ok());
                if value.len() <= $max && PATTERN.as_ref().is_some_and(|pattern| pattern.is_match(&value)) {
                    Ok(Self(value))
                } else {
                    Err($crate::NameError { value, grammar: $grammar, max: $max })
                }
            }
        }

        impl std::str::FromStr for $name {
            type Err = $crate::NameError;

            fn from_str(value: &str) -> Result<Self, Self::Err> {
                value.to_owned().try_into()
            }
        }

        impl std::ops::Deref for $name {
            type Target = str;

            fn deref(&self) -> &str {
                &self.0
            }
        }

        impl std::borrow::Borrow<str> for $name {
            fn borrow(&self) -> &str {
                &self.0
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.write_str(&self.0)
            }
        }

        impl schemars::JsonSchema for $name {
            fn inline_schema() -> bool {
                true
            }

            fn schema_name() -> std::borrow::Cow<'static, str> {
                stringify!($name).into()
            }

            fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
                schemars::json_schema!({ "type": "string", "maxLength": $max, "pattern": $pattern })
            }
        }
    };
}
pub(crate) use checked_string;

checked_string!(
    /// One DNS label, as namespaces and Services are named.
    DnsLabel,
    max = 63,
    pattern = "^[a-z0-9]([-a-z0-9]*[a-z0-9])?$",
    grammar = "lower-case letters, digits and inner hyphens"
);

impl DnsLabel {
    /// Stands for a field that was left out, where a released Rust type has no `Option`.
    pub(crate) fn omitted() -> Self {
        Self(String::new())
    }

    pub(crate) fn is_omitted(&self) -> bool {
        self.0.is_empty()
    }
}

checked_string!(
    /// A DNS subdomain, as most objects are named.
    ObjectName,
    max = 253,
    pattern = r"^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$",
    grammar = "lower-case letters, digits, and inner hyphens and dots"
);

checked_string!(
    /// The key of a label, with an optional DNS prefix.
    LabelKey,
    max = 317,
    pattern = r"^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$",
    grammar = "a label key such as app or example.com/team"
);

checked_string!(
    /// The value of a label, which may be empty.
    LabelValue,
    max = 63,
    pattern = "^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$",
    grammar = "letters, digits, and inner hyphens, underscores and dots"
);
