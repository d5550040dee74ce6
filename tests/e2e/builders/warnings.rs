//! Every warning that packaging can print, each with a function that works in spite of it.
//!
//! A new kind does not compile until it has one. If there is no such function, it must be an error.

#[path = "../../../src/package/warnings/kind.rs"]
mod kind;

use clap::ValueEnum as _;
use serde_json::json;

use self::kind::Warning;
use super::python_index::wheel_with;
use super::system_libraries::compile;
use super::*;

const PYTHON: &str = "runtime = 'python3.12'\nhandler = 'app.handler'";
const NODE: &str = "runtime = 'nodejs24.x'\nhandler = 'app.handler'";
const LAYER: &str = "layers = ['base']\n[layers.base]\nsource = 'base'";
const PYTHON_APP: (&str, &str) = ("api/app.py", "def handler(*_): return 'works'");
const NODE_APP: (&str, &str) = ("api/app.js", "exports.handler = () => 'works'");

/// Shell commands that call the handler in the unzipped function `api`. `$OPT` stands for `/opt`.
const CALL_PYTHON: &str =
    "PYTHONPATH=$OPT/python python3.12 -SBc 'import app; print(app.handler())'";
const CALL_NODE: &str = "node -e \"import('./' + fs.readdirSync('.').find((f) => f.startsWith('app.')))\
                         .then((app) => console.log(app.handler()))\"";

fn function(settings: &str, files: &[(&str, &str)]) -> Sandbox {
    let config = format!("[functions.api]\nsource = 'api'\n{settings}");
    project(&[&[("lambdaseal.toml", config.as_str())], files].concat())
}

/// A Python function that requires these wheels, each of which has one file.
fn with_wheels(requirements: &str, wheels: &[(&str, &str)]) -> Sandbox {
    let requirements = format!("--no-index\n-f ../wheels\n{requirements}");
    let sandbox = function(
        PYTHON,
        &[PYTHON_APP, ("api/requirements.txt", &requirements)],
    );
    for (name, file) in wheels {
        let (wheel, bytes) = wheel_with(name, "any", file, &format!("# {name}"));
        sandbox.write(&format!("wheels/{wheel}"), bytes);
    }
    sandbox
}

/// A Node function with a lock file, that depends on a package with this manifest and code.
fn with_package(settings: &str, app: (&str, &str), manifest: Value, code: &str) -> Sandbox {
    let mut own = json!({ "dependencies": { "helper": "file:helper-1.0.0.tgz" } });
    if settings.contains("esbuild") {
        own["devDependencies"] = json!({ "esbuild": "0.28.2" });
    }
    let sandbox = function(
        &format!("{NODE}\n{settings}"),
        &[
            app,
            ("api/package.json", &own.to_string()),
            ("helper/package.json", &manifest.to_string()),
            ("helper/index.js", code),
        ],
    );
    let lock =
        "npm pack --ignore-scripts ../helper && npm install --package-lock-only --ignore-scripts";
    run_in(&sandbox, &sandbox.path("api"), &["sh", "-c", lock]);
    sandbox
}

/// A project that gets the warning, and the command that shows its function to work.
fn working_function(warning: Warning) -> (Sandbox, &'static str) {
    let helper = json!({ "name": "helper", "version": "1.0.0" });
    let python = |sandbox| (sandbox, CALL_PYTHON);
    match warning {
        Warning::Unpinned => python(with_wheels("a", &[("a", "a.py")])),
        Warning::SharedFile => python(with_wheels(
            "a==1\nb==1",
            &[("a", "README"), ("b", "README")],
        )),
        Warning::EntryElsewhere => {
            // A vendor's layer, which Terraform attaches, wraps the function's own handler.
            let settings =
                "runtime = 'nodejs24.x'\nhandler = '/opt/wrap.handler'\nstart_check = false";
            let wrapper = (
                "../opt/wrap.js",
                "exports.handler = require(process.cwd() + '/app').handler",
            );
            (
                function(settings, &[NODE_APP, wrapper]),
                "node -p \"require('$OPT/wrap').handler()\"",
            )
        }
        Warning::PlaceholderHandler => {
            // `api` is the real code that another pipeline deploys in place of `later`.
            let both = "runtime = 'python3.12'\nhandler = 'start'\nstart_check = false";
            let settings = format!("{both}\n[functions.later]\nplaceholder = true\n{both}");
            let sandbox = function(&settings, &[("api/start", "#!/bin/sh\necho works")]);
            sandbox.tool("chmod", &["+x", "api/start"]);
            (sandbox, "./start")
        }
        Warning::LayerProgram => {
            let app = "import os\ndef handler(*_): return os.popen('sh $OPT/bin/report').read()";
            let files = [
                ("api/app.py", app),
                ("base/bin/report", "#!/bin/sh\necho works"),
            ];
            python(function(&format!("{PYTHON}\n{LAYER}"), &files))
        }
        Warning::LayerFolder => {
            let app = "import os, runpy\ndef handler(*_): return runpy.run_path(os.environ['OPT'] + '/rules.py')['A']";
            let files = [("api/app.py", app), ("base/rules.py", "A = 'works'")];
            python(function(&format!("{PYTHON}\n{LAYER}"), &files))
        }
        Warning::OnlyEmptyFiles => {
            let files = [("api/empty", ""), ("base/python/app.py", PYTHON_APP.1)];
            python(function(&format!("{PYTHON}\n{LAYER}"), &files))
        }
        Warning::OptionalBinary => {
            let app = "import ctypes\ndef handler(*_):\n try: ctypes.CDLL('fast/darwin/fast.so')\n except OSError: return 'works'";
            let sandbox = function(PYTHON, &[("api/app.py", app)]);
            let for_macos = [&[0xcf, 0xfa, 0xed, 0xfe][..], &[0; 60]].concat();
            sandbox.write("api/fast/darwin/fast.so", for_macos);
            python(sandbox)
        }
        Warning::MissingLibrary => {
            let app = "import ctypes\ndef handler(*_): return ctypes.CDLL('fast/core.abi3.so').answer() and 'works'";
            let sandbox = function(PYTHON, &[("api/app.py", app)]);
            compile(&sandbox, "libtbb.so.12", None);
            compile(&sandbox, "api/fast/core.abi3.so", None);
            compile(&sandbox, "api/fast/threads.abi3.so", Some("libtbb.so.12"));
            python(sandbox)
        }
        Warning::UnknownRuntime => python(function(&PYTHON.replace("3.12", "3.99"), &[PYTHON_APP])),
        Warning::DeprecatedRuntime => {
            python(function(&PYTHON.replace("3.12", "3.9"), &[PYTHON_APP]))
        }
        Warning::LfsPointer => {
            let hash = "0".repeat(64);
            let pointer = format!(
                "version https://git-lfs.github.com/spec/v1\noid sha256:{hash}\nsize 123\n"
            );
            let data = ("api/node_modules/a/test/photo.jpg", pointer.as_str());
            (function(NODE, &[NODE_APP, data]), CALL_NODE)
        }
        Warning::Submodule => {
            let settings = format!("{PYTHON}\ncommand = 'cp app.py \"$LAMBDASEAL_OUT\"'");
            let modules = (".gitmodules", "[submodule \"theme\"]\npath = api/theme");
            let sandbox = function(&settings, &[PYTHON_APP, modules]);
            std::fs::create_dir(sandbox.path("api/theme")).unwrap();
            python(sandbox)
        }
        Warning::NotInstalled => {
            let app = format!(
                "try:\n import ujson\nexcept ImportError:\n import json\n{}",
                PYTHON_APP.1
            );
            python(function(
                PYTHON,
                &[("api/app.py", &app), ("requirements.txt", "ujson")],
            ))
        }
        Warning::CredentialsLeftOut => {
            python(function(PYTHON, &[PYTHON_APP, ("api/.envrc", "dotenv")]))
        }
        Warning::InstallScript => {
            let mut manifest = helper;
            manifest["scripts"] = json!({ "postinstall": "node -p '\"Thank you\"'" });
            let app = ("api/app.js", "exports.handler = () => require('helper')");
            (
                with_package("", app, manifest, "module.exports = 'works'"),
                CALL_NODE,
            )
        }
        Warning::BundledWithoutFiles => {
            let mut manifest = helper;
            manifest["type"] = "module".into();
            let app = (
                "api/app.js",
                "exports.handler = () => require('helper').word",
            );
            let code = "export const word = 'works'; export const where = () => import.meta.url";
            (
                with_package("build = 'esbuild'", app, manifest, code),
                CALL_NODE,
            )
        }
        Warning::Esbuild => {
            let app = (
                "api/app.js",
                "exports.handler = () => ({ a: 1, a: 'works' }).a",
            );
            (
                with_package("build = 'esbuild'", app, helper, ""),
                CALL_NODE,
            )
        }
    }
}

#[test]
fn each_warning_has_a_function_that_works_and_a_row_in_the_manual() {
    let manual = include_str!("../../../docs/reference/packaging.md");
    for &warning in Warning::value_variants() {
        let (mut sandbox, call) = working_function(warning);
        let artifacts = package(&sandbox);
        let kinds: Vec<&Value> = (artifacts.as_object().unwrap().values())
            .flat_map(|artifact| artifact["warnings"].as_array())
            .flat_map(|warnings| warnings.iter().map(|notice| &notice["kind"]))
            .collect();
        let name = json!(warning);
        assert_eq!(kinds, [&name], "{artifacts:#}");
        assert!(
            manual.contains(&format!("| `{}` |", name.as_str().unwrap())),
            "{name}"
        );

        let opt = match artifacts.get("base") {
            Some(layer) => unzip(&sandbox, layer),
            None => sandbox.outside("opt"),
        };
        let task = unzip(&sandbox, &artifacts["api"]);
        sandbox.set("OPT", opt.display());
        assert_eq!(
            run_in(&sandbox, &task, &["sh", "-c", call]),
            "works",
            "{name}"
        );
    }
}
