//! The binary as it is shipped. These need the release build, so they run apart from the rest:
//! `tests/e2e/run workflow::release --ignored`.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use super::{ARTIFACTS, EXAMPLE};
use crate::rig;
use crate::support::github::FakeGitHub;
use crate::support::sandbox::{Run, Sandbox, project_root};

/// Of the example's zip.
const GOLDEN: &str = "8c35860bc31b531912ac021aeaa04f12390b634e73ed646cdbb134b664b7d029";

const PLAN: &str = r#"{"format_version": "1.2", "planned_values": {}, "resource_changes": [
    {"address": "terraform_data.a", "mode": "managed", "type": "terraform_data", "name": "a",
     "change": {"actions": ["create"], "after": {}}}]}"#;

/// Runs bash in the project with the developer's own environment, which cargo needs.
fn bash(script: &str, args: &[&str]) -> Run {
    let mut bash = Command::new("bash");
    bash.current_dir(project_root());
    // What cargo tells a test about this package would make build scripts run again.
    for (name, _) in std::env::vars() {
        if name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_") {
            bash.env_remove(name);
        }
    }
    Run::of(bash.args(["-euc", script, "bash"]).args(args)).success()
}

/// A copy, because `cargo install` puts its own build in the original's place.
static RELEASE_BINARY: LazyLock<PathBuf> = LazyLock::new(|| {
    let copy = Path::new(env!("CARGO_TARGET_TMPDIR")).join("release-binary");
    std::fs::copy(bash("scripts/build-release", &[]).stdout.trim(), &copy).unwrap();
    copy
});

/// Packages the example into S3 and posts a plan, through a name so that the resolver is used.
async fn does_the_main_job(command: impl Fn(&mut Sandbox) -> Command) {
    let (aws, github) = (rig::minio(), FakeGitHub::start().await);
    aws.create_bucket(ARTIFACTS);
    let mut sandbox = aws.sandbox();
    sandbox.copy(EXAMPLE, ".").write("plan.json", PLAN);
    let pull = github.open_pull(&"a".repeat(40));
    github.on_pull_request(&mut sandbox, pull);
    sandbox.set("LAMBDASEAL_BUCKET", ARTIFACTS);
    sandbox.set(
        "AWS_ENDPOINT_URL",
        aws.endpoint().replace("127.0.0.1", "localhost"),
    );

    Run::of(command(&mut sandbox).arg("package")).success();
    let key = format!("order_verification/{GOLDEN}.zip");
    assert_eq!(aws.keys(ARTIFACTS), [key]);
    assert_eq!(sandbox.outputs()["sha256"], GOLDEN);

    Run::of(command(&mut sandbox).args(["comment", "plan.json"])).success();
    assert!(github.comment(pull).contains("1 to add"));
}

#[test]
#[ignore = "needs the release build"]
fn the_binary_is_under_25_mb() {
    let size = RELEASE_BINARY.metadata().unwrap().len();
    println!("{size} bytes");
    assert!(size < 25_000_000, "{size} bytes");
}

#[tokio::test]
#[ignore = "needs the release build"]
async fn the_binary_works_in_an_otherwise_empty_root() {
    let binary = &*RELEASE_BINARY;
    does_the_main_job(|sandbox| {
        let root = sandbox.outside("");
        let root = root.to_str().unwrap().trim_end_matches('/');
        std::fs::copy(binary, sandbox.outside("lambdaseal")).unwrap();
        sandbox.write("../etc/hosts", "127.0.0.1 localhost\n");
        // If this were obeyed, the module would be missing and no name would resolve.
        sandbox.write(
            "../etc/nsswitch.conf",
            "hosts: myhostname [UNAVAIL=return] files\n",
        );

        let mut unshare = sandbox.program(which::which("unshare").unwrap());
        for (name, value) in &sandbox.env {
            unshare.env(name, value.strip_prefix(root).unwrap_or(value));
        }
        unshare
            .env_remove("SSL_CERT_FILE")
            .env_remove("SSL_CERT_DIR");
        unshare.args([
            "--map-root-user",
            "--root",
            root,
            "--wd=/repo",
            "/lambdaseal",
        ]);
        unshare
    })
    .await;
}

/// Reuses the release's dependencies, and does not optimise our own crate.
///
/// Both installs clean that crate first, or cargo would take an earlier run's build for current.
const INSTALL_LOCKED: &str = r#"
    source scripts/release-env
    cargo clean --package lambdaseal --release --target "$CARGO_BUILD_TARGET"
    cargo install --locked --target "$CARGO_BUILD_TARGET" --target-dir "${CARGO_TARGET_DIR:-target}" \
        --config profile.release.package.lambdaseal.opt-level=0 "$@""#;

/// Optimises nothing, since one newer macro crate has nearly every dependency built again.
const INSTALL_NEWEST: &str = r#"
    cargo clean --package lambdaseal
    cargo install --debug --target-dir "${CARGO_TARGET_DIR:-target}" "$@""#;

/// Checks that the source is complete, and that what is built from it gives the same bytes.
async fn installs_from(install: &str, source: &[&str]) {
    LazyLock::force(&RELEASE_BINARY);
    let home = Sandbox::new();
    bash(install, &[source, &["--root", text(&home.root())]].concat());
    does_the_main_job(|sandbox| sandbox.program(home.path("bin/lambdaseal"))).await;
}

fn text(path: &Path) -> &str {
    path.to_str().unwrap()
}

#[tokio::test]
#[ignore = "needs the release build"]
async fn cargo_installs_it_from_its_package_and_from_git() {
    let (unpacked, clone) = (Sandbox::new(), Sandbox::new());
    let unpack = r#"
        cargo package --locked --no-verify --allow-dirty --target-dir "$1/../target"
        tar -xzf "$1"/../target/package/*.crate --strip-components 1 -C "$1""#;
    bash(unpack, &[text(&unpacked.root())]);
    installs_from(INSTALL_LOCKED, &["--path", text(&unpacked.root())]).await;

    let copy = r#"git ls-files -z | tar -c --null -T - | tar -x -C "$1""#;
    bash(copy, &[text(&clone.root())]);
    clone.commit();
    let url = format!("file://{}", clone.root().display());
    // Without the lock file, so that newer dependencies must give the same bytes too.
    installs_from(INSTALL_NEWEST, &["--git", &url]).await;
}
