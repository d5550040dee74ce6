//! Handlers that are scripts, which the Lambda Web Adapter runs. These need user namespaces.

use std::os::unix::fs::PermissionsExt;

use super::{assert_verdict, configure, project};
use crate::support::sandbox::Sandbox;

const PYTHON: &str = "from wsgiref.simple_server import demo_app, make_server\n\
                      if __name__ == '__main__':\n    \
                      make_server('127.0.0.1', 8000, demo_app).serve_forever()\n";
const NODE: &str = "const server = require('http').createServer((_, reply) => reply.end());\n\
                    if (require.main === module) server.listen(process.env.PORT, '127.0.0.1');";

/// A function whose `run.sh` has these lines, beside a server that first runs `load`.
fn server(runtime: &str, script: &str, load: &str) -> Sandbox {
    let (file, code) = if runtime.starts_with("python") {
        ("server.py", PYTHON)
    } else {
        ("server.js", NODE)
    };
    let (script, code) = (format!("#!/bin/sh\n{script}\n"), format!("{load}\n{code}"));
    let sandbox = project(runtime, "run.sh", &[("run.sh", &script), (file, &code)]);
    let wrapper = "env = { AWS_LAMBDA_EXEC_WRAPPER = '/opt/bootstrap' }";
    configure(&sandbox, runtime, "run.sh", wrapper);
    std::fs::set_permissions(sandbox.path("api/run.sh"), PermissionsExt::from_mode(0o755)).unwrap();
    sandbox
}

#[test]
fn a_script_starts_when_its_server_answers() {
    for (runtime, script) in [
        ("python3.13", "exec python server.py"),
        ("python3.13", "source /dev/null && python3 -u -m server"),
        ("python3.13", "python absent.py; exec python server.py"),
        ("nodejs22.x", "exec node server.js"),
        ("nodejs24.x", "node server.js"),
    ] {
        assert_verdict(&server(runtime, script, ""), "starts");
    }
}

#[test]
fn a_script_that_cannot_start_is_refused() {
    let python = "exec python server.py";
    for (runtime, script, load, expected) in [
        (
            "python3.13",
            python,
            "import flask",
            "No module named 'flask'",
        ),
        (
            "python3.13",
            python,
            "import urllib3, flask",
            "No module named 'flask'",
        ),
        // This machine's Python has it.
        (
            "python3.12",
            python,
            "import wheel",
            "No module named 'wheel'",
        ),
        (
            "python3.13",
            "python app.py",
            "",
            "No file named '/var/task/app.py'",
        ),
        (
            "python3.13",
            "python -m uvicorn",
            "",
            "No module named 'uvicorn'",
        ),
        (
            "python3.13",
            "exec gunicorn app:app",
            "",
            "exec: gunicorn: not found",
        ),
        (
            "nodejs24.x",
            "node server.js",
            "require('express')",
            "Cannot find module 'express'",
        ),
        (
            "nodejs24.x",
            "node app.js",
            "",
            "Cannot find module '/var/task/app.js'",
        ),
    ] {
        let run = server(runtime, script, load).run(&["package"]).exits(1);
        let verdict = super::verdict(&run);
        assert!(verdict.contains(expected), "{verdict}");
    }
}

#[test]
fn a_script_that_may_work_on_lambda_is_not_proved() {
    let python = "exec python server.py";
    for (script, load, expected) in [
        (
            python,
            "import os; os.environ['TABLE']",
            "not proved: it wants the variable TABLE",
        ),
        (
            "exec /opt/bin/php -S 127.0.0.1:8080",
            "",
            "not proved: it ended",
        ),
    ] {
        assert_verdict(&server("python3.13", script, load), expected);
    }
    let mut sandbox = server("python3.13", python, "");
    sandbox.set("LAMBDASEAL_NO_NAMESPACES", "1");
    assert_verdict(&sandbox, "not proved: its handler is a script");
}
