//! The store as an S3 bucket. This file gets each request to the bucket's region.

mod explain;
mod read;
mod write;

use std::sync::{Mutex, PoisonError};

use aws_sdk_s3::Client;
use aws_sdk_s3::config::interceptors::InterceptorContext;
use aws_sdk_s3::config::retry::{ClassifyRetry, RetryAction};
use aws_sdk_s3::config::{Builder, Region, ResponseChecksumValidation};

use crate::aws::{self, Access, AwsFailure, AwsSettings};
use crate::config::Storage;
use crate::error::Result;
use crate::ui;

/// Where to ask first when no region is set. S3 answers with the right one.
const FALLBACK_REGION: &str = "us-east-1";

pub struct Bucket {
    name: String,
    owner: Option<String>,
    kms_key_id: Option<String>,
    settings: AwsSettings,
    client: Mutex<Client>,
}

impl Bucket {
    pub async fn open(name: &str, storage: &Storage, access: &Access) -> Result<Self> {
        let settings = aws::settings(access, storage.region.as_deref()).await?;
        let region = settings.sdk.region().map_or(FALLBACK_REGION, AsRef::as_ref);
        Ok(Self {
            name: name.to_owned(),
            owner: storage.expected_bucket_owner.clone(),
            kms_key_id: storage.kms_key_id.clone(),
            client: Mutex::new(client(&settings, region)),
            settings,
        })
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn region(&self) -> String {
        region_of(&self.client()).to_owned()
    }

    pub fn locate(&self, key: &str) -> String {
        format!("s3://{}/{key}", self.name)
    }

    fn client(&self) -> Client {
        let client = self.client.lock().unwrap_or_else(PoisonError::into_inner);
        client.clone()
    }

    /// Sends a request, and sends it again if the bucket is in another region. The SDK retries,
    /// but does not follow a bucket.
    async fn send<T, E, F>(&self, request: impl Fn(Client) -> F) -> Result<T, AwsFailure>
    where
        F: Future<Output = Result<T, E>>,
        AwsFailure: From<E>,
    {
        let first = self.client();
        // Boxed, because the SDK's futures are large enough to matter to every caller's stack.
        let failure = match Box::pin(request(first.clone())).await {
            Ok(reply) => return Ok(reply),
            Err(error) => AwsFailure::from(error),
        };
        match self.other_region(&first, &failure).await {
            Some(region) => Ok(Box::pin(request(self.move_to(&region))).await?),
            None => Err(failure),
        }
    }

    async fn other_region(&self, asked: &Client, failure: &AwsFailure) -> Option<String> {
        let misdirected = match failure.status? {
            301 | 307 => true,
            400 => matches!(
                failure.code.as_str(),
                "" | "AuthorizationHeaderMalformed" | "IllegalLocationConstraintException"
            ),
            _ => false,
        };
        let region = match &failure.bucket_region {
            _ if !misdirected => None,
            Some(region) => Some(region.clone()),
            // This names the region even to a caller who is denied.
            None => match Box::pin(asked.head_bucket().bucket(&self.name).send()).await {
                Ok(reply) => reply.bucket_region,
                Err(error) => <AwsFailure as From<_>>::from(error).bucket_region,
            },
        };
        region.filter(|region| region != region_of(asked))
    }

    fn move_to(&self, region: &str) -> Client {
        let mut current = self.client.lock().unwrap_or_else(PoisonError::into_inner);
        let before = region_of(&current);
        if before != region {
            tracing::debug!("bucket `{}` is in {region}", self.name);
            if self.settings.sdk.region().is_some() {
                ui::note(format_args!(
                    "Bucket `{}` is in {region}, not {before}. \
                     Lambda deploys only from a bucket in the function's own region.",
                    self.name
                ));
            }
            *current = client(&self.settings, region);
        }
        current.clone()
    }
}

fn client(settings: &AwsSettings, region: &str) -> Client {
    let config = Builder::from(&settings.sdk)
        .region(Region::new(region.to_owned()))
        .force_path_style(settings.has_custom_s3_endpoint())
        // Downloads are checked against the hash in their key.
        .response_checksum_validation(ResponseChecksumValidation::WhenRequired)
        .retry_classifier(RetryConflicts);
    Client::from_conf(config.build())
}

fn region_of(client: &Client) -> &str {
    client.config().region().map_or("", AsRef::as_ref)
}

/// A 409 means that another request got in the way. It does not mean that the key exists.
#[derive(Debug)]
struct RetryConflicts;

impl ClassifyRetry for RetryConflicts {
    fn classify_retry(&self, attempt: &InterceptorContext) -> RetryAction {
        match attempt.response().map(|reply| reply.status().as_u16()) {
            Some(409) => RetryAction::transient_error(),
            _ => RetryAction::NoActionIndicated,
        }
    }

    fn name(&self) -> &'static str {
        "S3 conflicts"
    }
}
