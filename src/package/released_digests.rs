//! Tests that sources digests stay as a release made them. A plan record holds them, so another
//! digest for the same files would refuse pull requests that were planned before an upgrade.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::Command;

const RELEASE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/releases/0.1.0");

fn run(program: &str, args: &[&str], dir: &Path) {
    let mut command = Command::new(program);
    let status = command.args(args).current_dir(dir).status().unwrap();
    assert!(status.success(), "{program} {args:?}");
}

#[test]
fn each_builder_gives_the_sources_digest_of_the_release() {
    let dir = tempfile::tempdir().unwrap();
    let root = dir.path().canonicalize().unwrap();
    run("cp", &["-R", &format!("{RELEASE}/sources/."), "."], &root);
    // Under their own name, these would be packages of this repository to `cargo install --git`.
    for manifest in ["Cargo.toml", "api/Cargo.toml", "lib/Cargo.toml"] {
        let manifest = root.join("rust").join(manifest);
        std::fs::rename(manifest.with_extension("toml.in"), manifest).unwrap();
    }
    run("git", &["init", "--quiet"], &root);
    run("git", &["add", "--force", "."], &root);

    let file = root.join("lambdaseal.toml");
    let config = std::fs::read_to_string(&file).unwrap();
    let project = crate::config::from_text(&file, config).unwrap();
    let digests: BTreeMap<String, String> = (project.targets.iter())
        .map(|(name, target)| {
            let digest = super::sources_digest(&project, target).unwrap();
            (name.to_string(), digest)
        })
        .collect();

    let released = std::fs::read(format!("{RELEASE}/sources-digests.json")).unwrap();
    let released: BTreeMap<String, String> = serde_json::from_slice(&released).unwrap();
    // The release zipped these two without their dependencies, so its plans are for other zips.
    let changed: Vec<&String> = (released.keys())
        .filter(|name| digests[*name] != released[*name])
        .collect();
    assert_eq!(changed, ["ruby", "unread-manifest"]);
}
