//! Gathers the evidence on each resource, and adopts what the diagnosis allows.

use std::collections::BTreeMap;

use super::context::RecoveryContext;
use super::diagnosis::{DiagnosisEvidence, ResourceDiagnosis, ResourceStanding, diagnose};
use super::journal::{JournalStage, JournalledRun};
use super::probe::{self, Answers};
use super::report::RecoveryReport;
use super::resource::{PlannedResource, resources};
use crate::error::{Error, Result};
use crate::terraform::tool::{Answer, PlanOptions, Query, SavedPlan, State, cancel};
use crate::{text, ui};

struct Examination {
    saved: SavedPlan,
    state: Option<State>,
    resources: Vec<PlannedResource>,
    findings: Vec<ResourceDiagnosis>,
}

impl RecoveryContext<'_> {
    pub(super) async fn examine(
        &self,
        run: &JournalledRun,
        rescued: Option<&State>,
        report: &mut RecoveryReport,
    ) -> Result<()> {
        let seen = self.round(run, rescued, &mut Vec::new()).await?;
        (report.findings, report.secrets) = (seen.findings, seen.saved.secrets);
        Ok(())
    }

    /// Imports the objects that the interrupted apply made and the state lacks. It goes in rounds,
    /// because an object's name may depend on one that is adopted before it. One that the provider
    /// refuses does not hold up the rest.
    pub(super) async fn adopt(
        &self,
        run: &JournalledRun,
        report: &mut RecoveryReport,
    ) -> Result<()> {
        let (mut adopted, mut known_absent) = (Vec::new(), Vec::new());
        let mut refused = BTreeMap::new();
        loop {
            let seen = self.round(run, None, &mut known_absent).await?;
            report.secrets = seen.saved.secrets.clone();
            report.findings = seen.findings.clone();
            let before = adopted.len();
            for found in &mut report.findings {
                if let ResourceStanding::Orphan(id) = &found.standing
                    && !adopted.contains(&found.label)
                    && !refused.contains_key(&found.label)
                {
                    match self.import(&seen, &found.label, id).await {
                        Ok(()) => adopted.push(found.label.clone()),
                        Err(error) if cancel::is_requested() => return Err(error),
                        Err(error) => drop(refused.insert(found.label.clone(), error)),
                    }
                }
                if adopted.contains(&found.label) {
                    found.standing = ResourceStanding::Adopted;
                }
            }
            let pending = report
                .findings
                .iter()
                .any(|found| found.standing == ResourceStanding::Pending);
            if !pending || adopted.len() == before {
                return Error::gather(refused.into_values().collect(), |count| {
                    format!("cannot adopt {}", text::count(count, "resource"))
                });
            }
        }
    }

    async fn import(&self, seen: &Examination, label: &str, id: &str) -> Result<()> {
        let resource = seen
            .resources
            .iter()
            .find(|resource| resource.label == label);
        let address = &resource.expect("only a resource can be an orphan").address;
        ui::note(format!("Adopting {label}"));
        // The plan creates it, so the object that state remembers there is gone.
        if seen
            .state
            .as_ref()
            .is_some_and(|state| state.get(address).is_some())
        {
            self.terraform.forget(address).await?;
        }
        let imported = self.terraform.import(address, id, &seen.saved).await;
        imported.map_err(|error| {
            error
                .within(format!("cannot adopt {label}"))
                .detail(probe::import_block(label, &seen.saved.secrets.scrub(id)))
                .help("run this again; `--import ADDRESS=ID` gives another id, and `--assume-absent ADDRESS` has it made anew")
        })
    }

    async fn round(
        &self,
        run: &JournalledRun,
        rescued: Option<&State>,
        known_absent: &mut Vec<Query>,
    ) -> Result<Examination> {
        let options = PlanOptions {
            artifacts_file: Some(self.artifacts_file.to_owned()),
            lock: false,
            targets: Vec::new(),
        };
        let saved = self.terraform.plan(&options).await?;
        let state = self.terraform.state().await?;
        let journalled = |label: &str| run.reached(label, JournalStage::Completed)?.id.as_deref();
        let resources = resources(&saved.plan, &saved.secrets, journalled);

        let of_run = |resource: &&PlannedResource| {
            run.intent
                .changes
                .iter()
                .any(|c| c.address == resource.label)
        };
        let is_known = |resource: &&PlannedResource| {
            resource.query().is_some_and(|q| known_absent.contains(&q))
        };
        let (known, new): (Vec<_>, Vec<_>) = resources.iter().filter(of_run).partition(is_known);
        let mut answers: Answers =
            probe::look_up(self.terraform, &saved, new.iter().copied()).await?;
        let absent = new
            .iter()
            .filter(|resource| answers.get(&resource.address) == Some(&Answer::Absent));
        known_absent.extend(absent.filter_map(|resource| resource.query()));
        answers.extend(
            known
                .iter()
                .map(|resource| (resource.address.clone(), Answer::Absent)),
        );

        let findings = diagnose(&DiagnosisEvidence {
            run,
            resources: &resources,
            answers: &answers,
            state: state.as_ref(),
            rescued,
            imports: &self.options.imports,
            absent: &self.options.assume_absent,
        });
        Ok(Examination {
            saved,
            state,
            resources,
            findings,
        })
    }
}
