//! What goes into the values and provisioners that a plan cannot show its reviewer.
//!
//! `evaluated` works it out from the configuration. Of a plan that came as JSON there is only
//! `listed`, which finds the root variables.

mod address;
mod evaluated;
mod listed;
mod scripts;
#[cfg(test)]
mod tests;

use std::cell::OnceCell;
use std::collections::BTreeMap;

use self::evaluated::EvaluatedInputs;
use self::listed::ListedConfiguration;
use super::change::Input;
use super::full_plan::FullPlan;
use super::patterns::Patterns;
use super::planned::{PlannedObject, VALUE, is_entry};
use super::shape::{Digest, Salt};
use crate::error::{Context as _, Result};
use crate::terraform::evaluate::ARTIFACTS_VARIABLE;

/// The name under which a resource's provisioners are kept, beside its attributes.
pub const PROVISIONER: &str = "provisioner";

/// Reads the inputs of one plan's changes.
pub struct InputReader<'a> {
    full_plan: FullPlan<'a>,
    salt: &'a Salt,
    ignore: &'a Patterns,
    evaluated: Option<EvaluatedInputs<'a>>,
    /// One for each of the plan's units.
    listed: OnceCell<Result<Vec<ListedConfiguration<'a>>>>,
}

impl<'a> InputReader<'a> {
    pub fn new(full_plan: FullPlan<'a>, salt: &'a Salt, ignore: &'a Patterns) -> Self {
        Self {
            full_plan,
            salt,
            ignore,
            evaluated: EvaluatedInputs::new(full_plan, salt, ignore),
            listed: OnceCell::new(),
        }
    }

    /// The input of each of these attributes that is written in the configuration, and under
    /// [`PROVISIONER`] that of any provisioners which the change runs.
    pub fn inputs(
        &self,
        planned: &PlannedObject<'_>,
        names: &[&str],
    ) -> Result<BTreeMap<String, Input>> {
        match &self.evaluated {
            Some(evaluated) => evaluated.inputs(planned, names.iter().copied()),
            None => self.listed(planned, names),
        }
    }

    pub fn has_source(&self) -> bool {
        self.evaluated.is_some()
    }

    /// The digest of a root variable's value.
    pub fn variable(&self, planned: &PlannedObject<'_>, name: &str) -> Digest {
        let value = self.full_plan.plan.units[planned.unit].variables.get(name);
        let value = value.map(|value| value.value());
        self.salt.value(&value.unwrap_or_default())
    }

    fn listed(
        &self,
        planned: &PlannedObject<'_>,
        names: &[&str],
    ) -> Result<BTreeMap<String, Input>> {
        let mut inputs = BTreeMap::new();
        if names.is_empty() && !planned.runs_provisioners() {
            return Ok(inputs);
        }
        let configuration = self.configuration(planned)?;
        let written = configuration.written(&planned.address)?;
        let input = |attribute: &str, digest| {
            let mut variables = configuration.variables(&planned.address, attribute)?;
            let reads_artifacts = variables.remove(ARTIFACTS_VARIABLE);
            variables.retain(|name| !self.ignore.cover(&format!("var.{name}")));
            let variables = variables.into_iter().map(|name| {
                let digest = self.variable(planned, &name);
                (name, digest)
            });
            Result::<_>::Ok(Input {
                digest,
                variables: variables.collect(),
                from_json: true,
                reads_artifacts,
                doubt: None,
            })
        };
        for &name in names {
            let attribute = if is_entry(name) { VALUE } else { name };
            // A partly known block that the JSON does not list may be a dynamic one.
            let is_partly_known = planned.attributes.get(name).is_some_and(|planned| {
                !planned.after().is_known() && !planned.after().is_wholly_unknown()
            });
            if written.contains_key(attribute) || is_partly_known {
                inputs.insert(name.to_owned(), input(attribute, self.salt.text(""))?);
            }
        }
        if let Some(json) = written.get(PROVISIONER)
            && planned.runs_provisioners()
        {
            let json = serde_json::from_str(json.get()).context(|| "cannot read a provisioner")?;
            let provisioners = input(PROVISIONER, self.salt.value(&json))?;
            inputs.insert(PROVISIONER.to_owned(), provisioners);
        }
        Ok(inputs)
    }

    fn configuration(&self, planned: &PlannedObject<'_>) -> Result<&ListedConfiguration<'a>> {
        let all = self.listed.get_or_init(|| {
            let units = self.full_plan.plan.units.iter();
            units
                .map(|unit| ListedConfiguration::read(unit.configuration.text()))
                .collect()
        });
        Ok(&all.as_ref().map_err(Clone::clone)?[planned.unit])
    }
}
