//! `trace URL`.

use serde_json::{Value, json};

use super::{Folder, gateway_case};

fn shop() -> Folder {
    Folder::with(&[("a.yaml", gateway_case("gateway.yaml"))])
}

/// Each answer's route, rule, status, and redirect or backends.
fn gist(trace: &Value) -> String {
    let answer = |it: &Value| {
        let backends = it["backends"].as_array().unwrap().iter().map(|it| &it["name"]);
        let parts =
            [&it["route"]["name"], &it["rule"], &it["status"], &it["location"]].into_iter().chain(backends);
        parts
            .filter(|it| !it.is_null())
            .map(|it| it.to_string().replace('"', ""))
            .collect::<Vec<_>>()
            .join(" ")
    };
    trace["answers"].as_array().unwrap().iter().map(answer).collect::<Vec<_>>().join("; ")
}

#[test]
fn a_request_is_matched_as_envoy_matches_it() {
    let table = [
        ("https://shop.example.com", "store 0 web"),
        ("https://SHOP.example.com.:443/api/x", "store 1 api canary"),
        ("https://shop.example.com/apis", "store 0 web"),
        ("https://shop.example.com/x/%2E%2e/%61pi", "store 1 api canary"),
        ("https://shop.example.com//api", "store 0 web"),
        ("https://shop.example.com/x/..%2Fapi", "store 0 403"),
        ("https://shop.example.com/api -H x-canary:a -H X-Canary:b", "store 1 api canary"),
        ("https://shop.example.com/api -H x-canary:z -H X-Canary:a,b", "store 2 canary"),
        ("https://shop.example.com/api -H x-canary:a", "store 1 api canary"),
        ("https://shop.example.com/api -H x-canary:a,b -X DELETE", "store 3 500"),
        ("https://shop.example.com/item/12?v=a%20b&v=c", "store 4 api"),
        ("https://shop.example.com/item/12?v=c&v=a%20b", "store 0 web"),
        ("https://shop.example.com/item/12?v=a+b", "store 0 web"),
        ("https://shop.example.com/item/12x?v=a%20b", "store 0 web"),
        ("https://blog.example.com/ -H Host:shop.example.com:1", "store 0 web"),
        ("https://blog.example.com/", "404"),
        ("https://example.com/", ""),
        ("http://example.com/", "404"),
        ("http://shop.example.com:443/", ""),
        ("http://a.b.example.com/x?y", "to-https 0 301 https://a.b.example.com/x?y"),
    ];
    let folder = shop();
    for (request, expected) in table {
        assert_eq!(gist(&folder.json(&format!("trace {request} @"))), expected, "{request}");
    }
}

#[test]
fn the_answer_and_its_misses_in_every_format() {
    let commands = [
        "trace https://shop.example.com/api/orders @",
        "trace https://blog.example.com/api @ -o github",
        "trace https://shop.example.com:8443/ @ -o markdown",
        "trace http://shop.example.com/ @ -o json",
    ];
    let folder = shop();
    let runs = commands.map(|command| (command, folder.run(command)));
    insta::assert_snapshot!(
        runs.map(|(command, (status, text))| format!("$ marline {command}\n{text}exit {status}\n"))
            .join("\n")
    );
}

#[test]
fn a_listener_set_redirects_and_each_fleet_answers_for_itself() {
    let folder = Folder::with(&[
        ("a.yaml", gateway_case("gateway.yaml")),
        ("b.yaml", gateway_case("shared-fleet.yaml")),
    ]);
    let trace = |request| gist(&folder.json(&format!("trace {request} @b.yaml")));
    assert_eq!(trace("https://blog.example.com/admin/x"), "blog 1 admin");
    assert_eq!(trace("http://blog.example.com/admin?a"), "301 https://blog.example.com/admin?a");
    assert_eq!(trace("http://blog.example.com/ -X POST"), "308 https://blog.example.com/");
    assert_eq!(trace("http://blog.example.com/.well-known/acme-challenge/x"), "solver 0 admin");
    assert_eq!(trace("https://blog.example.com/ -H host:other.example.com"), "421");
    let both = folder.json("trace https://blog.example.com/ @");
    assert_eq!(gist(&both), "blog 0 pages; 404");
    assert_eq!(
        both["answers"][0]["listener"],
        json!({"kind": "ListenerSet", "namespace": "edge", "name": "blog", "listener": "web"})
    );
}

#[test]
fn a_backend_that_is_not_valid_keeps_its_share() {
    let folder = Folder::with(&[(
        "a.yaml",
        gateway_case("gateway.yaml").replace("kind: Service}]", "kind: Secret}]"),
    )]);
    let answer = |headers| {
        folder.json(&format!("trace https://shop.example.com/api @{headers}"))["answers"][0].clone()
    };
    let (some, all) = (answer(""), answer(" -H x-canary:a,b"));
    assert_eq!(
        [&some["status"], &some["backends"][1]["status"], &all["status"]],
        [&json!(null), &json!(500), &json!(500)]
    );
    assert!(all["backends"][0]["cause"].as_str().unwrap().contains("ReferenceGrant"), "{all}");
}

#[test]
fn the_two_forms_do_not_mix() {
    let table = [
        ("trace http://a/ @ --vpc a/b", "are for a packet"),
        ("trace 10.0.0.1 10.0.0.2 @", "--vpc"),
        ("trace 10.0.0.1 @ --vpc a/b", "DST_IP"),
        ("trace 10.0.0.1 10.0.0.2 --vpc a/b", "give a PATH"),
    ];
    for (command, advice) in table {
        let (status, text) = shop().run(command);
        assert!(status == 2 && text.contains(advice), "{command}: {text}");
    }
}
