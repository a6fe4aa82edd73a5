//! What a command looks at: files, a cluster, or the one laid over the other.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
    rc::Rc,
    thread,
};

use anyhow::{Context, Result, bail, ensure};
use marline_api::{DnsLabel, schema::Schema};

use crate::{
    finding::{Finding, Reason, Severity},
    input::{Checkout, Reader, STDIN},
    layout::{self, Environment, Key, Layout, Remotes, Request},
    rehearsal::{Rehearsal, Settings, Verdicts},
    render, run,
    world::{
        Defaults, Kind, Repository, World,
        live::{self, Scope},
    },
};

#[derive(clap::Args)]
#[group(id = "sources")]
pub struct Args {
    /// Files, folders, overlays or charts, or - for standard input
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

    /// Look at only this one of the repository's environments: a destination cluster, an overlay or a chart
    #[arg(long, short, value_name = "NAME")]
    environment: Option<String>,

    #[command(flatten)]
    peering: run::peering::Flags,

    #[command(flatten)]
    priority: run::priority::PlanFlags,

    #[command(flatten)]
    render: render::Flags,
}

pub struct Input {
    /// There is at least one.
    pub environments: Vec<Sources>,
    /// The overlays and charts whose files were read as they are.
    pub not_rendered: BTreeSet<String>,
}

/// One environment.
pub struct Sources {
    /// Absent if it is the only one.
    pub name: Option<String>,
    pub settings: Rc<Settings>,
    /// What the paths hold.
    pub git: Repository,
    /// What `--base` holds.
    pub base: Option<World>,
    /// What the operator would say of the base, without `--live`.
    pub verdicts_before: Option<Verdicts>,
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

    pub fn load(&self, scope: Scope, base: &[PathBuf]) -> Result<Input> {
        ensure!(self.live || !self.paths.is_empty(), "there is nothing to look at: give a PATH, or --live");
        let from_stdin = self.paths.iter().chain(base).filter(|path| *path == Path::new(STDIN));
        ensure!(from_stdin.count() <= 1, "standard input can be read only once: give - for one path at most");
        ensure!(
            base.is_empty() || !self.paths.is_empty(),
            "--base is what the paths are compared with: give a PATH too"
        );
        // These take some milliseconds to derive, which the files or a renderer leave free.
        thread::spawn(|| {
            [Kind::VpcPeering, Kind::ListenerSet, Kind::EnvoyFleet].map(|it| Schema::of_kind(it.into()))
        });
        let settings = Rc::new(Settings {
            peering: self.peering.settings(),
            cilium_config: self.priority.cilium_config.clone(),
            writes_slices: self.priority.write_endpoint_slices,
        });
        let cluster = self.live.then(|| self.connect()).transpose()?;
        let of_context = cluster.as_ref().map(|(_, client)| client.default_namespace());
        let namespace = self.namespace.as_deref().or(of_context).unwrap_or("default");
        let defaults = Defaults { namespace, vpc_name_prefix: &settings.peering.vpc_name_prefix };
        let (head, base) = self.read(base, defaults)?;
        let Layout { environments, mut loose, not_rendered, .. } = head;
        let pairs = match base {
            Some(base) => {
                let all = base.environments.iter().map(|it| &it.git).chain([&base.loose]);
                if let Some(error) = all.flat_map(|it| &it.findings).find(|it| it.severity == Severity::Error)
                {
                    let message = "the base has an error here, so some of the changes may not be new: see `marline check` on the base";
                    loose
                        .findings
                        .push(Finding::warning(Reason::UnreadableBase, message).at(error.location.clone()));
                }
                layout::pair(environments, base.environments)
                    .into_iter()
                    .map(|(head, base)| (head, Some(base)))
                    .collect()
            }
            None => environments.into_iter().map(|head| (head, None)).collect(),
        };
        let pairs = self.choose(pairs)?;

        let (mut environments, mut loose, is_alone) = (Vec::new(), Some(loose), pairs.len() == 1);
        for (Environment { name, mut git, .. }, base) in pairs {
            git.absorb(loose.take().unwrap_or_default());
            let (base, mut findings) = (base.map(|it| it.world), Vec::new());
            let (before, verdicts_before) = match (&cluster, &base) {
                (Some((runtime, client)), _) => {
                    let read = live::read(
                        client,
                        scope,
                        (&git.world, namespace),
                        &settings.cilium_config,
                        &mut findings,
                    );
                    (Some(runtime.block_on(read)?), None)
                }
                (None, base) => base.clone().map(|it| settled(it, &settings)).unzip(),
            };
            let mut after = before.clone().unwrap_or_default();
            after.apply(&git, base.as_ref(), &mut findings);
            findings.append(&mut git.findings);
            let (name, settings, is_as_is) =
                ((!is_alone).then_some(name), settings.clone(), self.paths.is_empty());
            environments.push(Sources {
                name,
                settings,
                git,
                base,
                verdicts_before,
                before,
                after,
                findings,
                is_as_is,
            });
        }
        Ok(Input { environments, not_rendered })
    }

    /// The paths, and the base if there is one.
    fn read(&self, base: &[PathBuf], defaults: Defaults<'_>) -> Result<(Layout, Option<Layout>)> {
        let flags = &self.render;
        let checkout = Checkout::new(&self.paths, flags.repository.as_deref());
        let (of_base, remotes) = (checkout.of_base(base), &Remotes::of(&checkout, &flags.repo_url));
        let old_values = flags
            .values
            .iter()
            .map(|it| checkout.counterpart(it, &of_base).unwrap_or_else(|| it.clone()))
            .collect();
        let read = |paths, checkout, values| {
            let reader = if base.is_empty() { Reader::default() } else { Reader::for_comparing() };
            layout::read(Request { paths, checkout, flags, values, defaults, remotes, reader })
        };

        let head = read(&self.paths, checkout, flags.values.clone())?;
        ensure!(
            head.has_own_charts || (flags.values.is_empty() && flags.set.is_empty()),
            "--values and --set are for a chart that no Application names, and none was rendered: \
             give a chart's folder, with helm on PATH"
        );
        let all = || head.environments.iter().map(|it| &it.git).chain([&head.loose]);
        // A renderer that failed upstream in a pipe must not pass for a clean commit.
        ensure!(
            self.paths.is_empty()
                || all().any(|it| it.manifests > 0 || !it.findings.is_empty())
                || (!base.is_empty() && self.paths.iter().all(|path| path.is_dir())),
            "the input holds no Kubernetes object: give files or folders of manifests, named *.yaml, *.yml or *.json"
        );
        Ok((head, (!base.is_empty()).then(|| read(base, of_base, old_values)).transpose()?))
    }

    /// The one that `--environment` names. One cluster can stand for only one, or for parts that do not overlap.
    fn choose(&self, mut pairs: Vec<Pair>) -> Result<Vec<Pair>> {
        let names = |pairs: &[Pair]| pairs.iter().map(|(it, _)| &*it.name).collect::<Vec<_>>().join(", ");
        if let Some(wanted) = &self.environment {
            let all = names(&pairs);
            pairs.retain(|(it, _)| Path::new(&it.name) == Path::new(wanted.trim_start_matches("./")));
            ensure!(!pairs.is_empty(), "the input has no environment {wanted:?}: use one of {all}");
        }
        if !self.live || pairs.len() == 1 {
            return Ok(pairs);
        }
        let clusters = pairs.iter().filter(|(it, _)| matches!(it.key, Key::Cluster(_))).count();
        if clusters > 1 || !Repository::are_disjoint(pairs.iter().map(|(it, _)| &it.git)) {
            pairs.retain(|(it, base)| base.iter().chain([&it.git]).any(Repository::concerns_marline));
            ensure!(
                pairs.len() == 1,
                "--live reads one cluster: choose one of {} with --environment",
                names(&pairs)
            );
        }
        let whole = pairs.into_iter().reduce(|(mut head, mut base), (other, other_base)| {
            head.git.absorb(other.git);
            base.iter_mut().zip(other_base).for_each(|(base, other)| base.absorb(other));
            (head, base)
        });
        Ok(whole.into_iter().collect())
    }

    fn connect(&self) -> Result<(tokio::runtime::Runtime, kube::Client)> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        let runtime = runtime.context("cannot start the async runtime")?;
        let client = runtime.block_on(marline_kit::connect_to(self.context.clone(), crate::USER_AGENT))?;
        Ok((runtime, client))
    }
}

/// An environment, and what it was at the base.
type Pair = (Environment, Option<Repository>);

impl Input {
    /// For a command that has one answer: the only environment that it is about, or else the first.
    pub fn only(self, is_about: impl Fn(&Sources) -> bool) -> Result<Sources> {
        let is_alone = self.environments.len() == 1;
        let (mut about, others): (Vec<_>, Vec<_>) =
            self.environments.into_iter().partition(|it| is_alone || is_about(it));
        if about.len() > 1 {
            let names: Vec<_> = about.iter().filter_map(|it| it.name.as_deref()).collect();
            bail!(
                "several environments have an answer: choose one of {} with --environment",
                names.join(", ")
            );
        }
        about
            .pop()
            .or_else(|| others.into_iter().min_by_key(|it| !it.git.concerns_marline()))
            .context("the input is empty")
    }
}

fn settled(mut world: World, settings: &Settings) -> (World, Verdicts) {
    let mut verdicts = Verdicts::default();
    let mut rehearsal = Rehearsal::load(&world, settings, &mut verdicts.findings);
    rehearsal.run(&world, &mut verdicts);
    rehearsal.write_back(&mut world);
    world.age();
    (world, verdicts)
}
