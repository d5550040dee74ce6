//! Keeps code that has failed its release on one stack out of the stacks after it.
//!
//! The run in which it failed holds them back anyway. This is for the next run, whose merge may be
//! unrelated, and which finds the failed change still waiting on the later stack.

use super::PlannedReleases;
use crate::deploy::identity::Identity;
use crate::deploy::plan::MadePlan;
use crate::deploy::{StackContext, traces};
use crate::error::{Error, Result};
use crate::records::release_log::ReleaseLog;
use crate::store::Store;
use crate::ui;

/// Refuses a plan that gives a function a new version with code that has failed on an earlier stack.
pub async fn require_no_failure(
    cx: &StackContext<'_>,
    subject: MadePlan<'_>,
    intent: &PlannedReleases<'_>,
) -> Result<()> {
    let changed = intent.changed();
    let source = cx.stack.promote_from.as_ref();
    for other in traces::earlier(cx.run, cx.stack) {
        // A source has made this check itself, and its own earlier stacks may be out of this job's reach.
        let counts = source.is_none_or(|source| *source == other.name);
        if subject.source.is_rollback
            || !counts
            || !changed.iter().any(|name| other.releases.contains_key(name))
        {
            continue;
        }
        let read = async {
            let store = if other.storage == cx.stack.storage {
                cx.store.clone()
            } else {
                Store::of_stack(&cx.run.project, other).await?
            };
            let (identity, _) = Identity::find(&cx.run.project, other, &store).await?;
            ReleaseLog::open(&store, &identity.key).await
        };
        let standings = match read.await {
            Ok(log) => log.standings(),
            Err(error) if source.is_none() && other.storage != cx.stack.storage => {
                ui::warn(error.within(format!(
                    "cannot tell whether this code has failed on `{}`",
                    other.name
                )));
                continue;
            }
            Err(error) => return Err(error),
        };
        for name in &changed {
            let sha256 = subject.artifacts[name].sha256;
            if standings
                .get(name)
                .is_some_and(|standing| standing.failed_code.contains(&sha256))
            {
                let (other, hash) = (&other.name, sha256.short());
                return Err(Error::refused(format!("the code {hash} of `{name}` has failed its release on `{other}`"))
                    .detail("Nothing was changed.")
                    .help(format!("merge a fix or a revert; or release it there with `lambdaseal plan --stack {other} --release {name}`, then run this again")));
            }
        }
    }
    Ok(())
}
