//! Any tool's zip, read within limits: its directory, and single files on request.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::io::Read as _;

use rawzip::{CompressionMethod, ErrorKind, ZipArchive, ZipArchiveEntryWayfinder, ZipLocator};

use super::source::{FetchFailed, ZipSource};
use crate::error::{Error, Result};
use crate::package::UNZIPPED_LIMIT;
use crate::text;

const MAX_DIRECTORY: u64 = 50_000_000;
pub const MAX_FILE: u64 = 5_000_000;
/// Entries can share their data, so a small zip can unpack without end.
const MAX_UNPACKED: u64 = 200_000_000;

pub struct Archive {
    zip: ZipArchive<ZipSource>,
    /// Folders are left out. Of two entries with one path, the later is kept.
    pub files: BTreeMap<String, ArchivedFile>,
    unpacked: Cell<u64>,
}

/// A file as the zip's directory describes it.
pub struct ArchivedFile {
    pub size: u64,
    pub crc32: u32,
    pub executable: bool,
    /// None if it is encrypted.
    method: Option<CompressionMethod>,
    place: ZipArchiveEntryWayfinder,
}

impl Archive {
    pub fn open(source: ZipSource) -> Result<Self> {
        let (location, size) = (source.location.clone(), source.size);
        let unreadable = |error| explain(&location, error);
        let mut buffer = vec![0; rawzip::MAX_CENTRAL_DIRECTORY_RECORD_SIZE];
        let zip = ZipLocator::new().locate_in_reader(source, &mut buffer, size);
        let zip = zip.map_err(|(_, error)| unreadable(error))?;
        if zip.eocd_offset().saturating_sub(zip.directory_offset()) > MAX_DIRECTORY {
            let limit = text::size(MAX_DIRECTORY);
            return Err(Error::new(format!("{location} has too many files"))
                .detail(format!("Their list alone is over {limit}.")));
        }
        let mut files = BTreeMap::new();
        let mut records = zip.entries(&mut buffer);
        while let Some(record) = records.next_entry().map_err(unreadable)? {
            let path = tidy(record.file_path().as_ref());
            if !path.is_empty() && !path.ends_with('/') {
                let entry = ArchivedFile {
                    size: record.uncompressed_size_hint(),
                    crc32: record.crc32(),
                    executable: record.mode().permissions() & 0o111 != 0,
                    method: (!record.flags().is_encrypted()).then(|| record.compression_method()),
                    place: record.wayfinder(),
                };
                files.insert(path, entry);
            }
        }
        let unpacked = Cell::new(0);
        Ok(Self {
            zip,
            files,
            unpacked,
        })
    }

    pub fn source(&self) -> &ZipSource {
        self.zip.get_ref()
    }

    /// None if the file is absent, past a limit, damaged, encrypted or not deflated.
    /// Only a failure to fetch it is an error.
    pub fn read(&self, path: &str) -> Result<Option<Vec<u8>>> {
        self.read_within(path, MAX_FILE, MAX_UNPACKED)
    }

    /// Like [`Self::read`], for a jar or a program, which may be as large as Lambda allows.
    pub fn read_large(&self, path: &str) -> Result<Option<Vec<u8>>> {
        self.read_within(path, UNZIPPED_LIMIT, UNZIPPED_LIMIT)
    }

    fn read_within(&self, path: &str, most: u64, most_in_all: u64) -> Result<Option<Vec<u8>>> {
        let Some(entry) = self.files.get(path) else {
            return Ok(None);
        };
        let cost = entry.size.max(entry.place.compressed_size_hint());
        if cost > most || self.unpacked.get() + cost > most_in_all {
            return Ok(None);
        }
        self.unpacked.set(self.unpacked.get() + cost);
        let packed = match self.packed_bytes(entry) {
            Ok(packed) => packed,
            Err(error) => {
                tracing::debug!(
                    "cannot read `{path}` in {}: {error}",
                    self.source().location
                );
                return fetch_error(&error).map_or(Ok(None), Err);
            }
        };
        let bytes = match entry.method {
            Some(CompressionMethod::STORE) => Some(packed),
            Some(CompressionMethod::DEFLATE) => {
                let mut bytes = vec![0; entry.size as usize];
                let done = libdeflater::Decompressor::new().deflate_decompress(&packed, &mut bytes);
                done.is_ok().then_some(bytes)
            }
            _ => None,
        };
        let bytes = bytes.filter(|bytes| libdeflater::crc32(bytes) == entry.crc32);
        if bytes.is_none() {
            tracing::debug!("`{path}` is damaged, encrypted or not deflated");
        }
        Ok(bytes)
    }

    fn packed_bytes(&self, entry: &ArchivedFile) -> Result<Vec<u8>, rawzip::Error> {
        let mut packed = Vec::new();
        let stored = self.zip.get_entry(entry.place)?;
        stored.reader().read_to_end(&mut packed)?;
        Ok(packed)
    }
}

/// Windows tools write backslashes, some others a leading `./`, and old ones no UTF-8.
fn tidy(raw: &[u8]) -> String {
    let mut path = String::with_capacity(raw.len());
    for chunk in raw.utf8_chunks() {
        path.push_str(&chunk.valid().replace('\\', "/"));
        path.extend(chunk.invalid().escape_ascii().map(char::from));
    }
    path.trim_start_matches("./").to_owned()
}

fn fetch_error(error: &rawzip::Error) -> Option<Error> {
    let ErrorKind::IO(io) = error.kind() else {
        return None;
    };
    Some(io.get_ref()?.downcast_ref::<FetchFailed>()?.0.clone())
}

fn explain(location: &str, error: rawzip::Error) -> Error {
    fetch_error(&error).unwrap_or_else(|| {
        Error::new(format!("{location} is not a zip, or is damaged"))
            .detail(error.to_string())
            .help("check it with `unzip -t`")
    })
}
