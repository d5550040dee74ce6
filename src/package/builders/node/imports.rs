//! What the user's code imports, found without running any tool.
//!
//! A bundle's sources digest is made of the files that it reaches, and they are all that esbuild is
//! shown. So a file too many does no harm, and one too few fails the build
//! instead of going unnoticed.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::bytes::Regex;

use super::package_json::{self, package_of};
use super::tsconfig::{self, TsConfig};
use crate::error::Result;
use crate::package::builders::files;
use crate::package::files::excludes;

/// Of code, in the order in which an entry is looked for.
pub const EXTENSIONS: [&str; 8] = ["ts", "tsx", "mts", "cts", "js", "mjs", "cjs", "jsx"];

/// How far before an import the start of a comment is looked for. Minified code has very long lines.
const LONGEST_COMMENT: usize = 500;

/// What a piece of code imports.
#[derive(Debug, PartialEq)]
struct NodeImport {
    path: String,
    /// Whether this is only the start of a path that the code completes when it runs.
    is_prefix: bool,
    /// Whether its line looks like a comment up to there.
    may_be_comment: bool,
}

/// These files and folders, and all that they import, with the manifests and configs that apply.
/// `packages` are the user's own by name. An import of one brings in its whole folder.
/// `only_config` takes the place of each file's nearest `tsconfig.json`.
pub fn follow(
    start: Vec<PathBuf>,
    packages: &BTreeMap<String, PathBuf>,
    only_config: Option<&Path>,
) -> Result<Vec<PathBuf>> {
    let mut configs = HashMap::<PathBuf, TsConfig>::new();
    let mut settings = BTreeSet::new();
    let mut found = files::reachable(start, |path| {
        if path.is_dir() {
            return code_in(path);
        }
        if !is_code(path) || !path.is_file() {
            return Ok(Vec::new());
        }
        let dir = files::parent(path);
        let package = files::nearest_with(dir, &[package_json::FILE]);
        settings.extend(package.map(|dir| dir.join(package_json::FILE)));
        let config = tsconfig::file_for(path, only_config).unwrap_or_default();
        if !configs.contains_key(&config) && config.is_file() {
            let own_package = |name: &str| packages.get(name).cloned();
            configs.insert(config.clone(), TsConfig::read(&config, &own_package)?);
        }
        let mut reached = Vec::new();
        for import in imports(&fs_err::read(path)?) {
            let mut places = Vec::new();
            match import.path.as_bytes() {
                [b'.', ..] => places.push(files::join(dir, &import.path)),
                // The package's `imports` table maps it to one of its own files.
                [b'#', ..] => reached.extend(package.map(Path::to_owned)),
                _ => reached.extend(packages.get(package_of(&import.path)).cloned()),
            }
            if let Some(config) = configs.get(&config)
                && places.is_empty()
            {
                places = config.places_of(&import.path);
            }
            reached.extend(places.iter().flat_map(|place| candidates(place, &import)));
        }
        // The user's own install is never read.
        reached.retain(|path| path.iter().all(|part| part != "node_modules"));
        Ok(reached)
    })?;
    found.extend(settings);
    found.extend(configs.into_values().flat_map(|config| config.files));
    Ok(found)
}

fn has_extension(path: &Path, extensions: &[&str]) -> bool {
    let extension = path.extension().unwrap_or_default();
    extensions.iter().any(|known| extension == *known)
}

pub fn is_typescript(path: &Path) -> bool {
    has_extension(path, &["ts", "tsx", "mts", "cts"])
}

/// Whether Node can run the file as it is.
pub fn is_script(path: &Path) -> bool {
    has_extension(path, &["js", "mjs", "cjs"])
}

/// The scripts that an import of this path could mean.
pub fn scripts_at(place: &Path) -> Vec<PathBuf> {
    let mut files = files_at(place);
    files.retain(|file| is_script(file));
    files
}

/// The imports that are surely code, and whose whole path is written.
pub fn certain(code: &[u8]) -> impl Iterator<Item = String> + use<> {
    let all = imports(code).into_iter();
    all.filter(|import| !import.is_prefix && !import.may_be_comment)
        .map(|import| import.path)
}

fn is_code(path: &Path) -> bool {
    has_extension(path, &["css"]) || has_extension(path, &EXTENSIONS)
}

fn code_in(dir: &Path) -> Result<Vec<PathBuf>> {
    let left_out = excludes::compile(&excludes::after_defaults(&[&["node_modules".into()]]))?;
    let walk = walkdir::WalkDir::new(dir)
        .min_depth(1)
        .into_iter()
        .filter_entry(|entry| {
            !left_out
                .matched(entry.file_name(), entry.file_type().is_dir())
                .is_ignore()
        });
    let paths = files::readable(walk).map(|entry| entry.into_path());
    Ok(paths
        .filter(|path| is_code(path) && path.is_file())
        .collect())
}

/// Every string after `from`, `import` or `require`, even in a comment.
fn imports(code: &[u8]) -> Vec<NodeImport> {
    static IMPORT: LazyLock<Regex> = LazyLock::new(|| {
        let keyword = r"(?-u)\b(?:from|import|require)\s*\(?\s*(?:/\*[^*]*\*/\s*)*";
        let string = r#"["'`]((?:[^"'`$\n]|\$[^{"'`\n])+)(\$\{|["'`]\s*\+)?"#;
        Regex::new(&format!("{keyword}{string}")).expect("the pattern is valid")
    });
    let is_comment_before = |at: usize| {
        let line = &code[at.saturating_sub(LONGEST_COMMENT)..at];
        let line = line.rsplit(|byte| *byte == b'\n').next().unwrap_or(line);
        line.trim_ascii_start().starts_with(b"*")
            || line.windows(2).any(|pair| pair == b"//" || pair == b"/*")
    };
    let found = IMPORT.captures_iter(code).map(|parts| NodeImport {
        path: String::from_utf8_lossy(&parts[1]).into_owned(),
        is_prefix: parts.get(2).is_some(),
        may_be_comment: is_comment_before(parts.get_match().start()),
    });
    found.collect()
}

/// What exists of all that an import of `place` could mean.
fn candidates(place: &Path, import: &NodeImport) -> Vec<PathBuf> {
    if import.is_prefix {
        let folder = if import.path.ends_with('/') {
            place
        } else {
            files::parent(place)
        };
        return Vec::from_iter(folder.is_dir().then(|| folder.to_owned()));
    }
    if place.join(package_json::FILE).is_file() {
        return vec![place.to_owned()];
    }
    files_at(place)
}

fn files_at(place: &Path) -> Vec<PathBuf> {
    // TypeScript imports `a.ts` as `a.js`.
    let stems = [
        place.to_owned(),
        place.join("index"),
        place.with_extension(""),
    ];
    let endings = EXTENSIONS.iter().chain(&["json", "css"]);
    let files = endings.flat_map(|ending| {
        stems
            .iter()
            .map(move |stem| stem.with_added_extension(ending))
    });
    files
        .chain([place.to_owned()])
        .filter(|file| file.is_file())
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_way_to_import_is_seen() {
        let code = br#"import a, {
            b } from './a'; import "b"; export * from"c/$id"; const d = require( `d` );
            await import(/* lazy */ './e'); require("./f/" + name); import(`./g/${name}.js`)"#;
        let found = imports(code)
            .into_iter()
            .map(|import| import.path + if import.is_prefix { "*" } else { "" });
        assert_eq!(
            Vec::from_iter(found),
            ["./a", "b", "c/$id", "d", "./e", "./f/*", "./g/*"]
        );
    }

    #[test]
    fn imports_lead_through_relative_paths_tsconfig_and_workspace_packages() {
        let root = tempfile::tempdir().unwrap();
        let base =
            r#"{ /* shared */ "compilerOptions": { "paths": { "@/*": ["../shared/*"], } } }"#;
        let reached = [
            (
                "api/app.ts",
                "import '../near.js'; import '@/far'; import 'log/x'; import(`../texts/${a}`)",
            ),
            ("api/package.json", "{}"),
            ("api/tsconfig.json", r#"{ "extends": "configs/base" }"#),
            ("configs/base.json", base),
            ("deep.json", ""),
            ("log/any.js", "require('../deep')"),
            ("near.ts", ""),
            ("shared/far/index.ts", ""),
        ];
        for (path, text) in
            reached
                .iter()
                .chain(&[("shared/unused.ts", ""), ("texts/en.txt", ""), (".git", "")])
        {
            std::fs::create_dir_all(files::parent(&root.path().join(path))).unwrap();
            std::fs::write(root.path().join(path), text).unwrap();
        }
        let packages = ["log", "configs"].map(|name| (name.to_owned(), root.path().join(name)));
        let found = follow(vec![root.path().join("api/app.ts")], &packages.into(), None).unwrap();
        let expected = reached
            .iter()
            .map(|(path, _)| *path)
            .chain(["log", "texts"]);
        assert_eq!(
            BTreeSet::from_iter(found),
            expected.map(|path| root.path().join(path)).collect()
        );
    }
}
