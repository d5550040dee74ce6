//! What a checkout leaves out unless it is asked: the content of LFS files, and submodules.

use std::path::{Path, PathBuf};

use super::{
    BlobOrigin, CheckedFile, CheckedFileReader, Origins, Warning, ZipFault, leave_out, listed,
};
use crate::config::{Source, Target};
use crate::error::{Error, Result};
use crate::log::OrLog as _;
use crate::package::files::excludes;
use crate::package::tracked::Tracked;
use crate::text;

const POINTER_START: &str = "version https://git-lfs.github.com/spec/v1";
/// A pointer has three lines, and only the number of digits in the last one varies.
const POINTER_SIZES: std::ops::RangeInclusive<u64> = 125..=144;

pub fn lfs_pointers(
    target: &Target,
    repository: &Path,
    files: &[CheckedFile],
    reader: &mut CheckedFileReader,
) -> Result<Vec<ZipFault>> {
    let (mut own, mut others) = (Vec::new(), Vec::new());
    for file in files
        .iter()
        .filter(|file| POINTER_SIZES.contains(&file.size))
    {
        let content = reader.text(file)?;
        if !content.starts_with(POINTER_START) || !content.contains("\noid sha256:") {
            continue;
        }
        // A build may have copied it from the repository.
        let is_original = |path: &Path| {
            path.ends_with(file.name())
                && fs_err::read(path)
                    .or_log("read a tracked file")
                    .is_some_and(|bytes| bytes == content.as_bytes())
        };
        let is_in_place =
            matches!(file.origin, BlobOrigin::Disk(path) if path.starts_with(repository));
        if (is_in_place && !file.path.contains("node_modules/"))
            || Tracked::of(repository).under(repository).any(is_original)
        {
            own.push(file.path);
        } else {
            others.push(file.path);
        }
    }
    let what = |paths| format!("a Git LFS pointer would ship in place of the content of {paths}");
    let own = listed(own).map(|paths| {
        ZipFault::fatal(
            what(paths),
            "give actions/checkout `lfs: true`, or run `git lfs pull`",
        )
    });
    // Some packages are published with the pointers of their test data, and work.
    let others = listed(others).map(|paths| {
        let help = format!(
            "if the function needs it, get it from a checkout with `lfs: true`; else {}",
            leave_out(target)
        );
        ZipFault::warning(Warning::LfsPointer, what(paths), help)
    });
    Ok(own.into_iter().chain(others).collect())
}

/// The submodules of a repository, and of its submodules, that are not checked out.
pub fn empty_submodules(repository: &Path) -> Vec<PathBuf> {
    let file = repository.join(".gitmodules");
    let text = file
        .is_file()
        .then(|| text::read(&file, 10_000_000).or_log("read `.gitmodules`"));
    let mut empty = Vec::new();
    for (key, path) in text
        .iter()
        .flatten()
        .flat_map(|text| text.lines())
        .filter_map(|line| line.split_once('='))
    {
        let path = Path::new(path.trim().trim_matches('"'));
        let is_inside = path.file_name().is_some()
            && path.is_relative()
            && !path.iter().any(|part| part == "..");
        let dir = repository.join(path);
        if key.trim() != "path" || !is_inside || !dir.is_dir() || dir.is_symlink() {
            continue;
        }
        match fs_err::read_dir(&dir)
            .or_log("list a submodule")
            .map(|mut entries| entries.next())
        {
            Some(None) => empty.push(dir),
            _ => empty.extend(empty_submodules(&dir)),
        }
    }
    empty
}

/// Fatal if one of the `empty` submodules would ship. A build may or may not need one that it sees.
pub fn submodules(
    source: &Source,
    origins: Origins,
    empty: &[PathBuf],
) -> Result<Option<ZipFault>> {
    if empty.is_empty() {
        return Ok(None);
    }
    let layout = origins.layout;
    let excluded = excludes::compile(&excludes::after_defaults(&[
        &layout.source_excludes,
        &source.exclude,
    ]))?;
    let touches = |root: &PathBuf, submodule: &Path| match submodule.strip_prefix(root) {
        Ok(inside) if !inside.as_os_str().is_empty() => !excluded
            .matched_path_or_any_parents(inside, true)
            .is_ignore(),
        _ => root.starts_with(submodule),
    };
    let includes = source.include.iter().map(|include| &include.from);
    let shipped: Vec<_> = includes
        .chain(layout.source_at.as_ref().map(|_| &source.path))
        .collect();
    let inputs = layout
        .extra_inputs
        .iter()
        .chain(source.inputs.iter().flatten());
    let read: Vec<_> = inputs.chain([&source.path]).collect();
    for (roots, fatal) in [(shipped, true), (read, false)] {
        let needed = empty
            .iter()
            .filter(|submodule| roots.iter().any(|root| touches(root, submodule)));
        let names = needed.filter_map(|path| {
            path.strip_prefix(origins.repository)
                .unwrap_or(path)
                .to_str()
        });
        if let Some(names) = listed(names.collect()) {
            let what = format!("a submodule is not checked out, so its files are missing: {names}");
            return Ok(Some(
                ZipFault::fatal(what, SUBMODULE_HELP).only_warns_if(!fatal, Warning::Submodule),
            ));
        }
    }
    Ok(None)
}

/// The true cause of a source, an include or a manifest that is missing or empty, if it is this.
pub fn inside_empty_submodule(source: &Source, repository: &Path) -> Option<Error> {
    let includes = source.include.iter().map(|include| &include.from);
    let named: Vec<_> = includes
        .chain(&source.manifest)
        .chain([&source.path])
        .collect();
    let mut empty = empty_submodules(repository).into_iter();
    let submodule = empty.find(|submodule| named.iter().any(|path| path.starts_with(submodule)))?;
    let message = format!("the submodule `{}` is not checked out", submodule.display());
    Some(Error::new(message).help(SUBMODULE_HELP))
}

const SUBMODULE_HELP: &str = "give actions/checkout `submodules: recursive`, or run `git submodule update --init --recursive`";
