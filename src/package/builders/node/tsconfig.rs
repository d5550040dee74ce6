//! The parts of a `tsconfig.json` that decide which file an import means, and how it is compiled.

use std::path::{Path, PathBuf};

use serde_json::{Map, Value};

use super::package_json::package_of;
use crate::error::{Error, Result};
use crate::package::builders::files;

const NAMES: [&str; 2] = ["tsconfig.json", "jsconfig.json"];

/// The config that applies to a source file: `only`, which `--tsconfig` names, or else the nearest.
pub fn file_for(source: &Path, only: Option<&Path>) -> Option<PathBuf> {
    let above = files::upwards(files::parent(source));
    let above = above.flat_map(|dir| NAMES.map(|name| dir.join(name)));
    let mut places = only.map(Path::to_owned).into_iter().chain(above);
    places.find(|file| file.is_file())
}

/// Gives the folder of a package, which may hold a shared config.
type FindPackage<'a> = &'a dyn Fn(&str) -> Option<PathBuf>;

#[derive(Default)]
pub struct TsConfig {
    /// Its own file, and the user's files that it extends.
    pub files: Vec<PathBuf>,
    /// Its `compilerOptions`, over those of the files that it extends.
    pub options: Map<String, Value>,
    base_url: Option<PathBuf>,
    /// The table `paths`, and the folder of the file that sets it.
    paths: (Value, PathBuf),
}

impl TsConfig {
    pub fn read(file: &Path, packages: FindPackage) -> Result<Self> {
        let mut config = Self::default();
        config.add(file, packages)?;
        Ok(config)
    }

    /// Takes the settings of a file, over those of the files that it extends.
    fn add(&mut self, file: &Path, packages: FindPackage) -> Result<()> {
        if self.files.iter().any(|seen| seen == file) {
            return Ok(());
        }
        self.files.push(file.to_owned());
        let json: Value = jsonc_parser::parse_to_serde_value(
            &files::read(file)?,
            &Default::default(),
        )
        .map_err(|error| {
            Error::new(format!("`{}` cannot be read", file.display())).detail(error.to_string())
        })?;
        let dir = files::parent(file);
        for base in files::strings(&json["extends"]).chain(json["extends"].as_str()) {
            let package = package_of(base);
            let path = if base.starts_with('.') {
                files::join(dir, base)
            } else if let Some(folder) = packages(package) {
                files::join(&folder, &format!(".{}", &base[package.len()..]))
            } else {
                // A published one, which the lock file stands for until it is installed.
                continue;
            };
            let choices = [path.with_added_extension("json"), path.join(NAMES[0])];
            if let Some(base) = [path]
                .into_iter()
                .chain(choices)
                .find(|file| file.is_file())
            {
                self.add(&base, packages)?;
            }
        }
        let options = &json["compilerOptions"];
        let pairs = files::entries(options).map(|(name, value)| (name.clone(), value.clone()));
        self.options.extend(pairs);
        if let Some(base_url) = options["baseUrl"].as_str() {
            self.base_url = Some(self.locate(dir, base_url));
        }
        if options["paths"].is_object() {
            self.paths = (options["paths"].clone(), dir.to_owned());
        }
        Ok(())
    }

    /// A path in a setting. `${configDir}` is the folder of the config that extends the others.
    fn locate(&self, base: &Path, path: &str) -> PathBuf {
        match path.strip_prefix("${configDir}") {
            Some(rest) => files::join(files::parent(&self.files[0]), &format!(".{rest}")),
            None => files::join(base, path),
        }
    }

    /// Every path, without an extension, that `paths` or `baseUrl` could make of a bare import.
    pub fn places_of(&self, import: &str) -> Vec<PathBuf> {
        let (paths, dir) = &self.paths;
        let base = self.base_url.as_ref().unwrap_or(dir);
        let mapped = files::entries(paths).flat_map(|(pattern, targets)| {
            let star = match pattern.split_once('*') {
                Some((start, end)) => import
                    .strip_prefix(start)
                    .and_then(|rest| rest.strip_suffix(end)),
                None => (pattern == import).then_some(""),
            };
            let targets = files::strings(targets);
            targets
                .filter_map(move |target| Some(self.locate(base, &target.replacen('*', star?, 1))))
        });
        mapped
            .chain(self.base_url.iter().map(|base| files::join(base, import)))
            .collect()
    }
}
