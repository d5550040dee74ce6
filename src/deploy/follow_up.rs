//! What Terraform's apply leaves undone or unchecked.

use super::outcome::Ending;
use super::plan::{InitializedStack, Locking, PlanOutcome};
use super::propose::Purpose;
use super::{StackContext, offer};
use crate::aws::Access;
use crate::aws::lambda::{Lambda, NewCode};
use crate::deploy::live::{self, Checked, Mismatch};
use crate::error::{Error, Result};
use crate::package::Form;
use crate::records::record::Restore;
use crate::records::record::seal::{self, FUNCTION_PARTS};
use crate::records::stored_artifact::{self, StoredArtifacts};
use crate::terraform::plan::Action;
use crate::terraform::tool::{PlanOptions, SavedPlan};
use crate::ui;

/// Checks that each function runs the code that its state says. If so, the ending is `success`,
/// given the number of functions that this role may not read. If not, it offers a plan that puts
/// the code back.
pub async fn confirm_live(
    cx: &StackContext<'_>,
    stack: InitializedStack,
    success: impl FnOnce(usize) -> Ending,
) -> Result<Ending> {
    let Checked { mismatches, denied } = check_live(&stack).await.map_err(|error| {
        error.within("Terraform has nothing left to do, but the live code could not be checked")
    })?;
    // The provider may assume a role in another account, which this process does not have.
    denied.iter().for_each(ui::warn);
    if mismatches.is_empty() {
        return Ok(success(denied.len()));
    }
    let purpose = Purpose {
        restores: mismatches.iter().filter_map(Mismatch::restore).collect(),
        ..Purpose::default()
    };
    let planned = stack.plan(Locking::NoLock).await?;
    let offer = offer::record(
        cx,
        planned.full_plan(),
        planned.artifacts().clone(),
        purpose,
    )
    .await?;
    Ok(Ending::WrongLiveCode { mismatches, offer })
}

async fn check_live(stack: &InitializedStack) -> Result<Checked> {
    if stack.artifacts.values().all(|one| one.placeholder) {
        return Ok(Checked::default());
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
        None => Ok(Checked::default()),
    }
}

/// Plans the aliases and permissions that Lambda deleted along with a replaced function, which only
/// a second plan shows. None if nothing was lost.
pub async fn plan_lost_parts(applied: &PlanOutcome) -> Result<Option<SavedPlan>> {
    let all = applied.saved.plan.resource_changes.iter();
    let parts = all.filter(|one| FUNCTION_PARTS.contains(&one.kind.as_str()));
    let kept = parts.filter(|one| matches!(one.action(), Action::NoOp | Action::Update));
    let targets: Vec<String> = kept.map(|one| one.address.clone()).collect();
    if targets.is_empty() || !seal::replaces_a_function(&applied.saved.plan) {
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
