//! Tenants' texts, checked to be ones that Envoy takes.

use std::{fmt, ops::Deref, str::FromStr};

macro_rules! checked {
    ($($(#[$doc:meta])* $name:ident, $check:expr, $fix:literal;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Debug, PartialEq, Eq, Hash)]
        pub struct $name(Box<str>);

        impl FromStr for $name {
            /// What to write instead.
            type Err = &'static str;

            fn from_str(text: &str) -> Result<Self, Self::Err> {
                $check(text).map(|text: String| Self(text.into())).ok_or($fix)
            }
        }

        impl Deref for $name {
            type Target = str;

            fn deref(&self) -> &str {
                &self.0
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str(&self.0)
            }
        }
    )*};
}

checked! {
    /// The name of a header, in lower case.
    HeaderName, name, "use up to 256 letters, digits and hyphens, with no colon or space";
    /// The value of a header.
    HeaderValue, value, "use up to 4,096 bytes, with no line break or other control character";
    /// A path with no query.
    UrlPath, path, "use up to 1,024 characters that start with /, and percent-encode any ?, # or space";
}

fn name(text: &str) -> Option<String> {
    is_of(text, 256, b"!#$%&'*+-.^_`|~").then(|| text.to_ascii_lowercase())
}

fn value(text: &str) -> Option<String> {
    let is_clean = !text.chars().any(|it| it.is_ascii_control() && it != '\t');
    (is_clean && text.len() <= 4096).then(|| text.trim_matches([' ', '\t']).into())
}

fn path(text: &str) -> Option<String> {
    (text.starts_with('/') && is_of(text, 1024, b"-/._~!$&'()*+,;=:@%")).then(|| text.into())
}

fn is_of(text: &str, max: usize, punctuation: &[u8]) -> bool {
    (1..=max).contains(&text.len())
        && text.bytes().all(|it| it.is_ascii_alphanumeric() || punctuation.contains(&it))
}

impl HeaderName {
    /// Whether a tenant may change it. The others frame a message or steer Envoy.
    pub fn is_editable(&self) -> bool {
        const FRAMING: [&str; 7] =
            ["host", "content-length", "transfer-encoding", "connection", "upgrade", "te", "keep-alive"];
        !FRAMING.contains(&&*self.0) && !self.starts_with("x-envoy-")
    }
}
