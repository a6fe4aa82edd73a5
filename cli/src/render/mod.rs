//! Runs the real `kustomize` and `helm`, and leads each field of their output back to the file that set it.
//!
//! A renderer never sees the repository. It gets a [`Stage`]: a copy of the files that have been inspected, less
//! whatever is remote. So nothing that it reads lies outside, and nothing that it writes stays.

pub mod helm;
pub mod kustomize;
mod layer;
mod program;
mod stage;

use std::{
    fs,
    path::{Path, PathBuf},
    rc::Rc,
    time::Duration,
};

pub use self::layer::Layer;
use self::{program::Program, stage::Stage};
use crate::{
    finding::{Finding, Reason, Severity},
    input::{Checkout, Document, Entry, File, Location, Reader, Refusal},
};

#[derive(clap::Args)]
#[group(id = "render")]
#[command(next_help_heading = "Rendering")]
pub struct Flags {
    /// Read the files as they are: run neither kustomize nor helm, and follow no Argo CD Application
    #[arg(long)]
    pub no_render: bool,

    /// Let the renderers fetch remote bases, charts and dependencies
    #[arg(long, conflicts_with = "no_render")]
    pub allow_remote: bool,

    /// A values file for the charts that no Application names; it may be given several times
    #[arg(long, value_name = "FILE", conflicts_with = "no_render")]
    pub values: Vec<PathBuf>,

    /// A value for those charts, as helm reads it; it may be given several times
    #[arg(long, value_name = "NAME=VALUE", conflicts_with = "no_render")]
    pub set: Vec<String>,

    /// The folder that no path or link may lead out of [default: the root of the Git repository]
    #[arg(long, value_name = "DIR")]
    pub repository: Option<PathBuf>,

    /// A repoURL by which Applications name this repository, besides its Git remotes
    #[arg(long, value_name = "URL")]
    pub repo_url: Vec<String>,

    /// How long one run of a renderer may take
    #[arg(long, value_name = "DURATION", default_value = "90s", value_parser = humantime::parse_duration)]
    pub render_timeout: Duration,
}

pub struct Renderer<'r> {
    pub flags: &'r Flags,
    pub checkout: Rc<Checkout>,
    pub kustomize: Option<Program>,
    pub helm: Option<Program>,
}

#[derive(Default)]
pub struct Rendering {
    /// `None` if it failed.
    pub output: Option<File>,
    pub findings: Vec<Finding>,
    /// Whether something was left out, which the rest may need.
    is_partial: bool,
}

impl<'r> Renderer<'r> {
    pub fn new(flags: &'r Flags, checkout: Checkout) -> Self {
        let find = |name| Program::find(name).filter(|_| !flags.no_render);
        Self {
            flags,
            checkout: Rc::new(checkout),
            kustomize: find("kustomize").or_else(|| find("kubectl")),
            helm: find("helm"),
        }
    }

    /// Where a path that the repository gives leads, if it exists.
    pub fn resolve(&self, from: &Path, path: &str) -> Result<Option<PathBuf>, Box<Finding>> {
        let spelt = crate::input::lexical(&from.join(path));
        let real = fs::canonicalize(&spelt).ok();
        if self.checkout.contains(&spelt) && real.as_ref().is_none_or(|it| self.checkout.contains(it)) {
            Ok(real)
        } else {
            Err(Checkout::outside(&format!("{path:?}")).into())
        }
    }
}

impl Rendering {
    fn leave_out(&mut self, finding: Finding) {
        self.findings.push(finding);
        self.is_partial = true;
    }

    fn is_doomed(&self) -> bool {
        self.findings.iter().any(|finding| finding.severity == Severity::Error)
    }

    /// Records a renderer's own error, which may be due only to what was left out.
    fn fail(mut self, cause: String, location: Location) -> Self {
        let (severity, fix) = if self.is_partial {
            (Severity::NotEvaluated, "it may need what was left out, so see that finding first")
        } else {
            (Severity::Error, "correct it, or Argo CD cannot sync this either")
        };
        let finding = Finding::new(severity, Reason::RenderFailed.into(), "");
        self.findings.push(Finding { cause, fix: Some(fix.into()), ..finding }.at(location));
        self
    }
}

pub fn remote(what: &str) -> Finding {
    // A URL may hold a token.
    let what = what.rsplit_once('@').map_or(what, |(_, rest)| rest);
    Finding::not_evaluated(
        Reason::Remote,
        &format!("{what:?} is remote, and is left out: fetch it with --allow-remote"),
    )
}

pub fn load(checkout: &Checkout, path: &Path, findings: &mut Vec<Finding>) -> Result<Option<File>, Refusal> {
    let entry = Entry { path: path.into(), name: checkout.name(path), is_named: false };
    Ok(if path.is_file() { Reader::default().load(&entry, findings)? } else { None })
}

/// The documents of a file that says how to render.
pub fn documents(
    checkout: &Checkout,
    path: &Path,
    findings: &mut Vec<Finding>,
) -> Result<Vec<Document>, Refusal> {
    let Some(file) = load(checkout, path, findings)?.map(Rc::new) else { return Ok(Vec::new()) };
    Reader::documents(&file, 0..file.text.len(), findings)
}

/// The same, for placing a finding. The renderer has had its say on the file.
fn documents_or_none(checkout: &Checkout, path: &Path) -> Vec<Document> {
    documents(checkout, path, &mut Vec::new()).unwrap_or_default()
}
