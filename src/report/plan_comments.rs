//! Putting the plans of one run on its pull request: each at once in its own comment, or all
//! together at the end.

use std::cell::RefCell;
use std::collections::BTreeMap;

use super::comment;
use super::outputs::PlanOutput;
use crate::config::Comments;
use crate::deploy::{RunContext, shown};
use crate::error::Result;
use crate::markdown::code;
use crate::name::Name;
use crate::report::render::combined::Section;
use crate::report::render::{self, PlanView};
use crate::ui;

pub struct PlanComments<'a> {
    pub run: &'a RunContext,
    pull: Option<u64>,
    /// Whether stdout is for JSON. If not, a plan that cannot be posted is printed there.
    as_json: bool,
    sections: RefCell<Vec<Section>>,
}

impl<'a> PlanComments<'a> {
    pub fn new(run: &'a RunContext, pull: Option<u64>, as_json: bool) -> Self {
        let sections = RefCell::default();
        Self {
            run,
            pull,
            as_json,
            sections,
        }
    }

    /// Whether there is a combined comment to write at the end.
    fn is_combined(&self) -> Result<bool> {
        let is_wanted = self.run.project.comments == Comments::One && self.pull.is_some();
        Ok(is_wanted && self.run.github()?.is_some())
    }

    /// Returns the URL of the stack's own comment, if it has one.
    pub async fn add_plan(
        &self,
        report: &PlanView<'_>,
        environment: Option<&str>,
    ) -> Result<Option<String>> {
        if self.is_combined()? {
            let section = Section::of_plan(report, environment);
            self.sections.borrow_mut().push(section);
            return Ok(None);
        }
        let body = render::comment(report);
        let url = self.deliver(report.stack, &body).await?;
        if url.is_none() && !self.as_json {
            ui::print(body);
        }
        Ok(url)
    }

    /// Shows why a stack has no plan. `markdown` must hold no secret.
    pub async fn add_failure(&self, stack: &Name, markdown: &str) -> Result<()> {
        if self.is_combined()? {
            let url = self.run.workflow.run_url();
            let section = Section::of_failure(stack, markdown, self.head(), url.as_deref());
            self.sections.borrow_mut().push(section);
            return Ok(());
        }
        let body = render::with_marker(stack, None, markdown);
        self.deliver(stack, &body).await.map(drop)
    }

    /// Shows that a stack leaves the config. `markdown` says what follows from that.
    pub async fn add_removal(&self, stack: &Name, markdown: &str) -> Result<()> {
        let url = self.run.workflow.run_url();
        if self.is_combined()? {
            let section = Section::of_removal(stack, markdown, self.head(), url.as_deref());
            self.sections.borrow_mut().push(section);
            return Ok(());
        }
        let markdown = render::removal(stack, markdown, url.as_deref());
        let body = render::with_marker(stack, None, &markdown);
        self.deliver(stack, &body).await.map(drop)
    }

    /// A skipped stack gets no comment of its own, but one from an earlier push is replaced.
    pub async fn add_skipped(&self, stack: &Name) -> Result<()> {
        let (Some(pull), Some(client)) = (self.pull, self.run.github()?) else {
            return Ok(());
        };
        if self.is_combined()? {
            let url = self.run.workflow.run_url();
            let section = Section::of_skipped(stack, self.head(), url.as_deref());
            self.sections.borrow_mut().push(section);
            return Ok(());
        }
        let earlier = shown::comment(self.run, client, stack, pull).await?;
        if earlier.is_some() {
            let name = code(stack.as_str());
            let text = format!("### {name}: skipped\n\nIts inputs are those of its last apply.");
            let body = render::with_marker(stack, None, &text);
            self.deliver(stack, &body).await?;
        }
        Ok(())
    }

    /// Writes the combined comment, if there is one, and notes its URL in each stack's outputs.
    pub async fn finish(self, outputs: &mut BTreeMap<Name, PlanOutput>) -> Result<()> {
        let sections = self.sections.take();
        let Some(pull) = self.pull.filter(|_| !sections.is_empty()) else {
            return Ok(());
        };
        let url = comment::combined_plans(self.run, pull, &sections, self.head()).await?;
        for output in outputs.values_mut() {
            output.comment_url.clone_from(&url);
        }
        Ok(())
    }

    async fn deliver(&self, stack: &Name, body: &str) -> Result<Option<String>> {
        comment::deliver(self.run, stack, self.pull, body).await
    }

    /// The pull request's commit that this run is for, if its event says.
    fn head(&self) -> Option<&str> {
        self.run.workflow.pull.as_ref()?.head_sha.as_deref()
    }
}
