//! The fields of a `package.json`.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::super::files;
use crate::config::Architecture;
use crate::error::Result;

pub const FILE: &str = "package.json";

/// The manifest in this folder. Null if there is none.
pub fn read(dir: &Path) -> Result<Value> {
    files::manifest(&dir.join(FILE))
}

/// The names and versions of what a package needs at run time.
pub fn dependencies(manifest: &Value) -> impl Iterator<Item = (&String, &Value)> {
    let tables = ["dependencies", "optionalDependencies", "peerDependencies"];
    tables
        .into_iter()
        .flat_map(|table| files::entries(&manifest[table]))
}

pub fn dev_dependencies(manifest: &Value) -> impl Iterator<Item = (&String, &Value)> {
    files::entries(&manifest["devDependencies"])
}

/// Whether the manifest names this package in any of its tables.
pub fn declares(manifest: &Value, package: &str) -> bool {
    let mut all = dependencies(manifest).chain(dev_dependencies(manifest));
    all.any(|(name, _)| name == package)
}

/// Whether the package says that it works without this dependency.
pub fn is_optional(manifest: &Value, dependency: &str) -> bool {
    let is_optional_peer = manifest["peerDependenciesMeta"][dependency]["optional"] == true;
    !manifest["optionalDependencies"][dependency].is_null()
        || (is_optional_peer && manifest["dependencies"][dependency].is_null())
}

/// The files that Node may load when a package is imported: those in `exports`, or else `main`.
pub fn entry_files(manifest: &Value) -> Vec<&str> {
    if manifest["exports"].is_null() {
        return manifest["main"]
            .as_str()
            .into_iter()
            .filter(|main| !main.is_empty())
            .collect();
    }
    let mut files = exported(&manifest["exports"], &["import", "require"]);
    files.retain(|file| !file.contains('*') && !file.ends_with(FILE));
    files
}

/// The files in a part of `exports` that Node can reach by these ways, `import` or `require`.
fn exported<'a>(exports: &'a Value, ways: &[&str]) -> Vec<&'a str> {
    let applies = |key: &str| {
        key.starts_with('.')
            || ["default", "node", "node-addons"].contains(&key)
            || ways.contains(&key)
    };
    let tables = files::entries(exports).filter(|(key, _)| applies(key));
    let inner = tables.map(|(_, value)| value).chain(files::items(exports));
    let inner = inner.flat_map(|value| exported(value, ways));
    exports.as_str().into_iter().chain(inner).collect()
}

/// The module systems that a package is written for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Formats {
    CommonJs,
    /// Only `import` can load it on Lambda.
    Module,
    Both,
}

impl Formats {
    pub fn of(manifest: &Value) -> Self {
        let is_module = |file: &&str| {
            file.ends_with(".mjs") || (manifest["type"] == "module" && !file.ends_with(".cjs"))
        };
        let exports = manifest["exports"].get(".").unwrap_or(&manifest["exports"]);
        let main = manifest["main"].as_str().unwrap_or("index.js");
        let [by_import, by_require, by_either] = [&["import"][..], &["require"], &[]].map(|ways| {
            let mut files = exported(exports, ways);
            files.retain(|file| !file.ends_with(".json"));
            files
        });
        // A folder's own `package.json` can give its files another type, so a condition counts most.
        let (has_module, has_commonjs) = if exports.is_null() {
            (is_module(&main), !is_module(&main))
        } else {
            (
                by_import != by_either || by_either.iter().any(is_module),
                by_require != by_either || !by_either.iter().all(is_module),
            )
        };
        match (has_module, has_commonjs) {
            (true, true) => Self::Both,
            (true, false) => Self::Module,
            (false, _) => Self::CommonJs,
        }
    }
}

/// The path in a `file:`, `link:` or `portal:` version.
pub fn local_path(dir: &Path, version: &Value) -> Option<PathBuf> {
    let version = version.as_str()?;
    let prefixed = ["file:", "link:", "portal:"]
        .iter()
        .find_map(|prefix| version.strip_prefix(prefix));
    let path = prefixed.or_else(|| version.starts_with('.').then_some(version))?;
    Some(files::join(dir, path))
}

/// The package that an import names: `a` for `a/b`, and `@scope/a` for `@scope/a/b`.
pub fn package_of(import: &str) -> &str {
    let end = import
        .match_indices('/')
        .nth(usize::from(import.starts_with('@')));
    end.map_or(import, |(at, _)| &import[..at])
}

/// The installed package that a path is in: its folder, and the name by which it is imported.
pub fn installed_at(path: &Path) -> Option<(PathBuf, String)> {
    let path = path.to_str()?;
    let (above, below) = path.rsplit_once("node_modules/")?;
    let name = package_of(below);
    let folder = &path[..path.len() - below.len() + name.len()];
    (above.is_empty() || above.ends_with('/')).then(|| (folder.into(), name.to_owned()))
}

/// Whether its `os`, `cpu` and `libc` fields allow this platform, which has glibc if it is Linux.
pub fn runs_on(manifest: &Value, os: &str, cpu: &str) -> bool {
    [("os", os), ("cpu", cpu), ("libc", "glibc")]
        .iter()
        .all(|(field, ours)| {
            let listed = files::strings(&manifest[field]).chain(manifest[field].as_str());
            let (refused, allowed): (Vec<_>, Vec<_>) =
                listed.partition(|entry| entry.starts_with('!'));
            refused.iter().all(|entry| entry[1..] != **ours)
                && (allowed.is_empty() || allowed.contains(ours) || allowed == ["any"])
        })
}

/// The architecture as Node spells it.
pub fn cpu(architecture: Architecture) -> &'static str {
    match architecture {
        Architecture::X86_64 => "x64",
        Architecture::Arm64 => "arm64",
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_packages_formats_follow_its_exports_and_then_its_type() {
        let module = |exports: Value| json!({ "type": "module", "exports": exports });
        for (manifest, formats) in [
            (json!({ "main": "lib" }), Formats::CommonJs),
            (
                json!({ "type": "module", "main": "a.cjs" }),
                Formats::CommonJs,
            ),
            (json!({ "type": "module" }), Formats::Module),
            (module(json!("./a.js")), Formats::Module),
            (
                module(json!({ ".": { "types": "./a.d.cts", "import": "./a.js" } })),
                Formats::Module,
            ),
            (
                module(json!({ "node": { "import": "./a.js", "require": "./cjs/a.js" } })),
                Formats::Both,
            ),
            (
                json!({ "exports": { "import": "./a.mjs", "default": "./a.js" } }),
                Formats::Both,
            ),
        ] {
            assert_eq!(Formats::of(&manifest), formats, "{manifest}");
        }
    }

    #[test]
    fn a_package_runs_where_each_of_its_fields_allows() {
        for (manifest, runs) in [
            (json!({}), true),
            (
                json!({ "os": ["darwin", "linux"], "cpu": "arm64", "libc": ["glibc"] }),
                true,
            ),
            (json!({ "os": ["!win32"] }), true),
            (json!({ "os": ["!linux"] }), false),
            (json!({ "os": ["linux"], "cpu": ["x64"] }), false),
            (json!({ "libc": ["musl"] }), false),
        ] {
            assert_eq!(runs_on(&manifest, "linux", "arm64"), runs, "{manifest}");
        }
    }
}
