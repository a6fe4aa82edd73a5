//! Installing marline's CRDs and those of other projects.

use std::{env, fs, path::PathBuf};

use anyhow::{Context, Result, ensure};
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;

use super::Cluster;
use crate::rig::{eventually, files_in, repo};

/// Where the other projects' real CRDs are looked for, unless `MARLINE_UPSTREAM_CRDS` says otherwise.
const UPSTREAM_CRDS: &str = "../shared/upstream-crds";

/// A project whose kinds marline reads or writes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Upstream {
    /// Vpc and Subnet.
    KubeOvn,
    /// Endpoints, their slices and the network policies.
    Cilium,
    /// VirtualMachine.
    KubeVirt,
    /// NetworkAttachmentDefinition.
    Multus,
}

impl Upstream {
    fn group(self) -> &'static str {
        match self {
            Self::KubeOvn => "kubeovn.io",
            Self::Cilium => "cilium.io",
            Self::KubeVirt => "kubevirt.io",
            Self::Multus => "k8s.cni.cncf.io",
        }
    }

    /// The folder of real CRDs, or `None` when those generated from our own types stand in for them.
    pub fn folder() -> Option<PathBuf> {
        match env::var_os("MARLINE_UPSTREAM_CRDS") {
            Some(folder) => (!folder.is_empty()).then(|| folder.into()),
            None => Some(repo(UPSTREAM_CRDS)).filter(|folder| folder.is_dir()),
        }
    }

    fn manifests(self) -> Result<Vec<String>> {
        let Some(folder) = Self::folder() else {
            let ours: Vec<CustomResourceDefinition> = marline_api::foreign::crds();
            let ours = ours.iter().filter(|crd| crd.spec.group == self.group());
            return ours.map(|crd| Ok(serde_json::to_string(crd)?)).collect();
        };
        let mut texts =
            files_in(&folder, "yaml")?.iter().map(fs::read_to_string).collect::<Result<Vec<_>, _>>()?;
        let wanted = format!("group: {}", self.group());
        texts.retain(|text| text.lines().any(|line| line.trim().replace('"', "") == wanted));
        Ok(texts)
    }
}

impl Cluster {
    /// Installs the CRDs in `crds/`.
    pub async fn install_crds(&self) -> Result<()> {
        self.apply_path(&repo("crds")).await
    }

    /// Installs a project's real CRDs when they are at hand, and otherwise ones generated from our types.
    pub async fn install_upstream(&self, project: Upstream) -> Result<()> {
        let manifests = project.manifests()?;
        ensure!(!manifests.is_empty(), "found no CRD of {}", project.group());
        self.apply(&manifests.join("\n---\n")).await
    }

    /// Waits until discovery lists each CRD, which it does once the CRD is established.
    pub(super) async fn wait_for_crds(&self, names: &[&str]) -> Result<()> {
        for name in names {
            let (plural, group) = name.split_once('.').context("a CRD's name is plural.group")?;
            eventually(&format!("{name} is served"), || async {
                let groups = self.client.list_api_groups().await?.groups;
                let found = groups.into_iter().find(|found| found.name == group).context("no such group")?;
                for version in found.versions {
                    let list = self.client.list_api_group_resources(&version.group_version).await?;
                    if list.resources.iter().any(|resource| resource.name == plural) {
                        return Ok(());
                    }
                }
                anyhow::bail!("its group does not list it")
            })
            .await?;
        }
        Ok(())
    }
}
