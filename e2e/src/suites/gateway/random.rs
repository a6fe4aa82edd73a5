//! Seeded routes and requests, from so few words that they often meet.

use marline_xds::model::Expression;
use serde_json::{Value, json};

use super::world::signed;
use crate::suites::faults::dice::Dice;

/// Each listener's name, and its hostname as a field.
pub const LISTENERS: [(&str, &str); 3] =
    [("any", ""), ("wild", "hostname: '*.shop.test'"), ("exact", "hostname: www.shop.test")];
const HOSTNAMES: [&str; 6] =
    ["www.shop.test", "api.shop.test", "*.shop.test", "*.eu.shop.test", "*.test", "other.test"];
const HOSTS: [&str; 7] = [
    "www.shop.test",
    "WWW.Shop.test",
    "api.shop.test",
    "a.eu.shop.test",
    "shop.test",
    "other.test",
    "example.com",
];
const PATHS: [&str; 7] = ["/", "/a", "/a/", "/a/b", "/ab", "/A", "/a/7"];
const ODD_PATHS: [&str; 5] = ["/a/b/c", "/b", "/b/../a", "/%61", "//a"];
const PATH_EXPRESSIONS: [&str; 6] = ["/a.*", "/a/[0-9]+", "(?i)/a", "/(a|b)/?", "a", r"^/\w+/b$"];
const METHODS: [&str; 3] = ["GET", "POST", "DELETE"];
const HEADERS: [&str; 3] = ["x-one", "X-One", "x-two"];
const PARAMETERS: [&str; 3] = ["p", "P", "q"];
const VALUES: [&str; 3] = ["1", "12", "on"];
const VALUE_EXPRESSIONS: [&str; 3] = [r"\d", "1.*", "(?i)ON|12"];
/// Where the dialects of regular expressions differ.
#[rustfmt::skip]
const TOKENS: &[&str] = &[
    "a", "Z", "7", "/", "-", ".", "é", "ſ", " ", "#", "&", "~", ",", ":", "<", "|", "^", "$", "(", ")", "(?:", "(?i)", "(?-i)", "(?s:",
    "(?U)", "(?m)", "(?P<n>", "(?<n>", "(?<1>", "()", "[", "]", "[^", "[a-z]", r"[^\s\S]", r"[\d-]", r"[\w.-]", r"[a\-z]", "[[:alpha:]]",
    "[[:^word:]]", "[:alpha:]", "*", "+", "?", "*?", "??", "{", "}", "{0}", "{2}", "{2,}", "{,2}", "{1,30}", "{900}", r"\d", r"\W",
    r"\s", r"\b", r"\B", r"\A", r"\z", r"\Z", r"\.", r"\/", r"\-", r"\_", r"\ ", r"\#", r"\%", r"\a", r"\f", r"\v", r"\0", r"\x41",
    r"\xff", r"\x{10FFFF}", r"\x{D800}", r"\Q", r"\C", r"\b{start}", r"\\",
];

#[derive(Debug)]
pub struct Request {
    pub method: &'static str,
    pub host: &'static str,
    pub target: String,
    pub headers: Vec<String>,
}

impl Request {
    pub fn new(dice: &mut Dice) -> Self {
        let path = if dice.roll(5) == 0 { pick(dice, &ODD_PATHS) } else { pick(dice, &PATHS) };
        let query =
            some(dice, 4, |dice| format!("{}={}", pick(dice, &PARAMETERS), pick(dice, &VALUES))).join("&");
        Self {
            method: pick(dice, &METHODS),
            host: pick(dice, &HOSTS),
            target: if query.is_empty() { path.into() } else { format!("{path}?{query}") },
            headers: some(dice, 4, |dice| format!("{}: {}", pick(dice, &HEADERS), pick(dice, &VALUES))),
        }
    }
}

/// The spec of an HTTPRoute on the Gateway `site`. Each rule signs its replies as `name/index`.
pub fn route(dice: &mut Dice, name: &str) -> String {
    let section =
        if dice.roll(3) == 0 { format!("sectionName: {}", pick(dice, &LISTENERS).0) } else { String::new() };
    let hostnames = json!(some(dice, 3, |dice| pick(dice, &HOSTNAMES)));
    let rules = (0..=dice.roll(3)).map(|index| {
        let matches: Value = (0..=dice.roll(2)).map(|_| matches(dice)).collect();
        let backend = pick(dice, &["shop", "shop", "shop", "other", "other", "other", "gone"]);
        format!(
            "{{matches: {matches}, {}, backendRefs: [{{name: {backend}, port: 80}}]}}",
            signed(&format!("{name}/{index}"))
        )
    });
    format!(
        "parentRefs: [{{name: site, {section}}}], hostnames: {hostnames}, rules: [{}]",
        rules.collect::<Vec<_>>().join(", ")
    )
}

fn matches(dice: &mut Dice) -> Value {
    let (type_, path) = match dice.roll(4) {
        0 => ("Exact", pick(dice, &PATHS)),
        1 => ("RegularExpression", pick(dice, &PATH_EXPRESSIONS)),
        _ => ("PathPrefix", pick(dice, &PATHS)),
    };
    let mut all = json!({"path": {"type": type_, "value": path}});
    if dice.roll(4) == 0 {
        all["method"] = pick(dice, &METHODS).into();
    }
    for (field, mut names) in [("headers", HEADERS), ("queryParams", PARAMETERS)] {
        dice.shuffle(&mut names);
        let count = pick(dice, &[0, 0, 0, 1, 1, 2]);
        let condition = |name| match dice.roll(2) {
            0 => json!({"name": name, "value": pick(dice, &VALUES)}),
            _ => json!({"name": name, "type": "RegularExpression", "value": pick(dice, &VALUE_EXPRESSIONS)}),
        };
        all[field] = names.into_iter().take(count).map(condition).collect();
    }
    all
}

/// The spec of an HTTPRoute with 256 odd expressions, all of which marline lets through.
pub fn expressions(dice: &mut Dice) -> String {
    let mut spent = 0;
    let mut expression = || loop {
        let text: String = (0..=dice.roll(7)).map(|_| pick(dice, TOKENS)).collect();
        // Once half of a route's budget is gone, only cheap ones are taken.
        let cost = text.parse::<Expression>().ok().map(|it| it.cost());
        if let Some(cost) = cost.filter(|&cost| spent < 10_000 || cost <= 30) {
            spent += cost;
            break text;
        }
    };
    let mut matches = || {
        let header = |number| json!({"name": format!("x-{number}"), "type": "RegularExpression", "value": expression()});
        json!({"headers": (0..16).map(header).collect::<Value>()})
    };
    let matches: Value = (0..16).map(|_| matches()).collect();
    format!(
        "parentRefs: [{{name: site}}], hostnames: [odd.example], rules: [{{matches: {matches}, backendRefs: [{{name: shop, port: 80}}]}}]"
    )
}

fn pick<T: Copy>(dice: &mut Dice, all: &[T]) -> T {
    all[dice.roll(all.len())]
}

/// Fewer than `limit`.
fn some<T>(dice: &mut Dice, limit: usize, make: impl Fn(&mut Dice) -> T) -> Vec<T> {
    (0..dice.roll(limit)).map(|_| make(dice)).collect()
}
