use anyhow::{Result, ensure};

use crate::rig::{self, Envoy, eventually, http, net};

const BOOTSTRAP: &str = "
static_resources:
  listeners:
    - name: hello
      address: {socket_address: {address: 10.244.0.7, port_value: 80}}
      filter_chains:
        - filters:
            - name: http
              typed_config:
                '@type': type.googleapis.com/envoy.extensions.filters.network.http_connection_manager.v3.HttpConnectionManager
                stat_prefix: hello
                http_filters:
                  - name: router
                    typed_config: {'@type': type.googleapis.com/envoy.extensions.filters.http.router.v3.Router}
                route_config:
                  virtual_hosts:
                    - name: all
                      domains: ['*']
                      routes: [{match: {prefix: /}, direct_response: {status: 200, body: {inline_string: hello}}}]
";

pub async fn serves_on_an_added_address() -> Result<()> {
    net::add_address("10.244.0.7").await?;
    let envoy = Envoy::start(&rig::write_file("bootstrap.yaml", BOOTSTRAP)?).await?;
    let body = eventually("Envoy answers", || http::get("10.244.0.7:80", "/")).await?;
    ensure!(body == "hello", "Envoy said {body:?}");
    ensure!(envoy.stat("http.hello.downstream_rq_total").await? == 1);
    ensure!(envoy.admin("/listeners").await?.contains("10.244.0.7:80"));
    ensure!(envoy.process().rss()? > 1 << 20 && envoy.process().peak_rss()? > 1 << 20);

    let links = net::ip("-brief link").await?;
    ensure!(!links.lines().any(|link| link.contains(" UP ")), "the sandbox has a way out:\n{links}");
    Ok(())
}
