//! The order of imports that docs/architecture.md gives, between the crates and inside each.

use std::{
    collections::HashMap,
    fs,
    path::{Path, PathBuf},
};

use regex::Regex;

fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..")
}

/// Each row of the page's table: a crate's folder, the crates that it may use, and each module's rank.
fn rows() -> Vec<(String, Vec<String>, HashMap<String, usize>)> {
    let page = fs::read_to_string(root().join("docs/architecture.md")).unwrap();
    let table =
        page.split("| Crate | May use |").nth(1).unwrap().lines().skip(2).take_while(|it| !it.is_empty());
    let row = |line: &str| {
        let cells: Vec<_> = line.replace(['`', ' '], "").split('|').map(String::from).collect();
        let ranks = cells[3]
            .split(',')
            .enumerate()
            .flat_map(|(rank, tier)| tier.split('+').map(move |it| (it.into(), rank)));
        (cells[1].clone(), cells[2].split(',').map(String::from).collect(), ranks.collect())
    };
    table.map(row).collect()
}

/// The first name of each path in `a::b` or `{a, b::{c, d}}`.
fn heads(text: &str) -> Vec<&str> {
    let (mut depth, mut starts) = (0, Vec::new());
    for (at, c) in text.char_indices().take_while(|_| text.starts_with('{')) {
        depth += i32::from(c == '{') - i32::from(c == '}');
        match (depth, c) {
            (0, _) => break,
            (1, '{' | ',') => starts.push(at + 1),
            _ => {}
        }
    }
    starts.extend(starts.is_empty().then_some(0));
    starts
        .into_iter()
        .filter_map(|at| text[at..].trim_start().split(|c: char| !c.is_alphanumeric() && c != '_').next())
        .collect()
}

#[test]
fn imports_run_one_way() {
    let (own, export) = (
        Regex::new(r"(?m)^marline-(\w+)").unwrap(),
        Regex::new(r"(?m)^(?:pub )?use (\w+)::([^;]+);").unwrap(),
    );
    let (mut wrong, mut checked) = (Vec::new(), 0);
    for (folder, crates, ranks) in rows() {
        let manifest = fs::read_to_string(root().join(&folder).join("Cargo.toml")).unwrap();
        let used = own
            .captures_iter(manifest.split("[dev-dependencies]").next().unwrap())
            .map(|it| it[1].to_owned());
        wrong.extend(used.filter(|it| !crates.contains(it)).map(|it| format!("{folder} uses {it}")));

        let source = root().join(&folder).join("src");
        let top = fs::read_to_string(source.join("lib.rs")).unwrap_or_default();
        let mut homes: HashMap<_, _> = ranks.iter().map(|(name, rank)| (name.as_str(), *rank)).collect();
        for found in export.captures_iter(&top) {
            let names =
                heads(found.get(2).unwrap().as_str()).into_iter().filter(|it| !ranks.contains_key(*it));
            homes.extend(names.filter_map(|name| Some((name, *ranks.get(&found[1])?))));
        }
        for file in walkdir::WalkDir::new(&source)
            .into_iter()
            .map(|it| it.unwrap().into_path())
            .filter(|it| it.is_file())
        {
            let path = file.strip_prefix(&source).unwrap().to_str().unwrap();
            let module = path.split(['/', '.']).next().unwrap();
            if ["lib", "main"].contains(&module)
                || path.contains("tests")
                || file.extension().is_none_or(|it| it != "rs")
            {
                continue;
            }
            let rank =
                ranks.get(module).unwrap_or_else(|| panic!("the page does not list {module} of {folder}"));
            let text = fs::read_to_string(&file).unwrap();
            let code = text
                .split("#[cfg(test)]\nmod tests {")
                .next()
                .unwrap()
                .lines()
                .filter(|it| !it.trim_start().starts_with("//"));
            for name in
                code.collect::<String>().split("crate::").skip(1).flat_map(heads).filter(|it| !it.is_empty())
            {
                checked += 1;
                wrong.extend(
                    (homes.get(name) > Some(rank)).then(|| format!("{folder}/src/{path} imports {name}")),
                );
            }
        }
    }
    assert!(wrong.is_empty() && checked > 500, "{checked} imports: {wrong:#?}");
}
