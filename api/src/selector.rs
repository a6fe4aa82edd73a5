//! Kubernetes' label selector, with the bounds and checks that its own schema lacks.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{LabelKey, LabelValue};

/// Chooses objects by their labels. Every term must hold, so an empty selector chooses all.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-map-type" = "atomic"))]
pub struct LabelSelector {
    /// Labels that must have exactly these values. Omitted: none.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(
        with = "BTreeMap<String, LabelValue>",
        extend("maxProperties" = 16, "x-kubernetes-validations" = [label_keys()])
    )]
    pub match_labels: BTreeMap<LabelKey, LabelValue>,

    /// Further requirements on labels. Omitted: none.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 16))]
    pub match_expressions: Vec<LabelRequirement>,
}

const VALUES_FIT_OPERATOR: &str = "In and NotIn need values; Exists and DoesNotExist take none";

/// One requirement on one label.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "(self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)",
    "message": VALUES_FIT_OPERATOR,
    "fieldPath": ".values",
}]))]
pub struct LabelRequirement {
    /// The label's key.
    pub key: LabelKey,

    /// How the label is tested: In, NotIn, Exists or DoesNotExist.
    pub operator: SelectorOperator,

    /// The values for In and NotIn. Omit it for Exists and DoesNotExist.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 64))]
    pub values: Vec<LabelValue>,
}

/// How a label is tested.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum SelectorOperator {
    /// It has one of the values.
    In,
    /// It is absent or has none of the values.
    NotIn,
    /// It is present.
    Exists,
    /// It is absent.
    DoesNotExist,
}

impl LabelSelector {
    /// Whether it has no terms, and so chooses everything.
    pub fn is_empty(&self) -> bool {
        self.match_labels.is_empty() && self.match_expressions.is_empty()
    }

    /// Whether it chooses an object with these labels.
    pub fn matches(&self, labels: &BTreeMap<String, String>) -> bool {
        let label = |key: &LabelKey| labels.get(key.as_str()).map(String::as_str);
        self.match_labels.iter().all(|(key, value)| label(key) == Some(value))
            && self.match_expressions.iter().all(|term| term.holds_for(label(&term.key)))
    }
}

impl LabelRequirement {
    fn holds_for(&self, value: Option<&str>) -> bool {
        let listed = || self.values.iter().any(|listed| value == Some(listed));
        match self.operator {
            SelectorOperator::In => listed(),
            SelectorOperator::NotIn => !listed(),
            SelectorOperator::Exists => value.is_some(),
            SelectorOperator::DoesNotExist => value.is_none(),
        }
    }
}

/// The rule for a map whose keys are those of labels.
pub(crate) fn label_keys() -> serde_json::Value {
    serde_json::json!({
        "rule": "self.all(key, !format.qualifiedName().validate(key).hasValue())",
        "message": "keys must be label keys, such as app or example.com/team",
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn selects_as_kubernetes_does() {
        let labels = BTreeMap::from([("tier".to_owned(), "gold".to_owned())]);
        for (selector, expected) in [
            ("{}", true),
            ("matchLabels: {tier: gold}", true),
            ("matchLabels: {tier: gold, team: shop}", false),
            ("matchExpressions: [{key: tier, operator: In, values: [gold, silver]}]", true),
            ("matchExpressions: [{key: team, operator: In, values: ['']}]", false),
            ("matchExpressions: [{key: tier, operator: NotIn, values: [gold]}]", false),
            ("matchExpressions: [{key: team, operator: NotIn, values: [shop]}]", true),
            ("matchExpressions: [{key: team, operator: Exists}]", false),
            ("matchExpressions: [{key: team, operator: DoesNotExist}]", true),
        ] {
            let parsed: LabelSelector = serde_saphyr::from_str(selector).unwrap();
            assert_eq!(parsed.matches(&labels), expected, "{selector}");
        }
    }
}
