//! One file's content, read at most once however many zips it goes into.

use std::fs::Metadata;
use std::io::{ErrorKind, Read};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use bytes::Bytes;

use crate::error::{Context as _, Error, Result};

/// A file's metadata when it was listed, by which a later change to it is noticed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Stamp {
    pub size: u64,
    pub executable: bool,
    modified: (i64, i64),
    inode: u64,
}

impl From<&Metadata> for Stamp {
    fn from(metadata: &Metadata) -> Self {
        Self {
            size: metadata.len(),
            // Only the owner's bit is kept by git and spared by every umask.
            executable: metadata.mode() & 0o100 != 0,
            modified: (metadata.mtime(), metadata.mtime_nsec()),
            inode: metadata.ino(),
        }
    }
}

/// Where a file's bytes can be read.
#[derive(Clone, Copy, Debug)]
pub enum BlobOrigin<'a> {
    Disk(&'a Path),
    /// A ready-made zip that has an entry of this file's path.
    Zip(&'a Path),
    Bytes(&'a [u8]),
    /// Bytes that are deflated, from an earlier zip.
    Deflated(&'a [u8]),
}

/// A file's content as it is in a zip.
pub struct Compressed {
    pub crc: u32,
    pub data: Spooled,
}

/// Compressed bytes, or their place in the archiver's temporary file.
pub enum Spooled {
    Memory(Bytes),
    Disk { offset: u64, length: usize },
}

/// One file's content, with its hash and its compressed form once they are known.
#[derive(Default)]
pub struct Blob {
    /// The file's real path, with links resolved. Empty for content that is only in memory.
    pub path: PathBuf,
    pub stamp: Stamp,
    pub compressed: OnceLock<Result<Compressed>>,
    /// For content that is only in memory. It is deflated if it is shorter than the file.
    bytes: Option<Bytes>,
    wants_hash: AtomicBool,
    hash: OnceLock<blake3::Hash>,
}

impl Blob {
    pub fn on_disk(path: PathBuf, stamp: Stamp) -> Self {
        Self {
            path,
            stamp,
            ..Self::default()
        }
    }

    pub fn in_memory(bytes: Vec<u8>) -> Self {
        let mut blob = Self::default();
        blob.stamp.size = bytes.len() as u64;
        blob.bytes = Some(bytes.into());
        blob
    }

    /// An entry of an earlier zip, with the bytes that it has there.
    pub fn packed(data: Bytes, crc: u32, size: u64, executable: bool) -> Self {
        let mut blob = Self::default();
        (blob.stamp.size, blob.stamp.executable) = (size, executable);
        blob.bytes = Some(data.clone());
        let data = Spooled::Memory(data);
        blob.compressed = Ok(Compressed { crc, data }).into();
        blob
    }

    pub fn origin(&self) -> BlobOrigin<'_> {
        match self.bytes.as_deref() {
            Some(bytes) if bytes.len() as u64 == self.stamp.size => BlobOrigin::Bytes(bytes),
            Some(bytes) => BlobOrigin::Deflated(bytes),
            None => BlobOrigin::Disk(&self.path),
        }
    }

    /// The content, in `buffer` if it had to be read.
    pub fn read<'a>(&'a self, buffer: &'a mut Vec<u8>) -> Result<&'a [u8]> {
        if let BlobOrigin::Bytes(bytes) = self.origin() {
            return Ok(bytes);
        }
        let size = self.stamp.size as usize;
        if buffer.len() < size {
            *buffer = vec![0; size];
        }
        let content = &mut buffer[..size];
        match self.origin() {
            BlobOrigin::Deflated(bytes) => inflate(bytes, content)?,
            _ => self.with_file(|file| file.read_exact(content))?,
        }
        if self.wants_hash.load(Ordering::Relaxed) {
            self.hash.get_or_init(|| blake3::hash(content));
        }
        Ok(content)
    }

    /// Makes the next [`Self::read`] take the hash, which saves a read for [`Self::hash`].
    pub fn hash_when_read(&self) {
        self.wants_hash.store(true, Ordering::Relaxed);
    }

    pub fn hash(&self) -> Result<blake3::Hash> {
        if let Some(hash) = self.hash.get() {
            return Ok(*hash);
        }
        if self.bytes.is_some() {
            return Ok(blake3::hash(self.read(&mut Vec::new())?));
        }
        let mut hasher = blake3::Hasher::new();
        self.with_file(|file| hasher.update_reader(file).map(drop))?;
        Ok(*self.hash.get_or_init(|| hasher.finalize()))
    }

    /// Reads through `read`, and fails unless the file is still the one that was listed.
    pub fn with_file(
        &self,
        read: impl FnOnce(&mut std::fs::File) -> std::io::Result<()>,
    ) -> Result<()> {
        let after = std::fs::File::open(&self.path).and_then(|mut file| {
            read(&mut file)?;
            file.metadata()
        });
        match after {
            Ok(metadata) if Stamp::from(&metadata) == self.stamp => Ok(()),
            Err(error)
                if !matches!(error.kind(), ErrorKind::NotFound | ErrorKind::UnexpectedEof) =>
            {
                Err(unreadable(&self.path, &error))
            }
            _ => Err(Error::new(format!(
                "`{}` changed while it was being read",
                self.path.display()
            ))
            .help("let whatever writes it finish first, or add it to `exclude`")),
        }
    }
}

/// Fills `content`, which must have the file's size.
pub fn inflate(deflated: &[u8], content: &mut [u8]) -> Result<()> {
    let inflated = libdeflater::Decompressor::new().deflate_decompress(deflated, content);
    inflated
        .map(drop)
        .context(|| "cannot inflate a file of an earlier zip")
}

pub fn unreadable(path: &Path, error: &std::io::Error) -> Error {
    let message = format!("cannot read `{}`: {error}", path.display());
    Error::new(message).help(match error.kind() {
        ErrorKind::PermissionDenied => "make it readable, or add it to `exclude`",
        _ => "check the file and the disk, or add it to `exclude`",
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_that_changes_after_it_was_listed_is_refused() {
        let dir = tempfile::tempdir().unwrap();
        let path = dir.path().join("app.py");
        for after in [Some("ab"), Some("abcd"), Some("xyz"), None] {
            std::fs::write(&path, "abc").unwrap();
            let file = std::fs::File::options().write(true).open(&path).unwrap();
            file.set_modified(std::time::UNIX_EPOCH).unwrap();
            let blob = Blob::on_disk(path.clone(), Stamp::from(&file.metadata().unwrap()));
            assert_eq!(blob.read(&mut Vec::new()).unwrap(), b"abc");
            match after {
                Some(text) => std::fs::write(&path, text).unwrap(),
                None => std::fs::remove_file(&path).unwrap(),
            }
            let error = blob.read(&mut Vec::new()).unwrap_err().to_string();
            assert!(error.contains("app.py` changed while"), "{error}");
        }
    }
}
