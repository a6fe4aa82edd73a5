//! `marline trace`: where does this packet, or this request, go?

mod packet;
mod url;

use std::{net::IpAddr, num::NonZeroU16, path::PathBuf, str::FromStr};

use anyhow::{Context, ensure};
use marline_peering::trace::{Packet, Payload, Services};

use self::url::{Header, Request, Url};
use crate::{
    output::{Answer, Format, Palette},
    sources,
};

const USAGE: &str = "marline trace URL [-X METHOD] [-H 'NAME: VALUE'] [OPTIONS] [PATH]...
       marline trace SRC_IP DST_IP --vpc NS/NAME [--port TCP/5432] [OPTIONS] [PATH]...";

#[derive(clap::Args)]
#[command(override_usage = USAGE, mut_arg("paths", |it| it.required_unless_present("second")))]
pub struct Args {
    /// An http:// or https:// URL, or the address of a packet's sender
    #[arg(value_name = "URL|SRC_IP")]
    subject: Subject,

    /// The address of the packet's receiver
    // After a URL it is the first of the paths.
    #[arg(value_name = "DST_IP")]
    second: Option<PathBuf>,

    /// The request's method [default: GET]
    #[arg(long, short = 'X', alias = "request", conflicts_with = "vpc")]
    method: Option<http::Method>,

    /// A header of the request; give it once for each
    #[arg(long, short = 'H', value_name = "NAME: VALUE", conflicts_with = "vpc")]
    header: Vec<Header>,

    /// The sender's VPC, as its tenant calls it; or a Vpc's own name
    #[arg(long, value_name = "NS/NAME")]
    vpc: Option<String>,

    /// What to trace, such as TCP/5432, UDP/53 or SCTP/38412 [default: ICMP]
    #[arg(long, value_name = "PROTOCOL/PORT", value_parser = one_service, conflicts_with_all = ["tcp", "udp"])]
    port: Option<Payload>,

    /// The same as --port TCP/PORT
    #[arg(long, value_name = "PORT", conflicts_with = "udp")]
    tcp: Option<NonZeroU16>,

    /// The same as --port UDP/PORT
    #[arg(long, value_name = "PORT")]
    udp: Option<NonZeroU16>,

    #[arg(long, short, value_enum, default_value_t)]
    output: Format,

    #[command(flatten)]
    sources: sources::Args,
}

#[derive(Clone)]
enum Subject {
    Url(Url),
    Sender(IpAddr),
}

impl FromStr for Subject {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        if text.contains("://") {
            return text.parse().map(Self::Url);
        }
        text.parse().map(Self::Sender).map_err(|_| "give an IP address, or a URL with http:// or https://")
    }
}

fn one_service(text: &str) -> Result<Payload, &'static str> {
    text.parse::<Services>()?.only().ok_or("a packet has one port: write one such as TCP/5432, or ICMP")
}

pub fn main(args: Args, palette: Palette) -> anyhow::Result<Answer> {
    let Args { subject, second, method, header, vpc, port, tcp, udp, output, sources } = args;
    match subject {
        Subject::Url(url) => {
            ensure!(
                vpc.is_none() && port.is_none() && tcp.or(udp).is_none(),
                "--vpc, --port, --tcp and --udp are for a packet: leave them out, and put any port in the URL"
            );
            let request = Request::new(url, method.unwrap_or_default(), header);
            url::main(&request, &sources.led_by(second), output, palette)
        }
        Subject::Sender(source) => {
            let destination = second.and_then(|it| it.to_str()?.parse().ok());
            let destination =
                destination.context("DST_IP must be the receiver's IP address: give it after SRC_IP")?;
            let vpc = vpc.context("a packet starts in a VPC: name it with --vpc")?;
            let payload =
                tcp.map(|port| Payload::Tcp(port.get())).or(udp.map(|port| Payload::Udp(port.get())));
            let packet = Packet { source, destination, payload: port.or(payload).unwrap_or(Payload::Ping) };
            packet::main(packet, &vpc, &sources, output, palette)
        }
    }
}
