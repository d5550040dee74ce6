//! Entries in, one reproducible zip out. Files are compressed on every core and written in order.

mod deflate;
mod format;
mod read;
mod spool;
#[cfg(test)]
mod tests;

use std::io::{self, BufWriter, Write};
use std::path::PathBuf;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};

use indicatif::ProgressBar;

use super::contents::ZipEntry;
use super::files::{Blob, Compressed};
use super::parallel;
use crate::digest::{Hasher, Sha256};
use crate::error::{Error, Result};
use deflate::Deflater;
pub use read::entries;
use spool::Spool;

const MEMORY_BUDGET: u64 = 96 << 20;

/// Less than this is compressed sooner than threads are started. A file this large is begun
/// first, so that no core is left with it at the end.
const LARGE: u64 = 256 << 10;

/// Writes the zips of one run. A file that is in several is compressed once.
pub struct Archiver {
    threads: usize,
    spool: Spool,
    /// Held by the zip that has all cores, which bounds the files in memory at once.
    turn: Mutex<()>,
}

impl Archiver {
    /// `scratch` takes what does not fit in memory.
    pub fn new(scratch: PathBuf) -> Self {
        Self {
            threads: parallel::cores(),
            spool: Spool::new(scratch, MEMORY_BUDGET),
            turn: Mutex::new(()),
        }
    }

    /// Writes the entries in the order given, and returns the hash of what was written.
    pub fn write(
        &self,
        entries: &[ZipEntry],
        sink: impl Write,
        bar: &ProgressBar,
    ) -> Result<Sha256> {
        let mut queue = Queue::new(entries);
        let mut turn = None;
        if queue.is_large() {
            turn = Some(parallel::lock(&self.turn));
            // The zip before this one may have compressed the same files.
            queue = Queue::new(entries);
        }
        let turn = turn.filter(|_| queue.is_large());
        let helpers = if turn.is_some() { self.threads - 1 } else { 0 };
        std::thread::scope(|scope| {
            for _ in 0..helpers {
                scope.spawn(|| {
                    let mut packer = Packer::new(&self.spool);
                    while let Some(blob) = queue.next() {
                        packer.pack(blob);
                    }
                });
            }
            let result = self.write_in_order(entries, &queue, sink, bar);
            queue.abandon();
            result
        })
    }

    /// While the next entry is not ready, this thread compresses too.
    fn write_in_order(
        &self,
        entries: &[ZipEntry],
        queue: &Queue,
        sink: impl Write,
        bar: &ProgressBar,
    ) -> Result<Sha256> {
        let mut packer = Packer::new(&self.spool);
        let mut buffer = Vec::new();
        let mut zip =
            format::ZipFormatWriter::new(BufWriter::with_capacity(256 << 10, Hashing::new(sink)));
        let is_drawn = !bar.is_hidden();
        for entry in entries {
            while entry.blob.compressed.get().is_none() {
                packer.pack(queue.next().unwrap_or(&entry.blob));
            }
            let packed = entry
                .blob
                .compressed
                .wait()
                .as_ref()
                .map_err(Error::clone)?;
            let header = format::ZipEntryHeader {
                path: &entry.path,
                executable: entry.is_executable(),
                crc: packed.crc,
                size: entry.blob.stamp.size,
            };
            let data = self.spool.bytes(&packed.data, &mut buffer);
            data.and_then(|data| zip.add(&header, data))
                .map_err(cannot_write)?;
            if is_drawn {
                bar.inc(header.size);
            }
        }
        let sink = zip.finish().and_then(|sink| Ok(sink.into_inner()?));
        Ok(sink.map_err(cannot_write)?.finish())
    }
}

pub fn cannot_write(error: io::Error) -> Error {
    Error::new(format!("cannot write the zip: {error}"))
        .help("check that `.lambdaseal/` can be written to and that its disk has room")
}

/// The files that are not compressed yet.
struct Queue<'a> {
    blobs: Vec<&'a Blob>,
    next: AtomicUsize,
}

impl<'a> Queue<'a> {
    fn new(entries: &'a [ZipEntry]) -> Self {
        let blobs = entries.iter().map(|entry| &*entry.blob);
        let mut blobs: Vec<_> = blobs
            .filter(|blob| blob.compressed.get().is_none())
            .collect();
        blobs.sort_by_key(|blob| std::cmp::Reverse(blob.stamp.size / LARGE));
        let next = AtomicUsize::new(0);
        Self { blobs, next }
    }

    fn is_large(&self) -> bool {
        self.blobs.iter().map(|blob| blob.stamp.size).sum::<u64>() >= LARGE
    }

    fn next(&self) -> Option<&'a Blob> {
        let index = self.next.fetch_add(1, Ordering::Relaxed);
        self.blobs.get(index).copied()
    }

    fn abandon(&self) {
        self.next.store(self.blobs.len(), Ordering::Relaxed);
    }
}

/// One thread's compressor and buffers.
struct Packer<'a> {
    spool: &'a Spool,
    deflater: Deflater,
    input: Vec<u8>,
}

impl<'a> Packer<'a> {
    fn new(spool: &'a Spool) -> Self {
        Self {
            spool,
            deflater: Deflater::new(),
            input: Vec::new(),
        }
    }

    /// Compresses the file, or waits for the thread that is doing so.
    fn pack(&mut self, blob: &Blob) {
        blob.compressed.get_or_init(|| {
            let content = blob.read(&mut self.input)?;
            let data = self.spool.hold(self.deflater.shortest(content));
            Ok(Compressed {
                crc: libdeflater::crc32(content),
                data: data.map_err(cannot_write)?,
            })
        });
    }
}

/// Hashes what passes through it.
pub struct Hashing<W>(W, Hasher);

impl<W> Hashing<W> {
    pub fn new(sink: W) -> Self {
        Self(sink, Hasher::default())
    }

    pub fn finish(self) -> Sha256 {
        self.1.finish()
    }
}

impl<W: Write> Write for Hashing<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let written = self.0.write(bytes)?;
        self.1.update(&bytes[..written]);
        Ok(written)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}
