//! The patches of patch-package, which the project's own `postinstall` or `prepare` would apply.
//!
//! They are git's diffs, so git applies them. That needs no dev dependency, runs none of the
//! project's scripts, and replaces each file, which may be a hard link into the installer's cache.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::super::{files, tool};
use super::package_json::declares;
use crate::error::{Error, Result};

const TOOL: &str = "patch-package";

pub struct Patch {
    pub file: PathBuf,
    /// The user's folder whose dependency it changes.
    pub owner: PathBuf,
    /// The way from there to the package: `["debug", "ms"]` for the `ms` that debug uses.
    pub packages: Vec<String>,
}

/// Whether a script does nothing but run patch-package, so that nothing of it is left undone.
pub fn is_all_of(script: &str) -> bool {
    script.contains(TOOL) && !script.contains(['&', ';', '|', '\n'])
}

/// The folder of a package's patches. None if the package does not use patch-package.
pub fn folder(manifest: &Value) -> Option<String> {
    let scripts = files::entries(&manifest["scripts"]).filter_map(|(_, script)| script.as_str());
    let scripts: Vec<_> = scripts.filter(|script| script.contains(TOOL)).collect();
    if scripts.is_empty() && !declares(manifest, TOOL) {
        return None;
    }
    let named = scripts.iter().find_map(|script| {
        let (_, rest) = script.split_once("--patch-dir")?;
        shlex::Shlex::new(rest.trim_start_matches('=')).next()
    });
    Some(named.unwrap_or("patches".to_owned()))
}

/// The packages in a name such as `@scope+a++b+1.2.0+001+note.patch`, here `@scope/a` and `b`.
pub fn packages_in(file_name: &str) -> Option<Vec<String>> {
    let stem = file_name.strip_suffix(".patch")?;
    let name_of = |part: &str| {
        let words = if part.starts_with('@') { 2 } else { 1 };
        part.split('+').take(words).collect::<Vec<_>>().join("/")
    };
    stem.contains('+')
        .then(|| stem.split("++").map(name_of).collect())
}

impl Patch {
    /// Changes the installed package. One that is not installed, as a dev dependency may not be,
    /// cannot ship unpatched either.
    ///
    /// `resolve` finds the installed package of a name, as Node would from a folder.
    pub fn apply(
        &self,
        install_dir: &Path,
        resolve: impl Fn(&Path, &str) -> Option<PathBuf>,
    ) -> Result<()> {
        let owner = files::mirrored(install_dir, &self.owner);
        let mut names = self.packages.iter();
        let Some(package) = names.try_fold(owner, |from, name| resolve(&from, name)) else {
            tracing::debug!("the package of `{}` is not installed", self.file.display());
            return Ok(());
        };
        let Err(failure) = self.git_apply(&package, &[])? else {
            return Ok(());
        };
        // Two members of a workspace may have the same patch for the one copy that they share.
        if self.git_apply(&package, &["--reverse", "--check"])?.is_ok() {
            return Ok(());
        }
        let (file, names) = (self.file.display(), self.packages.join("/"));
        Err(Error::from(failure)
            .within(format!("the patch `{file}` does not apply"))
            .help(format!(
                "make it again for the version in the lock file, with `npx {TOOL} {names}`, or delete it"
            )))
    }

    fn git_apply(
        &self,
        package: &Path,
        flags: &[&str],
    ) -> Result<Result<String, tool::BuildToolFailure>> {
        // Its paths begin with `a/node_modules/NAME/`, and the package may be installed higher up.
        let folders = self.packages.iter().map(|name| 1 + name.split('/').count());
        let mut git = tool::find("git", "install git, which applies the project's patches")?;
        git.current_dir(package);
        // Inside a repository, git would pass over every path as being outside this folder.
        git.env("GIT_CEILING_DIRECTORIES", files::parent(package));
        git.env_remove("GIT_DIR").env_remove("GIT_WORK_TREE");
        git.args(["-c", "core.autocrlf=false", "apply"]);
        git.args(["--ignore-whitespace", "--whitespace=nowarn"]);
        git.arg(format!("-p{}", 1 + folders.sum::<usize>()));
        Ok(tool::run(git.args(flags).arg(&self.file), "`git apply`"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_patchs_name_gives_the_way_to_its_package() {
        for (name, expected) in [
            ("ms+2.1.3.patch", Some("ms")),
            ("@a+b++c+1.0.0+002+more.dev.patch", Some("@a/b c")),
            ("ms@2.1.3.patch", None),
            ("ms+2.1.3.md", None),
        ] {
            let packages = packages_in(name).map(|names| names.join(" "));
            assert_eq!(packages.as_deref(), expected, "{name}");
        }
    }
}
