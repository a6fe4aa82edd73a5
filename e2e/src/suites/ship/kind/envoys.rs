//! One EnvoyFleet and nothing else gives running Envoys.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde_json::json;

use super::site::{HOST, Site};
use crate::{
    rig::{eventually, eventually_within},
    traffic,
};

const FLEET: &str = "
apiVersion: v1
kind: Namespace
metadata: {name: edge, labels: {pod-security.kubernetes.io/enforce: restricted}}
---
apiVersion: marline.dev/v1alpha1
kind: EnvoyFleet
metadata: {name: public, namespace: edge}
spec:
  envoys: {service: {type: NodePort}}
  grants: [{namespaceSelector: {}}]
---
apiVersion: marline.dev/v1alpha1
kind: ListenerSet
metadata: {name: public, namespace: storefront}
spec:
  fleet: {namespace: edge, name: public}
  listeners:
    - {name: web, protocol: HTTP, hostname: www.shop.example.com, routes: [{backends: [{name: shop, port: 80}]}]}
";

pub async fn run_roll_and_go(site: &Site<'_>) -> Result<()> {
    let kind = site.kind;
    kind.apply(FLEET).await?;
    kind.kubectl("wait -n storefront mls/public --for=condition=Ready --timeout=120s").await?;
    kind.wait_for_rollout("edge", "deployment/public").await?;
    let port =
        kind.kubectl("get -n edge service/public -o jsonpath={.spec.ports[0].nodePort}").await?.parse()?;
    let address = (kind.address().await?, port).into();
    let get = async || {
        let reply = traffic::connect(address).await?.http().await?.get(HOST, "/").await?.summary();
        ensure!(reply == "shop", "the answer is {reply}");
        Ok(())
    };
    eventually("the fleet serves", get).await?;
    eventually("an Envoy logs the request", || async {
        ensure!(
            kind.kubectl("logs -n edge -l marline.dev/envoys=public -c envoy")
                .await?
                .contains(r#""namespace":"storefront""#)
        );
        Ok(())
    })
    .await?;

    let pods = async || kind.kubectl("get pods -n edge -o name").await;
    let old = pods().await?;
    let roll = async {
        let patch = json!({"spec": {"envoys": {"drainTime": "25s", "podLabels": {"tier": "edge"}}}});
        kind.kubectl(&format!("patch -n edge envoyfleet/public --type=merge -p {patch}")).await?;
        eventually_within("the pods are replaced", Duration::from_mins(3), || async {
            let now = pods().await?;
            ensure!(now.lines().count() == 2 && !now.lines().any(|it| old.contains(it)), now);
            Ok(())
        })
        .await
    };
    let mut requests = 0;
    let flow = async {
        loop {
            get().await.with_context(|| format!("after {requests} good requests"))?;
            requests += 1;
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    };
    tokio::select! { failed = flow => return failed, done = roll => done? }
    println!("  {requests} requests during the rollout, and none failed");

    kind.kubectl("delete -n storefront mls/public").await?;
    kind.kubectl("delete -n edge envoyfleet/public").await?;
    eventually("all that was made is gone", || async {
        let left = kind.kubectl("get -n edge deployments,pods,services,pdb,secrets -o name").await?;
        ensure!(left.is_empty(), left);
        Ok(())
    })
    .await
}
