//! Finding the plans in a text, and saying what it is when it holds none.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::error::Category;

use super::outline::{Keys, MAX_DEPTH, outline};
use super::{Change, DeferredChange, Invocation, Raw, ResourceChange};
use crate::error::{Error, Result};
use crate::text;

pub const MAX_BYTES: u64 = 500_000_000;

const HOW: &str = "run `terraform plan -out=tfplan`, then give `tfplan` or the output of \
                   `terraform show -json tfplan`";

const WRITE_AGAIN: &str =
    "write it again, without `2>&1`: `terraform show -json tfplan > plan.json`";

/// Terraform leaves out whatever is empty.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct PlanDocument {
    pub resource_changes: Option<Vec<ResourceChange>>,
    pub resource_drift: Option<Vec<ResourceChange>>,
    pub output_changes: Option<BTreeMap<String, Change>>,
    pub deferred_changes: Option<Vec<DeferredChange>>,
    pub action_invocations: Option<Vec<Invocation>>,
    pub variables: Option<BTreeMap<String, PlanVariable>>,
    pub checks: Option<Vec<PlanCheck>>,
    pub planned_values: Option<PlannedValues>,
    pub configuration: Raw,
    pub prior_state: Raw,
    pub errored: Option<bool>,
    pub complete: Option<bool>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct PlanVariable {
    pub value: Raw,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct PlannedValues {
    pub outputs: Raw,
}

/// A check, or one instance of it.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct PlanCheck {
    address: CheckAddress,
    status: String,
    instances: Vec<PlanCheck>,
    problems: Vec<Problem>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct CheckAddress {
    to_display: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Problem {
    message: String,
}

impl PlanCheck {
    pub fn failures(self) -> Vec<String> {
        let address = self.address.to_display;
        if !matches!(self.status.as_str(), "fail" | "error") {
            Vec::new()
        } else if !self.instances.is_empty() {
            let instances = self.instances.into_iter();
            instances.flat_map(Self::failures).collect()
        } else if self.problems.is_empty() {
            vec![address]
        } else {
            let problems = self.problems.iter();
            let describe = |problem: &Problem| format!("{address}: {}", problem.message);
            problems.map(describe).collect()
        }
    }
}

pub fn each_document(text: &str, found: impl FnMut(PlanDocument, &str)) -> Result<()> {
    if text.len() as u64 > MAX_BYTES {
        return Err(too_large());
    }
    scan(text, found).map_err(|error| {
        if !is_for_people(text) {
            return error;
        }
        Error::new("it is the text that `plan` prints, not a saved plan or its JSON").help(HOW)
    })
}

/// That text has braces of its own, which would pass for broken JSON.
fn is_for_people(text: &str) -> bool {
    let phrases = [
        "will perform the following actions:",
        "Changes to Outputs:",
        "Your infrastructure matches the configuration.",
    ];
    phrases.iter().any(|phrase| text.contains(phrase)) && !text.contains("\"format_version\"")
}

fn scan(text: &str, mut found: impl FnMut(PlanDocument, &str)) -> Result<()> {
    let (mut offset, mut plans) = (0, 0);
    while let Some(start) = next_start(text, offset)? {
        let (keys, length) = outline(&text[start..]).map_err(|e| invalid(text, start, &e))?;
        offset = start + length;
        if is_plan(&keys)? {
            let json = &text[start..offset];
            let document = serde_json::from_str(json);
            found(
                document.map_err(|error| misshapen(text, start, &error))?,
                json,
            );
            plans += 1;
        }
    }
    if plans > 0 {
        Ok(())
    } else if text.trim().is_empty() {
        let cause = "The command that should have written it may have failed.";
        Err(Error::new("the plan is empty").detail(cause).help(HOW))
    } else {
        Err(Error::new("there is no plan JSON in it").help(HOW))
    }
}

pub fn too_large() -> Error {
    Error::new(format!("it is over the limit of {}", text::size(MAX_BYTES)))
        .help("check that this is the file you meant, or split the stack into smaller ones")
}

/// Where the next JSON object begins: at the start of a line, or a plan after a log prefix.
fn next_start(text: &str, mut offset: usize) -> Result<Option<usize>> {
    let blank = |c: char| c.is_whitespace() || c == '\u{feff}';
    loop {
        let rest = text[offset..].trim_start_matches(blank);
        offset = text.len() - rest.len();
        if rest.starts_with('{') {
            return Ok(Some(offset));
        }
        let Some(line) = rest.lines().next() else {
            return Ok(None);
        };
        // setup-terraform's wrapper repeats the plan in `::debug::` and `::set-output` lines.
        if !line.starts_with("::") {
            let column = line.find("{\"format_version\"");
            let skipped = &line[..column.unwrap_or(line.len())];
            // Skipping the end of a plan would drop a whole unit from the review.
            if ["\"root_module\":", "\"prior_state\":"]
                .iter()
                .any(|key| skipped.contains(key))
            {
                return Err(Error::new("the JSON is truncated")
                    .detail("The beginning of a plan is missing.")
                    .help(WRITE_AGAIN));
            }
            if let Some(column) = column {
                return Ok(Some(offset + column));
            }
        }
        offset += line.len();
    }
}

/// False for a line of Terragrunt's own JSON log; an error for anything else that is no plan.
fn is_plan(keys: &Keys) -> Result<bool> {
    let has = |key: &str| keys.0.contains_key(key);
    let version = keys.0.get("format_version").and_then(Option::as_deref);
    let of_plans = [
        "planned_values",
        "resource_changes",
        "output_changes",
        "action_invocations",
        "errored",
        "applyable",
    ];
    if of_plans.into_iter().any(has) {
        return match version.and_then(|version| version.split('.').next()) {
            None | Some("0" | "1") => Ok(true),
            Some(_) => Err(Error::new("the plan's `format_version` is not 0.x or 1.x")
                .help("upgrade lambdaseal")),
        };
    }
    let bare = has("format_version") && keys.0.len() <= 2;
    let error = if has("lineage") || has("values") || bare {
        Error::new("it is a state file, not a plan")
            .detail("`terraform show -json` prints the state when it is given no plan file.")
    } else if has("@level") || has("@message") {
        Error::new("it is the event stream of `plan -json`, not a plan")
            .detail("The stream leaves out the values that change.")
    } else if has("level") && has("msg") {
        return Ok(false);
    } else {
        Error::new("it is JSON, but not a plan")
    };
    Err(error.help(HOW))
}

fn place(text: &str, start: usize, error: &serde_json::Error) -> String {
    let line = text[..start].matches('\n').count() + error.line();
    format!("line {line}, column {}", error.column())
}

fn invalid(text: &str, start: usize, error: &serde_json::Error) -> Error {
    match error.classify() {
        Category::Eof => Error::new("the JSON is truncated")
            .detail("It ends in the middle of a value.")
            .help(WRITE_AGAIN),
        Category::Data => Error::new(format!(
            "the plan is nested deeper than the limit of {MAX_DEPTH} levels"
        ))
        .detail(format!("See {}.", place(text, start, error)))
        .help("flatten that value, or pass it through `jsonencode`"),
        _ => Error::new(format!(
            "the JSON is broken at {}",
            place(text, start, error)
        ))
        .detail("It may be truncated, or have other output mixed into it.")
        .help(WRITE_AGAIN),
    }
}

/// serde's own message would quote the value, which may be a secret.
fn misshapen(text: &str, start: usize, error: &serde_json::Error) -> Error {
    let place = place(text, start, error);
    Error::new("it does not have the shape of a plan")
        .detail(format!(
            "A field is missing or has another type at {place}."
        ))
        .help(HOW)
}
