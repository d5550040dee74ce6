//! The calls to Yarn 1 and to Yarn 3 and later, which share little but the name of the lock file.

use std::collections::BTreeSet;
use std::path::Path;
use std::process::Command;
use std::sync::Mutex;

use serde_json::{Map, json};

use super::super::{files, tool};
use super::package_json::cpu;
use super::purpose::InstallPurpose;
use crate::error::{Context as _, Error, Result};
use crate::package::parallel;
use crate::package::runtimes::MajorMinor;

pub const SETTINGS: &str = ".yarnrc.yml";

/// The committed folders that an install reads: Yarn itself, its plugins, and an offline cache.
pub const FOLDERS: [&str; 3] = [".yarn/releases", ".yarn/plugins", ".yarn/cache"];

/// What an install leaves in a project, beside or in place of `node_modules`.
pub const OUTPUT: [&str; 4] = [".yarn", ".pnp.cjs", ".pnp.loader.mjs", ".pnp.data.json"];

const GET_CLASSIC: &str = "install Yarn 1, as with `npm install --global yarn@1`";
const GET_CURRENT: &str =
    "run `corepack enable`, and name Yarn 3.3 or later in the `packageManager` of `package.json`";
const UPDATE_LOCK: &str = "run `yarn install` and commit the lock file";

pub fn install(dir: &Path, purpose: InstallPurpose) -> Result<()> {
    let lock = files::read(&dir.join("yarn.lock"))?;
    let is_classic = !lock.lines().any(|line| line.starts_with("__metadata:"));
    let help = if is_classic { GET_CLASSIC } else { GET_CURRENT };
    let yarn = || {
        let mut yarn = tool::find("yarn", help)?;
        // Corepack would add a `packageManager` to the manifest.
        yarn.current_dir(dir).env("COREPACK_ENABLE_AUTO_PIN", "0");
        Result::<_>::Ok(yarn)
    };
    // Each would silently resolve the other's lock file anew.
    let version = tool::run(yarn()?.arg("--version"), "`yarn --version`");
    let version = version.map_err(|failure| Error::from(failure).help(help))?;
    let version = version.trim();
    match MajorMinor::parse(version).unwrap_or_default() {
        MajorMinor(1, _) if is_classic => classic(yarn()?, dir, &lock, purpose),
        // Yarn 3.2.0 links this machine's native packages, whatever platform it is told.
        current if !is_classic && current >= MajorMinor(3, 3) => later(yarn()?, dir, purpose),
        _ => {
            let wanted = if is_classic {
                "Yarn 1"
            } else {
                "Yarn 3.3 or later"
            };
            Err(Error::new(format!(
                "`yarn.lock` needs {wanted}, and `yarn` is {version}"
            ))
            .help(help))
        }
    }
}

fn classic(mut yarn: Command, dir: &Path, lock: &str, purpose: InstallPurpose) -> Result<()> {
    yarn.args([
        "install",
        "--ignore-scripts",
        "--non-interactive",
        "--no-progress",
    ]);
    // It can only hold packages against this machine. Those for other platforms are dropped later.
    yarn.args(["--ignore-platform", "--ignore-engines", "--disable-pnp"]);
    yarn.arg(format!("--production={}", !purpose.dev));
    // Two installs at once can damage its cache.
    static TURN: Mutex<()> = Mutex::new(());
    let _turn = parallel::lock(&TURN);
    tool::run(&mut yarn, "`yarn install`")?;

    // `--frozen-lockfile` overlooks the members of a workspace, so the result is compared instead.
    let after = files::read(&dir.join("yarn.lock"))?;
    match locked_ranges(&after)
        .difference(&locked_ranges(lock))
        .next()
    {
        Some(range) => {
            Err(Error::new(format!("`yarn.lock` has no entry for `{range}`")).help(UPDATE_LOCK))
        }
        None => Ok(()),
    }
}

/// The requests that a lock file of Yarn 1 answers, such as `ms@^2.0.0`.
fn locked_ranges(lock: &str) -> BTreeSet<&str> {
    let headings = lock.lines().filter(|line| !line.starts_with([' ', '#']));
    let ranges = headings
        .filter_map(|line| line.strip_suffix(':'))
        .flat_map(|line| line.split(", "));
    ranges.map(|range| range.trim_matches('"')).collect()
}

/// Installs dev dependencies too: the one command that can leave them out runs scripts, and does
/// not hold to the lock file.
fn later(mut yarn: Command, dir: &Path, purpose: InstallPurpose) -> Result<()> {
    let file = dir.join(SETTINGS);
    let text = files::read_optional(&file)?;
    let own: Option<Map<_, _>> =
        serde_saphyr::from_str(&text).context(|| format!("`{SETTINGS}` cannot be read"))?;
    let mut settings = own.unwrap_or_default();
    let platform = match purpose.architecture {
        Some(one) => json!({ "os": ["linux"], "cpu": [cpu(one)], "libc": ["glibc"] }),
        None => json!({ "os": ["current"], "cpu": ["current"], "libc": ["current"] }),
    };
    // No flag or variable sets this one.
    settings.insert("supportedArchitectures".into(), platform);
    fs_err::write(file, json!(settings).to_string())?;

    yarn.args(["install", "--immutable", "--mode=skip-build"]);
    yarn.envs([
        ("YARN_NODE_LINKER", "node-modules"),
        ("YARN_ENABLE_TELEMETRY", "0"),
        ("YARN_ENABLE_IMMUTABLE_CACHE", "0"),
    ]);
    // The code of "The lockfile would have been modified".
    tool::run(&mut yarn, "`yarn install`")
        .map_err(|failure| failure.advise(&["YN0028"], UPDATE_LOCK))?;
    Ok(())
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_heading_of_the_lock_may_answer_several_requests() {
        let lock = "# note:\r\n\"@a/b@^1\", \"@a/b@1 || 2\":\r\n  dependencies:\r\n\r\nms@2:\r\n";
        assert_eq!(
            super::locked_ranges(lock),
            ["@a/b@^1", "@a/b@1 || 2", "ms@2"].into()
        );
    }
}
