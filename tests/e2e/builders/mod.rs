//! Each builder with its real installer or compiler, and what it builds run from an empty folder.

mod bundles_that_run;
mod compiled;
mod dotnet;
mod esbuild;
mod java;
mod node;
mod node_advice;
mod node_scripts;
mod placeholders;
mod python;
mod python_groups;
mod python_index;
mod python_local;
mod python_locks;
mod python_manifests;
mod reuse;
mod ruby;
mod sbom;
mod secrets;
mod shrinkwrap;
mod system_libraries;
mod warnings;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::rig;
use crate::support::sandbox::{Run, Sandbox};

/// The artifacts, by name.
#[track_caller]
pub fn package(sandbox: &Sandbox) -> Value {
    sandbox.run(&["package", "--json"]).success().json()["artifacts"].take()
}

/// Unzips an artifact into a new folder outside the repository.
pub fn unzip(sandbox: &Sandbox, artifact: &Value) -> PathBuf {
    let dir = sandbox.outside(artifact["sha256"].as_str().unwrap());
    let zip = artifact["path"].as_str().unwrap();
    sandbox.tool("unzip", &["-qo", zip, "-d", dir.to_str().unwrap()]);
    dir
}

/// Every file under a folder, with its bytes.
fn contents(dir: &Path) -> BTreeMap<String, Vec<u8>> {
    let all = walkdir::WalkDir::new(dir).into_iter();
    let all = all.filter_entry(|entry| entry.file_name() != ".lambdaseal");
    let files = all
        .map(Result::unwrap)
        .filter(|entry| entry.file_type().is_file());
    let read = |path: &Path| {
        let name = path.strip_prefix(dir).unwrap().display().to_string();
        (name, std::fs::read(path).unwrap())
    };
    files.map(|entry| read(entry.path())).collect()
}

fn project(files: &[(&str, &str)]) -> Sandbox {
    let sandbox = rig::sandbox();
    for (path, text) in files {
        sandbox.write(path, text);
    }
    sandbox
}

/// Packages a project where it is and from a copy. The hashes must agree, and no file may change.
#[track_caller]
fn package_reproducibly(sandbox: &Sandbox) -> Value {
    let before = contents(&sandbox.root());
    let mut elsewhere = rig::sandbox();
    if sandbox.env.contains_key("JAVA_HOME") {
        rig::languages::add(&mut elsewhere);
    }
    let chooses_tools = |name: &str| name == "PATH" || name.starts_with("YARN_");
    elsewhere.set_all(sandbox.env.iter().filter(|(name, _)| chooses_tools(name)));
    // Long enough that uv would wrap a script's `#!` line in `sh`.
    let temporary = elsewhere.outside(&"long".repeat(30));
    std::fs::create_dir(&temporary).unwrap();
    elsewhere.set("TMPDIR", temporary.display());
    for (path, bytes) in &before {
        elsewhere.write(&format!("a folder é/{path}"), bytes);
    }
    let artifacts = package(sandbox);
    let other = [
        "package",
        "--json",
        "--config",
        "a folder é/lambdaseal.toml",
    ];
    let again = elsewhere.run(&other).success().json();
    for (name, artifact) in artifacts.as_object().unwrap() {
        assert_eq!(
            artifact["sha256"], again["artifacts"][name]["sha256"],
            "{name}"
        );
    }
    let after = contents(&sandbox.root());
    assert_eq!(Vec::from_iter(after.keys()), Vec::from_iter(before.keys()));
    assert!(after == before, "the build changed a file");
    assert_eq!(
        std::fs::read_dir(temporary)
            .unwrap()
            .flatten()
            .filter(is_ours)
            .count(),
        0
    );
    artifacts
}

fn is_ours(entry: &std::fs::DirEntry) -> bool {
    entry
        .file_name()
        .to_string_lossy()
        .starts_with("lambdaseal")
}

/// Runs a program in a folder, which must succeed, and returns what it printed.
#[track_caller]
fn run_in(sandbox: &Sandbox, dir: &Path, command: &[&str]) -> String {
    let mut program = sandbox.program(command[0]);
    program.current_dir(dir).args(&command[1..]);
    Run::of(&mut program).success().stdout.trim().to_owned()
}

/// Runs a script with nothing but the standard library and this folder to import from.
#[track_caller]
fn python_in(sandbox: &Sandbox, dir: &Path, script: &str) -> String {
    run_in(sandbox, dir, &["python3.12", "-S", "-B", "-c", script])
}

/// What `app.handler` returns, run from the unzipped package of the function `api`.
#[track_caller]
fn python_result(sandbox: &Sandbox, artifacts: &Value) -> String {
    let dir = unzip(sandbox, &artifacts["api"]);
    python_in(sandbox, &dir, "import app; print(app.handler(0, 0))")
}

/// The `e_machine` of an ELF file.
fn machine(elf: &[u8]) -> &'static str {
    match (&elf[..4], elf[18]) {
        (b"\x7fELF", 62) => "x86_64",
        (b"\x7fELF", 183) => "aarch64",
        _ => "other",
    }
}
