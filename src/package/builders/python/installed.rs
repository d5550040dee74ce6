//! What uv left on disk, and taking out of it all that tells of this machine.

use std::collections::BTreeSet;
use std::io::Read as _;
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::super::files;
use super::requirement::normalize;
use crate::error::Result;

/// These hold paths, URLs with their credentials, times and the installer's name.
const INSTALLER_FILES: &[&str] = &[
    "INSTALLER",
    "REQUESTED",
    "direct_url.json",
    "uv_build.json",
    "uv_cache.json",
];

pub struct Distribution {
    pub name: String,
    pub version: String,
    /// Installed from a path, a file's URL or a commit, so no newer release can take its place.
    pub is_fixed: bool,
    /// What its metadata says it needs.
    pub requires: Vec<String>,
    info: PathBuf,
    /// The lines of its `RECORD`: a path, a hash and a size.
    record: Vec<String>,
}

/// In order of name.
pub fn distributions(dir: &Path) -> Result<Vec<Distribution>> {
    let mut found = Vec::new();
    for info in files::children(dir) {
        let stem = files::name(&info).strip_suffix(".dist-info");
        if let Some((name, version)) = stem.and_then(|stem| stem.rsplit_once('-')) {
            let record = files::read_optional(&info.join("RECORD"))?;
            let metadata = files::read_optional(&info.join("METADATA"))?;
            let headers = metadata.lines().take_while(|line| !line.is_empty());
            let requires = headers.filter_map(|line| line.strip_prefix("Requires-Dist:"));
            found.push(Distribution {
                requires: requires.map(str::to_owned).collect(),
                name: normalize(name),
                version: version.to_owned(),
                is_fixed: is_fixed(&files::manifest(&info.join("direct_url.json"))?),
                record: record.lines().map(str::to_owned).collect(),
                info,
            });
        }
    }
    found.sort_by(|a, b| a.name.cmp(&b.name));
    Ok(found)
}

fn is_fixed(origin: &Value) -> bool {
    let git = &origin["vcs_info"];
    match (
        git["commit_id"].as_str(),
        git["requested_revision"].as_str(),
    ) {
        (Some(commit), asked) => asked.is_some_and(|asked| commit.starts_with(asked)),
        (None, _) => origin.is_object(),
    }
}

/// A row of a `RECORD`.
#[derive(Clone, Copy)]
pub struct RecordedFile<'a> {
    pub path: &'a str,
    pub hash: &'a str,
    pub size: u64,
}

impl<'a> RecordedFile<'a> {
    /// The path is quoted if it has a comma.
    fn parse(row: &'a str) -> Self {
        let mut columns = row.rsplitn(3, ',');
        let mut next = || columns.next().unwrap_or_default();
        Self {
            size: next().parse().unwrap_or_default(),
            hash: next(),
            path: next().trim_matches('"'),
        }
    }
}

impl Distribution {
    pub fn files(&self) -> impl Iterator<Item = RecordedFile<'_>> {
        self.record.iter().map(|row| RecordedFile::parse(row))
    }
}

/// Removes the installed files that `source` has too, at the same path and with the same bytes.
pub fn remove_copies_of(source: &Path, dir: &Path) -> Result<()> {
    for file in files::list(dir)? {
        let (own, installed) = (source.join(&file), dir.join(&file));
        if own.is_file() && fs_err::read(own)? == fs_err::read(&installed)? {
            fs_err::remove_file(installed)?;
        }
    }
    Ok(())
}

pub fn clean(dir: &Path, distributions: &[Distribution]) -> Result<()> {
    let mut unwanted = vec![dir.join(".lock")];
    for script in files::children(&dir.join("bin")) {
        if script.is_file() && is_launcher(&script)? {
            unwanted.push(script);
        }
    }
    for distribution in distributions {
        unwanted.extend(
            INSTALLER_FILES
                .iter()
                .map(|name| distribution.info.join(name)),
        );
    }
    // Bytecode that came in a wheel, or that uv's settings asked for, is stamped with a time.
    let compiled = files::list(dir)?
        .into_iter()
        .filter(|file| files::parent(file).ends_with("__pycache__"));
    unwanted.extend(compiled.map(|file| dir.join(file)));
    for file in unwanted.iter().filter(|file| file.is_file()) {
        fs_err::remove_file(file)?;
    }
    for distribution in distributions {
        let exists = |row: &&String| {
            files::join(dir, RecordedFile::parse(row).path)
                .strip_prefix(dir)
                .is_ok_and(|path| dir.join(path).is_file())
        };
        let rows: BTreeSet<_> = distribution.record.iter().filter(exists).collect();
        let record = distribution.info.join("RECORD");
        // Writing through a hard link would change uv's cache.
        fs_err::remove_file(&record)?;
        fs_err::write(
            record,
            rows.into_iter()
                .map(|row| format!("{row}\n"))
                .collect::<String>(),
        )?;
    }
    Ok(())
}

/// A script that starts this machine's interpreter, directly or through `sh` if its path is long.
fn is_launcher(script: &Path) -> Result<bool> {
    let mut start = Vec::new();
    fs_err::File::open(script)?
        .take(512)
        .read_to_end(&mut start)?;
    let start = String::from_utf8_lossy(&start);
    let first = start.lines().next().unwrap_or_default();
    Ok(start.starts_with("#!/bin/sh\n'''exec'")
        || (first.starts_with("#!") && first.contains("python")))
}

/// Just enough for `importlib.metadata.version`.
pub fn write_metadata(dir: &Path, name: &str, version: &str) -> Result<()> {
    let safe = version.replace(
        |c: char| !c.is_ascii_alphanumeric() && !".+!".contains(c),
        "_",
    );
    let info = dir.join(format!("{}-{safe}.dist-info", name.replace('-', "_")));
    fs_err::create_dir(&info)?;
    let metadata = format!("Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n");
    Ok(fs_err::write(info.join("METADATA"), metadata)?)
}
