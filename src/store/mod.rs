//! Where artifacts, records and journals are kept: S3, or a directory with the same layout.
//!
//! Nothing is overwritten, and an object that is already there is compared, never trusted.
//! Methods take full keys. Each ends in bounded time, and may be dropped at any point: a write
//! then either happens whole or not at all.

mod keys;
mod local;
mod s3;

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bytes::Bytes;

use self::local::Directory;
use self::s3::Bucket;
use crate::aws::Access;
use crate::config::{Project, Stack, Storage};
use crate::digest::Sha256;
use crate::error::{Error, Result};
use crate::name::Name;
use crate::{text, ui};

#[derive(Clone)]
pub struct Store {
    storage: Arc<Storage>,
    backend: StoreBackend,
    access: Access,
}

#[derive(Clone)]
enum StoreBackend {
    Local(Directory),
    S3(Arc<Bucket>),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Stored {
    pub uploaded: bool,
    pub version_id: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct StoredObject {
    pub key: String,
    pub size: u64,
    /// By the store's clock.
    pub modified: jiff::Timestamp,
}

/// Bytes to store, and their hash.
#[derive(Clone)]
struct UploadContent {
    body: UploadBody,
    sha256: Sha256,
}

#[derive(Clone)]
enum UploadBody {
    File(PathBuf),
    Memory(Bytes),
}

impl UploadContent {
    fn is_small(&self) -> bool {
        matches!(&self.body, UploadBody::Memory(bytes) if bytes.len() < 64_000)
    }

    fn of(bytes: Vec<u8>) -> Self {
        Self {
            sha256: Sha256::of(&bytes),
            body: UploadBody::Memory(bytes.into()),
        }
    }
}

/// How the object at a key compares with the bytes that should be there.
enum Holding {
    Nothing,
    Same(Stored),
    Other(Sha256),
}

impl Holding {
    fn compare(found: Sha256, wanted: &Sha256, version_id: Option<String>) -> Self {
        if found != *wanted {
            return Self::Other(found);
        }
        Self::Same(Stored {
            uploaded: false,
            version_id,
        })
    }
}

impl Store {
    /// Opens a stack's store as the stack's role, which is assumed here if there is one.
    pub async fn of_stack(project: &Project, stack: &Stack) -> Result<Self> {
        let access = Access::of(stack);
        access.check().await?;
        Self::open(project, &stack.storage, access).await
    }

    /// Opens the project's own store, for a command that works on no one stack. It uses the first
    /// role that trusts this job among the stacks kept there, else the usual credentials.
    pub async fn of_project(project: &Project) -> Result<Self> {
        let kept_here = |stack: &&Stack| stack.storage == project.storage && stack.role.is_some();
        for stack in project.stacks.iter().filter(kept_here) {
            if project.storage.bucket.is_none() {
                break;
            }
            match Self::of_stack(project, stack).await {
                Ok(store) => return Ok(store),
                Err(error) => ui::note(error.within(format!("Not using `{}`'s role:", stack.name))),
            }
        }
        Self::of(project, &project.storage).await
    }

    /// Opens a store with the usual credentials. Makes no request.
    pub async fn of(project: &Project, storage: &Storage) -> Result<Self> {
        Self::open(project, storage, Access::Usual).await
    }

    /// Opens a folder of `tests/fixtures/formats`.
    #[cfg(test)]
    pub fn fixture(name: &str) -> Self {
        let all = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/formats");
        Self {
            storage: Arc::default(),
            backend: StoreBackend::Local(Directory::new(all.join(name))),
            access: Access::Usual,
        }
    }

    /// Opens S3 or the local store. The local store does not even read the AWS settings.
    async fn open(project: &Project, storage: &Storage, access: Access) -> Result<Self> {
        let backend = match &storage.bucket {
            Some(name) => StoreBackend::S3(Arc::new(Bucket::open(name, storage, &access).await?)),
            None => StoreBackend::Local(Directory::new(project.output_dir().join("store"))),
        };
        Ok(Self {
            storage: Arc::new(storage.clone()),
            backend,
            access,
        })
    }

    /// Opens any bucket for reading. It need not have this one's owner, region or KMS key.
    pub async fn with_bucket(&self, name: &str) -> Result<Self> {
        if self.bucket() == Some(name) {
            return Ok(self.clone());
        }
        if let Some(region) = self.region_for(name) {
            return self.for_region(region).await;
        }
        self.open_other(name, &Storage::default()).await
    }

    /// The regional bucket of a region, or else this store itself.
    pub async fn for_region(&self, region: &str) -> Result<Self> {
        let name = self.storage.regional_buckets.get(region);
        let Some(name) = name.filter(|name| self.bucket().is_some_and(|own| own != *name)) else {
            return Ok(self.clone());
        };
        // A KMS key belongs to one region, so the bucket's own default encrypts.
        let storage = Storage {
            region: Some(region.to_owned()),
            expected_bucket_owner: self.storage.expected_bucket_owner.clone(),
            ..Storage::default()
        };
        self.open_other(name, &storage).await
    }

    /// The region for which a bucket is one of the regional ones.
    pub fn region_for(&self, bucket: &str) -> Option<&str> {
        let mut all = self.storage.regional_buckets.iter();
        Some(all.find(|(_, name)| *name == bucket)?.0)
    }

    async fn open_other(&self, name: &str, storage: &Storage) -> Result<Self> {
        let bucket = Bucket::open(name, storage, &self.access).await?;
        Ok(Self {
            backend: StoreBackend::S3(Arc::new(bucket)),
            ..self.clone()
        })
    }

    /// Whose credentials the store uses. The same stack's calls to Lambda and ECR use them too.
    pub fn access(&self) -> &Access {
        &self.access
    }

    pub fn bucket(&self) -> Option<&str> {
        match &self.backend {
            StoreBackend::Local(_) => None,
            StoreBackend::S3(bucket) => Some(bucket.name()),
        }
    }

    /// The bucket's region, which is certain once a request has been answered.
    pub fn region(&self) -> Option<String> {
        match &self.backend {
            StoreBackend::Local(_) => None,
            StoreBackend::S3(bucket) => Some(bucket.region()),
        }
    }

    /// An `s3://` URL or a path, for messages.
    pub fn locate(&self, key: &str) -> String {
        match &self.backend {
            StoreBackend::Local(directory) => directory.locate(key),
            StoreBackend::S3(bucket) => bucket.locate(key),
        }
    }

    /// The full key of a path under the prefix.
    pub fn key(&self, path: &str) -> String {
        format!("{}{path}", self.storage.prefix)
    }

    pub fn artifact_key(&self, name: &Name, sha256: &Sha256) -> String {
        keys::artifact(&self.storage.prefix, name, sha256)
    }

    /// None for any key that [`Self::artifact_key`] could not have made.
    pub fn parse_artifact_key(&self, key: &str) -> Option<(Name, Sha256)> {
        keys::parse_artifact(&self.storage.prefix, key)
    }

    /// Streams a file to a key, unless it is there already. Other bytes there are an error.
    /// The local store links to the file, so nothing may write to it afterwards.
    pub async fn put_file(&self, key: &str, path: &Path, sha256: &Sha256) -> Result<Stored> {
        let body = UploadBody::File(path.to_owned());
        let sha256 = *sha256;
        self.put(key, UploadContent { body, sha256 }).await
    }

    pub async fn put_bytes(&self, key: &str, bytes: Vec<u8>) -> Result<Stored> {
        self.put(key, UploadContent::of(bytes)).await
    }

    async fn put(&self, key: &str, content: UploadContent) -> Result<Stored> {
        keys::check(key)?;
        let holding = match &self.backend {
            StoreBackend::Local(directory) => directory.create(key, &content).await?,
            // Asking first would take as long as sending so little.
            StoreBackend::S3(bucket) if content.is_small() => bucket.create(key, &content).await?,
            StoreBackend::S3(bucket) => bucket.put(key, &content).await?,
        };
        self.accept(key, holding, &content.sha256)?
            .ok_or_else(|| self.vanishing(key))
    }

    /// Creates a key that others may be racing for. True if it now holds these bytes.
    pub async fn claim(&self, key: &str, bytes: Vec<u8>) -> Result<bool> {
        keys::check(key)?;
        let content = UploadContent::of(bytes);
        let holding = match &self.backend {
            StoreBackend::Local(directory) => directory.create(key, &content).await?,
            StoreBackend::S3(bucket) => bucket.create(key, &content).await?,
        };
        match holding {
            Holding::Same(_) => Ok(true),
            Holding::Other(_) => Ok(false),
            Holding::Nothing => Err(self.vanishing(key)),
        }
    }

    /// None if the key is absent. Other bytes there are an error.
    pub async fn verify(&self, key: &str, sha256: &Sha256) -> Result<Option<Stored>> {
        let holding = match &self.backend {
            StoreBackend::Local(directory) => directory.compare(key, sha256).await?,
            StoreBackend::S3(bucket) => bucket.compare(key, sha256).await?,
        };
        self.accept(key, holding, sha256)
    }

    /// None if the key is absent. An object of more than `limit` bytes is an error.
    pub async fn get(&self, key: &str, limit: u64) -> Result<Option<Vec<u8>>> {
        let bytes = match &self.backend {
            StoreBackend::Local(directory) => {
                directory.read(key, 0..limit.saturating_add(1)).await?
            }
            StoreBackend::S3(bucket) => bucket.get(key, limit.saturating_add(1)).await?,
        };
        if bytes.as_ref().is_some_and(|all| all.len() as u64 > limit) {
            return Err(Error::new(format!("cannot read {}", self.locate(key)))
                .detail(format!("It is larger than {}.", text::size(limit)))
                .help("lambdaseal writes nothing so large there; find out what did"));
        }
        Ok(bytes)
    }

    /// Part of an object that must exist, at one version or the current one.
    pub async fn get_range(
        &self,
        key: &str,
        version_id: Option<&str>,
        range: Range<u64>,
    ) -> Result<Vec<u8>> {
        let bytes = match &self.backend {
            StoreBackend::Local(directory) => directory.read(key, range).await?,
            StoreBackend::S3(bucket) => bucket.get_range(key, version_id, range).await?,
        };
        bytes.ok_or_else(|| self.missing(key))
    }

    pub async fn head(&self, key: &str) -> Result<Option<StoredObject>> {
        self.head_version(key, None).await
    }

    pub async fn head_version(&self, key: &str, id: Option<&str>) -> Result<Option<StoredObject>> {
        match &self.backend {
            StoreBackend::Local(directory) => directory.head(key).await,
            StoreBackend::S3(bucket) => bucket.head(key, id).await,
        }
    }

    /// Writes the file only if the object exists and has this hash.
    pub async fn download(&self, key: &str, path: &Path, sha256: &Sha256) -> Result<()> {
        let partial = local::partial_file(path)?;
        let found = match &self.backend {
            StoreBackend::Local(directory) => directory.download(key, partial.path()).await?,
            StoreBackend::S3(bucket) => bucket.download(key, partial.path()).await?,
        };
        let found = found.ok_or_else(|| self.missing(key))?;
        self.accept(key, Holding::compare(found, sha256, None), sha256)?;
        Ok(fs_err::rename(partial.path(), path)?)
    }

    /// Every object whose key begins with `prefix`, sorted by key.
    pub async fn list(&self, prefix: &str) -> Result<Vec<StoredObject>> {
        let mut objects = match &self.backend {
            StoreBackend::Local(directory) => directory.list(prefix).await?,
            StoreBackend::S3(bucket) => bucket.list(prefix).await?,
        };
        objects.sort_by(|a, b| a.key.cmp(&b.key));
        Ok(objects)
    }

    /// The hashes of a function's or layer's stored zips that begin with some hex digits, in order.
    pub async fn hashes_starting_with(&self, name: &Name, digits: &str) -> Result<Vec<Sha256>> {
        let listed = self.list(&self.key(&format!("{name}/{digits}"))).await?;
        let zips = listed
            .iter()
            .filter_map(|object| self.parse_artifact_key(&object.key));
        Ok(zips.map(|(_, sha256)| sha256).collect())
    }

    /// True if a versioned bucket keeps the bytes behind a delete marker. Absent keys are no error.
    pub async fn delete(&self, key: &str) -> Result<bool> {
        match &self.backend {
            StoreBackend::Local(directory) => directory.delete(key).await.map(|()| false),
            StoreBackend::S3(bucket) => bucket.delete(key).await,
        }
    }

    fn accept(&self, key: &str, holding: Holding, wanted: &Sha256) -> Result<Option<Stored>> {
        match holding {
            Holding::Nothing => Ok(None),
            Holding::Same(stored) => Ok(Some(stored)),
            Holding::Other(found) => Err(Error::refused(format!(
                "{} holds other bytes than it should",
                self.locate(key)
            ))
            .detail(format!("Its SHA-256 is {found}, not {wanted}."))
            .detail("It was left as it is, and must not be deployed.")
            .help("find out what wrote it, delete it, and run this again")),
        }
    }

    fn missing(&self, key: &str) -> Error {
        Error::new(format!("{} does not exist", self.locate(key)))
    }

    fn vanishing(&self, key: &str) -> Error {
        Error::new(format!("cannot store {}", self.locate(key)))
            .detail("Each write was told that the key exists, and each read that it does not.")
            .help("find out what is deleting it, and run this again")
    }
}
