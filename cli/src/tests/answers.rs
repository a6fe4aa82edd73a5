//! What each command says.

use super::{Folder, PEERING, case};

const COZYSTACK: &str = "
apiVersion: apps.cozystack.io/v1alpha1
kind: VirtualPrivateCloud
metadata: {name: hub, namespace: tenant-acme}
spec:
  subnets: [{name: firewall, cidr: 10.0.0.0/27}]
  peers:
    - {tenantNamespace: tenant-acme, vpcName: spoke01}
    - {tenantNamespace: tenant-globex, vpcName: lab}
  routes: [{cidr: 192.0.2.0/24, nextHopIP: 10.0.0.11}]
---
apiVersion: apps.cozystack.io/v1alpha1
kind: VirtualPrivateCloud
metadata: {name: spoke01, namespace: tenant-acme}
spec:
  subnets: [{name: apps, cidr: 10.1.0.0/27}]
  peers: [{tenantNamespace: tenant-acme, vpcName: hub}]
";

#[test]
fn the_golden_cases() {
    for (name, status) in
        [("transit", 0), ("peering-faults", 1), ("listener-faults", 1), ("policy-faults", 1)]
    {
        let (found, text) = Folder::with(&[("case.yaml", case(&format!("{name}.yaml")))]).run("plan @");
        assert_eq!(found, status, "{text}");
        insta::assert_snapshot!(name, text);
    }
}

#[test]
fn every_format() {
    let broken = case("transit.yaml")
        .replace("{tenantNamespace: transit, vpcName: west}", "{tenantNamespace: b, vpcName: far}");
    let folder = Folder::with(&[("old/net.yaml", case("transit.yaml")), ("new/net.yaml", broken)]);
    let commands = [
        "plan @new --base @old -o markdown",
        "check @new -o github",
        "trace 10.21.0.2 203.0.113.9 @new --vpc transit/east",
        "graph @new",
        "graph @new -o dot",
    ];
    insta::assert_snapshot!(
        commands.map(|command| format!("$ marline {command}\n{}", folder.run(command).1)).join("\n")
    );
}

#[test]
fn a_fleet_that_marline_runs_needs_no_service_and_takes_only_its_own_fields() {
    let fleet = "
apiVersion: marline.dev/v1alpha1
kind: EnvoyFleet
metadata: {name: public, namespace: edge}
spec:
  envoys: {replicas: 3, service: {externalTrafficPolicy: Local}}
  traffic: {tlsShards: 256}
---
apiVersion: marline.dev/v1alpha1
kind: ListenerSet
metadata: {name: db, namespace: edge}
spec:
  fleet: {name: public}
  listeners:
    - {name: db, protocol: TCP, port: 5432, allowSourceCIDRs: [192.0.2.0/24], sendProxyProtocol: true, backends: [{name: db, port: 5432}]}
";
    let run = |command, from, to| Folder::with(&[("a.yaml", fleet.replace(from, to))]).run(command).1;
    let slips = [
        ("Local", "Cluster"),
        ("replicas: 3", "hostNetwork: true"),
        ("256", "1"),
        ("replicas: 3", "drainTime: 1s"),
        ("2.0/24", "2.0/33"),
    ];
    insta::assert_snapshot!(
        run("plan @", "", "") + &slips.map(|(from, to)| run("check @", from, to)).concat()
    );
}

#[test]
fn each_slip_in_a_manifest_is_an_error_at_its_place() {
    let spec =
        "spec:\n  vpcName: no\n  peer: []\n  routes:\n    - {cidr: 10.0.0.1/24, nextHopIP: 10.0.0.2}\n";
    let listeners = "apiVersion: marline.dev/v1alpha1\nkind: ListenerSet\nmetadata: {name: Shop, namespce: a}\nspec:\n  fleet: {name: f}\n  \
                     listeners:\n    - {name: a, protocol: Tcp, port: 70000, backends: [{name: b, port: '80'}]}\n";
    let folder = Folder::with(&[
        ("a.yaml", format!("{PEERING}{spec}")),
        ("b.yaml", format!("{PEERING}{}", spec.replace("no\n  peer: []", "hub"))),
        ("c.yaml", PEERING.replace("VpcPeering", "VPCPeering")),
        ("d.yaml", PEERING.replace("v1alpha1", "v1")),
        ("e.yaml", listeners.into()),
        (
            "f.yaml",
            "apiVersion: gateway.networking.k8s.io/v1\nkind: ListenerSet\nmetadata: {name: theirs}\nspec: {parentRef: {name: far}}\n".into(),
        ),
    ]);
    let (status, text) = folder.run("check @");
    assert_eq!(status, 1);
    insta::assert_snapshot!(text);
}

#[test]
fn what_the_input_lacks_fails_only_a_strict_check() {
    let folder = Folder::with(&[("a.yaml", format!("{PEERING}spec: {{vpcName: hub}}"))]);
    assert_eq!(folder.json("check @")["summary"]["notEvaluated"], 1);
    assert_eq!((folder.run("check @").0, folder.run("check @ --strict").0), (0, 1));
}

#[test]
fn a_list_in_git_and_sides_in_two_waves_are_warnings() {
    let text = case("transit.yaml")
        .replace("{name: west, labels: *owner}}", "{name: west, labels: *owner}, spec: {staticRoutes: []}}")
        .replace(
            "{name: east, namespace: transit}",
            "{name: east, namespace: transit, annotations: {argocd.argoproj.io/sync-wave: '1'}}",
        );
    let folder = Folder::with(&[("a.yaml", text)]);
    assert_eq!(folder.findings("check @"), ["a.yaml:9:63 ListSetInGit", "a.yaml:38:16 SyncWaveMismatch"]);
    assert_eq!(folder.run("check @").0, 0);
}

#[test]
fn against_a_base_the_holder_keeps_its_claim_and_a_broken_file_prunes_nothing() {
    let whole = case("listener-faults.yaml");
    let without_first = whole.replace("hostname: www.test, routes", "hostname: old.test, routes");
    let folder = Folder::with(&[
        ("old/a.yaml", without_first),
        ("new/a.yaml", whole),
        ("broken/a.yaml", "a: [".into()),
    ]);
    let loser = |command| {
        let report = folder.json(command);
        let conflict =
            report["findings"].as_array().unwrap().iter().find(|it| it["reason"] == "HostnameConflict");
        conflict.unwrap()["object"]["namespace"].clone()
    };
    assert_eq!((loser("check @new"), loser("check @new --base @old")), ("rival".into(), "first".into()));
    for unchanged in ["plan @new --base @new", "plan @broken --base @new"] {
        assert_eq!(folder.json(unchanged)["changes"], serde_json::json!([]), "{unchanged}");
    }
}

#[test]
fn a_service_that_is_shut_loses_its_listeners_though_it_keeps_its_ports() {
    let served = case("listener-faults.yaml").replace("protocol: SCTP", "protocol: UDP");
    let class = "  type: LoadBalancer\n";
    let documents = served.split("---\n").filter(|it| !it.contains("kind: EnvoyFleet"));
    let sticky = served.replace(class, &format!("{class}  sessionAffinity: ClientIP\n"));
    for shut in [documents.collect::<Vec<_>>().join("---\n"), sticky] {
        let folder = Folder::with(&[("old.yaml", &served), ("new.yaml", &shut)]);
        let (_, text) = folder.run("plan @new.yaml --base @old.yaml");
        let is_removal =
            |line: &str| line.starts_with("  - Service rival/mixed") && line.contains("7005/UDP");
        assert!(text.lines().any(is_removal), "{text}");
    }
}

#[test]
fn a_vpc_name_cannot_change() {
    let [old, new] = ["one", "two"].map(|vpc| format!("{PEERING}spec: {{vpcName: {vpc}}}"));
    let folder = Folder::with(&[("old.yaml", old), ("new.yaml", new)]);
    assert_eq!(folder.findings("check @new.yaml --base @old.yaml")[0], "new.yaml:4:17 InvalidValue");
}

#[test]
fn a_cozystack_repository_is_traced_imported_and_then_delivers() {
    let folder = Folder::with(&[(
        "cozy.yaml",
        COZYSTACK.replace("    - {tenantNamespace: tenant-globex, vpcName: lab}\n", ""),
    )]);
    let ping = "trace 10.1.0.2 10.0.0.2 @ --vpc tenant-acme/spoke01";
    assert_eq!(folder.run(ping).0, 1);
    let (status, peerings) = folder.run("import @");
    assert_eq!(status, 0, "{peerings}");
    std::fs::write(folder.path("peerings.yaml"), peerings).unwrap();
    assert_eq!(folder.run(ping).0, 0);
    assert_eq!(
        folder.findings("check @"),
        ["cozy.yaml:7:3 ListSetInGit", "cozy.yaml:9:3 ListSetInGit", "cozy.yaml:16:3 ListSetInGit"]
    );

    let (status, text) = Folder::with(&[("cozy.yaml", COZYSTACK)]).run("import @");
    assert_eq!(status, 1);
    insta::assert_snapshot!(text);
}

#[test]
fn what_a_commit_prunes_is_known_to_be_gone() {
    let without = |text: &str, gone: &str| {
        text.split("---\n").filter(|it| !it.contains(gone)).collect::<Vec<_>>().join("---\n")
    };
    for (name, gone, reason) in [
        ("transit.yaml", "kind: List", "VPCNotFound"),
        ("listener-faults.yaml", "kind: EnvoyFleet", "FleetNotFound"),
        ("listener-faults.yaml", "name: app, namespace: first", "BackendNotFound"),
        ("policy-faults.yaml", "name: cilium-config", "CiliumNotFound"),
    ] {
        let chart = [("new/chart/Chart.yaml", String::new()), ("new/chart/templates/x.yaml", String::new())];
        let whole = case(name).replace("[urgent, spoken-for]", "[urgent]");
        let folder = Folder::with(
            &[&chart[..], &[("new/a.yaml", without(&whole, gone)), ("old/a.yaml", whole)]].concat(),
        );
        let errors = |command| {
            let report = folder.json(command);
            report["findings"]
                .as_array()
                .unwrap()
                .iter()
                .filter(|it| it["reason"] == reason && it["severity"] == "error")
                .count()
        };
        assert!(errors("check @new --base @old") > errors("check @new"), "{gone}");
    }
}

#[test]
fn a_doubtful_base_or_an_empty_head_is_told() {
    let folder = Folder::with(&[
        ("good.yaml", case("transit.yaml")),
        ("bad.yaml", "a: [".into()),
        ("empty.yaml", String::new()),
    ]);
    assert_eq!(folder.findings("plan @good.yaml --base @bad.yaml"), ["bad.yaml:1:4 UnreadableBase"]);
    assert_eq!(folder.run("plan @empty.yaml --base @good.yaml").0, 2);
}

#[test]
fn what_the_server_would_refuse_is_not_passed_over() {
    let spec = "spec: {vpcName: hub}";
    for text in [
        PEERING.replace("name: hub", "generateName: hub-") + spec,
        PEERING.replace("name: hub", "name: hub, labels: {a: has space}") + spec,
        PEERING.replace("VpcPeering", "ListenerList"),
        PEERING.replace("name: hub", "name: hub, annotations: {a: '{{ .Runbook }}'}")
            + "spec: {vpcName: hub, pers: []}",
        "rules:\n  - summary: \"{{ $labels.job }}\"\n   broken: x\n".into(),
        format!("{PEERING}spec:\n  vpcName: hub\n  <<: {{vpcName: Merged}}"),
    ] {
        assert_eq!(Folder::with(&[("a.yaml", &text)]).run("check @").0, 1, "{text}");
    }
}
