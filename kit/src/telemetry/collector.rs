//! Where a signal goes, and how.

use std::{fs, time::Duration};

use hyper::{Uri, header::HeaderName};
use hyper_rustls::HttpsConnector;
use opentelemetry_otlp::{OTEL_EXPORTER_OTLP_TIMEOUT_DEFAULT, Protocol};
use rustls::{
    ClientConfig,
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
};

use super::environment::{Environment, Signal, variable};
use crate::{
    certs::crypto_provider,
    dial::{Dialer, Proxy, trust},
};

pub struct Collector {
    pub protocol: Protocol,
    pub url: Uri,
    pub timeout: Duration,
    pub connector: HttpsConnector<Dialer>,
}

impl Collector {
    /// `None` unless the environment asks for this signal. An error names the variable and the fix.
    pub fn of(signal: Signal, env: &mut Environment) -> Result<Option<Self>, String> {
        if !is_wanted(signal, env)? {
            return Ok(None);
        }
        let protocol =
            env.read(&signal.variables("PROTOCOL"), "grpc, http/protobuf or http/json", |name| match name {
                "grpc" => Some(Protocol::Grpc),
                "http/protobuf" => Some(Protocol::HttpBinary),
                "http/json" => Some(Protocol::HttpJson),
                _ => None,
            });
        let protocol = protocol.unwrap_or(Protocol::Grpc);
        let timeout =
            env.duration(&signal.variables("TIMEOUT")).unwrap_or(OTEL_EXPORTER_OTLP_TIMEOUT_DEFAULT);
        env.read(&signal.variables("COMPRESSION"), "none, as nothing is compressed", |name| {
            (name == "none").then_some(())
        });
        for name in signal.variables("HEADERS") {
            env.check_pairs(&name, |key| key.parse::<HeaderName>().is_ok());
        }

        let url = url(signal, protocol, env.is_true(&signal.variables("INSECURE")))?;
        let mut tls = if url.scheme_str() == Some("https") { tls(signal)? } else { no_tls()? };
        if protocol == Protocol::Grpc {
            tls.alpn_protocols = vec![b"h2".into()];
        }
        let proxy = Proxy::from_environment(&url).map_err(|error| error.to_string())?;
        let dialer =
            Dialer::new(proxy, &[]).map_err(|error| format!("HTTPS_PROXY cannot be used: {error}"))?;
        Ok(Some(Self { protocol, url, timeout, connector: (dialer, tls).into() }))
    }
}

fn is_wanted(signal: Signal, env: &mut Environment) -> Result<bool, String> {
    if env.is_true(&["OTEL_SDK_DISABLED"]) {
        return Ok(false);
    }
    let name = format!("OTEL_{signal}_EXPORTER");
    let Some(list) = variable(&name) else { return Ok(signal.setting("ENDPOINT").is_some()) };
    let has = |wanted| list.split(',').any(|one| one.trim().eq_ignore_ascii_case(wanted));
    // /metrics is always served.
    if has("otlp") || has("none") || (signal == Signal::Metrics && has("prometheus")) {
        Ok(has("otlp"))
    } else {
        Err(format!("{name}={list} is not supported; write otlp or none"))
    }
}

fn url(signal: Signal, protocol: Protocol, is_insecure: bool) -> Result<Uri, String> {
    let [_, shared] = signal.variables("ENDPOINT");
    let port = if protocol == Protocol::Grpc { 4317 } else { 4318 };
    let (name, text) =
        signal.setting("ENDPOINT").unwrap_or((shared.clone(), format!("http://localhost:{port}")));
    let mut text = if text.contains("://") {
        text
    } else {
        format!("{}://{text}", if is_insecure { "http" } else { "https" })
    };
    // A signal's own endpoint is a whole URL; the shared one is a base.
    if protocol != Protocol::Grpc && name == shared {
        text = format!("{}/v1/{}", text.trim_end_matches('/'), signal.noun());
    }
    let is_usable = |url: &Uri| {
        matches!(url.scheme_str(), Some("http" | "https"))
            && url
                .authority()
                .is_some_and(|at| !at.host().is_empty() && (at == at.host() || at.port().is_some()))
    };
    let url = text.parse().ok().filter(is_usable);
    url.ok_or_else(|| format!("{name} is not a URL such as http://HOST:{port} or https://HOST:{port}"))
}

fn tls(signal: Signal) -> Result<ClientConfig, String> {
    let trusted = pem(signal, "CERTIFICATE")?.unwrap_or_else(trust::system_authorities);
    let client = trust::client(trusted).map_err(|_| {
        "no authority is trusted for https; set OTEL_EXPORTER_OTLP_CERTIFICATE to a PEM file with the collector's"
    })?;
    let key = pem::<PrivateKeyDer>(signal, "CLIENT_KEY")?.and_then(|mut keys| keys.pop());
    let both = "OTEL_EXPORTER_OTLP_CLIENT_CERTIFICATE and OTEL_EXPORTER_OTLP_CLIENT_KEY";
    match (pem::<CertificateDer>(signal, "CLIENT_CERTIFICATE")?, key) {
        (None, None) => Ok(client.with_no_client_auth()),
        (Some(chain), Some(key)) => client
            .with_client_auth_cert(chain, key)
            .map_err(|error| format!("{both} are not a usable pair: {error}")),
        _ => Err(format!("{both} must be set together")),
    }
}

/// The connector wants a configuration even for `http`, where it is never used.
fn no_tls() -> Result<ClientConfig, String> {
    let builder =
        ClientConfig::builder_with_provider(crypto_provider().into()).with_safe_default_protocol_versions();
    let builder = builder.map_err(|error| error.to_string())?;
    Ok(builder.with_root_certificates(rustls::RootCertStore::empty()).with_no_client_auth())
}

/// What is in the file that a setting names.
fn pem<T: PemObject>(signal: Signal, setting: &str) -> Result<Option<Vec<T>>, String> {
    let Some((name, path)) = signal.setting(setting) else { return Ok(None) };
    // The value is not quoted, as people put the PEM itself there.
    let bytes = fs::read(path).map_err(|error| format!("{name} must be the path of a PEM file: {error}"))?;
    match T::pem_slice_iter(&bytes).collect::<Result<Vec<_>, _>>() {
        Ok(found) if !found.is_empty() => Ok(Some(found)),
        _ => Err(format!("the file that {name} names does not hold that as PEM")),
    }
}
