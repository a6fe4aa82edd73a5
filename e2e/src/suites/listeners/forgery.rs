//! What a client could make a backend believe.

use anyhow::{Result, ensure};

use super::world::{OPEN, World, http, https, on_port, same};

const CLAIMS: &str = "x-forwarded-for x-forwarded-host x-forwarded-port x-forwarded-proto x-forwarded-client-cert \
    x-forwarded-prefix x-forwarded-server x-forwarded-scheme x-forwarded-ssl x-forwarded-user x-forwarded-email \
    forwarded forwarded-for x-forwarded x-original-forwarded-for x-original-host x-original-url x-original-uri \
    x-rewrite-url x-host x-scheme x-url-scheme x-real-ip client-ip x-client-ip true-client-ip cf-connecting-ip \
    cf-connecting-ipv6 fastly-client-ip x-cluster-client-ip x-originating-ip x-remote-addr x-remote-ip \
    x-azure-clientip x-appengine-user-ip x-envoy-external-address x-envoy-internal x-envoy-original-path \
    x-envoy-peer-metadata ssl-client-cert ssl-client-verify x-ssl-client-dn x-ssl-cert client-cert x-client-cert \
    x-client-dn x-arr-clientcert x-amzn-mtls-clientcert x-amzn-oidc-identity remote-user x-remote-user \
    x-remote-group x-auth-request-email x-webauth-user x-ms-client-principal-name proxy front-end-https";
const INNOCENT: [&str; 8] = [
    "x_api_key",
    "api_key",
    "x-client-id",
    "x_client_version",
    "x-hostname",
    "authorization",
    "cookie",
    "x-user-ipsum",
];

pub async fn a_client_cannot_say_who_it_is() -> Result<()> {
    let (world, _envoy) = World::start(&format!("{OPEN}, externalPorts: {{https: 6443}}")).await?;
    world.tenant("shop", &["*.shop.test"]).await?;
    let open = "name: open, protocol: HTTP, hostname: open.shop.test, routes: \
        [{pathPrefix: /open, backends: [{name: shop, port: 80}]}]";
    let listeners = [
        http("plain", "a.shop.test", "shop"),
        https("web", "a.shop.test", "shop"),
        on_port(53, http("own", "a.shop.test", "shop")),
        open.into(),
    ];
    world.serve("shop/site", &listeners).await?;
    world.answers(&[("https://a.shop.test", "shop"), ("http://a.shop.test:53", "shop")]).await?;
    headers(&world).await?;
    paths(&world).await
}

async fn headers(world: &World) -> Result<()> {
    let spell = |name: &str| {
        let last = name.rsplit_once('-').map_or(name.into(), |(head, tail)| format!("{head}_{tail}"));
        [name.into(), name.replace('-', "_"), name.replace('-', "."), name.replacen('-', "_", 1), last]
    };
    let names: Vec<String> = CLAIMS.split_whitespace().flat_map(spell).collect();
    let forged = names.iter().map(|name| (name.as_str(), "6.6.6.6"));
    let sent: Vec<_> = forged.chain(INNOCENT.map(|name| (name, "kept"))).collect();
    let connections = [
        (world.tcp(80).await?.http().await?, "http", "80"),
        (world.tcp(80).await?.http2().await?, "http", "80"),
        (world.tcp(53).await?.http().await?, "http", "53"),
        (world.tls(443, "a.shop.test").await?.http().await?, "https", "6443"),
    ];
    for (mut connection, proto, port) in connections {
        let reply = connection.get_with("a.shop.test", "/", &sent).await?;
        let lies =
            reply.headers.iter().filter(|(_, value)| value.to_str().is_ok_and(|it| it.contains("6.6.6.6")));
        same(&lies.map(|(name, _)| name.as_str()).collect::<Vec<_>>(), &[""; 0])?;
        let seen = |name: &str| reply.header(&format!("seen-{name}"));
        same(&INNOCENT.map(seen), &["kept"; INNOCENT.len()])?;
        let told =
            ["x-forwarded-for", "x-real-ip", "x-forwarded-host", "x-forwarded-proto", "x-forwarded-port"];
        same(&told.map(seen), &["127.0.0.1", "127.0.0.1", "a.shop.test", proto, port])?;
        same(seen("x-envoy-retry-on"), "")?;
    }
    Ok(())
}

async fn paths(world: &World) -> Result<()> {
    let get = async |path: &str| {
        let request = format!(
            "GET {path} HTTP/1.1\r\nHost: open.shop.test\r\nConnection: close\r\nX_Real_IP: 6.6.6.6\r\n\r\n"
        );
        world.tcp(80).await?.exchange(&request).await
    };
    let escapes = "/open/..%2Fprivate /open/..%2fprivate /open/%2e%2e%2Fprivate /open/.%2E%5Cprivate /open/a%2F..%2F..%2Fprivate \
        /open/a%2F.. /open/../private /open/%2e%2e/private /open/..\\private /open/..;/private \
        /open/..%3B/private /open/..;a=b%2Fprivate";
    for path in escapes.split_whitespace() {
        let answer = get(path).await?;
        ensure!(answer.starts_with("HTTP/1.1 40"), "{path} got {answer}");
    }
    let ordinary = "/open/group%2Fproject /open//a /open/https://host/a.png /open/https:%2F%2Fhost%2Fa.png /open/a..b%2F..c \
        /open/a%2F.gitlab-ci.yml /open/main...next /open?next=..%2Fa /open/a;b=c";
    for path in ordinary.split_whitespace() {
        let answer = get(path).await?;
        ensure!(
            answer.contains(&format!("seen-target: {path}\r\n")) && !answer.contains("6.6.6.6"),
            "{path} got {answer}"
        );
    }
    Ok(())
}
