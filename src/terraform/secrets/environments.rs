//! The variables of functions that may have been set by hand.
//!
//! Any apply copies such a value into the state, and under `ignore_changes` it stays there. From
//! then on it looks like one that Terraform set. So an old value is hidden unless the plan has it
//! from somewhere else too.

use std::collections::{BTreeMap, BTreeSet};

use aho_corasick::AhoCorasick;
use serde::Deserialize;
use serde_json::Value;

use super::Secrets;
use crate::mask;
use crate::terraform::plan::{Plan, Raw, ResourceChange};

/// A shorter value is taken for a setting, such as `debug`, unless its name says otherwise.
const SHORTEST_PASSWORD: usize = 8;
const SHORTEST_MIXED: usize = 5;
const SECRET_WORDS: [&str; 10] = [
    "AUTH", "CODE", "KEY", "PASS", "PASSWORD", "PIN", "PW", "PWD", "SECRET", "TOKEN",
];
/// How the attributes that name a resource end.
const NAMING: [&str; 7] = ["id", "arn", "name", "url", "bucket", "endpoint", "region"];

#[derive(Deserialize)]
struct FunctionValuesJson {
    environment: Option<Vec<FunctionEnvironmentJson>>,
}

#[derive(Deserialize)]
struct FunctionEnvironmentJson {
    variables: Option<BTreeMap<String, Option<String>>>,
}

/// Adds the old values that the plan would show, and those that are named like a credential.
pub fn add(secrets: &mut Secrets, plan: &Plan) {
    // The values in doubt, each with whether it is named like a credential.
    let mut doubtful = BTreeSet::new();
    // The values that the configuration gives to a function in this plan.
    let mut configured = BTreeSet::new();
    let mut doubt = |name: &str, value: &str, is_shown: bool| {
        let is_switch = ["true", "false", "0", "1"].contains(&value);
        let is_credential = mask::names_a_credential(name) && !is_switch;
        if is_credential || (is_shown && !is_switch && may_be_password(name, value)) {
            doubtful.insert((value.to_owned(), is_credential));
        }
    };
    for function in plan.resource_changes.iter().filter(is_function) {
        let change = &function.change;
        let (before, after) = (variables(&change.before), variables(&change.after));
        for (name, value) in &before {
            let is_shown = after.get(name) != Some(value) || change.importing.is_some();
            doubt(name, value, is_shown);
        }
        for (name, value) in after {
            if change.action().creates() || before.get(&name) != Some(&value) {
                configured.insert(value);
            }
        }
    }
    for drift in plan.resource_drift.iter().filter(is_function) {
        let change = &drift.change;
        let (before, after) = (variables(&change.before), variables(&change.after));
        for (side, other) in [(&before, &after), (&after, &before)] {
            for (name, value) in side {
                doubt(name, value, other.get(name) != Some(value));
            }
        }
    }
    doubtful.retain(|(value, is_credential)| *is_credential || !configured.contains(value));
    if doubtful.is_empty() {
        return;
    }
    let values: Vec<String> = doubtful.into_iter().map(|(value, _)| value).collect();
    let quoted = values.iter().map(|value| Value::from(&**value).to_string());
    let written = found_in(quoted, written_texts(plan));
    let names = resource_names(plan);
    let in_a_name = found_in(&values, names.iter().map(String::as_str));
    for (index, value) in values.into_iter().enumerate() {
        let is_in_a_name = value.len() >= SHORTEST_PASSWORD && in_a_name.contains(&index);
        if !is_in_a_name && !written.contains(&index) {
            secrets.add(value);
        }
    }
}

/// Whether a value is long, mixes letters and digits, or has a name such as `DB_PASS` or `PIN`.
fn may_be_password(name: &str, value: &str) -> bool {
    let name = name.to_uppercase();
    let is_mixed = value.contains(char::is_alphabetic) && value.contains(char::is_numeric);
    value.len() >= SHORTEST_PASSWORD
        || (is_mixed && value.len() >= SHORTEST_MIXED)
        || name.split('_').any(|word| SECRET_WORDS.contains(&word))
}

fn is_function(resource: &&ResourceChange) -> bool {
    resource.kind == "aws_lambda_function"
}

fn variables(side: &Raw) -> BTreeMap<String, String> {
    let blocks = side
        .parse()
        .and_then(|function: FunctionValuesJson| function.environment);
    let all = blocks
        .into_iter()
        .flatten()
        .filter_map(|block| block.variables);
    all.flatten()
        .filter_map(|(name, value)| Some((name, value?)))
        .collect()
}

/// The JSON of the configuration, with its constants, and of what is given to the root variables.
fn written_texts(plan: &Plan) -> impl Iterator<Item = &str> {
    let units = plan.units.iter();
    units
        .flat_map(|unit| unit.variables.values().chain([&unit.configuration]))
        .map(Raw::text)
}

/// The positions of the values that are part of any of the texts.
fn found_in<'a>(
    values: impl IntoIterator<Item = impl AsRef<[u8]>>,
    texts: impl Iterator<Item = &'a str>,
) -> BTreeSet<usize> {
    // Only gigabytes of values are too many to search for, and what is not found stays hidden.
    let Ok(finder) = AhoCorasick::new(values) else {
        return BTreeSet::new();
    };
    texts
        .flat_map(|text| finder.find_overlapping_iter(text))
        .map(|found| found.pattern().as_usize())
        .collect()
}

/// The names, ARNs and addresses of the plan's resources, which is what most variables hold.
pub(super) fn resource_names(plan: &Plan) -> BTreeSet<String> {
    let changes = plan
        .resource_changes
        .iter()
        .map(|resource| &resource.change);
    let sides = changes.flat_map(|change| [&change.before, &change.after]);
    let attributes = sides
        .filter_map(Raw::parse::<BTreeMap<String, Raw>>)
        .flatten();
    attributes
        .filter(|(name, _)| {
            name.rsplit('_')
                .next()
                .is_some_and(|end| NAMING.contains(&end))
        })
        .filter_map(|(_, value)| value.value().as_str().map(str::to_owned))
        .collect()
}
