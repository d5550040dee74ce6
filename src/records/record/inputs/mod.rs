//! What goes into the values and provisioners that a plan cannot show its reviewer.
//!
//! A change has these inputs in one of two schemes. `evaluated` is used wherever the configuration
//! is at hand. `listed` is for a plan that came as JSON, and for the records of version 1.

mod address;
mod evaluated;
mod listed;
#[cfg(test)]
mod tests;
mod texts;

use std::cell::OnceCell;
use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use self::evaluated::Evaluated;
use self::listed::Configuration;
use self::texts::Texts;
use super::planned::Planned;
use super::seal::FullPlan;
use super::{Change, Digest, Hidden, Patterns, Salt};
use crate::error::{Context as _, Result};

/// The name under which a resource's provisioners are kept, beside its attributes.
pub const PROVISIONER: &str = "provisioner";

/// What one unknown attribute, or a resource's provisioners, are made from.
#[derive(Clone, Serialize, Deserialize)]
pub struct Input {
    pub digest: Digest,
    /// The root variables that were looked at, so that a refusal can name the one that changed.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub variables: BTreeMap<String, Digest>,
    /// Why the digest is of the whole configuration, if it is.
    #[serde(skip)]
    pub doubt: Option<String>,
}

/// Reads the inputs of one plan's changes, in either scheme.
pub struct InputReader<'a> {
    full_plan: FullPlan<'a>,
    salt: &'a Salt,
    ignore: &'a Patterns,
    evaluated: Option<Evaluated<'a>>,
    /// One for each of the plan's units.
    listed: OnceCell<Result<Vec<Configuration<'a>>>>,
}

impl<'a> InputReader<'a> {
    pub fn new(full_plan: FullPlan<'a>, salt: &'a Salt, ignore: &'a Patterns) -> Self {
        Self {
            full_plan,
            salt,
            ignore,
            evaluated: Evaluated::new(full_plan, salt, ignore),
            listed: OnceCell::new(),
        }
    }

    /// Adds the inputs to a change that is being recorded.
    pub fn record(&self, planned: &Planned<'_>, change: &mut Change) -> Result<()> {
        change.inputs = self.evaluated(planned, change)?;
        if change.inputs.is_none() {
            change.provisioners = self.listed_provisioners(planned)?;
            change.hidden = self.hidden(planned)?;
        }
        Ok(())
    }

    /// The inputs of those attributes that are unknown in `change` and written in the
    /// configuration, and of the provisioners. None if the plan came as JSON.
    pub fn evaluated(
        &self,
        planned: &Planned<'_>,
        change: &Change,
    ) -> Result<Option<BTreeMap<String, Input>>> {
        let evaluated = self.evaluated.as_ref();
        let inputs = evaluated.map(|one| one.inputs(planned, change.unknown_names()));
        inputs.transpose()
    }

    pub fn has_source(&self) -> bool {
        self.full_plan.source.is_some()
    }

    pub fn variable(&self, planned: &Planned<'_>, name: &str) -> Digest {
        let value = self.full_plan.plan.units[planned.unit].variables.get(name);
        let value = value.map(|value| value.value());
        self.salt.value(&value.unwrap_or_default())
    }

    /// The attributes that the user wrote for a change, and whether the plan's JSON lists each.
    pub fn listed_attributes(&self, planned: &Planned<'_>) -> Result<BTreeMap<String, bool>> {
        let written = self.configuration(planned)?.written(&planned.address)?;
        let written = written.into_iter();
        Ok(written.map(|(name, json)| (name, json.is_some())).collect())
    }

    /// A digest of the provisioners as the plan's JSON gives them.
    pub fn listed_provisioners(&self, planned: &Planned<'_>) -> Result<Option<Digest>> {
        if !planned.runs_provisioners() {
            return Ok(None);
        }
        let mut written = self.configuration(planned)?.written(&planned.address)?;
        let json = written.remove(PROVISIONER).flatten();
        let value = json.map(|json| serde_json::from_str(json.get()));
        let value = value.transpose().context(|| "cannot read a provisioner")?;
        Ok(value.map(|value| self.salt.value(&value)))
    }

    /// A digest of the text of some attributes and of all that they refer to, as version 1 made it.
    pub fn listed_text(&self, planned: &Planned<'_>, attributes: &[String]) -> Result<Digest> {
        let inputs = self
            .configuration(planned)?
            .inputs(&planned.address, attributes)?;
        Ok(self.salt.text(&inputs.text))
    }

    /// An unknown that nobody wrote, such as a new ARN, is the provider's and needs no review.
    fn hidden(&self, planned: &Planned<'_>) -> Result<Option<Hidden>> {
        let written = self.listed_attributes(planned)?;
        let unknown = planned.attributes.iter().filter(|(name, attribute)| {
            let after = attribute.after();
            // A partly known block that the JSON does not list may be a dynamic one.
            !after.is_known() && (written.contains_key(*name) || !after.is_wholly_unknown())
        });
        let mut attributes: Vec<String> = unknown.map(|(name, _)| name.clone()).collect();
        if planned.runs_provisioners() && written.contains_key(PROVISIONER) {
            attributes.push(PROVISIONER.to_owned());
        }
        if attributes.is_empty() {
            return Ok(None);
        }
        let inputs = self
            .configuration(planned)?
            .inputs(&planned.address, &attributes)?;
        let variables = inputs.variables.into_iter();
        let variables = variables.filter(|name| !self.ignore.cover(&format!("var.{name}")));
        let variables = variables.map(|name| {
            let digest = self.variable(planned, &name);
            (name, digest)
        });
        Ok(Some(Hidden {
            attributes,
            variables: variables.collect(),
            source: None,
        }))
    }

    fn configuration(&self, planned: &Planned<'_>) -> Result<&Configuration<'a>> {
        let all = self.listed.get_or_init(|| {
            let units = self.full_plan.plan.units.iter();
            let texts = || self.full_plan.source.map(Texts::of);
            let read = |json: &'a str| Configuration::read(json, texts());
            units.map(|unit| read(unit.configuration.text())).collect()
        });
        Ok(&all.as_ref().map_err(Clone::clone)?[planned.unit])
    }
}
