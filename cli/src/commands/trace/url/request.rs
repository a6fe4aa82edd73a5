//! A request, as Envoy has it by the time that it chooses a route.

use std::{collections::BTreeMap, fmt, str::FromStr};

use http::{Method, Uri};
use marline_xds::model::{HeaderName, HeaderValue};

#[derive(Clone)]
pub struct Url {
    pub is_secure: bool,
    pub port: u16,
    uri: Uri,
}

impl FromStr for Url {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let uri: Uri =
            text.parse().map_err(|_| "it is no URL: name a host, and percent-encode any spaces")?;
        let (is_secure, usual) = match uri.scheme_str() {
            Some("http") => (false, 80),
            Some("https") => (true, 443),
            _ => return Err("start it with http:// or https://"),
        };
        let (authority, host) =
            (uri.authority().map_or("", |it| it.as_str()), uri.host().unwrap_or_default());
        if host.is_empty() || authority.contains('@') {
            return Err("name a host, with no user or password");
        }
        let port = if authority == host { Some(usual) } else { uri.port_u16().filter(|port| *port > 0) };
        Ok(Self { is_secure, port: port.ok_or("use a port from 1 to 65535")?, uri })
    }
}

#[derive(Clone)]
pub struct Header(HeaderName, HeaderValue);

impl FromStr for Header {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (name, value) = text.split_once(':').ok_or("write it as 'NAME: VALUE'")?;
        Ok(Self(name.parse()?, value.parse()?))
    }
}

pub struct Request {
    pub url: Url,
    pub method: Method,
    /// For TLS. It is the URL's, whatever `Host` says.
    pub server_name: String,
    /// In lower case, and without its port.
    pub host: String,
    /// Normalized, and without its query.
    pub path: String,
    headers: BTreeMap<String, Vec<String>>,
}

impl Request {
    pub fn new(url: Url, method: Method, given: Vec<Header>) -> Self {
        let mut headers = BTreeMap::<String, Vec<String>>::new();
        // Envoy believes these of no client.
        let is_cleared = |name: &str| name.starts_with("x-forwarded-") || name.starts_with("x-envoy-");
        for Header(name, value) in given.into_iter().filter(|it| !is_cleared(&it.0)) {
            headers.entry(name.to_string()).or_default().push(value.to_string());
        }
        headers.insert("x-forwarded-proto".into(), vec![url.uri.scheme_str().unwrap_or_default().into()]);
        let of_url = url.uri.authority().map(ToString::to_string);
        let authority = headers.remove("host").map(|all| all.join(",")).or(of_url).unwrap_or_default();
        let colon = authority.rfind(':').filter(|_| !authority.ends_with(']'));
        let (host, port) = authority.split_at(colon.unwrap_or(authority.len()));
        headers.insert("host".into(), vec![format!("{}{port}", undotted(host))]);
        Self {
            server_name: undotted(url.uri.host().unwrap_or_default()).to_ascii_lowercase(),
            host: undotted(host).to_ascii_lowercase(),
            path: normalized(url.uri.path()),
            url,
            method,
            headers,
        }
    }

    /// Envoy tries each value of a repeated header on its own.
    pub fn header(&self, name: &str) -> Vec<&str> {
        self.headers.get(name).into_iter().flatten().map(String::as_str).collect()
    }

    pub fn query(&self) -> Option<&str> {
        self.url.uri.query()
    }

    /// The first of that name, undecoded.
    pub fn parameter(&self, name: &str) -> Option<&str> {
        let mut pairs = self.query()?.split('&').map(|it| it.split_once('=').unwrap_or((it, "")));
        pairs.find_map(|(key, value)| (key == name).then_some(value))
    }

    pub fn is_grpc(&self) -> bool {
        let rest = self.header("content-type").first().and_then(|it| it.strip_prefix("application/grpc"));
        rest.is_some_and(|it| it.is_empty() || it.starts_with('+'))
    }

    pub fn is_preflight(&self) -> bool {
        let has = |name| self.header(name).iter().any(|it| !it.is_empty());
        self.method == Method::OPTIONS && has("origin") && has("access-control-request-method")
    }

    /// Whether a segment `.` or `..` would appear once a backend decodes the path.
    pub fn hides_dot_segment(&self) -> bool {
        let decoded =
            self.path.to_ascii_lowercase().replace("%2f", "/").replace("%5c", "/").replace("%3b", ";");
        decoded.split('/').any(|segment| matches!(segment.split(';').next(), Some("." | "..")))
    }
}

impl fmt::Display for Request {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.method, self.url.uri)
    }
}

fn undotted(host: &str) -> &str {
    host.strip_suffix('.').unwrap_or(host)
}

/// Escapes that are not needed are decoded, the others keep their case, and `.` and `..` are resolved.
fn normalized(path: &str) -> String {
    let path = path.replace('\\', "/");
    let mut parts = path.split('%');
    let mut decoded = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let escape =
            part.split_at_checked(2).and_then(|(hex, rest)| Some((u8::from_str_radix(hex, 16).ok()?, rest)));
        match escape.filter(|(byte, _)| byte.is_ascii_alphanumeric() || b"-._~".contains(byte)) {
            Some((byte, rest)) => decoded.extend([char::from(byte)].into_iter().chain(rest.chars())),
            None => decoded.extend(["%", part]),
        }
    }
    let mut segments = Vec::new();
    for segment in decoded.split('/').skip(1) {
        match segment {
            "." => {}
            ".." => drop(segments.pop()),
            _ => segments.push(segment),
        }
    }
    segments.extend((decoded.ends_with("/.") || decoded.ends_with("/..")).then_some(""));
    format!("/{}", segments.join("/"))
}
