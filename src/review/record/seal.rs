//! Turns a plan into the digests that a record holds.

use std::collections::BTreeMap;

use serde_json::value::{RawValue, to_raw_value};

use super::inputs::{Configuration, PROVISIONER};
use super::patterns::Patterns;
use super::planned::{self, Planned};
use super::shape::{Digest, Salt, Shape};
use super::{Change, Hidden, Reviewed};
use crate::error::{Context, Result};
use crate::terraform::plan::{Action, Plan};
use crate::terraform::secrets::Secrets;
use crate::terraform::source::Source;
use crate::terraform::tool::SavedPlan;

/// What Lambda deletes along with a function, unseen by the plan that replaces it.
pub const FUNCTION_PARTS: [&str; 5] = [
    "aws_lambda_alias",
    "aws_lambda_function_event_invoke_config",
    "aws_lambda_function_url",
    "aws_lambda_permission",
    "aws_lambda_provisioned_concurrency_config",
];

/// A plan with all that is known about it.
#[derive(Clone, Copy)]
pub struct Subject<'a> {
    pub plan: &'a Plan,
    pub secrets: &'a Secrets,
    pub source: Option<&'a Source>,
}

impl<'a> Subject<'a> {
    pub fn of_saved(saved: &'a SavedPlan, source: Option<&'a Source>) -> Self {
        Self {
            plan: &saved.plan,
            secrets: &saved.secrets,
            source,
        }
    }

    /// One for each of the plan's units.
    pub fn configurations(self) -> Result<Vec<Configuration<'a>>> {
        let read = |json: &'a str| Configuration::read(json, self.source);
        let units = self.plan.units.iter();
        units.map(|unit| read(unit.configuration.text())).collect()
    }

    pub fn variable(self, unit: usize, name: &str, salt: &Salt) -> Digest {
        let value = self.plan.units[unit].variables.get(name);
        salt.value(&value.map(|value| value.value()).unwrap_or_default())
    }
}

pub fn replaces_a_function(plan: &Plan) -> bool {
    let mut changes = plan.effective();
    changes.any(|one| one.kind == "aws_lambda_function" && one.action().replaces())
}

/// What a plan cannot show its reviewer.
#[derive(Default)]
pub struct Unseen {
    /// Attributes that are written in the configuration but not yet known.
    pub values: Vec<String>,
    /// Addresses whose provisioners may run.
    pub provisioned: Vec<String>,
}

pub fn seal(subject: Subject<'_>, salt: Salt, ignore: &[String]) -> Result<(Reviewed, Unseen)> {
    let patterns = Patterns::new(ignore);
    let sealer = Sealer {
        subject,
        salt,
        configurations: subject.configurations()?,
        ignore: &patterns,
    };
    let mut unseen = Unseen::default();
    let mut changes = BTreeMap::new();
    for planned in planned::effective(subject.plan, &patterns) {
        let change = sealer.change(&planned, false)?;
        let hidden = change.hidden.iter().flat_map(|hidden| &hidden.attributes);
        let hidden = hidden.filter(|name| *name != PROVISIONER && planned.resource.is_some());
        unseen
            .values
            .extend(hidden.map(|name| format!("{}.{name}", change.address)));
        if change.provisioners.is_some() {
            unseen.provisioned.push(change.address.clone());
        }
        changes.insert(planned.key(&salt), raw(&change)?);
    }
    let mut function_parts = BTreeMap::new();
    if replaces_a_function(subject.plan) {
        let all = subject.plan.resource_changes.iter();
        let parts = all.filter(|one| FUNCTION_PARTS.contains(&one.kind.as_str()));
        for part in parts.filter(|one| matches!(one.action(), Action::NoOp | Action::Update)) {
            let planned = Planned::resource(part, &patterns);
            function_parts.insert(planned.key(&salt), raw(&sealer.change(&planned, true)?)?);
        }
    }
    let reviewed = Reviewed {
        salt,
        ignore: ignore.to_vec(),
        had_source: subject.source.is_some(),
        changes,
        function_parts,
    };
    Ok((reviewed, unseen))
}

fn raw(change: &Change) -> Result<Box<RawValue>> {
    to_raw_value(change).context(|| "cannot write the plan record")
}

struct Sealer<'a> {
    subject: Subject<'a>,
    salt: Salt,
    configurations: Vec<Configuration<'a>>,
    ignore: &'a Patterns,
}

impl Sealer<'_> {
    fn change(&self, planned: &Planned<'_>, whole: bool) -> Result<Change> {
        let salt = &self.salt;
        let by_key = planned.by_key(salt);
        let attributes: Vec<_> = match whole {
            true => planned.attributes.iter().collect(),
            false => by_key.as_ref().unwrap_or(planned).under_review().collect(),
        };
        let (mut before, mut after) = (BTreeMap::new(), BTreeMap::new());
        for (name, attribute) in attributes {
            if !attribute.before.is_null() {
                before.insert(name.clone(), salt.value(&attribute.before));
            }
            if !attribute.ends_null() {
                after.insert(name.clone(), Shape::of(attribute.after(), salt));
            }
        }
        let configuration = &self.configurations[planned.unit];
        Ok(Change {
            address: self.subject.secrets.scrub_address(&planned.address),
            action: planned.verb.clone(),
            origin: planned.origin(salt),
            provisioners: provisioners(planned, configuration, salt)?,
            hidden: self.hidden(planned, configuration)?,
            before,
            after,
        })
    }

    /// An unknown that nobody wrote, such as a new ARN, is the provider's and needs no review.
    fn hidden(&self, planned: &Planned<'_>, config: &Configuration<'_>) -> Result<Option<Hidden>> {
        let written = config.written(&planned.address)?;
        let unknown = planned.attributes.iter().filter(|(name, attribute)| {
            let after = attribute.after();
            // Without the source, a partly known block that the JSON lacks may be a dynamic one.
            let may_be_dynamic = !config.has_source() && !after.is_wholly_unknown();
            !after.is_known() && (written.contains_key(*name) || may_be_dynamic)
        });
        let mut attributes: Vec<String> = unknown.map(|(name, _)| name.clone()).collect();
        if runs_provisioners(planned) && written.contains_key(PROVISIONER) {
            attributes.push(PROVISIONER.to_owned());
        }
        if attributes.is_empty() {
            return Ok(None);
        }
        let inputs = config.inputs(&planned.address, &attributes)?;
        let variables = inputs.variables.into_iter();
        let variables = variables.filter(|name| !self.ignore.cover(&format!("var.{name}")));
        let variables = variables.map(|name| {
            let digest = self.subject.variable(planned.unit, &name, &self.salt);
            (name, digest)
        });
        Ok(Some(Hidden {
            attributes,
            variables: variables.collect(),
            source: config.has_source().then(|| self.salt.text(&inputs.text)),
        }))
    }
}

pub fn runs_provisioners(planned: &Planned<'_>) -> bool {
    planned.resource.is_some() && (planned.action.creates() || planned.action.destroys())
}

pub fn provisioners(
    planned: &Planned<'_>,
    configuration: &Configuration<'_>,
    salt: &Salt,
) -> Result<Option<Digest>> {
    if !runs_provisioners(planned) {
        return Ok(None);
    }
    let json = configuration.written(&planned.address)?.remove(PROVISIONER);
    let value = json.flatten().map(|json| serde_json::from_str(json.get()));
    let value = value.transpose().context(|| "cannot read a provisioner")?;
    Ok(value.map(|value| salt.value(&value)))
}
