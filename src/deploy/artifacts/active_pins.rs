//! Decides whether a pin holds.
//!
//! A pin ends in two ways: someone ends it, with `--unpin` or the label, or the code that the stack
//! would get is the pinned code. Any other change to a pinned function is kept out.

use std::collections::BTreeSet;

use tracing::debug;

use super::choice::{has_same_sources, is_used};
use super::other_stacks::deployed_on;
use crate::config::Stack;
use crate::deploy::facts::{has_known_inputs, is_settled_by_sources};
use crate::deploy::worktree::Worktree;
use crate::deploy::{RunContext, StackContext, commits, merges};
use crate::error::Result;
use crate::gate::Review;
use crate::github::Order;
use crate::log::OrLog as _;
use crate::markdown::code;
use crate::name::Name;
use crate::package;
use crate::records::record::{Changes, CodeChange, Record, RecordedCode};
use crate::records::stored_artifact::{
    ArtifactRole, ReplacedCode, StoredArtifact, StoredArtifacts,
};

/// The label of a pull request that ends the pins of the functions that it changes.
pub const UNPIN_LABEL: &str = "lambdaseal:unpin";

/// Puts each pin that is in force in the place of the code that a plan would have without it.
pub async fn hold_pins(cx: &StackContext<'_>, artifacts: &mut StoredArtifacts) -> Result<()> {
    let pins = undecided_pins(cx, artifacts).await?;
    if pins.is_empty() {
        return Ok(());
    }
    let pull = match cx.run.planned_pull {
        Some(number) => cx.run.pull(number).await?,
        None => None,
    };
    let base = pull
        .as_ref()
        .and_then(|pull| cx.run.base_of(&pull.head_sha));
    let waiting = merges::waiting_below(cx, pull.as_ref()).await?;
    let mut changed = BTreeSet::new();
    if pull.is_some() {
        changed = changed_by_pull(cx, base.as_deref(), &pins, artifacts);
    }
    let has_label = pull.is_some_and(|pull| pull.has_label(UNPIN_LABEL));

    for (name, artifact) in artifacts {
        let Some(pin) = pins.get(name) else {
            continue;
        };
        let is_changed = changed.contains(name);
        let mut earlier = waiting.plans();
        let was_ended = earlier.any(|plan| ending_of(&plan.record, name, pin).is_some());
        if is_pinned_code(cx, name, pin, artifact) {
            catch_up(pin, artifact);
            // A plan on a base that is older than the bad code has caught up with nothing.
            artifact.ends_pin = is_changed.then_some(pin.sha256);
        } else if was_ended || (is_changed && has_label) {
            artifact.ends_pin = Some(pin.sha256);
        } else {
            *artifact = in_place_of(pin, artifact, is_changed);
        }
        debug!("the pin of `{name}` holds: {}", artifact.pinned);
    }
    Ok(())
}

/// Like [`hold_pins`] for an apply, where only the reviewed plans can end a pin for other code.
pub(super) async fn hold_reviewed_pins(
    cx: &StackContext<'_>,
    review: &Review,
    artifacts: &mut StoredArtifacts,
) -> Result<()> {
    let pins = undecided_pins(cx, artifacts).await?;
    for (name, artifact) in artifacts {
        let Some(pin) = pins.get(name) else {
            continue;
        };
        if is_pinned_code(cx, name, pin, artifact) {
            catch_up(pin, artifact);
        } else if is_ended_by(review, name, pin) {
            artifact.ends_pin = Some(pin.sha256);
        } else {
            *artifact = in_place_of(pin, artifact, false);
        }
    }
    Ok(())
}

/// Whether a plan of the review showed other code taking the pin's place.
pub(super) fn is_ended_by(review: &Review, name: &Name, pin: &StoredArtifact) -> bool {
    let mut endings = review
        .records()
        .filter_map(|record| ending_of(record, name, pin));
    endings.any(|code| code.sha256 != pin.sha256)
}

/// The code with which a record ends this pin, if it does.
fn ending_of<'a>(
    record: &'a Record,
    name: &Name,
    pin: &StoredArtifact,
) -> Option<&'a StoredArtifact> {
    let code = record.about.artifacts.get(name)?;
    (code.ends_pin == Some(pin.sha256)).then_some(code)
}

/// The stack's pins of those artifacts that neither are a pin nor end it.
async fn undecided_pins(
    cx: &StackContext<'_>,
    artifacts: &StoredArtifacts,
) -> Result<StoredArtifacts> {
    let mut pins = cx.history.deployed().await?;
    // A rollback that has failed halfway keeps the bad code out too.
    let attempted = cx.history.last_attempted().await?;
    pins.extend(attempted.into_iter().filter(|(_, code)| code.pinned));
    pins.retain(|name, pin| {
        let is_undecided =
            |code: &StoredArtifact| !code.pinned && code.ends_pin != Some(pin.sha256);
        pin.pinned && artifacts.get(name).is_some_and(is_undecided)
    });
    Ok(pins)
}

/// The hash covers a change to the sources that does not reach the zip, and the digest a build that
/// is not reproducible.
fn is_pinned_code(
    cx: &StackContext<'_>,
    name: &Name,
    pin: &StoredArtifact,
    code: &StoredArtifact,
) -> bool {
    let has_same_sources = pin.sources.is_some() && pin.sources == code.sources;
    pin.sha256 == code.sha256 || (has_same_sources && is_settled(cx, name))
}

fn is_settled(cx: &StackContext<'_>, name: &Name) -> bool {
    let target = cx.run.project.targets.get(name);
    target.is_some_and(is_settled_by_sources)
}

/// Keeps the zip that runs, where another build of its sources has given other bytes.
fn catch_up(pin: &StoredArtifact, artifact: &mut StoredArtifact) {
    if artifact.sha256 != pin.sha256 {
        artifact.artifact = pin.artifact();
    }
}

fn in_place_of(pin: &StoredArtifact, code: &StoredArtifact, is_new: bool) -> StoredArtifact {
    StoredArtifact {
        pinned_over: Some(ReplacedCode {
            is_new,
            ..ReplacedCode::of(code)
        }),
        role: ArtifactRole::Kept,
        ..pin.clone()
    }
}

/// The pinned functions that a pull request changes. The branch may have changed one since the
/// stack was last settled, so the sources of its `base` are compared too.
fn changed_by_pull(
    cx: &StackContext<'_>,
    base: Option<&str>,
    pins: &StoredArtifacts,
    artifacts: &StoredArtifacts,
) -> BTreeSet<Name> {
    let is_new = |name: &&Name| {
        let kept_out = pins[*name].pinned_over.as_ref();
        !kept_out.is_some_and(|kept_out| kept_out.is(&artifacts[*name]))
    };
    let mut changed: BTreeSet<Name> = pins.keys().filter(is_new).cloned().collect();
    if changed.is_empty() {
        return changed;
    }
    let tree = base.and_then(|base| Worktree::at(cx.run, base).or_log("check out the base"));
    let Some(project) = tree.as_ref().and_then(|tree| tree.project(cx.run)) else {
        return changed;
    };
    changed.retain(|name| {
        let target = project.targets.get(name);
        let in_base = target
            .filter(|target| has_known_inputs(target))
            .and_then(|target| package::sources_digest(&project, target).or_log("read the base"));
        in_base.is_none() || in_base != artifacts[name].sources
    });
    changed
}

/// Whether the stack would get this very code anyway, so that a pin to it would keep nothing out.
pub(super) async fn is_due(cx: &StackContext<'_>, name: &Name, code: &StoredArtifact) -> bool {
    if let Some(source) = &cx.stack.promote_from {
        let stacks = &cx.run.project.stacks;
        let Some(source) = stacks.iter().find(|stack| stack.name == *source) else {
            return false;
        };
        let theirs = deployed_on(cx.run, source).await.unwrap_or_default();
        let theirs = theirs.get(name);
        return theirs.is_some_and(|theirs| is_used(theirs) && theirs.sha256 == code.sha256);
    }
    let is_head_of_branch = async {
        let progress = cx.history.progress().await?;
        let Some((commit, branch)) = cx.run.commit().zip(progress.branch) else {
            return Ok(false);
        };
        let order = commits::order(cx.run, commit, &branch).await?;
        Result::<_>::Ok(order == Some(Order::Identical))
    };
    is_settled(cx, name)
        && cx.run.tree().is_some()
        && has_same_sources(cx, name, code)
        && is_head_of_branch.await.or_log("find the branch's head") == Some(true)
}

/// The first function that is pinned on a stack.
pub async fn first_pinned(run: &RunContext, stack: &Stack) -> Option<Name> {
    let deployed = deployed_on(run, stack).await?;
    let (name, _) = deployed.iter().find(|(_, code)| code.pinned)?;
    Some(name.clone())
}

/// Records that a pull request's change was kept out by a pin, as a change from the pinned code to
/// itself. Once other code is deployed the plan is stale, since its merge would then deploy a change
/// that it did not show.
pub fn note_kept_out(artifacts: &StoredArtifacts, changes: &mut Changes) {
    for (name, pin) in artifacts {
        if !is_used(pin) || !pin.keeps_out_new_code() {
            continue;
        }
        let code = RecordedCode {
            sha256: pin.sha256,
            version_id: pin.zip().and_then(|zip| zip.version_id.clone()),
            sources: None,
        };
        let unchanged = CodeChange {
            from: Some(vec![code.clone()]),
            to: code,
        };
        changes.code.entry(name.clone()).or_insert(unchanged);
    }
}

/// A warning for each pin that a plan sets, keeps or ends.
pub fn pin_alerts(planned: &StoredArtifacts, deployed: &StoredArtifacts) -> Vec<String> {
    let used = planned.iter().filter(|(_, artifact)| is_used(artifact));
    let alerts = used.filter_map(|(name, artifact)| {
        let pin = deployed.get(name).filter(|old| old.pinned);
        pin_alert(name, artifact, pin)
    });
    alerts.collect()
}

fn pin_alert(name: &Name, new: &StoredArtifact, pin: Option<&StoredArtifact>) -> Option<String> {
    let (shown, label) = (code(name.as_str()), code(UNPIN_LABEL));
    if new.pinned && pin.is_none_or(|pin| pin.sha256 != new.sha256) {
        return Some(format!(
            "Pins {shown} to {}. Later merges do not change its code until someone ends the pin.",
            code(&new.short())
        ));
    }
    let pin = pin?;
    let hash = code(&pin.short());
    Some(if new.keeps_out_new_code() {
        format!(
            "This change to {shown} is not deployed, because it is pinned to {hash}. To end the pin and deploy it, add the label {label}."
        )
    } else if new.pinned {
        let unpin = code(&format!("lambdaseal plan --unpin {name}"));
        format!(
            "The pin of {shown} to {hash} is in force, so changes to its code are not deployed. The label {label} on a pull request that changes it ends the pin, and so does {unpin}."
        )
    } else if new.sha256 == pin.sha256 {
        format!("This plan ends the pin of {shown} to {hash}, which is now its code anyway.")
    } else {
        format!(
            "This plan ends the rollback of {shown}: it deploys newer code in place of the pinned {hash}."
        )
    })
}
