//! The file that a bundle starts from, and the file that it becomes.

use std::path::{Path, PathBuf};

use super::super::imports::EXTENSIONS;
use crate::error::{Error, Result};
use crate::package::builders::{Site, files};
use crate::package::runtimes::Family;

pub struct EntryPoint {
    pub file: PathBuf,
    /// The bundle's path in the zip, without an extension.
    pub output: String,
}

impl EntryPoint {
    /// `main`, else a source that is one file, else the file that the handler names.
    pub fn find(site: Site) -> Result<Self> {
        let module = handler_module(site);
        let file = match &site.source.main {
            Some(main) => Some(files::join(site.dir, main))
                .filter(|file| file.is_file())
                .ok_or_else(|| {
                    Error::usage(format!(
                        "there is no file `{main}` in `{}`",
                        site.dir.display()
                    ))
                    .help("give `main` as the path of the entry file from `source`")
                })?,
            None if site.source.path.is_file() => site.source.path.clone(),
            None => {
                let module = module.as_deref().unwrap_or("index");
                search(site.dir, module).ok_or_else(|| {
                    let dir = site.dir.display();
                    Error::usage(format!(
                        "there is no `{module}.ts` or `{module}.js` in `{dir}` or its `src`"
                    ))
                    .help("correct `handler`, or name the entry file in `main`")
                })?
            }
        };
        let stem = file.file_stem().unwrap_or_default().to_string_lossy();
        let output = module.unwrap_or_else(|| stem.into_owned());
        Ok(Self { file, output })
    }
}

/// The file that the handler names, if it is one inside the zip.
pub fn handler_module(site: Site) -> Option<String> {
    let module = Family::Node.handler_file(site.target.handler.as_deref()?)?;
    module
        .split('/')
        .all(|part| !matches!(part, "" | ".."))
        .then_some(module)
}

/// Looks where the handler says, and in `src`. A handler in `dist` names what `src` compiles to.
pub fn search(dir: &Path, module: &str) -> Option<PathBuf> {
    let compiled = ["dist/", "build/"]
        .iter()
        .find_map(|top| module.strip_prefix(top));
    let before = compiled
        .into_iter()
        .flat_map(|rest| [format!("src/{rest}"), rest.to_owned()]);
    let stems = before.chain([
        module.to_owned(),
        format!("src/{module}"),
        format!("{module}/index"),
    ]);
    let mut files =
        stems.flat_map(|stem| EXTENSIONS.map(|ending| dir.join(format!("{stem}.{ending}"))));
    files.find(|file| file.is_file())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_source_of_a_handler_comes_before_what_was_compiled_from_it() {
        let dir = tempfile::tempdir().unwrap();
        for file in [
            "a.js",
            "a.ts",
            "src/a.ts",
            "src/b.mts",
            "dist/b.js",
            "c/index.js",
        ] {
            std::fs::create_dir_all(files::parent(&dir.path().join(file))).unwrap();
            std::fs::write(dir.path().join(file), "").unwrap();
        }
        for (module, file) in [
            ("a", "a.ts"),
            ("b", "src/b.mts"),
            ("dist/b", "src/b.mts"),
            ("c", "c/index.js"),
        ] {
            assert_eq!(search(dir.path(), module), Some(dir.path().join(file)));
        }
        assert_eq!(search(dir.path(), "d"), None);
    }
}
