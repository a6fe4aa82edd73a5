//! The repository that the paths lie in. A pull request is not trusted, so nothing outside it is read.

use std::{
    env, fs,
    path::{Component, Path, PathBuf},
};

use super::{STDIN, files::name};
use crate::finding::{Finding, Reason};

#[derive(Clone)]
pub struct Checkout {
    places: Vec<Place>,
    here: PathBuf,
}

/// One path of the command line.
#[derive(Clone)]
struct Place {
    given: PathBuf,
    /// That path, or the folder that holds it, with every link resolved.
    folder: PathBuf,
    root: PathBuf,
}

impl Checkout {
    /// Each path's root is `root`, or else Git's, or else the working directory if that holds it, or else its own folder.
    pub fn new(paths: &[PathBuf], root: Option<&Path>) -> Self {
        let here = env::current_dir().unwrap_or_default();
        let place = |path: &PathBuf| {
            let given =
                if path.is_dir() && path != Path::new(STDIN) { path } else { path.parent().unwrap_or(path) };
            let folder = fs::canonicalize(given).unwrap_or_else(|_| here.clone());
            // The path itself may be a link that the pull request brings.
            let spelt = lexical(&here.join(given));
            let of_git = spelt.ancestors().find(|it| it.join(".git").exists() && !it.is_symlink());
            let around = root
                .or(of_git)
                .or(Some(&*here).filter(|here| spelt.starts_with(here) && here.parent().is_some()));
            let root = around.and_then(|it| fs::canonicalize(it).ok()).unwrap_or_else(|| folder.clone());
            Place { given: given.into(), folder, root }
        };
        Self { places: paths.iter().map(place).collect(), here }
    }

    /// The same for the base, whose root is as far above its paths as the head's is. It may lie inside the head.
    pub fn of_base(&self, paths: &[PathBuf]) -> Self {
        let mut base = Self::new(paths, None);
        for (place, head) in base.places.iter_mut().zip(&self.places) {
            let inside = head.folder.strip_prefix(&head.root).ok().filter(|it| place.folder.ends_with(it));
            if let Some(root) = inside.and_then(|it| place.folder.ancestors().nth(it.components().count())) {
                place.root = root.into();
            }
        }
        base
    }

    pub fn contains(&self, path: &Path) -> bool {
        self.roots().any(|root| path.starts_with(root))
    }

    /// Whether a link may be followed. Without Git, one on the command line is its user's own.
    pub(super) fn allows(&self, link: &Path, target: &Path, is_named: bool) -> bool {
        self.contains(target)
            || (is_named
                && !lexical(&self.here.join(link)).ancestors().skip(1).any(|it| it.join(".git").exists()))
    }

    pub fn outside(what: &str) -> Finding {
        let message = format!(
            "{what} leads out of the repository, and is not followed: keep it inside, or name the root with --repository"
        );
        Finding::error(Reason::OutsideRepository, &message)
    }

    pub fn roots(&self) -> impl Iterator<Item = &Path> {
        self.places.iter().map(|it| &*it.root)
    }

    /// Where a path that counts from the repository's root may count from. The root is a guess without Git.
    pub fn starts(&self) -> impl Iterator<Item = &Path> {
        self.roots().chain(self.places.iter().map(|it| &*it.folder))
    }

    /// Which of the paths holds a file, and where in it. This is the same in the base.
    pub fn position<'p>(&self, path: &'p Path) -> Option<(usize, &'p Path)> {
        self.places.iter().enumerate().find_map(|(at, it)| Some((at, path.strip_prefix(&it.folder).ok()?)))
    }

    /// The file of `base` that stands for one of ours, if it has one.
    pub fn counterpart(&self, path: &Path, base: &Self) -> Option<PathBuf> {
        let path = fs::canonicalize(path).ok()?;
        let mut starts = self.starts().zip(base.starts()).filter(|(ours, theirs)| ours != theirs);
        starts.find_map(|(ours, theirs)| {
            Some(theirs.join(path.strip_prefix(ours).ok()?)).filter(|it| it.exists())
        })
    }

    /// A resolved path as its user would write it.
    pub fn name(&self, path: &Path) -> String {
        let spelt = match self.position(path) {
            Some((at, rest)) => self.places[at].given.join(rest).components().collect(),
            None => path.strip_prefix(&self.here).unwrap_or(path).to_owned(),
        };
        if spelt.as_os_str().is_empty() { ".".into() } else { name(&spelt) }
    }
}

/// Without `.` and `..`, as Kustomize and Argo CD join paths before they look at links.
pub fn lexical(path: &Path) -> PathBuf {
    let mut clean = PathBuf::new();
    for part in path.components() {
        if part == Component::ParentDir {
            clean.pop();
        } else {
            clean.push(part);
        }
    }
    clean
}
