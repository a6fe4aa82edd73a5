use anyhow::{Result, bail, ensure};

use crate::rig::{Cluster, Operator};

pub async fn replicas_start_stop_and_restart() -> Result<()> {
    let cluster = Cluster::start().await?;
    let replica = || Operator::builder(&cluster).args(["--controllers=peering"]);
    let mut first = replica().start().await?;
    let second = replica().start().await?;
    ensure!(first.http_address().port() == 8080 && second.http_address().port() == 8081);

    let pid = first.process().pid();
    first.restart().await?;
    ensure!(first.process().pid() != pid);
    second.kill();
    ensure!(second.get("/healthz").await.is_err(), "a killed replica answered");
    drop(second);

    let Err(error) = replica().args(["--no-such-flag"]).start().await else {
        bail!("a replica with a bad flag became ready")
    };
    ensure!(error.to_string().contains("--no-such-flag"), "the error lacks the log: {error}");
    Ok(())
}
