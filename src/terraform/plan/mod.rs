//! A plan as `show -json` writes it. Values stay JSON text until one change is looked at, which
//! keeps the memory of a large plan near its size on disk.

mod change;
mod configurations;
mod counts;
mod lineage;
mod outline;
mod raw;
mod read;
mod unit;

use std::collections::BTreeMap;

use serde::Deserialize;

pub use change::{Action, Change, ResourceChange, Values};
pub use configurations::Configurations;
pub use counts::Counts;
pub use lineage::Lineage;
pub use raw::Raw;
pub use read::{MAX_BYTES, too_large};
pub use unit::{PlanUnit, Snapshot};

use crate::config::Stack;
use crate::error::Result;

/// One plan, or those of several Terragrunt units together.
#[derive(Default)]
pub struct Plan {
    /// No-ops included. An address repeats for a deposed object, and in another unit.
    pub resource_changes: Vec<ResourceChange>,
    /// No-ops included.
    pub output_changes: Vec<OutputChange>,
    /// What changed outside Terraform. Apply does not act on these.
    pub resource_drift: Vec<ResourceChange>,
    pub deferred_changes: Vec<DeferredChange>,
    pub action_invocations: Vec<Invocation>,
    /// The messages of `check` blocks and conditions that do not hold.
    pub failed_checks: Vec<String>,
    /// What the tool warned of while it planned, as far as a comment may show it. The JSON has no
    /// warnings, so a plan that was made elsewhere has none.
    pub warnings: Vec<String>,
    /// Planning failed, so the changes are only some of them, or none.
    pub errored: bool,
    /// The tool says that more remains after this plan, as with `-target`.
    pub incomplete: bool,
    /// One for each JSON document, never empty once parsed. A change's `unit` is an index here.
    pub units: Vec<PlanUnit>,
    /// Only a saved plan tells this.
    pub lineage: Lineage,
}

pub struct OutputChange {
    pub unit: usize,
    pub name: String,
    pub change: Change,
}

/// A change left for a later plan.
#[derive(Deserialize)]
pub struct DeferredChange {
    #[serde(default)]
    pub reason: String,
    pub resource_change: ResourceChange,
}

/// A provider's action that apply will run.
#[derive(Deserialize)]
pub struct Invocation {
    #[serde(skip)]
    pub unit: usize,
    pub address: String,
    #[serde(default)]
    pub config_values: Raw,
    #[serde(default)]
    pub config_sensitive: Raw,
    #[serde(default)]
    pub config_unknown: Raw,
    /// The resource and event that set it off; null if it was invoked by hand.
    #[serde(default)]
    pub lifecycle_action_trigger: Raw,
}

impl Plan {
    /// Reads every plan in the text, skipping the lines that wrappers put around them.
    /// Each plan's own text is kept if the stack has a `policy` to give it to.
    pub fn parse_for(stack: &Stack, text: &str) -> Result<Self> {
        Self::read(text, !stack.policy.is_empty())
    }

    #[cfg(test)]
    pub fn parse(text: String) -> Result<Self> {
        Self::read(&text, false)
    }

    fn read(text: &str, keeps_json: bool) -> Result<Self> {
        let mut plan = Self::default();
        read::each_document(text, |document, json| {
            plan.append(document, keeps_json.then(|| json.to_owned()));
        })?;
        Ok(plan)
    }

    /// Whether applying would do nothing. A plan that failed is never empty.
    pub fn is_empty(&self) -> bool {
        !self.errored && self.counts() == Counts::default()
    }

    pub fn counts(&self) -> Counts {
        Counts::of(self)
    }

    /// The resource changes that apply would act on.
    pub fn effective(&self) -> impl Iterator<Item = &ResourceChange> {
        let changes = self.resource_changes.iter();
        changes.filter(|resource| resource.is_effective())
    }

    fn append(&mut self, document: read::PlanDocument, json: Option<String>) {
        let unit = self.units.len();
        let resources = |all: &mut Vec<ResourceChange>, more: Option<Vec<ResourceChange>>| {
            let mut more = more.unwrap_or_default();
            more.iter_mut().for_each(|resource| resource.unit = unit);
            if all.is_empty() {
                *all = more;
            } else {
                all.append(&mut more);
            }
        };
        resources(&mut self.resource_changes, document.resource_changes);
        resources(&mut self.resource_drift, document.resource_drift);
        for (name, change) in document.output_changes.unwrap_or_default() {
            let output = OutputChange { unit, name, change };
            self.output_changes.push(output);
        }
        for mut deferred in document.deferred_changes.unwrap_or_default() {
            deferred.resource_change.unit = unit;
            self.deferred_changes.push(deferred);
        }
        for invocation in document.action_invocations.unwrap_or_default() {
            let invocation = Invocation { unit, ..invocation };
            self.action_invocations.push(invocation);
        }
        let checks = document.checks.unwrap_or_default().into_iter();
        self.failed_checks
            .extend(checks.flat_map(read::PlanCheck::failures));
        self.errored |= document.errored == Some(true);
        self.incomplete |= document.complete == Some(false);
        let variables = document.variables.unwrap_or_default().into_iter();
        let variables: BTreeMap<_, _> = variables.map(|(name, set)| (name, set.value)).collect();
        self.units.push(PlanUnit {
            variables,
            configuration: document.configuration,
            prior_state: document.prior_state,
            planned_outputs: document.planned_values.unwrap_or_default().outputs,
            json,
        });
    }
}
