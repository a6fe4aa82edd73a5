//! What a kustomization refers to, found without running Kustomize.

use std::{
    collections::{HashMap, HashSet},
    path::{Path, PathBuf},
    rc::Rc,
};

use serde_json::{Value, json};

use crate::{
    finding::{Finding, Reason},
    input::{Checkout, Field, File, Location, Origin, Reader, Refusal, lexical},
    render::{Layer, Renderer, documents, remote},
};

const FILE_NAMES: [&str; 3] = ["kustomization.yaml", "kustomization.yml", "Kustomization"];
/// The keys under which a kustomization, or the configuration of a built-in plugin, names files. Go ignores their case.
const NAMING_FILES: [&str; 11] = [
    "configurations",
    "crds",
    "env",
    "envs",
    "files",
    "path",
    "paths",
    "patchesstrategicmerge",
    "targetfilepath",
    "configmapgenerator",
    "secretgenerator",
];
const HOLDING_THOSE: [&str; 4] = ["openapi", "patches", "patchesjson6902", "replacements"];
const MOST_NESTED: usize = 100;

pub struct Kustomization {
    pub folder: PathBuf,
    pub file: PathBuf,
    /// As it is written, and then an Application's settings.
    pub layers: Vec<Layer>,
    /// What Kustomize is given in its place.
    pub staged: Value,
    pub references: Vec<Reference>,
    pub findings: Vec<Finding>,
    /// The first reference to something that does not exist.
    pub missing: Option<Location>,
    /// Whether it needs something remote that cannot be left out.
    pub must_fetch: bool,
}

pub struct Reference {
    pub role: Role,
    pub spelt: PathBuf,
    pub real: PathBuf,
    pub inner: Option<Rc<Kustomization>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Resource,
    Component,
    Plugin,
    Other,
}

/// Every kustomization that has been read, by its folder. One that is still being read is `None`.
#[derive(Default)]
pub struct Forest {
    known: HashMap<PathBuf, Option<Rc<Kustomization>>>,
    depth: usize,
}

pub fn file_in(folder: &Path) -> Option<PathBuf> {
    FILE_NAMES.iter().map(|name| folder.join(name)).find(|it| it.is_file())
}

impl Forest {
    /// `None` for a folder without a kustomization, and inside a cycle, which Kustomize then reports.
    pub fn read(
        &mut self,
        renderer: &Renderer<'_>,
        folder: &Path,
    ) -> Result<Option<Rc<Kustomization>>, Refusal> {
        if let Some(known) = self.known.get(folder) {
            return Ok(known.clone());
        }
        self.known.insert(folder.into(), None);
        let read = self.read_with(renderer, folder, None)?;
        self.known.insert(folder.into(), read.clone());
        Ok(read)
    }

    pub fn read_with(
        &mut self,
        renderer: &Renderer<'_>,
        folder: &Path,
        settings: Option<Layer>,
    ) -> Result<Option<Rc<Kustomization>>, Refusal> {
        let Some(file) = file_in(folder) else { return Ok(None) };
        let (mut findings, whole) = (Vec::new(), Location::of_file(renderer.checkout.name(&file)));
        if self.depth > MOST_NESTED {
            return Err(Refusal::Depth(whole));
        }
        let document = if file.canonicalize().is_ok_and(|it| renderer.checkout.contains(&it)) {
            documents(&renderer.checkout, &file, &mut findings)?.into_iter().next()
        } else {
            findings.push(Checkout::outside("this link").at(whole));
            None
        };
        let twice = |at: &Location| {
            Finding::error(Reason::DuplicateKey, "this key comes twice: remove one").at(at.clone())
        };
        findings.extend(document.iter().flat_map(|it| &it.repeated_keys).map(twice));
        let mut staged = document.as_ref().map_or(json!({}), |it| it.value.clone());
        if let Some(settings) = &settings {
            super::lay_over(&mut staged, settings);
        }
        let layers = document.map(Layer::from).into_iter().chain(settings).collect();
        let (folder, references) = (folder.into(), Vec::new());
        let mut own = Kustomization {
            folder,
            file,
            layers,
            staged,
            references,
            findings,
            missing: None,
            must_fetch: false,
        };
        self.depth += 1;
        Inspector { forest: self, renderer, own: &mut own }.inspect()?;
        self.depth -= 1;
        Ok(Some(Rc::new(own)))
    }
}

impl Kustomization {
    /// Itself first, and then each that it uses, once.
    pub fn closure(&self) -> Vec<&Self> {
        let (mut all, mut seen, mut at) = (vec![self], HashSet::from([&self.folder]), 0);
        while let Some(&next) = all.get(at) {
            all.extend(
                next.references
                    .iter()
                    .filter_map(|it| it.inner.as_deref())
                    .filter(|it| seen.insert(&it.folder)),
            );
            at += 1;
        }
        all
    }

    pub fn is_component(&self) -> bool {
        self.staged["kind"] == "Component"
    }

    /// Whether it only lists what lies in its own folder, so that rendering changes nothing.
    pub fn is_a_mere_list(&self) -> bool {
        self.closure().iter().all(|own| {
            let mut keys = own.staged.as_object().into_iter().flatten().map(|(key, _)| &**key);
            own.folder.starts_with(&self.folder)
                && keys.all(|key| ["apiVersion", "kind", "metadata", "resources"].contains(&key))
        })
    }
}

impl Reference {
    pub fn is_manifest(&self) -> bool {
        self.real.is_file()
            && (self.role != Role::Other
                || self.real.extension().is_some_and(|it| it == "yaml" || it == "yml"))
    }
}

struct Inspector<'i> {
    forest: &'i mut Forest,
    renderer: &'i Renderer<'i>,
    own: &'i mut Kustomization,
}

impl Inspector<'_> {
    fn inspect(&mut self) -> Result<(), Refusal> {
        let Value::Object(fields) = self.own.staged.clone() else { return Ok(()) };
        for (key, value) in &fields {
            let (field, lower) = (Field::default().key(key), key.to_lowercase());
            let role = match &*lower {
                "resources" | "bases" => Role::Resource,
                "components" => Role::Component,
                "generators" | "transformers" | "validators" => Role::Plugin,
                "helmcharts" | "helmchartinflationgenerator" => {
                    let message =
                        "helmCharts needs a plugin, and is left out: pipe `kustomize build --enable-helm` in";
                    self.own
                        .findings
                        .push(Finding::not_evaluated(Reason::NotRendered, message).at(self.locate(&field)));
                    self.own.staged[key] = Value::Null;
                    continue;
                }
                _ => {
                    self.files_in(&lower, value, &field)?;
                    continue;
                }
            };
            let Value::Array(entries) = value else { continue };
            let mut kept = Vec::new();
            for (at, entry) in entries.iter().enumerate() {
                if self.refer(role, entry.as_str().unwrap_or_default(), &field.clone().index(at))? {
                    kept.push(entry.clone());
                }
            }
            self.own.staged[key] = kept.into();
        }
        Ok(())
    }

    fn files_in(&mut self, key: &str, value: &Value, field: &Field) -> Result<(), Refusal> {
        match value {
            _ if !NAMING_FILES.contains(&key) && !HOLDING_THOSE.contains(&key) => Ok(()),
            Value::Array(items) => items
                .iter()
                .enumerate()
                .try_for_each(|(at, it)| self.files_in(key, it, &field.clone().index(at))),
            Value::Object(fields) => fields
                .iter()
                .try_for_each(|(key, it)| self.files_in(&key.to_lowercase(), it, &field.clone().key(key))),
            Value::String(text) => {
                let path = text.split_once('=').filter(|_| key == "files").map_or(&**text, |(_, path)| path);
                self.own.must_fetch |= !self.refer(Role::Other, path, field)?;
                Ok(())
            }
            _ => Ok(()),
        }
    }

    /// Notes one reference, and says whether Kustomize may follow it.
    fn refer(&mut self, role: Role, text: &str, field: &Field) -> Result<bool, Refusal> {
        if text.contains('\n') || text.starts_with('{') {
            let inline = Rc::new(File::new(String::new(), text.into()));
            let plugins =
                (role == Role::Plugin).then(|| Reader::documents(&inline, 0..text.len(), &mut Vec::new()));
            for plugin in plugins.transpose()?.into_iter().flatten() {
                self.files_in("path", &plugin.value, field)?;
            }
            return Ok(true);
        }
        let lower = text.to_lowercase();
        let is_local_clone = lower.trim_start_matches("git::").starts_with("file:");
        if !is_local_clone
            && (text.contains("://")
                || lower.starts_with("github.com")
                || (text.contains('@') && text.contains(':')))
        {
            let is_allowed = self.renderer.flags.allow_remote;
            self.own.findings.extend((!is_allowed).then(|| remote(text).at(self.locate(field))));
            return Ok(is_allowed);
        }
        let found = if is_local_clone {
            Err(Checkout::outside(&format!("{text:?}")).into())
        } else {
            self.renderer.resolve(&self.own.folder, text)
        };
        match found {
            Err(finding) => self.own.findings.push(finding.at(self.locate(field))),
            Ok(None) if self.own.missing.is_none() => self.own.missing = Some(self.locate(field)),
            Ok(None) => {}
            Ok(Some(real)) => {
                let inner = if real.is_dir() && role != Role::Other {
                    self.forest.read(self.renderer, &real)?
                } else {
                    None
                };
                if role == Role::Plugin {
                    let listed = inner
                        .iter()
                        .flat_map(|it| it.closure())
                        .flat_map(|it| &it.references)
                        .map(|it| &it.real);
                    for file in listed.chain([&real]) {
                        for plugin in documents(&self.renderer.checkout, file, &mut Vec::new())? {
                            self.files_in("path", &plugin.value, field)?;
                        }
                    }
                }
                self.own.references.push(Reference {
                    role,
                    spelt: lexical(&self.own.folder.join(text)),
                    real,
                    inner,
                });
            }
        }
        Ok(true)
    }

    fn locate(&self, field: &Field) -> Location {
        let wanted = field.of(&self.own.staged);
        let trails = self.own.layers.iter().filter_map(|it| it.follow(&self.own.staged, field));
        let best = trails.max_by_key(|it| (it.fit, wanted.is_null()));
        let location = best.map(|it| Origin::locate(&it.layer.origin, &it.field));
        // The line may hold a literal of a secretGenerator, or a token in a URL.
        let location = location.map(|it| Location { excerpt: None, is_templated: false, ..it });
        location.unwrap_or_else(|| Location::of_file(self.renderer.checkout.name(&self.own.file)))
    }
}
