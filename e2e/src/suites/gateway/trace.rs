//! `marline trace URL` against Envoy, on routes and requests that `MARLINE_SEED` decides.

use std::{collections::BTreeSet, fmt::Write, time::Duration};

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use tokio::{process::Command, time::sleep};

use super::{
    random::{self, LISTENERS, Request},
    world::{SERVED, World, http, same, to},
};
use crate::{
    rig::{Operator, eventually, gateway},
    suites::faults::dice::{Dice, seed},
};

const ROUTES: usize = 12;
const ROUNDS: usize = 4;
const REQUESTS: usize = 40;

fn dice() -> Result<Dice> {
    let seed = seed()?;
    println!("seed {seed}");
    Ok(Dice(seed))
}

pub async fn agrees_with_envoy() -> Result<()> {
    let mut dice = dice()?;
    let mut world = World::with_gateway_api().await?;
    world.tenant("shop", &[]).await?;
    world.backend("shop", "other").await?;
    let listeners =
        LISTENERS.map(|(name, hostname)| format!("name: {name}, protocol: HTTP, port: 80, {hostname}"));
    world.gateway("shop/site", "own", &listeners).await?;
    let _envoy = world.enter("shop", "site").await?;

    // Three ages, in no order of name. Later rounds edit the routes, which keeps them.
    let mut names: Vec<_> = (0..ROUTES).map(|number| format!("route-{number}")).collect();
    dice.shuffle(&mut names);
    let mut outcomes = BTreeSet::new();
    for round in 0..ROUNDS {
        for (number, name) in names.iter().enumerate() {
            if round == 0 && number > 0 && number % (ROUTES / 3) == 0 {
                sleep(Duration::from_secs(1)).await;
            }
            world.put(&format!("HTTPRoute shop/{name}"), &random::route(&mut dice, name)).await?;
        }
        all_are_settled(&world, &names).await?;
        for _ in 0..REQUESTS {
            let request = Request::new(&mut dice);
            let (served, traced) = tokio::try_join!(send(&world, &request), trace(&world, &request))?;
            same(&traced, &served).with_context(|| format!("{request:?}, in round {round}"))?;
            outcomes.insert(served);
        }
    }
    println!("{} different answers", outcomes.len());
    ensure!(outcomes.len() >= 15, "the requests hardly tell the rules apart: {outcomes:?}");
    Ok(())
}

/// One that Envoy refused would freeze the route table for every tenant on the port.
pub async fn envoy_compiles_every_expression_that_is_let_through() -> Result<()> {
    let mut dice = dice()?;
    let mut world = World::with_gateway_api().await?;
    world.tenant("shop", &[]).await?;
    world.gateway("shop/site", "own", &[http("web", "odd.example")]).await?;
    let envoy = world.enter("shop", "site").await?;
    for number in 0..12 {
        let route = format!("HTTPRoute shop/expressions-{number}");
        world.put(&route, &random::expressions(&mut dice)).await?;
        let found = gateway::conditions(&world.is(&route, SERVED).await?);
        ensure!(!found.iter().any(|it| it.starts_with("PartiallyInvalid")), "a rule was not sent: {found:?}");
    }
    let rejections = envoy.admin("/stats?filter=update_rejected").await?;
    ensure!(!rejections.is_empty() && rejections.lines().all(|it| it.ends_with(": 0")), "{rejections}");
    Ok(())
}

/// A route that is refused for its hostnames has no word from Envoy, so one more comes and goes after them all.
async fn all_are_settled(world: &World, names: &[String]) -> Result<()> {
    for name in names {
        eventually(&format!("{name} is settled"), || async {
            let route = world.read(&format!("HTTPRoute shop/{name}")).await?;
            gateway::has(&route, &["Accepted=False NoMatchingListenerHostname"])
                .or_else(|_| gateway::has(&route, &["Programmed=True"]))
        })
        .await?;
    }
    world.route("shop/last", "name: site", "last.example", &[to("shop")]).await?;
    let is_served = async |expected: bool| {
        eventually("Envoy has caught up", || async {
            let reply = world.get("last.example", "/").await?;
            same(&(reply.status == 200 && reply.header("x-rule").is_empty()), &expected)
        })
        .await
    };
    is_served(true).await?;
    world.remove("HTTPRoute shop/last").await?;
    is_served(false).await
}

/// The status, and for a 200 the route, the rule and the backend.
async fn send(world: &World, Request { method, host, target, headers }: &Request) -> Result<String> {
    let mut text =
        format!("{method} {target} HTTP/1.1\r\nHost: {host}\r\nConnection: close\r\nContent-Length: 0\r\n");
    headers.iter().try_for_each(|header| write!(text, "{header}\r\n"))?;
    let answer = world.tcp(80).await?.exchange(&format!("{text}\r\n")).await?;
    let (head, body) = answer.split_once("\r\n\r\n").context("there is no answer")?;
    let status = head.split(' ').nth(1).context("there is no status")?;
    let rule = head.lines().find_map(|line| line.strip_prefix("x-rule: ")).unwrap_or_default();
    Ok(if status == "200" { format!("200 {rule} {body}") } else { status.into() })
}

/// The same, by the command. Only in a cluster do routes differ in age.
async fn trace(world: &World, Request { method, host, target, headers }: &Request) -> Result<String> {
    let mut command = Command::new(Operator::binary()?);
    command.args(["trace", &format!("http://{host}{target}"), "--live", "--output=json", "-X", method]);
    command.env("KUBECONFIG", world.cluster.kubeconfig());
    let output = command.args(headers.iter().flat_map(|it| ["-H", it])).output().await?;
    let report: Value = serde_json::from_slice(&output.stdout)
        .with_context(|| String::from_utf8_lossy(&output.stderr).into_owned())?;
    let [answer] = gateway::items(&report["answers"]) else {
        anyhow::bail!("there is not one answer in {report}")
    };
    if !answer["status"].is_null() {
        return Ok(answer["status"].to_string());
    }
    let [route, backend] =
        [&answer["route"], &answer["backends"][0]].map(|it| it["name"].as_str().unwrap_or_default());
    Ok(format!("200 {route}/{} {backend}", answer["rule"]))
}
