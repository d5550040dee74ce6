//! Finds out which code a stack's aliases give their callers. This needs no `release` table.

use std::collections::BTreeMap;

use futures_util::{StreamExt as _, stream};
use serde::Serialize;
use serde_json::Value;

use super::planned::{ALIAS, FUNCTION, of_kind};
use crate::aws::Access;
use crate::aws::aliases::Routing;
use crate::aws::lambda::{Lambda, short_name};
use crate::digest::Sha256;
use crate::error::{Error, Result};
use crate::name::Name;
use crate::records::entry::Aliases;
use crate::records::record::FullPlan;
use crate::records::stored_artifact::{self, StoredArtifacts};
use crate::terraform::plan::Plan;
use crate::terraform::tool::State;

/// Lambda allows few control calls a second.
const CALLS_AT_ONCE: usize = 4;

/// One alias, as `status --json` prints it.
#[derive(Serialize)]
pub struct Served {
    pub arn: String,
    pub artifact: Name,
    pub version: String,
    pub weights: BTreeMap<String, f64>,
    /// The code of `version`.
    pub sha256: Sha256,
    /// The code that Terraform has given the function.
    pub applied: Sha256,
}

#[derive(Default)]
pub struct ServedReading {
    pub aliases: Vec<Served>,
    /// One for each alias that could not be read.
    pub errors: Vec<Error>,
}

impl Served {
    /// A sentence, if its callers do not all get the code that was applied.
    pub fn difference(&self) -> Option<String> {
        let routing = Routing {
            primary: self.version.clone(),
            weights: self.weights.clone(),
        };
        let fact = format!("`{}` serves {routing}.", short_name(&self.arn));
        let (served, applied) = (self.sha256.short(), self.applied.short());
        if self.sha256 != self.applied {
            return Some(format!(
                "{fact} Version {} has the code {served}, and not {applied}, which was applied.",
                self.version
            ));
        }
        (!self.weights.is_empty()).then_some(fact)
    }
}

/// The aliases that a plan knows the ARNs of.
pub fn in_plan(plan: &Plan, artifacts: &StoredArtifacts) -> Aliases {
    let aliases: Vec<_> = of_kind(plan, ALIAS).collect();
    if aliases.is_empty() {
        return Aliases::new();
    }
    let functions: Vec<_> = of_kind(plan, FUNCTION).collect();
    pair(
        functions.iter().map(|function| function.after()),
        aliases.iter().map(|alias| alias.after()),
        artifacts,
    )
}

/// Whether a plan makes an alias, whose ARN only the state will have.
pub fn makes_alias(plan: &Plan) -> bool {
    of_kind(plan, ALIAS).any(|alias| alias.is_new())
}

pub fn in_state(state: &State, artifacts: &StoredArtifacts) -> Aliases {
    let of = |kind: &'static str| {
        let instances = state
            .instances
            .iter()
            .filter(move |instance| instance.kind == kind);
        instances.map(|instance| &instance.attributes)
    };
    pair(of(FUNCTION), of(ALIAS), artifacts)
}

fn pair<'a>(
    functions: impl Iterator<Item = &'a Value>,
    aliases: impl Iterator<Item = &'a Value>,
    artifacts: &StoredArtifacts,
) -> Aliases {
    let owners = functions.filter_map(|function| {
        let (name, artifact) = stored_artifact::owner(function, artifacts)?;
        (!artifact.placeholder).then_some((function["arn"].as_str()?, name))
    });
    let owners: BTreeMap<&str, &Name> = owners.collect();
    let paired = aliases.filter_map(|alias| {
        let arn = alias["arn"].as_str()?;
        let name = *owners.get(arn.rsplit_once(':')?.0)?;
        Some((arn.to_owned(), name.clone()))
    });
    paired.collect()
}

/// Whether Terraform leaves this alias's version to others. If not, its plan shows any drift.
pub fn is_ignored(full_plan: FullPlan<'_>, arn: &str) -> bool {
    let mut aliases = of_kind(full_plan.plan, ALIAS);
    let alias = aliases.find(|alias| alias.text("arn") == Some(arn));
    let block = alias.and_then(|alias| full_plan.source?.block_of(alias.resource));
    block.is_some_and(|block| block.ignores("function_version"))
}

/// Asks Lambda. An alias that has been deleted is left out, since a plan shows that.
pub async fn read(access: &Access, aliases: &Aliases, applied: &StoredArtifacts) -> ServedReading {
    let reads = stream::iter(aliases).map(async |(arn, name)| {
        let (Some((function, alias)), Some(applied)) = (arn.rsplit_once(':'), applied.get(name))
        else {
            return Ok(None);
        };
        let lambda = Lambda::new(access, None).await?;
        let Some(found) = lambda.alias(function, alias).await? else {
            return Ok(None);
        };
        let Routing { primary, weights } = found.routing;
        let version = lambda.version(function, &primary).await?;
        Result::<_>::Ok(version.map(|version| Served {
            arn: arn.clone(),
            artifact: name.clone(),
            version: primary,
            weights,
            sha256: version.sha256,
            applied: applied.sha256,
        }))
    });
    let mut reading = ServedReading::default();
    for result in reads.buffered(CALLS_AT_ONCE).collect::<Vec<_>>().await {
        match result {
            Ok(served) => reading.aliases.extend(served),
            Err(error) => reading.errors.push(error),
        }
    }
    reading
}
