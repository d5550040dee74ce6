//! Digests of the files and folders that a stack depends on.

use std::io;
use std::os::unix::fs::PermissionsExt as _;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use globset::GlobBuilder;
use regex::Regex;

use super::{READ_FILE, Tracer, WATCHED};
use crate::terraform::evaluate::{Disk, KnownContents, Value, is_handoff_file};

/// Past these, planning is quicker than reading.
const MOST_FILES: usize = 50_000;
const MOST_BYTES: u64 = 1_000_000_000;

/// What the tools write as they run.
const WORKING_FOLDERS: [&str; 4] = [".git", ".lambdaseal", ".terraform", ".terragrunt-cache"];

/// Local state, its backups, its lock and the folder of its workspaces.
static STATE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"\.tfstate((\.\d+)?\.backup|\.lock\.info|\.d)?$").expect("the pattern is valid")
});

const WILDCARDS: [char; 4] = ['*', '?', '[', '{'];

impl Tracer<'_> {
    /// Adds a file, or a folder with all that is in it.
    pub(super) fn path(&mut self, kind: &str, path: &Path) {
        self.matching(kind, path, &|_| true);
    }

    /// Adds an entry of `watch`, which is a path or a pattern.
    pub(super) fn watched(&mut self, path: &Path) {
        // It is likely to be misspelt, and then the file that was meant would go unwatched.
        if self.pattern(WATCHED, path) == 0 {
            let shown = self.show(path);
            self.found
                .untraced(format!("`{shown}` in its `watch` matches no file"));
        }
    }

    /// Adds what a path or a pattern matches. Returns how many files that is.
    fn pattern(&mut self, kind: &str, path: &Path) -> usize {
        let is_plain = |part: &Path| !part.to_string_lossy().contains(WILDCARDS);
        let root = path
            .ancestors()
            .find(|part| part.exists() || is_plain(part));
        let root = root.unwrap_or(path);
        let pattern = path.strip_prefix(root).unwrap_or(path).to_string_lossy();
        let glob = GlobBuilder::new(&pattern).literal_separator(true).build();
        match glob.map(|glob| glob.compile_matcher()) {
            Ok(glob) if root.exists() => {
                let is_wanted = |inside: &Path| inside.ancestors().any(|part| glob.is_match(part));
                self.matching(kind, root, &is_wanted)
            }
            Ok(_) => 0,
            Err(error) => {
                tracing::debug!("cannot read a pattern of files: {error}");
                0
            }
        }
    }

    /// Returns how many files were added.
    fn matching(&mut self, kind: &str, root: &Path, is_wanted: &dyn Fn(&Path) -> bool) -> usize {
        let files = digests(root, is_wanted).unwrap_or_else(|error| {
            let reason = format!("`{}` cannot be read: {error}", self.show(root));
            self.found.untraced(self.without_checkout(&reason));
            Vec::new()
        });
        for (path, digest) in &files {
            let name = self.show(path);
            self.found.add(kind, &name, digest);
        }
        files.len()
    }

    /// Looks at a value that goes to a provider or to a remote module, which may open any path that
    /// it is given. So each text that names files or a folder of the repository adds those.
    pub(super) fn paths_in(&mut self, value: &Value, disk: &Disk, user: &str) {
        match value.known() {
            KnownContents::List(items) => items
                .iter()
                .for_each(|item| self.paths_in(item, disk, user)),
            KnownContents::Map(entries) => entries
                .values()
                .for_each(|item| self.paths_in(item, disk, user)),
            KnownContents::Set(items) => self.paths_in(items, disk, user),
            KnownContents::Text(text) => {
                self.named_path(text, value.has_path, disk, user);
                // As in `-var-file=PATH`.
                if text.starts_with('-')
                    && let Some((_, path)) = text.split_once('=')
                {
                    self.named_path(path, value.has_path, disk, user);
                }
            }
            KnownContents::Nothing | KnownContents::Missing | KnownContents::Filtered(_)
                if value.has_path =>
            {
                self.found
                    .untraced(format!("`{user}` is given a computed path"));
            }
            _ => {}
        }
    }

    fn named_path(&mut self, text: &str, is_surely_path: bool, disk: &Disk, user: &str) {
        let path = disk.absolute(text.strip_prefix("file://").unwrap_or(text));
        if text.is_empty() || path.starts_with(&self.stack.dir) || is_handoff_file(&path) {
            return;
        }
        let is_pattern = is_surely_path && disk.holds(&path) && text.contains(WILDCARDS);
        if !(path.exists() || is_pattern) || !self.found.named.insert(path.clone()) {
            return;
        }
        if disk.holds(&path) {
            self.pattern(READ_FILE, &path);
        } else if is_surely_path {
            self.found
                .untraced(format!("`{user}` is given a path outside the repository"));
        }
    }
}

/// Each wanted file under `root`, with a digest of its bytes and of whether it is executable.
fn digests(root: &Path, is_wanted: &dyn Fn(&Path) -> bool) -> io::Result<Vec<(PathBuf, String)>> {
    let is_input = |entry: &walkdir::DirEntry| {
        let name = entry.file_name().to_string_lossy();
        !STATE.is_match(&name) && !WORKING_FOLDERS.contains(&&*name)
    };
    let (mut files, mut seen, mut bytes) = (Vec::new(), 0, 0);
    for entry in walkdir::WalkDir::new(root)
        .follow_links(true)
        .into_iter()
        .filter_entry(is_input)
    {
        let entry = entry?;
        seen += 1;
        let inside = entry.path().strip_prefix(root).unwrap_or(entry.path());
        if entry.file_type().is_file() && is_wanted(inside) {
            let metadata = fs_err::metadata(entry.path())?;
            bytes += metadata.len();
            files.push((
                entry.into_path(),
                metadata.permissions().mode() & 0o100 != 0,
            ));
        }
        if seen > MOST_FILES || bytes > MOST_BYTES {
            return Err(io::Error::other("it is too large to compare"));
        }
    }
    let digest = |(path, is_executable): (PathBuf, bool)| {
        let mut hasher = blake3::Hasher::new();
        hasher.update_reader(fs_err::File::open(&path)?)?;
        Ok((path, format!("{} {is_executable}", hasher.finalize())))
    };
    files.into_iter().map(digest).collect()
}
