//! Reads and moves a function's aliases.

use std::collections::{BTreeMap, HashMap};

use aws_sdk_lambda::types::{AliasRoutingConfiguration, ProvisionedConcurrencyStatusEnum};

use super::AwsFailure;
use super::lambda::{Lambda, NOT_FOUND, short_name};
use crate::error::Result;

/// The versions that an alias sends its calls to.
#[derive(Clone, Debug, PartialEq)]
pub struct Routing {
    /// It gets the calls that no weight takes.
    pub primary: String,
    /// By version, a share of the calls from 0 to 1.
    pub weights: BTreeMap<String, f64>,
}

pub struct Alias {
    pub routing: Routing,
    /// It changes with each update.
    revision: Option<String>,
}

/// How far an alias's provisioned concurrency is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Warmth {
    Warming,
    Ready,
    Failed,
}

impl Routing {
    /// All the calls go to one version.
    pub fn to(version: &str) -> Self {
        Self {
            primary: version.to_owned(),
            weights: BTreeMap::new(),
        }
    }

    /// The same, with a share of the calls for another version.
    pub fn with_share(mut self, version: &str, percent: u32) -> Self {
        let weight = f64::from(percent) / 100.0;
        self.weights.insert(version.to_owned(), weight);
        self
    }

    pub(super) fn of(primary: Option<String>, routing: Option<AliasRoutingConfiguration>) -> Self {
        let weights = routing.and_then(|routing| routing.additional_version_weights);
        Self {
            primary: primary.unwrap_or_default(),
            weights: weights.into_iter().flatten().collect(),
        }
    }
}

/// Such as "version 7", or "version 7, with 10% of the calls going to version 8".
impl std::fmt::Display for Routing {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "version {}", self.primary)?;
        for (version, weight) in &self.weights {
            let percent = (weight * 1000.0).round() / 10.0;
            write!(
                f,
                ", with {percent}% of the calls going to version {version}"
            )?;
        }
        Ok(())
    }
}

impl Lambda {
    /// None if the alias or its function does not exist.
    pub async fn alias(&self, function: &str, alias: &str) -> Result<Option<Alias>> {
        let request = self.client(function).await?.get_alias();
        let reply = request.function_name(function).name(alias).send().await;
        match reply.map_err(AwsFailure::from) {
            Ok(reply) => Ok(Some(Alias {
                routing: Routing::of(reply.function_version, reply.routing_config),
                revision: reply.revision_id,
            })),
            Err(failure) if failure.code == NOT_FOUND => Ok(None),
            Err(failure) => {
                let headline = format!("cannot read the alias `{}:{alias}`", short_name(function));
                Err(failure.explain(headline, "lambda:GetAlias"))
            }
        }
    }

    /// Gives an alias other versions in one call, unless it has changed since `over` was read.
    pub async fn route(
        &self,
        function: &str,
        alias: &str,
        over: &Alias,
        to: &Routing,
    ) -> Result<()> {
        // The weights are sent even if there are none, because only that clears them.
        let weights: HashMap<String, f64> = to.weights.clone().into_iter().collect();
        let weights =
            AliasRoutingConfiguration::builder().set_additional_version_weights(Some(weights));
        let request = self.client(function).await?.update_alias();
        let request = request
            .function_name(function)
            .name(alias)
            .function_version(&to.primary)
            .routing_config(weights.build())
            .set_revision_id(over.revision.clone());
        request.send().await.map(drop).map_err(|error| {
            let headline = format!("cannot move the alias `{}:{alias}`", short_name(function));
            AwsFailure::from(error).explain(headline, "lambda:UpdateAlias")
        })
    }

    /// None if the alias has no provisioned concurrency.
    pub async fn warmth(&self, function: &str, alias: &str) -> Result<Option<Warmth>> {
        let request = self
            .client(function)
            .await?
            .get_provisioned_concurrency_config();
        let reply = request
            .function_name(function)
            .qualifier(alias)
            .send()
            .await;
        match reply.map_err(AwsFailure::from) {
            Ok(reply) => Ok(Some(match reply.status {
                Some(ProvisionedConcurrencyStatusEnum::Ready) => Warmth::Ready,
                Some(ProvisionedConcurrencyStatusEnum::Failed) => Warmth::Failed,
                _ => Warmth::Warming,
            })),
            Err(failure) if failure.status == Some(404) => Ok(None),
            Err(failure) => {
                let name = short_name(function);
                let headline =
                    format!("cannot read the provisioned concurrency of `{name}:{alias}`");
                Err(failure.explain(headline, "lambda:GetProvisionedConcurrencyConfig"))
            }
        }
    }
}
