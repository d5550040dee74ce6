//! Renders a recorded plan with all that its reviewer should know.

use super::code_diff::{self, Built, CodeReport};
use super::render::{self, Medium, PlanView, WholePlan};
use crate::deploy::propose::Proposal;
use crate::deploy::{StackContext, artifacts};
use crate::github::summary;
use crate::package::{ZipWarnings, start_check};
use crate::records::record::FullPlan;
use crate::records::stored_artifact;

/// The size of a plan that stands beside other text, in a comment or an issue.
const SHORT_BYTES: usize = 24_000;

/// A recorded plan, and how its code differs from what is deployed.
pub struct ProposalReport<'a> {
    cx: &'a StackContext<'a>,
    proposal: &'a Proposal,
    full_plan: FullPlan<'a>,
    id: Option<String>,
    code: CodeReport,
}

/// A plan in the two forms that it takes beside a refusal or a drift report.
#[derive(Default)]
pub struct ShownOffer {
    /// The short form, for a comment or an issue.
    pub markdown: String,
    pub whole: WholePlan,
}

impl<'a> ProposalReport<'a> {
    pub async fn new(
        cx: &'a StackContext<'a>,
        proposal: &'a Proposal,
        full_plan: FullPlan<'a>,
    ) -> Self {
        let (project, plain) = (
            &cx.run.project,
            stored_artifact::artifacts(&proposal.artifacts),
        );
        let mut starts = start_check::verdicts(project, &plain);
        starts.extend(proposal.starts.clone());
        let built = Built {
            artifacts: &plain,
            replaced: (proposal.artifacts.values())
                .filter_map(|code| code.replaces.as_deref())
                .collect(),
            starts,
            warnings: ZipWarnings::of(project, &plain),
            targets: &project.targets,
            for_others: artifacts::for_other_stacks(cx, full_plan.plan, &proposal.artifacts).await,
        };
        Self {
            code: code_diff::for_plan(full_plan.plan, full_plan.secrets, &built, &cx.store).await,
            id: proposal.id.map(|id| id.to_string()),
            cx,
            proposal,
            full_plan,
        }
    }

    pub fn view(&self) -> PlanView<'_> {
        PlanView {
            stack: &self.cx.identity.label,
            plan: self.full_plan.plan,
            secrets: self.full_plan.secrets,
            plan_id: self.id.as_deref(),
            commit: self.proposal.commit.as_deref(),
            run_url: self.cx.run.workflow.run_url(),
            alerts: self.proposal.alerts.clone(),
            notes: self.proposal.notes.clone(),
            code: Some(&self.code),
            inherited: &self.proposal.inherited,
            takes_back: &self.proposal.takes_back,
        }
    }

    pub fn for_comment(&self) -> ShownOffer {
        ShownOffer::of(&self.view(), Medium::Comment { bytes: SHORT_BYTES })
    }

    /// For a plan that undoes drift. It shows no value that was set outside Terraform, and its short
    /// form shows no value at all.
    pub fn for_drift(&self) -> ShownOffer {
        let secrets = &self
            .full_plan
            .secrets
            .clone()
            .with_outside_values(self.full_plan.plan);
        let view = PlanView {
            secrets,
            ..self.view()
        };
        ShownOffer::of(&view, Medium::Issue { bytes: SHORT_BYTES })
    }
}

impl ShownOffer {
    fn of(view: &PlanView<'_>, medium: Medium) -> Self {
        Self {
            markdown: render::plan(view, medium),
            whole: WholePlan::of(view, summary::room()),
        }
    }
}
