//! `invoke` and the start check with real interpreters, compared with AWS's own runtime clients.

mod compiled;
mod differences;
mod emulator;
mod isolation;
mod languages;
mod packages;
mod real_packages;
mod skipping;
mod web_servers;

use crate::rig;
use crate::support::sandbox::{Run, Sandbox};

/// A sandbox that also has Python 3.13, Node 22, Ruby, Java and .NET.
fn sandbox() -> Sandbox {
    let mut sandbox = rig::sandbox();
    let more = rig::installed("runtime-clients/bin");
    let (tools, rest) = sandbox.env["PATH"].split_once(':').unwrap();
    sandbox.set("PATH", format!("{tools}:{}:{rest}", more.display()));
    rig::languages::add(&mut sandbox);
    // The machine may be busy with other tests.
    sandbox.set("LAMBDASEAL_START_SECONDS", 300);
    sandbox.set("LAMBDASEAL_TIMEOUT", 300);
    sandbox
}

/// A project with one checked function, `api`, that is made of these files in `api/`.
fn project(runtime: &str, handler: &str, files: &[(&str, &str)]) -> Sandbox {
    let sandbox = sandbox();
    for (path, text) in files {
        sandbox.write(&format!("api/{path}"), text);
    }
    configure(&sandbox, runtime, handler, "");
    sandbox
}

fn configure(sandbox: &Sandbox, runtime: &str, handler: &str, more: &str) {
    let config = format!(
        "[functions.api]\nsource = 'api'\nstart_check = true\nskip_checks = ['handler']\n\
         runtime = '{runtime}'\nhandler = '{handler}'\n{more}"
    );
    sandbox.write("lambdaseal.toml", config);
}

/// The one verdict in a run of `package`, as `starts`, `not proved: REASON` or `fails: REASON`.
#[track_caller]
fn verdict(run: &Run) -> String {
    let after = |mark| run.stderr.split_once(mark)?.1.lines().next();
    match (
        run.code,
        after("` is not proved to start: "),
        after("` fails to start\n  "),
    ) {
        (Some(0), Some(reason), None) => format!("not proved: {reason}"),
        (Some(0), None, None) if run.stderr.contains("` starts, in ") => "starts".to_owned(),
        (Some(1), None, Some(reason)) => format!("fails: {reason}"),
        _ => panic!("no verdict in\n{}", run.log()),
    }
}

#[track_caller]
fn assert_verdict(sandbox: &Sandbox, start: &str) {
    let run = sandbox.run(&["package"]);
    assert!(
        verdict(&run).starts_with(start),
        "expected {start}\n{}",
        run.log()
    );
}
