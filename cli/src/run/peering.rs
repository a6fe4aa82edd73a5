//! The peering controller's flags, and its webhooks.

use marline_api::{Cidr, Family};
use marline_kit::{Runtime, admission, certs::SharedAuthority};
use marline_peering::Settings;
use tokio::net::TcpListener;

#[derive(clap::Args)]
#[group(id = "peering")]
#[command(next_help_heading = "Peering")]
pub struct Flags {
    /// Where each link's /30 comes from; links that exist keep theirs
    #[arg(
        long,
        env = "MARLINE_INTERCONNECT_POOL",
        default_value_t = Settings::default().pool,
        value_name = "CIDR",
        value_parser = |text: &str| pool(text, Family::V4, 30)
    )]
    interconnect_pool: Cidr,

    /// Where the /126 of a link that carries IPv6 comes from
    #[arg(
        long,
        env = "MARLINE_INTERCONNECT_POOL_V6",
        default_value_t = Settings::default().pool_v6,
        value_name = "CIDR",
        value_parser = |text: &str| pool(text, Family::V6, 126)
    )]
    interconnect_pool_v6: Cidr,

    /// What Cozystack puts before a VPC's name in its cozystack.io/vpcName label
    #[arg(long, env = "MARLINE_VPC_NAME_PREFIX", default_value_t = Settings::default().vpc_name_prefix, value_name = "TEXT")]
    vpc_name_prefix: String,

    /// kube-ovn's join network, besides that of the Subnet named join
    #[arg(
        long,
        env = "MARLINE_JOIN_CIDRS",
        value_delimiter = ',',
        default_values_t = Settings::default().join_cidrs,
        value_name = "CIDRS"
    )]
    join_cidrs: Vec<Cidr>,

    /// Pod and Service networks, besides the default VPC's subnets and the ServiceCIDRs
    #[arg(long, env = "MARLINE_CLUSTER_CIDRS", value_delimiter = ',', value_name = "CIDRS")]
    cluster_cidrs: Vec<Cidr>,
}

impl Flags {
    pub fn settings(&self) -> Settings {
        Settings {
            pool: self.interconnect_pool,
            pool_v6: self.interconnect_pool_v6,
            vpc_name_prefix: self.vpc_name_prefix.clone(),
            join_cidrs: self.join_cidrs.clone(),
            cluster_cidrs: self.cluster_cidrs.clone(),
        }
    }
}

pub fn start(runtime: &Runtime, flags: &Flags, webhook: TcpListener, authority: &SharedAuthority) {
    let routes = marline_peering::webhooks(marline_peering::spawn(runtime, flags.settings()));
    // Loopback is for an operator that runs beside the API server, outside any pod.
    let names =
        vec![format!("marline-webhook.{}.svc", runtime.namespace()), "localhost".into(), "127.0.0.1".into()];
    admission::serve(runtime, webhook, authority.clone(), names, routes);
    admission::keep_ca_bundles(runtime, authority, super::NAME);
}

fn pool(text: &str, family: Family, block: u8) -> Result<Cidr, String> {
    let pool = text.parse::<Cidr>().map_err(|error| error.to_string())?;
    if pool.family() != family || pool.net().prefix_len() > block {
        return Err(format!("give an {family} network that holds at least one /{block}"));
    }
    if family == Family::V6
        && !matches!(pool.net().addr(), std::net::IpAddr::V6(base) if base.is_unique_local())
    {
        return Err("give a unique local network, inside fc00::/7".into());
    }
    Ok(pool)
}
