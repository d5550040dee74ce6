//! Zips that exist already: a user's `.zip` or `.jar`, which is stored byte for byte.

use std::io::{BufReader, Write};
use std::path::Path;

use super::archive::Hashing;
use super::files::Blob;
use crate::digest::Sha256;
use crate::error::{Error, Result};

/// A file in a zip, as its directory describes it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Member {
    pub path: String,
    pub size: u64,
    pub crc: u32,
    pub mode: Option<u32>,
}

impl Member {
    /// Whether the file is executable. One for which the zip has no mode counts as executable.
    pub fn is_executable(&self) -> bool {
        self.mode.is_none_or(|mode| mode & 0o111 != 0)
    }
}

pub fn members(path: &Path) -> Result<Vec<Member>> {
    let file = BufReader::new(fs_err::File::open(path)?);
    let read = || {
        let mut archive = zip::ZipArchive::new(file)?;
        let mut members = Vec::new();
        for index in 0..archive.len() {
            let file = archive.by_index_raw(index)?;
            if !file.is_dir() {
                members.push(Member {
                    path: file.name()?.into_owned(),
                    size: file.size(),
                    crc: file.crc32(),
                    mode: file.unix_mode(),
                });
            }
        }
        Ok(members)
    };
    read().map_err(|error: zip::result::ZipError| {
        Error::new(format!(
            "`{}` is not a complete zip: {error}",
            path.display()
        ))
        .help("build it again; if it is kept in Git LFS, check out with `lfs: true`")
    })
}

/// Copies the archive, so that what is uploaded is what was hashed.
pub fn copy(archive: &Blob, sink: impl Write) -> Result<Sha256> {
    let mut sink = Hashing::new(sink);
    archive.with_file(|file| {
        let mut file = BufReader::with_capacity(256 << 10, file);
        std::io::copy(&mut file, &mut sink).map(drop)
    })?;
    Ok(sink.finish())
}
