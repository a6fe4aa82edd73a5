//! The fields that kube-ovn reads, and the values for which it or the northbound database fails an object.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use anyhow::{Context, Result, ensure};
use ipnet::IpNet;
use serde::Deserialize;
use serde_json::Value;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[expect(clippy::struct_field_names, reason = "the names are kube-ovn's")]
pub struct Vpc {
    pub vpc_peerings: Vec<Peering>,
    pub static_routes: Vec<Route>,
    pub policy_routes: Vec<Policy>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Peering {
    pub remote_vpc: String,
    #[serde(rename = "localConnectIP")]
    pub local_connect_ip: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Route {
    pub policy: String,
    pub cidr: String,
    #[serde(rename = "nextHopIP")]
    pub next_hop: String,
    #[serde(rename = "routeTable")]
    pub table: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Policy {
    pub priority: i64,
    pub r#match: String,
    pub action: String,
    #[serde(rename = "nextHopIP")]
    pub next_hop: String,
}

#[derive(Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[expect(clippy::struct_excessive_bools, reason = "the fields are kube-ovn's")]
pub struct Subnet {
    pub vpc: String,
    cidr_block: String,
    pub gateway: String,
    pub private: bool,
    allow_subnets: Vec<String>,
    pub acls: Vec<Acl>,
    #[serde(rename = "allowEWTraffic")]
    pub allow_ew_traffic: bool,
    pub route_table: String,
    vlan: String,
    logical_gateway: bool,
    u2o_interconnection: bool,
    #[serde(rename = "u2oInterconnectionIP")]
    u2o_interconnection_ip: String,
    exclude_ips: Vec<String>,
    /// The router's address in each block, with the block's prefix length.
    #[serde(skip)]
    pub networks: Vec<IpNet>,
    #[serde(skip)]
    pub allowed: Vec<IpNet>,
}

#[derive(Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct Acl {
    pub direction: String,
    pub priority: i64,
    pub r#match: String,
    pub action: String,
}

impl Vpc {
    pub fn accept(spec: &Value) -> Result<Self> {
        let vpc = Option::<Self>::deserialize(spec)?.unwrap_or_default();
        for Route { policy, cidr, next_hop, .. } in &vpc.static_routes {
            one_of("route policy", policy, &["", "policyDst", "policySrc"])?;
            ensure!(
                cidr.parse::<IpNet>().is_ok() || cidr.parse::<IpAddr>().is_ok(),
                "bad route cidr {cidr:?}"
            );
            next_hop.parse::<IpAddr>().with_context(|| format!("bad nextHopIP {next_hop:?}"))?;
        }
        for Policy { priority, action, next_hop, .. } in &vpc.policy_routes {
            in_range(*priority)?;
            one_of("policy action", action, &["allow", "drop", "reroute"])?;
            let valid = next_hop.split(',').all(|hop| hop.parse::<IpAddr>().is_ok());
            ensure!(valid || action != "reroute", "reroute to the bad nextHopIP {next_hop:?}");
        }
        for Peering { local_connect_ip: text, .. } in &vpc.vpc_peerings {
            let valid = text.split(',').all(|network| network.parse::<IpNet>().is_ok());
            ensure!(valid, "localConnectIP {text:?} is not addresses with masks");
        }
        Ok(vpc)
    }
}

impl Subnet {
    /// Also fills the default Vpc and the gateway.
    pub fn accept(spec: &Value) -> Result<Self> {
        let mut subnet = Self::deserialize(spec)?;
        if subnet.vpc.is_empty() {
            subnet.vpc = "ovn-cluster".into();
        }
        let given: Vec<IpAddr> = subnet.gateway.split(',').filter_map(|text| text.parse().ok()).collect();
        for text in subnet.cidr_block.split(',') {
            let block = cidr("cidrBlock", text)?;
            let link_local = matches!(block.network(), IpAddr::V4(address) if address.is_link_local());
            ensure!(!link_local, "cidrBlock {block} is inside 169.254.0.0/16");
            let gateway = given.iter().copied().find(|address| address.is_ipv4() == block.addr().is_ipv4());
            let gateway = gateway.unwrap_or_else(|| first_host(block));
            ensure!(block.contains(&gateway), "gateway {gateway} is outside {block}");
            subnet.networks.push(IpNet::new(gateway, block.prefix_len())?);
        }
        subnet.gateway =
            subnet.networks.iter().map(|net| net.addr().to_string()).collect::<Vec<_>>().join(",");
        if let (Ok(address), Some(first)) =
            (subnet.u2o_interconnection_ip.parse(), subnet.networks.first_mut())
        {
            *first = IpNet::new(address, first.prefix_len())?;
        }
        for range in &subnet.exclude_ips {
            ensure!(
                range.splitn(2, "..").all(|end| end.parse::<IpAddr>().is_ok()),
                "{range} in excludeIps is not valid"
            );
        }
        subnet.allowed = subnet
            .allow_subnets
            .iter()
            .map(|text| cidr("allowSubnets entry", text))
            .collect::<Result<_>>()?;
        for Acl { direction, priority, action, .. } in &subnet.acls {
            in_range(*priority)?;
            one_of("ACL direction", direction, &["from-lport", "to-lport"])?;
            one_of("ACL action", action, &["allow", "allow-related", "allow-stateless", "drop", "reject"])?;
        }
        Ok(subnet)
    }

    pub fn has_router_port(&self) -> bool {
        self.vlan.is_empty() || self.logical_gateway || self.u2o_interconnection
    }

    pub fn clashes_with(&self, other: &Self) -> bool {
        let overlaps = |own: &IpNet| other.networks.iter().any(|its| its.contains(own) || own.contains(its));
        (&self.vpc, &self.vlan) == (&other.vpc, &other.vlan) && self.networks.iter().any(overlaps)
    }
}

fn first_host(block: IpNet) -> IpAddr {
    match block.network() {
        IpAddr::V4(address) => Ipv4Addr::from(address.to_bits().saturating_add(1)).into(),
        IpAddr::V6(address) => Ipv6Addr::from(address.to_bits().saturating_add(1)).into(),
    }
}

fn cidr(field: &str, text: &str) -> Result<IpNet> {
    ensure!(text == text.to_lowercase(), "{field} {text:?} has upper-case letters");
    text.parse().with_context(|| format!("{field} {text:?} is not one CIDR"))
}

fn one_of(field: &str, value: &str, allowed: &[&str]) -> Result<()> {
    ensure!(allowed.contains(&value), "unknown {field} {value:?}");
    Ok(())
}

fn in_range(priority: i64) -> Result<()> {
    ensure!((0..=32767).contains(&priority), "priority {priority} is outside 0..32767");
    Ok(())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn bad_vpc_values_are_refused() {
        for (list, entry, complaint) in [
            ("vpcPeerings", json!({"remoteVpc": "b"}), "localConnectIP"),
            ("vpcPeerings", json!({"localConnectIP": "169.254.1.1"}), "localConnectIP"),
            ("staticRoutes", json!({"cidr": "10.0.0.0/33", "nextHopIP": "10.0.0.1"}), "cidr"),
            ("staticRoutes", json!({"cidr": "10.0.0.0/8", "nextHopIP": "10.0.0.1/30"}), "nextHopIP"),
            ("staticRoutes", json!({"policy": "dst-ip"}), "route policy"),
            ("policyRoutes", json!({"action": "reroute"}), "nextHopIP"),
            ("policyRoutes", json!({"action": "drop", "priority": 32768}), "priority"),
        ] {
            let error = Vpc::accept(&json!({list: [entry]})).err().unwrap().to_string();
            assert!(error.contains(complaint), "{entry}: {error}");
        }
    }

    #[test]
    fn bad_subnet_values_are_refused() {
        let allowing = |entry| Subnet::accept(&json!({"cidrBlock": "10.0.0.0/27", "allowSubnets": [entry]}));
        assert!(allowing("fd00::/64").is_ok());
        for entry in ["10.1.0.1", "10.1.0.0/24,fd00::/64", "FD00::/64"] {
            assert!(allowing(entry).is_err(), "{entry}");
        }
        assert!(Subnet::accept(&json!({"cidrBlock": "169.254.3.0/24"})).is_err());
    }

    #[test]
    fn only_missing_gateways_are_filled() {
        let subnet = Subnet::accept(&json!({"cidrBlock": "10.0.0.0/27,fd00::/64", "gateway": "10.0.0.9"}));
        assert_eq!(subnet.unwrap().gateway, "10.0.0.9,fd00::1");
    }
}
