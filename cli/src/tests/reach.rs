//! Ports and directions in what the commands say, and `reach` as a pipeline's assertion.

use super::{Folder, case};

const DATABASE: &str = "reach @ --to payments/ledger/db --except-from payments --expect none";

fn with(edits: &[(&str, &str)]) -> Folder {
    let text = edits.iter().fold(case("rules.yaml"), |text, (old, new)| {
        assert!(text.contains(old), "{old}");
        text.replace(old, new)
    });
    Folder::with(&[("net.yaml", text)])
}

#[test]
fn each_command_speaks_of_ports() {
    let changed = case("rules.yaml").replace(r#"ports: ["443"]"#, r#"ports: ["8443-8449"]"#);
    let folder = Folder::with(&[("old/net.yaml", case("rules.yaml")), ("new/net.yaml", changed)]);
    let commands = [
        "check @old --strict",
        "reach @old",
        "reach @old --from shop --to payments --port TCP/443 --expect some -o json",
        "plan @new --base @old",
        "trace 10.131.0.2 10.132.0.2 @old --vpc shop/web --port TCP/443",
        "trace 10.131.0.2 10.132.0.2 @old --vpc shop/web --port TCP/22",
        "graph @old",
    ];
    insta::assert_snapshot!(
        commands.map(|command| format!("$ marline {command}\n{}", folder.run(command).1)).join("\n")
    );
}

#[test]
fn an_assertion_fails_on_whatever_may_open_the_way() {
    let database = "cidrBlock: 10.132.0.32/27, private: true";
    let offered = ("subnets: [api], inbound: {default: Deny}}", "inbound: {default: Deny}}");
    let acl = |rule: &str| {
        format!("{database}, acls: [{{direction: to-lport, priority: 2000, match: '{rule}', action: allow}}]")
    };
    let (by_port, by_set) = (acl("udp.dst == 69"), acl("ip4.src == $trusted"));
    let open_hub = ("inbound: {default: Deny, allow: [{protocol: UDP, ports: [\"53\"]}]}", "");
    let absent = (
        "  vpcName: ledger\n  peers:\n",
        "  vpcName: ledger\n  peers:\n    - {tenantNamespace: x, vpcName: far}\n",
    );
    for (edits, status, said) in [
        (vec![], 0, "0 connections, as expected."),
        (vec![offered], 0, "0 connections, as expected."),
        (vec![offered, ("subnets: [api], protocol", "protocol")], 1, "TCP/443"),
        (vec![offered, open_hub, (database, &by_port)], 1, "Subnet db"),
        (
            vec![offered, open_hub, (database, &by_set)],
            1,
            "Cannot be judged, in Subnet db: ip4.src == $trusted",
        ),
        (vec![absent], 1, "the input lacks the VPC x/far"),
    ] {
        let (found, text) = with(&edits).run(DATABASE);
        assert!(found == status && text.contains(said), "{edits:?}: {text}");
    }
}

#[test]
fn a_name_that_selects_nothing_is_no_answer() {
    for name in ["payment", "payments/legder", "payments/ledger/database", "payments/ledger/db/x", "/"] {
        let (status, text) = with(&[]).run(&format!("reach @ --to {name} --expect none"));
        assert!(status == 2 && text.contains("no subnet matches"), "{name}: {text}");
    }
    assert_eq!(with(&[]).run("reach @ --from payments --to shop --expect some").0, 1);
}

#[test]
fn a_bad_rule_is_found_at_its_field() {
    for (new, reason) in [
        (r#"subnets: [typo], protocol: TCP, ports: ["443"]"#, "SubnetNotFound"),
        (r#"subnets: [api], protocol: TCP, ports: ["443-80"]"#, "InvalidValue"),
        (r#"subnets: [api], protocol: TCP, port: ["443"]"#, "UnknownField"),
        ("subnets: [api], protocol: TCP, ports: [443]", "InvalidValue"),
    ] {
        let folder = with(&[(r#"subnets: [api], protocol: TCP, ports: ["443"]"#, new)]);
        let (findings, line) = (folder.findings("check @"), case("rules.yaml").lines().count());
        assert!(
            findings.iter().any(|it| it.starts_with(&format!("net.yaml:{line}:")) && it.ends_with(reason)),
            "{findings:?}"
        );
        assert_ne!(folder.run("reach @ --from shop --to payments --expect some").0, 0, "{new}");
    }
}

#[test]
fn standing_consent_is_not_judged_without_the_namespaces_labels() {
    let folder =
        with(&[("{apiVersion: v1, kind: Namespace, metadata: {name: shop, labels: {tier: tenant}}}", "")]);
    let (status, text) = folder.run("reach @ --from shop --to platform --expect none");
    assert!(status == 1 && text.contains("acceptPeers"), "{text}");
    assert_eq!(
        (folder.run("check @").0, folder.run("check @ --strict").0),
        (0, 1),
        "{}",
        folder.run("check @").1
    );
}
