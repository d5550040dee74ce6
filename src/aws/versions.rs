//! Reads, calls and deletes a function's published versions.

use std::collections::BTreeSet;
use std::time::Duration;

use aws_config::retry::RetryConfig;
use aws_config::timeout::TimeoutConfig;
use aws_sdk_lambda::types::{InvocationType, LogType, State};
use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;
use jiff::Timestamp;

use super::AwsFailure;
use super::aliases::Routing;
use super::lambda::{self, Lambda, NOT_FOUND, code_hash, short_name};
use crate::digest::Sha256;
use crate::error::{Error, Result};

/// The version that Terraform changes in place.
pub const LATEST: &str = "$LATEST";
/// Time for a cold start and the network, on top of a function's own timeout.
const CALL_MARGIN: Duration = Duration::from_secs(60);

/// One version of a function. It holds the function's variables, so it has no `Debug`.
pub struct FunctionVersion {
    pub sha256: Sha256,
    pub readiness: Readiness,
    pub timeout: Duration,
    /// Lambda shares calls between two versions only if these are the same.
    pub role_and_dead_letters: [Option<String>; 2],
    pub variable_values: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Readiness {
    /// As while SnapStart takes its snapshot.
    Pending,
    Active,
    /// It has been idle, and the next call wakes it.
    Inactive,
    Failed,
}

/// What came of calling a version. It may hold secrets, so it has no `Debug`.
pub enum Reply {
    Ran {
        has_failed: bool,
        response: Vec<u8>,
        /// The last 4 KB of what it logged.
        log: Vec<u8>,
    },
    /// Lambda did not run it, as with a throttle, so the call may be made again.
    Later(Error),
}

/// A version with a number.
pub struct Published {
    pub arn: String,
    pub number: u64,
    pub modified: Option<Timestamp>,
    pub is_durable: bool,
}

impl Lambda {
    /// None if it does not exist.
    pub async fn version(&self, function: &str, version: &str) -> Result<Option<FunctionVersion>> {
        let request = self.client(function).await?.get_function_configuration();
        let reply = request
            .function_name(function)
            .qualifier(version)
            .send()
            .await;
        let found = match reply.map_err(AwsFailure::from) {
            Ok(found) => found,
            Err(failure) if failure.code == NOT_FOUND => return Ok(None),
            Err(failure) => {
                let headline = format!(
                    "cannot read version {version} of `{}`",
                    short_name(function)
                );
                return Err(failure.explain(headline, "lambda:GetFunctionConfiguration"));
            }
        };
        let variables = found
            .environment
            .and_then(|environment| environment.variables);
        let dead_letters = found.dead_letter_config.and_then(|queue| queue.target_arn);
        Ok(Some(FunctionVersion {
            sha256: code_hash(found.code_sha256.as_deref(), function)?,
            readiness: match found.state {
                None | Some(State::Active) => Readiness::Active,
                Some(State::Pending) => Readiness::Pending,
                Some(State::Inactive) => Readiness::Inactive,
                Some(_) => Readiness::Failed,
            },
            timeout: Duration::from_secs(found.timeout.unwrap_or_default().unsigned_abs().into()),
            role_and_dead_letters: [found.role, dead_letters.filter(|arn| !arn.is_empty())],
            variable_values: variables.unwrap_or_default().into_values().collect(),
        }))
    }

    /// Fails if this role may not call the version. It runs no code.
    pub async fn check_may_invoke(&self, function: &str, version: &str) -> Result<()> {
        let request = self
            .client(function)
            .await?
            .invoke()
            .function_name(function);
        let request = request
            .qualifier(version)
            .invocation_type(InvocationType::DryRun);
        match request.send().await.map_err(AwsFailure::from) {
            Err(failure) if failure.is_denied() => Err(cannot_invoke(&failure, function)),
            // Any other answer is about the old version, which a fix must be able to replace.
            _ => Ok(()),
        }
    }

    /// Sends a version one event. The SDK's retries are off, since they could run the event twice.
    pub async fn invoke(
        &self,
        function: &str,
        version: &str,
        event: &[u8],
        timeout: Duration,
    ) -> Result<Reply> {
        let timeouts = TimeoutConfig::builder().operation_attempt_timeout(timeout + CALL_MARGIN);
        let once = aws_sdk_lambda::config::Builder::new()
            .retry_config(RetryConfig::disabled())
            .timeout_config(timeouts.build());
        let request = self
            .client(function)
            .await?
            .invoke()
            .function_name(function);
        let request = request
            .qualifier(version)
            .log_type(LogType::Tail)
            .payload(event.into());
        match request
            .customize()
            .config_override(once)
            .send()
            .await
            .map_err(AwsFailure::from)
        {
            Ok(reply) => Ok(Reply::Ran {
                has_failed: reply.function_error.is_some(),
                response: reply.payload.unwrap_or_default().into_inner(),
                log: BASE64_STANDARD
                    .decode(reply.log_result.unwrap_or_default())
                    .unwrap_or_default(),
            }),
            Err(failure)
                if matches!(failure.status, Some(409 | 429))
                    || failure.code == "ResourceNotReadyException" =>
            {
                Ok(Reply::Later(cannot_invoke(&failure, function)))
            }
            Err(failure) => Err(cannot_invoke(&failure, function)),
        }
    }

    /// A function's numbered versions, newest first.
    pub async fn published(&self, function: &str) -> Result<Vec<Published>> {
        let listed = lambda::versions(&self.client(function).await?, function).await?;
        let numbered = listed.iter().filter_map(|version| {
            let number = version.version()?.parse().ok()?;
            Some(Published {
                arn: format!("{function}:{number}"),
                number,
                modified: version.last_modified().and_then(|time| time.parse().ok()),
                is_durable: version.durable_config().is_some(),
            })
        });
        let mut numbered: Vec<Published> = numbered.collect();
        numbered.sort_by_key(|version| std::cmp::Reverse(version.number));
        Ok(numbered)
    }

    /// The versions of a function that an alias or provisioned concurrency names.
    pub async fn named_versions(&self, function: &str) -> Result<BTreeSet<String>> {
        let (client, name) = (self.client(function).await?, short_name(function));
        let aliases = client
            .list_aliases()
            .function_name(function)
            .into_paginator();
        let aliases = aliases
            .items()
            .send()
            .try_collect()
            .await
            .map_err(|error| {
                AwsFailure::from(error).explain(
                    format!("cannot list the aliases of `{name}`"),
                    "lambda:ListAliases",
                )
            })?;
        let mut named = BTreeSet::new();
        for alias in aliases {
            let Routing { primary, weights } =
                Routing::of(alias.function_version, alias.routing_config);
            named.extend(weights.into_keys().chain([primary]));
        }
        let warm = client
            .list_provisioned_concurrency_configs()
            .function_name(function);
        let warm = warm
            .into_paginator()
            .items()
            .send()
            .try_collect()
            .await
            .map_err(|error| {
                let headline = format!("cannot list the provisioned concurrency of `{name}`");
                AwsFailure::from(error)
                    .explain(headline, "lambda:ListProvisionedConcurrencyConfigs")
            })?;
        let qualifiers = warm
            .iter()
            .filter_map(|config| config.function_arn()?.rsplit(':').next());
        named.extend(qualifiers.map(str::to_owned));
        Ok(named)
    }

    /// The ARNs that queues and streams call, in the region of a function.
    pub async fn mapped_arns(&self, function: &str) -> Result<BTreeSet<String>> {
        let mappings = self
            .client(function)
            .await?
            .list_event_source_mappings()
            .into_paginator();
        let mappings = mappings
            .items()
            .send()
            .try_collect()
            .await
            .map_err(|error| {
                AwsFailure::from(error).explain(
                    "cannot list the event source mappings",
                    "lambda:ListEventSourceMappings",
                )
            })?;
        Ok(mappings
            .into_iter()
            .filter_map(|mapping| mapping.function_arn)
            .collect())
    }

    /// The policy by which other services may call a version. None if it has none.
    pub async fn policy(&self, function: &str, version: u64) -> Result<Option<String>> {
        let request = self
            .client(function)
            .await?
            .get_policy()
            .function_name(function);
        match request
            .qualifier(version.to_string())
            .send()
            .await
            .map_err(AwsFailure::from)
        {
            Ok(reply) => Ok(reply.policy),
            Err(failure) if failure.code == NOT_FOUND => Ok(None),
            Err(failure) => {
                let headline = format!(
                    "cannot read the policy of `{}:{version}`",
                    short_name(function)
                );
                Err(failure.explain(headline, "lambda:GetPolicy"))
            }
        }
    }

    /// Deletes one version. It takes a number, since a call without one deletes the whole function.
    pub async fn delete_version(&self, function: &str, version: u64) -> Result<()> {
        let request = self
            .client(function)
            .await?
            .delete_function()
            .function_name(function);
        match request
            .qualifier(version.to_string())
            .send()
            .await
            .map_err(AwsFailure::from)
        {
            Err(failure) if failure.code != NOT_FOUND => {
                let headline = format!(
                    "cannot delete version {version} of `{}`",
                    short_name(function)
                );
                Err(failure.explain(headline, "lambda:DeleteFunction"))
            }
            _ => Ok(()),
        }
    }
}

fn cannot_invoke(failure: &AwsFailure, function: &str) -> Error {
    let headline = format!("cannot send `{}` its smoke event", short_name(function));
    failure.explain(headline, "lambda:InvokeFunction")
}
