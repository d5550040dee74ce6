//! A plan together with its secrets and its configuration.

use std::collections::BTreeMap;

use super::patterns::Patterns;
use super::shape::{Digest, Salt};
use crate::terraform::evaluate::ARTIFACTS_VARIABLE;
use crate::terraform::plan::Plan;
use crate::terraform::secrets::Secrets;
use crate::terraform::source::PlannedModules;

/// A plan with all that is known about it.
#[derive(Clone, Copy)]
pub struct FullPlan<'a> {
    pub plan: &'a Plan,
    pub secrets: &'a Secrets,
    /// None if the plan came as JSON.
    pub source: Option<&'a PlannedModules>,
}

impl FullPlan<'_> {
    /// A digest of each root variable, by which a refusal names those that have changed. Those that
    /// `ignore` covers are left out, and so are the artifacts, which `apply` sets.
    pub fn variables(&self, salt: &Salt, ignore: &[String]) -> BTreeMap<String, Digest> {
        let ignore = Patterns::new(ignore);
        let all = self.plan.units.iter().flat_map(|unit| &unit.variables);
        all.filter(|(name, _)| *name != ARTIFACTS_VARIABLE && !ignore.cover(&format!("var.{name}")))
            .map(|(name, value)| (name.clone(), salt.value(&value.value())))
            .collect()
    }
}
