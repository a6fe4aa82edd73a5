//! Hosts on logical switches, standing in for pods and virtual machines.

use std::{
    net::IpAddr,
    sync::atomic::{AtomicUsize, Ordering},
};

use anyhow::{Context, Result};
use ipnet::IpNet;

use super::{Ovn, mac, namespace::Namespace, run, sync};
use crate::rig::{eventually, net};

/// A network namespace with one interface, `eth0`. It has its subnets' own routes and those it is given.
pub struct Guest {
    pub(super) name: String,
    /// `None` for an outside host.
    pub(super) switch: Option<String>,
    pub(super) namespace: Namespace,
    addresses: Vec<IpNet>,
}

impl Ovn {
    /// Plugs a guest into a Subnet's switch, once that exists, with addresses such as `10.0.0.2/27`. Its
    /// logical port has the guest's name, and no port security.
    pub async fn guest(&self, name: &str, subnet: &str, addresses: &[&str]) -> Result<Guest> {
        let add_port = ["lsp-add", subnet, name];
        eventually(&format!("{subnet} takes the port {name}"), || self.nbctl(&add_port)).await?;
        let link = link_name();
        let guest = Guest::create(name, Some(subnet), &link, addresses).await?;
        net::ip(&format!("link set {link} addrgenmode none arp off up")).await?;
        let id = format!("external_ids:iface-id={name}");
        run(
            "ovs-vsctl",
            &["--timeout=60", "add-port", "br-int", &link, "--", "set", "Interface", &link, &id],
        )
        .await?;
        self.nbctl(&["--timeout=60", "wait-until", "Logical_Switch_Port", name, "up=true"]).await?;
        guest.publish_addresses().await?;
        Ok(guest)
    }

    /// A guest that sends everything to its router, so that only the network decides.
    pub async fn routed_guest(&self, name: &str, subnet: &str, addresses: &[&str]) -> Result<Guest> {
        let guest = self.guest(name, subnet, addresses).await?;
        for address in addresses {
            let network = address.parse::<IpNet>()?.trunc();
            let router =
                network.hosts().find(|host| *host != network.addr()).context("the network is too small")?;
            guest.add_route("default", Some(&router.to_string())).await?;
        }
        Ok(guest)
    }
}

impl Guest {
    /// Makes the namespace, and leaves the other end of its veth pair, `link`, in the sandbox's.
    async fn create(name: &str, switch: Option<&str>, link: &str, addresses: &[&str]) -> Result<Self> {
        let namespace = Namespace::create(name).await?;
        net::ip(&format!("link add {link} type veth peer name eth0 address {} netns {name}", mac(name)))
            .await?;
        let addresses = addresses.iter().map(|address| parse(address)).collect::<Result<Vec<_>>>()?;
        bring_up(&namespace, "eth0", &addresses).await?;
        Ok(Self { name: name.to_owned(), switch: switch.map(str::to_owned), namespace, addresses })
    }

    /// Wires a host behind this guest, beyond OVN. Each pair holds this guest's address on the wire and the
    /// host's, such as `("203.0.113.1/24", "203.0.113.9/24")`. The host's default routes lead to this guest.
    pub async fn outside_host(&self, name: &str, pairs: &[(&str, &str)]) -> Result<Guest> {
        let link = link_name();
        let far: Vec<_> = pairs.iter().map(|(_, far)| *far).collect();
        let near = pairs.iter().map(|(near, _)| parse(near)).collect::<Result<Vec<_>>>()?;
        let host = Self::create(name, None, &link, &far).await?;
        net::ip(&format!("link set {link} netns {}", self.name)).await?;
        bring_up(&self.namespace, &link, &near).await?;
        for gateway in near {
            host.add_route("default", Some(&gateway.addr().to_string())).await?;
        }
        Ok(host)
    }

    /// Its name, which is also its logical port's.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Its addresses, in the order in which it got them.
    pub fn addresses(&self) -> Vec<IpAddr> {
        self.addresses.iter().map(IpNet::addr).collect()
    }

    /// Adds or replaces a route on `eth0`; without a gateway the destination is on-link.
    pub async fn add_route(&self, destination: &str, gateway: Option<&str>) -> Result<()> {
        let via = gateway.map(|gateway| format!("via {gateway}")).unwrap_or_default();
        self.run(&format!("ip route replace {destination} {via} dev eth0")).await.map(drop)
    }

    /// Removes a route.
    pub async fn remove_route(&self, destination: &str) -> Result<()> {
        self.run(&format!("ip route delete {destination}")).await.map(drop)
    }

    /// Adds an address such as `10.0.0.10/27` to the interface and to the logical port.
    pub async fn add_address(&mut self, address: &str) -> Result<()> {
        self.add_unlisted_address(address).await?;
        self.addresses.push(parse(address)?);
        self.publish_addresses().await
    }

    /// Adds an address that OVN is not told of, as a guest's own administrator could.
    pub async fn add_unlisted_address(&self, address: &str) -> Result<()> {
        add_address(&self.namespace, "eth0", parse(address)?).await
    }

    /// Takes an address from the interface and the logical port.
    pub async fn remove_address(&mut self, address: &str) -> Result<()> {
        let address = parse(address)?;
        self.run(&format!("ip address delete {address} dev eth0")).await?;
        self.addresses.retain(|held| *held != address);
        self.publish_addresses().await
    }

    /// Makes it a router, in both families.
    pub fn enable_forwarding(&self) -> Result<()> {
        self.namespace.set("ipv4/ip_forward", "1")?;
        self.namespace.set("ipv6/conf/all/forwarding", "1")
    }

    /// Runs a command line, split at spaces, in the guest.
    pub async fn run(&self, line: &str) -> Result<String> {
        self.namespace.run(line).await.with_context(|| format!("in guest {}", self.name))
    }

    async fn publish_addresses(&self) -> Result<()> {
        if self.switch.is_none() {
            return Ok(());
        }
        let addresses = self.addresses().into_iter().map(|address| address.to_string());
        let entry = [mac(&self.name)].into_iter().chain(addresses).collect::<Vec<_>>().join(" ");
        run("ovn-nbctl", &["lsp-set-addresses", &self.name, &entry]).await?;
        sync().await
    }
}

fn link_name() -> String {
    static MADE: AtomicUsize = AtomicUsize::new(0);
    format!("veth{}", MADE.fetch_add(1, Ordering::Relaxed))
}

fn parse(address: &str) -> Result<IpNet> {
    address.parse().with_context(|| format!("{address:?} is not an address with a prefix length"))
}

async fn bring_up(namespace: &Namespace, link: &str, addresses: &[IpNet]) -> Result<()> {
    // The userspace datapath does not finish offloaded checksums: ping would pass and TCP would not.
    namespace.run(&format!("ethtool -K {link} tx off")).await?;
    namespace.run(&format!("ip link set {link} up")).await?;
    for address in addresses {
        add_address(namespace, link, *address).await?;
    }
    Ok(())
}

async fn add_address(namespace: &Namespace, link: &str, address: IpNet) -> Result<()> {
    let flags = if address.addr().is_ipv6() { "nodad" } else { "" };
    namespace.run(&format!("ip address add {address} dev {link} {flags}")).await.map(drop)
}
