//! The flags of `marline run`.

use std::{
    net::{Ipv6Addr, SocketAddr},
    time::Duration,
};

use clap::builder::{PossibleValuesParser, TypedValueParser};
use marline_api::{DnsLabel, listeners::Image};
use marline_kit::telemetry::LogFormat;
use marline_listeners::PodSettings;
use marline_xds::XdsAddress;
use strum::VariantNames;

#[derive(clap::Args)]
pub struct Args {
    /// The controllers to run
    #[arg(
        long,
        env = "MARLINE_CONTROLLERS",
        value_delimiter = ',',
        default_value = "peering,listeners,priority,cache"
    )]
    pub controllers: Vec<Controller>,

    /// The namespace that holds the Lease and certificates [default: the pod's, else marline-system]
    #[arg(long, env = "MARLINE_NAMESPACE")]
    namespace: Option<DnsLabel>,

    /// Where to serve /healthz, /readyz and /metrics
    #[arg(long, env = "MARLINE_HTTP_ADDRESS", default_value = ":8080", value_name = "[IP]:PORT", value_parser = address)]
    pub http_address: SocketAddr,

    /// Where to serve xDS to Envoys, over mutual TLS
    #[arg(long, env = "MARLINE_XDS_ADDRESS", default_value = ":18000", value_name = "[IP]:PORT", value_parser = address)]
    pub xds_address: SocketAddr,

    /// How long the certificates of xDS connections are valid; each is renewed well before it ends
    #[arg(long, env = "MARLINE_XDS_CERTIFICATE_LIFETIME", default_value = "365d", value_name = "DURATION", value_parser = certificate_lifetime)]
    pub xds_certificate_lifetime: Duration,

    /// Where the Envoys that marline runs reach xDS [default: marline.NAMESPACE:18000]
    #[arg(long, env = "MARLINE_XDS_SERVICE", value_name = "HOST:PORT")]
    xds_service: Option<XdsAddress>,

    /// Envoy's image, for fleets that marline runs and that name none
    #[arg(
        long,
        env = "MARLINE_ENVOY_IMAGE",
        default_value = "envoyproxy/envoy:distroless-v1.40.2",
        value_name = "IMAGE"
    )]
    envoy_image: Image,

    /// marline's own image, which starts and drains the Envoys that it runs
    #[arg(long, env = "MARLINE_SELF_IMAGE", default_value = concat!("marline:", env!("CARGO_PKG_VERSION")), value_name = "IMAGE")]
    self_image: Image,

    /// Where to serve the admission webhooks
    #[arg(long, env = "MARLINE_WEBHOOK_ADDRESS", default_value = ":9443", value_name = "[IP]:PORT", value_parser = address)]
    pub webhook_address: SocketAddr,

    /// How long another replica waits for a silent leader
    #[arg(long, env = "MARLINE_LEASE_DURATION", default_value = "15s", value_name = "DURATION", value_parser = lease_duration)]
    pub lease_duration: Duration,

    /// How log lines look; RUST_LOG filters them [default: text on a terminal, else json]
    #[arg(
        long,
        env = "MARLINE_LOG_FORMAT",
        value_parser = PossibleValuesParser::new(LogFormat::VARIANTS).try_map(|name| name.parse::<LogFormat>())
    )]
    pub log_format: Option<LogFormat>,

    #[command(flatten)]
    pub peering: super::peering::Flags,

    #[command(flatten)]
    pub priority: super::priority::Flags,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Controller {
    Peering,
    Listeners,
    Priority,
    Cache,
}

impl Args {
    pub fn runs(&self, controller: Controller) -> bool {
        self.controllers.contains(&controller)
    }

    pub fn pods(&self) -> anyhow::Result<PodSettings> {
        let by_default = || format!("marline.{}:18000", self.namespace()).parse().map_err(anyhow::Error::msg);
        let xds_address = self.xds_service.clone().map_or_else(by_default, Ok)?;
        Ok(PodSettings {
            envoy_image: self.envoy_image.clone(),
            self_image: self.self_image.clone(),
            xds_address,
        })
    }

    pub fn namespace(&self) -> String {
        let of_the_pod =
            || std::fs::read_to_string("/var/run/secrets/kubernetes.io/serviceaccount/namespace");
        match &self.namespace {
            Some(namespace) => namespace.to_string(),
            None => of_the_pod().map_or_else(|_| "marline-system".into(), |name| name.trim().into()),
        }
    }
}

fn address(text: &str) -> Result<SocketAddr, &'static str> {
    let address = match text.strip_prefix(':') {
        Some(port) => port.parse().ok().map(|port| (Ipv6Addr::UNSPECIFIED, port).into()),
        None => text.parse().ok(),
    };
    address.ok_or("write :8080 for every interface, or an address such as 127.0.0.1:8080 or [::1]:8080")
}

fn lease_duration(text: &str) -> Result<Duration, &'static str> {
    let sensible = Duration::from_secs(1)..=Duration::from_hours(1);
    let duration = humantime::parse_duration(text).ok().filter(|duration| sensible.contains(duration));
    duration.ok_or("write a duration from 1s to 1h, such as 15s")
}

fn certificate_lifetime(text: &str) -> Result<Duration, &'static str> {
    let sensible = Duration::from_secs(5)..=Duration::from_hours(3 * 365 * 24);
    let duration = humantime::parse_duration(text).ok().filter(|duration| sensible.contains(duration));
    duration.ok_or("write a duration from 5s to 1095d, such as 90d")
}
