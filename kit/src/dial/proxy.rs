//! Which proxy to use. No message here holds its credentials.

use std::{env, fmt};

use base64::{Engine, engine::general_purpose::STANDARD};
use hyper::{Uri, header::HeaderValue, http::uri::Authority};
use percent_encoding::percent_decode_str;

use super::no_proxy;

pub struct Proxy {
    pub(super) scheme: Scheme,
    /// With a port, and without the credentials.
    pub(super) address: Uri,
    pub(super) credentials: Option<Credentials>,
    setting: &'static str,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::EnumString, strum::Display)]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
pub(super) enum Scheme {
    Http,
    Https,
    /// The proxy resolves names under either spelling.
    #[strum(to_string = "socks5", serialize = "socks5h")]
    Socks5,
}

pub(super) struct Credentials {
    user: Vec<u8>,
    password: Vec<u8>,
}

#[derive(Debug, thiserror::Error)]
#[error(
    "{0} is not the URL of a proxy: write http://HOST:PORT, https://HOST:PORT or socks5://HOST:PORT, \
     with any USER:PASSWORD@ percent-encoded"
)]
pub struct BadProxy(&'static str);

impl Proxy {
    /// The proxy that `HTTPS_PROXY` and `NO_PROXY` choose for a URL.
    pub fn from_environment(to: &Uri) -> Result<Option<Self>, BadProxy> {
        let first_set = |names: [&'static str; 2]| {
            let set = |name| Some((name, env::var(name).ok().filter(|value| !value.trim().is_empty())?));
            names.into_iter().find_map(set)
        };
        let (_, exceptions) = first_set(["NO_PROXY", "no_proxy"]).unwrap_or_default();
        first_set(["HTTPS_PROXY", "https_proxy"])
            .filter(|_| to.scheme_str() == Some("https") && !no_proxy::exempts(&exceptions, to))
            .map(|(setting, url)| Self::parse(setting, &url))
            .transpose()
    }

    /// Reads the value of `setting`. One without a scheme means `http`.
    pub fn parse(setting: &'static str, url: &str) -> Result<Self, BadProxy> {
        let parse = || {
            let (scheme, rest) = url.trim().split_once("://").unwrap_or(("http", url.trim()));
            let scheme = scheme.parse().ok()?;
            let (credentials, rest) = match rest.rsplit_once('@') {
                Some((credentials, rest)) => (Some(Credentials::decode(credentials)), rest),
                None => (None, rest),
            };
            let authority: Authority = rest.split('/').next()?.parse().ok()?;
            let host = Some(authority.host()).filter(|host| !host.is_empty())?;
            let (spoken, usual_port) = match scheme {
                Scheme::Http => ("http", 80),
                Scheme::Https => ("https", 443),
                Scheme::Socks5 => ("http", 1080),
            };
            let port = if authority == host { usual_port } else { authority.port_u16()? };
            let address = format!("{spoken}://{host}:{port}").parse().ok()?;
            Some(Self { scheme, address, credentials, setting })
        };
        parse().ok_or(BadProxy(setting))
    }
}

impl fmt::Display for Proxy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let authority = self.address.authority().map_or("", Authority::as_str);
        write!(f, "the proxy {}://{authority} that {} names", self.scheme, self.setting)?;
        if self.setting.eq_ignore_ascii_case("HTTPS_PROXY") {
            f.write_str(" (a host in NO_PROXY is reached directly)")?;
        }
        Ok(())
    }
}

impl Credentials {
    fn decode(text: &str) -> Self {
        let (user, password) = text.split_once(':').unwrap_or((text, ""));
        Self { user: percent_decode_str(user).collect(), password: percent_decode_str(password).collect() }
    }

    pub(super) fn as_header(&self) -> Option<HeaderValue> {
        let encoded = STANDARD.encode([&*self.user, &*self.password].join(&b':'));
        let mut header = HeaderValue::try_from(format!("Basic {encoded}")).ok()?;
        header.set_sensitive(true);
        Some(header)
    }

    pub(super) fn as_text(&self) -> (String, String) {
        (String::from_utf8_lossy(&self.user).into(), String::from_utf8_lossy(&self.password).into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_url_is_read_as_people_write_it_and_shown_without_its_credentials() {
        for (url, shown, credentials) in [
            ("proxy.test:3128", "http://proxy.test:3128", None),
            (" HTTP://proxy.test/ ", "http://proxy.test:80", None),
            ("https://me@[fd00::1]", "https://[fd00::1]:443", Some(("me", ""))),
            ("socks5h://me:p%40ss:w@rd@proxy.test", "socks5://proxy.test:1080", Some(("me", "p@ss:w@rd"))),
        ] {
            let proxy = Proxy::parse("X", url).unwrap();
            assert_eq!(proxy.to_string(), format!("the proxy {shown} that X names"));
            let found = proxy.credentials.map(|found| found.as_text());
            assert_eq!(found.as_ref().map(|(user, password)| (&**user, &**password)), credentials);
        }
        for bad in
            ["ftp://proxy.test", "http://", "http://:80", "http://a b", "proxy.test:99999", "me:secret"]
        {
            assert!(Proxy::parse("X", bad).is_err(), "{bad}");
        }
    }
}
