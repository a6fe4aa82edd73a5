//! Follows Argo CD Applications to their sources.

mod helm;

use std::{
    mem,
    path::{Path, PathBuf},
};

use globset::Glob;
use serde_json::Value;

use super::Builder;
use crate::{
    finding::{Finding, Reason},
    input::{Document, Field, Listing, Location, Refusal},
    render::{
        Layer, documents,
        helm::{ChartSource, is_chart},
        kustomize::file_in,
        remote,
    },
    world::{Defaults, Repository},
};

pub const GROUP: &str = "argoproj.io";
const MOST_APPLICATIONS: usize = 2000;

/// One entry of `sources`, or the only `source`.
struct Source<'s> {
    application: &'s Document,
    own: Layer,
    defaults: Defaults<'s>,
}

impl Source<'_> {
    fn name(&self) -> &str {
        text(&self.application.value["metadata"]["name"])
    }

    fn part(&self, field: &str) -> Layer {
        Layer::within(&self.own.value, &self.own.origin, &field.into())
    }

    /// A URL may hold a token.
    fn locate(&self, field: &str) -> Location {
        let mut location = self.own.origin.locate(&field.into());
        location.excerpt.take_if(|it| it.0.iter().any(|part| part.contains('@')));
        location
    }
}

impl Builder<'_> {
    /// Follows these, and the Applications that they lead to.
    pub(super) fn follow(&mut self, mut applications: Vec<Document>) -> Result<(), Refusal> {
        applications.reverse();
        while let Some(application) = applications.pop() {
            let (value, spec) = (&application.value, &application.value["spec"]);
            if self.renderer.flags.no_render
                || !self.followed.insert(format!("{}{spec}", value["metadata"]["name"]))
            {
                continue;
            }
            if self.followed.len() > MOST_APPLICATIONS {
                return Err(Refusal::Applications(application.origin.locate(&"metadata.name".into())));
            }
            let namespace = spec["destination"]["namespace"].as_str().filter(|it| !it.is_empty());
            let defaults =
                Defaults { namespace: namespace.unwrap_or(self.defaults.namespace), ..self.defaults };
            let mut git = Repository::default();
            for own in sources(&application) {
                self.add_source(&mut git, Source { application: &application, own, defaults })?;
            }
            applications.extend(mem::take(&mut git.applications).into_iter().rev());
            self.clusters.entry(cluster(&spec["destination"])).or_default().absorb(git);
        }
        Ok(())
    }

    fn add_source(&mut self, git: &mut Repository, mut source: Source<'_>) -> Result<(), Refusal> {
        let [url, chart, path] =
            ["repoURL", "chart", "path"].map(|key| text(&source.own.value[key]).to_owned());
        if !chart.is_empty() {
            let version = text(&source.own.value["targetRevision"]).into();
            if self.renderer.flags.allow_remote && self.renderer.helm.is_some() {
                return self.add_release(
                    git,
                    &source,
                    ChartSource::Remote { repository: url, name: chart, version },
                );
            }
            git.findings.push(remote(&format!("{url}/{chart}")).at(source.locate("chart")));
            return Ok(());
        }
        if path.is_empty() && source.own.value["ref"].is_string() {
            return Ok(());
        }
        let folder = match self
            .locate(&url, &path)
            .and_then(|it| it.filter(|it| it.is_dir()).ok_or_else(|| no_such_path(&path)))
        {
            Ok(folder) => folder,
            Err(finding) => {
                git.is_incomplete |= finding.severity == crate::finding::Severity::Error;
                git.findings.push(finding.at(source.locate("path")));
                return Ok(());
            }
        };
        for name in [".argocd-source.yaml".into(), format!(".argocd-source-{}.yaml", source.name())] {
            let Ok(Some(file)) = self.renderer.resolve(&folder, &name) else { continue };
            for overrides in documents(&self.renderer.checkout, &file, &mut git.findings)? {
                json_patch::merge(&mut source.own.value, &overrides.value);
            }
        }
        let is = |key: &str| source.own.value[key].is_object();
        let name = self.renderer.checkout.name(&folder);
        if is("plugin") {
            let message = format!("{name} is rendered by a plugin, which is not run: pipe its output in");
            git.findings
                .push(Finding::not_evaluated(Reason::NotRendered, &message).at(source.locate("plugin")));
            self.claimed.insert(folder);
        } else if is("helm") || (!is("kustomize") && !is("directory") && is_chart(&folder)) {
            self.claimed.insert(folder.clone());
            if self.renderer.helm.is_some() {
                return self.add_release(git, &source, ChartSource::Folder(folder));
            }
            self.not_rendered.insert(name);
        } else if !is("directory") && file_in(&folder).is_some() {
            let Some(program) = &self.renderer.kustomize else {
                self.not_rendered.insert(name);
                return Ok(());
            };
            let settings = is("kustomize").then(|| source.part("kustomize"));
            let Some(top) = self.forest.read_with(&self.renderer, &folder, settings)? else { return Ok(()) };
            for own in top.closure() {
                self.claimed
                    .extend(own.references.iter().map(|it| it.real.clone()).chain([own.folder.clone()]));
            }
            let rendering = self.renderer.build(program, &top, &mut self.reader)?;
            self.add_rendering(git, rendering, source.defaults)?;
        } else {
            self.add_directory(git, &source, &folder)?;
        }
        Ok(())
    }

    /// Where a path of the repository at `url` lies in this checkout. `None` if it is this one, and has no such path.
    fn locate(&self, url: &str, path: &str) -> Result<Option<PathBuf>, Box<Finding>> {
        let is_ours = self.remotes.include(url);
        if is_ours != Some(false) {
            for start in self.renderer.checkout.starts() {
                if let Some(found) = self.renderer.resolve(start, path)? {
                    return Ok(Some(found));
                }
            }
        }
        if is_ours == Some(true) {
            return Ok(None);
        }
        let url = url.rsplit_once('@').map_or(url, |(_, rest)| rest);
        let message = format!(
            "{path:?} of {url:?} is not in this checkout: check that repository too, or if this is it, name it with --repo-url"
        );
        Err(Finding::not_evaluated(Reason::Remote, &message).into())
    }

    fn add_directory(
        &mut self,
        git: &mut Repository,
        source: &Source<'_>,
        folder: &Path,
    ) -> Result<(), Refusal> {
        let (settings, checkout) = (&source.own.value["directory"], self.renderer.checkout.clone());
        let [include, exclude] = ["include", "exclude"].map(|key| {
            let pattern = settings[key].as_str().filter(|it| !it.is_empty())?;
            Glob::new(pattern).ok().map(|it| it.compile_matcher())
        });
        let mut listing = Listing::default();
        listing.add(folder, if settings["recurse"] == true { usize::MAX } else { 1 }, &checkout)?;
        for mut entry in listing.files {
            let own = entry
                .name
                .strip_prefix(&*folder.to_string_lossy())
                .unwrap_or_default()
                .trim_start_matches('/');
            let is_chosen = include.as_ref().is_none_or(|it| it.is_match(own))
                && !exclude.as_ref().is_some_and(|it| it.is_match(own));
            entry.name = checkout.name(&entry.path);
            if is_chosen {
                self.claimed.insert(entry.path.clone());
                self.add_file(git, &entry, source.defaults)?;
            }
        }
        // The survey has said the same of what lies under the paths.
        if checkout.position(folder).is_none() {
            git.findings.append(&mut listing.findings);
        }
        Ok(())
    }
}

fn sources(application: &Document) -> Vec<Layer> {
    let (value, origin) = (&application.value, &application.origin);
    let count = value["spec"]["sources"].as_array().map_or(0, Vec::len);
    let several = (0..count).map(|at| Field::from("spec.sources").index(at));
    let fields = several.chain((count == 0).then(|| "spec.source".into()));
    fields.map(|field| Layer::within(value, origin, &field)).filter(|it| it.value.is_object()).collect()
}

fn cluster(destination: &Value) -> String {
    match destination["name"].as_str().unwrap_or(text(&destination["server"]).trim_end_matches('/')) {
        "" | "https://kubernetes.default.svc" => "in-cluster".into(),
        other => other.into(),
    }
}

fn no_such_path(path: &str) -> Box<Finding> {
    Finding::error(
        Reason::RenderFailed,
        &format!("this repository has no {path:?}: create it, or correct the path"),
    )
    .into()
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
