//! Reading and listing objects.

use std::io::{self, Write};
use std::ops::Range;
use std::path::Path;

use aws_sdk_s3::primitives::{ByteStream, DateTime};
use jiff::Timestamp;

use super::Bucket;
use super::explain::S3Call;
use crate::aws::AwsFailure;
use crate::digest::Sha256;
use crate::error::{Error, Result, causes};
use crate::store::StoredObject;

impl Bucket {
    pub async fn head(&self, key: &str, version_id: Option<&str>) -> Result<Option<StoredObject>> {
        let reply = self.send(|s3| {
            let request = s3.head_object().bucket(&self.name).key(key);
            let request = request.set_version_id(version_id.map(str::to_owned));
            request.set_expected_bucket_owner(self.owner.clone()).send()
        });
        match reply.await {
            Ok(head) => Ok(Some(object(key, head.content_length, head.last_modified))),
            // 405: the version is a delete marker.
            Err(failure) if matches!(failure.status, Some(404 | 405)) => Ok(None),
            Err(failure) => Err(self.explain(S3Call::Read, key, &failure)),
        }
    }

    /// Reads the first `most` bytes of an object.
    pub async fn get(&self, key: &str, most: u64) -> Result<Option<Vec<u8>>> {
        let fetched = self.fetch(key, None, None, most, || Ok(Vec::new()));
        Ok(fetched.await?.map(|(bytes, _)| bytes))
    }

    pub async fn get_range(
        &self,
        key: &str,
        version_id: Option<&str>,
        range: Range<u64>,
    ) -> Result<Option<Vec<u8>>> {
        if range.is_empty() {
            return Ok(Some(Vec::new()));
        }
        let header = format!("bytes={}-{}", range.start, range.end - 1);
        let length = range.end - range.start;
        // One byte more shows a server that ignores ranges.
        let fetched = self.fetch(key, version_id, Some(header), length + 1, || Ok(Vec::new()));
        match fetched.await? {
            Some((bytes, _)) if bytes.len() as u64 > length => {
                Err(Error::new(format!("cannot read {}", self.locate(key)))
                    .detail("The server does not support ranged requests."))
            }
            fetched => Ok(fetched.map(|(bytes, _)| bytes)),
        }
    }

    /// Returns the hash of what it wrote.
    pub async fn download(&self, key: &str, to: &Path) -> Result<Option<Sha256>> {
        let fetched = self.fetch(key, None, None, u64::MAX, || fs_err::File::create(to));
        let hash = |_| Sha256::of_reader(io::BufReader::new(fs_err::File::open(to)?));
        Ok(fetched.await?.map(hash).transpose()?)
    }

    pub async fn list(&self, prefix: &str) -> Result<Vec<StoredObject>> {
        let mut objects = Vec::new();
        let mut token = None;
        loop {
            let page = self.send(|s3| {
                let request = s3.list_objects_v2().bucket(&self.name).prefix(prefix);
                let request = request.set_continuation_token(token.clone());
                request.set_expected_bucket_owner(self.owner.clone()).send()
            });
            let page = page.await;
            let page = page.map_err(|failure| self.explain(S3Call::List, prefix, &failure))?;
            let found = page.contents().iter();
            objects.extend(found.filter_map(|o| Some(object(o.key()?, o.size, o.last_modified))));
            match page.next_continuation_token {
                _ if page.is_truncated != Some(true) => return Ok(objects),
                Some(next) if Some(&next) != token.as_ref() => token = Some(next),
                _ => {
                    return Err(Error::new(format!("cannot list {}", self.locate(prefix)))
                        .detail("The server cut the list short and gave no way to go on."));
                }
            }
        }
    }

    /// Writes up to `most` bytes to a new sink, and returns that with the object's version.
    /// The SDK's retries end when a reply begins, so one that breaks off is begun again here.
    pub(super) async fn fetch<W: Write>(
        &self,
        key: &str,
        version_id: Option<&str>,
        range: Option<String>,
        most: u64,
        new_sink: impl Fn() -> io::Result<W>,
    ) -> Result<Option<(W, Option<String>)>> {
        let mut attempts_left = self.settings.attempts;
        loop {
            let reply = self.send(|s3| {
                let request = s3.get_object().bucket(&self.name).key(key);
                let request = request.set_version_id(version_id.map(str::to_owned));
                let request = request.set_range(range.clone());
                request.set_expected_bucket_owner(self.owner.clone()).send()
            });
            let reply = match reply.await {
                Ok(reply) => reply,
                Err(failure) if is_absent(&failure) => return Ok(None),
                Err(failure) => return Err(self.explain(S3Call::Read, key, &failure)),
            };
            let mut sink = new_sink()?;
            attempts_left -= 1;
            match self.drain(reply.body, most, &mut sink).await? {
                None => return Ok(Some((sink, reply.version_id))),
                Some(failure) if attempts_left > 0 => {
                    tracing::debug!("downloading {key} again: {}", failure.cause);
                }
                Some(failure) => return Err(self.explain(S3Call::Read, key, &failure)),
            }
        }
    }

    /// Copies a reply's body to the sink. Returns why it broke off, if it did.
    async fn drain(
        &self,
        mut body: ByteStream,
        mut room: u64,
        sink: &mut impl Write,
    ) -> io::Result<Option<AwsFailure>> {
        while room > 0 {
            let chunk = match tokio::time::timeout(self.settings.timeout, body.try_next()).await {
                Ok(Ok(Some(chunk))) => chunk,
                Ok(Ok(None)) => break,
                Ok(Err(error)) => return Ok(Some(AwsFailure::broken_off(causes(&error)))),
                Err(_) => return Ok(Some(AwsFailure::broken_off("the download stalled".into()))),
            };
            let length = room.min(chunk.len() as u64);
            sink.write_all(&chunk[..length as usize])?;
            room -= length;
        }
        Ok(None)
    }
}

fn is_absent(failure: &AwsFailure) -> bool {
    failure.status == Some(404) && failure.code != "NoSuchBucket"
}

/// An object without a date counts as new, so that nothing deletes it for its age.
fn object(key: &str, size: Option<i64>, modified: Option<DateTime>) -> StoredObject {
    let modified = modified.and_then(|at| Timestamp::new(at.secs(), at.subsec_nanos() as i32).ok());
    StoredObject {
        key: key.to_owned(),
        size: size.and_then(|size| size.try_into().ok()).unwrap_or(0),
        modified: modified.unwrap_or_else(Timestamp::now),
    }
}
