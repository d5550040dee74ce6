//! Showing a plan, or why there is none, in the step summary and on the pull request.

use super::outputs::PlanOutput;
use super::plan_comments::PlanComments;
use crate::deploy::skip::SkipVerdict;
use crate::digest::Sha256;
use crate::error::{Error, Result};
use crate::github::summary;
use crate::name::Name;
use crate::report::render::{self, PlanView, WholePlan};
use crate::terraform::plan::Plan;
use crate::ui;

/// Posts a plan. `environment` is the one in which the stack is approved, if any.
pub async fn post(
    comments: &PlanComments<'_>,
    report: &PlanView<'_>,
    environment: Option<&str>,
) -> Result<PlanOutput> {
    summarize(report)?;
    let url = comments.add_plan(report, environment).await?;
    Ok(output(report, url))
}

/// Prints a plan that belongs on no pull request, such as a rollback's. With `as_json`, stdout is
/// left to the JSON.
pub fn print(report: &PlanView<'_>, as_json: bool) -> Result<PlanOutput> {
    summarize(report)?;
    if !as_json {
        ui::print(render::comment(report));
    }
    Ok(output(report, None))
}

/// Puts the plan in the job's summary, and in the log if it is shown whole nowhere else.
fn summarize(report: &PlanView<'_>) -> Result<()> {
    let whole = WholePlan::of(report, summary::room());
    summary::append(&whole.summary)?;
    // Away from a workflow there is no summary, and the comment's form may be cut short.
    if whole.log.is_some() || (!ui::in_actions() && render::is_cut_short(&render::comment(report)))
    {
        let _group = ui::group(format!("{}: the whole plan", report.stack));
        ui::note(whole.text());
    }
    Ok(())
}

fn output(report: &PlanView<'_>, url: Option<String>) -> PlanOutput {
    let plan_id = report.plan_id.and_then(Sha256::from_hex);
    PlanOutput::new(report.plan, plan_id, url)
}

/// Says that a stack was not planned, because its inputs have not changed.
pub async fn skipped(comments: &PlanComments<'_>, stack: &Name) -> Result<PlanOutput> {
    summary::append(&format!(
        "`{stack}` is skipped: {}.",
        SkipVerdict::Skip.reason()
    ))?;
    comments.add_skipped(stack).await?;
    Ok(PlanOutput::new(&Plan::default(), None, None))
}

/// Replaces the stack's comment with an error, which must hold no secret. The comment then names
/// no plan, so the one that it had no longer counts as reviewed.
pub async fn failure(comments: &PlanComments<'_>, stack: &Name, error: &Error) {
    let run = comments.run;
    let pull = run.workflow.pull.as_ref();
    let head = pull.and_then(|pull| pull.head_sha.as_deref());
    let markdown = render::failure(stack, error, head, run.workflow.run_url().as_deref());
    let posted = async {
        summary::append(&markdown)?;
        comments.add_failure(stack, &markdown).await
    };
    if let Err(unposted) = posted.await {
        ui::warn(unposted);
    }
}
