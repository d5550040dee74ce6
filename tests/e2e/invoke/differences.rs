//! What Lambda has and this machine lacks hides no fault, and what only this machine has proves
//! no start.

use super::{assert_verdict, project};

/// Checks a function that runs `load` before it defines its handler.
#[track_caller]
fn assert_load(runtime: &str, file: &str, load: &str, expected: &str) {
    let handler = match file {
        "app.py" => "run = print",
        "app.js" => "exports.run = async () => 1;",
        "app.mjs" => "export const run = async () => 1;",
        _ => "def run(**) = 1",
    };
    println!("{load}");
    let code = format!("{load}\n{handler}\n");
    assert_verdict(&project(runtime, "app.run", &[(file, &code)]), expected);
}

#[test]
fn a_missing_module_is_found_behind_those_of_the_runtime() {
    let python =
        "fails: Runtime.ImportModuleError: Unable to import module 'app': No module named 'absent'";
    for load in [
        "import urllib3\nurllib3.disable_warnings()\nfrom dateutil import tz\nimport absent",
        "from aws_durable_execution_sdk_python import durable_step\n@durable_step\ndef a(): pass\nimport absent",
    ] {
        assert_load("python3.13", "app.py", load, python);
    }
    assert_load(
        "nodejs24.x",
        "app.js",
        "require('@aws/durable-execution-sdk-js').withDurableExecution(() => {}); require('absent');",
        "fails: Runtime.ImportModuleError: Error: Cannot find module 'absent'",
    );
    assert_load(
        "nodejs22.x",
        "app.mjs",
        "import { SignatureV4 } from '@smithy/signature-v4'; await import('absent');",
        "fails: Error: Cannot find package 'absent'",
    );
    assert_load(
        "ruby3.4",
        "app.rb",
        "require 'aws-sdk-s3'\nS3 = Aws::S3::Client.new(region: 'a')\nrequire 'absent'",
        "fails: Init<LoadError>: cannot load such file -- absent",
    );
}

#[test]
fn a_stand_in_neither_leads_the_code_astray_nor_hides_its_fallback() {
    let astray = "import six\nif six.PY2:\n    import urlparse";
    assert_load("python3.13", "app.py", astray, "not proved: it needs six");
    let fallback = "try:\n    import simplejson as json\nexcept ImportError:\n    import json\n\
                    assert json.loads('1') == 1";
    assert_load("python3.13", "app.py", fallback, "starts");
}

#[test]
fn a_condition_is_told_by_the_syntax_and_not_by_the_look_of_a_line() {
    let wants = "not proved: it may want the variable STAGE";
    let python = |load, expected| {
        let load = format!("import os\nstage = os.getenv('STAGE')\n{load}");
        assert_load("python3.13", "app.py", &load, expected);
    };
    python("import absent  # if this or that", "fails");
    python("if not stage: \\\nimport absent", wants);
    let node = |file, load, expected| {
        let load = format!("const stage = process.env.STAGE;\n{load}");
        assert_load("nodejs24.x", file, &load, expected);
    };
    node(
        "app.js",
        "  const a = 1 + 1 || 2; require('absent'); // if?",
        "fails",
    );
    node("app.js", "if (!stage)\nrequire('absent');", wants);
    node("app.mjs", "if (!stage) await import('absent');", wants);
    let ruby = "if !ENV['STAGE']\nrequire 'absent'\nend";
    assert_load("ruby3.4", "app.rb", ruby, wants);
}

#[test]
fn a_library_of_this_machine_proves_no_start() {
    // bash needs this one, so every machine that runs these tests has it.
    let borrowed = "not proved: it loads libtinfo.so.6 from this machine";
    let load = |library| format!("import ctypes, ssl, sqlite3\nctypes.CDLL('{library}')");
    assert_load("python3.13", "app.py", &load("libtinfo.so.6"), borrowed);
    assert_load("python3.13", "app.py", &load("libstdc++.so.6"), "starts");

    let code = load("./own.so") + "\nrun = print";
    let mut sandbox = project("python3.13", "app.run", &[("app.py", &code)]);
    let link = [
        "-shared",
        "-o",
        "api/own.so",
        "-Wl,--no-as-needed",
        "-l:libtinfo.so.6",
    ];
    sandbox.tool("cc", &link);
    let config = sandbox
        .read("lambdaseal.toml")
        .replace("'handler'", "'native'");
    sandbox.write("lambdaseal.toml", config);
    for plain in ["", "1"] {
        sandbox.set("LAMBDASEAL_NO_NAMESPACES", plain);
        assert_verdict(&sandbox, borrowed);
    }

    // Without its `binary` extra, psycopg looks for the system's libpq.
    let files = [
        ("app.py", "import psycopg\nrun = print"),
        ("requirements.txt", "psycopg==3.2.9"),
    ];
    assert_verdict(&project("python3.13", "app.run", &files), "not proved");
}

#[test]
fn a_layer_that_only_terraform_names_fails_no_function_that_shows_it() {
    let expected = "not proved: it needs";
    let powertools = "from aws_lambda_powertools import Logger";
    assert_load("python3.13", "app.py", powertools, expected);
    assert_load(
        "nodejs24.x",
        "app.js",
        "require('/opt/nodejs/shared');",
        expected,
    );

    let wrapper = "/opt/nodejs/node_modules/monitor/wrapper.handler";
    let sandbox = project("nodejs24.x", wrapper, &[("app.js", "1")]);
    assert_verdict(&sandbox, "not proved: its handler is in a layer");

    let sandbox = project("python3.13", "app.run", &[("app.py", "import pandas")]);
    (sandbox.run(&["package"]).exits(1)).says("or set `start_check = false`");
    let config = sandbox.read("lambdaseal.toml").replace("= true", "= false");
    sandbox
        .write("lambdaseal.toml", config)
        .run(&["package"])
        .success();
}
