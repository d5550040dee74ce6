//! The earlier builds from which a run may take dependencies, or whole zips.

use std::collections::BTreeMap;

use futures_util::{StreamExt as _, stream};

use crate::config::{Project, Target};
use crate::deploy::identity::Identity;
use crate::deploy::{StackContext, merges, read_comments};
use crate::error::Result;
use crate::log::OrLog as _;
use crate::name::Name;
use crate::package::runtimes::{Family, Runtime};
use crate::package::{self, Artifact, Earlier, Packaged, REQUESTS_AT_ONCE};
use crate::store::Store;

/// Builds the targets for a plan. They take what they can from the zips that the stack runs and, with
/// `skip_unchanged`, from those of the pull request's last plan. With `--all` they take nothing.
pub(super) async fn package(
    cx: &StackContext<'_>,
    targets: &[&Target],
) -> Result<BTreeMap<Name, Packaged>> {
    let (mut earlier, mut planned) = (Earlier::in_store(&cx.store), None);
    if !cx.run.plans_all {
        let deployed = cx.history.deployed().await?;
        deployed.values().for_each(|code| earlier.add_applied(code));
    }
    if let (Some(pull), true) = (cx.run.planned_pull, cx.run.skips_unchanged()) {
        planned = Some((pull, earlier.expect_planned()));
    }
    let look_up = async {
        if let Some((pull, sender)) = planned {
            let last = last_plan(cx, pull).await.or_log("read the last plan");
            sender
                .send(last.unwrap_or_default())
                .or_log("hand on the last plan");
        }
        std::future::pending().await
    };
    tokio::select! {
        packaged = package::package_for_plan(&cx.run.project, targets, &cx.store, earlier) => packaged,
        never = look_up => never,
    }
}

async fn last_plan(cx: &StackContext<'_>, pull: u64) -> Result<Vec<Artifact>> {
    let Some(id) = read_comments::plan_on(cx, pull).await? else {
        return Ok(Vec::new());
    };
    let about = &merges::record(cx, id).await?.about;
    let own = about
        .artifacts
        .values()
        .filter(|_code| about.pull == Some(pull));
    Ok(own.map(|code| code.artifact()).collect())
}

/// What the stacks that share the project's store run, for `package`. A history that cannot be read
/// only costs a full build.
pub async fn of_project(
    project: &Project,
    targets: &[&Target],
    store: &Store,
    all: bool,
) -> Earlier {
    let stacks = project
        .stacks
        .iter()
        .filter(|stack| stack.storage == project.storage);
    let installs =
        |target: &&Target| matches!(Runtime::of(target).family, Family::Python | Family::Node);
    if stacks.clone().next().is_none() || !targets.iter().any(installs) {
        return Earlier::default();
    }
    let mut earlier = Earlier::in_store(store);
    if all {
        return earlier;
    }
    let reads = stream::iter(stacks).map(async |stack| {
        let (_, history) = Identity::find(project, stack, store).await?;
        history.deployed().await
    });
    let mut reads = reads.buffered(REQUESTS_AT_ONCE);
    while let Some(deployed) = reads.next().await {
        let deployed = deployed
            .or_log("read a stack's history")
            .unwrap_or_default();
        deployed.values().for_each(|code| earlier.add_applied(code));
    }
    earlier
}
