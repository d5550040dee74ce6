//! Reading the few files of a package whose contents matter to a check.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::io::{BufReader, Read};
use std::path::{Path, PathBuf};

use zip::ZipArchive;

use super::binary::Binary;
use super::{BlobOrigin, CheckedFile, UNZIPPED_LIMIT};
use crate::error::{Context as _, Result};
use crate::log::OrLog as _;
use crate::package::files::inflate;
use crate::text;

/// Keys are short, and a lock file names its registry near the top.
const TEXT_LIMIT: u64 = 1_000_000;

#[derive(Default)]
pub struct CheckedFileReader {
    zips: HashMap<PathBuf, ZipArchive<BufReader<fs_err::File>>>,
}

impl CheckedFileReader {
    pub fn binary(&mut self, file: &CheckedFile) -> Result<Option<Binary>> {
        Ok(match file.origin {
            // Reads only the headers of what may be a hundred megabytes.
            BlobOrigin::Disk(path) => {
                Binary::parse(&object::ReadCache::new(fs_err::File::open(path)?))
            }
            _ => Binary::parse(&self.start(file, UNZIPPED_LIMIT)?[..]),
        })
    }

    pub fn text(&mut self, file: &CheckedFile) -> Result<String> {
        Ok(text::decode(self.start(file, TEXT_LIMIT)?))
    }

    /// False only if this is an archive on disk that is known not to have the member.
    pub fn may_hold(&mut self, archive: &CheckedFile, member: &str) -> bool {
        let BlobOrigin::Disk(path) = archive.origin else {
            return true;
        };
        let zip = self.zip(path).or_log("look for the handler in an archive");
        let holds = zip.is_none_or(|zip| zip.index_for_name(member).is_some());
        // A class path has too many jars to keep them all open.
        self.zips.remove(path);
        holds
    }

    /// At most the first `limit` bytes.
    pub fn start(&mut self, file: &CheckedFile, limit: u64) -> Result<Vec<u8>> {
        let unreadable = || format!("cannot read `{}`", file.path);
        let source: Box<dyn Read> = match file.origin {
            BlobOrigin::Disk(path) => Box::new(fs_err::File::open(path)?),
            BlobOrigin::Zip(path) => {
                Box::new(self.zip(path)?.by_name(file.path).context(unreadable)?)
            }
            BlobOrigin::Bytes(bytes) => Box::new(bytes),
            BlobOrigin::Deflated(bytes) => {
                let mut content = vec![0; file.size as usize];
                inflate(bytes, &mut content)?;
                content.truncate(limit as usize);
                return Ok(content);
            }
        };
        let mut bytes = Vec::new();
        source
            .take(limit)
            .read_to_end(&mut bytes)
            .context(unreadable)?;
        Ok(bytes)
    }

    fn zip(&mut self, path: &Path) -> Result<&mut ZipArchive<BufReader<fs_err::File>>> {
        Ok(match self.zips.entry(path.to_owned()) {
            Entry::Occupied(open) => open.into_mut(),
            Entry::Vacant(place) => {
                let zip = ZipArchive::new(BufReader::new(fs_err::File::open(path)?));
                place.insert(zip.context(|| format!("cannot read `{}`", path.display()))?)
            }
        })
    }
}
