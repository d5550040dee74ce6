//! The start check and `invoke` agree with AWS's runtime clients.

use serde_json::Value;

use super::packages::{self, Package};
use super::{emulator, sandbox, verdict};
use crate::support::sandbox::Sandbox;

/// Builds the zips with every check off, so that the broken ones are stored too.
fn build(sandbox: &Sandbox, packages: &[Package]) -> Value {
    let mut config =
        "[defaults]\nhandler = 'app.handler'\nskip_checks = ['handler', 'native', 'manifest']\n"
            .to_owned();
    for Package {
        name,
        runtime,
        files,
        settings,
        ..
    } in packages
    {
        config +=
            &format!("[functions.{name}]\nsource = '{name}'\nruntime = '{runtime}'\n{settings}\n");
        for (path, text) in files {
            let path = match path.strip_prefix("layer/") {
                Some(path) => {
                    let layer = format!("{name}-shared");
                    config += &format!("layers = ['{layer}']\n[layers.{layer}]\n");
                    config += &format!("source = '{layer}'\nruntime = '{runtime}'\n");
                    format!("{layer}/{path}")
                }
                None => format!("{name}/{path}"),
            };
            sandbox.write(&path, text);
            if let Some(folder) = path.strip_suffix("/package.json") {
                let lock = [
                    "install",
                    "--package-lock-only",
                    "--ignore-scripts",
                    "--no-audit",
                ];
                sandbox.tool("npm", &[&lock[..], &["--prefix", folder]].concat());
            }
        }
    }
    sandbox.write("lambdaseal.toml", config);
    crate::builders::package(sandbox)
}

/// Returns what is wrong, if anything is.
fn compare(sandbox: &Sandbox, package: &Package, artifacts: &Value) -> Option<String> {
    let Package { name, runtime, .. } = package;
    let zip = artifacts[name]["path"].as_str().unwrap();
    let root = sandbox.outside(name);
    let unzip =
        |zip, to: &str| sandbox.tool("unzip", &["-q", zip, "-d", root.join(to).to_str().unwrap()]);
    std::fs::create_dir(&root).unwrap();
    unzip(zip, "task");
    let mut config = format!(
        "[functions.f]\nsource = '{zip}'\nruntime = '{runtime}'\nhandler = 'app.handler'\n\
         start_check = true\nskip_checks = ['handler', 'native']\n"
    );
    if let Some(layer) = artifacts[format!("{name}-shared")]["path"].as_str() {
        unzip(layer, "opt");
        config += &format!("layers = ['l']\n[layers.l]\nsource = '{layer}'\n");
    }
    if let Some(requirement) = package.in_runtime {
        let install = [
            "pip",
            "install",
            "--no-deps",
            "--python-version",
            "3.13",
            requirement,
        ];
        let target = ["--target", &format!("../{name}/runtime")];
        sandbox.tool("uv", &[&install[..], &target].concat());
    }
    let theirs = emulator::invoke(sandbox, &root, runtime, "app.handler");
    sandbox.write("lambdaseal.toml", config);
    let ours = verdict(&sandbox.run(&["package"]));
    println!("{name}: {ours}");

    let agrees = match (ours.split(':').next().unwrap(), theirs.get("ok")) {
        ("fails", None) => {
            let kind = theirs["errorType"].as_str().unwrap_or("no error");
            ours.starts_with(&format!("fails: {kind}"))
        }
        ("starts", Some(_)) => sandbox.run(&["invoke", "f"]).json() == theirs,
        // Each of these works on Lambda, and would be a false failure.
        ("not proved", Some(_)) => true,
        _ => false,
    };
    let expected = package.verdict;
    let is_right = agrees && ours.starts_with(expected);
    (!is_right).then(|| format!("{name}\n  expected: {expected}\n  ours: {ours}\n  AWS: {theirs}"))
}

fn compare_all(packages: &[Package]) {
    let sandbox = sandbox();
    let artifacts = build(&sandbox, packages);
    let wrong = packages
        .iter()
        .filter_map(|one| compare(&sandbox, one, &artifacts));
    let wrong = Vec::from_iter(wrong);
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn python_verdicts_and_responses_agree_with_awslambdaric() {
    compare_all(&packages::in_python());
}

#[test]
fn node_verdicts_and_responses_agree_with_aws_lambda_ric() {
    compare_all(&packages::in_node());
}
