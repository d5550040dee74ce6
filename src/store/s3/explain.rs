//! S3's refusals, as errors that say what to do next.

use super::Bucket;
use crate::aws::AwsFailure;
use crate::error::Error;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum S3Call {
    Read,
    Write,
    List,
    Delete,
}

impl Bucket {
    pub(super) fn explain(&self, call: S3Call, key: &str, failure: &AwsFailure) -> Error {
        let (verb, permission, kms) = match call {
            S3Call::Read => ("read", "s3:GetObject", Some("kms:Decrypt")),
            S3Call::Write => ("store", "s3:PutObject", Some("kms:GenerateDataKey")),
            S3Call::List => ("list", "s3:ListBucket", None),
            S3Call::Delete => ("delete", "s3:DeleteObject", None),
        };
        let error = failure.explain(format!("cannot {verb} {}", self.locate(key)), permission);
        match failure.code.as_str() {
            "NoSuchBucket" => error.help(format!(
                "check the bucket's name, or make it first: apply the Terraform that `lambdaseal init \
                 --bucket-stack bootstrap` writes. To do without that, run `aws s3 mb s3://{} --region {}`",
                self.name,
                self.region()
            )),
            "InvalidBucketName" => error.help(
                "check the bucket's name: it has 3 to 63 small letters, digits, dots and hyphens",
            ),
            "InvalidObjectState" => self.archived(key),
            "BadDigest" | "XAmzContentChecksumMismatch" => error
                .detail("What arrived is not what was hashed, so S3 stored nothing.")
                .help("run this again, with nothing else writing to `.lambdaseal`"),
            "NotImplemented" if failure.cause.contains("KMS") => {
                error.help("set up KMS on this server, or remove `kms_key_id`")
            }
            "NotImplemented" if call == S3Call::Write => error.help(
                "use a server that supports conditional writes (If-None-Match) and SHA-256 checksums",
            ),
            code if code.starts_with("KMS.") => {
                error.help("check that the KMS key is enabled and in the bucket's region")
            }
            _ if failure.is_denied() => self.other_reasons_for_denial(error, call, kms),
            _ if matches!(failure.status, Some(301 | 307)) => {
                error.help("set `--region` to the bucket's region")
            }
            _ => error,
        }
    }

    /// S3 gives the same 403 for all of these.
    fn other_reasons_for_denial(&self, mut error: Error, call: S3Call, kms: Option<&str>) -> Error {
        if call == S3Call::Read {
            error = error.detail("Without s3:ListBucket, a key that does not exist is denied too.");
        }
        if let Some(action) = kms {
            error = error.detail(format!("Under a KMS key this also needs {action}."));
        }
        if let Some(owner) = &self.owner {
            error = error.detail(format!(
                "It is also denied if account {owner}, the expected owner, does not own the bucket."
            ));
        }
        error
    }

    pub(super) fn archived(&self, key: &str) -> Error {
        Error::new(format!("{} is archived", self.locate(key)))
            .detail("Neither Lambda nor lambdaseal can read it in that storage class.")
            .help(
                "restore it with `aws s3api restore-object`, or delete it so that it is stored \
                 afresh; then take this prefix out of the bucket's archiving rules",
            )
    }
}
