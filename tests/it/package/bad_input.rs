//! Each fault names its cause and a next step, and leaves nothing behind.

use std::os::unix::process::CommandExt;

use super::{API, chmod, link, package, project};
use crate::support::s3::{BUCKET, FakeS3};
use crate::support::sandbox::{Run, Sandbox, binary};

async fn refused(mut sandbox: Sandbox, code: i32) -> Run {
    let s3 = FakeS3::start().await;
    sandbox.in_actions().set_all(s3.env());
    let run = sandbox.run(&["package", "--bucket", BUCKET]).exits(code);
    assert_eq!(s3.calls().len(), 0);
    assert!(sandbox.outputs().is_empty());
    let files = walkdir::WalkDir::new(sandbox.path(".lambdaseal"));
    let left = files
        .into_iter()
        .flatten()
        .filter(|file| file.file_type().is_file() && file.file_name() != ".gitignore");
    assert_eq!(left.count(), 0);
    run.says("::error").says("help: ")
}

#[tokio::test]
async fn a_missing_or_empty_source() {
    let run = refused(project(API, &["apis/app.py"]), 1).await;
    run.says("api` does not exist").says("did you mean `apis`?");
    let run = refused(project(API, &["api/.env"]), 1).await;
    run.says("cannot package `api`").says("has no files");
    let config = format!("{API}include = [{{ from = 'libs' }}]");
    let run = refused(project(&config, &["api/a", "libs/.env"]), 1).await;
    run.says("libs` has no files to include");
}

#[tokio::test]
async fn a_link_that_dangles_loops_or_leaves_the_repository() {
    let cases: [(&[(&str, &str)], &str); 6] = [
        (&[("api/x", "nowhere")], "`nowhere`, which does not exist"),
        (&[("api/x", "x")], "a link that loops"),
        (&[("api/x", "..")], "a link that loops"),
        (
            &[("api/x", "../libs"), ("libs/y", "../api")],
            "a link that loops",
        ),
        (&[("api/x", "../../home")], "leads out of the repository"),
        (
            &[("api/x", "../.git/config")],
            "leads out of the repository",
        ),
    ];
    for (links, message) in cases {
        let sandbox = project(API, &["api/app.py", "libs/a.py", ".git/config"]);
        links.iter().for_each(|(from, to)| link(&sandbox, from, to));
        refused(sandbox, 1).await.says(message);
    }
    let sandbox = project(API, &[]);
    link(&sandbox, "api", "../home");
    refused(sandbox, 1)
        .await
        .says("leads out of the repository");
}

#[tokio::test]
async fn two_files_for_one_path() {
    let config = format!("{API}include = [{{ from = 'libs', to = '.' }}]");
    let run = refused(project(&config, &["api/u.py", "libs/u.py"]), 1).await;
    run.says("would be `u.py`")
        .says("api/u.py")
        .says("libs/u.py");
    let files = ["api/u", "api/u.py", "libs/u/v.py"];
    refused(project(&config, &files), 1)
        .await
        .says("needs a folder");
}

#[tokio::test]
async fn a_package_over_the_limit_names_its_largest_folders() {
    let sandbox = project(API, &["api/app.py", "api/models/a", "api/data/b"]);
    // Sparse, and far too large to have been compressed before the refusal.
    for (path, size) in [("api/models/a", 900_000_000_000), ("api/data/b", 2_000_000)] {
        let file = std::fs::File::create(sandbox.path(path)).unwrap();
        file.set_len(size).unwrap();
    }
    let run = refused(sandbox, 1).await.says("Lambda allows 262144000");
    run.says("900.0 GB  models/%0A     2.0 MB  data/");
}

#[tokio::test]
async fn a_pipe_a_bad_pattern_or_a_broken_zip() {
    let sandbox = project(API, &["api/app.py"]);
    sandbox.tool("mkfifo", &["api/queue"]);
    refused(sandbox, 1).await.says("queue` is a pipe");
    let sandbox = project(&format!("{API}exclude = ['[a']"), &["api/app.py"]);
    refused(sandbox, 2).await.says("[a");
    let sandbox = project("[functions.api]\nsource = 'api.zip'", &["api.zip"]);
    refused(sandbox, 1).await.says("is not a complete zip");
    let config = "[functions.api]\nsource = 'api.zip'\nexclude = ['x']";
    refused(project(config, &["api.zip"]), 2)
        .await
        .says("stored as it is");
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_file_name_that_is_not_utf8() {
    use std::os::unix::ffi::OsStrExt;
    let sandbox = project(API, &["api/app.py"]);
    let name = std::ffi::OsStr::from_bytes(b"caf\xe9");
    std::fs::write(sandbox.path("api").join(name), "").unwrap();
    refused(sandbox, 1).await.says("not UTF-8");
}

#[tokio::test]
async fn a_file_name_cannot_issue_a_workflow_command() {
    let sandbox = project(API, &["api/app.py"]);
    link(&sandbox, "api/a\n::add-mask::b ##[error]", "nowhere");
    let run = refused(sandbox, 1).await;
    run.never_says("::add-mask::").never_says("##[");
}

#[test]
fn an_unreadable_file() {
    let sandbox = project(API, &["api/app.py", "api/private.py"]);
    chmod(&sandbox, "api/private.py", 0);
    let mut command = sandbox.program(binary());
    // Root can read anything, so the command then runs as nobody, from a place it can reach.
    if nix::unistd::geteuid().is_root() {
        let copy = sandbox.outside("lambdaseal");
        if std::fs::hard_link(binary(), &copy).is_err() {
            std::fs::copy(binary(), &copy).unwrap();
        }
        chmod(&sandbox, "..", 0o755);
        chmod(&sandbox, ".", 0o777);
        command = sandbox.program(copy);
        command.uid(65_534).gid(65_534);
    }
    let run = Run::of(command.arg("package")).exits(1);
    run.says("private.py`: Permission denied")
        .says("make it readable");
    assert!(!sandbox.path(".lambdaseal/store").exists());
}

#[tokio::test]
async fn every_failure_is_reported_in_one_run() {
    let config = format!("{API}[functions.b]\nsource = 'b'\n[layers.c]\nsource = 'c'");
    let run = refused(project(&config, &["api/app.py", "c/.env"]), 1).await;
    let run = run.says("cannot package `b`").says("cannot package `c`");
    run.says("2 of 3 artifacts failed")
        .never_says("package `api`");
}

#[test]
fn a_failure_leaves_the_last_good_files_whole() {
    let sandbox = project(API, &["api/app.py"]);
    package(&sandbox, &[]);
    let before = sandbox.read(".lambdaseal/artifacts.tfvars.json");
    link(&sandbox, "api/x", "nowhere");
    sandbox.run(&["package"]).exits(1);
    assert_eq!(sandbox.read(".lambdaseal/artifacts.tfvars.json"), before);
}

#[test]
fn wrong_usage() {
    let sandbox = Sandbox::new();
    sandbox.write("api/app.py", "");
    for (args, message) in [
        ("", "nothing to package"),
        ("api --name ../x", "cannot be a name"),
        ("api --name _plans", "reserved"),
        ("--runtime python3.13", "no folder is given"),
        ("api --config x.toml", "cannot both be given"),
        ("api --prefix ../x", "not safe as a prefix"),
    ] {
        let args = ["package"].into_iter().chain(args.split_whitespace());
        sandbox.run(&Vec::from_iter(args)).exits(2).says(message);
    }
}
