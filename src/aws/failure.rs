//! A failed AWS call, reduced to what decides the next step.

use aws_smithy_runtime_api::client::orchestrator::HttpResponse;
use aws_smithy_runtime_api::client::result::SdkError;
use aws_smithy_types::error::metadata::ProvideErrorMetadata;

use crate::error::{Error, causes};

const BAD_CREDENTIALS: [&str; 7] = [
    "ExpiredToken",
    "ExpiredTokenException",
    "InvalidAccessKeyId",
    "InvalidSignatureException",
    "InvalidToken",
    "SignatureDoesNotMatch",
    "UnrecognizedClientException",
];

#[derive(Clone, Debug)]
pub struct AwsFailure {
    /// None if no reply came.
    pub status: Option<u16>,
    /// Empty if the reply had none, as with any reply to HEAD.
    pub code: String,
    /// Where S3 says that the bucket is.
    pub bucket_region: Option<String>,
    pub cause: String,
}

impl<E> From<SdkError<E, HttpResponse>> for AwsFailure
where
    E: ProvideErrorMetadata + std::error::Error + 'static,
{
    fn from(error: SdkError<E, HttpResponse>) -> Self {
        let reply = error.raw_response();
        let status = reply.map(|reply| reply.status().as_u16());
        let region = reply.and_then(|reply| reply.headers().get("x-amz-bucket-region"));
        let code = error.code().unwrap_or_default().to_owned();
        let cause = match (status, error.message()) {
            (Some(status @ 300..), Some(message)) => format!("{status} {code}: {message}"),
            (Some(status @ 300..), None) => format!("HTTP status {status} {code}"),
            _ => causes(std::error::Error::source(&error).unwrap_or(&error)),
        };
        Self {
            status,
            code,
            bucket_region: region.map(str::to_owned),
            cause: cause.trim_end().to_owned(),
        }
    }
}

impl AwsFailure {
    /// A reply that began well and did not finish.
    pub fn broken_off(cause: String) -> Self {
        Self {
            status: None,
            code: String::new(),
            bucket_region: None,
            cause,
        }
    }

    /// Whether AWS knew who was calling and said no.
    pub fn is_denied(&self) -> bool {
        let denied = self.status == Some(403) || self.code.starts_with("AccessDenied");
        denied && !self.has_bad_credentials() && self.code != "RequestTimeTooSkewed"
    }

    fn has_bad_credentials(&self) -> bool {
        BAD_CREDENTIALS.contains(&self.code.as_str())
    }

    /// `permission` is the IAM action that the call needs.
    pub fn explain(&self, headline: impl Into<String>, permission: &str) -> Error {
        let unsent = |word| self.status.is_none() && self.cause.to_lowercase().contains(word);
        let help = if self.is_denied() {
            &format!(
                "allow {permission} for this role; docs/reference/permissions.md has whole policies"
            )
        } else if self.has_bad_credentials() {
            "the AWS credentials are wrong or have expired; sign in again, or in a workflow set \
             `plan_role` and `apply_role`, which are renewed"
        } else if self.code == "RequestTimeTooSkewed" {
            "set this machine's clock"
        } else if unsent("`region`") {
            "write the region as its code, such as `eu-west-1`, in `region` or AWS_REGION"
        } else if unsent("not a valid uri") {
            "write AWS_ENDPOINT_URL in full, such as `https://s3.example.com`"
        } else if unsent("credential") {
            "sign in to AWS or set AWS_PROFILE; in a workflow, run \
             aws-actions/configure-aws-credentials first (a fork's pull request gets no role)"
        } else if unsent("certificate") {
            "if a proxy or a private endpoint signs its own certificates, set AWS_CA_BUNDLE"
        } else {
            match self.status {
                None => "check the network, the region, AWS_ENDPOINT_URL and HTTPS_PROXY",
                Some(409 | 429 | 500..) => "run this again; AWS_MAX_ATTEMPTS allows more retries",
                Some(_) => "check the AWS region and credentials, then run this again",
            }
        };
        let error = Error::new(headline).detail(&self.cause).help(help);
        error.denial(self.is_denied())
    }
}
