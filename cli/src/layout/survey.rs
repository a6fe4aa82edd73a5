//! Sorts what lies under the paths into plain files, and the overlays and charts that nothing else uses.

use std::{
    collections::HashSet,
    fs,
    path::{Path, PathBuf},
    rc::Rc,
};

use walkdir::WalkDir;

use super::{Builder, application::GROUP, is_under};
use crate::{
    input::{Entry, Listing, Location, Refusal, template},
    render::{
        documents,
        helm::{MANIFEST, is_chart, local_dependencies},
        kustomize::{Kustomization, file_in},
    },
};

pub struct Survey {
    pub plain: Vec<Entry>,
    /// Those that may hold Applications come first, so that the others need not be rendered twice.
    pub tops: Vec<Top>,
}

pub enum Top {
    Overlay(Rc<Kustomization>),
    Chart(Chart),
}

pub struct Chart {
    pub folder: PathBuf,
    pub name: String,
}

impl Top {
    pub fn folder(&self) -> &Path {
        match self {
            Self::Overlay(own) => &own.folder,
            Self::Chart(own) => &own.folder,
        }
    }

    pub fn is_a_mere_list(&self) -> bool {
        matches!(self, Self::Overlay(own) if own.is_a_mere_list())
    }

    fn may_hold_applications(&self) -> bool {
        let mentions = |path: &Path| {
            path.metadata().is_ok_and(|it| it.is_file() && it.len() < 1 << 20)
                && fs::read_to_string(path).is_ok_and(|text| text.contains(&format!("{GROUP}/v1")))
        };
        match self {
            Self::Overlay(own) => {
                own.closure().iter().flat_map(|it| &it.references).any(|it| mentions(&it.real))
            }
            Self::Chart(own) => {
                WalkDir::new(own.folder.join("templates")).into_iter().flatten().any(|it| mentions(it.path()))
            }
        }
    }
}

impl Builder<'_> {
    pub(super) fn survey(&mut self, paths: &[PathBuf]) -> Result<Survey, Refusal> {
        let mut listing = Listing::default();
        for path in paths {
            listing.add(path, usize::MAX, &self.renderer.checkout)?;
        }
        let Listing { mut files, folders, findings, .. } = listing;
        self.findings.extend(findings);

        let all_charts: HashSet<_> = folders.iter().map(|it| &*it.path).filter(|it| is_chart(it)).collect();
        let charts: Vec<_> = folders
            .iter()
            .filter(|it| all_charts.contains(&*it.path) && !is_under(&it.path, &all_charts))
            .collect();
        let overlays =
            folders.iter().filter(|it| file_in(&it.path).is_some() && !is_under(&it.path, &all_charts));
        let overlays: Vec<_> = overlays.filter(|it| !all_charts.contains(&*it.path)).collect();
        let mut tops = Vec::new();

        if self.renderer.helm.is_some() {
            files.retain(|it| it.is_named || !is_under(&it.path, &all_charts));
            tops.extend(self.top_charts(&charts)?);
        } else {
            self.not_rendered.extend(charts.iter().map(|it| it.name.clone()));
            let is_templates =
                |it: &&Entry| it.path.ends_with("templates") && it.path.parent().is_some_and(is_chart);
            let templates: Vec<_> = folders.iter().filter(is_templates).collect();
            self.findings.extend(templates.iter().map(|it| template(Location::of_file(it.name.clone()))));
            let templates = templates.iter().map(|it| &*it.path).collect();
            files.retain(|it| it.is_named || !is_under(&it.path, &templates));
        }
        if self.renderer.kustomize.is_some() {
            let homes = self.top_overlays(&overlays, &mut files, &mut tops)?;
            tops.retain(
                |top| !matches!(top, Top::Chart(it) if homes.iter().any(|home| it.folder.starts_with(home))),
            );
        } else {
            self.not_rendered.extend(overlays.iter().map(|it| it.name.clone()));
        }
        if tops.len() > 1 {
            tops.sort_by_cached_key(|top| !top.may_hold_applications());
        }
        // A folder that is too large is refused before any of it is read.
        let mut limits = self.reader.clone();
        for file in &files {
            let length = file.path.metadata().map_or(0, |it| it.len());
            limits.spend(&file.name, usize::try_from(length).unwrap_or(usize::MAX))?;
        }
        Ok(Survey { plain: files, tops })
    }

    fn top_charts(&self, charts: &[&Entry]) -> Result<Vec<Top>, Refusal> {
        let (mut tops, mut used) = (Vec::new(), HashSet::new());
        for entry in charts {
            let manifest = self.renderer.resolve(&entry.path, MANIFEST).ok().flatten();
            let manifest =
                manifest.map(|it| documents(&self.renderer.checkout, &it, &mut Vec::new())).transpose()?;
            let manifest = manifest.into_iter().flatten().next().map(|it| it.value).unwrap_or_default();
            used.extend(
                local_dependencies(&self.renderer, &entry.path, &manifest)
                    .into_iter()
                    .filter(|it| *it != entry.path),
            );
            let name = manifest["name"]
                .as_str()
                .filter(|it| it.len() <= 53 && it.parse::<marline_api::DnsLabel>().is_ok());
            let chart = Chart { folder: entry.path.clone(), name: name.unwrap_or("release-name").into() };
            tops.extend((manifest["type"] != "library").then_some(Top::Chart(chart)));
        }
        let is_named = |top: &Top| charts.iter().any(|it| it.is_named && it.path == top.folder());
        tops.retain(|top| !used.contains(top.folder()) || is_named(top));
        Ok(tops)
    }

    /// Takes the kustomizations' files out of `files`. Returns the folders from which they take charts.
    fn top_overlays(
        &mut self,
        folders: &[&Entry],
        files: &mut Vec<Entry>,
        tops: &mut Vec<Top>,
    ) -> Result<Vec<PathBuf>, Refusal> {
        let mut found = Vec::new();
        for entry in folders {
            found.extend(self.forest.read(&self.renderer, &entry.path)?.map(|own| (own, entry.is_named)));
        }
        let (mut used, mut their_folders, mut homes) = (HashSet::new(), HashSet::new(), Vec::new());
        for own in found.iter().flat_map(|(own, _)| own.closure()) {
            if their_folders.insert(&*own.folder) {
                let references = own.references.iter().filter(|it| it.inner.is_some() || it.real.is_file());
                used.extend(references.map(|it| &*it.real).chain([&*own.file]));
                let home = own.staged["helmGlobals"]["chartHome"].as_str().unwrap_or("charts");
                homes.extend(
                    own.staged.get("helmCharts").map(|_| crate::input::lexical(&own.folder.join(home))),
                );
            }
        }
        their_folders.extend(used.iter().filter(|it| it.is_file()).filter_map(|it| it.parent()));
        let is_theirs =
            |it: &mut Entry| !it.is_named && it.path.parent().is_some_and(|it| their_folders.contains(it));
        for entry in files.extract_if(.., is_theirs).filter(|it| !used.contains(&*it.path)) {
            self.pass_over(&entry, "its kustomization", "list it there")?;
        }
        let is_top = |(own, is_named): &&(Rc<Kustomization>, bool)| {
            let is_used = used.contains(&*own.folder);
            if own.is_component() { *is_named && !is_used } else { !is_used }
        };
        tops.extend(found.iter().filter(is_top).map(|(own, _)| Top::Overlay(own.clone())));
        Ok(homes)
    }
}
