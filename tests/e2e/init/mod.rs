//! What `init` writes and prints, checked by the tools that will read it.

mod comments;
mod first_plan;

use crate::rig;
use crate::support::sandbox::{Run, binary};

#[test]
fn the_workflows_pass_actionlint_and_zizmor() {
    let plain = [("main.tf", "")];
    let everything = [
        ("live/api/terragrunt.hcl", ""),
        ("live/api/.opentofu-version", "1.11.5"),
        ("live/db/terragrunt.hcl", ""),
        ("pnpm-lock.yaml", ""),
    ];
    let pinned = format!("lambdaseal/lambdaseal@{}", "a".repeat(40));
    let flags = [
        "--bucket",
        "acme-code",
        "--branch",
        "release/1",
        "--action",
        &pinned,
    ];
    for (files, folder, flags) in [(&plain[..], ".", &[][..]), (&everything, "live", &flags)] {
        let sandbox = rig::sandbox();
        for (path, content) in files {
            sandbox.write(path, content);
        }
        sandbox.commit();
        let mut init = sandbox.program(binary());
        init.args(["init", "--comments"])
            .args(flags)
            .current_dir(sandbox.path(folder));
        Run::of(&mut init).success();

        sandbox
            .tool("actionlint", &["-verbose"])
            .says("Found 0 errors in 3 files");
        let strictest = [
            "--offline",
            "--strict-collection",
            "--persona",
            "pedantic",
            ".",
        ];
        sandbox
            .tool("zizmor", &strictest)
            .says("No findings to report");
    }
}
