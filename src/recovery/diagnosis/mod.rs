//! Where each change of an interrupted apply stands, and so what may be adopted.

#[cfg(test)]
mod tests;

use wildmatch::WildMatch;

use super::adoption::{ImportIdentity, is_repeatable};
use super::journal::{Clearance, End, JournalStage, JournalledRun, PlannedStep};
use super::probe::Answers;
use super::resource::PlannedResource;
use crate::terraform::plan::Action;
use crate::terraform::tool::{Answer, By, State};

pub struct DiagnosisEvidence<'a> {
    pub run: &'a JournalledRun,
    /// From a fresh plan.
    pub resources: &'a [PlannedResource],
    pub answers: &'a Answers,
    pub state: Option<&'a State>,
    /// State that is yet to be pushed.
    pub rescued: Option<&'a State>,
    /// The user's own word: addresses with their ids, and patterns of what was never made.
    pub imports: &'a [(String, String)],
    pub absent: &'a [String],
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ResourceDiagnosis {
    pub label: String,
    pub standing: ResourceStanding,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ResourceStanding {
    Done,
    NotStarted,
    /// Begun, and safe to do again.
    Repeatable,
    Tainted,
    /// The state that is yet to be pushed has it.
    Rescued,
    /// In the cloud but not in state, and made by this run. With the id that imports it.
    Orphan(String),
    Adopted,
    /// Something else has its name. With the id that imports that.
    Foreign(String),
    /// It can be looked for once the object that it belongs to is in state.
    Pending,
    Unknown(ResourceDoubt),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ResourceDoubt {
    Nameless,
    LookupFailed(String),
    /// It exists, with this id, and nothing proves that this run made it.
    Unproved(String),
    /// The checkout no longer describes the object that the run was making.
    Reconfigured,
    /// A new object may exist beside the one that it was to replace.
    Beside,
}

pub fn diagnose(evidence: &DiagnosisEvidence<'_>) -> Vec<ResourceDiagnosis> {
    let changes = &evidence.run.intent.changes;
    let finding = |planned: &PlannedStep| ResourceDiagnosis {
        label: planned.address.clone(),
        standing: evidence.standing(planned),
    };
    let mut findings: Vec<_> = changes.iter().map(finding).collect();
    let is_coming = |found: &ResourceDiagnosis| {
        matches!(
            found.standing,
            ResourceStanding::Orphan(_) | ResourceStanding::Rescued
        )
    };
    if !findings.iter().any(is_coming) {
        for found in findings
            .iter_mut()
            .filter(|f| f.standing == ResourceStanding::Pending)
        {
            // Its parent is not there, so neither is it, unless the journal says otherwise.
            found.standing = match evidence.run.reached(&found.label, JournalStage::Started) {
                Some(_) => ResourceStanding::Unknown(ResourceDoubt::Nameless),
                None => ResourceStanding::NotStarted,
            };
        }
    }
    let instances = evidence.state.iter().flat_map(|state| &state.instances);
    for tainted in instances.filter(|instance| instance.tainted) {
        let resource = evidence
            .resources
            .iter()
            .find(|s| s.address == tainted.address);
        if let Some(resource) = resource.filter(|s| changes.iter().all(|c| c.address != s.label)) {
            let (label, standing) = (resource.label.clone(), ResourceStanding::Tainted);
            findings.push(ResourceDiagnosis { label, standing });
        }
    }
    findings
}

impl DiagnosisEvidence<'_> {
    fn standing(&self, planned: &PlannedStep) -> ResourceStanding {
        let label = &planned.address;
        let resource = self
            .resources
            .iter()
            .find(|resource| resource.label == *label);
        let begun = self.run.events().any(|event| event.address == *label);
        let not_done = if begun {
            ResourceStanding::Repeatable
        } else {
            ResourceStanding::NotStarted
        };
        let Some(resource) = resource else {
            return if planned.creates {
                self.doubt(label, None, ResourceDoubt::Reconfigured)
            } else {
                ResourceStanding::Done
            };
        };
        let in_state = self.state.and_then(|state| state.get(&resource.address));
        if in_state.is_some_and(|instance| instance.tainted) && resource.action.replaces() {
            return ResourceStanding::Tainted;
        }
        if !planned.creates {
            return if resource.effective {
                not_done
            } else {
                ResourceStanding::Done
            };
        }
        match resource.action {
            Action::Create => self.creation(planned, resource),
            // The old object is still there, and it goes before the new one comes.
            Action::DeleteThenCreate => not_done,
            Action::CreateThenDelete | Action::CreateAndForget => {
                match self.creation(planned, resource) {
                    ResourceStanding::Orphan(_) => {
                        self.doubt(label, Some(resource), ResourceDoubt::Beside)
                    }
                    other => other,
                }
            }
            _ => ResourceStanding::Done,
        }
    }

    fn creation(&self, planned: &PlannedStep, resource: &PlannedResource) -> ResourceStanding {
        let label = &planned.address;
        if let Some((_, id)) = self.imports.iter().find(|(address, _)| address == label) {
            return ResourceStanding::Orphan(id.clone());
        }
        if self
            .rescued
            .is_some_and(|state| state.get(&resource.address).is_some())
        {
            return ResourceStanding::Rescued;
        }
        let doubt = |doubt| self.doubt(label, Some(resource), doubt);
        let completed = self.run.reached(label, JournalStage::Completed);
        let by_id = matches!(&resource.identity, ImportIdentity::Named { by: By::ImportId(id), .. }
            if completed.is_some_and(|event| event.id.as_ref() == Some(id)));
        let same_name = match &planned.clearance {
            Clearance::Absent(digest) if !by_id => resource
                .name_digest(self.run.intent.plan_id)
                .map(|d| d == *digest),
            _ => None,
        };
        if same_name == Some(false) {
            return doubt(ResourceDoubt::Reconfigured);
        }
        match (&resource.identity, self.answers.get(&resource.address)) {
            (_, Some(Answer::Absent)) => ResourceStanding::NotStarted,
            (_, Some(Answer::Found(id))) if !self.may_exist(label, Some(resource)) => {
                ResourceStanding::Foreign(id.clone())
            }
            (_, Some(Answer::Found(id))) => {
                let was_free = same_name == Some(true)
                    || (planned.clearance == Clearance::NewParent && self.has_new_parent(resource));
                let collided = self.run.reached(label, JournalStage::Collided).is_some();
                if completed.is_some() || (was_free && !collided) {
                    ResourceStanding::Orphan(id.clone())
                } else {
                    doubt(ResourceDoubt::Unproved(id.clone()))
                }
            }
            (ImportIdentity::Guess(id), _) if !self.is_said_absent(label) => {
                ResourceStanding::Orphan(id.clone())
            }
            (
                ImportIdentity::Named {
                    by: By::ImportId(id),
                    ..
                },
                _,
            ) if by_id && !self.is_said_absent(label) => ResourceStanding::Orphan(id.clone()),
            _ if is_repeatable(&resource.kind) => {
                match self.run.reached(label, JournalStage::Started) {
                    Some(_) => ResourceStanding::Repeatable,
                    None => ResourceStanding::NotStarted,
                }
            }
            (_, Some(Answer::Unsure(reason))) => doubt(ResourceDoubt::LookupFailed(reason.clone())),
            (ImportIdentity::AwaitsParent, _) if !self.is_said_absent(label) => {
                ResourceStanding::Pending
            }
            _ => doubt(ResourceDoubt::Nameless),
        }
    }

    fn doubt(
        &self,
        label: &str,
        resource: Option<&PlannedResource>,
        doubt: ResourceDoubt,
    ) -> ResourceStanding {
        if self.may_exist(label, resource) && !self.is_said_absent(label) {
            ResourceStanding::Unknown(doubt)
        } else {
            ResourceStanding::NotStarted
        }
    }

    fn is_said_absent(&self, label: &str) -> bool {
        self.absent
            .iter()
            .any(|pattern| WildMatch::new(pattern).matches(label))
    }

    /// Whether the run can have made it. The journal of a run that died may lack its last events.
    fn may_exist(&self, label: &str, resource: Option<&PlannedResource>) -> bool {
        let is_whole = self.run.end().is_some_and(|end| end != End::Sealed);
        self.run.reached(label, JournalStage::Started).is_some()
            || (!is_whole && !resource.is_some_and(|resource| self.waits_in_vain(resource)))
    }

    /// Whether it depends, however indirectly, on a create that is proved not to have happened.
    fn waits_in_vain(&self, resource: &PlannedResource) -> bool {
        let mut seen = std::collections::BTreeSet::new();
        let mut needs: Vec<&String> = resource.needs.iter().collect();
        while let Some(need) = needs.pop() {
            let creates = self
                .resources
                .iter()
                .filter(|other| other.action == Action::Create);
            for other in creates.filter(|other| other.is_instance_of(need)) {
                let never_made = self
                    .run
                    .reached(&other.label, JournalStage::Completed)
                    .is_none();
                if never_made && self.answers.get(&other.address) == Some(&Answer::Absent) {
                    return true;
                }
                needs.extend(other.needs.iter().filter(|need| seen.insert(*need)));
            }
        }
        false
    }

    /// What belongs to an object that this run made cannot be older than the run.
    fn has_new_parent(&self, resource: &PlannedResource) -> bool {
        let ImportIdentity::Named { parents, .. } = &resource.identity else {
            return false;
        };
        let made = self
            .run
            .intent
            .changes
            .iter()
            .filter(|change| change.creates);
        let made = made.filter_map(|change| self.state?.get(&change.address));
        let mut names = made.flat_map(|parent| ["id", "arn", "name"].map(|key| parent.text(key)));
        names.any(|name| name.is_some_and(|name| parents.iter().any(|parent| parent == name)))
    }
}
