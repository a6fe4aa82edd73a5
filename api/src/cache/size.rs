//! An amount of memory, written as Kubernetes writes it.

use std::{borrow::Cow, str::FromStr};

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// A quantity less the forms that are mistakes in a size, such as `64m`, which is 0.064 bytes.
const PATTERN: &str = r"^[0-9]{1,15}(\.[0-9]{1,3})?([KMGT]i|[kMGT])?$";

/// A number of bytes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "Value")]
pub struct ByteSize(pub u64);

/// A value that is no size.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0} is not a size: write a number of bytes, or a size such as 64Mi, 1.5Gi or 500M")]
pub struct SizeError(String);

impl FromStr for ByteSize {
    type Err = SizeError;

    fn from_str(text: &str) -> Result<Self, SizeError> {
        let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
        let (whole, fraction) = number.split_once('.').unwrap_or((number, "0"));
        let digits =
            |part: &str, most| (1..=most).contains(&part.len()) && part.bytes().all(|b| b.is_ascii_digit());
        let thousandths = format!("{whole}{fraction:0<3}").parse::<u128>().ok();
        let scale = match unit {
            "" => Some(1),
            "k" => Some(10u128.pow(3)),
            "M" => Some(10u128.pow(6)),
            "G" => Some(10u128.pow(9)),
            "T" => Some(10u128.pow(12)),
            "Ki" => Some(1 << 10),
            "Mi" => Some(1 << 20),
            "Gi" => Some(1 << 30),
            "Ti" => Some(1 << 40),
            _ => None,
        };
        let parts = thousandths.zip(scale).filter(|_| digits(whole, 15) && digits(fraction, 3));
        let (thousandths, scale) = parts.ok_or_else(|| SizeError(format!("{text:?}")))?;
        Ok(Self((thousandths * scale / 1000).try_into().unwrap_or(u64::MAX)))
    }
}

impl TryFrom<Value> for ByteSize {
    type Error = SizeError;

    fn try_from(value: Value) -> Result<Self, SizeError> {
        match &value {
            Value::String(text) => text.parse(),
            other => other.as_u64().map(Self).ok_or_else(|| SizeError(other.to_string())),
        }
    }
}

impl JsonSchema for ByteSize {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        "ByteSize".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({ "x-kubernetes-int-or-string": true, "minimum": 0, "maxLength": 21, "pattern": PATTERN })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_parser_and_the_schema_agree() {
        let pattern = regex::Regex::new(PATTERN).unwrap();
        let good = [("0", 0), ("64Mi", 64 << 20), ("1.5Gi", 3 << 29), ("500M", 500_000_000), ("2k", 2000)];
        for (text, bytes) in good.into_iter().chain([("999999999999999Ti", u64::MAX)]) {
            assert_eq!(text.parse(), Ok(ByteSize(bytes)));
            assert!(pattern.is_match(text), "{text}");
        }
        for text in
            ["", "64m", "64MB", "64 Mi", "Mi", "-1", "+1", "1.Gi", ".5Gi", "1.2345Gi", "1e6", "1K", "é"]
        {
            assert!(text.parse::<ByteSize>().is_err() && !pattern.is_match(text), "{text}");
        }
    }
}
