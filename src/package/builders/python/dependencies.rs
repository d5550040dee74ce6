//! Which file gives a Python project's dependencies, and in which format.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::super::files;
use super::optional::{Optional, keys};
use super::requirements::Requirements;
use super::{pipenv, poetry, pyproject, setuptools};
use crate::error::{Error, Result};

/// The manifests that are tried first.
pub const MANIFESTS: &[&str] = &["requirements.txt", "pyproject.toml"];

/// Those that are tried next, in this order.
pub const OTHER_MANIFESTS: &[&str] = &[
    "pylock.toml",
    "Pipfile",
    "Pipfile.lock",
    "setup.py",
    "setup.cfg",
];

/// Files that make their folder a project. Any other manifest is only a list of packages.
const PROJECT_FILES: &[&str] = &[
    "pyproject.toml",
    "uv.lock",
    "poetry.lock",
    "setup.py",
    "setup.cfg",
];

pub enum PythonDependencies {
    None,
    /// `root` is the lock's folder, which in a workspace is above the project's.
    UvLock {
        root: PathBuf,
    },
    Poetry,
    Pylock(PathBuf),
    Requirements(Requirements),
    Pyproject,
    /// Only the project's build backend can tell, as with a `setup.py`.
    Computed,
}

impl PythonDependencies {
    /// Those of a folder: of its lock file, else its `requirements.txt`, else its `pyproject.toml`.
    pub fn of_folder(dir: &Path, manifest: &Value, optional: &Optional) -> Result<Self> {
        if let Some(locked) = Self::locked(dir, manifest, optional)? {
            return Ok(locked);
        }
        let file = dir.join("requirements.txt");
        match file
            .is_file()
            .then(|| Requirements::read(&file, dir))
            .transpose()?
        {
            Some(list) if list.names_a_package() => {
                optional.check(&file, &[], &[])?;
                Ok(Self::Requirements(list))
            }
            _ => Self::unlocked(dir, manifest, optional),
        }
    }

    fn locked(dir: &Path, manifest: &Value, optional: &Optional) -> Result<Option<Self>> {
        let declares = pyproject::has_dependencies(manifest) || !optional.is_empty();
        let root = pyproject::workspace_root(dir)?.unwrap_or_else(|| dir.to_owned());
        if declares && root.join("uv.lock").is_file() {
            return Ok(Some(Self::UvLock { root }));
        }
        let declares = declares || poetry::has_dependencies(manifest);
        Ok((declares && dir.join("poetry.lock").is_file()).then_some(Self::Poetry))
    }

    fn unlocked(dir: &Path, manifest: &Value, optional: &Optional) -> Result<Self> {
        let has_poetry_groups = manifest["tool"]["poetry"]["group"].is_object();
        Ok(
            if poetry::has_dependencies(manifest)
                || (has_poetry_groups && !optional.groups.is_empty())
            {
                Self::Poetry
            } else if pyproject::has_dynamic_dependencies(manifest) {
                let is_plain = manifest["tool"]["uv"]["sources"].is_null() && optional.is_empty();
                match setuptools::from_dynamic(manifest, dir)? {
                    Some(list) if is_plain => Self::listed(list),
                    _ => Self::Computed,
                }
            } else if pyproject::has_dependencies(manifest) || optional.is_in(manifest) {
                Self::Pyproject
            } else {
                Self::None
            },
        )
    }

    /// Those of one file, for the project in `dir`. Its name tells the format, or else its content.
    pub fn of_file(file: &Path, dir: &Path, manifest: &Value, optional: &Optional) -> Result<Self> {
        match files::name(file) {
            "poetry.lock" => return Ok(Self::Poetry),
            "pyproject.toml" | "uv.lock" => {
                return Self::locked(dir, manifest, optional)?
                    .map_or_else(|| Self::unlocked(dir, manifest, optional), Ok);
            }
            "setup.py" => return Ok(Self::Computed),
            _ => {}
        }
        let text = files::read(file)?;
        let pipenv = |pipfile: &Path, lock: &Path| {
            pipenv::read(pipfile, lock, dir, optional).map(Self::listed)
        };
        match PythonManifestFormat::of(files::name(file), &text) {
            PythonManifestFormat::Requirements => {
                optional.check(file, &[], &[])?;
                Requirements::read(file, dir).map(Self::listed)
            }
            PythonManifestFormat::Pylock => {
                let lock = files::manifest_as(file, "toml")?;
                let [groups, extras]: [Vec<&str>; 2] =
                    ["dependency-groups", "extras"].map(|key| files::strings(&lock[key]).collect());
                optional.check(file, &groups, &extras)?;
                Ok(Self::Pylock(file.to_owned()))
            }
            PythonManifestFormat::Pipfile => pipenv(file, &file.with_added_extension("lock")),
            PythonManifestFormat::PipfileLock if files::name(file).ends_with(".lock") => {
                pipenv(&file.with_extension(""), file)
            }
            PythonManifestFormat::PipfileLock => pipenv(&file.with_added_extension("absent"), file),
            PythonManifestFormat::SetupCfg => {
                Ok(match setuptools::from_setup_cfg(file, dir, optional)? {
                    Some(list) => Self::listed(list),
                    None if dir.join("setup.py").is_file() => Self::Computed,
                    None => Self::None,
                })
            }
            PythonManifestFormat::Pyproject => {
                let (manifest, mut list) = (files::manifest(file)?, Requirements::default());
                list.files.push(file.to_owned());
                let extras = keys(&manifest["project"]["optional-dependencies"]);
                optional.check(file, &keys(&manifest["dependency-groups"]), &extras)?;
                let own = pyproject::dependencies(&manifest, optional.extras.clone())?;
                let of_groups = optional.group_requirements(&manifest)?;
                for line in own.iter().map(String::as_str).chain(of_groups) {
                    list.add(line, dir, files::parent(file))?;
                }
                Ok(Self::listed(list))
            }
            PythonManifestFormat::NeedsName(name) => Err(Error::usage(format!(
                "`{}` can be read only under the name `{name}`",
                file.display()
            ))
            .help("give it that name in a folder of its own, and name it there in `manifest`")),
            PythonManifestFormat::Unsupported => Err(Error::usage(format!(
                "`{}` is not a Python manifest that lambdaseal reads",
                file.display()
            ))
            .help(
                "export it as a requirements file or a `pylock.toml`, and name that in `manifest`",
            )),
        }
    }

    fn listed(list: Requirements) -> Self {
        if list.names_a_package() {
            Self::Requirements(list)
        } else {
            Self::None
        }
    }
}

/// The folder of the project whose dependencies a file gives, for a function with this source.
pub fn project_of(file: &Path, source: &Path) -> Result<PathBuf> {
    let dir = files::parent(file);
    // The lock of a workspace serves the member that the source is in.
    if files::name(file) == "uv.lock"
        && let Some(member) = files::nearest_with(source, &["pyproject.toml"])
        && pyproject::workspace_root(member)?.as_deref() == Some(dir)
    {
        return Ok(member.to_owned());
    }
    Ok(if PROJECT_FILES.contains(&files::name(file)) {
        dir
    } else {
        source
    }
    .to_owned())
}

#[derive(Debug, PartialEq)]
enum PythonManifestFormat {
    Requirements,
    Pylock,
    Pipfile,
    PipfileLock,
    SetupCfg,
    Pyproject,
    /// Its tool finds it by this name.
    NeedsName(&'static str),
    Unsupported,
}

impl PythonManifestFormat {
    fn of(name: &str, text: &str) -> Self {
        let has = |start: &str| text.lines().any(|line| line.starts_with(start));
        let extension = name.rsplit_once('.').map_or("", |(_, extension)| extension);
        if text.trim_start().starts_with('{') {
            return if text.contains("\"_meta\"") {
                Self::PipfileLock
            } else {
                Self::Unsupported
            };
        }
        match extension {
            "py" => Self::NeedsName("setup.py"),
            "yml" | "yaml" => Self::Unsupported,
            _ if name == "Pipfile" || has("[packages") && !has("lock-version") => Self::Pipfile,
            _ if has("[[package]]") && has("content-hash =") => Self::NeedsName("poetry.lock"),
            _ if has("[[package]]") && has("source = {") => Self::NeedsName("uv.lock"),
            _ if has("[[package]]") => Self::Unsupported,
            _ if has("lock-version") => Self::Pylock,
            _ if has("[tool.poetry") || has("[tool.uv.") || has("dynamic") && has("[project]") => {
                Self::NeedsName("pyproject.toml")
            }
            _ if has("[project]") => Self::Pyproject,
            _ if extension == "cfg" || has("[options]") => Self::SetupCfg,
            "toml" => Self::Unsupported,
            _ => Self::Requirements,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_format_is_told_under_any_name() {
        for (name, text, format) in [
            ("prod", "six==1.17.0\n", PythonManifestFormat::Requirements),
            (
                "requirements.lock",
                "-e file:.\nsix==1.17.0\n",
                PythonManifestFormat::Requirements,
            ),
            (
                "Pipfile.prod",
                "[[source]]\n[packages]\nsix = '*'\n",
                PythonManifestFormat::Pipfile,
            ),
            (
                "prod.json",
                "{\n\"_meta\": {}}",
                PythonManifestFormat::PipfileLock,
            ),
            (
                "prod.toml",
                "lock-version = '1.0'\n[[packages]]\n[packages.directory]\n",
                PythonManifestFormat::Pylock,
            ),
            (
                "prod.toml",
                "[project]\ndependencies = []\n",
                PythonManifestFormat::Pyproject,
            ),
            (
                "prod.toml",
                "[tool.poetry.dependencies]\n",
                PythonManifestFormat::NeedsName("pyproject.toml"),
            ),
            (
                "prod.lock",
                "[[package]]\nsource = { virtual = '.' }\n",
                PythonManifestFormat::NeedsName("uv.lock"),
            ),
            ("prod.ini", "[options]\n", PythonManifestFormat::SetupCfg),
            (
                "environment.yml",
                "dependencies: []\n",
                PythonManifestFormat::Unsupported,
            ),
            ("package.json", "{}", PythonManifestFormat::Unsupported),
        ] {
            assert_eq!(
                PythonManifestFormat::of(name, text),
                format,
                "{name}: {text}"
            );
        }
    }
}
