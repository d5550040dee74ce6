//! The code that Lambda is running.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use aws_sdk_lambda::Client;
use aws_sdk_lambda::types::{
    FunctionConfiguration, FunctionVersion, FunctionVersionLatestPublished, LastUpdateStatus,
    S3ObjectStorageMode, State,
};

use super::{Access, AwsFailure, download};
use crate::digest::Sha256;
use crate::error::{Error, Result};

pub(super) const NOT_FOUND: &str = "ResourceNotFoundException";
/// The version that a function on Managed Instances serves, in place of `$LATEST`.
const PUBLISHED: &str = "$LATEST.PUBLISHED";
const LONGEST_UPDATE: Duration = Duration::from_secs(300);
const FIRST_PAUSE: Duration = Duration::from_millis(200);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);

#[derive(Clone, Debug)]
pub struct LiveCode {
    /// Of the zip, or the image's digest.
    pub sha256: Sha256,
    /// Lambda's reason, if the last update failed.
    pub failure: Option<String>,
    /// That of `$LATEST`, which is what an update changes.
    revision: Option<String>,
    /// Whether it runs on Managed Instances, and so serves code only once that is published.
    is_managed: bool,
}

#[derive(Clone, Copy)]
pub enum NewCode<'a> {
    Zip {
        bucket: &'a str,
        key: &'a str,
        version_id: Option<&'a str>,
    },
    Image(&'a str),
}

#[derive(Clone)]
pub struct Lambda {
    access: Access,
    region: Option<String>,
}

impl Lambda {
    /// Without a region, that of the AWS settings. An ARN's own region always wins.
    pub async fn new(access: &Access, region: Option<&str>) -> Result<Self> {
        let settings = super::settings(access, region).await?;
        let region = settings.sdk.region().map(ToString::to_string);
        let access = access.clone();
        Ok(Self { access, region })
    }

    /// A client for the region in an ARN, or else for the default one.
    pub(super) async fn client(&self, subject: &str) -> Result<Client> {
        let region = region_of(subject).or(self.region.as_deref());
        let region = region.ok_or_else(|| {
            Error::usage("cannot call Lambda without a region").help("set AWS_REGION or `--region`")
        })?;
        Ok(Client::new(
            &super::settings(&self.access, Some(region)).await?.sdk,
        ))
    }

    /// Reads the hash of the code that a function serves, once any update has ended. None if it
    /// does not exist.
    pub async fn live_code(&self, function: &str) -> Result<Option<LiveCode>> {
        served_code(&self.client(function).await?, function).await
    }

    /// Downloads the zip of a function or of a layer's version, if it has at most `limit` bytes.
    pub async fn download(&self, arn: &str, limit: u64) -> Result<Vec<u8>> {
        let client = self.client(arn).await?;
        let headline = || format!("cannot find the code of `{arn}`");
        let location = if arn_part(arn, 4) == Some("layer") {
            let (layer, version) = arn.rsplit_once(':').unwrap_or_default();
            let request = client.get_layer_version().layer_name(layer);
            let reply = request
                .set_version_number(version.parse().ok())
                .send()
                .await;
            let reply = reply.map_err(|error| {
                AwsFailure::from(error).explain(headline(), "lambda:GetLayerVersion")
            })?;
            reply.content.and_then(|code| code.location)
        } else {
            let reply = client.get_function().function_name(arn).send().await;
            let reply = reply.map_err(|error| {
                AwsFailure::from(error).explain(headline(), "lambda:GetFunction")
            })?;
            reply.code.and_then(|code| code.location)
        };
        let location = location.ok_or_else(|| Error::new(headline()))?;
        let settings = super::settings(&self.access, None).await?;
        download::presigned(&settings, &location, limit).await
    }

    /// Begins an update, unless the function has changed since `over` was read.
    pub async fn update_code(
        &self,
        function: &str,
        code: NewCode<'_>,
        over: &LiveCode,
    ) -> Result<()> {
        update(&self.client(function).await?, function, code, over).await
    }

    /// The code of every function and published version in the region, and of the layers that
    /// they use from their own account. The `known` ARNs count even if another account owns them,
    /// and the versions that are `going` do not.
    pub async fn code_in_use(
        &self,
        known: &BTreeSet<String>,
        going: &BTreeSet<&str>,
    ) -> Result<BTreeSet<Sha256>> {
        let client = self.client("").await?;
        let request = client.list_functions();
        let request = request.function_version(FunctionVersion::All);
        let functions = request.into_paginator().items().send();
        let mut functions = functions.try_collect().await.map_err(|error| {
            let region = self.region.as_deref().unwrap_or_default();
            let headline = format!("cannot list the functions in {region}");
            AwsFailure::from(error).explain(headline, "lambda:ListFunctions")
        })?;
        let arns = functions.iter().filter_map(|found| found.function_arn());
        let listed: BTreeSet<String> = arns.map(unqualified).collect();
        for arn in known.difference(&listed) {
            functions.extend(versions(&client, arn).await?);
        }
        let mut hashes = BTreeSet::new();
        let mut layers = BTreeSet::new();
        for function in &functions {
            let arn = function.function_arn().unwrap_or_default();
            if going.contains(arn) {
                continue;
            }
            hashes.insert(code_hash(function.code_sha256(), arn)?);
            let used = function.layers().iter().filter_map(|layer| layer.arn());
            layers.extend(used.filter(|layer| account_of(layer) == account_of(arn)));
        }
        for layer in layers {
            hashes.extend(layer_code(&client, layer).await?);
        }
        Ok(hashes)
    }
}

async fn served_code(client: &Client, function: &str) -> Result<Option<LiveCode>> {
    let latest = match code_of(client, function, None).await? {
        Some(latest) if latest.is_managed => latest,
        other => return Ok(other),
    };
    Ok(Some(
        match code_of(client, function, Some(PUBLISHED)).await? {
            Some(published) => LiveCode {
                sha256: published.sha256,
                failure: latest.failure.or(published.failure),
                ..latest
            },
            // It is invoked by numbered versions alone.
            None => LiveCode {
                is_managed: false,
                ..latest
            },
        },
    ))
}

/// Reads one version, or else `$LATEST`, and waits for any update of it to end.
async fn code_of(
    client: &Client,
    function: &str,
    version: Option<&str>,
) -> Result<Option<LiveCode>> {
    let failed = || format!("cannot read the live code of `{function}`");
    let started = Instant::now();
    let mut pause = FIRST_PAUSE;
    loop {
        let request = client.get_function_configuration().function_name(function);
        let request = request.set_qualifier(version.map(str::to_owned));
        let live = match request.send().await.map_err(AwsFailure::from) {
            Ok(live) => live,
            Err(failure) if failure.code == NOT_FOUND => return Ok(None),
            Err(failure) => {
                return Err(failure.explain(failed(), "lambda:GetFunctionConfiguration"));
            }
        };
        let update = live.last_update_status();
        if update != Some(&LastUpdateStatus::InProgress) && live.state() != Some(&State::Pending) {
            let reason = live.last_update_status_reason();
            return Ok(Some(LiveCode {
                sha256: code_hash(live.code_sha256(), function)?,
                failure: (update == Some(&LastUpdateStatus::Failed))
                    .then(|| reason.unwrap_or("no reason given").to_owned()),
                revision: live.revision_id.clone(),
                is_managed: live.capacity_provider_config().is_some(),
            }));
        }
        if started.elapsed() > LONGEST_UPDATE {
            let seconds = LONGEST_UPDATE.as_secs();
            return Err(Error::new(failed())
                .detail(format!("It is still being updated after {seconds} s."))
                .help("run `lambdaseal drift` once the update has ended"));
        }
        tracing::debug!("`{function}` is still being updated");
        tokio::time::sleep(pause).await;
        pause = (pause * 2).min(LONGEST_PAUSE);
    }
}

async fn update(client: &Client, function: &str, code: NewCode<'_>, over: &LiveCode) -> Result<()> {
    let headline = || format!("cannot update the code of `{function}`");
    // An update resets the zip's key and its storage mode unless it repeats them.
    let current = client.get_function().function_name(function).send().await;
    let current = current
        .map_err(|error| AwsFailure::from(error).explain(headline(), "lambda:GetFunction"))?;
    let (kms_key, is_reference) = match current.code {
        Some(stored) => (
            stored.source_kms_key_arn,
            stored.resolved_s3_object.is_some(),
        ),
        None => (None, false),
    };
    let request = client
        .update_function_code()
        .function_name(function)
        .set_publish_to(
            over.is_managed
                .then_some(FunctionVersionLatestPublished::LatestPublished),
        )
        .set_revision_id(over.revision.clone());
    let request = match code {
        NewCode::Image(uri) => request.image_uri(uri),
        NewCode::Zip {
            bucket,
            key,
            version_id,
        } => request
            .s3_bucket(bucket)
            .s3_key(key)
            .set_source_kms_key_arn(kms_key)
            .set_s3_object_storage_mode(is_reference.then_some(S3ObjectStorageMode::Reference))
            .set_s3_object_version(version_id.map(str::to_owned)),
    };
    request.send().await.map(drop).map_err(|error| {
        let failure = AwsFailure::from(error);
        let error = failure.explain(headline(), "lambda:UpdateFunctionCode and s3:GetObject");
        match failure.status {
            Some(412) => error.help("it changed in the meantime; plan again"),
            _ => error,
        }
    })
}

/// Lists a function's versions. Empty if the function has been deleted.
pub(super) async fn versions(client: &Client, arn: &str) -> Result<Vec<FunctionConfiguration>> {
    let request = client.list_versions_by_function().function_name(arn);
    let versions = request.into_paginator().items().send();
    match versions.try_collect().await.map_err(AwsFailure::from) {
        Ok(versions) => Ok(versions),
        Err(failure) if failure.code == NOT_FOUND => Ok(Vec::new()),
        Err(failure) => {
            let headline = format!("cannot list the versions of `{arn}`");
            Err(failure.explain(headline, "lambda:ListVersionsByFunction"))
        }
    }
}

/// Reads a layer version's hash. None for one that was deleted, which functions may go on using.
async fn layer_code(client: &Client, arn: &str) -> Result<Option<Sha256>> {
    let (layer, version) = arn.rsplit_once(':').unwrap_or_default();
    let request = client.get_layer_version().layer_name(layer);
    let request = request.set_version_number(version.parse().ok());
    match request.send().await.map_err(AwsFailure::from) {
        Ok(layer) => code_hash(layer.content().and_then(|code| code.code_sha256()), arn).map(Some),
        Err(failure) if failure.code == NOT_FOUND => Ok(None),
        Err(failure) => {
            Err(failure.explain(format!("cannot read `{arn}`"), "lambda:GetLayerVersion"))
        }
    }
}

/// Lambda gives a zip's hash in base64 and an image's in hex.
pub(super) fn code_hash(text: Option<&str>, owner: &str) -> Result<Sha256> {
    let text = text.unwrap_or_default();
    Sha256::from_base64(text)
        .or_else(|| Sha256::from_hex(text.trim_start_matches("sha256:")))
        .ok_or_else(|| Error::new(format!("Lambda gave `{text}` as the hash of `{owner}`")))
}

pub fn region_of(arn: &str) -> Option<&str> {
    arn_part(arn, 2)
}

/// What people call a function, alias or version: `orders` or `orders:live`.
pub fn short_name(arn: &str) -> &str {
    arn.split_once(":function:").map_or(arn, |(_, name)| name)
}

/// A function's ARN without its version.
fn unqualified(arn: &str) -> String {
    arn.split(':').take(7).collect::<Vec<_>>().join(":")
}

fn account_of(arn: &str) -> Option<&str> {
    arn_part(arn, 3)
}

fn arn_part(arn: &str, index: usize) -> Option<&str> {
    let part = arn.strip_prefix("arn:")?.split(':').nth(index);
    part.filter(|part| !part.is_empty())
}

#[cfg(test)]
mod tests {
    use aws_sdk_lambda::config::{BehaviorVersion, Credentials, Region};
    use serde_json::{Value, json};
    use wiremock::matchers::{method, path_regex, query_param};
    use wiremock::{Mock, MockServer, ResponseTemplate};

    use super::*;

    #[tokio::test]
    async fn a_restore_sees_the_served_version_and_keeps_the_key_and_the_storage_mode() {
        let server = MockServer::start().await;
        let version = |code: &str| {
            let managed = json!({"LambdaManagedInstancesCapacityProviderConfig": {"CapacityProviderArn": "a"}});
            json!({"CodeSha256": Sha256::of(code).base64(), "RevisionId": code, "CapacityProviderConfig": managed})
        };
        let stored =
            json!({"Code": {"SourceKMSKeyArn": "key", "ResolvedS3Object": {"S3Key": "k"}}});
        for (mock, reply) in [
            (
                Mock::given(query_param("Qualifier", PUBLISHED)),
                version("served"),
            ),
            (
                Mock::given(path_regex("/configuration$")),
                version("latest"),
            ),
            (Mock::given(method("GET")), stored),
            (Mock::given(method("PUT")), json!({})),
        ] {
            let reply = ResponseTemplate::new(200).set_body_json(reply);
            mock.respond_with(reply).mount(&server).await;
        }
        let config = aws_sdk_lambda::Config::builder()
            .behavior_version(BehaviorVersion::latest())
            .region(Region::new("us-east-1"))
            .credentials_provider(Credentials::new("test", "test", None, None, "test"))
            .endpoint_url(server.uri())
            .http_client(crate::aws::http::client().unwrap());
        let client = Client::from_conf(config.build());

        let live = served_code(&client, "orders").await.unwrap().unwrap();
        assert_eq!(live.sha256, Sha256::of("served"));
        let code = NewCode::Zip {
            bucket: "b",
            key: "k",
            version_id: Some("1"),
        };
        update(&client, "orders", code, &live).await.unwrap();
        let sent = server.received_requests().await.unwrap().pop().unwrap();
        let expected = json!({
            "S3Bucket": "b", "S3Key": "k", "S3ObjectVersion": "1", "RevisionId": "latest",
            "SourceKMSKeyArn": "key", "S3ObjectStorageMode": "REFERENCE", "PublishTo": "LATEST_PUBLISHED",
        });
        assert_eq!(sent.body_json::<Value>().unwrap(), expected);
    }

    #[test]
    fn an_arn_has_a_region_and_a_name_has_none() {
        let arn = "arn:aws:lambda:eu-west-1:111122223333:function:orders";
        assert_eq!(region_of(arn), Some("eu-west-1"));
        assert_eq!(account_of(arn), Some("111122223333"));
        assert_eq!(region_of("orders"), None);
    }

    #[test]
    fn zips_and_images_spell_their_hash_differently() {
        let hash = Sha256::of("code");
        for text in [hash.base64(), hash.to_string(), format!("sha256:{hash}")] {
            assert_eq!(code_hash(Some(&text), "f").unwrap(), hash);
        }
        assert!(code_hash(None, "f").is_err());
    }
}
