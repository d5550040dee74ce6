//! What `init` writes and prints, checked by the tools that will read it.

mod comments;
mod first_plan;
mod migration;
mod reviewers;
mod rollback;
mod workspace;

use crate::support::sandbox::{Run, binary};
use crate::{contracts, rig};

#[test]
fn the_workflows_pass_githubs_parser_actionlint_and_zizmor() {
    let plain = [("main.tf", "")];
    let everything = [
        ("live/api/terragrunt.hcl", ""),
        ("live/api/.opentofu-version", "1.11.5"),
        ("live/db/terragrunt.hcl", ""),
        ("live/dev/terragrunt.hcl", ""),
        ("live/prod/terragrunt.hcl", ""),
        ("live/code/app.py", "def handler(event, context): pass"),
        ("live/web/index.js", "exports.handler = () => 1"),
        ("live/task/app.rb", "def run(event:, context:)"),
        ("live/go/main.go", "lambda.Start(handle)"),
        ("live/go/go.mod", ""),
        ("live/rust/src/main.rs", "use lambda_runtime; fn main() {}"),
        ("live/rust/Cargo.toml", ""),
        ("pnpm-lock.yaml", ""),
        ("yarn.lock", ""),
        (
            ".github/lambdaseal-live-jobs.yml",
            "permissions:\n  packages: read # for our index\nsteps:\n- run: echo\nenv:\n  A: b\n",
        ),
    ];
    let pinned = format!("lambdaseal/lambdaseal@{}", "a".repeat(40));
    let flags = [
        "--bucket",
        "acme-code",
        "--branch",
        "release/1",
        "--action",
        &pinned,
        "--account=prod=333333333333",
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

        let files = std::fs::read_dir(sandbox.path(".github/workflows")).unwrap();
        let files: Vec<_> = files.map(|file| file.unwrap().path()).collect();
        assert_eq!(contracts::workflow_errors(&files), [""; 0]);
        // GitHub's parser knows `queue`, and this version of actionlint does not.
        sandbox
            .tool(
                "actionlint",
                &["-verbose", "-ignore", "unexpected key \"queue\""],
            )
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
