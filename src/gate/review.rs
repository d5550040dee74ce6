//! All that was reviewed for one apply: the plans that it covers, and what was applied meanwhile.

use std::collections::BTreeSet;

use super::{Line, Refusal, ReviewedPlan, Rule};
use crate::digest::Sha256;
use crate::name::Name;
use crate::records::history::HistoryEntry;
use crate::records::past_apply::PastApply;
use crate::records::record::Record;
use crate::records::stored_artifact::Role;

pub struct Review {
    /// The plans that count, newest first. There is at least one.
    pub current: Vec<ReviewedPlan>,
    /// The plans of pull requests that a current plan was made on top of, and so shows again.
    pub superseded: Vec<ReviewedPlan>,
    /// What other runs have applied since the oldest current plan was made, oldest first.
    pub applied: Vec<PastApply>,
    /// Whether code that no plan showed may stand in for the reviewed code, as with
    /// `merged_code = "build"`.
    pub accepts_merged_code: bool,
    /// The start of the apply that this one finishes, if that was named by its id.
    pub resumes: Option<HistoryEntry>,
    /// Sentences about commits and pull requests that add no plan, to explain a refusal.
    pub gaps: Vec<String>,
}

impl Review {
    /// Sorts plans, given newest first, into those that count and those that a newer one holds.
    pub fn of(plans: Vec<ReviewedPlan>) -> Self {
        let held = plans.iter().flat_map(|plan| plan.holds.iter().copied());
        let held: BTreeSet<Sha256> = held.collect();
        let (superseded, current) = plans.into_iter().partition(|one| held.contains(&one.id));
        Self {
            current,
            superseded,
            applied: Vec::new(),
            accepts_merged_code: false,
            resumes: None,
            gaps: Vec::new(),
        }
    }

    /// The id of the newest plan, by which the apply is known.
    pub fn id(&self) -> Sha256 {
        self.current[0].id
    }

    /// The newest plan's record.
    pub fn record(&self) -> &Record {
        &self.current[0].record
    }

    /// The current plans, then the superseded ones.
    pub fn plans(&self) -> impl Iterator<Item = &ReviewedPlan> {
        self.current.iter().chain(&self.superseded)
    }

    pub fn has_changes(&self) -> bool {
        self.current
            .iter()
            .any(|one| one.record.reviewed.has_changes())
    }

    /// Resumed if an apply of any of the plans began after a current one was made.
    pub fn rule(&self) -> Rule {
        let made = self.current.iter().map(|one| one.position).min();
        match self
            .plans()
            .any(|one| one.began.is_some() && one.began > made)
        {
            true => Rule::Resumed,
            false => Rule::Exact,
        }
    }

    /// Sentences that say which other pull requests, plans or commits led to a refusal.
    pub fn causes(&self, refusal: &Refusal) -> Vec<String> {
        const GAPS_NAMED: usize = 10;
        let code = |record: &Record, names: &[Name]| {
            let deploys = |name: &&Name| {
                record
                    .artifacts
                    .get(*name)
                    .is_some_and(|one| one.role == Role::Deployed)
            };
            names.iter().filter(deploys).map(Name::to_string).collect()
        };
        let addresses = |record: &Record, lines: &[Line]| {
            let refused = BTreeSet::from_iter(lines.iter().map(|line| &line.address));
            record
                .reviewed
                .addresses()
                .filter(|one| refused.contains(one))
                .collect()
        };
        let others = match refusal {
            Refusal::SourcesDiffer(names) => self.who_changed(|record| code(record, names)),
            Refusal::Differs {
                differences: lines, ..
            }
            | Refusal::Incomplete { missing: lines, .. } => {
                self.who_changed(|record| addresses(record, lines))
            }
            _ => return Vec::new(),
        };
        others
            .into_iter()
            .chain(self.gaps.iter().take(GAPS_NAMED).cloned())
            .collect()
    }

    fn who_changed(&self, touched: impl Fn(&Record) -> Vec<String>) -> Vec<String> {
        const NAMED: usize = 5;
        let newest = &self.current[0];
        let covered = self
            .applied_since(newest)
            .flat_map(|one| one.covered.iter().rev());
        let others = covered.map(|one| (one.id, &*one.record));
        let others = others.chain(self.current[1..].iter().map(|one| (one.id, &one.record)));
        let mut left_out = newest.holds.clone();
        let others = others.filter(|(id, _)| left_out.insert(*id));
        let name = |id: Sha256, record: &Record| match record.pull {
            Some(number) => format!("#{number}"),
            None if record.is_rollback() => format!("The rollback {}", id.short()),
            None => format!("Plan {}", id.short()),
        };
        let ours = match newest.record.pull {
            Some(number) => format!("#{number} was planned"),
            None => "this plan was made".to_owned(),
        };
        let sentences = others.filter_map(|(id, record)| {
            let mut things = touched(record);
            things.truncate(NAMED);
            let (who, things) = (name(id, record), things.join("`, `"));
            (!things.is_empty()).then(|| format!("{who} changed `{things}` after {ours}."))
        });
        sentences.take(NAMED).collect()
    }

    /// The applies of other plans that `plan` did not start from, oldest first.
    pub(super) fn applied_since(&self, plan: &ReviewedPlan) -> impl Iterator<Item = &PastApply> {
        let is_since = |one: &&PastApply| one.position > plan.seen && !one.covers(plan.id);
        self.applied.iter().filter(is_since)
    }
}
