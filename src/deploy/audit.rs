//! What an auditor wants to know of a run: who is behind it, and whether what it deploys is merged.

use super::StackContext;
use super::timeline::Timeline;
use crate::config::Code;
use crate::error::Result;
use crate::gate::Review;
use crate::log::OrLog as _;
use crate::records::entry::{Audit, HistoryEntry};
use crate::records::history::History;
use crate::records::stored_artifact::{ArtifactRole, StoredArtifacts};
use crate::ui;

/// Leaves out what Terraform itself writes, such as its lock file.
const OF_THE_TOOL: &str = ":!*.terraform*";
/// The files that Terraform is configured with, wherever they are.
const CONFIGURATION: [&str; 6] = [
    "*.tf",
    "*.tf.json",
    "*.tofu",
    "*.tfvars",
    "*.hcl",
    OF_THE_TOOL,
];

/// Who started the run. Away from a workflow, that is git's user or else the system's.
pub fn actor(cx: &StackContext<'_>) -> Option<String> {
    let of_git = || cx.run.git.ask(&["config", "user.email"]);
    cx.run
        .workflow
        .actor
        .clone()
        .or_else(of_git)
        .or_else(|| std::env::var("USER").ok())
}

/// `review` is given if the run applies something.
pub async fn of_run(
    cx: &StackContext<'_>,
    timeline: &Timeline,
    review: Option<&Review>,
    artifacts: &StoredArtifacts,
) -> Result<Audit> {
    let merged = timeline
        .merges
        .pulls
        .iter()
        .filter(|merge| merge.pull.merged);
    let mut audit = Audit {
        pulls: merged.map(|merge| merge.pull.number).collect(),
        ..Audit::default()
    };
    if let Some(review) = review {
        let is_aside = timeline.destination.is_none() && !review.record().about.is_rollback();
        audit.unmerged =
            (is_aside && timeline.checkout.is_some()) || pins_unmerged_code(cx, artifacts).await?;
        audit.uncommitted = has_uncommitted_edits(cx);
        audit.approved_by = approvers(cx).await.unwrap_or_else(|error| {
            ui::warn(error.within("the history will not say who approved this run"));
            Vec::new()
        });
    }
    Ok(audit)
}

async fn approvers(cx: &StackContext<'_>) -> Result<Vec<String>> {
    match (
        cx.run.github()?,
        cx.run.workflow.run_id,
        &cx.stack.environment,
    ) {
        (Some(client), Some(run_id), Some(environment)) => {
            client.approvers(run_id, environment).await
        }
        _ => Ok(Vec::new()),
    }
}

/// Whether git lacks an edit to any file that it tracks, or a new file among the configuration and the functions' sources.
fn has_uncommitted_edits(cx: &StackContext<'_>) -> bool {
    let project = &cx.run.project;
    let sources = project
        .targets
        .values()
        .filter_map(|target| match &target.code {
            Code::Source(source) => Some(&source.path),
            _ => None,
        });
    let paths = sources
        .chain(&project.file)
        .filter(|path| path.starts_with(&cx.run.git.root));
    let paths: Vec<String> = paths
        .map(|path| format!(":(literal){}", path.display()))
        .collect();
    let mut args = vec!["status", "--porcelain", "--untracked-files=all", "--"];
    args.extend(
        CONFIGURATION
            .into_iter()
            .chain(paths.iter().map(String::as_str)),
    );
    let tracked = ["diff", "--name-only", "HEAD", "--", ".", OF_THE_TOOL];
    [&args[..], &tracked]
        .into_iter()
        .any(|args| cx.run.git.ask(args).is_some_and(|edits| !edits.is_empty()))
}

/// Whether a pin brings in code that no stack has had from a merged commit.
async fn pins_unmerged_code(cx: &StackContext<'_>, artifacts: &StoredArtifacts) -> Result<bool> {
    'pins: for pin in artifacts
        .values()
        .filter(|code| code.pinned && code.role == ArtifactRole::Deployed)
    {
        let has_it = |entry: HistoryEntry| {
            let is_merged =
                entry.is_deployment() && !entry.audit.unmerged && !entry.audit.uncommitted;
            let mut used = entry
                .artifacts
                .values()
                .filter(|code| code.role != ArtifactRole::Unused);
            (is_merged && used.any(|code| !code.pinned && code.sha256 == pin.sha256)).then_some(())
        };
        let had_it =
            async |history: &History| Result::<_>::Ok(history.latest(has_it).await?.is_some());
        if had_it(&cx.history).await? {
            continue;
        }
        for stack in cx
            .run
            .project
            .stacks
            .iter()
            .filter(|stack| stack.name != cx.stack.name)
        {
            let read = async { had_it(&StackContext::open(cx.run, stack).await?.history).await };
            if read.await.or_log("read another stack's history") == Some(true) {
                continue 'pins;
            }
        }
        return Ok(true);
    }
    Ok(false)
}
