//! Copies a chart and its local dependencies, as `helm dependency build` would leave them.

use std::{
    collections::BTreeMap,
    ffi::OsString,
    fs,
    path::{Path, PathBuf},
};

use serde_json::Value;
use walkdir::WalkDir;

use crate::{
    finding::{Finding, Reason},
    input::{Checkout, Document, Field, Location, Refusal},
    render::{Renderer, Rendering, Stage, documents, remote},
};

pub const MANIFEST: &str = "Chart.yaml";
const SCHEMA: &str = "values.schema.json";
const MOST_NESTED: usize = 8;

#[derive(Default)]
pub struct Chart {
    /// Where each file came from, by its path in the copy.
    pub files: BTreeMap<PathBuf, PathBuf>,
    /// The repositories of the dependencies that Helm may fetch.
    repositories: Vec<String>,
    root: Option<PathBuf>,
    depth: usize,
}

impl Chart {
    pub fn stage(
        &mut self,
        renderer: &Renderer<'_>,
        folder: &Path,
        to: &Path,
        (stage, rendering): (&mut Stage, &mut Rendering),
    ) -> Result<(), Refusal> {
        let (checkout, root) = (&renderer.checkout, self.root.get_or_insert_with(|| to.into()).clone());
        let mut walk =
            WalkDir::new(folder).follow_links(true).into_iter().filter_entry(|it| it.file_name() != ".git");
        while let Some(entry) = walk.next() {
            let Ok(entry) = entry else { continue };
            let (path, whole) = (entry.path(), || Location::of_file(checkout.name(entry.path())));
            let copy = to.join(path.strip_prefix(folder).unwrap_or(path));
            if entry.path_is_symlink() && !fs::canonicalize(path).is_ok_and(|it| checkout.contains(&it)) {
                rendering.findings.push(Checkout::outside("this link").at(whole()));
                if entry.file_type().is_dir() {
                    walk.skip_current_dir();
                }
            } else if entry.file_name() == SCHEMA && refers_elsewhere(renderer, path) {
                let message = "this schema refers to another, so the values are not held against it: write that one out here";
                rendering.findings.push(Finding::not_evaluated(Reason::Remote, message).at(whole()));
            } else if entry.file_type().is_file() {
                stage.copy(path, &copy)?;
                self.files.insert(copy.strip_prefix(&root).unwrap_or(&copy).into(), path.into());
            }
        }
        if rendering.is_doomed() {
            return Ok(());
        }
        let manifest =
            documents(checkout, &folder.join(MANIFEST), &mut rendering.findings)?.into_iter().next();
        let Some(Document { mut value, origin, .. }) = manifest else { return Ok(()) };
        let Some(Value::Array(dependencies)) = value.get_mut("dependencies") else { return Ok(()) };
        let (mut kept, written) = (Vec::new(), dependencies.clone());
        for (at, mut dependency) in written.iter().cloned().enumerate() {
            let [name, repository] =
                ["name", "repository"].map(|key| dependency[key].as_str().unwrap_or_default().to_owned());
            let location = || Location {
                excerpt: None,
                ..origin.locate(&Field::from("dependencies").index(at).key("repository"))
            };
            let inner = to.join("charts").join(name.replace(['/', '.'], "-"));
            let is_packed =
                |it: fs::DirEntry| it.file_name().to_string_lossy().starts_with(&format!("{name}-"));
            if repository.is_empty()
                || inner.exists()
                || fs::read_dir(to.join("charts")).into_iter().flatten().flatten().any(is_packed)
            {
                // It is there already. Helm must not be told where from, in case it fetches the others.
                dependency["repository"] =
                    if repository.starts_with("file:") { "".into() } else { repository.into() };
            } else if let Some(path) = repository.strip_prefix("file://") {
                match renderer.resolve(folder, path) {
                    Ok(Some(_)) if self.depth == MOST_NESTED => return Err(Refusal::Depth(location())),
                    Ok(Some(real)) => {
                        self.depth += 1;
                        self.stage(renderer, &real, &inner, (stage, rendering))?;
                        self.depth -= 1;
                    }
                    Ok(None) => {}
                    Err(finding) => rendering.findings.push(finding.at(location())),
                }
                dependency["repository"] = "".into();
            } else if renderer.flags.allow_remote {
                self.repositories.push(repository);
            } else {
                rendering.leave_out(remote(&format!("{repository}/{name}")).at(location()));
                continue;
            }
            kept.push(dependency);
        }
        if kept != written {
            *dependencies = kept;
            // It would no longer agree.
            let _ = fs::remove_file(to.join("Chart.lock"));
            Stage::write(&to.join(MANIFEST), value.to_string())?;
        }
        Ok(())
    }

    /// The runs of Helm that fetch what is missing.
    pub fn fetches(&self, at: &Path) -> Vec<Vec<OsString>> {
        let indexed = self.repositories.iter().filter(|it| it.starts_with("http")).enumerate();
        let adds =
            indexed.map(|(at, url)| ["repo", "add", "--", &format!("r{at}"), url].map(OsString::from).into());
        let build = vec!["dependency".into(), "build".into(), at.into()];
        adds.chain((!self.repositories.is_empty()).then_some(build)).collect()
    }
}

/// The folders of the charts that this one takes from the repository.
pub fn local_dependencies(renderer: &Renderer<'_>, folder: &Path, manifest: &Value) -> Vec<PathBuf> {
    let paths = manifest["dependencies"].as_array().into_iter().flatten();
    let paths = paths.filter_map(|it| it["repository"].as_str()?.strip_prefix("file://"));
    paths.filter_map(|path| renderer.resolve(folder, path).ok()?).collect()
}

/// Helm loads what a `$ref` names, from the network or from any file.
fn refers_elsewhere(renderer: &Renderer<'_>, schema: &Path) -> bool {
    fn refers(value: &Value, is_allowed: &impl Fn(&str) -> bool) -> bool {
        match value {
            Value::Object(fields) => fields.iter().any(|(key, it)| match it {
                Value::String(target) if key == "$schema" => !target.contains("://json-schema.org/"),
                Value::String(target) => ["$ref", "$dynamicRef"].contains(&&**key) && !is_allowed(target),
                _ => refers(it, is_allowed),
            }),
            Value::Array(items) => items.iter().any(|it| refers(it, is_allowed)),
            _ => false,
        }
    }
    let is_allowed =
        |target: &str| target.starts_with('#') || (renderer.flags.allow_remote && target.starts_with("http"));
    crate::render::documents_or_none(&renderer.checkout, schema)
        .iter()
        .any(|it| refers(&it.value, &is_allowed))
}
