//! Which of a project's artifacts are meant for its other stacks.

use std::collections::BTreeSet;
use std::sync::Arc;

use crate::config::Stack;
use crate::deploy::{RunContext, StackContext};
use crate::log::OrLog as _;
use crate::name::Name;
use crate::records::stored_artifact::{ArtifactRole, StoredArtifacts};
use crate::terraform::plan::Plan;

/// The artifacts that this plan leaves unused and another stack uses, or for all we know may.
pub async fn for_other_stacks(
    cx: &StackContext<'_>,
    plan: &Plan,
    artifacts: &StoredArtifacts,
) -> BTreeSet<Name> {
    let unused = artifacts
        .iter()
        .filter(|(_, code)| code.role == ArtifactRole::Unused);
    let unused: BTreeSet<Name> = unused.map(|(name, _)| name.clone()).collect();
    let mut kinds = plan.resource_changes.iter().map(|resource| &resource.kind);
    let has_code = kinds.any(|kind| kind.starts_with("aws_lambda_"));
    let mut theirs = BTreeSet::new();
    let stacks = cx.run.project.stacks.iter();
    for other in stacks.filter(|other| other.name != cx.stack.name) {
        if !has_code || theirs == unused {
            return unused;
        }
        let Some(deployed) = deployed_on(cx.run, other).await else {
            return unused;
        };
        let uses = |name: &&Name| {
            deployed
                .get(*name)
                .is_some_and(|it| it.role != ArtifactRole::Unused)
        };
        theirs.extend(unused.iter().filter(uses).cloned());
    }
    theirs
}

/// What a stack runs, as first read in this run. None before its first apply, or if this role
/// cannot read its bucket.
pub(super) async fn deployed_on(run: &RunContext, stack: &Stack) -> Option<Arc<StoredArtifacts>> {
    let read = async || {
        let deployed = async {
            StackContext::open(run, stack)
                .await?
                .history
                .deployed()
                .await
        };
        let deployed = deployed.await.or_log(format_args!("read `{}`", stack.name));
        Ok(deployed.filter(|all| !all.is_empty()).map(Arc::new))
    };
    run.known
        .deployed
        .get(stack.name.clone(), read)
        .await
        .ok()?
}
