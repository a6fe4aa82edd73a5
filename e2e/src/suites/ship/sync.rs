//! From a commit to the cluster, through real Argo CD with self-heal on.

use std::{fs, time::Duration};

use anyhow::{Context, Result, ensure};
use k8s_openapi::api::admissionregistration::v1::MutatingWebhookConfiguration;
use marline_api::{foreign::kube_ovn::Vpc, peering::VpcPeering};

use crate::{
    demo,
    rig::{
        Cluster, KubeOvn, Operator, Upstream,
        argocd::{self, Application, ArgoCd, Repository},
        audit::Mark,
        eventually, eventually_within, files_in, repo,
        status::condition,
        stays, wait_reason,
    },
};

/// Long enough for several rounds of self-heal.
const REST: Duration = Duration::from_secs(10);
const TENANT: &str = "tenant-acme";

struct Scene {
    cluster: Cluster,
    operator: Operator,
    git: Repository,
    _others: (ArgoCd, KubeOvn),
}

impl Scene {
    /// Git holds the two sample VPCs.
    async fn start() -> Result<Self> {
        let cluster = Cluster::builder().upstream(Upstream::KubeOvn).upstream(Upstream::Cilium);
        // Argo CD prunes in the foreground, which the garbage collector has to finish.
        let cluster = cluster.controller_manager().start().await?;
        let operator = Operator::builder(&cluster).args(["--write-endpoint-slices"]).start().await?;
        cluster.install_webhooks(&operator).await?;
        let others = (ArgoCd::start(&cluster).await?, KubeOvn::status_only(&cluster).await?);
        let git = Repository::init().await?;
        git.copy("config/samples/vpcs.yaml", "network/vpcs.yaml").await?;
        Ok(Self { cluster, operator, git, _others: others })
    }

    async fn application(&self) -> Result<Application<'_>> {
        Application::apply(&self.cluster, "resources.yaml", &self.git).await
    }

    async fn ensure_links(&self, count: usize) -> Result<()> {
        for name in ["hub", "spoke01"] {
            let spec = self.cluster.all::<Vpc>().get(name).await?.spec;
            let found = (spec.vpc_peerings.len(), spec.static_routes.len());
            ensure!(found == (count, count), "{name} has {found:?} links and routes");
        }
        Ok(())
    }
}

/// What marline and Argo CD have written, apart from dry runs and their own bookkeeping.
async fn writes_since(cluster: &Cluster, mark: Mark) -> Result<Vec<String>> {
    let mut entries = cluster.audit_since(mark).await?;
    entries.retain(|entry| {
        let (resource, is_status) = (entry.object.resource.as_str(), entry.object.subresource == "status");
        // A cache policy's figures follow the number of ConfigMaps, with a delay.
        let routine = ["leases", "applications"].contains(&resource)
            || (resource == "cachetrackingpolicies" && is_status);
        let theirs = entry.by_operator() || entry.user.username == argocd::USER;
        theirs && entry.is_write() && !routine && !entry.uri.contains("dryRun") && resource != "events"
    });
    Ok(entries.iter().map(ToString::to_string).collect())
}

async fn stays_at_rest(cluster: &Cluster, application: &Application<'_>, health: &str) -> Result<()> {
    let mark = cluster.audit_mark().await?;
    stays("nothing differs, and nobody writes", REST, || async {
        application.refresh().await?;
        application.is_synced(health).await?;
        let writes = writes_since(cluster, mark).await?;
        ensure!(writes.is_empty(), "{writes:?}");
        Ok(())
    })
    .await?;
    let syncs = application.status().await?["history"].as_array().map(Vec::len);
    ensure!(syncs == Some(1), "one commit took {syncs:?} syncs");
    Ok(())
}

pub async fn the_samples_sync_and_stay_at_rest() -> Result<()> {
    let scene = Scene::start().await?;
    let Scene { cluster, operator, git, .. } = &scene;
    for file in files_in(&repo("config/samples"), "yaml")? {
        let name = file.file_name().unwrap_or_default().display();
        git.copy(&format!("config/samples/{name}"), &format!("network/{name}")).await?;
    }
    git.commit("Add the samples").await?;
    let start = cluster.audit_mark().await?;
    let application = scene.application().await?;
    // No Envoy runs yet.
    application.syncs_to("Progressing").await?;

    let _storefront = demo::listeners::start(cluster, operator).await?;
    let address = r#"-p={"status":{"loadBalancer":{"ingress":[{"ip":"198.51.100.7"}]}}}"#;
    cluster
        .kubectl(&["patch", "-n=marline-system", "service/envoy", "--subresource=status", address])
        .await?;
    application.syncs_to("Healthy").await?;
    scene.ensure_links(1).await?;
    eventually("the set and the fleet have the address", || async {
        ensure!(cluster.kubectl(&["get", "mls,efleet", "-A"]).await?.matches("198.51.100.7").count() == 2);
        Ok(())
    })
    .await?;

    // marline has changed each of these, which Git also holds.
    let writes = writes_since(cluster, start).await?;
    for target in
        ["vpcs hub", "subnets hub-services", "services marline-system/envoy", "secrets billing/session-key"]
    {
        let count = writes.iter().filter(|write| write.contains(target)).count();
        ensure!(count >= 2, "{target} was not written by both Argo CD and marline: {writes:?}");
    }
    stays_at_rest(cluster, &application, "Healthy").await
}

const OVERLAP: &str = "
apiVersion: kubeovn.io/v1
kind: Subnet
metadata: {name: spoke01-clash}
spec: {vpc: spoke01, cidrBlock: 10.0.0.0/28, provider: spoke01-clash.tenant-acme.ovn, private: true}
";

pub async fn a_peering_follows_its_commits() -> Result<()> {
    let scene = Scene::start().await?;
    let (git, peerings) = (&scene.git, scene.cluster.namespaced::<VpcPeering>(TENANT));
    let both = fs::read_to_string(repo("config/samples/vpcpeering.yaml"))?;
    let (hub, spoke) = both.split_once("---").context("the sample has one side only")?;

    git.write("network/hub.yaml", hub)?;
    git.commit("Offer the hub").await?;
    let application = scene.application().await?;
    application.syncs_to("Progressing").await?;
    wait_reason(&peerings, "hub", "AwaitingRemoteDeclaration").await?;
    application.syncs_to("Progressing").await?;
    scene.ensure_links(0).await?;

    git.write("network/spoke.yaml", spoke)?;
    git.commit("Peer the spoke").await?;
    application.syncs_to("Healthy").await?;
    scene.ensure_links(1).await?;

    git.revert().await?;
    application.syncs_to("Progressing").await?;
    eventually("the revert removes the link", || scene.ensure_links(0)).await?;
    git.revert().await?;
    application.syncs_to("Healthy").await?;

    git.write("network/clash.yaml", OVERLAP)?;
    git.commit("Add a subnet that overlaps the hub's").await?;
    application.syncs_to("Degraded").await?;
    let shown = application.status().await?["resources"].to_string();
    ensure!(shown.contains("CIDROverlap: ") && shown.contains("10.0.0.0/28"), "Argo CD shows {shown}");
    git.revert().await?;
    application.syncs_to("Healthy").await?;
    scene.ensure_links(1).await
}

pub async fn a_list_in_git_is_reported_and_not_fought_over() -> Result<()> {
    let scene = Scene::start().await?;
    let Scene { cluster, git, .. } = &scene;
    git.copy("config/samples/vpcpeering.yaml", "network/vpcpeering.yaml").await?;
    git.commit("Peer").await?;
    let application = scene.application().await?;
    application.syncs_to("Healthy").await?;

    let route = "spec:\n  staticRoutes: [{cidr: 192.0.2.0/24, nextHopIP: 10.0.0.9, policy: policyDst}]\n";
    let vpcs = fs::read_to_string(repo("config/samples/vpcs.yaml"))?;
    git.write("network/vpcs.yaml", &vpcs.replacen("spec:\n", route, 1))?;
    git.commit("Set the hub's routes by hand").await?;
    let start = cluster.audit_mark().await?;
    application.refresh().await?;
    let peerings = cluster.namespaced::<VpcPeering>(TENANT);
    let contested = eventually_within("marline reports the fight", Duration::from_mins(2), || async {
        let stalled = condition(&peerings.get("hub").await?, "Stalled")?;
        ensure!(stalled.reason == "FieldContested", "{stalled:?}");
        Ok(stalled.message)
    })
    .await?;
    ensure!(contested.contains("argocd-controller") && contested.contains("staticRoutes"), contested);

    application.syncs_to("Degraded").await?;
    // Three repairs, the write that was undone first, and on a slow machine the first retry.
    stays("marline has backed off", REST, || async {
        let mut writes = cluster.operator_writes_since(start).await?;
        writes.retain(|write| write.object.resource == "vpcs" && write.object.name == "hub");
        writes.retain(|write| write.response.code == 200);
        ensure!(writes.len() <= 5, "marline wrote the hub's Vpc {} times", writes.len());
        Ok(())
    })
    .await?;

    git.revert().await?;
    application.refresh().await?;
    let healthy = || application.is_synced("Healthy");
    eventually_within("marline tries again", Duration::from_mins(2), healthy).await?;
    scene.ensure_links(1).await
}

pub async fn the_operator_installs_from_git() -> Result<()> {
    let cluster = Cluster::builder().without_crds().controller_manager().start().await?;
    let _argocd = ArgoCd::start(&cluster).await?;
    let git = Repository::init().await?;
    let (application, _operator) = install(&cluster, &git, "operator.yaml").await?;

    // Dropping the CRDs from Git would otherwise delete every resource.
    let install = fs::read_to_string(repo("config/default/kustomization.yaml"))?;
    git.write(
        "config/default/kustomization.yaml",
        &install.replace("  - ../../crds\n", "").replace("  - ../webhooks\n", ""),
    )?;
    git.commit("Drop the CRDs and the webhooks").await?;
    application.refresh().await?;
    eventually("the webhooks are pruned", || async {
        ensure!(cluster.all::<MutatingWebhookConfiguration>().get_opt("marline").await?.is_none());
        ensure!(application.status().await?["operationState"]["phase"] == "Succeeded");
        Ok(())
    })
    .await?;
    let crds = cluster.kubectl(&["get", "crds", "-o=name"]).await?;
    ensure!(crds.matches(".marline.dev").count() == marline_api::crds().len(), "a CRD was pruned: {crds}");
    Ok(())
}

pub async fn the_chart_stays_synced() -> Result<()> {
    let cluster = Cluster::builder().without_crds().controller_manager().start().await?;
    let _argocd = ArgoCd::start(&cluster).await?;
    let git = Repository::init().await?;
    let _running = install(&cluster, &git, "chart.yaml").await?;
    cluster.kubectl(&["get", "-n=marline-system", "deployment/public"]).await.map(drop)
}

/// Syncs one of the shipped Applications, and sees it stay at rest beside a running operator.
async fn install<'g>(
    cluster: &Cluster,
    git: &'g Repository,
    file: &str,
) -> Result<(Application<'g>, Operator)> {
    for folder in ["config", "crds"] {
        git.copy(folder, folder).await?;
    }
    git.commit("Add marline").await?;
    let application = Application::apply(cluster, file, git).await?;
    // This cluster has no nodes, so the Deployment never becomes available; the operator runs beside it.
    // Argo CD notices that a CRD is established only when it refreshes.
    eventually("the install is synced", || async {
        application.refresh().await?;
        application.is_synced("Progressing").await
    })
    .await?;
    let image = cluster.kubectl(&["get", "-n=marline-system", "deployment/marline", "-o=wide"]).await?;
    ensure!(image.contains("registry.example.com/marline:"), "the image was not replaced: {image}");

    let operator = Operator::start(cluster).await?;
    eventually("the operator fills in both caBundles", || async {
        let kinds = "mutatingwebhookconfigurations,validatingwebhookconfigurations";
        ensure!(cluster.kubectl(&["get", kinds, "-o=yaml"]).await?.matches("caBundle:").count() == 2);
        Ok(())
    })
    .await?;
    eventually("the operator has done its work", || async {
        // A new operator gives Envoys some seconds to connect before it says that there are none.
        let fleets = cluster.kubectl(&["get", "envoyfleets", "-A", "--no-headers"]).await?;
        ensure!(fleets.lines().all(|it| it.contains("Pending")), "{fleets}");
        let mark = cluster.audit_mark().await?;
        tokio::time::sleep(Duration::from_secs(2)).await;
        ensure!(writes_since(cluster, mark).await?.is_empty());
        Ok(())
    })
    .await?;
    stays_at_rest(cluster, &application, "Progressing").await?;
    Ok((application, operator))
}
