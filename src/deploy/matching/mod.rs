//! Holds each function in a plan to its artifact, so that what would fail after the merge fails before.
//!
//! Only what the plan brings about can fail it. A function that runs with a mismatch already gets a
//! warning at most, and so does a difference with which it may work.

mod function;
mod layers;
mod resources;
mod rules;
mod starts;
mod versions;
mod zips;

use std::collections::BTreeMap;

pub use self::versions::version_attributes;

use self::function::MatchedFunction;
use self::resources::Resource;
use self::rules::SettingMismatch;
use self::zips::Zips;
use super::StackContext;
use crate::error::{Error, Result};
use crate::invoke::StartVerdict;
use crate::markdown::code;
use crate::name::Name;
use crate::package::start_check;
use crate::records::record::FullPlan;
use crate::records::stored_artifact::StoredArtifacts;
use crate::terraform::secrets::Secrets;
use crate::text;

/// So many mismatches are named in a warning or an error, and the rest are counted.
const MOST_NAMED: usize = 10;

/// What the reviewer of a plan that matches should know.
#[derive(Default)]
pub struct MatchFindings {
    /// Markdown.
    pub alerts: Vec<String>,
    /// The verdicts of the start checks that ran again, with the plan's settings.
    pub starts: BTreeMap<Name, StartVerdict>,
}

/// Fails if the plan gives a function settings, layers or a region that its code cannot have.
/// Each artifact must have its role in the plan.
pub async fn check(
    cx: &StackContext<'_>,
    full_plan: FullPlan<'_>,
    artifacts: &StoredArtifacts,
) -> Result<MatchFindings> {
    start_check::finished().await?;
    if full_plan.plan.errored {
        return Ok(MatchFindings::default());
    }
    let resources = resources::all(full_plan, artifacts);
    let functions = functions(cx, &resources, artifacts);
    let mut zips = Zips::new(cx, artifacts);
    let mut mismatches = wrong_regions(cx, &resources);
    let mut starts = starts::run(cx, &functions, artifacts, &mut zips, |function| {
        function.starts_otherwise()
    })
    .await?;

    let (mut findings, mut failed_starts) = (MatchFindings::default(), Vec::new());
    let failures = start_check::failures(&cx.run.project);
    for (place, function) in functions.iter().enumerate() {
        let start = starts.remove(&place).transpose();
        let verdict = start.as_ref().ok().and_then(Option::as_ref);
        let mut found = Vec::new();
        if function.resource.gets_settings {
            found.extend(function.other_platform(&mut zips).await?);
            found.extend(function.other_entry(verdict, &mut zips).await?);
        } else {
            found.extend(function.other_runtime());
        }
        for mut mismatch in found {
            let is_binding = function.resource.gets_settings && !function.excuses(&mismatch);
            // Whatever differs is the likely cause of a failed start, so the error names it.
            mismatch.is_fatal = (mismatch.is_fatal && is_binding) || start.is_err();
            mismatches.push(mismatch);
        }
        // The comment has a row, and so a verdict, only for a function that gets new code.
        if let Some(StartVerdict::NotProved { reason }) = verdict
            && !function.resource.gets_code
            && failures.contains_key(function.name)
        {
            let (name, reason) = (function.name, code(&full_plan.secrets.scrub(reason)));
            findings
                .alerts
                .push(format!("`{name}` is not proved to start: {reason}."));
        }
        match start {
            Ok(Some(verdict)) => findings.add_start(function.name, verdict),
            Ok(None) => {}
            Err(error) => failed_starts.push(error),
        }
    }

    let (fatal, doubtful): (Vec<_>, Vec<_>) = mismatches
        .into_iter()
        .partition(|mismatch| mismatch.is_fatal);
    let errors = refusal(&fatal, full_plan.secrets)
        .into_iter()
        .chain(failed_starts);
    Error::gather(errors.collect(), |_| {
        "the plan has functions that would not work".to_owned()
    })?;
    findings.alerts.extend(sentences(&doubtful));
    findings.alerts.extend(notices(cx, &resources, artifacts));
    Ok(findings)
}

/// For an apply, whose plan has been checked: settles only the starts that failed as it built its code.
pub async fn check_failed_starts(
    cx: &StackContext<'_>,
    full_plan: FullPlan<'_>,
    artifacts: &StoredArtifacts,
) -> Result<()> {
    start_check::finished().await?;
    if start_check::failures(&cx.run.project).is_empty() {
        return Ok(());
    }
    let resources = resources::all(full_plan, artifacts);
    let functions = functions(cx, &resources, artifacts);
    let mut zips = Zips::new(cx, artifacts);
    let starts = starts::run(cx, &functions, artifacts, &mut zips, |_| false).await?;
    let errors = starts.into_values().filter_map(Result::err);
    Error::gather(errors.collect(), |count| {
        format!("{count} functions fail to start")
    })
}

impl MatchFindings {
    /// Of several functions that share a zip, one that is not proved speaks for all.
    fn add_start(&mut self, name: &Name, verdict: StartVerdict) {
        if !matches!(self.starts.get(name), Some(StartVerdict::NotProved { .. })) {
            self.starts.insert(name.clone(), verdict);
        }
    }
}

fn functions<'a>(
    cx: &StackContext<'_>,
    resources: &'a [Resource],
    artifacts: &'a StoredArtifacts,
) -> Vec<MatchedFunction<'a>> {
    resources
        .iter()
        .filter_map(|resource| MatchedFunction::of(resource, resources, artifacts, &cx.run.project))
        .collect()
}

fn wrong_regions(cx: &StackContext<'_>, resources: &[Resource]) -> Vec<SettingMismatch> {
    let home = cx.store.region();
    let region_of = |bucket: &str| match cx.store.region_for(bucket) {
        None if cx.store.bucket() == Some(bucket) => home.as_deref(),
        regional => regional,
    };
    resources
        .iter()
        .filter(|resource| resource.gets_code && resource.artifact.is_some())
        .filter_map(|resource| rules::region(resource, region_of))
        .collect()
}

/// The warnings about deprecated runtimes and code signing.
fn notices(
    cx: &StackContext<'_>,
    resources: &[Resource],
    artifacts: &StoredArtifacts,
) -> Vec<String> {
    let touched = resources
        .iter()
        .filter(|resource| resource.is_touched && !resource.is_layer);
    // A zip that has just been built for a deprecated runtime has a warning of its own.
    let is_warned_of = |function: &Resource| {
        let artifact = function
            .artifact
            .as_ref()
            .and_then(|name| artifacts.get(name));
        let built_for = artifact
            .filter(|artifact| !artifact.pinned)
            .and_then(|artifact| artifact.zip()?.runtime.as_deref());
        function.gets_code
            && cx.stack.promote_from.is_none()
            && built_for == function.text("runtime")
    };
    let mut notices =
        rules::deprecations(touched.clone().filter(|function| !is_warned_of(function)));
    notices.extend(rules::signing(
        touched.filter(|function| function.gets_code && function.artifact.is_some()),
    ));
    notices
}

fn sentences(mismatches: &[SettingMismatch]) -> Vec<String> {
    let named = mismatches.iter().take(MOST_NAMED);
    let mut sentences: Vec<String> = named.map(|mismatch| mismatch.sentence.clone()).collect();
    if mismatches.len() > MOST_NAMED {
        let more = text::count(mismatches.len() - MOST_NAMED, "more setting");
        sentences.push(format!("The same goes for {more}."));
    }
    sentences
}

fn refusal(mismatches: &[SettingMismatch], secrets: &Secrets) -> Option<Error> {
    if mismatches.is_empty() {
        return None;
    }
    let mut error = Error::new("the plan does not match the code that it deploys");
    for sentence in sentences(mismatches) {
        error = error.detail(secrets.scrub(&sentence));
    }
    let mut remedies: Vec<&str> = Vec::new();
    for mismatch in mismatches.iter().take(MOST_NAMED) {
        if !remedies.contains(&mismatch.remedy.as_str()) {
            remedies.push(&mismatch.remedy);
        }
    }
    Some(error.help(secrets.scrub(&remedies.join("\nhelp: "))))
}
