//! The package managers: their files, and how each installs exactly what its lock file says.

use std::path::Path;
use std::process::Command;

use super::super::tool;
use super::purpose::InstallPurpose;
use super::{npm, yarn};
use crate::error::{Error, Result};
use crate::package::runtimes::MajorMinor;

const GET_PNPM: &str = "install pnpm 10.14 or later, and name it in any `packageManager` of \
                        `package.json`; in a workflow, use pnpm/action-setup";
const GET_BUN: &str = "install Bun 1.3 or later; in a workflow, use oven-sh/setup-bun";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Manager {
    Pnpm,
    Npm,
    Bun,
    Yarn,
}

impl Manager {
    /// In order of preference, for a folder that has the lock files of several.
    pub const ALL: [Self; 4] = [Self::Pnpm, Self::Npm, Self::Bun, Self::Yarn];

    /// The one whose lock file is in this folder.
    pub fn of(dir: &Path) -> Option<Self> {
        Self::ALL
            .into_iter()
            .find(|manager| manager.has_lock_in(dir))
    }

    pub fn has_lock_in(self, dir: &Path) -> bool {
        self.locks().iter().any(|name| dir.join(name).is_file())
    }

    pub fn locks(self) -> &'static [&'static str] {
        match self {
            Self::Pnpm => &["pnpm-lock.yaml"],
            Self::Npm => &["npm-shrinkwrap.json", "package-lock.json"],
            Self::Bun => &["bun.lock", "bun.lockb"],
            Self::Yarn => &["yarn.lock"],
        }
    }

    /// The other files at a project's root that decide an install. They may hold credentials.
    pub fn settings(self) -> &'static [&'static str] {
        match self {
            Self::Pnpm => &["pnpm-workspace.yaml", ".pnpmfile.cjs", ".pnpmfile.mjs"],
            Self::Npm => &[".npmrc"],
            Self::Bun => &["bunfig.toml"],
            Self::Yarn => &[".yarnrc", yarn::SETTINGS],
        }
    }

    /// The managers whose files count as the project's when this one installs it.
    ///
    /// A `yarn.lock` beside a `package-lock.json` ships like any other file. Leaving it out would
    /// change the hashes of such projects.
    pub fn with_defaults(self) -> impl Iterator<Item = Self> {
        let all = Self::ALL.into_iter();
        all.filter(move |manager| *manager == self || manager.is_default())
    }

    /// Whether it is npm or pnpm.
    pub fn is_default(self) -> bool {
        matches!(self, Self::Pnpm | Self::Npm)
    }

    /// Installs into `dir`, which holds copies of the manifests and of the lock file. No script of
    /// a package under `stage` runs.
    pub fn install(self, dir: &Path, stage: &Path, purpose: InstallPurpose) -> Result<()> {
        let (mut command, label, stale) = match self {
            Self::Npm => return npm::install(dir, stage, purpose),
            Self::Yarn => return yarn::install(dir, purpose),
            Self::Pnpm => (pnpm(purpose)?, "pnpm install", "ERR_PNPM_OUTDATED_LOCKFILE"),
            Self::Bun => (bun(purpose)?, "bun install", "lockfile is frozen"),
        };
        command
            .current_dir(dir)
            .args(["--frozen-lockfile", "--ignore-scripts"]);
        command.args(purpose.platform_flags());
        let update = format!("run `{label}` and commit the lock file");
        // An older pnpm does not know the flags for a platform.
        let advice = [(stale, &*update), ("Unknown options: 'os'", GET_PNPM)];
        tool::run(&mut command, &format!("`{label}`"))
            .map_err(|failure| failure.advise_by(&advice))?;
        Ok(())
    }
}

fn pnpm(purpose: InstallPurpose) -> Result<Command> {
    let mut pnpm = tool::find("pnpm", GET_PNPM)?;
    pnpm.args(["install", "--config.node-linker=hoisted"]);
    pnpm.arg(if purpose.dev {
        "--prod=false"
    } else {
        "--prod"
    });
    // What install scripts built for this machine must not come back from the store.
    pnpm.args([
        "--config.side-effects-cache=false",
        "--config.update-notifier=false",
    ]);
    Ok(pnpm)
}

fn bun(purpose: InstallPurpose) -> Result<Command> {
    // An older one ignores the flags for a platform, and installs for this machine.
    let found = tool::run(
        tool::find("bun", GET_BUN)?.arg("--version"),
        "`bun --version`",
    )?;
    let found = found.trim();
    if MajorMinor::parse(found) < Some(MajorMinor(1, 3)) {
        let message = format!("Bun {found} cannot install for another platform than its own");
        return Err(Error::new(message).help(GET_BUN));
    }
    let mut bun = tool::find("bun", GET_BUN)?;
    bun.args(["install", "--linker=hoisted", "--no-progress"]);
    bun.args((!purpose.dev).then_some("--production"));
    Ok(bun)
}
