//! Keeps a placeholder from being sent over code that another pipeline has deployed.

use crate::aws::Access;
use crate::aws::lambda::Lambda;
use crate::digest::Sha256;
use crate::gate::{Refusal, Stop};
use crate::records::stored_artifact::StoredArtifact;
use crate::terraform::plan::{Action, Plan};

const OVERRIDE: &str = "--overwrite-with-placeholder";

/// A change to any of these makes the provider send the code again.
const CODE_ATTRIBUTES: [&str; 7] = [
    "architectures",
    "code_sha256",
    "s3_bucket",
    "s3_key",
    "s3_object_version",
    "source_code_hash",
    "source_kms_key_arn",
];

/// `known` is every artifact that may be in the plan or live: one placeholder may follow another.
pub async fn check(access: &Access, plan: &Plan, known: &[&StoredArtifact]) -> Result<(), Stop> {
    let placeholders: Vec<_> = known.iter().filter(|code| code.placeholder).collect();
    let is_placeholder = |live: Sha256| placeholders.iter().any(|code| code.sha256 == live);
    let keys: Vec<&str> = placeholders.iter().filter_map(|code| code.key()).collect();
    let mut overwritten = Vec::new();
    for function in sent_one_of(plan, &keys) {
        let live = Lambda::new(access, None).await?.live_code(&function).await;
        let live = live.map_err(|error| {
            error.detail(format!(
                "The plan sends it a placeholder; `{OVERRIDE}` does that without looking."
            ))
        })?;
        if live.is_some_and(|live| !is_placeholder(live.sha256)) {
            overwritten.push(function);
        }
    }
    if overwritten.is_empty() {
        return Ok(());
    }
    Err(Refusal::PlaceholderOverLiveCode(overwritten).into())
}

/// The ARN or name of each function whose update or replacement would send it one of the keys.
fn sent_one_of(plan: &Plan, keys: &[&str]) -> Vec<String> {
    let functions = plan
        .effective()
        .filter(|resource| resource.kind == "aws_lambda_function");
    let updates = functions
        .filter(|function| function.action() == Action::Update || function.action().replaces());
    let sent = updates.filter_map(|update| {
        let values = update.change.values();
        let (before, after) = (&values.before, &values.after);
        let changes =
            |name: &&str| before[name] != after[name] && values.after_unknown[name] != true;
        let function = before["arn"]
            .as_str()
            .or(before["function_name"].as_str())?;
        let sends = update.action().replaces() || CODE_ATTRIBUTES.iter().any(changes);
        (sends && keys.contains(&after["s3_key"].as_str()?)).then(|| function.to_owned())
    });
    sent.collect()
}
