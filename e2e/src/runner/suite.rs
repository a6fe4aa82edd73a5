//! How tests are registered.

use std::time::Duration;

use anyhow::Result;
use futures::future::LocalBoxFuture;

use crate::tools::Tool;

type Body = fn() -> LocalBoxFuture<'static, Result<()>>;

/// Lists `async fn() -> anyhow::Result<()>` tests by path. `path => 600` gives one 600 seconds, not 300.
macro_rules! tests {
    ($($test:path $(=> $seconds:expr)?),* $(,)?) => {
        vec![$(
            $crate::runner::Test::new(stringify!($test), || Box::pin($test()))
                $(.timeout(std::time::Duration::from_secs($seconds)))?
        ),*]
    };
}
pub(crate) use tests;

/// One end-to-end test.
pub struct Test {
    pub(super) name: String,
    pub(super) timeout: Duration,
    pub(super) body: Body,
    pub(super) uses_docker: bool,
}

impl Test {
    /// A test with the usual time limit.
    pub fn new(name: &str, body: Body) -> Self {
        Self {
            name: name.split_whitespace().collect(),
            timeout: Duration::from_mins(5),
            body,
            uses_docker: false,
        }
    }

    /// Sets the time limit.
    #[must_use]
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }
}

/// Tests that need the same outside programs.
pub struct Suite {
    pub(super) name: &'static str,
    pub(super) tools: &'static [Tool],
    pub(super) preparation: fn() -> Result<()>,
    tests: Vec<Test>,
}

impl Suite {
    /// A suite whose name leads those of its tests.
    pub fn new(name: &'static str, tools: &'static [Tool], mut tests: Vec<Test>) -> Self {
        for test in &mut tests {
            test.name = format!("{name}::{}", test.name);
            test.uses_docker = tools.contains(&Tool::Kind);
        }
        Self { name, tools, preparation: || Ok(()), tests }
    }

    /// Adds a step that runs once, outside any sandbox. If it fails, the suite is not run.
    #[must_use]
    pub fn after(self, preparation: fn() -> Result<()>) -> Self {
        Self { preparation, ..self }
    }

    pub(super) fn tests(&self) -> impl Iterator<Item = &Test> {
        self.tests.iter()
    }
}
