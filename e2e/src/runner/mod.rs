//! Runs tests side by side, or the demo or a benchmark on the terminal, each in a sandbox.

use std::{
    env,
    fs::{self, File},
    num::NonZeroUsize,
    path::Path,
    process::Stdio,
    time::Instant,
};

use anyhow::{Context, Result, bail, ensure};
use futures::{StreamExt, stream};

use crate::{
    rig::kind,
    suites,
    tools::{self, Tool},
};

mod janitor;
mod report;
mod sandbox;
mod suite;

use janitor::Janitor;
pub use sandbox::{Job, inside};
pub(crate) use suite::tests;
pub use suite::{Suite, Test};

/// Which tests to run, and how.
#[derive(clap::Args)]
pub struct Selection {
    /// Run only tests whose name (suite::module::function) contains one of these.
    filters: Vec<String>,
    /// How many tests run at once.
    #[arg(long, short, default_value = "2")]
    jobs: NonZeroUsize,
    /// Print the names and run nothing.
    #[arg(long)]
    list: bool,
    /// Keep the logs of tests that pass too.
    #[arg(long)]
    keep_logs: bool,
}

impl Selection {
    fn includes(&self, test: &Test) -> bool {
        self.filters.is_empty() || self.filters.iter().any(|filter| test.name.contains(filter))
    }
}

/// Runs the selected tests and says whether the run as a whole passed.
pub async fn test(selection: &Selection) -> Result<bool> {
    let suites = suites::all();
    let selected = |suite| Suite::tests(suite).filter(|test| selection.includes(test)).collect::<Vec<_>>();
    if selection.list {
        suites.iter().flat_map(selected).for_each(|test| println!("{}", test.name));
        return Ok(true);
    }

    let (mut queue, mut summary, mut all_can_run) = (Vec::new(), Vec::new(), true);
    for suite in &suites {
        let tests = selected(suite);
        let state = if tests.is_empty() {
            "not run: no test matches the filter".to_owned()
        } else if let Err(error) = prepare(suite.tools).and_then(|()| (suite.preparation)()) {
            all_can_run = false;
            format!("not run: {error:#}")
        } else {
            queue.extend(&tests);
            format!("run ({} of {} tests)", tests.len(), suite.tests().count())
        };
        summary.push(format!("suite {}: {state}", suite.name));
    }

    let results = stream::iter(queue)
        .map(|test| run_test(test, selection.keep_logs))
        .buffer_unordered(selection.jobs.get())
        .collect::<Vec<_>>();
    let results = interruptible(results).await?;
    let failed: Vec<_> = results.iter().filter(|(_, passed)| !passed).collect();

    println!("\n{}", summary.join("\n"));
    for (name, _) in &failed {
        println!("failed: {name}");
    }
    println!("{} passed, {} failed", results.len() - failed.len(), failed.len());
    let in_ci = env::var("CI").is_ok_and(|value| value == "true");
    ensure!(all_can_run || !in_ci, "a suite could not run, which is a failure under CI=true");
    Ok(failed.is_empty())
}

async fn run_test(test: &Test, keep_logs: bool) -> (&str, bool) {
    let started = Instant::now();
    let outcome = async {
        let mut folder = sandbox::folder()?;
        let outcome = run_captured(test, folder.path()).await;
        folder.disable_cleanup(keep_logs || outcome.is_err());
        outcome.map_err(|error| report::failure(&error, folder.path()))?;
        anyhow::Ok(if keep_logs { format!(", logs in {}", folder.path().display()) } else { String::new() })
    }
    .await;
    let seconds = started.elapsed().as_secs_f64();
    match &outcome {
        Ok(note) => println!("test {} ... ok ({seconds:.1} s{note})", test.name),
        Err(report) => println!("test {} ... FAILED ({seconds:.1} s)\n{report:#}\n", test.name),
    }
    (&test.name, outcome.is_ok())
}

async fn run_captured(test: &Test, folder: &Path) -> Result<()> {
    let output = File::create(folder.join(report::OUTPUT))?;
    let name = test.name.clone();
    let job = if test.uses_docker { Job::DockerTest { name } } else { Job::Test { name } };
    let _janitor = test.uses_docker.then(|| Janitor::start(&kind::run_name(folder))).transpose()?;
    let mut command = sandbox::command(&job, folder)?;
    command.stdin(Stdio::null()).stdout(output.try_clone()?).stderr(output);
    let status = tokio::time::timeout(test.timeout, command.status())
        .await
        .with_context(|| format!("the test did not end within {:?}", test.timeout))??;
    ensure!(status.success(), "the test ended with {status}");
    Ok(())
}

/// Runs `job` with its output on the terminal, and says whether it succeeded.
pub async fn attached(job: &Job, tools: &[Tool]) -> Result<bool> {
    prepare(tools)?;
    let folder = sandbox::folder()?;
    let status = interruptible(sandbox::command(job, folder.path())?.status()).await??;
    if !status.success() {
        eprintln!("{}", report::logs(&folder.keep()));
    }
    Ok(status.success())
}

fn prepare(needed: &[Tool]) -> Result<()> {
    sandbox::probe()?;
    if needed.contains(&Tool::Ovn) {
        fs::OpenOptions::new()
            .read(true)
            .write(true)
            .open("/dev/net/tun")
            .context("Open vSwitch needs read and write access to /dev/net/tun")?;
    }
    if needed.contains(&Tool::Kind) {
        kind::prepare()?;
    }
    tools::ensure(&[Tool::Ip])?;
    tools::ensure(needed)
}

/// Drops `work` on Ctrl-C, which ends its sandboxes and removes their folders.
async fn interruptible<T>(work: impl Future<Output = T>) -> Result<T> {
    tokio::select! {
        biased;
        _ = tokio::signal::ctrl_c() => bail!("interrupted"),
        value = work => Ok(value),
    }
}
