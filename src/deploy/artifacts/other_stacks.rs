//! Which of a project's artifacts are meant for its other stacks.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use tokio::sync::{Mutex, OnceCell};

use crate::config::Stack;
use crate::deploy::{RunContext, StackContext};
use crate::log::OrLog as _;
use crate::name::Name;
use crate::records::stored_artifact::{Role, StoredArtifacts};
use crate::terraform::plan::Plan;

pub(super) type DeployedCache = Mutex<BTreeMap<Name, Arc<OnceCell<Deployed>>>>;
type Deployed = Option<Arc<StoredArtifacts>>;

/// The artifacts that this plan leaves unused and another stack uses, or for all we know may.
pub async fn for_other_stacks(
    cx: &StackContext<'_>,
    plan: &Plan,
    artifacts: &StoredArtifacts,
) -> BTreeSet<Name> {
    let unused = artifacts.iter().filter(|(_, one)| one.role == Role::Unused);
    let unused: BTreeSet<Name> = unused.map(|(name, _)| name.clone()).collect();
    let mut kinds = plan.resource_changes.iter().map(|one| &one.kind);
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
                .is_some_and(|it| it.role != Role::Unused)
        };
        theirs.extend(unused.iter().filter(uses).cloned());
    }
    theirs
}

/// What a stack runs, as first read in this run. None before its first apply, or if this role
/// cannot read its bucket.
pub(super) async fn deployed_on(run: &RunContext, stack: &Stack) -> Deployed {
    let mut cells = run.checkout.deployed.lock().await;
    let cell = cells.entry(stack.name.clone()).or_default().clone();
    drop(cells);
    let read = async || {
        let deployed = async {
            StackContext::open(run, stack)
                .await?
                .history
                .deployed()
                .await
        };
        let deployed = deployed.await.or_log(format_args!("read `{}`", stack.name));
        deployed.filter(|all| !all.is_empty()).map(Arc::new)
    };
    cell.get_or_init(read).await.clone()
}
