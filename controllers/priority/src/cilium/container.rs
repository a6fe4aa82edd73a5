//! The settings that a container's flags and variables give.

use k8s_openapi::api::core::v1::ConfigMap;
use marline_kit::Key;
use serde::Deserialize;

use super::{NO_ENDPOINTS, Place, SLICES, Setting};

/// These flags mean true by themselves, and never take the next word for their value.
const SWITCHES: [&str; 2] = [SLICES, NO_ENDPOINTS];

#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct Container {
    pub name: String,
    pub image: String,
    command: Vec<String>,
    args: Vec<String>,
    env: Vec<Variable>,
}

#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Variable {
    name: String,
    value: String,
    value_from: Option<Source>,
}

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Source {
    config_map_key_ref: Option<KeyRef>,
}

#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default)]
struct KeyRef {
    name: String,
    key: String,
}

/// Cilium's ConfigMap, which may not exist.
pub struct Config<'a> {
    pub key: &'a Key,
    pub map: Option<&'a ConfigMap>,
}

impl Config<'_> {
    /// The setting `name`, with the value under `key`.
    pub fn setting(&self, name: &'static str, key: &str) -> Option<Setting> {
        let value = self.map?.data.as_ref()?.get(key)?.trim().to_owned();
        Some(Setting { name, value: Some(value), place: Place::ConfigMap(self.key.clone()) })
    }
}

impl Container {
    pub fn setting(&self, name: &'static str, place: &Place, config: &Config) -> Option<Setting> {
        let reader = Reader { name, place, config };
        if let Some(text) = self.flag(name) {
            return Some(reader.expand(text, &self.env));
        }
        let variable = format!("CILIUM_{}", name.replace('-', "_").to_uppercase());
        // Cilium takes an empty variable for an unset one.
        reader.variable(&variable, &self.env).filter(|setting| setting.value.as_deref() != Some(""))
    }

    /// The value of the last such flag.
    fn flag(&self, name: &str) -> Option<&str> {
        let mut words = self.command.iter().chain(&self.args).map(String::as_str);
        let mut value = None;
        while let Some(word) = words.next().filter(|word| *word != "--") {
            value = match word.strip_prefix("--").and_then(|flag| flag.strip_prefix(name)) {
                Some("") if SWITCHES.contains(&name) => Some("true"),
                Some("") => words.next(),
                rest => rest.and_then(|rest| rest.strip_prefix('=')).or(value),
            };
        }
        value
    }
}

/// Follows one setting through `$(VARIABLE)` and `valueFrom`, as the kubelet does.
struct Reader<'a> {
    name: &'static str,
    place: &'a Place,
    config: &'a Config<'a>,
}

impl Reader<'_> {
    fn here(&self, value: Option<&str>) -> Setting {
        Setting { name: self.name, value: value.map(Into::into), place: self.place.clone() }
    }

    fn expand(&self, text: &str, env: &[Variable]) -> Setting {
        let reference = text.strip_prefix("$(").and_then(|rest| rest.strip_suffix(')'));
        reference
            .and_then(|variable| self.variable(variable, env))
            .unwrap_or_else(|| self.here(Some(text).filter(|text| !text.contains("$("))))
    }

    fn variable(&self, name: &str, env: &[Variable]) -> Option<Setting> {
        let position = env.iter().rposition(|variable| variable.name == name)?;
        let (earlier, variable) = (&env[..position], &env[position]);
        match variable.value_from.as_ref().map(|source| &source.config_map_key_ref) {
            None => Some(self.expand(&variable.value, earlier)),
            Some(Some(KeyRef { name, key })) if *name == self.config.key.name => {
                self.config.setting(self.name, key)
            }
            Some(_) => Some(self.here(None)),
        }
    }
}
