//! Says what going back undoes and what it leaves, from the records of the deploys since.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::trail::{CodeVersion, Origin, Trails};
use crate::deploy::{StackContext, merges};
use crate::error::Error;
use crate::log::OrLog as _;
use crate::markdown::code;
use crate::name::Name;
use crate::records::entry::HistoryEntry;
use crate::records::record::planned::is_output;
use crate::records::record::{ChangeKind, Record, RecordedChange};
use crate::records::stored_artifact::{StoredArtifacts, Undone};
use crate::terraform::plan::Plan;
use crate::text;

/// The attributes that a function takes from its artifact, and that so go back with the code.
const OF_ARTIFACT: &str = "architectures filename handler image_uri runtime s3_bucket s3_key s3_object_version source_code_hash";
/// A warning names this many settings and counts the rest.
const MOST_NAMED: usize = 20;

/// Notes on each chosen artifact which pull requests it undoes. Returns a sentence for each that
/// says where the old and the new code come from.
pub async fn note_undone(
    cx: &StackContext<'_>,
    trails: &Trails,
    chosen: &mut StoredArtifacts,
) -> Vec<String> {
    let mut sentences = Vec::new();
    for (name, artifact) in chosen {
        let Some(trail) = trails.by_name.get(name) else {
            continue;
        };
        let Some(now) = trail.now().filter(|now| now.code.sha256 != artifact.sha256) else {
            continue;
        };
        for undone in trail.after(artifact.sha256) {
            let pulls = pulls_of(cx, trails, name, undone).await;
            let noted = artifact.undoes.get_or_insert_with(Undone::default);
            noted.pulls.extend(pulls);
            noted.code.insert(undone.code.sha256);
        }
        let to = match trail.find(artifact.sha256) {
            Some(version) => describe(cx, trails, name, version).await,
            None => format!("{} (which this stack has not run)", code(&artifact.short())),
        };
        let from = describe(cx, trails, name, now).await;
        sentences.push(format!("{} goes from {from} to {to}.", code(name.as_str())));
    }
    sentences
}

/// Such as "`3f9a1c2` (#41, deployed on 2026-01-02)".
async fn describe(
    cx: &StackContext<'_>,
    trails: &Trails,
    name: &Name,
    version: &CodeVersion,
) -> String {
    let hash = code(&version.code.short());
    let Origin::Entry(index) = version.origin else {
        return format!("{hash} (not deployed by lambdaseal)");
    };
    let pulls = pulls_of(cx, trails, name, version).await;
    let pulls: String = pulls.iter().map(|number| format!("#{number}, ")).collect();
    let date = trails.entries[index].time.strftime("%Y-%m-%d");
    format!("{hash} ({pulls}deployed on {date})")
}

/// The pull requests whose changes to a function a deploy brought. One deploy may cover several.
async fn pulls_of(
    cx: &StackContext<'_>,
    trails: &Trails,
    name: &Name,
    version: &CodeVersion,
) -> BTreeSet<u64> {
    let Origin::Entry(index) = version.origin else {
        return BTreeSet::new();
    };
    let entry = &trails.entries[index];
    let (records, _) = records_of(cx, entry).await;
    let changing = records
        .iter()
        .filter(|record| record.changes.code.contains_key(name));
    let mut pulls: BTreeSet<u64> = changing.filter_map(|record| record.about.pull).collect();
    if pulls.is_empty() {
        pulls.extend(entry.pull);
    }
    pulls
}

/// An entry's records, and whether that is all of them. One that is gone must not stop a rollback.
async fn records_of(cx: &StackContext<'_>, entry: &HistoryEntry) -> (Vec<Arc<Record>>, bool) {
    let mut records = Vec::new();
    for id in entry.records() {
        let record = merges::record(cx, id).await.map_err(Error::from);
        records.extend(record.or_log("read the record of a deploy"));
    }
    let is_whole = records.len() == entry.records().count();
    (records, is_whole)
}

/// Warnings about the settings that have been changed since the chosen code last ran. The old code
/// may not work with them, as when it reads a variable that has been renamed.
pub async fn settings_that_stay(
    cx: &StackContext<'_>,
    trails: &Trails,
    chosen: &StoredArtifacts,
    plan: &Plan,
) -> Vec<String> {
    let first_undone = chosen.iter().filter_map(|(name, artifact)| {
        let next = trails.by_name.get(name)?.after(artifact.sha256).first()?;
        match next.origin {
            Origin::Entry(index) => Some(index),
            Origin::Outside | Origin::Unread => Some(next.step),
        }
    });
    let Some(first) = first_undone.min() else {
        return Vec::new();
    };
    let (mut settings, mut is_whole) = (BTreeSet::new(), true);
    for entry in trails.entries[first..]
        .iter()
        .filter(|entry| entry.is_apply())
    {
        let (records, has_all) = records_of(cx, entry).await;
        is_whole &= has_all;
        for record in records
            .iter()
            .filter(|record| !record.about.has_chosen_code)
        {
            for change in record.changes.objects.values() {
                settings.extend(settings_in(change, plan));
            }
        }
    }
    let mut named: Vec<String> = settings.iter().take(MOST_NAMED).cloned().collect();
    if settings.len() > MOST_NAMED {
        named.push(text::count(settings.len() - MOST_NAMED, "other"));
    }
    let mut warnings = Vec::new();
    if !named.is_empty() {
        warnings.push(format!(
            "Only the code goes back. These settings have changed since it ran, and stay as they are: {}.",
            named.join(", ")
        ));
    }
    if !is_whole {
        warnings.push("The records of some deploys since then cannot be read, so the settings that they changed are not named.".into());
    }
    warnings
}

/// What a change set, apart from code and what follows from it. A record has the code masked, so a
/// value in which only a key changed has the same two ends.
fn settings_in(change: &RecordedChange, rollback: &Plan) -> Vec<String> {
    let address = &change.address;
    match change.kind {
        _ if is_output(address) => return Vec::new(),
        ChangeKind::Read | ChangeKind::Invoke | ChangeKind::Forget => return Vec::new(),
        ChangeKind::Create => return vec![format!("{} (created)", code(address))],
        ChangeKind::Delete => return vec![format!("{} (destroyed)", code(address))],
        ChangeKind::Update => {}
    }
    let mut planned = rollback.effective();
    let follows_code = planned.any(|resource| resource.address == *address);
    let mut settings = Vec::new();
    for (name, edit) in &change.attributes {
        let is_setting = match (&edit.from, &edit.to) {
            _ if follows_code && OF_ARTIFACT.split(' ').any(|own| own == name) => false,
            (_, Some(to)) if !to.shape.is_known() => !to.is_computed() && !follows_code,
            (Some(from), Some(to)) => !from.is_same(to),
            (from, to) => from.is_some() || to.is_some(),
        };
        if is_setting {
            settings.push(code(&format!("{address}.{name}")));
        }
    }
    settings
}
