//! What the commands that handle a plan print, and hand to later steps.

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::{Map, Value, json};

use crate::error::Result;
use crate::github::{Context, outputs};
use crate::name::Name;
use crate::review::post;
use crate::review::render::{self, Report};
use crate::terraform::plan::Plan;
use crate::ui;

#[derive(Serialize)]
pub struct PlanOutput {
    plan_id: Option<String>,
    has_changes: bool,
    to_add: usize,
    to_change: usize,
    to_destroy: usize,
    comment_url: Option<String>,
}

impl PlanOutput {
    pub fn new(plan: &Plan, plan_id: Option<String>, comment_url: Option<String>) -> Self {
        let counts = plan.counts();
        Self {
            plan_id,
            has_changes: !plan.is_empty(),
            to_add: counts.add,
            to_change: counts.change,
            to_destroy: counts.destroy,
            comment_url,
        }
    }

    pub fn with_comment(self, comment_url: Option<String>) -> Self {
        Self {
            comment_url,
            ..self
        }
    }

    fn fields(&self) -> Map<String, Value> {
        json!(self).as_object().cloned().unwrap_or_default()
    }

    /// Outputs are spelled with hyphens, as is usual in workflows.
    fn hyphenated(&self) -> Map<String, Value> {
        let fields = self.fields().into_iter();
        fields.map(|(k, v)| (k.replace('_', "-"), v)).collect()
    }
}

/// Posts a plan, or prints it where there can be no comment.
pub async fn post(
    report: &Report<'_>,
    context: &Context,
    pr: Option<u64>,
    as_json: bool,
) -> Result<PlanOutput> {
    let url = post::plan(report, context, pr).await?;
    if url.is_none() && !as_json {
        ui::print(render::comment(report));
    }
    Ok(PlanOutput::new(
        report.plan,
        report.plan_id.map(str::to_owned),
        url,
    ))
}

/// Sets the step's outputs, and with `as_json` prints them too. Of the `stacks` that were asked
/// for, some may have failed to give a plan.
pub fn publish(plans: &BTreeMap<Name, PlanOutput>, stacks: usize, as_json: bool) -> Result<()> {
    let step = with_only_stack(plans, stacks, PlanOutput::hyphenated);
    let step = step.iter().map(|(name, value)| {
        let text = match value {
            Value::Null => String::new(),
            Value::String(text) => text.clone(),
            other => other.to_string(),
        };
        (name.as_str(), text)
    });
    outputs::set(&step.collect::<Vec<_>>())?;
    if as_json {
        ui::print_json(&with_only_stack(plans, stacks, PlanOutput::fields))?;
    }
    Ok(())
}

/// `plans`, and beside it the fields of the stack if there is just one.
fn with_only_stack(
    plans: &BTreeMap<Name, PlanOutput>,
    stacks: usize,
    fields: fn(&PlanOutput) -> Map<String, Value>,
) -> Map<String, Value> {
    let only = plans.values().next().filter(|_| stacks == 1);
    let mut all = only.map(fields).unwrap_or_default();
    let by_stack = plans.iter().map(|(name, p)| (name.as_str(), fields(p)));
    all.insert("plans".into(), by_stack.collect());
    all
}
