//! The project's own esbuild, and its parser as a way to learn what a file does.

use std::path::{Path, PathBuf};
use std::process::Command;

use super::super::graph::NodePackage;
use super::super::install::NodeInstall;
use super::super::project::NodeProject;
use super::super::{missing, package_json};
use crate::error::{Error, Result};
use crate::package::builders::{BuildJob, tool};
use crate::package::runtimes::MajorMinor;

/// esbuild's program for this machine, which is a package of its own. Its launcher would start Node.
pub struct Esbuild(PathBuf);

impl Esbuild {
    pub fn find(install: &NodeInstall, project: &NodeProject) -> Result<Self> {
        let dir = install.resolve(&install.home_of(project), "esbuild").ok_or_else(|| {
            Error::new(format!("`{}` does not depend on esbuild", project.file.display()))
                .help("add it as a dev dependency, as with `npm install --save-dev esbuild`, and commit the lock file")
        })?;
        let esbuild = NodePackage::read(install, &dir)?;
        let version = esbuild.manifest["version"].as_str().unwrap_or_default();
        // An older one may not report what a bundle imports, so external packages would be left out.
        if MajorMinor::parse(version) < Some(MajorMinor(0, 17)) {
            let message =
                format!("bundling needs esbuild 0.17 or later, and the project has {version}");
            return Err(Error::new(message)
                .help("run `npm install --save-dev esbuild@latest`, and commit the lock file"));
        }
        let os = std::env::consts::OS.replace("macos", "darwin");
        let cpu = std::env::consts::ARCH
            .replace("x86_64", "x64")
            .replace("aarch64", "arm64");
        for dir in esbuild.dependencies.iter().flat_map(|build| &build.dir) {
            if package_json::runs_on(&package_json::read(dir)?, &os, &cpu) {
                return Ok(Self(dir.join("bin/esbuild")));
            }
        }
        let build = format!("@esbuild/{os}-{cpu}");
        Err(missing::explain(
            install,
            &esbuild,
            &build,
            "on this machine",
        )?)
    }

    pub fn command(&self) -> Command {
        Command::new(&self.0)
    }

    /// Compiles each file by itself with these arguments, and returns those whose output has `mark`.
    ///
    /// With `--define:__dirname=MARK`, those are the files that use Node's `__dirname`, and not
    /// those that have the word in a comment, in a string or as a variable of their own.
    pub fn files_that_give(
        &self,
        job: BuildJob,
        files: &[PathBuf],
        arguments: &[String],
        mark: &str,
    ) -> Result<Vec<PathBuf>> {
        if files.is_empty() {
            return Ok(Vec::new());
        }
        let out = job.scratch.folder()?;
        let mut command = self.command();
        for (number, file) in files.iter().enumerate() {
            command.arg(format!("{number}={}", file.display()));
        }
        command.arg(format!("--outdir={}", out.display()));
        tool::run(command.args(arguments).arg("--log-level=error"), "esbuild")?;
        let mut marked = Vec::new();
        for (number, file) in files.iter().enumerate() {
            if contains(&out.join(format!("{number}.js")), &[mark])? {
                marked.push(file.clone());
            }
        }
        Ok(marked)
    }
}

/// Whether a file has any of these words, anywhere.
pub fn contains(file: &Path, words: &[&str]) -> Result<bool> {
    let bytes = fs_err::read(file)?;
    let has = |word: &&str| memchr::memmem::find(&bytes, word.as_bytes()).is_some();
    Ok(words.iter().any(has))
}
