//! Putting the plans of one run on its pull request: each at once in its own comment, or all
//! together at the end.

use std::cell::RefCell;
use std::collections::BTreeMap;

use super::comment;
use super::outputs::PlanOutput;
use crate::deploy::{RunContext, read_comments};
use crate::error::Result;
use crate::name::Name;
use crate::records::marker::Marker;
use crate::report::render::plan_comment::CommentSection;
use crate::report::render::{self, PlanView};
use crate::ui;

pub struct PlanComments<'a> {
    pub run: &'a RunContext,
    pub(super) pull: Option<u64>,
    /// Whether stdout is for JSON. If not, a plan that cannot be posted is printed there.
    as_json: bool,
    /// The stacks that wait for [`Self::finish`] to write the comment that they share.
    sections: RefCell<Vec<CommentSection>>,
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

    /// Where nothing can be posted each stack stands alone, so that its plan is printed at once.
    fn marker(&self, stack: &Name) -> Result<Marker> {
        if self.pull.is_some() && self.run.github()?.is_some() {
            Ok(comment::configured_marker(self.run, stack))
        } else {
            Ok(Marker::Stack(stack.clone()))
        }
    }

    /// Posts a section and returns its comment's URL, or keeps it for the shared comment.
    async fn add(&self, section: CommentSection) -> Result<Option<String>> {
        let marker = self.marker(section.label())?;
        if let Marker::Config(_) = marker {
            self.sections.borrow_mut().push(section);
            return Ok(None);
        }
        comment::post_plans(self.run, self.pull, &marker, &[section], self.head()).await
    }

    /// Returns the URL of the stack's own comment, if it has one.
    pub async fn add_plan(
        &self,
        report: &PlanView<'_>,
        environment: Option<&str>,
    ) -> Result<Option<String>> {
        let marker = self.marker(report.stack)?;
        let url = self
            .add(CommentSection::of_plan(report, environment, &marker))
            .await?;
        if url.is_none() && !self.as_json && matches!(marker, Marker::Stack(_)) {
            ui::print(render::comment(report));
        }
        Ok(url)
    }

    /// Shows why a stack has no plan. `markdown` must hold no secret.
    pub async fn add_failure(&self, stack: &Name, markdown: &str) -> Result<()> {
        let url = self.run.workflow.run_url();
        let section = CommentSection::of_failure(stack, markdown, self.head(), url.as_deref());
        self.add(section).await.map(drop)
    }

    /// Shows that a stack leaves the config. `markdown` says what follows from that.
    pub async fn add_removal(&self, stack: &Name, markdown: &str) -> Result<()> {
        let url = self.run.workflow.run_url();
        let section = CommentSection::of_removal(stack, markdown, self.head(), url.as_deref());
        self.add(section).await.map(drop)
    }

    /// A skipped stack gets no comment of its own, but one from an earlier push is replaced.
    pub async fn add_skipped(&self, stack: &Name) -> Result<()> {
        let (Some(pull), Some(client)) = (self.pull, self.run.github()?) else {
            return Ok(());
        };
        let is_alone = matches!(self.marker(stack)?, Marker::Stack(_));
        if is_alone
            && read_comments::find(self.run, client, stack, pull)
                .await?
                .is_none()
        {
            return Ok(());
        }
        let url = self.run.workflow.run_url();
        let section = CommentSection::of_skipped(stack, self.head(), url.as_deref());
        self.add(section).await.map(drop)
    }

    /// Writes the shared comment, if there is one, and notes its URL in each stack's outputs.
    pub async fn finish(self, outputs: &mut BTreeMap<Name, PlanOutput>) -> Result<()> {
        let sections = self.sections.take();
        if sections.is_empty() {
            return Ok(());
        }
        let marker = read_comments::shared_marker(self.run);
        let url = comment::post_plans(self.run, self.pull, &marker, &sections, self.head()).await?;
        for output in outputs.values_mut() {
            output.comment_url.clone_from(&url);
        }
        Ok(())
    }

    /// The pull request's commit that this run is for, if its event says.
    pub(super) fn head(&self) -> Option<&str> {
        self.run.workflow.pull.as_ref()?.head_sha.as_deref()
    }
}
