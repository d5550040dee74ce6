//! A file or a stored object as something to read at any offset, fetching only what is read.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::io;
use std::os::unix::fs::FileExt as _;
use std::path::Path;
use std::time::Instant;

use rawzip::ReaderAt;
use tokio::runtime::Handle;

use crate::error::{Context as _, Error, Result};
use crate::store::Store;

const BLOCK: u64 = 512 * 1024;
const BLOCKS_KEPT: usize = 16;
/// About twice the largest zip that Lambda takes.
const MOST_FETCHES: usize = 1000;

/// Reading blocks the thread, so it belongs in `spawn_blocking`.
pub struct ZipSource {
    pub location: String,
    pub size: u64,
    origin: ZipBytesOrigin,
    deadline: Option<Instant>,
}

enum ZipBytesOrigin {
    File(std::fs::File),
    Stored(Remote),
    Memory(Vec<u8>),
}

struct Remote {
    store: Store,
    key: String,
    version_id: Option<String>,
    runtime: Handle,
    /// By number, the newest last. Blocks count from the end, where a zip's directory is.
    blocks: RefCell<VecDeque<(u64, Vec<u8>)>>,
    fetches: Cell<usize>,
}

impl ZipSource {
    pub fn file(path: &Path) -> Result<Self> {
        let metadata = fs_err::metadata(path)?;
        if !metadata.is_file() {
            return Err(Error::usage(format!("{} is not a file", path.display()))
                .help("make a zip of a directory with `lambdaseal package`"));
        }
        Ok(Self {
            location: path.display().to_string(),
            size: metadata.len(),
            origin: ZipBytesOrigin::File(fs_err::File::open(path)?.into()),
            deadline: None,
        })
    }

    /// A zip that was read out of another, such as a jar.
    pub fn nested(path: &str, bytes: Vec<u8>) -> Self {
        Self {
            location: path.to_owned(),
            size: bytes.len() as u64,
            origin: ZipBytesOrigin::Memory(bytes),
            deadline: None,
        }
    }

    pub async fn stored(store: Store, key: &str, version_id: Option<&str>) -> Result<Self> {
        let location = store.locate(key);
        let object = store.head_version(key, version_id).await?;
        let object = object.ok_or_else(|| {
            Error::new(format!("{location} does not exist")).help("check the bucket and the key")
        })?;
        Ok(Self {
            location,
            size: object.size,
            origin: ZipBytesOrigin::Stored(Remote {
                store,
                key: key.to_owned(),
                version_id: version_id.map(str::to_owned),
                runtime: Handle::current(),
                blocks: RefCell::default(),
                fetches: Cell::new(0),
            }),
            deadline: None,
        })
    }

    pub fn until(mut self, deadline: Instant) -> Self {
        self.deadline = Some(deadline);
        self
    }

    fn read_remote(&self, remote: &Remote, buffer: &mut [u8], offset: u64) -> Result<usize> {
        let number = (self.size - 1 - offset) / BLOCK;
        let end = self.size - number * BLOCK;
        let start = end.saturating_sub(BLOCK);
        let mut blocks = remote.blocks.borrow_mut();
        let bytes = match blocks.iter().position(|(kept, _)| *kept == number) {
            Some(at) => blocks.remove(at).unwrap_or_default().1,
            None if self.deadline.is_some_and(|at| at < Instant::now()) => {
                return Err(out_of_time());
            }
            None if remote.fetches.replace(remote.fetches.get() + 1) >= MOST_FETCHES => {
                return Err(Error::new(format!("it takes over {MOST_FETCHES} requests")));
            }
            None => {
                let version = remote.version_id.as_deref();
                let fetch = remote.store.get_range(&remote.key, version, start..end);
                remote.runtime.block_on(fetch)?
            }
        };
        let rest = bytes.get((offset - start) as usize..).unwrap_or_default();
        let length = rest.len().min(buffer.len());
        buffer[..length].copy_from_slice(&rest[..length]);
        if blocks.len() == BLOCKS_KEPT {
            blocks.pop_front();
        }
        blocks.push_back((number, bytes));
        Ok(length)
    }
}

impl ReaderAt for ZipSource {
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        match &self.origin {
            _ if offset >= self.size => Ok(0),
            ZipBytesOrigin::File(file) => file.read_at(buffer, offset),
            ZipBytesOrigin::Memory(bytes) => io::Read::read(&mut &bytes[offset as usize..], buffer),
            ZipBytesOrigin::Stored(remote) => self
                .read_remote(remote, buffer, offset)
                .map_err(|error| io::Error::other(FetchFailed(error))),
        }
    }
}

/// Runs work that reads a [`ZipSource`] on a thread that may block.
pub async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    let done = tokio::task::spawn_blocking(work).await;
    done.context(|| "cannot read the zip")?
}

/// Carries the store's error, with its advice, through the zip reader.
#[derive(Debug)]
pub struct FetchFailed(pub Error);

impl std::fmt::Display for FetchFailed {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.0.fmt(f)
    }
}

impl std::error::Error for FetchFailed {}

pub fn out_of_time() -> Error {
    Error::new("the time for comparing zips ran out")
}
