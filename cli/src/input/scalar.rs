//! What an unquoted scalar means to kubectl, which reads YAML 1.1.

use serde_json::{Number, Value};

/// `None` for plain text.
pub fn resolve(text: &str) -> Option<Value> {
    match text {
        "" | "~" | "null" | "Null" | "NULL" => Some(Value::Null),
        "y" | "Y" | "yes" | "Yes" | "YES" | "on" | "On" | "ON" | "true" | "True" | "TRUE" => {
            Some(true.into())
        }
        "n" | "N" | "no" | "No" | "NO" | "off" | "Off" | "OFF" | "false" | "False" | "FALSE" => {
            Some(false.into())
        }
        _ if text.starts_with(|first: char| first.is_ascii_digit() || "+-.".contains(first)) => {
            number(&text.replace('_', ""))
        }
        _ => None,
    }
}

fn number(text: &str) -> Option<Value> {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let prefixes = [("0x", 16), ("0X", 16), ("0o", 8), ("0b", 2), ("0", 8), ("", 10)];
    let mut integers = prefixes.into_iter().filter_map(|(prefix, radix)| {
        let digits = unsigned.strip_prefix(prefix).filter(|digits| !digits.starts_with(['+', '-']))?;
        i64::from_str_radix(digits, radix).ok()
    });
    if let Some(integer) = integers.next() {
        return Some(if text.starts_with('-') { -integer } else { integer }.into());
    }
    let float = text.parse::<f64>().ok()?;
    // On its way through JSON, 80.0 becomes 80.
    float
        .to_string()
        .parse::<i64>()
        .map(Number::from)
        .ok()
        .or_else(|| Number::from_f64(float))
        .map(Value::Number)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn numbers_and_booleans_are_those_of_yaml_1_1() {
        let read = |text| resolve(text).unwrap_or_else(|| json!(text));
        let typed = ["no", "On", "010", "09", "0", "-0x1F", "1_000", "80.0", "1e3", "0.5", "~"];
        assert_eq!(json!(typed.map(read)), json!([false, true, 8, 9, 0, -31, 1000, 80, 1000, 0.5, null]));
        for text in ["10.0.0.1", "5000-5999", "2026-12-25", "-inf", "--1", "30s", "nO", "1:30"] {
            assert_eq!(resolve(text), None, "{text}");
        }
    }
}
