//! Builders and checks, with scripts and hand-built binaries in place of real tools.

mod command;
mod detection;
mod entry;
mod images;
mod installers;
mod layer_folders;
mod manifests;
mod native;
mod placeholders;
mod scripts;
mod secrets;
mod unusable;

use std::collections::BTreeMap;
use std::os::unix::fs::PermissionsExt as _;

use crate::support::sandbox::{Run, Sandbox};

/// A project whose function `api` has these settings, and these files with a word in each.
fn function(settings: &str, files: &[&str]) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write(
        "lambdaseal.toml",
        format!("[functions.api]\nsource = 'api'\n{settings}\n"),
    );
    for file in files {
        sandbox.write(
            &format!("api/{file}"),
            if file.ends_with("bootstrap") {
                "#!/bin/sh"
            } else {
                "code"
            },
        );
    }
    sandbox
}

fn package(sandbox: &Sandbox) -> Run {
    sandbox.run(&["package", "--json"])
}

/// The entries of an artifact that a run built.
#[track_caller]
fn zipped(run: &Run, name: &str) -> BTreeMap<String, String> {
    crate::package::unzip(&run.json()["artifacts"][name])
}

#[track_caller]
fn paths(sandbox: &Sandbox, name: &str) -> Vec<String> {
    zipped(&package(sandbox).success(), name)
        .into_keys()
        .collect()
}

/// Leaves nothing on `PATH` but these shell scripts, which themselves have the usual tools.
fn only_tools(sandbox: &mut Sandbox, scripts: &[(&str, &str)]) {
    let bin = sandbox.outside("bin");
    std::fs::create_dir_all(&bin).unwrap();
    for (name, script) in scripts {
        // Written by a child: a file that any of our threads has open cannot be executed.
        let text = format!(
            "#!/bin/sh\nPATH='{}'\n{script}\n",
            std::env::var("PATH").unwrap()
        );
        let path = bin.join(name);
        let write = [
            "-c",
            "printf %s \"$0\" > \"$1\"",
            &text,
            path.to_str().unwrap(),
        ];
        sandbox.tool("/bin/sh", &write);
        std::fs::set_permissions(path, std::fs::Permissions::from_mode(0o755)).unwrap();
    }
    sandbox.set("PATH", bin.display());
}

#[test]
fn a_function_and_its_layers_share_the_size_limit() {
    let sandbox = function(
        "layers = ['big']\n[layers.big]\nsource = 'big'",
        &["app.py"],
    );
    sandbox.write("big/data", "").write("api/data", "");
    let resize = |path, size| {
        let file = std::fs::File::options()
            .write(true)
            .open(sandbox.path(path));
        file.unwrap().set_len(size).unwrap();
    };
    resize("big/data", 1_000_000);
    resize("api/data", 262_144_000 - 1_000_000 - 3);
    let run = package(&sandbox)
        .exits(1)
        .says("`api` failed the size check");
    run.says("1 B over Lambda's limit")
        .says("`api` 261.1 MB, `big` 1.0 MB");
}

#[test]
fn a_function_may_have_five_layers_and_no_more() {
    let with_layers = |count: usize| {
        let names = Vec::from_iter((0..count).map(|number| format!("l{number}")));
        let tables = names
            .iter()
            .map(|name| format!("[layers.{name}]\nsource = 'api'\n"));
        let settings = format!("layers = {names:?}\n{}", tables.collect::<String>());
        package(&function(&settings, &["app.py"]))
    };
    with_layers(5).success();
    with_layers(6).exits(2).says("at most 5 layers");
}

#[test]
fn an_unknown_runtime_is_a_warning_that_can_be_turned_off() {
    let run = package(&function("runtime = 'pyhton3.13'", &["app.py"])).success();
    run.says("`pyhton3.13` is not a runtime")
        .says("write `python3.13`");
    for settings in [
        "runtime = 'python3.11'",
        "runtime = 'python4.0'\nskip_checks = ['runtime']",
    ] {
        package(&function(settings, &["app.py"]))
            .success()
            .never_says("warning");
    }
}

#[test]
fn a_deprecated_runtime_is_named_and_a_customer_managed_one_is_known() {
    let with = |runtime: &str| package(&function(&format!("runtime = '{runtime}'"), &["app.py"]));
    with("python3.9")
        .success()
        .says("`python3.9` is deprecated");
    with("custom").success().never_says("warning");
}
