//! Looks, before an apply, for objects that already have the names it is about to use.
//!
//! Only what is proved absent here may later be adopted by its name.

use std::collections::BTreeMap;

use super::adoption::ImportIdentity;
use super::journal::{Clearance, PlannedStep};
use super::resource::{PlannedResource, resources};
use crate::digest::Sha256;
use crate::error::{Error, Result};
use crate::terraform::secrets::Secrets;
use crate::terraform::tool::{Answer, SavedPlan, Terraform, quoted};
use crate::{text, ui};

/// By address.
pub type Answers = BTreeMap<String, Answer>;

pub async fn look_up<'a>(
    terraform: &Terraform,
    saved: &SavedPlan,
    resources: impl Iterator<Item = &'a PlannedResource>,
) -> Result<Answers> {
    let asked =
        resources.filter_map(|resource| Some((resource.address.clone(), resource.query()?)));
    let (addresses, queries): (Vec<_>, Vec<_>) = asked.unzip();
    if !queries.is_empty() {
        ui::note(format!(
            "Looking for {} in the cloud",
            text::count(queries.len(), "name")
        ));
    }
    let answers = terraform.look_up(&queries, saved).await?;
    Ok(addresses.into_iter().zip(answers).collect())
}

/// Checks that the names that a plan creates are free, and lists its changes for the journal.
/// Refuses if a name is taken.
pub async fn clear(
    terraform: &Terraform,
    saved: &SavedPlan,
    plan_id: Sha256,
) -> Result<Vec<PlannedStep>> {
    let mut changes = resources(&saved.plan, &saved.secrets, |_| None);
    changes.retain(|resource| resource.effective);
    let new_names = changes
        .iter()
        .filter(|resource| !is_vacated(resource, &changes));
    let answers = look_up(terraform, saved, new_names).await?;
    for resource in &changes {
        if let Some(Answer::Unsure(reason)) = answers.get(&resource.address) {
            ui::warn(format!(
                "cannot tell whether {} exists already, so after an interruption it would not be \
                 adopted by its name: {reason}",
                resource.label
            ));
        }
    }
    refuse_taken(&changes, &answers, &saved.secrets)?;
    let planned = |resource: &PlannedResource| PlannedStep {
        address: resource.label.clone(),
        creates: resource.action.creates(),
        clearance: match (
            answers.get(&resource.address),
            resource.name_digest(Some(plan_id)),
        ) {
            (Some(Answer::Absent), Some(digest)) => Clearance::Absent(digest),
            _ if resource.identity == ImportIdentity::AwaitsParent => Clearance::NewParent,
            _ => Clearance::None,
        },
    };
    Ok(changes.iter().map(planned).collect())
}

/// Whether the plan itself destroys the object that has this name now, as in a replacement.
fn is_vacated(resource: &PlannedResource, all: &[PlannedResource]) -> bool {
    let name = |identity: &ImportIdentity| match identity {
        ImportIdentity::Named { by, .. } => Some(by.clone()),
        _ => None,
    };
    let Some(wanted) = name(&resource.identity) else {
        return false;
    };
    let same_kind = all.iter().filter(|other| other.kind == resource.kind);
    let mut vacated = same_kind.filter_map(|other| name(other.vacates.as_ref()?));
    vacated.any(|name| name == wanted)
}

fn refuse_taken(changes: &[PlannedResource], answers: &Answers, secrets: &Secrets) -> Result<()> {
    let block = |resource: &PlannedResource| match answers.get(&resource.address) {
        Some(Answer::Found(id)) => Some(import_block(&resource.label, &secrets.scrub(id))),
        _ => None,
    };
    let blocks: Vec<_> = changes.iter().filter_map(block).collect();
    if blocks.is_empty() {
        return Ok(());
    }
    let objects = text::count(blocks.len(), "object");
    Err(Error::refused(format!(
        "the plan would create {objects} whose name is taken"
    ))
    .detail("Nothing was changed. To manage what is there, add this and plan again:")
    .detail(blocks.join("\n"))
    .help("or choose another name; if a failed apply made it, run `lambdaseal recover`"))
}

pub fn import_block(address: &str, id: &str) -> String {
    format!("import {{\n  to = {address}\n  id = {}\n}}", quoted(id))
}
