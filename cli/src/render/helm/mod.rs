//! Renders a chart with `helm template`.
//!
//! Whatever comes from the repository reaches Helm in a file, after `--`, or joined to its flag by `=`.

mod chart;
mod place;

use std::{
    ffi::OsString,
    path::{Path, PathBuf},
    rc::Rc,
};

pub use self::chart::{MANIFEST, local_dependencies};
use self::{chart::Chart, place::Sources};
use super::{Layer, Program, Renderer, Rendering, Stage, program::brief};
use crate::input::{Location, Reader, Refusal};

/// What to render, and with what.
pub struct Release {
    pub chart: ChartSource,
    pub name: String,
    pub namespace: String,
    /// Each overrides those before it.
    pub values: Vec<Values>,
    /// Each is one of Helm's flags with its value.
    pub flags: Vec<(&'static str, String)>,
    /// The values that are not in a file of their own, for placing findings.
    pub inline: Vec<Layer>,
    /// Where it is asked for.
    pub location: Location,
}

pub enum ChartSource {
    Folder(PathBuf),
    Remote { repository: String, name: String, version: String },
}

pub enum Values {
    File(PathBuf),
    Text(String),
    /// One value, which is the whole of a file.
    Parameter(String, PathBuf),
}

impl Renderer<'_> {
    pub fn template(
        &self,
        program: &Program,
        release: Release,
        reader: &mut Reader,
    ) -> Result<Rendering, Refusal> {
        let (mut rendering, mut stage) = (Rendering::default(), Stage::new()?);
        let flag = |name: &str, value: &str| OsString::from(format!("--{name}={value}"));
        let mut arguments =
            vec!["template".into(), "--skip-tests".into(), flag("namespace", &release.namespace)];
        let (mut chart, mut steps) = (Chart::default(), Vec::new());
        let (subject, target) = match &release.chart {
            ChartSource::Folder(folder) => {
                let at = stage.home().join("chart");
                chart.stage(self, folder, &at, (&mut stage, &mut rendering))?;
                steps = chart.fetches(&at);
                (self.checkout.name(folder), OsString::from(at))
            }
            ChartSource::Remote { repository, name, version } => {
                let is_oci = !repository.starts_with("http://") && !repository.starts_with("https://");
                arguments.extend(
                    [flag("version", version)].into_iter().chain((!is_oci).then(|| flag("repo", repository))),
                );
                let target = format!("oci://{}/{name}", repository.trim_start_matches("oci://"));
                (name.clone(), if is_oci { target } else { name.clone() }.into())
            }
        };
        for (at, values) in release.values.iter().enumerate() {
            // Helm splits these flags at commas, and fetches what looks like a URL.
            let name = format!("values-{at}.yaml");
            match values {
                Values::File(path) | Values::Parameter(_, path) => {
                    stage.copy(path, &stage.home().join(&name))?;
                }
                Values::Text(text) => Stage::write(&stage.home().join(&name), text)?,
            }
            arguments.push(match values {
                Values::Parameter(key, _) => {
                    flag("set-file", &format!("{}={name}", key.replace(['=', ','], "_")))
                }
                _ => flag("values", &name),
            });
        }
        if rendering.is_doomed() {
            return Ok(rendering);
        }
        arguments.extend(release.flags.iter().map(|(name, value)| flag(name, value)));
        arguments.extend(["--".into(), release.name.clone().into(), target]);
        steps.push(arguments);

        let (mut output, sources) = (None, Sources::new(chart, release, Rc::clone(&self.checkout)));
        for arguments in steps {
            match program.run(&arguments, &subject, (&stage, self.flags), reader)? {
                Ok(printed) => output = Some(printed),
                Err(message) => return Ok(rendering.fail(brief(&message), sources.culprit(&message))),
            }
        }
        rendering.output = output.map(|it| it.rendered_from(sources));
        Ok(rendering)
    }
}

pub fn is_chart(folder: &Path) -> bool {
    folder.join(MANIFEST).is_file()
}
