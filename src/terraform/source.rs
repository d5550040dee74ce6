//! The configuration that a saved plan was made from.
//!
//! The JSON form of a plan leaves out locals, types, dynamic blocks, `removed` blocks, and all of
//! an expression but its references, so an edit to those shows only here.

use std::collections::BTreeMap;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::Deserialize;

use super::config::{self, Block, Dialect, Module, ModuleTree, SourceFile, Unreadable};
use super::evaluate::Disk;
use super::plan::ResourceChange;
use crate::config::{absolute, repository_root};
use crate::error::{Context as _, Result};
use crate::log::OrLog as _;
use crate::text;

const MANIFEST_LIMIT: u64 = 64_000_000;

pub struct PlannedModules {
    pub modules: ModuleTree,
    /// Where Terraform ran, which is where the paths of modules and of other files start.
    pub working_dir: PathBuf,
}

/// An entry of `modules.json`, in a plan file or in `.terraform/modules`.
#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct InstalledModule {
    key: String,
    dir: PathBuf,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct InstalledModules {
    modules: Vec<InstalledModule>,
}

impl PlannedModules {
    /// Takes the copy that the plan holds. A plan that OpenTofu has encrypted cannot be opened, so
    /// then it takes the files that the plan was just made from.
    pub fn of_plan_file(path: &Path, working_dir: &Path) -> Result<Self> {
        let file = fs_err::File::open(path).map_err(zip::result::ZipError::from);
        let archive = file.and_then(zip::ZipArchive::new);
        let modules = match archive.or_log("open the plan file") {
            Some(archive) => in_archive(archive),
            None => on_disk(working_dir),
        };
        Ok(Self {
            modules: modules
                .map_err(|error| error.within("cannot read the plan's configuration"))?,
            working_dir: working_dir.to_owned(),
        })
    }

    /// The block that declares a managed resource of the plan.
    pub fn block_of(&self, resource: &ResourceChange) -> Option<&Block> {
        let key = resource.module_calls().collect::<Vec<_>>().join(".");
        let address = format!("{}.{}", resource.kind, resource.name);
        self.modules.get(&key)?.block(&address)
    }

    /// The files that the configuration may read: those of the repository and of its modules.
    pub fn disk(&self) -> Disk {
        let modules = self.modules.values();
        let folders = modules.map(|module| absolute(&self.working_dir, &module.dir));
        let folders = folders.chain(repository_root(&self.working_dir));
        Disk::new(self.working_dir.clone(), folders.collect())
    }
}

/// The archive has only the files that its tool read, each as `tfconfig/m-KEY/NAME`.
fn in_archive(mut archive: zip::ZipArchive<fs_err::File>) -> Result<ModuleTree> {
    let damaged = || "the file is damaged";
    let mut installed = Vec::<InstalledModule>::new();
    let mut texts = BTreeMap::<String, BTreeMap<String, String>>::new();
    for index in 0..archive.len() {
        let mut entry = archive.by_index(index).context(damaged)?;
        let name = String::from_utf8_lossy(entry.name_raw()).into_owned();
        let Some(name) = name.strip_prefix("tfconfig/") else {
            continue;
        };
        let mut bytes = Vec::new();
        entry.read_to_end(&mut bytes)?;
        if name == "modules.json" {
            installed = serde_json::from_slice(&bytes).context(damaged)?;
        } else if let Some((key, name)) = name.strip_prefix("m-").and_then(|n| n.split_once('/')) {
            let files = texts.entry(key.into()).or_default();
            files.insert(name.into(), text::decode(bytes));
        }
    }
    let mut parsed = BTreeMap::<PathBuf, Arc<Module>>::new();
    let module = |InstalledModule { key, dir }| {
        let files = texts.remove(&key).unwrap_or_default().into_iter();
        let mut files: BTreeMap<_, _> = files.map(|(name, text)| (dir.join(name), text)).collect();
        let paths: Vec<PathBuf> = files.keys().cloned().collect();
        let read = |path: &Path| match files.remove(path) {
            Some(text) => Ok(SourceFile::new(path, text)),
            None => Err(Unreadable::new(path, "it is not in the plan".into())),
        };
        let parse = || Arc::new(Module::of(&dir, &paths, Dialect::OpenTofu, read));
        (key, parsed.entry(dir.clone()).or_insert_with(parse).clone())
    };
    Ok(installed.into_iter().map(module).collect())
}

fn on_disk(working_dir: &Path) -> Result<ModuleTree> {
    let data_dir = std::env::var_os("TF_DATA_DIR").unwrap_or(".terraform".into());
    let manifest = working_dir.join(data_dir).join("modules/modules.json");
    let mut installed = BTreeMap::new();
    if manifest.exists() {
        let listed = serde_json::from_str(&text::read(&manifest, MANIFEST_LIMIT)?);
        let listed: InstalledModules = listed.context(|| "the list of modules is damaged")?;
        installed.extend(
            listed
                .modules
                .into_iter()
                .map(|module| (module.key, module.dir)),
        );
    }
    Ok(config::read_tree(
        working_dir,
        Dialect::OpenTofu,
        &installed,
    ))
}
