//! Asking `ovn-trace` where a packet would go.

use std::net::IpAddr;

use anyhow::{Context, Result, ensure};

use super::{Guest, Ovn, mac, run};

/// The fate of a connection's first packet. It says nothing of the reply.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Trace {
    /// It leaves OVN at the port of the guest with this name.
    Delivered(String),
    /// It reaches no guest.
    Dropped,
}

/// What a traced packet carries.
#[derive(Clone, Copy, Debug)]
pub enum Service {
    /// The first segment for this port.
    Tcp(u16),
    /// A datagram for this port.
    Udp(u16),
    /// An echo request.
    Ping,
}

impl Ovn {
    /// Traces a TCP packet from a guest's port, with any source address, whatever routes the guest has.
    pub async fn trace(&self, from: &Guest, source: &str, destination: &str) -> Result<Trace> {
        self.trace_to(from, source, destination, Service::Tcp(80)).await
    }

    /// [`Ovn::trace`] for any service.
    pub async fn trace_to(
        &self,
        from: &Guest,
        source: &str,
        destination: &str,
        service: Service,
    ) -> Result<Trace> {
        let switch = from.switch.as_deref().context("an outside host has no port to trace from")?;
        let ip = if destination.parse::<IpAddr>()?.is_ipv4() { "ip4" } else { "ip6" };
        let payload = match service {
            Service::Tcp(port) => format!("tcp.src == 40000 && tcp.dst == {port} && tcp.flags == 2"),
            Service::Udp(port) => format!("udp.src == 40000 && udp.dst == {port}"),
            Service::Ping => if ip == "ip4" { "icmp4.type == 8" } else { "icmp6.type == 128" }.into(),
        };
        let packet = format!(
            "inport == {:?} && eth.src == {} && eth.dst == {} && {ip}.src == {source} && \
             {ip}.dst == {destination} && ip.ttl == 64 && {payload}",
            from.name,
            mac(&from.name),
            mac(&self.first_hop(switch, destination.parse()?).await?),
        );
        // Each pass through connection tracking uses up one of these, and is "established" without.
        let mut args = vec!["--ct=new"; 16];
        args.extend(["--minimal", "--no-friendly-names", switch, &packet]);
        let trace = run("ovn-trace", &args).await?;
        ensure!(trace.starts_with('#'), "ovn-trace did not trace {packet}: {trace}");

        // What follows one of these is a packet that OVN makes in place of ours.
        let replaced = |line: &&str| ["arp {", "nd_ns {", "icmp4 {", "icmp6 {", "tcp_reset {"].contains(line);
        let mut ours = trace.lines().map(str::trim).take_while(|line| !replaced(line));
        let port = ours.find_map(|line| line.strip_prefix("output(\"")?.strip_suffix("\");"));
        Ok(port.map_or(Trace::Dropped, |port| Trace::Delivered(port.to_owned())))
    }

    /// The port on `switch` that holds `destination`, or else the router's.
    async fn first_hop(&self, switch: &str, destination: IpAddr) -> Result<String> {
        let listing = self.nbctl(&["show", switch]).await?;
        let holder = listing
            .split(" port ")
            .skip(1)
            .find(|port| port.split([' ', '"']).any(|word| word.parse() == Ok(destination)));
        let port = holder.or_else(|| Some(listing.split_once("router-port: ")?.1));
        let name = port.and_then(|port| port.split_whitespace().next());
        Ok(name.with_context(|| format!("{switch} has no gateway port"))?.to_owned())
    }
}
