//! Reads a zip that was written here back into entries, without inflating them.

use std::sync::Arc;

use bytes::Bytes;

use crate::error::{Context as _, Result};
use crate::package::contents::ZipEntry;
use crate::package::files::Blob;

/// The zip's entries in their order. Each keeps its compressed bytes, so writing it again costs a copy.
pub fn entries(zip: &Bytes) -> Result<Vec<ZipEntry>> {
    let read = || -> Result<_, rawzip::Error> {
        let archive = rawzip::ZipArchive::from_slice(&zip[..])?;
        let (mut entries, mut records) = (Vec::new(), archive.entries());
        while let Some(record) = records.next_entry()? {
            let data = zip.slice_ref(archive.get_entry(record.wayfinder())?.data());
            let is_executable = record.mode().permissions() & 0o100 != 0;
            let size = record.uncompressed_size_hint();
            let blob = Blob::packed(data, record.crc32(), size, is_executable);
            let path = String::from_utf8_lossy(record.file_path().as_ref()).into_owned();
            entries.push(ZipEntry::new(path, Arc::new(blob)));
        }
        Ok(entries)
    };
    read().context(|| "cannot read the zip")
}
