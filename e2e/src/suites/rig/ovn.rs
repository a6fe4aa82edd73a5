use anyhow::{Result, ensure};
use serde_json::{Value, json};

use crate::rig::{Cluster, KubeOvn, Ovn, Ping, Trace, Upstream, repo};

const HUB: &str = "vpc-1aa801";
const SPOKE: &str = "vpc-ab2587";
const HUB_FIREWALL: &str = "subnet-1e9eabe5";
const HUB_INTERNAL: &str = "subnet-d428ec92";
const SPOKE_APPS: &str = "subnet-10b34ed7";

async fn cluster() -> Result<Cluster> {
    let cluster = Cluster::builder().without_crds().upstream(Upstream::KubeOvn).start().await?;
    cluster.apply_path(&repo("e2e/fixtures/cozystack-vpcs.yaml")).await?;
    Ok(cluster)
}

/// Sets these fields, and drops those of the previous call for the same object.
async fn set(cluster: &Cluster, kind: &str, name: &str, spec: Value) -> Result<()> {
    let object =
        json!({"apiVersion": "kubeovn.io/v1", "kind": kind, "metadata": {"name": name}, "spec": spec});
    cluster.apply_as("by-hand", &object.to_string()).await
}

fn link(remote: &str, address: &str, cidr: &str, next_hop: &str) -> Value {
    json!({
        "vpcPeerings": [{"remoteVpc": remote, "localConnectIP": address}],
        "staticRoutes": [{"policy": "policyDst", "cidr": cidr, "nextHopIP": next_hop}],
    })
}

pub async fn a_peering_carries_only_what_is_allowed() -> Result<()> {
    let (cluster, ovn) = tokio::try_join!(cluster(), Ovn::start())?;
    let kube_ovn = KubeOvn::start(&cluster, &ovn).await?;
    let hub = ovn.guest("hub", HUB_FIREWALL, &["10.0.0.2/27"]).await?;
    let spoke = ovn.guest("spoke", SPOKE_APPS, &["10.1.0.2/27"]).await?;
    ensure!(spoke.ping("10.0.0.2").await? == Ping::NoRoute);
    hub.add_route("10.1.0.0/27", Some("10.0.0.1")).await?;
    spoke.add_route("10.0.0.0/27", Some("10.1.0.1")).await?;
    let trace = || ovn.trace(&spoke, "10.1.0.2", "10.0.0.2");

    set(&cluster, "Vpc", HUB, link(SPOKE, "169.254.132.233/30", "10.1.0.0/27", "169.254.132.234")).await?;
    set(&cluster, "Vpc", SPOKE, link(HUB, "169.254.132.234/30", "10.0.0.0/27", "169.254.132.233")).await?;
    kube_ovn.settle().await?;
    ensure!(trace().await? == Trace::Dropped && spoke.ping("10.0.0.2").await? == Ping::Lost);
    spoke.is_blocked_from(&hub, "10.0.0.2").await?;
    let from_join = ovn.trace(&spoke, "100.64.0.9", "10.0.0.2").await?;
    ensure!(from_join == Trace::Delivered("hub".into()), "the join rule is missing");

    // A private subnet filters what leaves it too, so one side's entry is not enough.
    set(&cluster, "Subnet", SPOKE_APPS, json!({"allowSubnets": ["10.0.0.0/27"]})).await?;
    kube_ovn.withhold_acls(Some(HUB_FIREWALL)).await?;
    ensure!(spoke.delivers(None, &hub, "10.0.0.2").await?, "something other than the ACLs blocks the way");
    kube_ovn.withhold_acls(None).await?;
    spoke.is_blocked_from(&hub, "10.0.0.2").await?;

    set(&cluster, "Subnet", HUB_FIREWALL, json!({"allowSubnets": ["10.1.0.0/27"]})).await?;
    kube_ovn.settle().await?;
    ensure!(trace().await? == Trace::Delivered("hub".into()));
    spoke.reaches(&hub, "10.0.0.2").await?;
    hub.reaches(&spoke, "10.1.0.2").await?;

    // Its finalizer keeps a Vpc for as long as it has Subnets.
    cluster.kubectl(&["delete", "vpc", HUB, "--wait=false"]).await?;
    kube_ovn.settle().await?;
    ensure!(trace().await? == Trace::Delivered("hub".into()));
    cluster.kubectl(&["delete", "subnet", HUB_FIREWALL, HUB_INTERNAL]).await?;
    cluster.kubectl(&["wait", "--for=delete", "vpc", HUB]).await?;
    kube_ovn.ensure_no_refusals().await?;
    ensure!(trace().await? == Trace::Dropped);
    spoke.is_blocked_from(&hub, "10.0.0.2").await?;
    ovn.ensure_matches_parse()
}

const DUAL_STACK: &str = "
apiVersion: kubeovn.io/v1
kind: Vpc
metadata: {name: dual}
spec:
  staticRoutes:
    - {cidr: 0.0.0.0/0, nextHopIP: 10.9.0.10}
    - {cidr: '::/0', nextHopIP: 'fd09::10'}
---
apiVersion: kubeovn.io/v1
kind: Subnet
metadata: {name: edge}
spec: {vpc: dual, cidrBlock: '10.9.0.0/24,fd09::/64', protocol: Dual}
---
apiVersion: kubeovn.io/v1
kind: Subnet
metadata: {name: apps}
spec:
  vpc: dual
  cidrBlock: 10.9.1.0/24,fd09:1::/64
  protocol: Dual
  private: true
  acls: [{direction: to-lport, priority: 1002, match: ip4.src == 10.9.1.0/24, action: allow-related}]
";

pub async fn a_firewall_forwards_both_families() -> Result<()> {
    let (cluster, ovn) = tokio::try_join!(cluster(), Ovn::start())?;
    cluster.apply(DUAL_STACK).await?;
    let kube_ovn = KubeOvn::start(&cluster, &ovn).await?;
    let app = ovn.guest("app", "apps", &["10.9.1.2/24", "fd09:1::2/64"]).await?;
    let mut firewall = ovn.guest("firewall", "edge", &["10.9.0.2/24", "fd09::10/64"]).await?;
    let neighbour = ovn.guest("neighbour", "edge", &["10.9.0.3/24"]).await?;
    let wire = [("203.0.113.1/24", "203.0.113.9/24"), ("2001:db8::1/64", "2001:db8::9/64")];
    let outside = firewall.outside_host("outside", &wire).await?;
    for (guest, gateways) in [(&app, ["10.9.1.1", "fd09:1::1"]), (&firewall, ["10.9.0.1", "fd09::1"])] {
        for gateway in gateways {
            guest.add_route("default", Some(gateway)).await?;
        }
    }
    ensure!(ovn.trace(&firewall, "10.9.0.2", "10.9.0.3").await? == Trace::Delivered(neighbour.name().into()));

    let trace = || ovn.trace(&app, "10.9.1.2", "203.0.113.9");
    ensure!(trace().await? == Trace::Dropped, "nobody holds the next hop yet");
    firewall.add_address("10.9.0.10/24").await?;
    ensure!(trace().await? == Trace::Delivered("firewall".into()));
    app.is_blocked_from(&outside, "203.0.113.9").await?;
    firewall.enable_forwarding()?;
    app.reaches(&outside, "203.0.113.9").await?;
    outside.is_blocked_from(&app, "10.9.1.2").await?;

    outside.is_blocked_from(&app, "fd09:1::2").await?;
    set(&cluster, "Subnet", "apps", json!({"allowSubnets": ["2001:db8::/64"]})).await?;
    app.reaches(&outside, "2001:db8::9").await?;
    let policy = json!({"priority": 31100, "match": "ip6.dst == 2001:db8::9", "action": "drop"});
    set(&cluster, "Vpc", "dual", json!({"policyRoutes": [policy]})).await?;
    kube_ovn.ensure_no_refusals().await?;
    ensure!(app.ping_from("fd09:1::2", "2001:db8::9").await? == Ping::Lost);

    firewall.remove_address("10.9.0.10/24").await?;
    ensure!(trace().await? == Trace::Dropped);
    ovn.ensure_matches_parse()?;
    ovn.nbctl(&["--wait=hv", "acl-add", "edge", "to-lport", "5", "ip4.src = nonsense", "drop"]).await?;
    ensure!(ovn.ensure_matches_parse().is_err(), "a rule that OVN ignores went unnoticed");
    Ok(())
}

pub async fn a_bad_value_holds_back_its_whole_object() -> Result<()> {
    let cluster = cluster().await?;
    let kube_ovn = KubeOvn::status_only(&cluster).await?;
    let gateway = cluster.kubectl(&["get", "subnet", SPOKE_APPS, "-o=jsonpath={.spec.gateway}"]).await?;
    ensure!(gateway == "10.1.0.1", "the gateway is {gateway:?}");
    let peers = || cluster.kubectl(&["get", "vpc", HUB, "-o=jsonpath={.status.vpcPeerings[*]}"]);

    kube_ovn.pause().await;
    set(&cluster, "Vpc", HUB, link(SPOKE, "169.254.1.1/30", "10.1.0.0/27", "169.254.1.2")).await?;
    ensure!(peers().await?.is_empty(), "a paused stand-in wrote a status");
    kube_ovn.resume().await?;
    ensure!(peers().await? == SPOKE);
    kube_ovn.ensure_no_refusals().await?;

    set(&cluster, "Vpc", HUB, json!({"staticRoutes": [{"cidr": "junk", "nextHopIP": "10.0.0.2"}]})).await?;
    kube_ovn.settle().await?;
    let refusals = kube_ovn.refusals().await;
    ensure!(refusals == [format!("Vpc {HUB}: bad route cidr \"junk\"")], "the refusals are {refusals:?}");
    ensure!(peers().await? == SPOKE, "the peering was removed despite the bad route");

    set(&cluster, "Vpc", HUB, json!({})).await?;
    kube_ovn.settle().await?;
    ensure!(peers().await?.is_empty());
    Ok(())
}
