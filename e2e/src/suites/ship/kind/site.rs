//! The installed operator, fleet and samples, and the traffic that they carry.

use std::{net::IpAddr, time::Duration};

use anyhow::{Context, Result, ensure};
use marline_api::foreign;
use serde_json::json;

use super::{SYSTEM, as_documented, effects, logs::Logs};
use crate::{
    rig::{KubeOvn, Operator, Upstream, eventually, kind::Kind},
    traffic::{self, Authority, Connection, Flow},
};

pub const HOST: &str = "www.shop.example.com";

/// What Cilium, and the tenant of the sample ListenerSet, would bring.
const SURROUNDINGS: &str = "
apiVersion: v1
kind: ConfigMap
metadata: {name: cilium-config, namespace: kube-system}
data: {enable-cilium-endpoint-slice: 'true'}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: shop, namespace: storefront}
spec:
  replicas: 2
  selector: {matchLabels: {app: shop}}
  template:
    metadata: {labels: {app: shop}}
    spec:
      containers:
        - name: shop
          image: backend:test
          imagePullPolicy: Never
          args: [shop]
          ports:
            - {name: http, containerPort: 7080}
            - {name: tcp, containerPort: 7007}
            - {name: udp, containerPort: 7007, protocol: UDP}
          readinessProbe: {tcpSocket: {port: http}, periodSeconds: 1, timeoutSeconds: 5}
";

pub struct Site<'a> {
    pub kind: &'a Kind,
    pub logs: Logs,
    /// The Vpcs and Subnets before marline touched them.
    pub untouched: String,
    address: IpAddr,
    authority: Authority,
    _kube_ovn: KubeOvn,
}

impl<'a> Site<'a> {
    pub async fn install(kind: &'a Kind) -> Result<Self> {
        let (operator, backend) = (Operator::binary()?, std::env::current_exe()?.with_file_name("backend"));
        tokio::try_join!(kind.load_operator(&operator), kind.load_program(&backend, "backend:test"))?;
        if let Some(folder) = Upstream::folder() {
            kind.run("kubectl", &["apply", "--server-side", "-f", &folder.to_string_lossy()]).await?;
        } else {
            kind.apply(&json!({"apiVersion": "v1", "kind": "List", "items": foreign::crds()}).to_string())
                .await?;
        }
        kind.kubectl("wait --for=condition=Established crds --all").await?;
        kind.kubectl("apply --server-side -f config/samples/vpcs.yaml").await?;
        let kube_ovn = KubeOvn::status_only_through(Kind::client().await?).await?;
        let untouched = effects::networks(kind).await?;

        as_documented(kind, "The operator").await?;
        let mut logs = Logs::default();
        logs.follow(kind).await?;
        as_documented(kind, "An Envoy fleet").await?;
        let (address, authority) = (kind.address().await?, Authority::new("kind")?);
        Ok(Self { kind, logs, untouched, address, authority, _kube_ovn: kube_ovn })
    }

    pub async fn apply_samples(&self) -> Result<()> {
        let kind = self.kind;
        kind.kubectl("apply --server-side -k config/samples").await?;
        kind.apply(SURROUNDINGS).await?;
        kind.apply(&self.authority.issue(&[HOST])?.secret("storefront", "shop-tls").to_string()).await?;
        // In a cloud's place. kube-proxy then takes what arrives at the node on the Service's own ports.
        let status = json!({"status": {"loadBalancer": {"ingress": [{"ip": self.address}]}}});
        kind.kubectl(&format!("patch -n {SYSTEM} service/envoy --subresource=status -p {status}")).await?;
        kind.wait_for_rollout("storefront", "deployment/shop").await?;
        self.wait_until_working().await
    }

    pub async fn wait_until_working(&self) -> Result<()> {
        self.kind.kubectl("wait marline --all -A --for=condition=Ready --timeout=90s").await?;
        eventually("each sample has its effect", || effects::ensure_all(self.kind)).await?;
        // Enough in a row to have met both Envoys.
        eventually("every protocol is served", || async {
            for _ in 0..10 {
                self.round().await?;
            }
            Ok(())
        })
        .await
    }

    pub async fn connect(&self, port: u16) -> Result<Connection> {
        let connecting = traffic::connect((self.address, port).into());
        tokio::time::timeout(Duration::from_secs(5), connecting).await.context("connecting")?
    }

    pub async fn flow(&self, port: u16) -> Result<Flow> {
        Flow::to((self.address, port).into()).await
    }

    pub async fn secure(&self) -> Result<Connection> {
        self.connect(443).await?.tls(self.authority.client(None)?, HOST).await
    }

    /// One request of each kind, each on a new connection.
    pub async fn round(&self) -> Result<()> {
        let redirect =
            self.connect(80).await?.http().await?.get(HOST, "/cart").await.context("HTTP")?.summary();
        ensure!(redirect == format!("301 https://{HOST}/cart"), "HTTP gave {redirect}");
        let page = self.secure().await?.http().await?.get(HOST, "/cart").await.context("HTTPS")?.summary();
        ensure!(page == "shop", "HTTPS gave {page}");
        // The ListenerSet's ports, and those of the LoadBalancer Service.
        for (tcp, udp) in [(5017, 53), (5100, 5100)] {
            echoes(&mut self.connect(tcp).await?).await.with_context(|| format!("TCP {tcp}"))?;
            let answer = traffic::datagram((self.address, udp).into(), "hello").await?;
            ensure!(answer == "shop hello", "UDP {udp} gave {answer}");
        }
        Ok(())
    }

    /// Does `work` while requests flow without a pause, and fails at the first that does.
    pub async fn under_traffic<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        let (mut rounds, mut pace) = (0, tokio::time::interval(Duration::from_millis(50)));
        let flow = async {
            loop {
                if let Err(error) = self.round().await {
                    return error.context(format!("a request failed after {rounds} good rounds"));
                }
                rounds += 1;
                pace.tick().await;
            }
        };
        let value = tokio::select! {
            error = flow => return Err(error),
            outcome = work => outcome?,
        };
        ensure!(rounds >= 10, "only {rounds} rounds of requests were made");
        println!("  {rounds} rounds of six requests, and none failed");
        Ok(value)
    }
}

pub async fn echoes(connection: &mut Connection) -> Result<()> {
    let answer = connection.say("hello").await?;
    ensure!(answer == "shop hello", "the answer is {answer}");
    Ok(())
}
