//! Real OVN and Open vSwitch on one chassis, on the userspace datapath, so that no kernel module is needed.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result, ensure};
use sha2::{Digest, Sha256};
use tokio::net::UnixStream;

use super::{Process, process::output};
use crate::tools;

mod guest;
mod namespace;
pub(super) mod northbound;
mod probes;
mod trace;
mod traffic;

pub use guest::Guest;
pub use probes::{Probe, Server, echo};
pub use trace::{Service, Trace};
pub use traffic::Ping;

const FOLDER: &str = "/run/ovn";

/// The databases and daemons. There is one to a job, and it ends when dropped.
pub struct Ovn {
    daemons: Vec<Process>,
}

impl Ovn {
    /// Starts everything and waits until the chassis has registered.
    pub async fn start() -> Result<Self> {
        fs::create_dir(FOLDER).context("making OVN's folder; a job can start OVN only once")?;
        let databases = tokio::try_join!(
            database("ovnnb_db", "ovn/ovn-nb.ovsschema"),
            database("ovnsb_db", "ovn/ovn-sb.ovsschema"),
            database("db", "openvswitch/vswitch.ovsschema"),
        )?;
        let mut daemons = Vec::from(<[Process; 3]>::from(databases));
        run("ovn-nbctl", &["init"]).await?;
        run("ovn-sbctl", &["init"]).await?;
        let chassis = format!(
            "--no-wait init -- set Open_vSwitch . external_ids:system-id=chassis \
             external_ids:ovn-remote=unix:{FOLDER}/ovnsb_db.sock external_ids:ovn-encap-type=geneve \
             external_ids:ovn-encap-ip=127.0.0.1 external_ids:ovn-bridge-datapath-type=netdev \
             -- add-br br-int -- set Bridge br-int datapath_type=netdev fail_mode=secure"
        );
        run("ovs-vsctl", &chassis.split(' ').collect::<Vec<_>>()).await?;

        let switch = daemon("ovs-vswitchd", &["--disable-system", "--pidfile"])?;
        let management = Path::new(FOLDER).join("br-int.mgmt");
        switch.wait_until("opens br-int", || async { Ok(UnixStream::connect(&management).await?) }).await?;
        daemons.extend([switch, daemon("ovn-northd", &[])?]);
        let controller = daemon("ovn-controller", &[])?;
        let registered = || run("ovn-sbctl", &["get", "Chassis_Private", "chassis", "name"]);
        controller.wait_until("registers its chassis", registered).await?;
        daemons.push(controller);

        let ovn = Self { daemons };
        ovn.sync().await?;
        Ok(ovn)
    }

    /// Waits until packets are treated as the northbound database now says.
    pub async fn sync(&self) -> Result<()> {
        self.daemons.iter().try_for_each(Process::ensure_running)?;
        sync().await
    }

    /// Runs `ovn-nbctl` and returns what it printed.
    pub async fn nbctl(&self, args: &[&str]) -> Result<String> {
        run("ovn-nbctl", args).await
    }

    /// Fails if OVN is ignoring an ACL or a policy whose match does not parse, which only its logs reveal.
    pub fn ensure_matches_parse(&self) -> Result<()> {
        for daemon in &self.daemons {
            let log = daemon.log()?;
            let complaints: Vec<_> = log.lines().filter(|line| line.contains("error parsing")).collect();
            ensure!(complaints.is_empty(), "OVN ignores a rule:\n{}", complaints.join("\n"));
        }
        Ok(())
    }
}

impl Drop for Ovn {
    /// The databases go last, or every other log would end with complaints about losing them.
    fn drop(&mut self) {
        self.daemons.reverse();
    }
}

pub(super) async fn sync() -> Result<()> {
    run("ovn-nbctl", &["--timeout=60", "--wait=hv", "sync"]).await?;
    // The datapath's cached flows outlive the rules they came from until they are revalidated.
    run("ovs-appctl", &["--timeout=60", "revalidator/purge"]).await.map(drop)
}

/// A locally administered MAC that follows from a port's name.
pub(super) fn mac(port: &str) -> String {
    let hash = Sha256::digest(port);
    format!("02:{:02x}:{:02x}:{:02x}:{:02x}:{:02x}", hash[0], hash[1], hash[2], hash[3], hash[4])
}

/// With these folders set, the programs find each other's sockets and read nothing of the machine's own.
fn command(program: &str) -> Command {
    let mut command = Command::new(program);
    for kind in ["RUNDIR", "DBDIR", "LOGDIR", "SYSCONFDIR"] {
        command.env(format!("OVS_{kind}"), FOLDER).env(format!("OVN_{kind}"), FOLDER);
    }
    command.current_dir(FOLDER);
    command
}

async fn run(program: &str, args: &[&str]) -> Result<String> {
    output(tokio::process::Command::from(command(program)).args(args)).await
}

fn daemon(program: &str, args: &[&str]) -> Result<Process> {
    let mut command = command(program);
    command.args(["-vsyslog:off", "-vconsole:info"]).args(args);
    Process::spawn(program, command)
}

async fn database(name: &str, schema: &str) -> Result<Process> {
    let (file, socket) = (format!("{FOLDER}/{name}.db"), format!("{FOLDER}/{name}.sock"));
    run("ovsdb-tool", &["create", &file, &find_schema(schema)?.to_string_lossy()]).await?;
    let mut command = command("ovsdb-server");
    command.args(["-vsyslog:off", "-vconsole:warn", &format!("--remote=punix:{socket}"), &file]);
    let server = Process::spawn(&format!("ovsdb-server-{name}"), command)?;
    server.wait_until("listens", || async { Ok(UnixStream::connect(&socket).await?) }).await?;
    Ok(server)
}

fn find_schema(name: &str) -> Result<PathBuf> {
    let shares = [tools::folder().join("ovn/usr/share"), "/usr/local/share".into(), "/usr/share".into()];
    let found = shares.iter().map(|share| share.join(name)).find(|path| path.is_file());
    found.with_context(|| format!("{name} is in none of {shares:?}"))
}
