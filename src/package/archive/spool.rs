//! Where compressed files wait to be written: in memory up to a budget, then in a temporary file.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering};

use crate::package::files::Spooled;

pub struct Spool {
    budget: u64,
    taken: AtomicU64,
    dir: PathBuf,
    file: OnceLock<io::Result<File>>,
    end: AtomicU64,
}

impl Spool {
    pub fn new(dir: PathBuf, budget: u64) -> Self {
        Self {
            budget,
            taken: AtomicU64::new(0),
            dir,
            file: OnceLock::new(),
            end: AtomicU64::new(0),
        }
    }

    pub fn hold(&self, bytes: &[u8]) -> io::Result<Spooled> {
        let length = bytes.len();
        if self.taken.fetch_add(length as u64, Ordering::Relaxed) + length as u64 <= self.budget {
            return Ok(Spooled::Memory(bytes::Bytes::copy_from_slice(bytes)));
        }
        let offset = self.end.fetch_add(length as u64, Ordering::Relaxed);
        self.file()?.write_all_at(bytes, offset)?;
        Ok(Spooled::Disk { offset, length })
    }

    /// The bytes, in `buffer` if they had to be read.
    pub fn bytes<'a>(&self, spooled: &'a Spooled, buffer: &'a mut Vec<u8>) -> io::Result<&'a [u8]> {
        match spooled {
            Spooled::Memory(bytes) => Ok(bytes),
            Spooled::Disk { offset, length } => {
                buffer.resize(*length, 0);
                self.file()?.read_exact_at(buffer, *offset)?;
                Ok(buffer)
            }
        }
    }

    fn file(&self) -> io::Result<&File> {
        let file = self.file.get_or_init(|| tempfile::tempfile_in(&self.dir));
        file.as_ref()
            .map_err(|error| io::Error::new(error.kind(), error.to_string()))
    }
}
