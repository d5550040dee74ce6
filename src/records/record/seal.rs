//! Turns a plan into the digests that a record holds.

use std::collections::BTreeMap;

use serde_json::value::{RawValue, to_raw_value};

use super::inputs::{InputReader, PROVISIONER};
use super::patterns::Patterns;
use super::planned::{self, Planned};
use super::shape::{Salt, Shape};
use super::{Change, Reviewed};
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
pub struct FullPlan<'a> {
    pub plan: &'a Plan,
    pub secrets: &'a Secrets,
    pub source: Option<&'a Source>,
}

impl<'a> FullPlan<'a> {
    pub fn of_saved(saved: &'a SavedPlan, source: Option<&'a Source>) -> Self {
        Self {
            plan: &saved.plan,
            secrets: &saved.secrets,
            source,
        }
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

pub fn seal(full_plan: FullPlan<'_>, salt: Salt, ignore: &[String]) -> Result<(Reviewed, Unseen)> {
    let patterns = Patterns::new(ignore);
    let sealer = Sealer {
        full_plan,
        salt,
        inputs: InputReader::new(full_plan, &salt, &patterns),
    };
    let mut unseen = Unseen::default();
    let mut changes = BTreeMap::new();
    for planned in planned::effective(full_plan.plan, &patterns) {
        let change = sealer.change(&planned, false)?;
        let hidden = change.input_names();
        let hidden = hidden.filter(|name| *name != PROVISIONER && planned.resource.is_some());
        unseen
            .values
            .extend(hidden.map(|name| format!("{}.{name}", change.address)));
        if change.input_names().any(|name| name == PROVISIONER) {
            unseen.provisioned.push(change.address.clone());
        }
        changes.insert(planned.key(&salt), raw(&change)?);
    }
    let mut function_parts = BTreeMap::new();
    if replaces_a_function(full_plan.plan) {
        let all = full_plan.plan.resource_changes.iter();
        let parts = all.filter(|one| FUNCTION_PARTS.contains(&one.kind.as_str()));
        for part in parts.filter(|one| matches!(one.action(), Action::NoOp | Action::Update)) {
            let planned = Planned::resource(part, &patterns);
            function_parts.insert(planned.key(&salt), raw(&sealer.change(&planned, true)?)?);
        }
    }
    let reviewed = Reviewed {
        salt,
        ignore: ignore.to_vec(),
        had_source: full_plan.source.is_some(),
        changes,
        function_parts,
    };
    Ok((reviewed, unseen))
}

fn raw(change: &Change) -> Result<Box<RawValue>> {
    to_raw_value(change).context(|| "cannot write the plan record")
}

struct Sealer<'a> {
    full_plan: FullPlan<'a>,
    salt: Salt,
    inputs: InputReader<'a>,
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
        let mut change = Change {
            address: self.full_plan.secrets.scrub_address(&planned.address),
            action: planned.verb.clone(),
            origin: planned.origin(salt),
            before,
            after,
            inputs: None,
            provisioners: None,
            hidden: None,
        };
        self.inputs.record(planned, &mut change)?;
        Ok(change)
    }
}
