//! The files and flags of the control plane's three programs.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::Result;
use rcgen::{CertifiedKey, KeyPair, generate_simple_self_signed};
use serde_json::json;
use sha2::{Digest, Sha256};
use tokio::net::TcpStream;

use crate::rig::{self, Cluster, Process, RUN, audit};

/// Trades memory, which is plentiful, for the CPU time that Go's collector takes at start-up.
const GO_TUNING: [(&str, &str); 1] = [("GOGC", "400")];

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Release {
    #[default]
    Usual,
    Oldest,
}

pub(super) struct ControlPlane {
    index: u16,
    files: PathBuf,
    /// On tmpfs, and gone with the sandbox.
    pub scratch: PathBuf,
    pub audit_log: PathBuf,
    pub admin_token: String,
    manager_token: String,
}

impl ControlPlane {
    /// Writes the keys and settings of the job's `index`th cluster.
    pub fn prepare(index: u16) -> Result<Self> {
        let name = format!("cluster-{index}");
        let (files, scratch) = (rig::folder().join(&name), Path::new(RUN).join(&name));
        fs::create_dir_all(&files)?;
        fs::create_dir_all(&scratch)?;

        let names: Vec<_> = ["127.0.0.1"].into_iter().chain(Cluster::OTHER_NAMES).map(String::from).collect();
        let CertifiedKey { cert, signing_key } = generate_simple_self_signed(names)?;
        let accounts = KeyPair::generate()?;
        let token = |user| {
            format!("{:x}", Sha256::new_with_prefix(user).chain_update(accounts.serialize_der()).finalize())
        };
        let (admin_token, manager_token) = (token("admin"), token("controller-manager"));
        let tokens = format!(
            "{admin_token},admin,1,system:masters\n{manager_token},controller-manager,2,system:masters\n"
        );
        for (name, contents) in [
            ("serving.crt", cert.pem()),
            ("serving.key", signing_key.serialize_pem()),
            ("accounts.key", accounts.serialize_pem()),
            ("accounts.pub", accounts.public_key_pem()),
            ("tokens.csv", tokens),
            ("audit-policy.yaml", audit::POLICY.to_owned()),
        ] {
            fs::write(files.join(name), contents)?;
        }
        Ok(Self { index, audit_log: files.join("audit.jsonl"), files, scratch, admin_token, manager_token })
    }

    pub fn write_kubeconfig(&self, user: &str, token: &str) -> Result<PathBuf> {
        let server = format!("https://127.0.0.1:{}", self.api_port());
        let authority = self.files.join("serving.crt");
        let config = json!({
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "e2e", "cluster": {"server": server, "certificate-authority": authority}}],
            "users": [{"name": user, "user": {"token": token}}],
            "contexts": [{"name": "e2e", "context": {"cluster": "e2e", "user": user}}],
            "current-context": "e2e",
        });
        let path = self.files.join(format!("{user}.kubeconfig"));
        fs::write(&path, config.to_string())?;
        Ok(path)
    }

    pub async fn etcd(&self) -> Result<Process> {
        let url = self.etcd_url();
        let mut command = Command::new("etcd");
        command.envs(GO_TUNING).arg("--data-dir").arg(self.scratch.join("etcd")).args([
            &format!("--listen-client-urls={url}"),
            &format!("--advertise-client-urls={url}"),
            &format!("--listen-peer-urls=http://127.0.0.1:{}", self.etcd_port() + 1),
            // A lone member still waits out one election.
            "--heartbeat-interval=20",
            "--election-timeout=100",
            "--logger=zap",
            "--log-level=error",
        ]);
        // etcd 3.4 asks for this on Arm.
        if cfg!(target_arch = "aarch64") {
            command.env("ETCD_UNSUPPORTED_ARCH", "arm64");
        }
        let etcd = Process::spawn(&self.name("etcd"), command)?;
        // kube-apiserver would back off for a second after finding the port closed.
        etcd.wait_until("listens", || async {
            Ok(TcpStream::connect(("127.0.0.1", self.etcd_port())).await?)
        })
        .await?;
        Ok(etcd)
    }

    pub fn api_server(&self, release: Release, extra: &[String]) -> Result<Process> {
        let mut command = Command::new(match release {
            Release::Usual => "kube-apiserver",
            Release::Oldest => "kube-apiserver-oldest",
        });
        command.envs(GO_TUNING).current_dir(&self.files).args([
            &format!("--etcd-servers={}", self.etcd_url()),
            &format!("--secure-port={}", self.api_port()),
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            "--endpoint-reconciler-type=none",
            "--service-cluster-ip-range=10.96.0.0/16",
            "--tls-cert-file=serving.crt",
            "--tls-private-key-file=serving.key",
            "--token-auth-file=tokens.csv",
            "--authorization-mode=RBAC",
            "--service-account-issuer=https://kubernetes.default.svc",
            "--service-account-key-file=accounts.pub",
            "--service-account-signing-key-file=accounts.key",
            // Without a controller manager no namespace has the default account that this plugin demands.
            "--disable-admission-plugins=ServiceAccount",
            "--audit-policy-file=audit-policy.yaml",
            "--audit-log-path=audit.jsonl",
            // In megabytes. A rotation would invalidate every mark.
            "--audit-log-maxsize=100000",
            "--enable-priority-and-fairness=false",
            "--profiling=false",
        ]);
        if release == Release::Usual {
            // With etcd 3.4 this polls in vain and floods the log.
            command.arg("--feature-gates=SizeBasedListCostEstimate=false");
        }
        command.args(extra);
        Process::spawn(&self.name("kube-apiserver"), command)
    }

    pub fn controller_manager(&self) -> Result<Process> {
        let kubeconfig = self.write_kubeconfig("controller-manager", &self.manager_token)?;
        let mut command = Command::new("kube-controller-manager");
        command.envs(GO_TUNING).current_dir(&self.files).arg("--kubeconfig").arg(kubeconfig).args([
            "--leader-elect=false",
            "--secure-port=0",
            "--root-ca-file=serving.crt",
            // With no kubelets these would evict and delete the pods that tests write.
            "--controllers=*,-node-lifecycle-controller,-pod-garbage-collector-controller",
            "--kube-api-qps=200",
            "--kube-api-burst=400",
        ]);
        // It creates this folder, by default under /usr.
        command.arg("--flex-volume-plugin-dir").arg(self.scratch.join("volume-plugins"));
        Process::spawn(&self.name("kube-controller-manager"), command)
    }

    fn name(&self, program: &str) -> String {
        format!("{program}-{}", self.index)
    }

    fn api_port(&self) -> u16 {
        6443 + self.index
    }

    fn etcd_port(&self) -> u16 {
        2379 + 2 * self.index
    }

    pub fn etcd_url(&self) -> String {
        format!("http://127.0.0.1:{}", self.etcd_port())
    }
}
