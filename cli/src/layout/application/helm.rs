//! An Application's `helm`, as the release that Argo CD would render.

use std::path::PathBuf;

use serde_json::Value;

use super::{Source, no_such_path, sources, text};
use crate::{
    finding::{Finding, Severity},
    input::{Field, Refusal},
    layout::Builder,
    render::{
        Layer,
        helm::{ChartSource, Release, Values},
        remote,
    },
    world::Repository,
};

impl Builder<'_> {
    pub(super) fn add_release(
        &mut self,
        git: &mut Repository,
        source: &Source<'_>,
        chart: ChartSource,
    ) -> Result<(), Refusal> {
        let helm = source.part("helm");
        let (settings, mut findings) = (&helm.value, Vec::new());
        let all = |key: &str| settings[key].as_array().into_iter().flatten().enumerate();
        let given = |key: &str| settings[key].as_str().filter(|it| !it.is_empty());
        let (mut values, mut flags, mut inline) = (Vec::new(), Vec::new(), Vec::new());

        let mut file = |path: &Value, field: String, may_lack: bool| {
            let path = expanded(text(path), source);
            let found = self.values_file(source, &chart, &path);
            let found =
                found.and_then(|it| if it.is_some() || may_lack { Ok(it) } else { Err(no_such_path(&path)) });
            found.map_err(|finding| findings.push(finding.at(source.locate(&field)))).ok().flatten()
        };
        for (at, path) in all("valueFiles") {
            let may_lack = settings["ignoreMissingValueFiles"] == true;
            values.extend(file(path, format!("helm.valueFiles[{at}]"), may_lack).map(Values::File));
        }
        if settings["valuesObject"].is_object() {
            values.push(Values::Text(settings["valuesObject"].to_string()));
            inline.push(source.part("helm.valuesObject"));
        } else if let Some(text) = given("values") {
            values.push(Values::Text(text.into()));
            inline.extend(helm.origin.embedded(&"values".into()).into_iter().map(Layer::from));
        }
        for (at, parameter) in all("fileParameters") {
            let path = file(&parameter["path"], format!("helm.fileParameters[{at}].path"), false);
            values.extend(path.map(|path| Values::Parameter(text(&parameter["name"]).into(), path)));
        }
        for (at, parameter) in all("parameters") {
            let (name, value) = (text(&parameter["name"]), expanded(text(&parameter["value"]), source));
            let is_list = value.starts_with('{') && value.ends_with('}');
            let value = if is_list { value } else { value.replace("\\,", ",").replace(',', "\\,") };
            flags.push((
                if parameter["forceString"] == true { "set-string" } else { "set" },
                format!("{name}={value}"),
            ));
            let layer =
                Layer::within(settings, &helm.origin, &Field::from("parameters").index(at).key("value"));
            inline.push(Layer { under: name.split('.').map(String::from).collect(), ..layer });
        }
        flags.extend(given("kubeVersion").map(|it| ("kube-version", it.into())));
        flags.extend(all("apiVersions").map(|(_, it)| ("api-versions", text(it).into())));
        flags.extend((settings["skipCrds"] != true).then(|| ("include-crds", "true".into())));
        flags.extend(
            (settings["skipSchemaValidation"] == true).then(|| ("skip-schema-validation", "true".into())),
        );

        // Without all of its values, a chart would be judged as something that it is not.
        let Some(program) = self.renderer.helm.as_ref().filter(|_| findings.is_empty()) else {
            git.is_incomplete |= findings.iter().any(|it| it.severity == Severity::Error);
            git.findings.append(&mut findings);
            return Ok(());
        };
        let name = given("releaseName").unwrap_or(source.name()).into();
        let namespace = given("namespace").unwrap_or(source.defaults.namespace).into();
        let release =
            Release { chart, name, namespace, values, flags, inline, location: source.locate("helm") };
        let rendering = self.renderer.template(program, release, &mut self.reader)?;
        self.add_rendering(git, rendering, source.defaults)
    }

    /// It lies beside the chart, at the root after a slash, or in the source that `$name` refers to.
    fn values_file(
        &self,
        source: &Source<'_>,
        chart: &ChartSource,
        path: &str,
    ) -> Result<Option<PathBuf>, Box<Finding>> {
        let url = text(&source.own.value["repoURL"]);
        if let Some((name, rest)) = path.strip_prefix('$').and_then(|it| it.split_once('/')) {
            let other = sources(source.application).into_iter().find(|it| it.value["ref"] == name);
            return other.map_or(Ok(None), |it| self.locate(text(&it.value["repoURL"]), rest));
        }
        match (chart, path.strip_prefix('/')) {
            (ChartSource::Folder(_), Some(rest)) => self.locate(url, rest),
            (ChartSource::Folder(folder), None) if !path.contains("://") => {
                self.renderer.resolve(folder, path)
            }
            _ => {
                let fix = Some("keep the values in the repository".into());
                Err(Finding { fix, ..remote(path) }.into())
            }
        }
    }
}

/// With those of Argo CD's variables that do not depend on the commit.
fn expanded(text: &str, source: &Source<'_>) -> String {
    let variables = [("ARGOCD_APP_NAMESPACE", source.defaults.namespace), ("ARGOCD_APP_NAME", source.name())];
    variables.iter().fold(text.into(), |text: String, (name, value)| {
        text.replace(&format!("${{{name}}}"), value).replace(&format!("${name}"), value)
    })
}
