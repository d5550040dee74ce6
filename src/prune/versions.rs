//! Finds the published versions that nothing names any more.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};

use super::Policy;
use crate::aws::Access;
use crate::aws::lambda::{Lambda, region_of};
use crate::aws::versions::Published;
use crate::error::Result;
use crate::store::Store;
use crate::terraform::tool::{State, StateInstance};

/// CloudFront's principal in a role's trust, and its replicator in a version's policy.
const EDGE: [&str; 2] = ["edgelambda.amazonaws.com", "replicator.lambda."];

pub struct OldVersion {
    /// Its function's ARN.
    pub function: String,
    pub version: Published,
}

/// The unneeded versions of the functions whose zips are in this store. `released` has the ARNs of
/// the versions that the stacks' release logs name.
pub async fn unneeded(
    store: &Store,
    states: &[State],
    released: &BTreeSet<String>,
    policy: &Policy,
) -> Result<Vec<OldVersion>> {
    let instances: Vec<&StateInstance> = states.iter().flat_map(|state| &state.instances).collect();
    let is_ours = |function: &&&StateInstance| {
        let has_our_zip = function
            .text("s3_key")
            .is_some_and(|key| store.parse_artifact_key(key).is_some());
        function.kind == "aws_lambda_function" && has_our_zip && !is_on_edge(function, &instances)
    };
    let (mut unneeded, mut mapped) = (Vec::new(), BTreeMap::new());
    for function in instances.iter().filter(is_ours) {
        let Some(arn) = function.text("arn") else {
            continue;
        };
        let lambda = Lambda::new(&Access::Usual, region_of(arn)).await?;
        let mut versions = lambda.published(arn).await?;
        // An execution that is still running needs the version that it began on.
        if versions.iter().any(|version| version.is_durable) {
            continue;
        }
        versions.drain(..policy.keep.max(1).min(versions.len()));
        versions.retain(|version| {
            version
                .modified
                .is_some_and(|modified| modified < policy.cutoff)
                && !released.contains(&version.arn)
                && !states.iter().any(|state| names(&state.text, &version.arn))
        });
        if versions.is_empty() {
            continue;
        }
        let mut named = lambda.named_versions(arn).await?;
        named.extend(qualifiers(function, &instances));
        if let Entry::Vacant(region) = mapped.entry(region_of(arn)) {
            region.insert(lambda.mapped_arns(arn).await?);
        }
        let mut own = Vec::new();
        for version in versions {
            if named.contains(&version.number.to_string())
                || mapped[&region_of(arn)].contains(&version.arn)
            {
                continue;
            }
            match lambda.policy(arn, version.number).await? {
                Some(policy) if EDGE.iter().any(|principal| policy.contains(principal)) => {
                    own.clear();
                    break;
                }
                // Something has been allowed to call it.
                Some(_) => {}
                None => own.push(OldVersion {
                    function: arn.to_owned(),
                    version,
                }),
            }
        }
        unneeded.extend(own);
    }
    Ok(unneeded)
}

/// Whether a text has this ARN, and not merely one with a longer number.
fn names(text: &str, arn: &str) -> bool {
    let mut found = text.match_indices(arn);
    found.any(|(start, _)| {
        !text[start + arn.len()..].starts_with(|next: char| next.is_ascii_digit())
    })
}

/// The versions that resources name by number, beside the function's name.
fn qualifiers<'a>(
    function: &'a StateInstance,
    instances: &'a [&StateInstance],
) -> impl Iterator<Item = String> {
    let own = [function.text("function_name"), function.text("arn")];
    let naming = instances
        .iter()
        .filter(move |other| own.contains(&other.text("function_name")));
    let numbers = naming.flat_map(|other| {
        ["qualifier", "function_version", "version"].map(|name| other.text(name))
    });
    numbers.flatten().map(str::to_owned)
}

fn is_on_edge(function: &StateInstance, instances: &[&StateInstance]) -> bool {
    let mut roles = instances
        .iter()
        .filter(|role| role.kind == "aws_iam_role" && role.text("arn") == function.text("role"));
    roles.any(|role| {
        role.text("assume_role_policy")
            .is_some_and(|trust| trust.contains(EDGE[0]))
    })
}
