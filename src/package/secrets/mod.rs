//! Keeping the user's credentials out of zips, by one rule for every source and builder.
//!
//! | A file of the user's own with credentials | What happens |
//! |---|---|
//! | `exclude` brings it back by name | It ships |
//! | git does not track it | It is left out, or the build fails if the function needs it |
//! | git tracks it | The build fails, unless it is a test's or only its name tells |

mod forms;
mod originals;
mod published;
mod rule;
mod screen;

use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use published::PublishedPackageFiles;
pub use rule::{SIZE_LIMIT, SecretEvidence, evidence};
pub use screen::{Maker, Screen, left_out_message};

use super::files::Blob;
use super::tracked::Tracked;
use crate::error::Result;
use crate::memo::Memo;
use crate::text;
use originals::Originals;

const CODE_EXTENSIONS: &[&str] = &["cjs", "class", "js", "mjs", "py", "rb", "ts"];
const TEST_FOLDERS: &[&str] = &[
    "__tests__",
    "fixtures",
    "selftest",
    "spec",
    "test",
    "testdata",
    "tests",
];

/// What one run has read, so that functions which share files pay for them once.
#[derive(Default)]
pub struct SecretScanner {
    evidence: Memo<(PathBuf, String), Result<Option<SecretEvidence>>>,
    originals: Memo<PathBuf, Result<Arc<Originals>>>,
}

impl SecretScanner {
    /// Looks for credentials in a file. `path` is the name that it ships under, which a link may
    /// have changed.
    fn evidence_in(&self, path: &str, blob: &Blob) -> Result<Option<SecretEvidence>> {
        self.evidence
            .get_now((blob.path.clone(), path.to_owned()), || {
                let mut buffer = Vec::new();
                match blob.stamp.size {
                    0 => Ok(None),
                    1..=SIZE_LIMIT => Ok(evidence(path, blob.read(&mut buffer)?)),
                    _ => Ok(evidence(path, &[])),
                }
            })
    }

    fn originals_under(&self, root: &Path) -> Result<Arc<Originals>> {
        let list = || Originals::under(root).map(Arc::new);
        self.originals.get_now(root.to_owned(), list)
    }
}

/// Whether a build must not even see this file, because it could put it inside an archive.
pub fn is_kept_from_builds(file: &Path, exclude: &[String]) -> bool {
    let path = file.to_string_lossy();
    if is_tracked(file) || is_named(exclude, file_name(&path)) {
        return false;
    }
    let is_small = file.metadata().is_ok_and(|data| data.len() <= SIZE_LIMIT);
    // If it cannot be read, copying it fails and says so.
    is_small && fs_err::read(file).is_ok_and(|content| evidence(&path, &content).is_some())
}

/// For a file that has no path in the zip, any pattern that brings back its name will do.
fn is_named(exclude: &[String], name: &str) -> bool {
    let mut brought_back = exclude
        .iter()
        .filter_map(|pattern| pattern.strip_prefix('!'));
    brought_back.any(|pattern| file_name(pattern) == name)
}

/// Whether a path is that of a test or of its data, where a committed key is a fixture.
pub fn is_for_tests(path: &str) -> bool {
    let (path, marks) = (
        path.to_lowercase(),
        [".test.", ".spec.", "_test.", "_spec."],
    );
    let name = file_name(&path);
    path.split('/').any(|part| TEST_FOLDERS.contains(&part))
        || name.starts_with("test_")
        || name.ends_with(".test")
        || marks.iter().any(|mark| name.contains(mark))
}

fn is_code(path: &str) -> bool {
    let extension = path.rsplit_once('.').map(|(_, extension)| extension);
    extension.is_some_and(|extension| CODE_EXTENSIONS.contains(&extension))
}

pub(super) fn is_tracked(file: &Path) -> bool {
    let Ok(file) = file.canonicalize() else {
        return false;
    };
    let repository = file.parent().and_then(crate::config::repository_root);
    repository.is_some_and(|repository| Tracked::of(&repository).contains(&file))
}

fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

fn text_of(blob: &Blob) -> Result<String> {
    Ok(text::decode(blob.read(&mut Vec::new())?.to_vec()))
}

fn published_in(files: &[(String, Arc<Blob>)]) -> Result<PublishedPackageFiles> {
    let paths: Vec<&str> = files.iter().map(|(path, _)| path.as_str()).collect();
    PublishedPackageFiles::among(&paths, |index| text_of(&files[index].1))
}
