//! Builds a kustomization, with an Application's settings laid over it as Argo CD lays them.

mod place;
mod tree;

use std::{collections::HashSet, path::Path, rc::Rc};

use serde_json::{Value, json};

use self::place::Sources;
pub use self::tree::{Forest, Kustomization, file_in};
use super::{Layer, Program, Renderer, Rendering, Stage, program::brief};
use crate::{
    finding::Reason,
    input::{Location, Reader, Refusal},
};

impl Renderer<'_> {
    pub fn build(
        &self,
        program: &Program,
        top: &Rc<Kustomization>,
        reader: &mut Reader,
    ) -> Result<Rendering, Refusal> {
        let (mut rendering, all) = (Rendering::default(), top.closure());
        for own in &all {
            rendering.findings.extend(own.findings.iter().cloned());
            rendering.is_partial |= !own.findings.is_empty();
        }
        if rendering.is_doomed() || all.iter().any(|it| it.must_fetch) {
            return Ok(rendering);
        }
        let mut stage = Stage::new()?;
        for own in &all {
            // What is written is what was inspected, however Go would have read the file.
            Stage::write(&stage.place_of(&own.file), own.staged.to_string())?;
        }
        let references = || all.iter().flat_map(|it| &it.references);
        for reference in references() {
            stage.copy(&reference.real, &stage.place_of(&reference.real))?;
            if reference.real.is_dir() {
                std::fs::create_dir_all(stage.place_of(&reference.real)).map_err(Refusal::Staging)?;
            }
        }
        for reference in references() {
            stage.link(&reference.spelt, &reference.real)?;
        }
        let verb = if program.name == "kubectl" { "kustomize" } else { "build" };
        let arguments = [verb.into(), stage.place_of(&top.folder).into()];
        match program.run(&arguments, &self.checkout.name(&top.folder), (&stage, self.flags), reader)? {
            Ok(output) => {
                rendering.output =
                    Some(output.rendered_from(Sources::new(top.clone(), self.checkout.clone())));
                Ok(rendering)
            }
            Err(message) => Ok(rendering.fail(brief(&message), self.culprit(&all, &message))),
        }
    }

    /// Where the failure most likely lies. It decides nothing but where the message is shown.
    fn culprit(&self, all: &[&Kustomization], message: &str) -> Location {
        let mut seen = HashSet::new();
        let manifests =
            all.iter().flat_map(|it| &it.references).filter(|it| it.is_manifest() && seen.insert(&it.real));
        let mut errors = Vec::new();
        for reference in manifests {
            let _ = super::documents(&self.checkout, &reference.real, &mut errors);
        }
        let is_syntax = |reason: &str| reason != <&str>::from(Reason::HelmTemplate);
        let malformed = errors.into_iter().filter(|it| is_syntax(&it.reason)).find_map(|it| it.location);
        let missing = || all.iter().find_map(|it| it.missing.clone());
        let last_named = |path: &Path| message.rfind(&*path.file_name()?.to_string_lossy());
        let named = || {
            let innermost = all.iter().max_by_key(|it| {
                let name = self.checkout.name(&it.folder);
                (message.rfind(&format!("{name}'")), std::ptr::eq(**it, all[0]))
            })?;
            let files = innermost.references.iter().filter(|it| it.real.is_file());
            let file = files.filter_map(|it| Some((last_named(&it.real)?, &it.real))).max();
            Some(Location::of_file(self.checkout.name(file.map_or(&innermost.file, |(_, path)| path))))
        };
        malformed.or_else(missing).or_else(named).unwrap_or_else(|| Location::of_file(".".into()))
    }
}

/// What `kustomize edit` would make of an Application's `kustomize`.
fn lay_over(kustomization: &mut Value, settings: &Layer) {
    let Some(own) = kustomization.as_object_mut() else { return };
    let given = |key: &str| settings.value.get(key).filter(|it| !it.is_null() && *it != "").cloned();
    own.extend(
        ["namePrefix", "nameSuffix", "namespace"].iter().filter_map(|&key| Some((key.into(), given(key)?))),
    );
    let labels = given("commonLabels").map(|pairs| {
        let [bare, templates] =
            ["labelWithoutSelector", "labelIncludeTemplates"].map(|key| settings.value[key] == true);
        json!([{ "pairs": pairs, "includeSelectors": !bare, "includeTemplates": templates }])
    });
    for (key, added) in
        [("labels", labels), ("patches", given("patches")), ("components", given("components"))]
    {
        let Some(Value::Array(added)) = added else { continue };
        if let Value::Array(all) = own
            .entry(key)
            .and_modify(|it| {
                if it.is_null() {
                    *it = json!([]);
                }
            })
            .or_insert(json!([]))
        {
            all.extend(added);
        }
    }
    if let Some(annotations) = given("commonAnnotations") {
        json_patch::merge(own.entry("commonAnnotations").or_insert(json!({})), &annotations);
    }
}
