//! The digest of all that decides what an install leaves on disk.

use std::os::unix::fs::PermissionsExt as _;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;
use walkdir::WalkDir;

use crate::config;
use crate::error::{Context as _, Result};
use crate::package::secrets;
use crate::text;

const LARGEST_SETTINGS: u64 = 1_000_000;

pub struct Key(blake3::Hasher);

impl Key {
    /// Starts a key. It includes lambdaseal's version, since another release may install
    /// differently.
    pub fn new(purpose: &str) -> Self {
        let mut key = Self(blake3::Hasher::new_derive_key("lambdaseal reuse v1"));
        key.text(env!("CARGO_PKG_VERSION")).text(purpose);
        key
    }

    pub fn text(&mut self, text: &str) -> &mut Self {
        self.0.update(&(text.len() as u64).to_le_bytes());
        self.0.update(text.as_bytes());
        self
    }

    /// Adds these files, and all that is in these folders, by their paths from `base`. What git ignores
    /// counts too, since a local package ships what was built into it.
    pub fn files(&mut self, paths: &[PathBuf], base: &Path) -> Result<&mut Self> {
        for path in paths.iter().filter(|path| path.exists()) {
            let walk = WalkDir::new(path).follow_links(true).sort_by_file_name();
            let is_wanted = |entry: &walkdir::DirEntry| {
                entry.depth() == 0
                    || !matches!(
                        entry.file_name().to_str(),
                        Some("node_modules" | ".git" | ".lambdaseal")
                    )
            };
            for entry in walk.into_iter().filter_entry(is_wanted) {
                let entry = entry.context(|| format!("cannot list `{}`", path.display()))?;
                if entry.file_type().is_file() {
                    let file = fs_err::File::open(entry.path())?;
                    let is_executable = file.metadata()?.permissions().mode() & 0o100 != 0;
                    let content = blake3::Hasher::new().update_reader(file)?.finalize();
                    self.text(&config::relative(entry.path(), base));
                    // Whether a file with credentials ships depends on whether git has it.
                    let is_tracked = secrets::is_tracked(entry.path());
                    self.text(&format!("{is_executable} {is_tracked} {content}"));
                }
            }
        }
        Ok(self)
    }

    pub fn finish(&self) -> String {
        self.0.finalize().to_hex()[..32].to_owned()
    }
}

/// An installer's settings as text: those in these files, and in the variables that begin with one of
/// the prefixes. Credentials and the paths of caches are left out, since they differ from job to job.
pub fn settings_in(files: &[PathBuf], prefixes: &[&str], more: &str) -> Result<String> {
    static VARIES: LazyLock<Regex> = LazyLock::new(|| {
        let ends =
            "_auth|token|password|username|ident|cache|home|[_-]dir|folder|userconfig|prefix";
        // Only a setting's own name counts, and not that of a package, such as `diskcache`.
        Regex::new(&format!(
            r#"(?i-u)^[\w./:-]*({ends})(\s*=(?u:[^=]|$)|:\s|\s+")"#
        ))
        .expect("a valid pattern")
    });
    static LOGIN: LazyLock<Regex> =
        LazyLock::new(|| Regex::new("://[^/@ ]*@").expect("a valid pattern"));
    let mut lines = Vec::new();
    for (name, value) in std::env::vars_os() {
        let name = name.to_string_lossy().to_lowercase();
        if prefixes.iter().any(|prefix| name.starts_with(prefix)) {
            lines.push(format!("{name}={}", value.to_string_lossy()));
        }
    }
    lines.sort();
    lines.extend(more.lines().map(str::to_owned));
    for file in files.iter().filter(|file| file.is_file()) {
        lines.extend(
            text::read(file, LARGEST_SETTINGS)?
                .lines()
                .map(str::to_owned),
        );
    }
    lines.retain(|line| !VARIES.is_match(line.trim_start()));
    Ok(LOGIN.replace_all(&lines.join("\n"), "://").into_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_package_that_is_named_like_a_setting_counts() {
        for line in [
            "  \"diskcache==5.6\",",
            "diskcache==5.6",
            "@identity:registry=a",
        ] {
            assert_eq!(settings_in(&[], &[], line).unwrap(), line);
        }
        for line in [
            "npm_config_cache=/a",
            "cache-dir = \"a\"",
            "npmAuthToken: a",
        ] {
            assert_eq!(settings_in(&[], &[], line).unwrap(), "");
        }
    }

    #[test]
    fn a_new_token_leaves_the_settings_as_they_are_and_another_index_does_not() {
        let with = |host: &str, token: &str| {
            let text = format!(
                "registry=https://me:{token}@{host}/npm\n//example.com/:_authToken={token}"
            );
            settings_in(&[], &[], &text).unwrap()
        };
        assert_eq!(
            with("a.example.com", "one"),
            "registry=https://a.example.com/npm"
        );
        assert_eq!(with("a.example.com", "one"), with("a.example.com", "two"));
        assert_ne!(with("a.example.com", "one"), with("b.example.com", "one"));
    }
}
