//! Our zips, read by Info-ZIP and by Python.

use serde_json::Value;

use crate::rig;
use crate::support::sandbox::{Run, Sandbox, binary};

fn package(sandbox: &Sandbox) -> Value {
    let run = sandbox.run(&["package", "code", "--json"]).success();
    run.json()["artifacts"]["code"].take()
}

#[test]
fn unzip_restores_every_file_and_mode() {
    let mut sandbox = rig::sandbox();
    sandbox.set("LC_ALL", "C.UTF-8");
    let mut random = fastrand::Rng::with_seed(1980);
    let noise: Vec<u8> = (0..600_000).map(|_| random.u8(..)).collect();
    sandbox
        .write("code/noise.bin", noise)
        .write("code/empty", "");
    sandbox.write("code/Zoë/日本 語.txt", "text ".repeat(200_000));
    sandbox.write("code/bootstrap", "#!/bin/sh\necho started\n");
    let artifact = package(&sandbox);
    let zip = artifact["path"].as_str().unwrap();

    sandbox
        .tool("unzip", &["-t", zip])
        .says("No errors detected");
    sandbox.tool("unzip", &["-q", zip, "-d", "out"]);
    sandbox.tool("diff", &["-r", "code", "out"]);
    Run::of(&mut sandbox.program(sandbox.path("out/bootstrap"))).says("started");

    // On one core, the same bytes.
    let pin = "import os, sys; os.sched_setaffinity(0, [min(os.sched_getaffinity(0))]); \
               os.execv(sys.argv[1], sys.argv[1:])";
    let mut pinned = sandbox.program("python3");
    pinned.args(["-c", pin]).arg(binary());
    let run = Run::of(pinned.args(["package", "code", "--json"])).success();
    assert_eq!(run.json()["artifacts"]["code"]["key"], artifact["key"]);
}

#[test]
fn more_than_65535_entries_are_all_there() {
    let sandbox = rig::sandbox();
    for number in 0..260 {
        sandbox.write(&format!("shared/{number}"), number.to_string());
    }
    std::fs::create_dir(sandbox.path("code")).unwrap();
    for number in 0..260 {
        std::os::unix::fs::symlink("../shared", sandbox.path(&format!("code/{number}"))).unwrap();
    }
    let artifact = package(&sandbox);
    let zip = artifact["path"].as_str().unwrap();
    sandbox
        .tool("unzip", &["-tq", zip])
        .says("No errors detected");
    let script = "import sys, zipfile; z = zipfile.ZipFile(sys.argv[1]); \
                  print(len(z.namelist()), z.read('99/259'))";
    sandbox
        .tool("python3", &["-c", script, zip])
        .says("67600 b'259'");
}

#[test]
fn a_terminal_gets_a_progress_bar_and_a_pipe_does_not() {
    let mut sandbox = rig::sandbox();
    sandbox.set("TERM", "xterm").write("code/app.py", "");
    let script = "import pty, sys; pty.spawn(sys.argv[1:])";
    let mut terminal = sandbox.program("python3");
    terminal.args(["-c", script]).arg(binary());
    Run::of(terminal.args(["package", "code"])).says("Zipping code");
    let piped = sandbox.run(&["package", "code"]).success();
    piped.never_says("Zipping").never_says("\u{1b}");
}
