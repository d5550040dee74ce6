//! A script as the handler, which a wrapper such as the Lambda Web Adapter runs.

use super::*;

const WRAPPER: &str = "env.AWS_LAMBDA_EXEC_WRAPPER = '/opt/bootstrap'";
const SCRIPT: &str = "#!/bin/bash\nexec echo started\n";

fn with_script(handler: &str, more: &str, text: &str, mode: &str) -> Sandbox {
    let settings = format!("runtime = 'python3.13'\nhandler = '{handler}'\nstart_check = false");
    let sandbox = function(&format!("{settings}\n{more}"), &["server.py"]);
    let path = format!("api/{handler}");
    sandbox.write(&path, text).tool("chmod", &[mode, &path]);
    sandbox
}

#[test]
fn a_script_packages_and_starts_from_the_zip() {
    for (handler, more, mode) in [
        ("run.sh", WRAPPER, "755"),
        ("run.sh", "", "644"),
        ("bin/start", "", "755"),
    ] {
        let sandbox = with_script(handler, more, SCRIPT, mode);
        let run = package(&sandbox).success().never_says("warning");
        let zip = run.json()["artifacts"]["api"]["path"].take();
        let zip = std::fs::File::open(zip.as_str().unwrap()).unwrap();
        let task = sandbox.outside("task");
        zip::ZipArchive::new(zip).unwrap().extract(&task).unwrap();
        // A child makes the copy that runs: a file that one of our threads had open may be busy.
        let script = task.join(handler).display().to_string();
        let start = ["-c", "cp -p \"$0\" started && ./started", &script];
        sandbox.tool("/bin/sh", &start).says("started");
    }
}

#[test]
fn a_script_that_cannot_start_is_refused() {
    for (text, mode, why) in [
        (
            &*SCRIPT.replace('\n', "\r\n"),
            "755",
            "its lines end with CRLF",
        ),
        (
            "exec python server.py",
            "755",
            "it is neither a Linux program",
        ),
        (
            "#!/usr/local/bin/bash",
            "755",
            "Lambda has no `/usr/local/bin/bash`",
        ),
    ] {
        package(&with_script("run.sh", WRAPPER, text, mode))
            .exits(1)
            .says(&format!("`run.sh` cannot start: {why}"));
    }
    package(&with_script("start", "", SCRIPT, "644"))
        .exits(1)
        .says("it is not executable");
    let sandbox = with_script("run.sh", WRAPPER, SCRIPT, "755");
    std::fs::remove_file(sandbox.path("api/run.sh")).unwrap();
    package(&sandbox)
        .exits(1)
        .says("is a script that is not in the zip");
}

#[test]
fn a_modules_file_name_is_a_script_only_with_a_wrapper() {
    let module = "#!/usr/bin/env python3\n";
    package(&with_script("main.py", WRAPPER, module, "755")).success();
    let sandbox = with_script("web/main.py", "", module, "644");
    package(&sandbox).success().never_says("cannot start");
}
