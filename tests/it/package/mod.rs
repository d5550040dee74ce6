//! `lambdaseal package`, on sources that need no installer.

mod bad_input;
mod many;
mod outputs;
mod reproducible;
mod selection;
mod sources;

use std::collections::BTreeMap;
use std::io::Read;
use std::os::unix::fs::PermissionsExt;

use serde_json::Value;

use crate::support::sandbox::Sandbox;

/// A repository with this config, in which each file holds its own path.
fn project(config: &str, files: &[&str]) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("lambdaseal.toml", config);
    for file in files {
        sandbox.write(file, file);
    }
    sandbox
}

const API: &str = "[functions.api]\nsource = 'api'\n";

/// Packages, and returns the artifacts by name.
#[track_caller]
fn package(sandbox: &Sandbox, args: &[&str]) -> Value {
    let run = sandbox.run(&[&["package", "--json"], args].concat());
    run.success().json()["artifacts"].take()
}

fn open(artifact: &Value) -> zip::ZipArchive<std::fs::File> {
    let file = std::fs::File::open(artifact["path"].as_str().unwrap()).unwrap();
    zip::ZipArchive::new(file).unwrap()
}

/// Each file's text, by path.
pub fn unzip(artifact: &Value) -> BTreeMap<String, String> {
    let mut zip = open(artifact);
    let files = (0..zip.len()).map(|index| {
        let mut file = zip.by_index(index).unwrap();
        let mut text = String::new();
        file.read_to_string(&mut text).unwrap();
        (file.name().unwrap().into_owned(), text)
    });
    files.collect()
}

fn paths(artifact: &Value) -> Vec<String> {
    unzip(artifact).into_keys().collect()
}

fn link(sandbox: &Sandbox, link: &str, target: &str) {
    std::os::unix::fs::symlink(target, sandbox.path(link)).unwrap();
}

fn chmod(sandbox: &Sandbox, path: &str, mode: u32) {
    let mode = std::fs::Permissions::from_mode(mode);
    std::fs::set_permissions(sandbox.path(path), mode).unwrap();
}

fn read_json(sandbox: &Sandbox, path: &str) -> Value {
    serde_json::from_str(&sandbox.read(path)).unwrap()
}
