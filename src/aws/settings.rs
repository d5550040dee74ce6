//! The standard AWS chain, loaded once, with a bound on the time and attempts of every call.

use std::time::Duration;

use aws_config::environment::EnvironmentVariableRegionProvider;
use aws_config::identity::IdentityCache;
use aws_config::imds::region::ImdsRegionProvider;
use aws_config::meta::region::RegionProviderChain;
use aws_config::profile::ProfileFileRegionProvider;
use aws_config::provider_config::ProviderConfig;
use aws_config::retry::RetryConfig;
use aws_config::timeout::TimeoutConfig;
use aws_config::{BehaviorVersion, Region, SdkConfig};
use aws_credential_types::provider::SharedCredentialsProvider;
use aws_types::service_config::ServiceConfigKey;
use tokio::sync::OnceCell;

use super::Access;
use crate::error::{Error, Result};

const ATTEMPTS: u32 = 5;
const FIRST_BACKOFF: Duration = Duration::from_millis(250);
const TIMEOUT_SECONDS: u32 = 30;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// An upload is given time for a link this slow. One that stops altogether is caught sooner.
const SLOWEST_BYTES_PER_SECOND: u64 = 50_000;

#[derive(Clone)]
pub struct AwsSettings {
    pub sdk: SdkConfig,
    pub attempts: u32,
    /// The wait for one reply, or for the next part of a download.
    pub timeout: Duration,
}

/// Returns the settings for a region, else for the default one. All share one pool of connections.
pub async fn settings(access: &Access, region: Option<&str>) -> Result<AwsSettings> {
    static SHARED: OnceCell<AwsSettings> = OnceCell::const_new();
    let region = region.map(|name| Region::new(name.to_owned()));
    let shared = SHARED.get_or_try_init(|| Box::pin(load(region.clone())));
    let shared = shared.await?.clone();
    let mut sdk = shared.sdk.into_builder();
    if region.is_some() {
        sdk = sdk.region(region);
    }
    if let Access::Role(role) = access {
        sdk = sdk
            .credentials_provider(SharedCredentialsProvider::new(role.clone()))
            // The role keeps its credentials, and knows when to renew them.
            .identity_cache(IdentityCache::no_cache());
    }
    Ok(AwsSettings {
        sdk: sdk.build(),
        ..shared
    })
}

async fn load(known_region: Option<Region>) -> Result<AwsSettings> {
    let attempts = positive_variable("AWS_MAX_ATTEMPTS", ATTEMPTS)?;
    let seconds = positive_variable("LAMBDASEAL_AWS_TIMEOUT_SECONDS", TIMEOUT_SECONDS)?;
    let timeout = Duration::from_secs(seconds.into());
    let retries = RetryConfig::standard()
        .with_max_attempts(attempts)
        .with_initial_backoff(FIRST_BACKOFF);
    let http = super::http::client()?;
    let provider = ProviderConfig::without_region()
        .with_behavior_version(Some(BehaviorVersion::latest()))
        .with_http_client(http.clone());
    // Instance metadata comes last: away from EC2 it is slow to give up.
    let region = RegionProviderChain::first_try(EnvironmentVariableRegionProvider::new())
        .or_else(ProfileFileRegionProvider::new())
        .or_else(known_region)
        .or_else(ImdsRegionProvider::builder().configure(&provider).build());
    let sdk = aws_config::defaults(BehaviorVersion::latest())
        .http_client(http)
        .region(region)
        .retry_config(retries)
        .timeout_config(timeouts(timeout))
        .load()
        .await;
    Ok(AwsSettings {
        sdk,
        attempts,
        timeout,
    })
}

fn timeouts(attempt: Duration) -> TimeoutConfig {
    TimeoutConfig::builder()
        .connect_timeout(CONNECT_TIMEOUT)
        .operation_attempt_timeout(attempt)
        .build()
}

pub fn positive_variable(name: &str, default: u32) -> Result<u32> {
    let value = std::env::var(name).unwrap_or_default();
    match value.trim() {
        "" => Ok(default),
        text => text.parse().ok().filter(|n| *n > 0).ok_or_else(|| {
            Error::usage(format!("{name} is `{text}`, not a number above 0"))
                .help(format!("unset it to use {default}"))
        }),
    }
}

impl AwsSettings {
    pub fn upload_timeouts(&self, size: u64) -> TimeoutConfig {
        timeouts(self.timeout + Duration::from_secs(size / SLOWEST_BYTES_PER_SECOND))
    }

    /// Whether the environment or the profile sends S3 calls somewhere other than AWS.
    pub fn has_custom_s3_endpoint(&self) -> bool {
        let key = ServiceConfigKey::builder()
            .service_id("S3")
            .env("AWS_ENDPOINT_URL")
            .profile("endpoint_url")
            .build();
        let for_s3 = self.sdk.service_config().zip(key.ok());
        self.sdk.endpoint_url().is_some()
            || for_s3.is_some_and(|(services, key)| services.load_config(key).is_some())
    }
}
