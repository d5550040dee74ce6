//! The jobs that depend on the config's stacks: those that apply, and those that look for drift.

use super::chain;
use super::template::{TemplateValues, quoted};
use crate::config::Stack;
use crate::error::Result;
use crate::init::accounts;

const APPLY: &str = include_str!("templates/apply.yml");
const FRESH_PLAN: &str = include_str!("templates/fresh-plan.yml");
const NO_STACK: &str = include_str!("templates/no-stack.yml");
const DRIFT: &str = include_str!("templates/drift-job.yml");

const ON_PUSH: &str = "github.event_name == 'push'";
/// The condition for a manual run that may change a stack, which is any command but `plan`.
const BY_HAND: &str = "(inputs.command && inputs.command != 'plan')";
const ROLLBACK: &str = "inputs.command == 'rollback'";
const MANUAL_COMMAND: &str = "${{ inputs.command || 'apply' }}";
/// Unlike a job's default condition, this lets it follow a job that had nothing to do.
const NONE_FAILED: &str = "!failure() && !cancelled()";

const QUEUED: &str = "concurrency:
  group: %NAME%-%ID%
  cancel-in-progress: false
  # %QUEUE%
";

const UNQUEUED: &str = "# Each run waits by itself, so that no other queues behind its approval.
concurrency:
  group: %NAME%-%ID%-${{ github.run_id }}
  cancel-in-progress: false";

const MANUAL_INPUTS: &str = "stack: ${{ inputs.stack }}
names: ${{ inputs.names }}
plan-id: ${{ inputs.plan-id }}
recover: ${{ inputs.recover }}
options: ${{ inputs.options }}
\"yes\": ${{ inputs.command == 'rollback' }}";

/// One job applies all stacks, unless they have different roles or some need approval.
pub fn apply(stacks: &[Stack], values: &TemplateValues) -> Result<String> {
    let steps = chain::steps(stacks);
    let gated = || stacks.iter().filter(|stack| stack.environment.is_some());
    let job = |id: &str, title: &str, condition: String, inputs: &str| {
        let values = values.clone().with("ID", id).with("TITLE", title);
        let values = values.with("CONDITION", condition).with("INPUTS", inputs);
        let values = values.with("COMMAND", "apply");
        values.clone().with("CONCURRENCY", values.fill(QUEUED))
    };
    let manual_job = |title: &str, condition: String| {
        let values = job("apply", title, condition, MANUAL_INPUTS);
        values.with("COMMAND", MANUAL_COMMAND).fill(APPLY)
    };
    if steps.len() <= 1 && gated().count() == 0 {
        let condition = format!("if: {ON_PUSH} || {BY_HAND}");
        return Ok(manual_job("Apply", condition));
    }

    let labels = accounts::labels(steps.iter().map(|step| &step.stacks[..]));
    let mut text = String::new();
    for (step, label) in steps.iter().zip(&labels) {
        let needs = step.needs.iter().map(|at| format!("apply-{}", labels[*at]));
        // An apply that is skipped for want of reviewers must stop the steps after it too.
        let approvals = chain::approvals_before(&steps, &step.needs);
        let plans = approvals.iter().map(|at| format!("plan-{}", labels[*at]));
        let none_held: String = (plans.clone())
            .map(|plan| format!(" && needs.{plan}.outputs.has-reviewers != 'false'"))
            .collect();
        let needs = needs.chain(plans).collect::<Vec<_>>().join(", ");
        let run_if = |event: &str| {
            if needs.is_empty() {
                return format!("if: {event}");
            }
            format!("needs: [{needs}]\nif: {event} && {NONE_FAILED}{none_held}")
        };
        let (id, title) = (format!("apply-{label}"), format!("Apply {label}"));
        let stack_input = stack_input(&step.stacks)?;
        let Some(environment) = &step.stacks[0].environment else {
            text += &job(&id, &title, run_if(ON_PUSH), &stack_input).fill(APPLY);
            continue;
        };

        let (plan, name) = (format!("plan-{label}"), &step.stacks[0].name);
        let environment = quoted("environment", environment)?;
        let is_named = match stacks {
            [_only] => format!("(!inputs.stack || inputs.stack == '{name}')"),
            _ => format!("inputs.stack == '{name}'"),
        };
        let is_planned = run_if(&format!("({ON_PUSH} || ({ROLLBACK} && {is_named}))"));
        text += &job(&plan, &format!("Plan {label}"), is_planned, &stack_input)
            .with("ENVIRONMENT", &environment)
            .with("APPLY_JOB", quoted("job", &title)?)
            .with("STACK", quoted("stack", name.as_str())?)
            .fill(FRESH_PLAN);
        let condition = format!(
            "needs: [{plan}]\n\
             if: >-\n  {NONE_FAILED} &&\n  \
             ((needs.{plan}.outputs.has-changes == 'true' && \
             (needs.{plan}.outputs.has-reviewers == 'true' || {ROLLBACK})) ||\n  \
             ((inputs.command == 'apply' || inputs.command == 'recover') && {is_named}))\n\
             environment: {environment}"
        );
        let inputs = format!(
            "{stack_input}\n\
             names: ${{{{ inputs.names }}}}\n\
             plan-id: ${{{{ needs.{plan}.outputs.plan-id || inputs.plan-id }}}}\n\
             move-id: ${{{{ needs.{plan}.outputs.move-id }}}}\n\
             recover: ${{{{ inputs.recover }}}}\n\
             options: ${{{{ inputs.options }}}}\n\
             \"yes\": ${{{{ {ROLLBACK} }}}}"
        );
        let approved = job(&id, &title, condition, &inputs).with("COMMAND", MANUAL_COMMAND);
        let concurrency = approved.fill(UNQUEUED);
        text += &approved.with("CONCURRENCY", concurrency).fill(APPLY);
    }
    let others = gated().map(|stack| format!(" && inputs.stack != '{}'", stack.name));
    let condition = format!("if: {BY_HAND}{}", others.collect::<String>());
    if gated().count() < stacks.len() {
        text += &manual_job("Apply by hand", condition);
    } else if stacks.len() > 1 {
        // Otherwise no job would run, and a rollback that did nothing would be green.
        let names: Vec<&str> = stacks.iter().map(|stack| stack.name.as_str()).collect();
        let values = values.clone().with("CONDITION", condition);
        text += &values.with("STACKS", names.join(", ")).fill(NO_STACK);
    }
    Ok(text)
}

/// One job for each account, so that a failure in one does not hide another's drift.
pub fn drift(stacks: &[Stack], values: &TemplateValues) -> Result<String> {
    let job = |id: String, title: String, inputs: String| {
        let values = values.clone().with("ID", id).with("TITLE", title);
        values.with("INPUTS", inputs).fill(DRIFT)
    };
    match &accounts::of(stacks)[..] {
        [] | [_] => Ok(job("drift".into(), "Drift".into(), String::new())),
        several => (several.iter())
            .map(|account| {
                let (label, inputs) = (&account.label, stack_input(&account.stacks)?);
                Ok(job(
                    format!("drift-{label}"),
                    format!("Drift in {label}"),
                    inputs,
                ))
            })
            .collect(),
    }
}

fn stack_input(stacks: &[&Stack]) -> Result<String> {
    let names: Vec<&str> = stacks.iter().map(|stack| stack.name.as_str()).collect();
    Ok(format!("stack: {}", quoted("stack", &names.join(","))?))
}
