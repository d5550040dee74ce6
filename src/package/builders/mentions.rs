//! The files and folders that a build file mentions, found without running the build.
//!
//! Any word that is the path of something in the repository counts. A word too many costs a
//! needless build, where a word too few could leave a resource out of the zip.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;
use wildmatch::WildMatch;

use super::files;
use crate::error::{Error, Result};

/// As Maven, MSBuild, Gradle and Ruby write one.
const VARIABLE: &str = r"[$#]\{[^}]*\}|[$%@]\([^)]*\)|\$[\w.]+";

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the pattern is valid")
}

/// The strings of a script, in either kind of quotes.
pub fn quoted(script: &str) -> impl Iterator<Item = &str> {
    static STRING: LazyLock<Regex> = LazyLock::new(|| pattern(r#""[^"\n]*"|'[^'\n]*'"#));
    let strings = STRING.find_iter(script).map(|found| found.as_str());
    strings.map(|string| &string[1..string.len() - 1])
}

/// Parses a Maven or MSBuild file.
pub fn xml<'a>(file: &Path, text: &'a str) -> Result<roxmltree::Document<'a>> {
    let options = roxmltree::ParsingOptions {
        allow_dtd: true,
        ..Default::default()
    };
    roxmltree::Document::parse_with_options(text.trim_start(), options).map_err(|why| {
        Error::new(format!("`{}` is not valid XML: {why}", file.display()))
            .help("correct it; if it is not the project's file, name that one in `manifest`")
    })
}

/// What exists at a word, read as a path from one of the `bases`. A variable at its start may stand
/// for any folder above them. The bases and those folders are never themselves returned.
pub fn paths(word: &str, bases: &[&Path]) -> Vec<PathBuf> {
    let Some((path, is_rooted)) = as_pattern(word) else {
        return Vec::new();
    };
    let (fixed, wanted) = match path.find('*') {
        Some(star) => {
            let fixed = &path[..path[..star].rfind('/').unwrap_or(0)];
            (fixed, path.rsplit('/').next().map(WildMatch::new))
        }
        None => (path.as_str(), None),
    };
    let mut found = Vec::new();
    for base in bases {
        let top = files::upwards(base).last().unwrap_or(base);
        for start in files::upwards(base).take(if is_rooted { usize::MAX } else { 1 }) {
            let place = files::join(start, fixed);
            if !place.starts_with(top) || place.iter().any(|part| part == ".git") {
                continue;
            }
            if !bases.iter().any(|base| base.starts_with(&place)) {
                found.extend(place.exists().then_some(place));
            } else if let Some(wanted) = wanted.as_ref()
                && (!is_rooted || path != "*")
            {
                let matches = |file: &PathBuf| wanted.matches(files::name(file)) && file.is_file();
                found.extend(files::children(&place).into_iter().filter(matches));
            }
        }
    }
    found
}

/// A word as a relative path with `*` for each variable, and whether one came before it.
fn as_pattern(word: &str) -> Option<(String, bool)> {
    static LEADING: LazyLock<Regex> =
        LazyLock::new(|| pattern(&format!("^(?:file:/*)?(?:{VARIABLE})/?")));
    static INNER: LazyLock<Regex> = LazyLock::new(|| pattern(VARIABLE));
    let word = word.trim().replace('\\', "/");
    let rest = LEADING.replace(&word, "");
    let path = INNER.replace_all(&rest, "*").into_owned();
    let is_path = !path.starts_with('/') && path.contains(char::is_alphanumeric);
    let is_path = is_path || (path.contains("../") && !path.starts_with('/'));
    is_path.then_some((path, rest.len() < word.len()))
}

/// Removes what is in a folder that builds or installs write, which differs between checkouts.
pub fn drop_outputs(paths: &mut Vec<PathBuf>, is_output: fn(&Path) -> bool) {
    let is_written = |dir: &Path| dir.ends_with("node_modules") || is_output(dir);
    paths.retain(|path| path.exists() && !files::upwards(path).any(is_written));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_word_leads_to_what_exists_in_the_repository() {
        let dir = tempfile::tempdir().unwrap();
        let root = dir.path().join("repo");
        for file in [
            ".git/x",
            "api/a",
            "shared/prod.json",
            "rules.xml",
            "../outside",
        ] {
            std::fs::create_dir_all(root.join(file).parent().unwrap()).unwrap();
            std::fs::write(root.join(file), "").unwrap();
        }
        for (word, found) in [
            ("../shared", "shared"),
            (r"..\shared\**\*.json", "shared"),
            ("../shared/${stage}.json", "shared"),
            ("../*.xml", "rules.xml"),
            ("${session.executionRootDirectory}/rules.xml", "rules.xml"),
            ("file://$rootDir/shared", "shared"),
            ("$(MSBuildThisFileDirectory)../rules.xml", "rules.xml"),
            ("shared", ""),
            ("..", ""),
            ("${project.basedir}", ""),
            ("../../outside", ""),
            ("../.git", ""),
            ("/etc", ""),
        ] {
            let paths = paths(word, &[&root.join("api")]);
            let shown = paths.iter().map(|path| path.strip_prefix(&root).unwrap());
            let shown: Vec<_> = shown.map(|path| path.display().to_string()).collect();
            assert_eq!(shown.join(" "), found, "{word}");
        }
    }
}
