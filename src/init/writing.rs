//! Writes all of `init`'s files or none, so that Terraform is never left half migrated.
//!
//! Each file is first written beside its place under a hidden name, so a full disk changes nothing.
//! A journal then lists the renames that remain. If the process dies among those, the next run
//! finds the journal and makes the rest.

use std::io::Write as _;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::files::{FileAction, InitFile};
use crate::config::{absolute, relative};
use crate::digest::Sha256;
use crate::error::{Context as _, Error, Result};
use crate::log::OrLog as _;

const JOURNAL: &str = ".lambdaseal-init.json";

/// One file that waits under its hidden name.
#[derive(Serialize, Deserialize)]
struct Staged {
    /// Its place, from the folder of the config.
    path: String,
    /// The hash of the file that it replaces, if there is one.
    replaces: Option<Sha256>,
}

/// Writes the files that are new or changed.
pub fn write_all(root: &Path, files: &[InitFile]) -> Result<()> {
    let files: Vec<&InitFile> = files.iter().filter(|file| file.is_written()).collect();
    if files.is_empty() {
        return Ok(());
    }
    stage_all(root, &files)?;
    finish(root).map(drop)
}

fn stage_all(root: &Path, files: &[&InitFile]) -> Result<()> {
    let mut written = Vec::new();
    let mut stage = || -> Result<()> {
        let mut journal = Vec::new();
        for file in files {
            // A link stays a link, and what it leads to is replaced.
            let is_rewrite = file.action != FileAction::Create;
            let path = if is_rewrite {
                fs_err::canonicalize(&file.path)?
            } else {
                file.path.clone()
            };
            written.push(hidden(&path));
            write_hidden(&path, file.content.as_bytes())?;
            if is_rewrite {
                fs_err::set_permissions(hidden(&path), fs_err::metadata(&path)?.permissions())?;
            }
            journal.push(Staged {
                path: relative(&path, root),
                replaces: hash_of(&path)?,
            });
        }
        let path = root.join(JOURNAL);
        written.push(hidden(&path));
        write_hidden(&path, serde_json::json!(journal).to_string().as_bytes())?;
        Ok(fs_err::rename(hidden(&path), &path)?)
    };
    stage().map_err(|error| {
        for path in written.iter().filter(|path| path.exists()) {
            fs_err::remove_file(path).or_log("remove a file that was not put in place");
        }
        error
            .within("cannot set up")
            .detail("Nothing was changed.")
            .help("clear the way and run `init` again")
    })
}

/// Whether an earlier run was cut short while it put its files in place.
pub fn is_unfinished(root: &Path) -> bool {
    root.join(JOURNAL).exists()
}

/// Puts in place the files that the journal lists and that still wait. Returns their paths.
pub fn finish(root: &Path) -> Result<Vec<String>> {
    let path = root.join(JOURNAL);
    let start_again =
        format!("undo its changes with git, delete `{JOURNAL}`, and run `init` again");
    let journal: Vec<Staged> = serde_json::from_slice(&fs_err::read(&path)?)
        .context(|| format!("cannot read `{JOURNAL}`, which an earlier `init` left"))
        .map_err(|error| error.help(&start_again))?;
    let mut waiting = Vec::new();
    for staged in journal {
        let place = absolute(root, &staged.path);
        let (is_waiting, is_as_before) =
            (hidden(&place).exists(), hash_of(&place)? == staged.replaces);
        // A file that is in place differs from the old one, and one that waits has not replaced it.
        if is_waiting != is_as_before {
            return Err(
                Error::refused("cannot finish the `init` that was cut short")
                    .detail(format!("`{}` has changed since then.", staged.path))
                    .help(start_again),
            );
        }
        if is_waiting {
            waiting.push((place, staged.path));
        }
    }
    for (place, _) in &waiting {
        fs_err::rename(hidden(place), place).map_err(|error| {
            Error::from(error)
                .within("cannot finish setting up")
                .help("clear the way and run `init` again, which finishes it")
        })?;
    }
    fs_err::remove_file(path)?;
    Ok(waiting.into_iter().map(|(_, shown)| shown).collect())
}

/// Terraform and GitHub read no file of such a name. It is always the same, so that a run replaces
/// whatever a killed one left.
fn hidden(path: &Path) -> PathBuf {
    let name = path.file_name().unwrap_or_default().display();
    path.with_file_name(format!(".{name}.lambdaseal-new"))
}

fn write_hidden(path: &Path, content: &[u8]) -> Result<()> {
    if let Some(folder) = path.parent() {
        fs_err::create_dir_all(folder)?;
    }
    let path = hidden(path);
    if path.symlink_metadata().is_ok() {
        fs_err::remove_file(&path)?;
    }
    let mut file = fs_err::File::create_new(path)?;
    file.write_all(content)?;
    // Some file systems report a full disk only now.
    Ok(file.sync_all()?)
}

fn hash_of(path: &Path) -> Result<Option<Sha256>> {
    if !path.exists() {
        return Ok(None);
    }
    Ok(Some(Sha256::of(fs_err::read(path)?)))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Stages two rewrites and a new file, and dies after this many renames.
    fn cut_short(renames: usize) -> (tempfile::TempDir, PathBuf) {
        let dir = tempfile::tempdir().unwrap();
        let root = dir.path().canonicalize().unwrap();
        let mut files =
            ["a.tf", "b.tf", "new/c.toml"].map(|name| InitFile::new(root.join(name), "new".into()));
        for file in &mut files[..2] {
            fs_err::write(&file.path, "old").unwrap();
            file.action = FileAction::Rewrite {
                before: "old".into(),
            };
        }
        stage_all(&root, &files.each_ref()).unwrap();
        for file in &files[..renames] {
            fs_err::rename(hidden(&file.path), &file.path).unwrap();
        }
        (dir, root)
    }

    #[test]
    fn a_run_that_dies_between_any_two_files_is_finished_by_the_next() {
        for renames in 0..=3 {
            let (_dir, root) = cut_short(renames);
            assert!(is_unfinished(&root));
            assert_eq!(finish(&root).unwrap().len(), 3 - renames);
            let files = walkdir::WalkDir::new(&root)
                .into_iter()
                .flatten()
                .filter(|entry| entry.path().is_file());
            let texts: Vec<String> = files
                .map(|entry| fs_err::read_to_string(entry.path()).unwrap())
                .collect();
            assert_eq!(texts, ["new"; 3]);
        }
    }

    #[test]
    fn an_edit_or_an_undo_since_then_is_not_overwritten() {
        for (file, text) in [("b.tf", "edited"), ("a.tf", "old")] {
            let (_dir, root) = cut_short(1);
            fs_err::write(root.join(file), text).unwrap();
            let error = finish(&root).unwrap_err().to_string();
            assert!(error.contains(&format!("`{file}` has changed")), "{error}");
            assert_eq!(fs_err::read_to_string(root.join(file)).unwrap(), text);
            assert!(!root.join("new/c.toml").exists());
        }
    }
}
