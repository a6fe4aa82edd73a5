//! Where a kind cluster's images come from.

use std::{env, fs, path::Path, process::Stdio};

use anyhow::{Context, Result, bail, ensure};
use sha2::{Digest, Sha256};
use tokio::process::Command;

use super::Kind;
use crate::{
    rig::{process::output, repo},
    tools::{self, Tool},
};

const NODE_PROGRAMS: [&str; 8] = [
    "kubeadm",
    "kubelet",
    "kubectl",
    "kube-apiserver",
    "kube-controller-manager",
    "kube-scheduler",
    "kube-proxy",
    "coredns",
];

/// The source of the node's and Envoy's images, by `MARLINE_KIND_IMAGES`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Images {
    Assembled,
    Official,
}

impl Images {
    pub(super) fn chosen() -> Result<Self> {
        match env::var("MARLINE_KIND_IMAGES").unwrap_or_default().as_str() {
            "" | "assembled" => Ok(Self::Assembled),
            "official" => Ok(Self::Official),
            other => bail!("MARLINE_KIND_IMAGES is {other}; set it to assembled or official"),
        }
    }

    pub(super) fn tools(self) -> &'static [Tool] {
        match self {
            Self::Assembled => &[Tool::Kubernetes, Tool::Kind, Tool::Node, Tool::Envoy],
            Self::Official => &[Tool::Kubernetes, Tool::Kind],
        }
    }
}

/// The image of this repository that a manifest in the checkout names.
pub fn shipped(manifest: &str, repository: &str) -> Result<String> {
    let text = fs::read_to_string(repo(manifest))?;
    let mut images = text.lines().filter_map(|line| line.trim().strip_prefix("image: "));
    let image = images.find(|image| image.starts_with(repository));
    image.map(str::to_owned).with_context(|| format!("{manifest} names no image of {repository}"))
}

impl Kind {
    /// Assembles the node image unless Docker has it. Its tag is a digest of the recipe, so it is never stale.
    pub(super) async fn node_image(&self) -> Result<String> {
        let mut list = Command::new("find");
        list.current_dir(repo("hack")).args(["node", "tools.yaml", "-type", "f"]);
        let list = output(&mut list).await?;
        let mut files: Vec<_> = list.lines().collect();
        files.sort_unstable();
        let mut digest = Sha256::new();
        for file in files {
            digest.update(fs::read(repo("hack").join(file))?);
        }
        let image = format!("marline-node:{:.12}", format!("{:x}", digest.finalize()));

        if self.run("docker", &["image", "inspect", &image]).await.is_err() {
            println!("Assembling {image}");
            let programs = NODE_PROGRAMS.into_iter().map(tools::locate).collect::<Result<Vec<_>>>()?;
            output(self.command(repo("hack/node/build"))?.arg(&image).args(programs)).await?;
        }
        Ok(image)
    }

    /// Gives the node an image that holds one program of this machine and its libraries.
    pub async fn load_program(&self, program: &Path, image: &str) -> Result<()> {
        let stage = tempfile::tempdir_in(&self.scratch)?;
        let (root, archive) = (stage.path().join("root"), stage.path().join("image.tar"));
        output(self.command(repo("hack/rootfs"))?.arg(&root).arg(program)).await?;
        let entrypoint = Path::new("/usr/local/bin").join(program.file_name().unwrap_or_default());
        let mut pack = self.command(repo("hack/node/archive"))?;
        pack.arg(&root).arg(entrypoint).arg(image).stdin(Stdio::null()).stdout(fs::File::create(&archive)?);
        ensure!(pack.status().await?.success(), "hack/node/archive failed on {}", program.display());
        output(self.command("kind")?.args(["load", "image-archive"]).arg(archive)).await.map(drop)
    }

    /// Builds the operator's image with `hack/image`, and gives it to the node under the name in `config/`.
    /// In Docker that name may be the user's own, so there it has this cluster's.
    pub async fn load_operator(&self, binary: &Path) -> Result<()> {
        let built = format!("marline:{}", self.name);
        output(self.command(repo("hack/image"))?.env("MARLINE_BIN", binary).arg(&built)).await?;
        self.run("kind", &["load", "docker-image", &built]).await?;
        let names = [built, shipped("config/operator/deployment.yaml", "marline:")?];
        let mut tag = self.command("docker")?;
        tag.args(["exec", &self.node(), "ctr", "--namespace=k8s.io", "images", "tag", "--force"]);
        output(tag.args(names.map(|name| format!("docker.io/library/{name}")))).await.map(drop)
    }
}
