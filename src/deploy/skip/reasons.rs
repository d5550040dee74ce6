//! Saying how a stack differs from its last apply.

use std::collections::BTreeSet;

use super::inputs::OWN_STATE;
use crate::name::Name;
use crate::records::entry::{HistoryEvent, Inputs};
use crate::records::stored_artifact::{StoredArtifact, StoredArtifacts};

/// A reason names this many things, and counts the rest.
const MOST_NAMED: usize = 4;

/// Why a history that ends with this event, and has no inputs there, proves nothing.
pub fn not_noted(event: HistoryEvent) -> &'static str {
    match event {
        HistoryEvent::Started => "its last apply has not finished",
        HistoryEvent::Failed => "its last apply failed",
        _ => "its last apply left no inputs to compare with",
    }
}

/// Empty if the inputs are the same.
pub fn of_inputs(then: &Inputs, now: &Inputs) -> Vec<String> {
    let labels: BTreeSet<_> = then.keys().chain(now.keys()).collect();
    let differs = |label: &&String| *label != OWN_STATE && then.get(*label) != now.get(*label);
    let changed = some_of(labels.into_iter().filter(differs).cloned().collect());
    Vec::from_iter(changed.map(|labels| format!("{labels} changed")))
}

/// Names the artifacts that were added, dropped or changed. Those in `edited` have new sources, and
/// are not built yet.
pub fn of_code(then: &StoredArtifacts, now: &StoredArtifacts, edited: &[Name]) -> Option<String> {
    let names: BTreeSet<_> = then.keys().chain(now.keys()).chain(edited).collect();
    let changed = names.into_iter().filter(|name| {
        let both = then.get(*name).zip(now.get(*name));
        !both.is_some_and(|(old, new)| is_same(old, new))
    });
    let names = some_of(changed.map(|name| format!("`{name}`")).collect())?;
    Some(format!("the code of {names} changed"))
}

/// Whether Terraform is told the same of both, but for where a zip is stored. A new runtime or
/// handler can leave the hash as it was.
fn is_same(old: &StoredArtifact, new: &StoredArtifact) -> bool {
    let [old, new] = [old, new].map(|side| {
        let settings = side.zip().map(|zip| (&zip.runtime, &zip.handler));
        (
            side.sha256,
            side.kind(),
            side.architecture,
            side.image_uri(),
            settings,
        )
    });
    old == new
}

fn some_of(mut items: Vec<String>) -> Option<String> {
    let more = items.split_off(items.len().min(MOST_NAMED)).len();
    let last = match more {
        0 => items.pop()?,
        more => format!("{more} more"),
    };
    Some(if items.is_empty() {
        last
    } else {
        format!("{} and {last}", items.join(", "))
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::package::Form;
    use crate::records::samples::artifacts;
    use crate::records::stored_artifact::ArtifactRole;

    #[test]
    fn an_input_that_is_added_dropped_or_edited_is_named() {
        let inputs = |pairs: &[(&str, &str)]| -> Inputs {
            pairs
                .iter()
                .map(|(k, v)| ((*k).into(), (*v).into()))
                .collect()
        };
        let then = inputs(&[("a", "1"), ("b", "1"), ("c", "1"), (OWN_STATE, "1")]);
        let now = inputs(&[("b", "2"), ("c", "1"), ("d", "1")]);
        assert_eq!(of_inputs(&then, &now), ["a, b and d changed"]);
        assert!(of_inputs(&now, &now).is_empty());
    }

    #[test]
    fn code_has_changed_unless_it_has_the_deployed_hash_and_settings() {
        let with = |code| artifacts(&[("api", code, ArtifactRole::Kept)]);
        let with_other = |field: &str| {
            let mut all = with("old");
            let Form::Zip(zip) = &mut all.get_mut("api").unwrap().artifact.form else {
                panic!("the sample is a zip");
            };
            let value = match field {
                "bucket" => &mut zip.bucket,
                "runtime" => &mut zip.runtime,
                _ => &mut zip.handler,
            };
            *value = Some("another".into());
            all
        };
        let (then, none) = (with("old"), StoredArtifacts::new());
        let elsewhere = with_other("bucket");
        assert_eq!(of_code(&then, &elsewhere, &[]), None);
        let changed = Some("the code of `api` changed".to_owned());
        for now in [
            with("new"),
            with_other("runtime"),
            with_other("handler"),
            none.clone(),
        ] {
            assert_eq!(of_code(&then, &now, &[]), changed);
        }
        assert_eq!(of_code(&none, &none, &[Name::new("api").unwrap()]), changed);
    }
}
