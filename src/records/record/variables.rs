//! Digests of a plan's root variables, by which a refusal names those that have changed.

use std::collections::BTreeMap;

use super::seal::FullPlan;
use super::{Digest, Patterns, Salt};
use crate::terraform::evaluate::ARTIFACTS_VARIABLE;

/// The variables that `ignore` covers are left out, and so are the artifacts, which `apply` sets.
pub fn variables(
    full_plan: FullPlan<'_>,
    salt: &Salt,
    ignore: &[String],
) -> BTreeMap<String, Digest> {
    let ignore = Patterns::new(ignore);
    let all = full_plan.plan.units.iter().flat_map(|unit| &unit.variables);
    all.filter(|(name, _)| *name != ARTIFACTS_VARIABLE && !ignore.cover(&format!("var.{name}")))
        .map(|(name, value)| (name.clone(), salt.value(&value.value())))
        .collect()
}
