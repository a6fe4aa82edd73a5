//! Prints `docs/reference.md` from the schemas of the CRDs.

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::{
    CustomResourceDefinition, JSONSchemaProps, JSONSchemaPropsOrArray,
};

const COMMAND: &str = "cargo run --example reference >docs/reference.md";

fn main() {
    print!("{}", reference());
}

fn reference() -> String {
    let crds = marline_api::crds();
    let link = |crd: &CustomResourceDefinition| {
        format!("[{}](#{})", crd.spec.names.kind, crd.spec.names.kind.to_lowercase())
    };
    let mut lines = vec![
        format!("<!-- Generated from api/ by `{COMMAND}`. Do not edit. -->\n"),
        "# Field reference\n".to_owned(),
        format!("{}\n", crds.iter().map(link).collect::<Vec<_>>().join(" · ")),
        "`kubectl explain` gives the same text. Every `conditions` is a list of Kubernetes' standard conditions; see\n\
         [status](operator.md#status)."
            .to_owned(),
    ];
    for crd in &crds {
        describe(crd, &mut lines);
    }
    lines.join("\n") + "\n"
}

fn describe(CustomResourceDefinition { spec, .. }: &CustomResourceDefinition, lines: &mut Vec<String>) {
    lines.push(format!("\n## {}", spec.names.kind));
    for version in &spec.versions {
        let Some(root) = version.schema.as_ref().and_then(|it| it.open_api_v3_schema.as_ref()) else {
            continue;
        };
        let scope = if spec.scope == "Cluster" { "cluster-scoped" } else { "namespaced" };
        let short = spec.names.short_names.as_deref().unwrap_or_default().join("`, `");
        lines.push(format!("\n`{}/{}`, {scope}, short name `{short}`.\n", spec.group, version.name));
        lines.push(root.description.clone().unwrap_or_default());
        for (part, schema) in root.properties.iter().flatten() {
            lines.push(format!("\n### {} {part}\n", spec.names.kind));
            lines.push(meaning(schema));
            lines.push("\n| Field | Type | Meaning |\n|---|---|---|".to_owned());
            rows("", schema, lines);
        }
    }
}

fn rows(prefix: &str, parent: &JSONSchemaProps, lines: &mut Vec<String>) {
    for (name, field) in parent.properties.iter().flatten() {
        let required = parent.required.iter().flatten().any(|required| required == name);
        let required = if required { ", required" } else { "" };
        lines.push(format!("| `{prefix}{name}` | {}{required} | {} |", type_of(field), meaning(field)));
        match items(field) {
            Some(_) if name == "conditions" => {}
            _ if field
                .description
                .as_deref()
                .is_some_and(|text| text.starts_with(marline_api::AS_IN_A_POD)) => {}
            Some(item) => rows(&format!("{prefix}{name}[]."), item, lines),
            None => rows(&format!("{prefix}{name}."), field, lines),
        }
    }
}

fn items(schema: &JSONSchemaProps) -> Option<&JSONSchemaProps> {
    let Some(JSONSchemaPropsOrArray::Schema(items)) = &schema.items else { return None };
    Some(items)
}

fn type_of(schema: &JSONSchemaProps) -> String {
    if let Some(item) = items(schema) {
        let (least, most) = (schema.min_items.unwrap_or(0), schema.max_items.unwrap_or(i64::MAX));
        return format!("list ({least} to {most}) of {}", type_of(item));
    }
    if let Some(values) = &schema.enum_ {
        let words: Vec<_> = values.iter().filter_map(|value| value.0.as_str()).collect();
        return format!("`{}`", words.join("`, `"));
    }
    match (schema.type_.as_deref(), schema.minimum.zip(schema.maximum)) {
        (Some(name), Some((least, most))) => format!("{name} ({least} to {most})"),
        (Some("object"), _) if schema.additional_properties.is_some() => "map".to_owned(),
        (Some(name), _) => name.to_owned(),
        (None, _) => "integer or string".to_owned(),
    }
}

/// The description and the rules that the API server enforces, as one table cell.
fn meaning(schema: &JSONSchemaProps) -> String {
    let rules = [Some(schema), items(schema)].into_iter().flatten();
    let rules = rules.flat_map(|schema| schema.x_kubernetes_validations.iter().flatten());
    let rules: Vec<_> = rules.filter_map(|rule| rule.message.as_deref()).collect();
    let mut text = schema.description.clone().unwrap_or_default();
    if !rules.is_empty() {
        text = format!("{text} Checked: {}.", rules.join("; "));
    }
    // Outside backticks, Markdown would take these for markup.
    let escape = |(index, part): (usize, &str)| {
        if index % 2 == 0 { part.replace('<', "&lt;").replace('*', r"\*") } else { part.to_owned() }
    };
    let parts: Vec<_> = text.split('`').enumerate().map(escape).collect();
    parts.join("`").replace("\n\n", " ").replace('|', r"\|")
}

#[test]
fn the_committed_reference_is_current() {
    assert!(include_str!("../../docs/reference.md") == reference(), "it is stale: run `{COMMAND}`");
}
