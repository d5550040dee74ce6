//! Rust: a `bootstrap` with no path in it, linked for Lambda's glibc where a tool can do that.

use std::os::unix::fs::PermissionsExt as _;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Mutex;

use cargo_metadata::{Metadata, MetadataCommand};
use serde_json::Value;

use super::{BuildJob, Builder, Site, Tree, files, tool};
use crate::error::{Context as _, Error, Result};
use crate::package::parallel::lock;
use crate::package::runtimes::{Runtime, machine};

/// Adds our flags to those from RUSTFLAGS and Cargo's config files, each of which would replace
/// flags given another way. The last match wins, so the wider folders come first.
const WRAPPER: &str = r#"#!/bin/sh
exec ${LAMBDASEAL_WRAPPER:+"$LAMBDASEAL_WRAPPER"} "$@" \
  "--remap-path-prefix=$LAMBDASEAL_WORKSPACE=/build" \
  "--remap-path-prefix=${CARGO_HOME:-$HOME/.cargo}=/cargo" \
  "--remap-path-prefix=$LAMBDASEAL_STD" \
  "--remap-path-prefix=$CARGO_TARGET_DIR=/target"
"#;

/// The folder of a `Cargo.toml`.
pub struct CargoPackage {
    dir: PathBuf,
}

impl Builder for CargoPackage {
    fn open(site: Site) -> Result<Self> {
        let dir = site.nearest_with(&["Cargo.toml"], "")?;
        Ok(Self { dir })
    }

    fn detect(site: Site) -> Result<Option<Self>> {
        Ok(site
            .folder_with(&["Cargo.toml"], "")
            .map(|dir| Self { dir }))
    }

    fn build(&self, job: BuildJob) -> Result<Vec<Tree>> {
        Ok(vec![job.cache::<RustCompiler>().build(job, self)?])
    }

    /// The workspace's settings and the crates that this one reaches by path.
    fn inputs(&self) -> Result<Vec<PathBuf>> {
        let settings = [
            "rust-toolchain.toml",
            "rust-toolchain",
            ".cargo/config.toml",
        ];
        let mut inputs = Vec::new();
        let (mut root, mut shared) = (self.dir.as_path(), Value::Null);
        for dir in files::upwards(&self.dir) {
            inputs.extend(settings.map(|name| dir.join(name)));
            let manifest = files::manifest(&dir.join("Cargo.toml"))?;
            if shared.is_null() && manifest["workspace"].is_object() {
                (root, shared) = (dir, manifest);
            }
        }
        inputs.extend(["Cargo.toml", "Cargo.lock"].map(|name| root.join(name)));
        let patches = files::entries(&shared["patch"]).flat_map(|(_, table)| files::entries(table));
        let patched =
            patches.filter_map(|(_, patch)| Some(files::join(root, patch["path"].as_str()?)));
        let crates = files::reachable(patched.chain([self.dir.clone()]), |dir| {
            let manifest = files::manifest(&dir.join("Cargo.toml"))?;
            let platforms = files::entries(&manifest["target"]).map(|(_, table)| table);
            let tables = platforms.chain([&manifest]);
            let all =
                tables.flat_map(|table| [&table["dependencies"], &table["build-dependencies"]]);
            let paths = all.flat_map(files::entries).filter_map(|(name, entry)| {
                Some(match entry["path"].as_str() {
                    Some(path) => files::join(dir, path),
                    None if entry["workspace"] != true => return None,
                    None => files::join(
                        root,
                        shared["workspace"]["dependencies"][name]["path"].as_str()?,
                    ),
                })
            });
            Ok(paths.collect())
        })?;
        inputs.extend(crates);
        Ok(inputs)
    }
}

#[derive(Default)]
struct RustCompiler {
    /// Our wrapper's folder, which is also the build folder that a run's functions share.
    /// Locked through each build, since two binaries of one name have one output path.
    home: Mutex<Option<PathBuf>>,
}

impl RustCompiler {
    fn build(&self, job: BuildJob, package: &CargoPackage) -> Result<Tree> {
        let mut home = lock(&self.home);
        let home = match &mut *home {
            Some(home) => home,
            empty => empty.insert(with_wrapper(job.scratch.folder()?)?),
        };
        let in_package = |name| {
            let mut command = tool::find(name, "install Rust from https://rustup.rs")?;
            command.current_dir(&package.dir);
            Ok::<_, Error>(command)
        };
        let query = ["metadata", "--no-deps", "--format-version=1"];
        let metadata = tool::run(in_package("cargo")?.args(query), "`cargo metadata`")?;
        let metadata =
            MetadataCommand::parse(metadata).context(|| "cannot read Cargo's metadata")?;
        let manifest = fs_err::canonicalize(package.dir.join("Cargo.toml"))?;
        let (owner, binary) = choose_binary(&metadata, &manifest, job)?;
        let workspace = &metadata.workspace_root;
        if !workspace.join("Cargo.lock").is_file() {
            return Err(Error::new(format!("`{workspace}` has no `Cargo.lock`"))
                .help("run `cargo generate-lockfile` and commit the file"));
        }

        // In a folder of its own, so that crates compiled without our flags are never reused.
        let kept =
            std::env::var_os("CARGO_TARGET_DIR").and_then(|dir| std::path::absolute(dir).ok());
        let build_dir = kept.map_or(home.join("target"), |dir| dir.join("lambdaseal"));
        let mut cargo = in_package("cargo")?;
        let triple = format!("{}-unknown-linux-gnu", machine(job.target.architecture));
        let mut built = build_dir.join(&triple).join("release").join(binary);
        let with_glibc = format!("{triple}.{}", Runtime::of(job.target).glibc);
        let label = if which::which("cargo-zigbuild").is_ok() {
            cargo.args(["zigbuild", "--target", &with_glibc]);
            "`cargo zigbuild`"
        } else if which::which("cargo-lambda").is_ok() {
            let out = job.scratch.folder()?;
            built = out.join(binary).join("bootstrap");
            cargo.args(["lambda", "build", "--target", &with_glibc]);
            cargo.arg("--lambda-dir").arg(out);
            "`cargo lambda build`"
        } else {
            cargo.args(["build", "--target", &triple]);
            "`cargo build`"
        };
        cargo.args(["--release", "--locked", "--package", owner, "--bin", binary]);
        cargo.env(
            "LAMBDASEAL_WRAPPER",
            std::env::var_os("RUSTC_WRAPPER").unwrap_or_default(),
        );
        cargo.env("LAMBDASEAL_WORKSPACE", workspace);
        cargo.env(
            "LAMBDASEAL_STD",
            standard_library_mapping(|| in_package("rustc"))?,
        );
        cargo.env("RUSTC_WRAPPER", home.join("wrapper"));
        cargo
            .env("CARGO_TARGET_DIR", build_dir)
            .env("CARGO_INCREMENTAL", "0");
        tool::run(&mut cargo, label).map_err(|failure| {
            let add_target = format!("run `rustup target add {triple}`");
            let advice = [
                ("may not be installed", add_target.as_str()),
                (
                    "--locked was passed",
                    "run `cargo update --workspace` and commit `Cargo.lock`",
                ),
                (
                    "linking with",
                    "install cargo-zigbuild, which links for Lambda's platform",
                ),
            ];
            // With either of the other tools, a failure to link has a cause of its own.
            let can_cross_link = label != "`cargo build`";
            failure.advise_by(&advice[..if can_cross_link { 2 } else { 3 }])
        })?;
        let (tree, program) = job.program()?;
        fs_err::copy(built, program)?;
        Ok(tree)
    }
}

fn with_wrapper(home: PathBuf) -> Result<PathBuf> {
    let wrapper = home.join("wrapper");
    fs_err::write(&wrapper, WRAPPER)?;
    fs_err::set_permissions(wrapper, std::fs::Permissions::from_mode(0o755))?;
    Ok(home)
}

/// Where the `rust-src` component is installed, rustc writes its path into panic messages.
fn standard_library_mapping(rustc: impl Fn() -> Result<Command>) -> Result<String> {
    let sysroot = tool::run(rustc()?.arg("--print=sysroot"), "`rustc`")?;
    let version = tool::run(rustc()?.arg("-vV"), "`rustc`")?;
    let commit = version
        .lines()
        .find_map(|line| line.strip_prefix("commit-hash: "));
    let (sysroot, commit) = (sysroot.trim(), commit.unwrap_or("unknown"));
    Ok(format!("{sysroot}/lib/rustlib/src/rust=/rustc/{commit}"))
}

/// The package and its binary: `main`, else the only one, else the one named like the function.
fn choose_binary<'a>(
    metadata: &'a Metadata,
    manifest: &Path,
    job: BuildJob,
) -> Result<(&'a str, &'a str)> {
    let mut packages: Vec<_> = metadata.packages.iter().collect();
    let is_ours = |package: &&cargo_metadata::Package| package.manifest_path == manifest;
    // A workspace's root may be no package itself.
    if packages.iter().any(is_ours) {
        packages.retain(is_ours);
    }
    let binaries: Vec<_> = (packages.iter())
        .flat_map(|package| {
            let targets = package.targets.iter().filter(|target| target.is_bin());
            targets.map(|target| (package.name.as_str(), target.name.as_str()))
        })
        .collect();
    let named = |name: &str| binaries.iter().copied().find(|(_, binary)| *binary == name);
    let chosen = match (&job.source.main, &binaries[..]) {
        (Some(main), _) => named(main),
        (None, [only]) => Some(*only),
        (None, _) => named(job.target.name.as_str()).or_else(|| named("bootstrap")),
    };
    chosen.ok_or_else(|| {
        let manifest = manifest.display();
        if binaries.is_empty() {
            return Error::usage(format!("`{manifest}` has no binary"))
                .help("add a `src/main.rs`, or point `source` at the crate that has one");
        }
        let message = match &job.source.main {
            Some(main) => format!("`{manifest}` has no binary `{main}`"),
            None => format!("cannot tell which binary of `{manifest}` to build"),
        };
        let names: Vec<_> = binaries.iter().map(|(_, binary)| *binary).collect();
        Error::usage(message)
            .detail(format!("Its binaries: {}.", names.join(", ")))
            .help("name one with `main`")
    })
}
