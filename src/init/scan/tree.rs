//! The repository's own files: not what git ignores, and not installed dependencies.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

pub use crate::config::relative;
use crate::error::{Error, Result};
use crate::{config, text};

const MOST_FILES: usize = 500_000;

/// Source files and lists are far smaller; a larger file is data or a bundle.
pub const LARGEST_READ: u64 = 2_000_000;

const INSTALLED: &[&str] = &[
    "node_modules",
    "site-packages",
    "vendor",
    "venv",
    "__pycache__",
];
const SAMPLES: &[&str] = &[
    "examples",
    "fixtures",
    "testdata",
    "test",
    "tests",
    "__tests__",
    "spec",
];

/// The files that `init` searches. All paths are absolute.
pub struct RepositoryFiles {
    /// Where the config goes.
    pub root: PathBuf,
    pub repository: PathBuf,
    files: BTreeSet<PathBuf>,
    /// The files and whole folders that git ignores.
    pub ignored: Vec<PathBuf>,
}

impl RepositoryFiles {
    pub fn read(root: PathBuf) -> Result<Self> {
        let repository = config::repository_root(&root).unwrap_or_else(|| root.clone());
        let walk = ignore::WalkBuilder::new(&repository)
            .require_git(false)
            .parents(false)
            .git_global(false)
            .filter_entry(|entry| !INSTALLED.iter().any(|name| entry.file_name() == *name))
            .build();
        let log = |error: &ignore::Error| tracing::debug!("not searched: {error}");
        let paths = walk
            .flat_map(|entry| entry.inspect_err(log))
            .map(ignore::DirEntry::into_path);
        let files: BTreeSet<_> = paths
            .filter(|path| path.is_file())
            .take(MOST_FILES + 1)
            .collect();
        if files.len() > MOST_FILES {
            let message = format!("`{}` has over {MOST_FILES} files", repository.display());
            return Err(
                Error::usage(message).help("run `init` inside the repository that you deploy")
            );
        }
        Ok(Self {
            ignored: crate::init::git::ignored(&repository),
            root,
            repository,
            files,
        })
    }

    pub fn files_under<'a>(&'a self, dir: &'a Path) -> impl Iterator<Item = &'a Path> {
        let from = self.files.range(dir.to_owned()..).map(PathBuf::as_path);
        from.take_while(move |file| file.starts_with(dir))
    }

    /// The files and folders directly in a folder.
    pub fn children(&self, dir: &Path) -> BTreeSet<PathBuf> {
        let first = |file: &Path| Some(dir.join(file.strip_prefix(dir).ok()?.iter().next()?));
        self.files_under(dir).filter_map(first).collect()
    }

    /// Whether this is one of the files, or a folder that has some.
    pub fn has(&self, path: &Path) -> bool {
        self.files_under(path).next().is_some()
    }

    /// Whether a folder on the way from the root holds tests or examples.
    pub fn is_sample(&self, path: &Path) -> bool {
        SAMPLES.iter().any(|name| self.passes_through(path, name))
    }

    pub fn passes_through(&self, path: &Path, folder: &str) -> bool {
        let inside = path.strip_prefix(&self.root).unwrap_or(path);
        inside.iter().any(|part| part == folder)
    }

    /// `dir` and the folders above it, as far as the repository goes.
    pub fn upward<'a>(&'a self, dir: &'a Path) -> impl Iterator<Item = &'a Path> {
        dir.ancestors()
            .take_while(|folder| folder.starts_with(&self.repository))
    }

    /// A path as the config and the report give it.
    pub fn show(&self, path: &Path) -> String {
        relative(path, &self.root)
    }
}

/// The text, with every kind of line ending as `\n`.
pub fn read(file: &Path) -> Result<String> {
    let text = text::read(file, LARGEST_READ);
    let text = text.inspect_err(|error| tracing::debug!("not searched: {error}"))?;
    Ok(text.replace("\r\n", "\n").replace('\r', "\n"))
}

/// Whether a file or a folder is named as tests usually are.
pub fn is_test(path: &Path) -> bool {
    let stem = stem(path);
    ["test", "tests", "__tests__", "spec"].contains(&file_name(path))
        || (stem.starts_with("test_") && extension(path) == "py")
        || stem == "conftest"
        || ["_test", "_spec", ".test", ".spec"]
            .iter()
            .any(|end| stem.ends_with(end) && path.is_file())
}

pub fn is_archive(path: &Path) -> bool {
    matches!(extension(path), "zip" | "jar")
}

pub fn folder(file: &Path) -> &Path {
    file.parent().unwrap_or(file)
}

pub fn file_name(path: &Path) -> &str {
    path.file_name()
        .and_then(|name| name.to_str())
        .unwrap_or_default()
}

pub fn stem(path: &Path) -> &str {
    path.file_stem()
        .and_then(|name| name.to_str())
        .unwrap_or_default()
}

pub fn extension(path: &Path) -> &str {
    path.extension()
        .and_then(|name| name.to_str())
        .unwrap_or_default()
}

/// The extension before any `.json`: `tf` for both `main.tf` and `main.tf.json`.
pub fn language(path: &Path) -> &str {
    extension(without_json(path))
}

pub fn without_json(path: &Path) -> &Path {
    Path::new(file_name(path).trim_end_matches(".json"))
}
