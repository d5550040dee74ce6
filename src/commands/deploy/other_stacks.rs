//! Which of a project's artifacts are meant for its other stacks.

use std::collections::BTreeSet;

use super::Session;
use crate::config::Stack;
use crate::name::Name;
use crate::review::history::History;
use crate::review::stored_artifact::{Role, StoredArtifacts};
use crate::store::Store;
use crate::terraform::plan::Plan;

impl Session<'_> {
    /// The artifacts that this plan leaves unused and another stack uses, or for all we know may.
    pub(super) async fn for_other_stacks(
        &self,
        plan: &Plan,
        artifacts: &StoredArtifacts,
    ) -> BTreeSet<Name> {
        let unused = artifacts.iter().filter(|(_, one)| one.role == Role::Unused);
        let unused: BTreeSet<Name> = unused.map(|(name, _)| name.clone()).collect();
        let mut kinds = plan.resource_changes.iter().map(|one| &one.kind);
        let has_code = kinds.any(|kind| kind.starts_with("aws_lambda_"));
        let mut theirs = BTreeSet::new();
        let stacks = self.project.stacks.iter();
        for other in stacks.filter(|other| other.name != self.stack.name) {
            if !has_code || theirs == unused {
                return unused;
            }
            let Some(deployed) = self.deployed_on(other).await else {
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

    /// None before its first apply, or if its bucket is one that this role cannot read.
    async fn deployed_on(&self, stack: &Stack) -> Option<StoredArtifacts> {
        let store = Store::of(self.project, &stack.storage).await.ok()?;
        let history = History::open(&store, &stack.name).await.ok()?;
        history.deployed().await.ok().filter(|all| !all.is_empty())
    }
}
