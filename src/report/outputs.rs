//! What the commands that handle a plan print, and hand to later steps.

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::{Map, Value, json};

use crate::deploy::skip::SkipVerdict;
use crate::digest::Sha256;
use crate::error::{Error, Exit, Result};
use crate::github::outputs;
use crate::name::Name;
use crate::terraform::plan::Plan;
use crate::ui;

/// The outputs of one stack.
#[derive(Serialize)]
pub struct PlanOutput {
    plan_id: Option<Sha256>,
    /// Only for a rollback that shows how aliases would move.
    #[serde(skip_serializing_if = "Option::is_none")]
    move_id: Option<Sha256>,
    pub has_changes: bool,
    to_add: usize,
    to_change: usize,
    to_destroy: usize,
    pub(super) comment_url: Option<String>,
    /// Only with `skip_unchanged`, like the reason.
    #[serde(skip_serializing_if = "Option::is_none")]
    skipped: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    outcome: Option<OutcomeName>,
}

/// How `apply` or `verify` ended, for scripts. Of several stacks', the last in this order counts.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum OutcomeName {
    Unchanged,
    Passed,
    Applied,
    Superseded,
    Refused,
    Unhealthy,
    Failed,
}

impl OutcomeName {
    /// The name that agrees with an error's exit code.
    pub fn of(error: &Error) -> Self {
        match error.exit() {
            Exit::Refused | Exit::Unsettled => Self::Refused,
            Exit::Unhealthy => Self::Unhealthy,
            Exit::Failed | Exit::Usage => Self::Failed,
        }
    }
}

impl PlanOutput {
    pub fn new(plan: &Plan, plan_id: Option<Sha256>, comment_url: Option<String>) -> Self {
        let counts = plan.counts();
        Self {
            plan_id,
            move_id: None,
            has_changes: !plan.is_empty(),
            to_add: counts.add,
            to_change: counts.change,
            to_destroy: counts.destroy,
            comment_url,
            outcome: None,
            skipped: None,
            reason: None,
        }
    }

    /// Adds why the stack was planned or skipped.
    pub fn with_verdict(self, verdict: Option<&SkipVerdict>) -> Self {
        Self {
            skipped: verdict.map(|verdict| matches!(verdict, SkipVerdict::Skip)),
            reason: verdict.map(|verdict| verdict.reason().to_owned()),
            ..self
        }
    }

    /// Adds the moves of aliases that a rollback has yet to make.
    pub fn with_moves(self, move_id: Option<Sha256>) -> Self {
        Self {
            has_changes: self.has_changes || move_id.is_some(),
            move_id,
            ..self
        }
    }

    pub fn ending(self, outcome: OutcomeName) -> Self {
        let outcome = Some(outcome);
        Self { outcome, ..self }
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

/// Sets the step's outputs, and with `as_json` prints them too. Of the `stacks` that were asked
/// for, some may have failed to give a plan.
pub fn publish(plans: &BTreeMap<Name, PlanOutput>, stacks: usize, as_json: bool) -> Result<()> {
    if plans.is_empty() {
        return Ok(());
    }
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

/// Sets `outcome` for the whole run, unless [`publish`] has set it for the run's only stack.
pub fn publish_outcome(
    plans: &BTreeMap<Name, PlanOutput>,
    errors: &[(Name, Error)],
    stacks: usize,
) -> Result<()> {
    let without_plan = errors.iter().filter(|(name, _)| !plans.contains_key(name));
    let all = plans.values().filter_map(|plan| plan.outcome);
    let worst = all
        .chain(without_plan.map(|(_, error)| OutcomeName::of(error)))
        .max();
    match json!(worst.unwrap_or(OutcomeName::Unchanged)) {
        Value::String(name) if stacks != 1 || plans.is_empty() => {
            outputs::set(&[("outcome", name)])
        }
        _ => Ok(()),
    }
}

/// `plans`, and beside it the fields of the stack if there is just one.
fn with_only_stack(
    plans: &BTreeMap<Name, PlanOutput>,
    stacks: usize,
    fields: fn(&PlanOutput) -> Map<String, Value>,
) -> Map<String, Value> {
    let only = if stacks == 1 {
        plans.values().next()
    } else {
        None
    };
    let mut all = only.map(fields).unwrap_or_default();
    let by_stack = plans.iter().map(|(name, p)| (name.as_str(), fields(p)));
    all.insert("plans".into(), by_stack.collect());
    all
}
