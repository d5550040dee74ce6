//! Rolls a released function back by moving its alias, with no Terraform.
//!
//! The older version has its own settings, so they come back with the code. Terraform keeps the newer
//! code, and the pin keeps it from the traffic.

use std::collections::BTreeSet;

use super::note;
use crate::aws::lambda::Lambda;
use crate::deploy::StackContext;
use crate::error::{Error, Result};
use crate::name::Name;
use crate::records::release::Standings;
use crate::release::way_back::{self, Retreat};

/// The standings of the functions that are released through an alias.
pub fn with_alias(cx: &StackContext<'_>) -> Standings {
    let mut standings = cx.releases.standings();
    standings.retain(|_, standing| standing.alias.is_some());
    standings
}

/// Finds where the aliases of these functions go back to. It fails if one has no earlier version,
/// unless `may_lack` says that others are enough.
pub async fn find(
    cx: &StackContext<'_>,
    standings: &Standings,
    may_lack: bool,
) -> Result<Vec<Retreat>> {
    let (lambda, mut retreats) = (Lambda::new(cx.store.access(), None).await?, Vec::new());
    let mut stranded = None;
    for (name, standing) in standings {
        let found = way_back::find(&lambda, name, standing).await?;
        stranded = stranded.or(found.is_empty().then_some(name));
        retreats.extend(found);
    }
    match stranded {
        Some(name) if !may_lack => Err(no_earlier_version(cx, name)),
        _ => Ok(retreats),
    }
}

pub fn no_earlier_version(cx: &StackContext<'_>, name: &Name) -> Error {
    Error::new(format!(
        "`{}` has no earlier released version of `{name}` to go back to",
        cx.stack.name
    ))
    .detail("A version that has failed or been rolled back does not count. Nothing was changed.")
    .help(format!(
        "see `lambdaseal history`, and choose a zip with `lambdaseal plan --pin {name}=HASH`"
    ))
}

/// Pins the functions and moves their aliases.
///
/// The pin is noted first. So if the run dies before a call, the next goes to the same version, and
/// not further back.
pub async fn make(cx: &StackContext<'_>, retreats: &[Retreat]) -> Result<()> {
    let mut standings = cx.releases.standings();
    for retreat in retreats {
        retreat.pin(&mut standings, cx.releases.position() + 1);
    }
    note(cx, standings.clone(), Vec::new()).await?;
    let lambda = Lambda::new(cx.store.access(), None).await?;
    let moves =
        futures_util::future::join_all(retreats.iter().map(|retreat| retreat.make(&lambda))).await;
    let (mut moved, mut errors) = (BTreeSet::new(), Vec::new());
    for (retreat, result) in retreats.iter().zip(moves) {
        match result {
            Ok(()) => _ = moved.insert(retreat.name.clone()),
            Err(error) => {
                errors.push(error.within(format!("`{}` was not rolled back", retreat.name)))
            }
        }
    }
    if !moved.is_empty() {
        let noted = note(cx, standings, moved.into_iter().collect()).await;
        errors.extend(noted.err().map(|error| {
            error.within("the aliases have been moved, but the history does not say so")
        }));
    }
    Error::gather(errors, |_count| "the rollback did not finish".to_owned())
}
