//! Which binary the action runs: one that is named, a release, or a build.

use std::collections::BTreeMap;

use wiremock::matchers::path;
use wiremock::{Mock, MockServer, ResponseTemplate};

use super::{REPORTER, run, runner, write_program};
use crate::support::sandbox::{Run, Sandbox};

const TAG: &str = concat!("v", env!("CARGO_PKG_VERSION"));
const X86: &str = "lambdaseal-x86_64-unknown-linux-gnu";
const ARM: &str = "lambdaseal-aarch64-unknown-linux-gnu";
const ARM_BINARY: &str = "#!/bin/sh\necho ran on arm\n";

fn tag_release(sandbox: &Sandbox) -> Run {
    let mut script = sandbox.program(sandbox.outside("action/scripts/tag-release"));
    Run::of(script.arg("../dist"))
}

fn git(sandbox: &Sandbox, args: &str) -> String {
    let args: Vec<_> = ["-C", "../action"]
        .into_iter()
        .chain(args.split(' '))
        .collect();
    sandbox.tool("git", &args).stdout
}

/// A runner whose action was tagged by the release script, and a server with no files yet.
async fn released() -> (Sandbox, MockServer) {
    let server = MockServer::start().await;
    let mut sandbox = runner();
    sandbox.set("LAMBDASEAL_DOWNLOAD_URL", server.uri());
    sandbox.write(&format!("../dist/{X86}"), REPORTER);
    sandbox.write(&format!("../dist/{ARM}"), ARM_BINARY);
    git(&sandbox, "init -q -b main");
    git(&sandbox, "config user.name test");
    git(&sandbox, "config user.email test@example.com");
    git(&sandbox, "add -A");
    git(&sandbox, "commit -q -m start");
    assert_eq!(tag_release(&sandbox).success().stdout.trim(), TAG);
    (sandbox, server)
}

async fn serve(server: &MockServer, asset: &str, bytes: &str) {
    let reply = ResponseTemplate::new(200).set_body_string(bytes);
    let mock = Mock::given(path(format!("/{TAG}/{asset}"))).respond_with(reply);
    mock.mount(server).await;
}

async fn downloads(server: &MockServer) -> usize {
    server.received_requests().await.unwrap().len()
}

fn downloaded(sandbox: &Sandbox) -> Vec<std::path::PathBuf> {
    let entries = walkdir::WalkDir::new(sandbox.outside("temp")).into_iter();
    let paths = entries.map(|entry| entry.unwrap().into_path());
    paths.filter(|path| path.is_file()).collect()
}

/// Puts a `cargo` on PATH that reports its call and leaves a reporter where the binary would be.
fn stand_in_for_cargo(sandbox: &mut Sandbox) {
    write_program(sandbox, "../bin/reporter", REPORTER);
    let cargo = r#"#!/bin/sh
echo "cargo $* in $(pwd -P) for [$CARGO_BUILD_TARGET]"
for target; do :; done
mkdir -p "$target/release" && cp "$(dirname "$0")/reporter" "$target/release/lambdaseal"
"#;
    write_program(sandbox, "../bin/cargo", cargo);
    let bin = sandbox.outside("bin");
    sandbox.set("PATH", format!("{}:{}", bin.display(), sandbox.env["PATH"]));
}

#[tokio::test]
async fn a_release_with_the_committed_checksum_is_downloaded_once_and_run() {
    let (sandbox, server) = released().await;
    serve(&server, X86, REPORTER).await;
    run(&sandbox, &[]).success().says("ran package");
    run(&sandbox, &[("command", "plan")]).says("ran plan");
    assert_eq!(downloads(&server).await, 1);

    std::fs::write(&downloaded(&sandbox)[0], "#!/bin/sh\necho altered\n").unwrap();
    run(&sandbox, &[]).says("ran package").never_says("altered");
    assert_eq!(downloads(&server).await, 2);
}

#[tokio::test]
async fn a_download_with_another_checksum_is_deleted_and_never_run() {
    let (mut sandbox, server) = released().await;
    stand_in_for_cargo(&mut sandbox);
    serve(&server, X86, "#!/bin/sh\necho altered\n").await;
    run(&sandbox, &[])
        .exits(1)
        .says("It was deleted and not run")
        .never_says("altered")
        .never_says("cargo build");
    assert!(downloaded(&sandbox).is_empty());
}

#[tokio::test]
async fn a_release_that_cannot_be_downloaded_fails_the_step() {
    let (sandbox, _server) = released().await;
    let failed = run(&sandbox, &[]).exits(1).says("404");
    failed
        .says(&format!("::error::Cannot download {X86}"))
        .says("A private repository's cannot be downloaded");
}

#[tokio::test]
async fn each_platform_gets_its_own_binary_or_an_error() {
    let (mut sandbox, server) = released().await;
    serve(&server, ARM, ARM_BINARY).await;
    sandbox.set("RUNNER_ARCH", "ARM64");
    run(&sandbox, &[]).success().says("ran on arm");
    sandbox.set("RUNNER_ARCH", "X86");
    run(&sandbox, &[]).exits(1).says("no release for Linux X86");
    sandbox.set("RUNNER_OS", "Windows");
    run(&sandbox, &[]).exits(1).says("does not run on Windows");
    assert_eq!(downloads(&server).await, 1);
}

#[tokio::test]
async fn a_named_binary_beats_the_release() {
    let (mut sandbox, server) = released().await;
    stand_in_for_cargo(&mut sandbox);
    run(&sandbox, &[("binary", "reporter")]).says("ran package");
    run(&sandbox, &[("binary", "./absent")])
        .exits(1)
        .says("::error::The input binary must be an executable file");
    assert_eq!(downloads(&server).await, 0);
}

#[tokio::test]
async fn the_branch_has_no_release_so_its_own_checkout_is_built() {
    let (mut sandbox, server) = released().await;
    git(&sandbox, "switch -q main");
    stand_in_for_cargo(&mut sandbox);
    sandbox.set("CARGO_BUILD_TARGET", "aarch64-unknown-linux-musl");
    run(&sandbox, &[])
        .success()
        .says("cargo build --quiet --release --locked")
        .says(&format!(
            "in {} for []",
            sandbox.outside("action").display()
        ))
        .says("ran package");
    assert_eq!(downloads(&server).await, 0);

    write_program(&sandbox, "../bin/cargo", "#!/bin/sh\nexit 101\n");
    run(&sandbox, &[]).success().says("ran package");
    sandbox.write("../action/src/main.rs", "// Another commit");
    let failed = run(&sandbox, &[]).exits(1).says("::error::Cannot build");
    failed.never_says("ran package");
}

#[tokio::test]
async fn a_version_is_released_only_once() {
    let (sandbox, _server) = released().await;
    git(&sandbox, "switch -q main");
    tag_release(&sandbox).exits(1).says("already released");
    assert_eq!(git(&sandbox, "status --porcelain"), "");
}

#[tokio::test]
async fn a_fork_downloads_from_its_own_releases() {
    let (mut sandbox, server) = released().await;
    sandbox.env.remove("LAMBDASEAL_DOWNLOAD_URL");
    sandbox.set("GITHUB_SERVER_URL", server.uri());
    let asset = format!("/fork/lambdaseal/releases/download/{TAG}/{X86}");
    let reply = ResponseTemplate::new(200).set_body_string(REPORTER);
    (Mock::given(path(asset)).respond_with(reply).mount(&server)).await;
    run(&sandbox, &[]).success().says("ran package");
}

/// The outputs of the first step of the `cache` action.
fn cache_keys(sandbox: &mut Sandbox, event: &str) -> BTreeMap<String, String> {
    sandbox.set("GITHUB_EVENT_NAME", event);
    let script = sandbox.outside("action/action/find-binary");
    let printed = Run::of(sandbox.program(script).arg("--cache-keys")).success();
    std::fs::write(sandbox.outside("output"), printed.stdout).unwrap();
    sandbox.outputs()
}

#[tokio::test]
async fn a_build_is_cached_by_its_source_and_a_push_never_reads_a_pull_requests() {
    let (mut sandbox, _server) = released().await;
    assert_eq!(cache_keys(&mut sandbox, "push"), BTreeMap::new());
    git(&sandbox, "switch -q main");

    let push = cache_keys(&mut sandbox, "push");
    assert_eq!(push["key"], push["trusted-key"]);
    for event in [
        "pull_request",
        "pull_request_target",
        "merge_group",
        "issue_comment",
    ] {
        let pull = cache_keys(&mut sandbox, event);
        assert_eq!(pull["trusted-key"], push["key"]);
        // The cache also restores an entry whose key only begins with the one asked for.
        assert!(!pull["key"].starts_with(&push["key"]), "{event}");
    }

    write_program(&sandbox, &format!("{}/lambdaseal", push["path"]), REPORTER);
    stand_in_for_cargo(&mut sandbox);
    run(&sandbox, &[])
        .says("ran package")
        .never_says("cargo build");

    sandbox.write("../action/docs/page.md", "Not compiled");
    assert_eq!(cache_keys(&mut sandbox, "push"), push);
    sandbox.write("../action/src/main.rs", "// Compiled");
    assert_ne!(cache_keys(&mut sandbox, "push")["key"], push["key"]);
}
