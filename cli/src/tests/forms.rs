//! One repository, saved in each of the ways that people save one.

use serde_json::{Value, json};

use super::{Folder, PEERING, case};

/// What `plan` says, but for where.
fn answer(folder: &Folder, flags: &str) -> Value {
    let mut report = folder.json(&format!("plan @{flags}"));
    let mut findings: Vec<_> = report["findings"]
        .as_array()
        .unwrap()
        .iter()
        .map(|it| json!([it["severity"], it["object"], it["cause"]]).to_string())
        .collect();
    findings.sort();
    report["findings"] = json!(findings);
    report["skipped"].take();
    report
}

#[test]
fn every_form_gives_the_same_answer() {
    let plain = ["transit.yaml", "peering-faults.yaml", "listener-faults.yaml", "policy-faults.yaml"]
        .map(case)
        .join("---\n");
    let expected = answer(&Folder::with(&[("all.yaml", &plain)]), "");
    assert!(
        expected["changes"].as_array().unwrap().len() > 40
            && expected["summary"]["errors"].as_u64() > Some(10)
    );

    // Anchors and merge keys are in the cases; here another parser writes them out.
    let documents: Vec<Value> = serde_saphyr::from_multiple(&plain).unwrap();
    let objects: Vec<_> =
        documents.into_iter().flat_map(|it| it["items"].as_array().cloned().unwrap_or(vec![it])).collect();
    let each = |edit: &dyn Fn(&mut Value), between: &str| {
        let edited = objects.iter().cloned().map(|mut object| {
            edit(&mut object);
            serde_json::to_string_pretty(&object).unwrap()
        });
        edited.collect::<Vec<_>>().join(between).into_bytes()
    };
    let export = |object: &mut Value| {
        let servers = json!({ "uid": "u", "resourceVersion": "7", "creationTimestamp": "2026-01-01T00:00:00Z", "managedFields": [] });
        json_patch::merge(
            object,
            &json!({ "metadata": servers, "status": { "conditions": [{ "type": "Ready" }] } }),
        );
    };
    let utf16 = |unit: fn(u16) -> [u8; 2]| format!("\u{feff}{plain}").encode_utf16().flat_map(unit).collect();
    let between = "--- # nothing\n\n---\n- a list\n---\njust: [values]\n...\n%YAML 1.1\n---\n{apiVersion: apps/v1, kind: Deployment}\n---\n";
    let forms: [(&str, Vec<u8>); 11] = [
        ("crlf.yaml", plain.replace('\n', "\r\n").into()),
        ("mark.YML", format!("\u{feff}{plain}").into()),
        ("joined.yaml", plain.replace("---\n", "\u{feff}---\n").into()),
        ("little.yaml", utf16(u16::to_le_bytes)),
        ("big.yaml", utf16(u16::to_be_bytes)),
        ("between.yaml", plain.replace("---\n", between).into()),
        ("block.yaml", serde_saphyr::to_string_multiple(&objects).unwrap().into()),
        ("list.json", json!({ "apiVersion": "v1", "kind": "List", "items": objects }).to_string().into()),
        ("stream.json", each(&|_| {}, "")),
        ("tabs.json", String::from_utf8(each(&|_| {}, "\n")).unwrap().replace("  ", "\t").into()),
        ("exported.yaml", each(&export, "\n---\n")),
    ];
    for (name, contents) in forms {
        assert_eq!(answer(&Folder::with(&[(name, contents)]), ""), expected, "{name}");
    }

    let names: Vec<_> = (0..objects.len()).map(|at| format!("{}/{}.json", at % 3, 999 - at)).collect();
    let files: Vec<_> =
        names.iter().zip(&objects).map(|(name, object)| (name.as_str(), object.to_string())).collect();
    assert_eq!(answer(&Folder::with(&files), ""), expected, "a file each");
    let bare = Folder::with(&[("all.yaml", plain.replace(", namespace: faults}", "}"))]);
    assert_eq!(answer(&bare, " -n faults"), expected, "-n");
}

#[test]
fn a_broken_file_is_reported_at_its_place_and_the_others_are_checked() {
    let folder = Folder::with(&[
        (
            "a.yaml",
            format!("a: b\nc: d: e\n---\n{PEERING}spec: {{vpcName: hub, vpcName: hub}}\n").into_bytes(),
        ),
        ("b.yaml", b"a: b\n# caf\xe9\n".to_vec()),
        ("c.yaml", b"\x7fELF\0\0".to_vec()),
        ("d.yaml", case("transit.yaml").into()),
        ("e.yaml", b"a:\n  - 'open\n".to_vec()),
        ("notes.md", b"a: [".to_vec()),
        (".git/x.yaml", b"a: [".to_vec()),
    ]);
    assert_eq!(
        folder.findings("check @"),
        [
            "a.yaml:2:5 InvalidSyntax",
            "b.yaml:2:6 UnreadableFile",
            "c.yaml:1:1 UnreadableFile",
            "e.yaml:2:5 InvalidSyntax",
            "a.yaml:7:22 DuplicateKey",
            "a.yaml:7:31 VPCNotFound",
        ]
    );
    assert_eq!(folder.json("check @")["summary"]["ready"], 3);
    assert_eq!(folder.run("import @").0, 2, "half a repository is no ground for an import");
}

#[test]
fn what_must_be_rendered_first_is_skipped_with_a_note() {
    let folder = Folder::with(&[
        ("chart/Chart.yaml", "name: chart".into()),
        ("chart/templates/a.yaml", PEERING.into()),
        ("if.yaml", format!("{{{{- if .Values.on }}}}\n{PEERING}---\n{PEERING}{{{{- end }}}}\n")),
        (
            "kustomization.yaml",
            "apiVersion: kustomize.config.k8s.io/v1beta1\nkind: Kustomization\nnamespace: a\n".into(),
        ),
        ("quoted.yaml", format!("{PEERING}spec:\n  vpcName: \"{{{{ .Values.vpc }}}}\"\n")),
        ("rule.yaml", "summary: '{{ $labels.job }} is down'\n".into()),
        ("value.yaml", format!("{PEERING}spec:\n  vpcName: {{{{ .Values.vpc }}}}\n")),
    ]);
    let reasons: Vec<_> = folder
        .findings("check @ --no-render")
        .iter()
        .map(|it| it.split([':', ' ']).step_by(3).collect::<Vec<_>>().join(" "))
        .collect();
    assert_eq!(
        reasons,
        [
            "chart/templates HelmTemplate",
            "if.yaml HelmTemplate",
            "kustomization.yaml Kustomization",
            "quoted.yaml HelmTemplate",
            "value.yaml HelmTemplate"
        ]
    );
    assert_eq!(folder.run("check @ --no-render").0, 0);
}

#[test]
fn no_input_is_no_success() {
    let folder = Folder::with(&[("empty.yaml", "# nothing\n")]);
    assert_eq!((folder.run("check @").0, folder.run("check @absent").0), (2, 2));
}
