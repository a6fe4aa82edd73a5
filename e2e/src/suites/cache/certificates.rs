//! The listeners' certificates, read through the cache by the real operator.

use std::time::Duration;

use anyhow::{Result, ensure};
use k8s_openapi::api::core::v1::Secret;

use super::objects::{TRACKED, apply_policy, await_labelled, labelled, requests};
use crate::{
    rig::{Cluster, Operator, eventually, repo, stays, wait_ready},
    traffic::Authority,
};

pub async fn are_read_through_the_cache_with_or_without_a_policy() -> Result<()> {
    let cluster = Cluster::start().await?;
    let authority = Authority::new("shop")?;
    let rotate = async || {
        let leaf = authority.issue(&["www.shop.example.com"])?;
        cluster.apply_object(&leaf.secret("storefront", "shop-tls")).await
    };
    let holds = async |operator: &Operator, objects: f64| {
        eventually("the cache holds just what is labelled", || async {
            let held = operator.metric("marline_cache_held_objects", &[("kind", "Secret")]).await?;
            ensure!((held - objects).abs() < 0.5, "it holds {held}");
            Ok(())
        })
        .await
    };
    cluster.operator_kubeconfig().await?;
    for sample in ["envoy-fleet", "listener-set"] {
        cluster.apply_path(&repo(&format!("config/samples/{sample}.yaml"))).await?;
    }
    let policies = apply_policy(&cluster, "marline", "{}").await?;
    rotate().await?;

    // A denial fails the test, so this shows that the listeners' own role is enough.
    cluster.kubectl(&["delete", "clusterrolebinding", "marline-cache"]).await?;
    let start = cluster.audit_mark().await?;
    let alone = Operator::builder(&cluster).args(["--controllers=listeners"]).start().await?;
    let reads = async |mark, wanted| {
        let found = requests(&cluster, mark, "get", "shop-tls").await?;
        ensure!(found == wanted, "the certificate cost {found} live reads, not {wanted}");
        Ok(())
    };
    eventually("the certificate is read", || reads(start, 1)).await?;
    rotate().await?;
    eventually("its next version is read", || reads(start, 2)).await?;
    holds(&alone, 0.0).await?;
    stays("nothing is labelled", Duration::from_secs(1), || labelled::<Secret>(&cluster, TRACKED, &[]))
        .await?;
    reads(start, 2).await?;
    alone.stop().await?;

    cluster.apply_path(&repo("config/rbac/cache.yaml")).await?;
    let both = Operator::builder(&cluster).args(["--controllers=listeners,cache"]).start().await?;
    wait_ready(&policies, "marline").await?;
    await_labelled(&cluster, TRACKED, &["storefront/shop-tls"]).await?;
    holds(&both, 1.0).await?;

    let (mark, hits) = (cluster.audit_mark().await?, both.metric("marline_cache_hits_total", &[]).await?);
    rotate().await?;
    eventually("the listeners read the new certificate", || async {
        ensure!(both.metric("marline_cache_hits_total", &[]).await? > hits);
        Ok(())
    })
    .await?;
    reads(mark, 0).await
}
