//! The rows of docs/reference/permissions.md for the commands that run Terraform, against the calls
//! that they make to AWS and GitHub. The store's tests hold the other rows.

use std::collections::BTreeSet;
use std::os::unix::fs::PermissionsExt as _;

use super::files;
use crate::support::github::FakeGitHub;
use crate::support::s3::FakeS3;
use crate::support::sandbox::Sandbox;

const TERRAFORM: &str = include_str!("../recovery/terraform.sh");

struct Scene {
    sandbox: Sandbox,
    s3: FakeS3,
    github: FakeGitHub,
}

/// The permission of the token that a request takes. Asking who the token is takes none.
fn scope(request: &str) -> Option<String> {
    let level = if request.starts_with("GET ") {
        "read"
    } else {
        "write"
    };
    let subject = match request {
        _ if request.ends_with("/graphql") || request.ends_with("/user") => return None,
        // The page gives every job this permission, below the table.
        _ if request.contains("/compare/") => return None,
        _ if request.contains("/actions/") => "actions",
        _ if request.contains("/statuses") => "statuses",
        _ if request.contains("/pulls") || request.contains("/comments") => "pull-requests",
        _ if request.contains("/issues") => "issues",
        _ => panic!("which permission does `{request}` take?"),
    };
    Some(format!("{subject}: {level}"))
}

impl Scene {
    /// Runs a command, checks that its row allows what it did, and returns what it needed.
    #[track_caller]
    fn check(&self, args: &[&str], code: i32) -> BTreeSet<String> {
        let earlier = self.github.requests().len();
        self.sandbox.run(args).exits(code);
        let requests = self.github.requests().split_off(earlier);
        let calls = self
            .s3
            .take_calls()
            .into_iter()
            .map(|call| call.action.to_owned());
        let needed: BTreeSet<_> = calls
            .chain(requests.iter().filter_map(|one| scope(one)))
            .collect();

        let page = files("docs/reference/permissions.md", &["md"]).remove(0).1;
        let row = page
            .lines()
            .find(|line| line.starts_with(&format!("| `{}` |", args[0])));
        let row = row.unwrap();
        for need in &needed {
            let forms = [need.clone(), need.replace(": read", ": write")];
            let is_listed = forms.iter().any(|form| row.contains(&format!("`{form}`")));
            assert!(is_listed, "{args:?} needs {need}");
        }
        needed
    }
}

#[tokio::test]
async fn a_plan_a_killed_apply_its_recovery_and_drift_stay_within_their_rows() {
    let (s3, github) = (FakeS3::start().await, FakeGitHub::start().await);
    let mut sandbox = Sandbox::new();
    sandbox.set_all(s3.env());
    let path = format!("{}:{}", sandbox.path("bin").display(), sandbox.env["PATH"]);
    sandbox.set("PATH", path);
    sandbox.set("OUTSIDE", sandbox.outside("").display());
    sandbox
        .write("bin/terraform", TERRAFORM)
        .write("lambdaseal.toml", "bucket = \"artifacts\"")
        .write("main.tf", "");
    let executable = std::fs::Permissions::from_mode(0o755);
    std::fs::set_permissions(sandbox.path("bin/terraform"), executable).unwrap();
    let on_apply = sandbox.outside("on-apply");
    let head = sandbox.commit();
    let pull = github.open_pull(&head);
    let mut scene = Scene {
        sandbox,
        s3,
        github,
    };

    scene.github.on_pull_request(&mut scene.sandbox, pull);
    scene.check(&["plan"], 0);
    scene.github.merge_pull(pull, &head);
    scene.github.on_push(&mut scene.sandbox, &head);
    std::fs::write(&on_apply, "kill -s KILL $$").unwrap();
    scene.check(&["apply"], 1);
    std::fs::remove_file(on_apply).unwrap();

    scene.github.complete_runs();
    scene.github.on_workflow_dispatch(&mut scene.sandbox, &head);
    scene.check(&["recover"], 4);
    let needed = scene.check(&["recover", "--yes"], 0);
    assert!(needed.contains("s3:PutObject") && needed.contains("pull-requests: write"));
    scene.check(&["apply"], 0);
    assert!(scene.check(&["drift"], 4).contains("issues: write"));
}
