//! A stack's settings in the form that their digest is made from. This is a stored format.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::config::{MergedCode, Stack, Storage, Tool};

/// The settings as a JSON object with sorted keys, and without the checkout's own path.
///
/// A setting that is null or empty is left out, so a new one changes the digest only of the stacks
/// that use it. Every field is named here, so that a new one cannot be forgotten.
pub fn text(stack: &Stack, repository: &Path) -> String {
    let Stack {
        name,
        dir,
        tool,
        workspace,
        var_files,
        vars,
        backend_config,
        init_args,
        plan_args,
        after,
        plan_role,
        apply_role,
        environment,
        promote_from,
        watch,
        storage,
        merged_code,
        ignore,
        protect,
        policy,
        releases,
        // It changes no plan, and no verdict on one.
        policy_timeout: _,
        // These differ by command.
        role: _,
        lock_timeout: _,
        apply_args: _,
    } = stack;
    let Storage {
        bucket,
        prefix,
        region,
        kms_key_id,
        expected_bucket_owner,
        regional_buckets,
    } = storage;
    let tool = tool.map(|tool| match tool {
        Tool::Terraform => "terraform",
        Tool::Tofu => "tofu",
        Tool::Terragrunt => "terragrunt",
    });
    let merged_code = match merged_code {
        MergedCode::Refuse => "refuse",
        MergedCode::Build => "build",
    };
    let paths = |paths: &[PathBuf]| paths.iter().map(|path| path.to_string_lossy()).collect();
    let releases = releases.iter().map(|(name, release)| {
        let settings = json!([release.smoke, release.alarms, release.alias, release.canary]);
        (name.as_str(), settings)
    });
    let mut settings = BTreeMap::from([
        ("after", json!(after)),
        ("apply_role", json!(apply_role)),
        ("backend_config", json!(backend_config)),
        ("bucket", json!(bucket)),
        ("dir", json!(dir.to_string_lossy())),
        ("environment", json!(environment)),
        ("expected_bucket_owner", json!(expected_bucket_owner)),
        ("ignore", json!(ignore)),
        ("init_args", json!(init_args)),
        ("kms_key_id", json!(kms_key_id)),
        ("merged_code", json!(merged_code)),
        ("name", json!(name)),
        ("plan_args", json!(plan_args)),
        ("plan_role", json!(plan_role)),
        ("policy", json!(policy)),
        ("prefix", json!(prefix)),
        ("promote_from", json!(promote_from)),
        ("protect", json!(protect)),
        ("region", json!(region)),
        ("regional_buckets", json!(regional_buckets)),
        ("release", releases.collect()),
        ("tool", json!(tool)),
        ("var_files", paths(var_files)),
        ("vars", json!(vars)),
        ("watch", paths(watch)),
        ("workspace", json!(workspace)),
    ]);
    let unset = [Value::Null, json!(""), json!([]), json!({})];
    settings.retain(|_, value| !unset.contains(value));
    let checkout = json!(repository.to_string_lossy()).to_string();
    json!(settings)
        .to_string()
        .replace(checkout.trim_matches('"'), "")
}
