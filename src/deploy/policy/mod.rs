//! Holds a plan to the stack's `policy` commands.
//!
//! What a command prints may hold a secret in a form that no mask knows, so it goes only to the log.
//! A comment gets the command, how it ended, and the plan's addresses that it printed.

mod command;

use std::collections::{BTreeSet, HashSet};

use aho_corasick::{AhoCorasick, MatchKind};

use self::command::Script;
use super::StackContext;
use crate::digest::{Hasher, Sha256};
use crate::error::{Context as _, Error, Result};
use crate::gate::{Refusal, Review, Stop};
use crate::inventory::{InventoriedCode, Inventory, cyclonedx};
use crate::markdown::code;
use crate::records::record::FullPlan;
use crate::records::stored_artifact::{ArtifactRole, StoredArtifacts};
use crate::terraform::tool::cancel;
use crate::{text, ui};

/// Reading zips takes time, so only a command that names this variable is given the SBOM.
const SBOM_VARIABLE: &str = "LAMBDASEAL_SBOM";
const PLAN_VARIABLE: &str = "LAMBDASEAL_PLAN_JSON";
/// A failure names this many addresses and counts the rest.
const NAMED: usize = 8;
const LONGEST_COMMAND: usize = 200;

/// What a stack's policy says of a plan.
pub struct PolicyVerdict {
    /// A sentence or two in Markdown for each command that failed, safe to post.
    failures: Vec<String>,
    /// Why a failure does not stop this plan, if it does not.
    waiver: Option<&'static str>,
}

impl PolicyVerdict {
    pub fn refusal(self) -> Option<Refusal> {
        (!self.failures.is_empty() && self.waiver.is_none())
            .then_some(Refusal::Policy(self.failures))
    }

    /// The warnings for the plan's comment.
    pub fn alerts(&self) -> impl Iterator<Item = String> {
        let effect = self.waiver.unwrap_or("Apply will refuse this plan.");
        let failures = self.failures.iter();
        failures.map(move |failure| format!("{failure} {effect} The run log has what it printed."))
    }
}

/// Refuses a fresh plan that is about to be applied, if it fails the policy.
pub async fn check(
    cx: &StackContext<'_>,
    review: &Review,
    full_plan: FullPlan<'_>,
    artifacts: &StoredArtifacts,
) -> Result<(), Stop> {
    if full_plan.plan.is_empty() {
        return Ok(());
    }
    let verdict = run(
        cx,
        full_plan,
        artifacts,
        review.record().about.has_chosen_code,
    )
    .await?;
    verdict
        .refusal()
        .map_or(Ok(()), |refusal| Err(refusal.into()))
}

/// Runs all the commands on a plan, once in a run: a refused plan is often the one that is offered.
/// Each artifact must have its role in the plan.
pub async fn run(
    cx: &StackContext<'_>,
    full_plan: FullPlan<'_>,
    artifacts: &StoredArtifacts,
    is_rollback: bool,
) -> Result<PolicyVerdict> {
    // Ending a pin goes forward, to code that the policy may be there to keep out.
    let ends_a_pin = artifacts.values().any(|code| code.ends_pin.is_some());
    let has_policy = !cx.stack.policy.is_empty();
    let waiver = if has_policy && is_rollback && !ends_a_pin && goes_back(cx, artifacts).await? {
        Some("A policy does not stop a rollback.")
    } else {
        full_plan
            .plan
            .is_empty()
            .then_some("This plan changes nothing, so it is not refused.")
    };
    if !has_policy {
        return Ok(PolicyVerdict {
            failures: Vec::new(),
            waiver,
        });
    }
    let units = full_plan.plan.units.iter();
    let documents: Option<Vec<&str>> = units.map(|unit| unit.json.as_deref()).collect();
    let documents =
        documents.ok_or_else(|| Error::new("the plan's JSON was not kept for its policy"))?;
    let mut hasher = Hasher::default();
    documents
        .iter()
        .for_each(|json| hasher.update(json.as_bytes()));
    let key = (cx.stack.name.clone(), hasher.finish());
    let read = async || failures(cx, full_plan, &documents, artifacts).await;
    let failures = cx.run.known.policies.get(key, read).await?;
    Ok(PolicyVerdict { failures, waiver })
}

/// Whether the stack has run all the code that is pinned. A pin can name any stored zip, such as one
/// that the policy has refused.
async fn goes_back(cx: &StackContext<'_>, artifacts: &StoredArtifacts) -> Result<bool> {
    let pinned = artifacts
        .values()
        .filter(|code| code.pinned && code.role != ArtifactRole::Unused);
    let mut unseen: HashSet<Sha256> = pinned.map(|code| code.sha256).collect();
    let has_seen_all = cx.history.latest(|entry| {
        for code in entry
            .artifacts
            .values()
            .filter(|code| code.role != ArtifactRole::Unused)
        {
            unseen.remove(&code.sha256);
            if let Some(replaced) = &code.replaces {
                unseen.remove(&replaced.sha256);
            }
        }
        unseen.is_empty().then_some(())
    });
    Ok(has_seen_all.await?.is_some())
}

/// Runs each command on each document. A plan of several Terragrunt units has one for each unit.
async fn failures(
    cx: &StackContext<'_>,
    full_plan: FullPlan<'_>,
    documents: &[&str],
    artifacts: &StoredArtifacts,
) -> Result<Vec<String>> {
    let stack = cx.stack;
    let wants_sbom = |script: &String| script.contains(SBOM_VARIABLE);
    let mut sbom = None;
    if stack.policy.iter().any(wants_sbom) {
        sbom = Some(planned_sbom(cx, full_plan, artifacts).await);
    }
    let mut failures = Vec::new();
    for text in &stack.policy {
        let shown = code(&text::shortened(
            &full_plan.secrets.scrub(text),
            LONGEST_COMMAND,
        ));
        for json in documents {
            let attempt = async {
                let mut files = vec![(PLAN_VARIABLE, "plan.json", *json)];
                if let (Some(sbom), true) = (&sbom, wants_sbom(text)) {
                    // Scanners tell the format by the file's name.
                    files.push((
                        SBOM_VARIABLE,
                        "code.cdx.json",
                        sbom.as_deref().map_err(Error::clone)?,
                    ));
                }
                let script = Script {
                    text,
                    dir: &cx.run.project.root,
                    stack,
                    files,
                };
                fault_of(&script, &shown, full_plan).await
            };
            let fault = match attempt.await {
                Ok(None) => continue,
                Ok(Some(fault)) => fault,
                Err(error) if cancel::is_requested() => return Err(error),
                // This is a failure like any other, so that it cannot stop a rollback.
                Err(error) => {
                    ui::note(error);
                    "could not be run.".to_owned()
                }
            };
            let failure = format!("The policy {shown} {fault}");
            ui::warn(format!("`{}`: {failure}", stack.name));
            failures.push(failure);
        }
    }
    failures.dedup();
    Ok(failures)
}

/// Runs one command and logs what it printed. A fault completes "The policy COMMAND".
async fn fault_of(
    script: &Script<'_>,
    shown: &str,
    full_plan: FullPlan<'_>,
) -> Result<Option<String>> {
    let ended = script.run().await?;
    ui::note(format!("Ran the policy {shown}"));
    let output = ended.masked_output(full_plan.secrets);
    if !output.is_empty() {
        ui::note(&output);
    }
    let Some(fault) = ended.fault() else {
        return Ok(None);
    };
    let addresses = addresses_in(&output, full_plan)?;
    let mut named: Vec<String> = addresses
        .iter()
        .take(NAMED)
        .map(|address| code(address))
        .collect();
    if addresses.len() > NAMED {
        named.push(text::count(addresses.len() - NAMED, "other"));
    }
    if named.is_empty() {
        return Ok(Some(fault));
    }
    Ok(Some(format!("{fault} It names {}.", named.join(", "))))
}

/// The addresses of the plan that a masked output has, each as a whole word.
fn addresses_in(output: &str, full_plan: FullPlan<'_>) -> Result<BTreeSet<String>> {
    let resources = full_plan.plan.resource_changes.iter();
    let addresses: Vec<String> = resources
        .map(|resource| full_plan.secrets.scrub_address(&resource.address))
        .collect();
    let finder = AhoCorasick::builder()
        .match_kind(MatchKind::LeftmostLongest)
        .build(&addresses);
    let finder = finder.context(|| "cannot search what the policy printed")?;
    let is_in_word = |c: char| c.is_alphanumeric() || c == '_' || c == '-';
    let found = finder.find_iter(output).filter(|found| {
        !output[..found.start()].ends_with(is_in_word)
            && !output[found.end()..].starts_with(is_in_word)
    });
    Ok(found
        .map(|found| output[found.range()].to_owned())
        .collect())
}

/// The SBOM of the code that the stack would run after the plan. A function whose code is not one
/// of the artifacts is in it as unknown.
async fn planned_sbom(
    cx: &StackContext<'_>,
    full_plan: FullPlan<'_>,
    artifacts: &StoredArtifacts,
) -> Result<String> {
    let used = artifacts
        .iter()
        .filter(|(_, stored)| stored.role != ArtifactRole::Unused);
    let used = used.map(|(name, stored)| (name, &stored.artifact));
    let mut all = InventoriedCode::of_artifacts(&cx.store, used.collect()).await;
    if let Some(failure) = all.iter_mut().find_map(|code| code.failure.take()) {
        return Err(failure);
    }
    let hashes: Vec<String> = all
        .iter()
        .filter_map(|code| Some(code.sha256?.to_string()))
        .collect();
    let others = full_plan.plan.resource_changes.iter().filter(|resource| {
        let after = resource.change.after.text();
        ["aws_lambda_function", "aws_lambda_layer_version"].contains(&resource.kind.as_str())
            && resource.mode != "data"
            && after != "null"
            && !hashes.iter().any(|hash| after.contains(hash))
    });
    let others: BTreeSet<String> = others
        .map(|resource| full_plan.secrets.scrub_address(&resource.address))
        .collect();
    let unknown =
        || Inventory::unknown("The plan does not give it code that this job has packaged.");
    all.extend(
        others
            .into_iter()
            .map(|address| InventoriedCode::new(address, unknown())),
    );
    all.iter().for_each(InventoriedCode::log_doubts);
    Ok(cyclonedx::of_stack(cx.stack.name.as_str(), &all).to_string())
}
