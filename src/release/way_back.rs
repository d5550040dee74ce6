//! Takes aliases back without Terraform: for `rollback`, and for `recover` after a runner has died.

use std::collections::BTreeSet;

use super::machine::{ReleaseDecision, without_weight};
use super::steer::AliasOf;
use crate::aws::aliases::Routing;
use crate::aws::lambda::Lambda;
use crate::digest::Sha256;
use crate::error::{Error, Result};
use crate::name::Name;
use crate::records::release::{
    ReleaseState, ReleasedVersion, ReleasedVersions, Standing, Standings,
};

/// One alias that a rollback moves.
pub struct Retreat {
    pub name: Name,
    function: String,
    alias: String,
    /// Such as `orders:live`.
    pub label: String,
    pub from: Routing,
    pub to: ReleasedVersion,
    /// The pull requests whose changes it takes out.
    pub pulls: BTreeSet<u64>,
}

/// The history entry of the deploy that a rollback of this function would undo.
pub fn last_deploy(standing: &Standing) -> usize {
    match standing.state {
        ReleaseState::Pending { .. } => usize::MAX,
        ReleaseState::Failed { .. } | ReleaseState::HeldBack { .. } => standing.newest.entry,
        _ => standing.last_released().map_or(0, |last| last.change.entry),
    }
}

/// The version to go back to. None if there is no earlier one.
///
/// After versions 6 and 7 were released, that is 6. If 8 has failed since, or the alias is found on a
/// version that was never released, it is 7: the last deploy is the one that is undone.
fn earlier<'a>(
    standing: &Standing,
    versions: &'a ReleasedVersions,
    primary: &str,
) -> Option<&'a ReleasedVersion> {
    let released = &versions.released;
    match released
        .iter()
        .position(|released| released.version == primary)
    {
        Some(now) if standing.is_unreleased() => released.get(now),
        Some(now) => released.get(now.checked_sub(1)?),
        None => released.last(),
    }
}

/// Finds where each alias of an artifact goes back to. Empty if none has an earlier version.
pub async fn find(lambda: &Lambda, name: &Name, standing: &Standing) -> Result<Vec<Retreat>> {
    let mut retreats = Vec::new();
    for (alias, versions) in aliases(lambda, standing) {
        let from = alias.read().await?.routing;
        let Some(to) = earlier(standing, versions, &from.primary) else {
            continue;
        };
        let found = lambda.version(alias.function, &to.version).await?;
        if found.is_none_or(|found| found.sha256 != to.change.sha256) {
            let (label, hash) = (alias.label(), to.change.sha256.short());
            return Err(Error::new(format!(
                "version {} of `{label}` has been deleted",
                to.version
            ))
            .detail("Nothing was changed.")
            .help(format!(
                "publish its code again with `lambdaseal plan --pin {name}={hash}`"
            )));
        }
        let later = versions
            .released
            .iter()
            .skip_while(|released| released.version != to.version)
            .skip(1);
        let unreleased = standing.is_unreleased().then_some(&standing.newest);
        let undone = later.map(|released| &released.change).chain(unreleased);
        retreats.push(Retreat {
            name: name.clone(),
            function: alias.function.to_owned(),
            alias: alias.alias.to_owned(),
            label: alias.label(),
            pulls: undone
                .flat_map(|change| change.pulls.iter().copied())
                .collect(),
            to: to.clone(),
            from,
        });
    }
    Ok(retreats)
}

/// A hash of where these aliases go, by which an approval names the moves that it has seen. None if
/// there are no moves.
pub fn move_id(retreats: &[Retreat]) -> Option<Sha256> {
    let line = |retreat: &Retreat| {
        format!(
            "{}:{} {}\n",
            retreat.function, retreat.alias, retreat.to.version
        )
    };
    let lines: String = retreats.iter().map(line).collect();
    (!retreats.is_empty()).then(|| Sha256::of(lines))
}

impl Retreat {
    /// Notes the pin. `since` is the number of the log entry that this goes into.
    pub fn pin(&self, standings: &mut Standings, since: usize) {
        if let Some(standing) = standings.get_mut(&self.name) {
            (standing.state, standing.since) = (ReleaseState::Pinned, since);
            let versions = standing.functions.entry(self.function.clone()).or_default();
            versions.serve(&self.to.version, self.to.change.clone());
        }
    }

    /// Moves the alias in one call, unless someone else has moved it since it was read.
    pub async fn make(&self, lambda: &Lambda) -> Result<()> {
        let (function, alias, wanted) =
            (&self.function, &self.alias, Routing::to(&self.to.version));
        let decide = |found: &Routing| match found {
            _ if *found == wanted => ReleaseDecision::Leave,
            _ if *found == self.from => ReleaseDecision::Route(wanted.clone()),
            _ => ReleaseDecision::Yield,
        };
        AliasOf {
            lambda,
            function,
            alias,
        }
        .steer(decide)
        .await
        .map(drop)
    }
}

/// Finds the weights that a release has left behind, and with `clears` takes them away. Returns a
/// sentence for each. It never gives a version more traffic.
pub async fn leftover_weights(
    lambda: &Lambda,
    standings: &Standings,
    clears: bool,
) -> Result<Vec<String>> {
    let mut sentences = Vec::new();
    for standing in standings
        .values()
        .filter(|standing| standing.is_unreleased())
    {
        for (alias, versions) in aliases(lambda, standing) {
            let (Some(newest), Some(found)) = (
                &versions.newest,
                lambda.alias(alias.function, alias.alias).await?,
            ) else {
                continue;
            };
            if !found.routing.weights.contains_key(newest) {
                continue;
            }
            sentences.push(if clears {
                let routing = alias.steer(|found| without_weight(found, newest)).await?;
                format!(
                    "Ended the canary of version {newest}: `{}` serves {routing}.",
                    alias.label()
                )
            } else {
                format!(
                    "A canary was left running: `{}` serves {}.",
                    alias.label(),
                    found.routing
                )
            });
        }
    }
    Ok(sentences)
}

fn aliases<'a>(
    lambda: &'a Lambda,
    standing: &'a Standing,
) -> impl Iterator<Item = (AliasOf<'a>, &'a ReleasedVersions)> {
    standing
        .functions
        .iter()
        .filter_map(move |(function, versions)| {
            let alias = standing.alias.as_deref()?;
            Some((
                AliasOf {
                    lambda,
                    function,
                    alias,
                },
                versions,
            ))
        })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::records::samples::standing;

    #[test]
    fn a_rollback_undoes_the_last_deploy_and_never_goes_forward() {
        let pending = ReleaseState::Pending {
            red_alarms: BTreeSet::new(),
        };
        for (state, primary, expected) in [
            (ReleaseState::Released, "3", Some("2")),
            (ReleaseState::Released, "2", Some("1")),
            (ReleaseState::Released, "1", None),
            (ReleaseState::Pinned, "3", Some("2")),
            // A rollback has noted its pin, and has died before its call.
            (ReleaseState::Pinned, "4", Some("3")),
            (pending.clone(), "3", Some("3")),
            (pending, "4", Some("3")),
        ] {
            let standing = standing(state, &["a", "b", "c"], "d");
            let found = earlier(&standing, &standing.functions["arn"], primary);
            assert_eq!(
                found.map(|found| found.version.as_str()),
                expected,
                "{standing:?}"
            );
        }
    }
}
