//! Reaching the API server through a proxy. Loopback never is, so the server gets an address and a name besides.

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use nix::mount::{MsFlags, mount};
use serde_json::{Value, json};
use tokio::process::Command;

pub use self::server::Proxy;
use self::server::{CREDENTIALS, Tunnel};
use crate::{
    rig::{Cluster, Operator, net, write_file},
    traffic::Authority,
};

mod server;

const ADDRESS: &str = Cluster::OTHER_NAMES[0];
const NAME: &str = Cluster::OTHER_NAMES[1];

/// Gives this job's own network that address and name.
pub async fn furnish_network() -> Result<()> {
    net::add_address(ADDRESS).await?;
    let hosts = write_file("hosts", format!("127.0.0.1 localhost\n{ADDRESS} {NAME}\n"))?;
    Ok(mount(Some(&hosts), "/etc/hosts", None::<&str>, MsFlags::MS_BIND, None::<&str>)?)
}

async fn start() -> Result<Cluster> {
    furnish_network().await?;
    Cluster::builder().api_server_arg("--bind-address=0.0.0.0").start().await
}

fn kubeconfig(cluster: &Cluster, host: &str, proxy_url: Option<&str>) -> Result<PathBuf> {
    let mut config: Value = serde_json::from_slice(&fs::read(cluster.kubeconfig())?)?;
    config["clusters"][0]["cluster"]["server"] = json!(format!("https://{host}:6443"));
    config["clusters"][0]["cluster"]["proxy-url"] = json!(proxy_url);
    write_file("proxied.kubeconfig", config.to_string())
}

/// Runs a program under variables such as `A=1;B=2`. An error is what it printed.
async fn run(mut command: Command, kubeconfig: &Path, variables: &str) -> Result<()> {
    command.env("KUBECONFIG", kubeconfig).envs(variables.split(';').filter_map(|pair| pair.split_once('=')));
    let output = command.output().await?;
    ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    Ok(())
}

fn check() -> Result<Command> {
    let mut command = Command::new(Operator::binary()?);
    command.args(["check", "--live"]);
    Ok(command)
}

fn ensure_all_led_to(tunnels: &[Tunnel], host: &str, is_authenticated: bool) -> Result<()> {
    let expected = Tunnel { to: format!("{host}:6443"), is_authenticated };
    ensure!(!tunnels.is_empty() && tunnels.iter().all(|tunnel| *tunnel == expected), "{tunnels:?}");
    Ok(())
}

pub async fn a_command_takes_the_route_that_kubectl_takes() -> Result<()> {
    let cluster = start().await?;
    // The server, the kubeconfig's proxy-url, the variables, and whether the proxy is used. # is the proxy.
    for (host, proxy_url, variables, is_proxied) in [
        (NAME, "", "HTTPS_PROXY=http://#", true),
        (NAME, "", "https_proxy=#", true),
        (NAME, "", "HTTPS_PROXY=;https_proxy=http://#/;NO_PROXY=", true),
        (NAME, "", "HTTPS_PROXY=http://#;https_proxy=http://127.0.0.1:1", true),
        (NAME, "", "HTTPS_PROXY=http://me:p%40ss@#", true),
        (NAME, "", "HTTPS_PROXY=socks5://me:p%40ss@#", true),
        (NAME, "", "HTTPS_PROXY=;HTTP_PROXY=http://#;ALL_PROXY=http://#", false),
        (NAME, "", "HTTPS_PROXY=#;NO_PROXY=*", false),
        (NAME, "", "HTTPS_PROXY=#;no_proxy=,<local>, CORP.test ,", false),
        (NAME, "", "HTTPS_PROXY=#;NO_PROXY=.corp.test:6443", false),
        (
            NAME,
            "",
            "HTTPS_PROXY=#;NO_PROXY=corp.test:443,orp.test,.api.corp.test,192.0.2.0/24;no_proxy=*",
            true,
        ),
        (NAME, "", "HTTPS_PROXY=not a URL;NO_PROXY=*.test", false),
        (ADDRESS, "", "HTTPS_PROXY=#;NO_PROXY=192.0.2.0/24", false),
        (ADDRESS, "", "HTTPS_PROXY=#;NO_PROXY=192.0.2.10:6443", false),
        (ADDRESS, "", "HTTPS_PROXY=#;NO_PROXY=192.0.2.1,192.0.2.10:443,10.0.0.0/8", true),
        ("127.0.0.1", "", "HTTPS_PROXY=#", false),
        ("127.0.0.1", "http://me:p%40ss@#", "HTTPS_PROXY=http://127.0.0.1:1;NO_PROXY=*", true),
    ] {
        let mut kubectl = Command::new("kubectl");
        kubectl.args(["get", "--raw", "/version"]);
        for (program, command) in [("kubectl", kubectl), ("marline", check()?)] {
            let proxy = Proxy::start(None).await?;
            let fill = |text: &str| text.replace('#', &proxy.address.to_string());
            let config = kubeconfig(&cluster, host, Some(&fill(proxy_url)))?;
            let outcome = run(command, &config, &fill(variables)).await.and_then(|()| {
                let tunnels = proxy.take_tunnels();
                if is_proxied {
                    return ensure_all_led_to(
                        &tunnels,
                        host,
                        [proxy_url, variables].concat().contains(CREDENTIALS),
                    );
                }
                ensure!(tunnels.is_empty(), "{tunnels:?}");
                Ok(())
            });
            outcome.with_context(|| format!("{program} to {host}, with {proxy_url:?} and {variables}"))?;
        }
    }
    Ok(())
}

pub async fn one_that_cannot_be_used_is_named_and_not_passed_by() -> Result<()> {
    let (cluster, at) = (start().await?, Proxy::start(None).await?.address);
    let config = kubeconfig(&cluster, NAME, None)?;
    let authority = Authority::new("proxies")?;
    let secure = Proxy::start(Some(authority.issue(&["127.0.0.1"])?.server()?)).await?;
    let (over_tls, ca) =
        (format!("HTTPS_PROXY=https://{}", secure.address), write_file("ca.pem", authority.pem())?);
    run(check()?, &config, &format!("{over_tls};SSL_CERT_FILE={}", ca.display())).await?;
    ensure_all_led_to(&secure.take_tunnels(), NAME, false)?;

    for (variables, words) in [
        (format!("HTTPS_PROXY=http://me:hunter2@{at}"), "authorization required"),
        ("HTTPS_PROXY=http://me:hunter2@127.0.0.1:1".into(), "the proxy http://127.0.0.1:1"),
        (format!("HTTPS_PROXY=ftp://me:hunter2@{at}"), "write http://HOST:PORT"),
        (over_tls, "certificate"),
    ] {
        let said =
            run(check()?, &config, &variables).await.err().context("it went round the proxy")?.to_string();
        let is_clear = said.lines().count() == 1 && said.contains("HTTPS_PROXY") && said.contains(words);
        ensure!(is_clear && !said.contains("hunter2"), "{variables}: {said}");
    }
    Ok(())
}

pub async fn an_operator_in_a_pod_follows_the_variables() -> Result<()> {
    let cluster = start().await?;
    let config: Value = serde_json::from_slice(&fs::read(cluster.operator_kubeconfig().await?)?)?;
    let text = |pointer| config.pointer(pointer).and_then(Value::as_str).context(pointer);
    // /run is this job's own.
    let account = PathBuf::from("/run/secrets/kubernetes.io/serviceaccount");
    fs::create_dir_all(&account)?;
    fs::write(account.join("token"), text("/users/0/user/token")?)?;
    fs::write(account.join("namespace"), "marline-system")?;
    fs::copy(text("/clusters/0/cluster/certificate-authority")?, account.join("ca.crt"))?;

    for (name, exceptions) in [("proxied", ".svc,.cluster.local"), ("direct", ".svc,192.0.2.0/24")] {
        let proxy = Proxy::start(None).await?;
        let operator = Operator::builder(&cluster)
            .env("KUBECONFIG", "")
            .env("HOME", "/run/nobody")
            .env("KUBERNETES_SERVICE_HOST", ADDRESS)
            .env("KUBERNETES_SERVICE_PORT", "6443")
            .env("HTTPS_PROXY", format!("http://{CREDENTIALS}@{}", proxy.address))
            .env("NO_PROXY", exceptions);
        let operator = operator.start().await?;
        super::telemetry::works(&cluster, &operator, name).await?;
        ensure!(operator.stop().await?.success() && !operator.log()?.contains(CREDENTIALS));
        let tunnels = proxy.take_tunnels();
        if name == "proxied" {
            ensure_all_led_to(&tunnels, ADDRESS, true)?;
        } else {
            ensure!(tunnels.is_empty(), "{tunnels:?}");
        }
    }
    Ok(())
}
