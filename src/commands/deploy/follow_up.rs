//! What Terraform's apply leaves undone or unchecked.

use super::{Occasion, Session, Workbench};
use crate::aws::lambda::{Lambda, NewCode};
use crate::error::{Error, Result};
use crate::github::summary;
use crate::review::gate::Ticket;
use crate::review::live;
use crate::review::record::seal::{self, FUNCTION_PARTS};
use crate::review::stored_artifact::{self, StoredArtifacts};
use crate::terraform::plan::Action;
use crate::terraform::tool::{PlanOptions, SavedPlan};
use crate::ui;

impl Session<'_> {
    /// Fails, offering a record that puts it right, if a function runs other code than its state says.
    /// Returns how many functions this role may not read.
    pub(super) async fn confirm_live(&self, bench: &Workbench) -> Result<usize> {
        if bench
            .artifacts
            .values()
            .all(|artifact| artifact.placeholder)
        {
            return Ok(0);
        }
        let unchecked = |error: Error| {
            error.within("Terraform has nothing left to do, but the live code could not be checked")
        };
        let Some(state) = bench.terraform.state().await.map_err(unchecked)? else {
            return Ok(0);
        };
        let artifacts = stored_artifact::artifacts(&bench.artifacts);
        let checked = live::check(&state, &artifacts).await;
        let live::Checked { mismatches, denied } = checked.map_err(unchecked)?;
        // The provider may assume a role in another account, which this process does not have.
        denied.iter().for_each(ui::warn);
        if mismatches.is_empty() {
            return Ok(denied.len());
        }
        let error =
            Error::new("Terraform has nothing left to do, but the live code is not the artifact");
        let error = mismatches
            .iter()
            .map(live::Mismatch::describe)
            .fold(error, Error::detail);
        let restores = mismatches
            .iter()
            .filter_map(live::Mismatch::restore)
            .collect();
        let saved = bench.plan().await?;
        let occasion = Occasion {
            pull: None,
            restores,
        };
        let fresh = self
            .record_afresh(&saved, bench.artifacts.clone(), occasion)
            .await?;
        ui::note(&fresh.markdown);
        summary::append(&fresh.markdown)?;
        Err(fresh.offer(error.detail("An update failed unseen, or the code was changed by hand.")))
    }
}

/// Lambda deletes a function's aliases and permissions with it, which only a second plan shows.
pub async fn plan_lost_parts(bench: &Workbench, applied: &SavedPlan) -> Result<Option<SavedPlan>> {
    let all = applied.plan.resource_changes.iter();
    let parts = all.filter(|one| FUNCTION_PARTS.contains(&one.kind.as_str()));
    let kept = parts.filter(|one| matches!(one.action(), Action::NoOp | Action::Update));
    let targets: Vec<String> = kept.map(|one| one.address.clone()).collect();
    if targets.is_empty() || !seal::replaces_a_function(&applied.plan) {
        return Ok(None);
    }
    let options = PlanOptions {
        targets,
        ..bench.options()
    };
    let second = bench.terraform.plan(&options).await?;
    Ok((second.plan.counts().add > 0).then_some(second))
}

/// Puts back the code that a record says was changed by hand.
pub async fn restore(ticket: &Ticket, artifacts: &StoredArtifacts) -> Result<()> {
    for restore in &ticket.record().restores {
        let lambda = Lambda::new(None).await?;
        let live = lambda.live_code(&restore.function).await?;
        let live = live.filter(|live| live.sha256 == restore.live);
        let (Some(live), Some(artifact)) = (live, artifacts.get(&restore.artifact)) else {
            continue;
        };
        let code = match (&artifact.image_uri, &artifact.bucket, &artifact.key) {
            (Some(uri), ..) => NewCode::Image(uri),
            (_, Some(bucket), Some(key)) => NewCode::Zip {
                bucket,
                key,
                version_id: artifact.version_id.as_deref(),
            },
            _ => {
                return Err(Error::new(format!("cannot restore `{}`", restore.artifact))
                    .detail("It is in the local store, which Lambda cannot read."));
            }
        };
        lambda.update_code(&restore.function, code, &live).await?;
    }
    Ok(())
}
