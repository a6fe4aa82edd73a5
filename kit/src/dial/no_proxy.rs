//! `NO_PROXY`, by the rules of Go's HTTP client, so that one list serves kubectl and us. The matchers of kube
//! and hyper-util each differ from those in ports and subdomains.

use std::net::IpAddr;

use hyper::Uri;
use ipnet::IpNet;

/// Whether an `https` URL is reached directly. Loopback always is, and an entry that makes no sense matches nothing.
pub fn exempts(list: &str, url: &Uri) -> bool {
    let host = url.host().unwrap_or_default().to_ascii_lowercase();
    let (address, port) = (address(&host), url.port_u16().unwrap_or(443));
    let matches = |entry: &str| {
        if let Ok(network) = entry.parse::<IpNet>() {
            return address.is_some_and(|address| network.contains(&address));
        }
        let (name, only_port) = match entry.rsplit_once(':') {
            Some((name, port)) if self::address(entry).is_none() => (name, Some(port)),
            _ => (entry, None),
        };
        let is_host = match address {
            Some(address) => self::address(name) == Some(address),
            None => is_within(&host, name),
        };
        entry == "*" || (is_host && only_port.is_none_or(|only| only.parse() == Ok(port)))
    };
    host == "localhost"
        || address.is_some_and(|address| address.is_loopback())
        || list.to_ascii_lowercase().split(',').map(str::trim).any(matches)
}

fn address(text: &str) -> Option<IpAddr> {
    let bare = text.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')).unwrap_or(text);
    bare.parse().ok().as_ref().map(IpAddr::to_canonical)
}

/// A name stands for itself and its subdomains; with `.` or `*.` before it, for the subdomains alone.
fn is_within(host: &str, name: &str) -> bool {
    let parent = name.strip_prefix("*.").or(name.strip_prefix('.')).unwrap_or(name);
    !name.is_empty() && (host == name || host.strip_suffix(parent).is_some_and(|rest| rest.ends_with('.')))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_form_of_entry_matches_what_it_does_in_go() {
        let table: [(&str, &[&str], &[&str]); 6] = [
            (
                "API.corp.test:6443",
                &[
                    "*",
                    "a, *",
                    "api.corp.test",
                    "CORP.test",
                    ".corp.test",
                    "*.corp.test",
                    "corp.test:6443",
                    ",x y,test,",
                ],
                &["", ",", "orp.test", ".api.corp.test", "corp.test:443", "*corp.test", ":6443", "0.0.0.0/0"],
            ),
            ("api.test", &["api.test:443"], &["api.test:80", "https://api.test"]),
            (
                "10.96.0.1:443",
                &["10.96.0.1", "10.96.0.1:443", "10.96.0.0/12", "10.96.3.4/16", "::ffff:10.96.0.1"],
                &["10.96.0.10", "10.96.0.1:6443", "10.0.0.0/16", ".0.1", "10.96.*", "10.96.0.0/33", "::/0"],
            ),
            (
                "[fd00::1]:6443",
                &["fd00::1", "FD00:0::1", "[fd00::1]", "[fd00::1]:6443", "fd00::/8"],
                &["fd00::2", "[fd00::1]:443", "10.0.0.0/8"],
            ),
            ("127.0.0.2:6443", &[""], &[]),
            ("localhost", &[""], &[]),
        ];
        for (server, direct, proxied) in table {
            let url = format!("https://{server}").parse().unwrap();
            for list in direct.iter().chain(proxied) {
                assert_eq!(exempts(list, &url), direct.contains(list), "{server} under {list:?}");
            }
        }
    }
}
