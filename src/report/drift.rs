//! Telling what `drift` found: in the summary, and in one issue for each stack.

use super::proposal::ShownOffer;
use crate::deploy::RunContext;
use crate::drift::DriftFindings;
use crate::error::Result;
use crate::github::{Upsert, summary};
use crate::name::Name;
use crate::report::render;
use crate::ui;

/// Opens, updates or closes the stack's issue. Returns its URL while it is open.
pub async fn post(
    run: &RunContext,
    stack: &Name,
    findings: &DriftFindings,
    offer: &ShownOffer,
) -> Result<Option<String>> {
    let context = &run.workflow;
    for denied in &findings.unchecked {
        ui::warn(denied);
    }
    let whole = &offer.whole;
    summary::append(&findings.markdown(stack, &whole.summary, context))?;
    if whole.log.is_some() || (!ui::in_actions() && !whole.summary.is_empty()) {
        let _group = ui::group(format!("{stack}: the whole plan"));
        ui::note(whole.text());
    }
    let Some(client) = run.github()? else {
        return Ok(None);
    };
    let marker = format!("<!-- lambdaseal:v1 drift stack={stack} -->");
    if findings.in_progress {
        return Ok(None);
    }
    if findings.is_clean() {
        if let Some(url) = client.close_issue(&marker).await? {
            ui::note(format!("Closed {url}"));
        }
        return Ok(None);
    }
    let body = format!(
        "{marker}\n{}",
        findings.markdown(stack, &offer.markdown, context)
    );
    let same = |old: &str| render::same_but_for_run(old, &body);
    let filed = client
        .upsert_issue(&marker, &findings.title(stack), &body, same)
        .await?;
    if matches!(filed, Upsert::ReadOnly) {
        ui::warn("no issue was filed, because this token lacks `issues: write`");
    }
    Ok(filed.url().map(str::to_owned))
}
