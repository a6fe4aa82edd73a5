//! Which files make up which environment.
//!
//! The Applications with one destination cluster are one environment. Each top overlay or chart that none of them
//! names is another, and so are all the plain folders together.

mod application;
mod pairs;
mod remotes;
mod survey;

use std::{
    collections::{BTreeMap, BTreeSet, HashSet},
    mem,
    path::{Path, PathBuf},
    rc::Rc,
};

use anyhow::{Result, ensure};

use self::survey::{Survey, Top};
pub use self::{pairs::pair, remotes::Remotes};
use crate::{
    finding::{Finding, Reason},
    input::{Checkout, Document, Entry, File, Location, Reader, Refusal, ahead},
    render::{
        Flags, Renderer, Rendering,
        helm::{ChartSource, MANIFEST, Release, Values},
        kustomize::Forest,
    },
    world::{Defaults, Repository},
};

/// The environment of the files that nothing renders or names.
const PLAIN: &str = "files";

pub struct Environment {
    pub name: String,
    /// What it has in common with its counterpart in the base.
    pub key: Key,
    pub git: Repository,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Key {
    Cluster(String),
    /// Which of the paths holds it, and where.
    Folder(usize, PathBuf),
    Plain,
}

pub struct Layout {
    /// There is at least one.
    pub environments: Vec<Environment>,
    /// What belongs to none of them. It has no objects.
    pub loose: Repository,
    /// The overlays and charts whose files were read as they are.
    pub not_rendered: BTreeSet<String>,
    /// Whether `--values` and `--set` went anywhere.
    pub has_own_charts: bool,
}

pub struct Request<'r> {
    pub paths: &'r [PathBuf],
    pub checkout: Checkout,
    pub flags: &'r Flags,
    /// `--values`, as this commit has them.
    pub values: Vec<PathBuf>,
    pub defaults: Defaults<'r>,
    pub remotes: &'r Remotes,
    pub reader: Reader,
}

struct Builder<'b> {
    renderer: Renderer<'b>,
    defaults: Defaults<'b>,
    remotes: &'b Remotes,
    reader: Reader,
    forest: Forest,
    /// The files that have been loaded. `None` is one that could not be.
    files: BTreeMap<PathBuf, Option<Rc<File>>>,
    clusters: BTreeMap<String, Repository>,
    /// The Applications that have been followed, as text.
    followed: HashSet<String>,
    /// The folders that they render, and the files in those that they read or pass over.
    claimed: HashSet<PathBuf>,
    /// What belongs to no environment.
    findings: Vec<Finding>,
    not_rendered: BTreeSet<String>,
}

pub fn read(
    Request { paths, checkout, flags, values, defaults, remotes, reader }: Request<'_>,
) -> Result<Layout> {
    for path in &values {
        ensure!(path.is_file(), "--values {} is not a file: correct the path", path.display());
    }
    let mut builder = Builder {
        renderer: Renderer::new(flags, checkout),
        defaults,
        remotes,
        reader,
        forest: Forest::default(),
        files: BTreeMap::new(),
        clusters: BTreeMap::new(),
        followed: HashSet::new(),
        claimed: HashSet::new(),
        findings: Vec::new(),
        not_rendered: BTreeSet::new(),
    };
    let Survey { plain, tops } = builder.survey(paths)?;
    for entry in &plain {
        builder.follow_those_in(entry)?;
    }
    let (mut rendered, mut has_own_charts) = (Vec::new(), false);
    for top in &tops {
        if !builder.claimed.contains(top.folder()) {
            let mut git = builder.render(top, &values)?;
            builder.follow(mem::take(&mut git.applications))?;
            rendered.push((top, git));
        }
    }
    let mut rest = Repository::default();
    let unclaimed: Vec<_> = plain.iter().filter(|it| !builder.claimed.contains(&it.path)).collect();
    for batch in unclaimed.chunks(ahead::FILES) {
        ahead::parse_files(batch.iter().filter_map(|it| builder.files.get(&it.path)?.as_ref()));
        for entry in batch {
            builder.add_file(&mut rest, entry, defaults)?;
        }
    }

    let clusters = mem::take(&mut builder.clusters).into_iter();
    let mut all: Vec<_> =
        clusters.map(|(name, git)| Environment { key: Key::Cluster(name.clone()), name, git }).collect();
    rendered.retain(|(top, _)| !builder.claimed.contains(top.folder()));
    rendered.sort_by_key(|(top, _)| top.folder());
    let lists = || rendered.iter().filter(|(top, _)| top.is_a_mere_list()).map(|(_, git)| git);
    // Lists that share no object are parts of one whole, as the plain folders that they stand for would be.
    let are_parts = Repository::are_disjoint(lists().chain([&rest]));
    for (top, git) in rendered {
        has_own_charts |= matches!(top, Top::Chart(_));
        let checkout = &builder.renderer.checkout;
        match checkout.position(top.folder()).filter(|_| !(are_parts && top.is_a_mere_list())) {
            Some((at, path)) => all.push(Environment {
                name: checkout.name(top.folder()),
                key: Key::Folder(at, path.into()),
                git,
            }),
            None => rest.absorb(git),
        }
    }
    all.push(Environment { name: PLAIN.into(), key: Key::Plain, git: rest });
    let (environments, loose) = builder.finish(all);
    Ok(Layout { environments, loose, not_rendered: builder.not_rendered, has_own_charts })
}

impl Builder<'_> {
    fn load(&mut self, entry: &Entry) -> Result<Option<Rc<File>>, Refusal> {
        if !self.files.contains_key(&entry.path) {
            let file = self.reader.load(entry, &mut self.findings)?;
            self.files.insert(entry.path.clone(), file.map(Rc::new));
        }
        Ok(self.files.get(&entry.path).cloned().flatten())
    }

    fn add_file(
        &mut self,
        git: &mut Repository,
        entry: &Entry,
        defaults: Defaults<'_>,
    ) -> Result<(), Refusal> {
        let Some(file) = self.load(entry)? else {
            git.unread.insert(entry.name.clone());
            return Ok(());
        };
        git.read(&file, &mut self.reader, defaults)
    }

    fn add_rendering(
        &mut self,
        git: &mut Repository,
        rendering: Rendering,
        defaults: Defaults<'_>,
    ) -> Result<(), Refusal> {
        self.reader.note(&mut git.findings, rendering.findings);
        git.is_incomplete |= rendering.output.is_none();
        rendering.output.map_or(Ok(()), |output| git.read(&Rc::new(output), &mut self.reader, defaults))
    }

    /// Applications come first, as they say which of the other files are theirs.
    fn follow_those_in(&mut self, entry: &Entry) -> Result<(), Refusal> {
        let file = self
            .load(entry)?
            .filter(|it| !self.renderer.flags.no_render && it.text.contains(application::GROUP));
        let mut found = Vec::new();
        if let Some(file) = file.filter(|_| !self.claimed.contains(&entry.path)) {
            self.reader.clone().read(
                &file,
                &mut Vec::new(),
                |document: Document, _: &mut Vec<Finding>| {
                    let weight = Repository::is_application(&document.value)
                        .then(|| crate::input::weight(&document.value));
                    found.extend(weight.map(|_| document));
                    weight.unwrap_or_default()
                },
            )?;
        }
        self.follow(found)
    }

    fn render(&mut self, top: &Top, values: &[PathBuf]) -> Result<Repository, Refusal> {
        let (renderer, mut git) = (&self.renderer, Repository::default());
        let rendering = match (top, &renderer.kustomize, &renderer.helm) {
            (Top::Overlay(own), Some(program), _) => renderer.build(program, own, &mut self.reader)?,
            (Top::Chart(chart), _, Some(program)) => {
                let release = Release {
                    chart: ChartSource::Folder(chart.folder.clone()),
                    name: chart.name.clone(),
                    namespace: self.defaults.namespace.into(),
                    values: values
                        .iter()
                        .map(|it| Values::File(it.canonicalize().unwrap_or_else(|_| it.clone())))
                        .collect(),
                    flags: renderer
                        .flags
                        .set
                        .iter()
                        .map(|it| ("set", it.clone()))
                        .chain([("include-crds", "true".into())])
                        .collect(),
                    inline: Vec::new(),
                    location: Location::of_file(renderer.checkout.name(&chart.folder.join(MANIFEST))),
                };
                renderer.template(program, release, &mut self.reader)?
            }
            _ => return Ok(git),
        };
        self.add_rendering(&mut git, rendering, self.defaults)?;
        Ok(git)
    }

    /// Drops the environments that hold nothing for marline, and keeps what there is to say of them.
    fn finish(&mut self, all: Vec<Environment>) -> (Vec<Environment>, Repository) {
        let crds: Vec<_> = all.iter().flat_map(|it| it.git.crds.clone()).collect();
        let (mut kept, empty): (Vec<_>, Vec<_>) = all.into_iter().partition(|it| !it.git.is_empty());
        if kept.is_empty() {
            kept.push(Environment { name: PLAIN.into(), key: Key::Plain, git: Repository::default() });
        }
        let mut loose = Repository::default();
        for it in empty {
            loose.absorb(it.git);
        }
        for Environment { git, .. } in &mut kept {
            git.apply_crds(&crds, &mut self.reader);
        }
        loose.findings.extend(mem::take(&mut self.findings).into_iter().chain(self.reader.omitted()));
        (kept, loose)
    }

    /// Says so, if a file that nothing deploys has resources of ours.
    fn pass_over(&mut self, entry: &Entry, by: &str, fix: &str) -> Result<(), Refusal> {
        let file = crate::render::load(&self.renderer.checkout, &entry.path, &mut Vec::new())?;
        let has_ours = |text: &str| {
            ["marline.dev/v1", "gateway.networking.k8s.io/v1"].iter().any(|it| text.contains(it))
        };
        if self.claimed.insert(entry.path.clone()) && file.is_some_and(|it| has_ours(&it.text)) {
            let message = format!(
                "{by} leaves this file out, so it is neither synced nor checked: {fix}, or remove it"
            );
            self.findings.push(
                Finding::warning(Reason::NotListed, &message).at(Location::of_file(entry.name.clone())),
            );
        }
        Ok(())
    }
}

fn is_under(path: &Path, folders: &HashSet<&Path>) -> bool {
    !folders.is_empty() && path.ancestors().skip(1).any(|it| folders.contains(it))
}
