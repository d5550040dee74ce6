//! Copies of the user's Python projects, because a build backend writes to the folder that it reads.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::super::files::{self, Scratch};
use super::super::mentions;
use super::{history, pyproject};
use crate::error::Result;

/// Copies a project to its mirrored place under `stage`.
pub fn project(scratch: &Scratch, stage: &Path, dir: &Path) -> Result<()> {
    // setuptools would ship whatever an earlier build left in `build`.
    scratch.copy(dir, &files::mirrored(stage, dir), |path, _| {
        path == "build"
            || path.ends_with("node_modules")
            || files::name(path).ends_with(".egg-info")
            || dir.join(path).join("pyvenv.cfg").is_file()
    })?;
    for path in read_from_outside(dir)? {
        if path.is_dir() {
            scratch.copy(&path, &files::mirrored(stage, &path), |_, _| false)?;
        }
        files::mirror_file(stage, &path)?;
    }
    manifests(stage, dir)
}

/// What a project's build takes from outside its folder, such as `../README.md` or `../VERSION`.
pub fn read_from_outside(dir: &Path) -> Result<Vec<PathBuf>> {
    let manifest = pyproject::read(dir)?;
    let tool = &manifest["tool"];
    let (hatch, poetry) = (&tool["hatch"], &tool["poetry"]);
    let tables = [
        &manifest["project"],
        &tool["setuptools"],
        &hatch["build"],
        &hatch["metadata"],
        &hatch["version"],
        &poetry["readme"],
        &poetry["include"],
    ];
    let settings: String = tables.iter().map(ToString::to_string).collect();
    let script = files::read_optional(&dir.join("setup.py"))?;
    let setup_cfg = files::read_optional(&dir.join("setup.cfg"))?;
    let files_of_setup_cfg = setup_cfg.split("file:").skip(1).flat_map(|rest| {
        let line = rest.lines().next().unwrap_or(rest);
        line.split(',')
    });
    let words = mentions::quoted(&settings)
        .chain(mentions::quoted(&script))
        .chain(files_of_setup_cfg);
    let mut found: Vec<PathBuf> = words
        .filter(|word| word.contains("../"))
        .flat_map(|word| mentions::paths(word, &[dir]))
        .collect();
    // As in `Path(__file__).parent.parent / "VERSION"`.
    for name in mentions::quoted(&script).filter(|name| !dir.join(name).exists()) {
        if !name.contains('/') {
            found.extend(files::nearest_with(dir, &[name]).map(|above| above.join(name)));
        }
    }
    found.retain(|path| !path.starts_with(dir));
    Ok(found)
}

fn manifests(stage: &Path, dir: &Path) -> Result<()> {
    files::upwards(dir)
        .try_for_each(|above| files::mirror_file(stage, &above.join("pyproject.toml")))
}

/// Where to check the `uv.lock` in `root` for the project in `dir`. That is `dir` itself, unless uv
/// would run a build backend to learn what some local package needs.
pub fn for_lock_check(scratch: &Scratch, dir: &Path, root: &Path) -> Result<PathBuf> {
    let local = local_paths(root)?;
    let mut to_build = Vec::new();
    for path in &local {
        if is_dynamic(path)? {
            to_build.push(path);
        }
    }
    if to_build.is_empty() {
        return Ok(dir.to_owned());
    }
    let stage = scratch.folder()?;
    for path in &local {
        if path.is_file() {
            files::mirror_file(&stage, path)?;
        } else if path.join("pyproject.toml").is_file() && !to_build.contains(&path) {
            manifests(&stage, path)?;
        } else if path.is_dir() {
            project(scratch, &stage, path)?;
        }
    }
    files::mirror_file(&stage, &root.join("uv.lock"))?;
    for above in files::upwards(dir) {
        files::mirror_file(&stage, &above.join("uv.toml"))?;
    }
    if let Some(repository) = crate::config::repository_root(dir) {
        history::lend(scratch, &stage, &repository, history::NO_VERSION)?;
    }
    Ok(files::mirrored(&stage, dir))
}

/// Every project, archive and folder of wheels that the lock or its manifests name.
fn local_paths(root: &Path) -> Result<Vec<PathBuf>> {
    let lock = files::manifest(&root.join("uv.lock"))?;
    let sources =
        files::items(&lock["package"]).flat_map(|package| files::entries(&package["source"]));
    let locked = sources.filter_map(|(_, place)| Some(files::join(root, place.as_str()?)));
    let start = locked.filter(|path| path.exists()).chain([root.to_owned()]);
    files::reachable(start, |dir| {
        let manifest = pyproject::read(dir)?;
        let uv = &manifest["tool"]["uv"];
        let sources = files::entries(&uv["sources"])
            .flat_map(|(_, source)| files::items(source).chain([source]));
        let named = (sources.map(|source| &source["path"]))
            .chain(files::items(&uv["index"]).map(|index| &index["url"]))
            .chain(files::items(&uv["find-links"]));
        let paths = named
            .filter_map(Value::as_str)
            .map(|path| files::join(dir, path));
        Ok(paths
            .filter(|path| path.exists())
            .chain(pyproject::members(dir)?)
            .collect())
    })
}

fn is_dynamic(dir: &Path) -> Result<bool> {
    let manifest = pyproject::read(dir)?;
    Ok(match &manifest["project"] {
        Value::Null => {
            manifest["build-system"].is_object()
                || ["setup.py", "setup.cfg"]
                    .iter()
                    .any(|name| dir.join(name).is_file())
        }
        project => files::items(&project["dynamic"]).next().is_some(),
    })
}
