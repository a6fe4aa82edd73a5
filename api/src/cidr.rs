//! Networks and addresses, parsed as strictly as the API server's CEL library parses them.

use std::{borrow::Cow, fmt, net::IpAddr, str::FromStr};

use ipnet::IpNet;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};

/// An IP address family.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, strum::Display)]
pub enum Family {
    /// IPv4.
    #[strum(serialize = "IPv4")]
    V4,
    /// IPv6.
    #[strum(serialize = "IPv6")]
    V6,
}

impl Family {
    /// Both families, IPv4 first.
    pub const BOTH: [Self; 2] = [Self::V4, Self::V6];

    /// The family of an address.
    pub fn of(address: IpAddr) -> Self {
        if address.is_ipv4() { Self::V4 } else { Self::V6 }
    }
}

/// Why a text is no address or network.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum AddressError {
    /// Not an address.
    #[error("{0:?} is not an IP address: write one such as 10.0.0.10 or fd00::10")]
    Address(String),
    /// Not an address with a prefix length.
    #[error("{0:?} is not a CIDR: write one such as 10.0.0.0/24 or fd00::/64")]
    Cidr(String),
    /// An address inside a network, where the network was meant.
    #[error("{0} has host bits set: write {network}", network = .0.trunc())]
    HostBits(IpNet),
}

/// One IP address.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct Address(pub IpAddr);

impl FromStr for Address {
    type Err = AddressError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        // ::ffff:10.0.0.1 belongs to either family, depending on who reads it.
        let address = text.parse().ok().filter(|address: &IpAddr| address.to_canonical() == *address);
        address.map(Self).ok_or_else(|| AddressError::Address(text.into()))
    }
}

/// A network. It never has host bits, and sorts by address and then by length.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct Cidr(IpNet);

impl Cidr {
    /// The network that an address with a prefix length lies in.
    pub fn around(net: IpNet) -> Self {
        Self(net.trunc())
    }

    /// The same network as an [`IpNet`].
    pub fn net(self) -> IpNet {
        self.0
    }

    /// Its address family.
    pub fn family(self) -> Family {
        Family::of(self.0.addr())
    }

    /// Whether all of `other` lies in this network.
    pub fn covers(self, other: Self) -> bool {
        self.0.contains(&other.0)
    }

    /// Whether an address lies in this network.
    pub fn contains(self, address: IpAddr) -> bool {
        self.0.contains(&address)
    }

    /// Whether the two share an address.
    pub fn overlaps(self, other: Self) -> bool {
        self.covers(other) || other.covers(self)
    }

    /// Whether this is `0.0.0.0/0` or `::/0`.
    pub fn is_default(self) -> bool {
        self.0.prefix_len() == 0
    }
}

impl FromStr for Cidr {
    type Err = AddressError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        // ipnet's own parser allows leading zeros, which some readers take for octal.
        let parse = || {
            let (address, digits) = text.split_once('/')?;
            let length = digits.parse::<u8>().ok().filter(|length| length.to_string() == digits)?;
            IpNet::new(address.parse::<Address>().ok()?.0, length).ok()
        };
        let net = parse().ok_or_else(|| AddressError::Cidr(text.into()))?;
        if net == net.trunc() { Ok(Self(net)) } else { Err(AddressError::HostBits(net)) }
    }
}

impl fmt::Debug for Cidr {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

macro_rules! text_checked_by_cel {
    ($name:ident, max = $max:expr, rule = $rule:expr, message = $message:expr) => {
        impl TryFrom<String> for $name {
            type Error = AddressError;

            fn try_from(text: String) -> Result<Self, Self::Error> {
                text.parse()
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                fmt::Display::fmt(&self.0, f)
            }
        }

        impl JsonSchema for $name {
            fn inline_schema() -> bool {
                true
            }

            fn schema_name() -> Cow<'static, str> {
                stringify!($name).into()
            }

            fn json_schema(_: &mut SchemaGenerator) -> Schema {
                json_schema!({
                    "type": "string",
                    "maxLength": $max,
                    "x-kubernetes-validations": [{ "rule": $rule, "message": $message }],
                })
            }
        }
    };
}

text_checked_by_cel!(
    Address,
    max = 45,
    rule = "isIP(self)",
    message = "must be an IP address, such as 10.0.0.10 or fd00::10"
);
text_checked_by_cel!(
    Cidr,
    max = 49,
    rule = "isCIDR(self) && cidr(self).ip() == cidr(self).masked().ip()",
    message = "must be a CIDR with no host bits, such as 10.0.0.0/24 or fd00::/64"
);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn host_bits_are_refused_with_the_network_that_was_meant() {
        let error = "10.0.0.1/24".parse::<Cidr>().unwrap_err();
        assert_eq!(error.to_string(), "10.0.0.1/24 has host bits set: write 10.0.0.0/24");
    }

    #[test]
    fn ipv6_is_printed_as_kube_ovn_requires() {
        assert_eq!("FD00:0:0::/64".parse::<Cidr>().unwrap().to_string(), "fd00::/64");
    }

    #[test]
    fn families_never_overlap() {
        let [v4, v6, inner] = ["0.0.0.0/0", "::/0", "10.0.0.0/8"].map(|text| text.parse::<Cidr>().unwrap());
        assert!(!v4.overlaps(v6));
        assert!(v4.overlaps(inner) && inner.overlaps(v4) && !inner.covers(v4));
    }
}
