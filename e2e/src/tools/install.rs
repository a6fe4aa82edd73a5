//! Unpacks one package with whichever of micromamba, apt and pip the machine has.

use std::{
    env,
    fs::{self, Permissions},
    io,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use anyhow::{Context, Result, bail, ensure};

use super::{Package, folder};

/// Where the packages keep their programs.
const PROGRAM_FOLDERS: &[&str] =
    &["bin", "sbin", "usr/bin", "usr/sbin", "usr/lib/openvswitch-switch", "envoy/_bin"];

pub(super) fn install(name: &str, package: &Package) -> Result<()> {
    let root = folder().join(name);
    if root.exists() {
        fs::remove_dir_all(&root)?;
    }
    if !package.conda.is_empty() && has("micromamba") {
        conda(&root, &package.conda)?;
    } else if !package.apt.is_empty() && has("apt-get") {
        apt(&root, &package.apt, package.release.as_deref())?;
    } else if let Some(requirement) = &package.pip
        && let Some(program) = ["pip3", "pip"].into_iter().find(|program| has(program))
    {
        pip(program, &root, requirement)?;
    } else {
        bail!("{}", advice(package));
    }
    let in_package = |program| package.from.get(program).unwrap_or(program);
    package.programs.keys().try_for_each(|program| write_launcher(&root, program, in_package(program)))
}

fn advice(package: &Package) -> String {
    let programs: Vec<_> = package.programs.keys().map(String::as_str).collect();
    let mut ways = vec![format!("put {} on PATH", programs.join(", "))];
    if !package.conda.is_empty() {
        ways.push(format!("install micromamba, which fetches {} from conda-forge", package.conda.join(" ")));
    }
    if !package.apt.is_empty() {
        ways.push(format!("install your system's equivalent of Debian's {}", package.apt.join(" ")));
    }
    if let Some(requirement) = package.pip.as_ref().and_then(|pip| pip.split(' ').next()) {
        ways.push(format!("install pip, which fetches {requirement}"));
    }
    ways.join(", or ")
}

fn conda(root: &Path, specs: &[String]) -> Result<()> {
    run(Command::new("micromamba")
        .args(["create", "--yes", "--override-channels", "--channel", "conda-forge", "--prefix"])
        .arg(root)
        .args(specs))
}

/// Unpacks `packages` and the dependencies that the machine lacks. apt gets lists and a cache of its own, so
/// it needs no root and changes nothing outside the tools folder.
fn apt(root: &Path, packages: &[String], release: Option<&str>) -> Result<()> {
    let cache = tempfile::tempdir_in(folder())?;
    let lists = if release.is_some() { cache.path().join("lists") } else { folder().join("apt-lists") };
    let options = release.map(|release| of_another_release(release, cache.path())).transpose()?;
    fs::create_dir_all(lists.join("partial"))?;
    fs::create_dir_all(cache.path().join("archives/partial"))?;
    let apt_get = || {
        let mut command = Command::new("apt-get");
        command.args(["-q", "-o", "Debug::NoLocking=1"]);
        command.arg("-o").arg(format!("Dir::State::Lists={}", lists.display()));
        command.arg("-o").arg(format!("Dir::Cache={}", cache.path().display()));
        command.args(options.iter().flatten().flat_map(|option| ["-o", option]));
        command
    };
    // One unreachable source fails the update, yet the others may well hold what is needed.
    if let Err(error) = run(apt_get().arg("update")) {
        eprintln!("warning: {error:#}");
    }
    run(apt_get()
        .args(["install", "--yes", "--download-only", "--reinstall", "--no-install-recommends"])
        .args(packages))?;
    for entry in fs::read_dir(cache.path().join("archives"))? {
        let path = entry?.path();
        if path.extension().is_some_and(|extension| extension == "deb") {
            run(Command::new("dpkg-deb").arg("--extract").arg(path).arg(root))?;
        }
    }
    Ok(())
}

/// The options with which apt sees only one release of Debian, and nothing as installed.
fn of_another_release(release: &str, folder: &Path) -> Result<[String; 3]> {
    const KEYS: &str = "/usr/share/keyrings/debian-archive-keyring.gpg";
    ensure!(Path::new(KEYS).exists(), "{KEYS} is missing: install the package debian-archive-keyring");
    let mirror = env::var("MARLINE_DEBIAN_MIRROR").unwrap_or_else(|_| "http://deb.debian.org/debian".into());
    let (list, status) = (folder.join("sources.list"), folder.join("status"));
    fs::write(&list, format!("deb [signed-by={KEYS}] {mirror} {release} main\n"))?;
    fs::write(&status, "")?;
    Ok([
        format!("Dir::Etc::SourceList={}", list.display()),
        "Dir::Etc::SourceParts=-".into(),
        format!("Dir::State::Status={}", status.display()),
    ])
}

fn pip(program: &str, root: &Path, requirement: &str) -> Result<()> {
    // pip takes hashes only from a file.
    let requirements = tempfile::NamedTempFile::new()?;
    fs::write(&requirements, requirement)?;
    run(Command::new(program)
        .args(["install", "--no-deps", "--require-hashes", "--only-binary=:all:", "--target"])
        .arg(root)
        .arg("--requirement")
        .arg(requirements.path()))?;
    // These are Python wrappers, which work only inside an environment.
    fs::remove_dir_all(root.join("bin")).ok();
    Ok(())
}

pub(super) fn unpacked(root: &Path, program: &str) -> Result<PathBuf> {
    PROGRAM_FOLDERS
        .iter()
        .map(|folder| root.join(folder).join(program))
        .find(|path| path.is_file() && path.canonicalize().is_ok_and(|real| real.starts_with(root)))
        .with_context(|| format!("{} holds no {program}", root.display()))
}

fn write_launcher(root: &Path, program: &str, in_package: &str) -> Result<()> {
    let target = unpacked(root, in_package)?;
    fs::set_permissions(&target, Permissions::from_mode(0o755))?;

    let quoted = |path: &Path| format!("'{}'", path.display().to_string().replace('\'', r"'\''"));
    let triplet = format!("{}-linux-gnu", env::consts::ARCH);
    let libraries = ["usr/lib", "lib"].map(|lib| quoted(&root.join(lib).join(&triplet))).join(":");
    let launcher = folder().join("bin").join(program);
    // A libc of another release works only with its own loader.
    let loaders = fs::read_dir(root.join("usr/lib").join(&triplet)).into_iter().flatten().flatten();
    let loader = loaders
        .map(|entry| entry.path())
        .find(|path| path.file_name().is_some_and(|name| name.to_string_lossy().starts_with("ld-linux")));
    let start = match loader {
        Some(loader) => format!("exec {} --library-path {libraries}", quoted(&loader)),
        None => format!("LD_LIBRARY_PATH={libraries} exec"),
    };
    fs::write(&launcher, format!("#!/bin/sh\n{start} {} \"$@\"\n", quoted(&target)))?;
    Ok(fs::set_permissions(launcher, Permissions::from_mode(0o755))?)
}

fn has(installer: &str) -> bool {
    Command::new(installer).arg("--version").output().is_ok_and(|output| output.status.success())
}

fn run(command: &mut Command) -> Result<()> {
    let status = command.stdin(Stdio::null()).stdout(io::stderr()).status()?;
    ensure!(status.success(), "{} ended with {status}; its output is above", command.get_program().display());
    Ok(())
}
