//! The store as a directory: one file a key.

use std::io::{self, ErrorKind, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::path::{Component, Path, PathBuf};

use fs_err::File;
use tempfile::NamedTempFile;

use super::{Holding, Stored, StoredObject, UploadBody, UploadContent};
use crate::digest::{Hasher, Sha256};
use crate::error::{Context as _, Error, Result};

const PARTIAL: &str = ".partial-";
const COPY_BUFFER: usize = 256 * 1024;

#[derive(Clone)]
pub struct Directory {
    root: PathBuf,
}

impl Directory {
    pub fn new(root: PathBuf) -> Self {
        Self { root }
    }

    pub fn locate(&self, key: &str) -> String {
        self.root.join(key).display().to_string()
    }

    /// Does blocking work on a key's path. Keys also come from plans, so none may lead outside.
    async fn at<T: Send + 'static>(
        &self,
        key: &str,
        work: impl FnOnce(&Path) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let mut parts = Path::new(key).components();
        if !parts.all(|part| matches!(part, Component::Normal(_))) {
            return Err(
                Error::usage(format!("`{key}` leads out of the local store"))
                    .help("use a key or prefix without `..` or a leading `/`"),
            );
        }
        let path = self.root.join(key);
        let done = tokio::task::spawn_blocking(move || work(&path)).await;
        done.context(|| format!("cannot use {}", self.locate(key)))?
    }

    pub async fn create(&self, key: &str, content: &UploadContent) -> Result<Holding> {
        let content = content.clone();
        self.at(key, move |path| create(path, &content)).await
    }

    pub async fn compare(&self, key: &str, sha256: &Sha256) -> Result<Holding> {
        let sha256 = *sha256;
        self.at(key, move |path| compare(path, &sha256)).await
    }

    pub async fn read(&self, key: &str, range: Range<u64>) -> Result<Option<Vec<u8>>> {
        self.at(key, move |path| {
            let Some(mut file) = if_present(File::open(path))? else {
                return Ok(None);
            };
            let mut bytes = Vec::new();
            file.seek(SeekFrom::Start(range.start))?;
            file.take(range.end - range.start).read_to_end(&mut bytes)?;
            Ok(Some(bytes))
        })
        .await
    }

    pub async fn download(&self, key: &str, to: &Path) -> Result<Option<Sha256>> {
        let to = File::create(to)?;
        self.at(key, move |path| {
            let file = if_present(File::open(path))?;
            Ok(file.map(|file| copy(file, to)).transpose()?)
        })
        .await
    }

    pub async fn head(&self, key: &str) -> Result<Option<StoredObject>> {
        let owned = key.to_owned();
        self.at(key, move |path| describe(path, owned)).await
    }

    pub async fn list(&self, prefix: &str) -> Result<Vec<StoredObject>> {
        let folder = prefix.rsplit_once('/').map_or("", |(folder, _)| folder);
        let (root, prefix) = (self.root.clone(), prefix.to_owned());
        self.at(folder, move |folder| {
            let mut objects = Vec::new();
            if !folder.try_exists()? {
                return Ok(objects);
            }
            for entry in walkdir::WalkDir::new(folder) {
                let entry = entry.context(|| "cannot list the local store")?;
                let key = entry.path().strip_prefix(&root).ok().and_then(Path::to_str);
                let partial = entry.file_name().to_string_lossy().starts_with(PARTIAL);
                if let Some(key) = key.filter(|key| key.starts_with(&prefix) && !partial) {
                    objects.extend(describe(entry.path(), key.to_owned())?);
                }
            }
            Ok(objects)
        })
        .await
    }

    pub async fn delete(&self, key: &str) -> Result<()> {
        let remove = |path: &Path| if_present(fs_err::remove_file(path)).map(drop);
        self.at(key, remove).await
    }
}

/// A file beside `path` that can be renamed to it, and is removed otherwise.
pub fn partial_file(path: &Path) -> io::Result<NamedTempFile> {
    let folder = path.parent().unwrap_or(Path::new("."));
    fs_err::create_dir_all(folder)?;
    NamedTempFile::with_prefix_in(PARTIAL, folder)
}

fn create(path: &Path, content: &UploadContent) -> Result<Holding> {
    let holding = compare(path, &content.sha256)?;
    if !matches!(holding, Holding::Nothing) {
        return Ok(holding);
    }
    fs_err::create_dir_all(path.parent().unwrap_or(path))?;
    let created = match &content.body {
        UploadBody::Memory(bytes) => write_new(path, &bytes[..]),
        // A link costs nothing, but cannot cross file systems.
        UploadBody::File(source) => fs_err::hard_link(source, path).or_else(|error| {
            tracing::debug!("copying in place of a link: {error}");
            write_new(path, File::open(source)?)
        }),
    };
    match created {
        Ok(()) => Ok(Holding::Same(Stored {
            uploaded: true,
            version_id: None,
        })),
        Err(error) if error.kind() == ErrorKind::AlreadyExists => compare(path, &content.sha256),
        Err(error) => Err(error).context(|| format!("cannot write {}", path.display())),
    }
}

fn write_new(path: &Path, mut content: impl Read) -> io::Result<()> {
    let mut partial = partial_file(path)?;
    io::copy(&mut content, &mut partial)?;
    partial.persist_noclobber(path)?;
    Ok(())
}

fn compare(path: &Path, wanted: &Sha256) -> Result<Holding> {
    Ok(match if_present(File::open(path))? {
        Some(file) => Holding::compare(copy(file, io::sink())?, wanted, None),
        None => Holding::Nothing,
    })
}

/// Returns the hash of what it copied.
fn copy(mut from: impl Read, mut to: impl Write) -> io::Result<Sha256> {
    let mut hasher = Hasher::default();
    let mut buffer = vec![0; COPY_BUFFER];
    loop {
        let length = from.read(&mut buffer)?;
        if length == 0 {
            return Ok(hasher.finish());
        }
        hasher.update(&buffer[..length]);
        to.write_all(&buffer[..length])?;
    }
}

fn describe(path: &Path, key: String) -> Result<Option<StoredObject>> {
    let Some(file) = if_present(fs_err::metadata(path))?.filter(|found| found.is_file()) else {
        return Ok(None);
    };
    Ok(Some(StoredObject {
        key,
        size: file.len(),
        modified: jiff::Timestamp::try_from(file.modified()?)
            .context(|| format!("cannot read the date of {}", path.display()))?,
    }))
}

fn if_present<T>(result: io::Result<T>) -> Result<Option<T>> {
    match result {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        other => Ok(Some(other?)),
    }
}
