//! What `prune` prints.

use serde_json::{Value, json};

use crate::aws::versions::Published;
use crate::prune::{Unneeded, UnneededKind};
use crate::store::StoredObject;
use crate::text::{count, size};
use crate::ui;

const JSON_VERSION: u32 = 1;

fn unneeded(
    inventories: &[Unneeded],
) -> impl Iterator<Item = (UnneededKind, String, &StoredObject)> {
    inventories.iter().flat_map(|inventory| {
        let objects = inventory.unneeded.iter();
        let objects = objects.filter(|(kind, _)| *kind != UnneededKind::Pointer);
        objects.map(|(kind, object)| (*kind, inventory.store.locate(&object.key), object))
    })
}

fn old_versions(inventories: &[Unneeded]) -> impl Iterator<Item = &Published> {
    let all = inventories
        .iter()
        .flat_map(|inventory| &inventory.old_versions);
    all.map(|old| &old.version)
}

/// Journals are only counted: one apply leaves an object every few seconds.
pub fn list(inventories: &[Unneeded]) {
    let row = |(_, location, object): (UnneededKind, String, &StoredObject)| {
        let date = object.modified.strftime("%Y-%m-%d");
        vec![date.to_string(), size(object.size), location]
    };
    let listed = unneeded(inventories).filter(|(kind, ..)| *kind != UnneededKind::Journal);
    let versions = old_versions(inventories).map(|version| {
        let date = version
            .modified
            .map(|time| time.strftime("%Y-%m-%d").to_string());
        vec![date.unwrap_or_default(), String::new(), version.arn.clone()]
    });
    let rows: Vec<_> = versions.chain(listed.map(row)).collect();
    if !rows.is_empty() {
        ui::print_table(&["stored", "size", "object"], &rows);
    }
}

pub fn summary(inventories: &[Unneeded], deleted: bool, versioned: bool) {
    let number = |wanted| {
        unneeded(inventories)
            .filter(|(kind, ..)| *kind == wanted)
            .count()
    };
    let versions = match old_versions(inventories).count() {
        0 => String::new(),
        number => count(number, "published version") + ", ",
    };
    let what = format!(
        "{versions}{}, {} and {} ({})",
        count(number(UnneededKind::Artifact), "zip"),
        count(number(UnneededKind::Record), "plan record"),
        count(number(UnneededKind::Journal), "journal file"),
        size(
            unneeded(inventories)
                .map(|(_, _, object)| object.size)
                .sum()
        ),
    );
    let kept = count(
        inventories
            .iter()
            .map(|inventory| inventory.zips_kept)
            .sum(),
        "zip",
    );
    ui::note(match unneeded(inventories).next() {
        None if versions.is_empty() => format!("Nothing to delete; {kept} kept."),
        _ if deleted => format!("Deleted {what}; {kept} kept."),
        _ => format!("Would delete {what} and keep {kept}. Pass `--yes` to delete them."),
    });
    if versioned {
        ui::note(
            "The bucket is versioned: they can be brought back, and take up room, until a \
             lifecycle rule expires noncurrent versions.",
        );
    }
}

pub fn json(inventories: &[Unneeded], deleted: bool) -> Value {
    let objects = unneeded(inventories).map(|(kind, location, object)| {
        let kind = match kind {
            UnneededKind::Record | UnneededKind::Pointer => "record",
            UnneededKind::Journal => "journal",
            UnneededKind::Artifact => "artifact",
        };
        json!({"kind": kind, "location": location, "size": object.size, "modified": object.modified})
    });
    let versions: Vec<&str> = old_versions(inventories)
        .map(|version| version.arn.as_str())
        .collect();
    json!({"version": JSON_VERSION, "deleted": deleted, "objects": Value::from_iter(objects), "published_versions": versions})
}
