//! The URLs by which Applications may name this repository.

use std::{
    collections::BTreeSet,
    fs,
    path::{Path, PathBuf},
};

use crate::input::Checkout;

pub struct Remotes {
    /// Each as `organisation/repository`, since one host may have several names.
    known: BTreeSet<String>,
    roots: Vec<PathBuf>,
}

impl Remotes {
    pub fn of(checkout: &Checkout, given: &[String]) -> Self {
        let configs: Vec<_> =
            checkout.roots().collect::<BTreeSet<_>>().into_iter().filter_map(config).collect();
        let urls =
            configs.iter().flat_map(|it| it.split("\n[")).filter(|section| section.starts_with("remote "));
        let urls = urls
            .flat_map(str::lines)
            .filter_map(|line| line.trim().strip_prefix("url")?.trim().strip_prefix('='));
        let known = urls.chain(given.iter().map(String::as_str)).filter_map(hosted_path).collect();
        Self { known, roots: checkout.roots().map(PathBuf::from).collect() }
    }

    /// Whether a URL is this repository's. `None` if the checkout does not say where it came from.
    pub fn include(&self, url: &str) -> Option<bool> {
        let local = fs::canonicalize(url.trim_start_matches("file://")).ok();
        if local.is_some_and(|it| self.roots.contains(&it)) {
            return Some(true);
        }
        (!self.known.is_empty()).then(|| hosted_path(url).is_some_and(|it| self.known.contains(&it)))
    }
}

/// Git's configuration, which a work tree has in the repository that it was added to.
fn config(root: &Path) -> Option<String> {
    let mut folder = root.join(".git");
    for (file, prefix) in [("", "gitdir:"), ("commondir", "")] {
        let (file, from) = if file.is_empty() {
            (folder.clone(), root.to_owned())
        } else {
            (folder.join(file), folder.clone())
        };
        if let Some(text) = fs::read_to_string(file).ok().as_deref().and_then(|it| it.strip_prefix(prefix)) {
            folder = Path::join(&from, text.trim());
        }
    }
    fs::read_to_string(folder.join("config")).ok().map(|text| format!("\n{text}"))
}

fn hosted_path(url: &str) -> Option<String> {
    let path = match url.trim().split_once("://") {
        Some(("file", _)) => return None,
        Some((_, rest)) => rest.split_once('/')?.1,
        None => url.trim().split_once(':')?.1,
    };
    Some(path.trim_matches('/').trim_end_matches(".git").to_lowercase())
}

#[cfg(test)]
mod tests {
    use super::hosted_path;

    #[test]
    fn each_spelling_of_a_url_is_the_same_repository() {
        for url in [
            "https://token@git.example.com/Acme/net.git/",
            "git@example.com:acme/net",
            " ssh://git@example.com:22/acme/net.git",
        ] {
            assert_eq!(hosted_path(url).as_deref(), Some("acme/net"), "{url}");
        }
        assert_eq!([hosted_path("/srv/net"), hosted_path("file:///srv/net")], [None, None]);
    }
}
