//! esbuild's report of what went into a bundle, and what it left to be imported at run time.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::super::package_json::installed_at;
use crate::error::{Context as _, Result};
use crate::package::builders::files;

/// Its paths start from the folder that esbuild ran in.
#[derive(Deserialize)]
pub struct Metafile {
    inputs: BTreeMap<String, MetafileInput>,
    outputs: BTreeMap<String, MetafileOutput>,
    #[serde(skip)]
    dir: PathBuf,
}

#[derive(Deserialize)]
struct MetafileInput {
    imports: Vec<MetafileImport>,
    format: Option<String>,
}

#[derive(Deserialize)]
struct MetafileOutput {
    inputs: BTreeMap<String, Share>,
    imports: Vec<MetafileImport>,
}

#[derive(Deserialize)]
struct MetafileImport {
    path: String,
    kind: ImportKind,
    #[serde(default)]
    external: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ImportKind {
    ImportStatement,
    RequireCall,
    /// Such as `import()`.
    #[serde(other)]
    Other,
}

/// An import of a package that is left for Node to resolve when the bundle runs.
pub struct ExternalImport<'a> {
    /// As it is written, such as `pino/file`.
    pub path: &'a str,
    pub kind: ImportKind,
    /// The bundled file that has it.
    pub importer: PathBuf,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Share {
    bytes_in_output: u64,
}

impl Metafile {
    pub fn read(file: &Path, dir: &Path) -> Result<Self> {
        let read: Self = serde_json::from_slice(&fs_err::read(file)?)
            .context(|| "cannot read esbuild's metafile")?;
        let dir = dir.to_owned();
        Ok(Self { dir, ..read })
    }

    /// The files that were read and belong to no installed package.
    pub fn own_files(&self) -> impl Iterator<Item = PathBuf> {
        let own = self
            .inputs
            .keys()
            .filter(|path| installed_at(Path::new(path)).is_none());
        // Some inputs are esbuild's own, such as `<define:x>`.
        own.map(|path| files::join(&self.dir, path))
            .filter(|path| path.is_file())
    }

    /// Whether this bundled file is written with `import` and `export`.
    pub fn is_module(&self, file: &Path) -> bool {
        self.inputs.iter().any(|(path, input)| {
            input.format.as_deref() == Some("esm") && files::join(&self.dir, path) == file
        })
    }

    /// The inputs that some code of the bundle comes from.
    fn used(&self) -> BTreeSet<&str> {
        let inputs = self.outputs.values().flat_map(|output| &output.inputs);
        let used = inputs.filter(|(_, share)| share.bytes_in_output > 0);
        used.map(|(path, _)| path.as_str()).collect()
    }

    /// The files in this folder of the user's that some code of the bundle comes from.
    pub fn own_files_in(&self, folder: &Path) -> Vec<PathBuf> {
        let own = self
            .used()
            .into_iter()
            .filter(|path| installed_at(Path::new(path)).is_none());
        let own = own.map(|path| files::join(&self.dir, path));
        own.filter(|file| file.starts_with(folder)).collect()
    }

    /// The folders of the installed packages that are in the bundle, each with its files there.
    pub fn packages(&self) -> BTreeMap<PathBuf, Vec<PathBuf>> {
        let mut packages = BTreeMap::<_, Vec<_>>::new();
        for path in self.used() {
            if let Some((folder, _)) = installed_at(Path::new(path)) {
                let folder = files::join(&self.dir, &folder.to_string_lossy());
                packages
                    .entry(folder)
                    .or_default()
                    .push(files::join(&self.dir, path));
            }
        }
        packages
    }

    /// What the bundle imports from packages when it runs.
    pub fn externals(&self) -> Vec<ExternalImport<'_>> {
        // An input also lists the imports of types, which the output has dropped.
        let imports = self.outputs.values().flat_map(|output| &output.imports);
        let kept = imports.filter(|import| import.external && !import.path.starts_with(['.', '/']));
        let kept: BTreeSet<_> = kept.map(|import| &import.path).collect();
        let mut found = Vec::new();
        for (file, input) in &self.inputs {
            let imports = input.imports.iter();
            let imports = imports.filter(|import| import.external && kept.contains(&import.path));
            found.extend(imports.map(|import| ExternalImport {
                path: &import.path,
                kind: import.kind,
                importer: files::join(&self.dir, file),
            }));
        }
        found
    }
}
