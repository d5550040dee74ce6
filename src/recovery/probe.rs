//! Looks, before an apply, for objects that already have the names it is about to use.
//!
//! Only what is proved absent here may later be adopted by its name.

use std::collections::BTreeMap;

use super::adoption::Identity;
use super::journal::{Clearance, Planned};
use super::subject::{Subject, subjects};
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
    subjects: impl Iterator<Item = &'a Subject>,
) -> Result<Answers> {
    let asked = subjects.filter_map(|subject| Some((subject.address.clone(), subject.query()?)));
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

/// The plan's changes as the journal has them. Refuses if a name is taken.
pub async fn clear(
    terraform: &Terraform,
    saved: &SavedPlan,
    plan_id: Sha256,
) -> Result<Vec<Planned>> {
    let mut changes = subjects(&saved.plan, &saved.secrets, |_| None);
    changes.retain(|subject| subject.effective);
    let new_names = changes
        .iter()
        .filter(|subject| !is_vacated(subject, &changes));
    let answers = look_up(terraform, saved, new_names).await?;
    for subject in &changes {
        if let Some(Answer::Unsure(reason)) = answers.get(&subject.address) {
            ui::warn(format!(
                "cannot tell whether {} exists already, so after an interruption it would not be \
                 adopted by its name: {reason}",
                subject.label
            ));
        }
    }
    refuse_taken(&changes, &answers, &saved.secrets)?;
    let planned = |subject: &Subject| Planned {
        address: subject.label.clone(),
        creates: subject.action.creates(),
        clearance: match (
            answers.get(&subject.address),
            subject.name_digest(Some(plan_id)),
        ) {
            (Some(Answer::Absent), Some(digest)) => Clearance::Absent(digest),
            _ if subject.identity == Identity::AwaitsParent => Clearance::NewParent,
            _ => Clearance::None,
        },
    };
    Ok(changes.iter().map(planned).collect())
}

/// Whether the plan itself destroys the object that has this name now, as in a replacement.
fn is_vacated(subject: &Subject, all: &[Subject]) -> bool {
    let name = |identity: &Identity| match identity {
        Identity::Named { by, .. } => Some(by.clone()),
        _ => None,
    };
    let Some(wanted) = name(&subject.identity) else {
        return false;
    };
    let same_kind = all.iter().filter(|other| other.kind == subject.kind);
    let mut vacated = same_kind.filter_map(|other| name(other.vacates.as_ref()?));
    vacated.any(|name| name == wanted)
}

fn refuse_taken(changes: &[Subject], answers: &Answers, secrets: &Secrets) -> Result<()> {
    let block = |subject: &Subject| match answers.get(&subject.address) {
        Some(Answer::Found(id)) => Some(import_block(&subject.label, &secrets.scrub(id))),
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
