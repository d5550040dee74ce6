//! What Terraform's apply leaves undone or unchecked.

use super::StackContext;
use super::live::{self, LiveCheck, LiveMismatch};
use super::plan::{InitializedStack, Locking, PlanOutcome};
use super::propose::{self, Proposal, Purpose};
use crate::aws::Access;
use crate::aws::lambda::{Lambda, NewCode};
use crate::error::{Error, Result};
use crate::gate;
use crate::package::Form;
use crate::records::record::Restore;
use crate::records::stored_artifact::{self, StoredArtifacts};
use crate::terraform::tool::{PlanOptions, SavedPlan};
use crate::ui;

/// Checks that each function runs the code that its state says.
pub async fn check_live(stack: &InitializedStack) -> Result<LiveCheck> {
    let checked = compare_live(stack).await.map_err(|error| {
        error.within("Terraform has nothing left to do, but the live code could not be checked")
    })?;
    // The provider may assume a role in another account, which this process does not have.
    checked.denied.iter().for_each(ui::warn);
    Ok(checked)
}

/// Records a plan that puts the right code back.
pub async fn offer_restore(
    cx: &StackContext<'_>,
    stack: InitializedStack,
    mismatches: &[LiveMismatch],
) -> Result<(PlanOutcome, Proposal)> {
    let purpose = Purpose {
        restores: mismatches
            .iter()
            .filter_map(LiveMismatch::restore)
            .collect(),
        ..Purpose::default()
    };
    let planned = stack.plan(Locking::NoLock).await?;
    let offer = propose::run(cx, planned.subject(), purpose).await?;
    Ok((planned, offer))
}

async fn compare_live(stack: &InitializedStack) -> Result<LiveCheck> {
    if stack.artifacts.values().all(|code| code.placeholder) {
        return Ok(LiveCheck::default());
    }
    match stack.terraform.state().await? {
        Some(state) => {
            live::check(
                stack.terraform.access(),
                &state,
                &stored_artifact::artifacts(&stack.artifacts),
            )
            .await
        }
        None => Ok(LiveCheck::default()),
    }
}

/// Plans the aliases and permissions that Lambda deleted along with a replaced function, which only
/// a second plan shows. None if nothing was lost.
pub async fn plan_lost_parts(applied: &PlanOutcome) -> Result<Option<SavedPlan>> {
    let parts = gate::function_parts(&applied.saved.plan);
    let targets: Vec<String> = parts.iter().map(|part| part.address.clone()).collect();
    if targets.is_empty() {
        return Ok(None);
    }
    let options = PlanOptions {
        targets,
        ..applied.stack.options(Locking::Lock)
    };
    let second = applied.stack.terraform.plan(&options).await?;
    Ok((second.plan.counts().add > 0).then_some(second))
}

/// Puts back the code that a record says was changed by hand.
pub async fn restore(
    access: &Access,
    restores: &[Restore],
    artifacts: &StoredArtifacts,
) -> Result<()> {
    for restore in restores {
        let lambda = Lambda::new(access, None).await?;
        let live = lambda.live_code(&restore.function).await?;
        let live = live.filter(|live| live.sha256 == restore.live);
        let (Some(live), Some(artifact)) = (live, artifacts.get(&restore.artifact)) else {
            continue;
        };
        let code = match &artifact.form {
            Form::Image { uri } => NewCode::Image(uri),
            Form::Zip(zip) if let Some(bucket) = &zip.bucket => NewCode::Zip {
                bucket,
                key: &zip.key,
                version_id: zip.version_id.as_deref(),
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
