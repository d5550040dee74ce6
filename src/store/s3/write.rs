//! Conditional, checksummed writes, and the comparison that stands in for one.

use aws_sdk_s3::config::Builder;
use aws_sdk_s3::operation::head_object::HeadObjectOutput;
use aws_sdk_s3::primitives::ByteStream;
use aws_sdk_s3::types::{
    ChecksumAlgorithm, ChecksumMode, ChecksumType, ServerSideEncryption, StorageClass,
};

use super::Bucket;
use super::explain::S3Call;
use crate::aws::AwsFailure;
use crate::digest::{Hasher, Sha256};
use crate::error::{Result, causes};
use crate::store::{Holding, Stored, UploadBody, UploadContent};
use crate::ui;

/// How often a write is tried. A key can be deleted between the write that finds it taken and the
/// read that compares it.
const ROUNDS: usize = 3;
const READ_BUFFER: usize = 256 * 1024;

impl Bucket {
    /// Stores the content unless the key is taken. Costs one request if the content is there already.
    pub async fn put(&self, key: &str, content: &UploadContent) -> Result<Holding> {
        let holding = match self.head_with_checksum(key).await {
            Ok(head) => self.compare_checksum(key, &head, &content.sha256).await?,
            // Without s3:ListBucket a missing key is a 403. The write's reply will say more.
            Err(failure) if matches!(failure.status, Some(400..500)) => {
                tracing::debug!("uploading {key}, which was not found ({})", failure.cause);
                Holding::Nothing
            }
            Err(failure) => return Err(self.explain(S3Call::Write, key, &failure)),
        };
        match holding {
            Holding::Nothing => self.create(key, content).await,
            taken => Ok(taken),
        }
    }

    pub async fn create(&self, key: &str, content: &UploadContent) -> Result<Holding> {
        for _ in 0..ROUNDS {
            match self.upload(key, content).await? {
                Ok(stored) => return Ok(Holding::Same(stored)),
                // Taken by another run, or by an attempt of ours whose reply was lost.
                Err(failure) if failure.status == Some(412) => {
                    tracing::debug!("{key} is taken, so its bytes are compared");
                }
                Err(failure) => return Err(self.explain(S3Call::Write, key, &failure)),
            }
            let holding = self.compare(key, &content.sha256).await.map_err(|error| {
                error.detail("The key exists, and is not used until its bytes have been checked.")
            })?;
            if !matches!(holding, Holding::Nothing) {
                return Ok(holding);
            }
        }
        Ok(Holding::Nothing)
    }

    pub async fn compare(&self, key: &str, wanted: &Sha256) -> Result<Holding> {
        match self.head_with_checksum(key).await {
            Ok(head) => self.compare_checksum(key, &head, wanted).await,
            Err(failure) if failure.status == Some(404) => Ok(Holding::Nothing),
            // A reply to HEAD has no body. One to GET says what is wrong.
            Err(failure) if matches!(failure.status, Some(400..500)) => {
                self.compare_by_download(key, wanted).await
            }
            Err(failure) => Err(self.explain(S3Call::Read, key, &failure)),
        }
    }

    pub async fn delete(&self, key: &str) -> Result<bool> {
        let reply = self.send(|s3| {
            let request = s3.delete_object().bucket(&self.name).key(key);
            request.set_expected_bucket_owner(self.owner.clone()).send()
        });
        match reply.await {
            Ok(reply) => Ok(reply.delete_marker == Some(true)),
            Err(failure) => Err(self.explain(S3Call::Delete, key, &failure)),
        }
    }

    async fn head_with_checksum(&self, key: &str) -> Result<HeadObjectOutput, AwsFailure> {
        self.send(|s3| {
            let request = s3.head_object().bucket(&self.name).key(key);
            let request = request.checksum_mode(ChecksumMode::Enabled);
            request.set_expected_bucket_owner(self.owner.clone()).send()
        })
        .await
    }

    async fn compare_checksum(
        &self,
        key: &str,
        head: &HeadObjectOutput,
        wanted: &Sha256,
    ) -> Result<Holding> {
        if is_archived(head) {
            return Err(self.archived(key));
        }
        if let Some(rule) = head.expiration()
            && key.ends_with(".zip")
        {
            ui::warn(format_args!(
                "a lifecycle rule will delete {} even if it is deployed ({rule}); \
                 remove the rule and use `lambdaseal prune`",
                self.locate(key)
            ));
        }
        // The checksum of a multipart upload is a hash of its parts' hashes.
        let whole = head.checksum_type() != Some(&ChecksumType::Composite);
        let stored = if whole { head.checksum_sha256() } else { None };
        match stored.and_then(Sha256::from_base64) {
            Some(found) => Ok(Holding::compare(found, wanted, version(head.version_id()))),
            None => self.compare_by_download(key, wanted).await,
        }
    }

    async fn compare_by_download(&self, key: &str, wanted: &Sha256) -> Result<Holding> {
        tracing::debug!("S3 gave no SHA-256 for {key}, so it is downloaded and hashed");
        let fetched = self.fetch(key, None, None, u64::MAX, || Ok(Hasher::default()));
        Ok(fetched.await?.map_or(Holding::Nothing, |(hasher, id)| {
            Holding::compare(hasher.finish(), wanted, version(id.as_deref()))
        }))
    }

    /// The outer error is about the local file, the inner one about S3.
    async fn upload(
        &self,
        key: &str,
        content: &UploadContent,
    ) -> Result<Result<Stored, AwsFailure>> {
        let size = match &content.body {
            UploadBody::File(path) => fs_err::metadata(path)?.len(),
            UploadBody::Memory(bytes) => bytes.len() as u64,
        };
        let encryption = self.kms_key_id.as_ref();
        let reply = self.send(|s3| async move {
            let timeouts = Builder::new().timeout_config(self.settings.upload_timeouts(size));
            let request = s3
                .put_object()
                .bucket(&self.name)
                .key(key)
                .body(stream(&content.body).await?)
                .if_none_match("*")
                // Object Lock insists on the algorithm's header as well as the checksum's.
                .checksum_algorithm(ChecksumAlgorithm::Sha256)
                .checksum_sha256(content.sha256.base64())
                .set_server_side_encryption(encryption.map(|_| ServerSideEncryption::AwsKms))
                .set_ssekms_key_id(encryption.cloned())
                .set_expected_bucket_owner(self.owner.clone());
            let reply = request.customize().config_override(timeouts).send().await;
            reply.map_err(AwsFailure::from)
        });
        Ok(reply.await.map(|reply| Stored {
            uploaded: true,
            version_id: version(reply.version_id()),
        }))
    }
}

/// A body that the SDK can read again for each retry.
async fn stream(body: &UploadBody) -> Result<ByteStream, AwsFailure> {
    match body {
        UploadBody::Memory(bytes) => Ok(bytes.clone().into()),
        UploadBody::File(path) => {
            let file = ByteStream::read_from().path(path).buffer_size(READ_BUFFER);
            let opened = file.build().await;
            opened.map_err(|error| AwsFailure::broken_off(causes(&error)))
        }
    }
}

/// An object's version id. One from before versioning was turned on has the id `null`, or none.
fn version(id: Option<&str>) -> Option<String> {
    id.filter(|id| *id != "null").map(str::to_owned)
}

fn is_archived(head: &HeadObjectOutput) -> bool {
    let cold = matches!(
        head.storage_class(),
        Some(StorageClass::Glacier | StorageClass::DeepArchive)
    );
    let restore = head.restore().unwrap_or_default();
    let restored = restore.contains(r#"ongoing-request="false""#);
    (cold && !restored) || head.archive_status().is_some()
}
