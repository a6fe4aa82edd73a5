//! Input that is too large, or made to mislead.

use std::{fs, os::unix::fs::symlink};

use proptest::{collection::vec, prelude::*, sample::Index, test_runner::RngSeed};
use serde_json::json;

use super::{Folder, PEERING, case};

const FORMATS: [&str; 4] = ["text", "json", "markdown", "github"];

#[test]
fn each_limit_is_named() {
    let laughs = (1..30).fold("a0: &a0 [x, x]\n".to_owned(), |text, n| {
        text + &format!("a{n}: &a{n} [*a{0}, *a{0}]\n", n - 1)
    });
    let folder = Folder::with(&[
        ("documents", "a\n---\n".repeat(200_001)),
        ("items", format!("{{kind: List, items: [{}]}}", "0,".repeat(200_001))),
        ("deep", "[".repeat(129) + &"]".repeat(129)),
        ("deeper", "[".repeat(100_000)),
        ("deep-aliases", format!("a: &a {0}x{1}\nb: {0}*a{1}", "[".repeat(100), "]".repeat(100))),
        ("laughs", laughs),
    ]);
    fs::File::create(folder.path("large")).unwrap().set_len((256 << 20) + 1).unwrap();
    for (file, limit) in [
        ("documents", "200,000 documents"),
        ("items", "200,000 documents"),
        ("deep", "128 levels"),
        ("deeper", "128 levels"),
        ("deep-aliases", "128 levels"),
        ("laughs", "aliases"),
        ("large", "256 MiB"),
    ] {
        let (status, text) = folder.run(&format!("check @{file}"));
        assert!(status == 2 && text.contains(limit) && text.contains(file), "{file}: {text:.300}");
    }
}

#[test]
fn a_symlink_loop_is_told_and_everything_is_read_once() {
    let folder = Folder::with(&[("sub/a.yaml", case("transit.yaml"))]);
    for (target, link) in [("..", "sub/up"), ("sub", "twin"), ("self", "self"), ("gone", "dangling.yaml")] {
        symlink(target, folder.path(link)).unwrap();
    }
    assert_eq!(
        folder.findings("check @"),
        ["dangling.yaml:1:1 UnreadableFile", "self:1:1 SymlinkLoop", "sub/up:1:1 SymlinkLoop"]
    );
    assert_eq!(folder.json("check @")["summary"]["ready"], 3);
}

#[test]
fn no_secret_data_is_printed() {
    let secret = |name: &str, data| json!({ "apiVersion": "v1", "kind": "Secret", "metadata": { "name": name, "namespace": "rival" }, "data": data });
    let peering = json!({ "apiVersion": "marline.dev/v1alpha1", "kind": "VpcPeering", "metadata": { "name": "x" }, "spec": { "vpcName": 1 } });
    let (plain, leak) =
        (case("listener-faults.yaml").replace("not-a-key", "hunter2"), json!({ "tls.key": "hunter2!" }));
    for (name, contents) in [
        ("unusable", String::new()),
        ("not base64", secret("broken", &leak).to_string()),
        ("a number", secret("broken", &json!({ "tls.key": 7_654_321 })).to_string()),
        ("nameless", secret("", &leak).to_string()),
        ("in a list", json!({ "kind": "List", "items": [secret("s", &leak), peering] }).to_string()),
        ("in a stream", format!("{}{peering}{}", secret("s", &leak), secret("t", &leak))),
        ("no YAML", "kind: Secret\nstringData:\n  key: hunter2: x\n".into()),
        ("an alias", "kind: Secret\nstringData:\n  key: *hunter2\n".into()),
        ("twice", "apiVersion: v1\nkind: Secret\nmetadata: {name: s}\nstringData:\n  key: hunter2\n  key: hunter2\n".into()),
        ("misspelt", "{apiVersion: marline.dev/v1alpha1, kind: Secret, stringData: {key: hunter2}}".into()),
    ] {
        let folder = Folder::with(&[("a.yaml", &plain), ("b.yaml", &contents)]);
        assert!(contents.is_empty() || folder.findings("check @").iter().any(|it| it.starts_with("b.yaml")), "{name}");
        for format in FORMATS {
            let (_, text) = folder.run(&format!("plan @ -o {format}"));
            assert!(!text.contains("hunter2") && !text.contains("7654321"), "{name}: {text}");
        }
    }
}

#[test]
fn a_name_stays_text() {
    const NAME: &str = "x\u{1b}[2J\u{9b}\u{202e}\n::error::a ##[error]\n```\n# b\"]-->|<b>@all";
    let quoted = |value: serde_json::Value| crate::output::escape::json(&value.to_string());
    // No name or label may hold this, but an ACL may, and a Gateway while its CRD is not in the input.
    let gateway = json!({
        "apiVersion": "gateway.networking.k8s.io/v1", "kind": "Gateway", "metadata": { "name": "g" },
        "spec": { "gatewayClassName": "c", "listeners": [{ "name": NAME, "hostname": NAME, "protocol": "HTTP", "port": 80 }] },
    });
    let acl = json!({ "direction": "from-lport", "priority": 2000, "action": "drop", "match": NAME });
    let acl = format!("10.33.0.0/24, acls: [{}],", quoted(acl));
    let class = "{apiVersion: gateway.networking.k8s.io/v1, kind: GatewayClass, metadata: {name: c}, \
                 spec: {controllerName: marline.dev/gateway}}";
    let folder = Folder::with(&[
        (format!("{NAME}.yaml").as_str(), case("peering-faults.yaml").replace("10.33.0.0/24,", &acl)),
        ("gateway.yaml", format!("{class}\n---\n{}", quoted(gateway))),
        ("other.yaml", quoted(json!({ "apiVersion": "v1", "kind": NAME }))),
        ("key.yaml", format!("{PEERING}spec: {{{}: 1}}", quoted(json!(NAME)))),
    ]);
    let commands = FORMATS.map(|format| format!("plan @ -o {format}"));
    let drawn = [
        "graph",
        "graph -o dot",
        "graph -o markdown",
        "trace 10.33.0.2 10.30.0.2 --vpc faults/pushy -o markdown",
    ];
    for (at, command) in commands.into_iter().chain(drawn.map(|command| format!("{command} @"))).enumerate() {
        if at == FORMATS.len() {
            fs::remove_file(folder.path("key.yaml")).unwrap();
        }
        let (_, text) = folder.run(&command);
        assert!(text.contains("2J"), "{command} does not show it: {text}");
        assert!(!text.contains(['\u{1b}', '\u{9b}', '\u{202e}']), "{command}");
        assert!(
            text.lines().all(|line| !line.starts_with("::error::a") && !line.starts_with("# b")),
            "{command}"
        );
        match command.split(' ').collect::<Vec<_>>()[..] {
            ["graph", "@"] => assert!(!text.contains("<b>") && !text.contains("b\"]")),
            [.., "github"] => assert!(!text.contains("##[")),
            [.., "dot", _] => assert!(text.contains("b\\\"]")),
            _ if command.contains("markdown") => {
                assert!(outside_code_blocks(&text).all(|line| !line.contains("2J")));
            }
            _ => {}
        }
    }
}

#[test]
fn a_comment_is_never_too_long() {
    for value in ["`".repeat(70_000), "`".repeat(900), "é".repeat(40_000)] {
        let each = (0..100).map(|at| {
            format!("{}spec: {{vpcName: a, '{value}': 1}}\n", PEERING.replace("hub", &format!("p{at}")))
        });
        let folder =
            Folder::with(&[("a.yaml", each.take(700_000 / value.len()).collect::<Vec<_>>().join("---\n"))]);
        for command in ["check", "plan"] {
            let (_, text) = folder.run(&format!("{command} @ -o markdown"));
            assert!(text.len() < 65_536 && text.contains("error["), "{} bytes", text.len());
            assert!(outside_code_blocks(&text).all(|line| !line.contains("error[")));
        }
    }
}

fn outside_code_blocks(markdown: &str) -> impl Iterator<Item = &str> {
    let mut fence = 0;
    markdown.lines().filter(move |line| {
        let ticks = line.len() - line.trim_start_matches('`').len();
        fence = match fence {
            0 if ticks >= 3 => ticks,
            _ if ticks >= fence => 0,
            open => open,
        };
        fence == 0
    })
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 300, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..ProptestConfig::default()
    })]

    #[test]
    fn no_mutation_of_a_manifest_panics(
        name in prop::sample::select(vec!["transit.yaml", "peering-faults.yaml", "listener-faults.yaml", "policy-faults.yaml"]),
        edits in vec((any::<Index>(), 0..12_usize, prop::sample::select(vec![
            "", "\n", "é", "\u{feff}", "\t", ": ", "{", "}", "[", "]", "'", "\"", "&a ", "*a", "<<: ", "!!int ", "|\n", "? ", "---\n",
            "...\n", "{{ x }}", "~", "0", "/0", "99999999999999999999", "\r", "\u{85}", "#", "::", "items: ", "- ",
        ])), 1..5),
    ) {
        let mut bytes = case(name).into_bytes();
        for (at, removed, inserted) in edits {
            let at = at.index(bytes.len());
            bytes.splice(at..bytes.len().min(at + removed), inserted.bytes());
        }
        let folder = Folder::with(&[("a.yaml", bytes)]);
        let (status, text) = folder.run("plan @");
        prop_assert_eq!(status == 1, text.contains("error["), "{}", text);
    }
}
