//! The difference between two zips, by the size, CRC-32 and mode that their directories give.

use std::collections::{BTreeMap, BTreeSet};

use super::dependencies::{self, DependencyChange};
use super::patch;
use crate::error::Result;
use crate::inventory::source::{ZipSource, blocking};
use crate::inventory::{Archive, ArchivedFile};
use crate::package::UNZIPPED_LIMIT;
use crate::text;

/// A zip whose list of files has been read.
pub struct ListedZip(Archive);

/// How much a comparison shows.
#[derive(Clone, Copy, Default)]
pub struct DiffDetail {
    /// List the files of dependencies too.
    pub all_files: bool,
    /// Compare the text of each listed file.
    pub text: bool,
}

pub struct Diff {
    /// None for a first deployment.
    pub before: Option<Summary>,
    pub after: Summary,
    /// Sorted by path.
    pub files: Vec<FileChange>,
    pub dependencies: Vec<DependencyChange>,
}

pub struct Summary {
    pub location: String,
    pub size: u64,
    pub unzipped_size: u64,
    pub files: usize,
}

pub struct FileChange {
    pub path: String,
    /// Sizes. None where the file is absent.
    pub before: Option<u64>,
    pub after: Option<u64>,
    /// Set if the executable bit changed.
    pub executable: Option<bool>,
    /// A unified diff, or a line on why there is none.
    pub patch: Option<String>,
}

impl ListedZip {
    pub async fn open(source: ZipSource) -> Result<Self> {
        blocking(|| Archive::open(source).map(Self)).await
    }

    pub fn summary(&self) -> Summary {
        let sizes = self.0.files.values().map(|entry| entry.size);
        Summary {
            location: self.0.source().location.clone(),
            size: self.0.source().size,
            unzipped_size: sizes.fold(0, u64::saturating_add),
            files: self.0.files.len(),
        }
    }
}

pub async fn compare(
    before: Option<ListedZip>,
    after: ListedZip,
    detail: DiffDetail,
) -> Result<Diff> {
    blocking(move || {
        let (old, new) = (before.as_ref().map(|zip| &zip.0), &after.0);
        let mut files = changed_files(old.map_or(&BTreeMap::new(), |zip| &zip.files), &new.files);
        let changed: Vec<_> = files.iter().map(|file| file.path.as_str()).collect();
        let (dependencies, owned) = dependencies::changes(old, new, &changed)?;
        files.retain(|file| detail.all_files || !owned.contains(&file.path));
        if detail.text {
            for file in &mut files {
                file.patch = patch::of(&file.path, old, new)?;
            }
        }
        Ok(Diff {
            before: before.as_ref().map(ListedZip::summary),
            after: after.summary(),
            files,
            dependencies,
        })
    })
    .await
}

fn changed_files(
    old: &BTreeMap<String, ArchivedFile>,
    new: &BTreeMap<String, ArchivedFile>,
) -> Vec<FileChange> {
    let identity = |entry: &ArchivedFile| (entry.size, entry.crc32, entry.executable);
    let paths: BTreeSet<&String> = old.keys().chain(new.keys()).collect();
    let changes = paths.into_iter().filter_map(|path| {
        let (before, after) = (old.get(path), new.get(path));
        let modes = before.zip(after).map(|(a, b)| (a.executable, b.executable));
        (before.map(identity) != after.map(identity)).then(|| FileChange {
            path: path.clone(),
            before: before.map(|entry| entry.size),
            after: after.map(|entry| entry.size),
            executable: modes.filter(|(was, is)| was != is).map(|(_, is)| is),
            patch: None,
        })
    });
    changes.collect()
}

impl FileChange {
    pub fn verb(&self) -> &'static str {
        match (self.before, self.after) {
            (None, _) => "added",
            (_, None) => "removed",
            _ => "changed",
        }
    }

    /// Such as `+ util.py  1.2 kB`. The first character is as in Terraform's plans.
    pub fn line(&self, shown_path: &str) -> String {
        let (sign, size) = match (self.before, self.after) {
            (Some(before), Some(after)) => ('~', size_change(Some(before), after)),
            (None, size) => ('+', text::size(size.unwrap_or(0))),
            (Some(size), None) => ('-', text::size(size)),
        };
        let mode = match self.executable {
            Some(true) => ", now executable",
            Some(false) => ", no longer executable",
            None => "",
        };
        format!("{sign} {shown_path}  {size}{mode}")
    }
}

impl Summary {
    /// Such as `23.1 MB (+400.0 kB), 17% of the limit`. Lambda's limit is on the unzipped size of a
    /// function and its layers.
    pub fn size_since(&self, before: Option<&Self>, layers_size: u64) -> String {
        let size = size_change(before.map(|old| old.size), self.size);
        let unzipped = self.unzipped_size.saturating_add(layers_size);
        let layers = if layers_size > 0 {
            " with its layers"
        } else {
            ""
        };
        match unzipped.saturating_mul(100) / UNZIPPED_LIMIT {
            _ if unzipped > UNZIPPED_LIMIT => format!("{size}, over the limit{layers}"),
            0 => format!("{size}, under 1% of the limit{layers}"),
            share => format!("{size}, {share}% of the limit{layers}"),
        }
    }
}

fn size_change(before: Option<u64>, after: u64) -> String {
    let size = text::size(after);
    match before.filter(|before| *before != after) {
        Some(before) if before < after => format!("{size} (+{})", text::size(after - before)),
        Some(before) => format!("{size} (-{})", text::size(before - after)),
        None => size,
    }
}
