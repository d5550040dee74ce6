//! Plans that set or end pins. They change that code and what follows from it, and nothing else.
//!
//! `trail` finds the code to go back to, `limit` plans it, and `effects` says what that undoes.

mod effects;
mod limit;
mod trail;

pub(super) use self::limit::plan_again;
use self::limit::{Scrutiny, begin, plan_only};
use self::trail::{Origin, Trails};
use super::artifacts::{self, PinChanges};
use super::plan::Locking;
use super::plan_checkout::CheckoutPlan;
use super::plan_source::PlanSource;
use super::{StackContext, release};
use crate::error::{Error, Result};
use crate::name::Name;
use crate::records::stored_artifact::{StoredArtifact, StoredArtifacts};
use crate::release::way_back::{self, Retreat};

/// A plan that puts stored code in the place of what runs.
pub struct RollbackPlan {
    pub plan: CheckoutPlan,
    /// The resources that it also changes in ways that do not follow from the code.
    pub goes_beyond: Vec<String>,
}

/// Plans a change of pins, from the Terraform files that the stack last matched.
pub async fn plan(cx: &StackContext<'_>, changes: &PinChanges<'_>) -> Result<CheckoutPlan> {
    let mut current = cx.history.deployed().await?;
    changes.check(cx, &current)?;
    let is_deployed = |name| current.get(name).is_some_and(artifacts::is_used);
    let has_them_all = changes.names().all(is_deployed);
    if current.is_empty() {
        current = artifacts::from_package_step(cx)?;
    }
    let source = begin(cx, has_them_all, &mut current).await?;
    let chosen = changes.artifacts(cx, &current).await?;
    let knows_origins = |trails: &Trails| {
        chosen.iter().all(|(name, code)| {
            let Some(trail) = trails.by_name.get(name) else {
                return !current.contains_key(name);
            };
            let ends = [trail.now(), trail.find(code.sha256)];
            ends.iter()
                .all(|end| end.is_some_and(|end| end.origin != Origin::Unread))
        })
    };
    let trails = Trails::read(
        &cx.history,
        &current,
        &cx.releases.standings(),
        knows_origins,
    )
    .await?;
    let planned = plan_chosen(cx, source, current, chosen, &trails, Scrutiny::Reviewed).await?;
    Ok(planned.plan)
}

/// What a rollback does: aliases to move, and code for Terraform to bring back.
pub struct Parts {
    pub retreats: Vec<Retreat>,
    /// The names to give to [`undo`]. None if Terraform has no part.
    pub rest: Option<Vec<Name>>,
}

/// Divides a rollback of these functions and layers, or else of all that the last deploy changed.
pub async fn divide(cx: &StackContext<'_>, names: &[Name]) -> Result<Parts> {
    let mut aliased = release::rollback::with_alias(cx);
    let mut rest: Option<Vec<Name>> = Some(
        names
            .iter()
            .filter(|name| !aliased.contains_key(*name))
            .cloned()
            .collect(),
    );
    if names.is_empty() && !aliased.is_empty() {
        let (of_code, has_way_back) = last_deploy_of_code(cx).await?;
        let last = aliased
            .values()
            .map(way_back::last_deploy)
            .chain(of_code)
            .max();
        aliased.retain(|_, standing| Some(way_back::last_deploy(standing)) == last);
        rest.take_if(|_rest| !aliased.is_empty() && (of_code != last || !has_way_back));
    } else if !names.is_empty() {
        aliased.retain(|name, _| names.contains(name));
        rest.take_if(|rest| rest.is_empty());
    }
    let Some(first) = aliased.keys().next() else {
        return Ok(Parts {
            retreats: Vec::new(),
            rest,
        });
    };
    let retreats = release::rollback::find(cx, &aliased, names.is_empty()).await?;
    if retreats.is_empty() && rest.is_none() {
        return Err(release::rollback::no_earlier_version(cx, first));
    }
    Ok(Parts { retreats, rest })
}

/// The history entry that last changed code which has no alias, and whether there is earlier code.
async fn last_deploy_of_code(cx: &StackContext<'_>) -> Result<(Option<usize>, bool)> {
    let deployed = without_aliases(cx, &cx.history.deployed().await?);
    let attempted = cx.history.last_attempted().await?;
    let is_unfinished = |(name, code): (&Name, &StoredArtifact)| {
        artifacts::is_used(code)
            && attempted
                .get(name)
                .is_some_and(|tried| tried.sha256 != code.sha256)
    };
    if deployed.iter().any(is_unfinished) {
        return Ok((Some(usize::MAX), true));
    }
    let is_enough = |trails: &Trails| trails.by_name.is_empty() || !trails.way_back(&[]).is_empty();
    let trails = Trails::read(&cx.history, &deployed, &cx.releases.standings(), is_enough).await?;
    Ok((trails.last_deploy(), !trails.way_back(&[]).is_empty()))
}

fn without_aliases(cx: &StackContext<'_>, artifacts: &StoredArtifacts) -> StoredArtifacts {
    let (aliased, mut artifacts) = (release::rollback::with_alias(cx), artifacts.clone());
    artifacts.retain(|name, _| !aliased.contains_key(name));
    artifacts
}

/// Plans the code from before the last deploy, for all that it changed or for the functions and
/// layers that are named.
pub async fn undo(cx: &StackContext<'_>, names: &[Name]) -> Result<RollbackPlan> {
    let mut current = cx.history.deployed().await?;
    if current.is_empty() {
        return Err(no_earlier_code(cx, None));
    }
    if let Some(name) = names.iter().find(|name| !current.contains_key(*name)) {
        let known = current.keys().map(Name::as_str);
        return Err(crate::config::unknown(
            "deployed function or layer",
            name.as_str(),
            known,
        ));
    }
    let deployed = current.clone();
    let source = begin(cx, true, &mut current).await?;
    // A rollback that did not finish is made again, from where it started.
    for (name, tried) in cx.history.last_attempted().await? {
        let before = deployed
            .get(&name)
            .filter(|before| before.sha256 != tried.sha256);
        if let Some(before) = before
            && tried.goes_back()
        {
            current.insert(name, before.clone());
        }
    }
    let has_way_back = |trails: &Trails| {
        let found = trails.way_back(names);
        !found.is_empty()
            && names.iter().all(|name| found.contains_key(name))
            && found.values().all(|back| back.origin != Origin::Unread)
    };
    let trails = Trails::read(
        &cx.history,
        &without_aliases(cx, &current),
        &cx.releases.standings(),
        has_way_back,
    )
    .await?;
    let found = trails.way_back(names);
    let stranded = names.iter().find(|name| !found.contains_key(name));
    if found.is_empty() || stranded.is_some() {
        return Err(no_earlier_code(cx, stranded));
    }
    let mut chosen = StoredArtifacts::new();
    for (name, back) in found {
        let pin = artifacts::pin_earlier(cx, name, back.code.clone(), &current).await?;
        chosen.insert(name.clone(), pin);
    }
    plan_chosen(cx, source, current, chosen, &trails, Scrutiny::Unreviewed).await
}

async fn plan_chosen(
    cx: &StackContext<'_>,
    source: PlanSource,
    current: StoredArtifacts,
    mut chosen: StoredArtifacts,
    trails: &Trails,
    scrutiny: Scrutiny,
) -> Result<RollbackPlan> {
    let notes = effects::note_undone(cx, trails, &mut chosen).await;
    let limited = plan_only(
        cx,
        source,
        current,
        chosen.clone(),
        Locking::NoLock,
        scrutiny,
    )
    .await?;
    let mut plan = CheckoutPlan::from(limited.planned);
    plan.alerts = effects::settings_that_stay(cx, trails, &chosen, &plan.planned.saved.plan).await;
    plan.notes = notes;
    Ok(RollbackPlan {
        plan,
        goes_beyond: limited.goes_beyond,
    })
}

fn no_earlier_code(cx: &StackContext<'_>, name: Option<&Name>) -> Error {
    let of = name.map(|name| format!(" of `{name}`")).unwrap_or_default();
    let stack = &cx.stack.name;
    Error::new(format!("`{stack}` has no earlier code{of} to go back to"))
        .detail("Code that has been rolled back does not count, and a new function has none. Nothing was changed.")
        .help("see `lambdaseal history`; then name a function, as in `lambdaseal rollback NAME`, or choose a zip with `lambdaseal plan --pin NAME=HASH`")
}
