//! What `drift` found on one stack, for the terminal, the issue and scripts.

use std::fmt::Write as _;

use serde_json::{Value, json};

use crate::error::{Error, Exit, Result};
use crate::github::WorkflowContext;
use crate::markdown;
use crate::name::Name;

/// With the plan, this keeps an issue under GitHub's limit.
const ITEMS_LISTED: usize = 20;

#[derive(Default)]
pub struct DriftFindings {
    /// A living run has the stack, so nothing can be said of it.
    pub in_progress: bool,
    pub unfinished: Option<String>,
    /// The unfinished apply that this run has finished.
    pub recovered: Option<String>,
    pub outside: Vec<String>,
    pub code: Vec<String>,
    pub unapplied: Vec<String>,
    /// Merged changes that wait for the environment's reviewers, which is no drift.
    pub awaiting: Vec<String>,
    /// The aliases whose callers do not get what was applied, and the releases that did not succeed.
    pub unserved: Vec<String>,
    /// The aliases that are meant to serve older code, which is no drift.
    pub older_aliases: Vec<String>,
    pub missing: Vec<String>,
    pub error: Option<Error>,
    pub plan_id: Option<String>,
    /// What this role may not read, as when a provider assumes a role in another account. It is
    /// no drift, since the plan has covered the same resources as the provider sees them.
    pub unchecked: Vec<Error>,
}

struct DriftSection<'a> {
    title: &'static str,
    items: &'a [String],
    advice: &'static str,
}

impl DriftFindings {
    fn sections(&self) -> Vec<DriftSection<'_>> {
        let section = |title, items, advice| DriftSection {
            title,
            items,
            advice,
        };
        let keep = "It may be an emergency fix, so it was left alone. To keep it, make the same change in the repository.";
        let all = [
            section(
                "Unfinished apply",
                self.unfinished.as_slice(),
                "See what it left with `lambdaseal recover`, or finish it with `lambdaseal drift --recover`.",
            ),
            section("Changed outside Terraform", &self.outside, keep),
            section("Code changed outside Terraform", &self.code, keep),
            section(
                "Merged but never applied",
                &self.unapplied,
                "An apply failed, was refused, or never ran.",
            ),
            section(
                "Applied but not released",
                &self.unserved,
                "Merge a fix or a revert, or try again with `lambdaseal plan --release NAME`. An alias that ignores its version moves only if a `release` table or another tool moves it.",
            ),
            section(
                "Deployed but missing from the bucket",
                &self.missing,
                "Run `lambdaseal package` at the deployed commit to store it again.",
            ),
        ];
        all.into_iter()
            .filter(|section| !section.items.is_empty())
            .collect()
    }

    pub fn is_clean(&self) -> bool {
        self.error.is_none() && self.sections().is_empty()
    }

    fn headline(&self) -> &'static str {
        match self {
            _ if self.in_progress => "is being applied, so it was not checked",
            Self {
                unfinished: Some(_),
                ..
            } => "has an unfinished apply",
            Self { error: Some(_), .. } => "could not be checked for drift",
            _ if self.is_clean() => "has no drift",
            _ => "has drifted",
        }
    }

    pub fn title(&self, stack: &Name) -> String {
        format!("{stack} {}", self.headline())
    }

    pub fn verdict(self, stack: &Name) -> Result<()> {
        let message = format!("`{stack}` {}", self.headline());
        match self.error {
            None if self.in_progress || self.is_clean() => Ok(()),
            None => Err(Error::unsettled(message)),
            Some(error) if self.unfinished.is_some() => {
                Err(error.within(message).with_exit(Exit::Unsettled))
            }
            Some(error) => Err(error.within(message)),
        }
    }

    pub fn text(&self, stack: &Name, issue: Option<&str>) -> String {
        let mut lines = vec![self.title(stack)];
        lines.extend(
            self.recovered
                .iter()
                .map(|run| format!("Recovered and finished: {run}")),
        );
        if self.in_progress {
            return lines.join("\n");
        }
        for section in self.sections() {
            lines.push(format!("\n{}:", section.title));
            lines.extend(section.items.iter().map(|item| format!("  {item}")));
            lines.push(section.advice.to_owned());
        }
        if !self.awaiting.is_empty() {
            lines.push("\nAwaiting approval:".into());
            lines.extend(self.awaiting.iter().map(|item| format!("  {item}")));
        }
        if !self.older_aliases.is_empty() {
            lines.push("\nKept on older code:".into());
            lines.extend(self.older_aliases.iter().map(|item| format!("  {item}")));
        }
        let command =
            |id| format!("\nTo match the repository again: lambdaseal apply --plan-id {id}");
        lines.extend(self.plan_id.as_ref().map(command));
        lines.extend(issue.map(|url| format!("Issue: {url}")));
        lines.join("\n")
    }

    /// What could not be checked, each as its error's first line.
    fn unchecked(&self) -> Vec<&str> {
        let errors = self.unchecked.iter();
        errors
            .map(|error| error.report().message.as_str())
            .collect()
    }

    /// The findings above `plan`, which is the issue's form of the plan or the summary's.
    pub fn markdown(&self, stack: &Name, plan: &str, context: &WorkflowContext) -> String {
        let mut text = format!(
            "## {} {}\n",
            markdown::code(stack.as_str()),
            self.headline()
        );
        if let Some(run) = &self.recovered {
            let _ = write!(
                text,
                "\n### Recovered and finished\n{}",
                markdown::fenced("text", run)
            );
        }
        if self.in_progress {
            return text;
        }
        for DriftSection {
            title,
            items,
            advice,
        } in self.sections()
        {
            let mut listed = items[..items.len().min(ITEMS_LISTED)].join("\n");
            if items.len() > ITEMS_LISTED {
                let _ = write!(listed, "\nand {} more", items.len() - ITEMS_LISTED);
            }
            let _ = writeln!(
                text,
                "\n### {title}\n{}{advice}",
                markdown::fenced("text", &listed)
            );
        }
        if !self.unchecked.is_empty() {
            let shown: Vec<_> = self.unchecked().into_iter().take(ITEMS_LISTED).collect();
            let shown = markdown::fenced("text", &shown.join("\n"));
            let _ = write!(
                text,
                "\n### Not checked, because access was denied\n{shown}"
            );
        }
        if let Some(error) = &self.error {
            let _ = write!(text, "\n### Error\n{}", markdown::error(error));
        }
        if !plan.is_empty() {
            let _ = writeln!(
                text,
                "\nThis plan would make the stack match the repository again.\n\n{plan}"
            );
        } else if let Some(url) = context.run_url() {
            let _ = writeln!(text, "\n<sub>Drift check · [run log]({url})</sub>");
        }
        text
    }

    pub fn json(&self, issue_url: Option<String>) -> Value {
        json!({
            "clean": self.is_clean() && !self.in_progress,
            "in_progress": self.in_progress,
            "unfinished": self.unfinished,
            "recovered": self.recovered.is_some(),
            "changed_outside": self.outside,
            "changed_code": self.code,
            "never_applied": self.unapplied,
            "awaiting_approval": self.awaiting,
            "not_released": self.unserved,
            "older_aliases": self.older_aliases,
            "missing_keys": self.missing,
            "unchecked": self.unchecked(),
            "error": self.error.as_ref().map(Error::to_string),
            "plan_id": self.plan_id,
            "issue_url": issue_url,
        })
    }
}
