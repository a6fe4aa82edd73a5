//! What a command looks at: files, a cluster, or the one laid over the other.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use marline_api::DnsLabel;

use crate::{
    finding::{Finding, Reason, Severity},
    input::STDIN,
    rehearsal::{Rehearsal, Settings, Verdicts},
    run,
    world::{
        Repository, World,
        live::{self, Scope},
    },
};

#[derive(clap::Args)]
#[group(id = "sources")]
pub struct Args {
    /// Files or folders of manifests, or - for standard input
    #[arg(value_name = "PATH", required_unless_present = "live")]
    paths: Vec<PathBuf>,

    /// Read the cluster too, and lay the paths over it; nothing is written
    #[arg(long)]
    live: bool,

    /// The kubeconfig's context for --live [default: its current one]
    #[arg(long, value_name = "NAME", requires = "live")]
    context: Option<String>,

    /// The namespace of objects that have none [default: the context's with --live, else default]
    #[arg(long, short)]
    namespace: Option<DnsLabel>,

    #[command(flatten)]
    peering: run::peering::Flags,

    #[command(flatten)]
    priority: run::priority::PlanFlags,
}

pub struct Sources {
    pub settings: Settings,
    /// What the paths hold.
    pub git: Repository,
    /// The cluster, or the base commit once the operator has done its work.
    pub before: Option<World>,
    /// With the paths applied, and the operator yet to act.
    pub after: World,
    /// What stood in the way of reading and applying.
    pub findings: Vec<Finding>,
    /// Whether this is the cluster alone.
    pub is_as_is: bool,
}

impl Args {
    /// With one more path before the others.
    pub fn led_by(mut self, path: Option<PathBuf>) -> Self {
        self.paths.splice(..0, path);
        self
    }

    pub fn load(&self, scope: Scope, base: &[PathBuf]) -> Result<Sources> {
        ensure!(self.live || !self.paths.is_empty(), "there is nothing to look at: give a PATH, or --live");
        let from_stdin = self.paths.iter().chain(base).filter(|path| *path == Path::new(STDIN));
        ensure!(from_stdin.count() <= 1, "standard input can be read only once: give - for one path at most");
        ensure!(
            base.is_empty() || !self.paths.is_empty(),
            "--base is what the paths are compared with: give a PATH too"
        );
        let settings = Settings {
            peering: self.peering.settings(),
            cilium_config: self.priority.cilium_config.clone(),
            writes_slices: self.priority.write_endpoint_slices,
        };
        let cluster = self.live.then(|| self.connect()).transpose()?;
        let of_context = cluster.as_ref().map(|(_, client)| client.default_namespace());
        let namespace = self.namespace.as_deref().or(of_context).unwrap_or("default");
        let read = |paths| Repository::read(paths, namespace, &settings.peering.vpc_name_prefix);

        let mut git = read(&self.paths)?;
        // A renderer that failed upstream in a pipe must not pass for a clean commit.
        ensure!(
            self.paths.is_empty()
                || git.manifests > 0
                || !git.findings.is_empty()
                || (!base.is_empty() && self.paths.iter().all(|path| path.is_dir())),
            "the input holds no Kubernetes object: give files or folders of manifests, named *.yaml, *.yml or *.json"
        );
        let base = (!base.is_empty()).then(|| read(base)).transpose()?;
        let mut findings = Vec::new();
        if let Some(error) =
            base.iter().flat_map(|base| &base.findings).find(|it| it.severity == Severity::Error)
        {
            let message = "the base has an error here, so some of the changes may not be new: see `marline check` on the base";
            findings.push(Finding::warning(Reason::UnreadableBase, message).at(error.location.clone()));
        }
        let base = base.map(|base| base.world);
        let before = match (&cluster, &base) {
            (Some((runtime, client)), _) => Some(runtime.block_on(live::read(
                client,
                scope,
                &git.world,
                &settings.cilium_config,
                &mut findings,
            ))?),
            (None, Some(base)) => Some(settled(base.clone(), &settings)),
            (None, None) => None,
        };
        let mut after = before.clone().unwrap_or_default();
        after.apply(&git, base.as_ref(), &mut findings);
        findings.append(&mut git.findings);
        Ok(Sources { settings, git, before, after, findings, is_as_is: self.paths.is_empty() })
    }

    fn connect(&self) -> Result<(tokio::runtime::Runtime, kube::Client)> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        let runtime = runtime.context("cannot start the async runtime")?;
        let client = runtime.block_on(marline_kit::connect_to(self.context.clone(), crate::USER_AGENT))?;
        Ok((runtime, client))
    }
}

fn settled(mut world: World, settings: &Settings) -> World {
    let mut rehearsal = Rehearsal::load(&world, settings, &mut Vec::new());
    rehearsal.run(&world, &mut Verdicts::default());
    rehearsal.write_back(&mut world);
    world.age();
    world
}
