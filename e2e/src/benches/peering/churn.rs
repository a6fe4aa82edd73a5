//! Real packets at full speed, while the stand-in runs as fast as it can.

use std::{cell::Cell, time::Duration};

use anyhow::{Result, ensure};
use futures::{StreamExt, stream};
use tokio::time::{interval, timeout};

use crate::{
    rig::ovn::Probe::{self, Tcp, Udp},
    suites::peering::steps::{Change, Star, rules},
};

const ROUNDS: usize = 4;
const EVERY: Duration = Duration::from_millis(10);
/// Less than TCP waits before it tries again.
const PATIENCE: Duration = Duration::from_millis(900);

pub async fn run() -> Result<()> {
    let (first, second) = (rules("'8080'"), rules("'8081'"));
    // The spoke admits anything, which is where the router alone cannot tell a datagram from a reply.
    let star = Star::start(&first, "").await?;
    let (dns, shell) = (star.service.serve("10.0.0.2", 53)?, star.service.serve("10.0.0.2", 22)?);
    Probe::check(&[Udp(&star.one, &dns)], &[Tcp(&star.one, &shell), Udp(&star.one, &shell)]).await?;

    let (is_done, mut ticks) = (Cell::new(false), interval(EVERY));
    let attempts =
        stream::poll_fn(|context| ticks.poll_tick(context).map(|_| (!is_done.get()).then_some(())));
    let attempts = attempts.map(async |()| {
        let (allowed, tcp, _) = tokio::join!(
            timeout(PATIENCE, star.one.ask(dns.address, 16)),
            timeout(PATIENCE, star.one.connect(&shell)),
            timeout(PATIENCE, star.one.ask(shell.address, 16)),
        );
        (!matches!(allowed, Ok(Ok(()))), matches!(tcp, Ok(Ok(_))))
    });
    let changes = async {
        for _ in 0..ROUNDS {
            for (change, rules) in [
                (Change::SubnetComes, &first),
                (Change::PeerComes, &first),
                (Change::PeerGoes, &first),
                (Change::Rules, &second),
                (Change::SubnetGoes, &second),
                (Change::Rules, &first),
            ] {
                star.change(change, rules).await?;
                star.kube_ovn.settle().await?;
            }
        }
        is_done.set(true);
        anyhow::Ok(())
    };
    let (outcomes, ()) =
        tokio::try_join!(async { Ok(attempts.buffer_unordered(256).collect::<Vec<_>>().await) }, changes)?;
    let (lost, opened) =
        (outcomes.iter().filter(|it| it.0).count(), outcomes.iter().filter(|it| it.1).count());
    println!(
        "{} changes of peers, subnets and rules, under {} attempts of each kind",
        6 * ROUNDS,
        outcomes.len()
    );
    println!("  allowed datagrams without an answer  {lost:>5}  (target: none)");
    println!("  forbidden TCP connections opened     {opened:>5}  (target: none)");
    println!("  forbidden datagrams delivered        {:>5}", shell.datagrams());
    ensure!(lost + opened == 0, "a target was missed");
    Ok(())
}
