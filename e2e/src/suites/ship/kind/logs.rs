//! The whole log of every pod that the operator has run in.

use std::collections::{BTreeMap, btree_map::Entry};

use anyhow::{Result, ensure};

use super::SYSTEM;
use crate::rig::{Process, eventually, kind::Kind};

/// The names of the pods of `marline` or `envoy`, those that are ending included.
pub async fn pods(kind: &Kind, name: &str) -> Result<Vec<String>> {
    let listed =
        kind.kubectl(&format!("get pods -n {SYSTEM} -l app.kubernetes.io/name={name} -o name")).await?;
    Ok(listed.lines().map(|line| line.trim_start_matches("pod/").to_owned()).collect())
}

#[derive(Default)]
pub struct Logs(BTreeMap<String, Process>);

impl Logs {
    /// Follows the pods that are new. A log goes with its pod, so call this after each rollout.
    pub async fn follow(&mut self, kind: &Kind) -> Result<()> {
        for pod in pods(kind, "marline").await? {
            if let Entry::Vacant(slot) = self.0.entry(pod.clone()) {
                let mut command = kind.command("kubectl")?;
                command.args(["logs", "--follow", "-n", SYSTEM, &pod]);
                let follower = Process::spawn(&pod, command.into_std())?;
                eventually("the log has its first line", || async {
                    ensure!(follower.log()?.contains(r#""message":"starting""#));
                    Ok(())
                })
                .await?;
                slot.insert(follower);
            }
        }
        Ok(())
    }

    pub fn ensure_no_denial(&self) -> Result<()> {
        for (pod, follower) in &self.0 {
            let log = follower.log()?;
            let denial = log.lines().find(|line| line.to_lowercase().contains("forbidden"));
            ensure!(denial.is_none(), "RBAC denied {pod}: {denial:?}");
        }
        println!("  no denial in the logs of {} pods", self.0.len());
        Ok(())
    }
}
