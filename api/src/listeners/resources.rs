//! The CPU and memory of an Envoy's container.

use std::borrow::Cow;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize, Serializer};
use serde_json::Value;

use crate::cache::ByteSize;

const LEAST_MEMORY: &str = "Envoy needs a memory limit of at least 128Mi";
const WITHIN_LIMITS: &str = "a request may not be above its limit";

/// Requests and limits.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[schemars(extend("x-kubernetes-validations" = [
    {
        "rule": "!has(self.limits) || !has(self.limits.memory) \
                 || !quantity(string(self.limits.memory)).isLessThan(quantity('128Mi'))",
        "message": LEAST_MEMORY,
        "fieldPath": ".limits",
    },
    {
        "rule": "!has(self.limits) || !has(self.limits.memory) || !has(self.requests) || !has(self.requests.memory) \
                 || !quantity(string(self.limits.memory)).isLessThan(quantity(string(self.requests.memory)))",
        "message": WITHIN_LIMITS,
        "fieldPath": ".requests",
    },
    {
        "rule": "!has(self.limits) || !has(self.limits.cpu) || !has(self.requests) || !has(self.requests.cpu) \
                 || !quantity(string(self.limits.cpu)).isLessThan(quantity(string(self.requests.cpu)))",
        "message": WITHIN_LIMITS,
        "fieldPath": ".requests",
    },
]))]
pub struct Resources {
    /// What is set aside for it. Omitted: 100m and 128Mi, or the limits if those are lower.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub requests: Option<Amounts>,

    /// The most that it may use. Envoy sheds load to stay within the memory. Omitted: 1Gi, or the request if that
    /// is higher, and any CPU.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub limits: Option<Amounts>,
}

/// CPU and memory.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Amounts {
    /// Whole cores, or a quantity such as 500m or "1.5".
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cpu: Option<Cpu>,

    /// A size such as 512Mi.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub memory: Option<ByteSize>,
}

impl Amounts {
    /// The memory.
    pub fn bytes(self) -> Option<u64> {
        self.memory.map(|size| size.0)
    }

    /// The CPU.
    pub fn millicores(self) -> Option<u64> {
        self.cpu.map(|cpu| cpu.0)
    }
}

/// Thousandths of a core.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(try_from = "Value")]
pub struct Cpu(pub u64);

impl TryFrom<Value> for Cpu {
    type Error = String;

    fn try_from(value: Value) -> Result<Self, String> {
        let number = |digits: &str, most| {
            digits
                .parse::<u64>()
                .ok()
                .filter(|_| digits.len() <= most && digits.bytes().all(|it| it.is_ascii_digit()))
        };
        let parse = |text: &str| match (text.strip_suffix('m'), text.split_once('.').unwrap_or((text, "0"))) {
            (Some(millicores), _) => number(millicores, 7),
            (None, (_, "")) => None,
            (None, (whole, fraction)) => {
                Some(number(whole, 4)? * 1000 + number(&format!("{fraction:0<3}"), 3)?)
            }
        };
        let millicores = value.as_str().map_or_else(|| value.as_u64()?.checked_mul(1000), parse);
        millicores.map(Self).ok_or_else(|| format!("{value} is no amount of CPU: write 2, 500m or \"1.5\""))
    }
}

impl Serialize for Cpu {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&format_args!("{}m", self.0))
    }
}

impl JsonSchema for Cpu {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        "Cpu".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        let pattern = r"^([0-9]{1,7}m|[0-9]{1,4}(\.[0-9]{1,3})?)$";
        json_schema!({ "x-kubernetes-int-or-string": true, "minimum": 0, "maxLength": 8, "pattern": pattern })
    }
}
