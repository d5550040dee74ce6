//! `lambdaseal.toml`, from what was found.

use std::collections::BTreeSet;
use std::path::Path;

use super::git::OriginRemote;
use super::scan::{FoundFunction, FoundStack, RepositoryFiles, RepositoryScan};
use crate::config::{self, StorageSettings, Tool};
use crate::digest::Sha256;
use crate::name::Name;

pub fn render(tree: &RepositoryFiles, scan: &RepositoryScan, bucket: Option<&str>) -> String {
    let mut head = vec![match bucket {
        Some(bucket) => setting("bucket", bucket),
        None if has_bucket_for_each_stack(scan) => {
            "# Each stack has its bucket. `package --stack NAME` uploads to that one alone.".into()
        }
        None => "# The workflows set the bucket. Without one, zips go to .lambdaseal/store.".into(),
    }];
    let regions = scan
        .functions
        .values()
        .filter(|function| !function.is_image);
    let regions: BTreeSet<&str> = regions
        .filter_map(|function| function.region.as_deref())
        .collect();
    if !has_bucket_for_each_stack(scan) {
        head.extend(regional_buckets(&bucket_stem(tree, bucket), &regions));
    }
    head.extend(
        scan.list
            .iter()
            .map(|list| setting("functions_from", &tree.show(&list.file))),
    );
    head.push("skip_unchanged = true".into());
    head.push(setting("comments", "one"));
    let mut tables = vec![head.join("\n")];
    tables.extend(
        scan.functions
            .iter()
            .map(|(name, found)| function(tree, name, found)),
    );
    for found in &scan.stacks {
        let own = found
            .account
            .as_ref()
            .and_then(|id| regional_buckets(&format!("lambdaseal-{id}"), &regions));
        let lines: Vec<String> = [stack(tree, found)].into_iter().chain(own).collect();
        tables.push(lines.join("\n"));
    }
    tables.join("\n\n") + "\n"
}

/// The setting that names a bucket in each region, such as `acme-us-east-1` for the stem `acme`.
fn regional_buckets(stem: &str, regions: &BTreeSet<&str>) -> Option<String> {
    let bucket = |region: &&str| setting(region, &format!("{stem:.45}-{region}"));
    let buckets: Vec<String> = regions.iter().map(bucket).collect();
    (!buckets.is_empty()).then(|| format!("regional_buckets = {{ {} }}", buckets.join(", ")))
}

/// The main bucket's name. Without one, a name that no other repository is likely to have taken.
fn bucket_stem(tree: &RepositoryFiles, bucket: Option<&str>) -> String {
    let flags = StorageSettings {
        bucket: bucket.map(str::to_owned),
        ..StorageSettings::default()
    };
    let named = config::without_file(&flags)
        .ok()
        .and_then(|project| project.storage.bucket);
    named.unwrap_or_else(|| {
        let origin = OriginRemote::of(&tree.repository).map(|origin| origin.repository);
        let seed = origin.unwrap_or_else(|| tree.repository.display().to_string());
        format!("lambdaseal-{}", Sha256::of(seed).short())
    })
}

/// Whether every stack has an account, and so a bucket there. No bucket stack makes another.
pub fn has_bucket_for_each_stack(scan: &RepositoryScan) -> bool {
    !scan.stacks.is_empty() && scan.stacks.iter().all(|stack| stack.account.is_some())
}

/// A function that cannot be packaged yet is commented out. A placeholder would be quicker, but
/// it would take the place of the code that is running.
pub fn function(tree: &RepositoryFiles, name: &Name, function: &FoundFunction) -> String {
    let mut lines = vec![header(
        if function.is_layer {
            "layers"
        } else {
            "functions"
        },
        name,
    )];
    let source = function.source.as_deref().map(|path| tree.show(path));
    let manifest = function.manifest.as_deref().map(|path| tree.show(path));
    let settings = [
        ("source", source.as_deref()),
        ("image", function.image.as_deref()),
        ("build", function.build),
        ("manifest", manifest.as_deref()),
        ("command", function.command.as_deref()),
        ("main", function.main.as_deref()),
        ("runtime", function.runtime.as_deref()),
        ("handler", function.handler.as_deref()),
        ("architecture", function.is_arm.then_some("arm64")),
        ("region", function.region.as_deref()),
    ];
    lines.extend(
        settings
            .into_iter()
            .filter_map(|(key, value)| Some(setting(key, value?))),
    );
    let includes = function.include.iter();
    let includes = includes.map(|(from, to)| {
        format!(
            "{{ {}, {} }}",
            setting("from", &tree.show(from)),
            setting("to", to)
        )
    });
    lines.extend(list("include", includes));
    let loading = &function.loading;
    let lists: [(&str, Vec<&str>); 5] = [
        (
            "exclude",
            function
                .exclude
                .iter()
                .chain(&function.tests)
                .map(String::as_str)
                .collect(),
        ),
        (
            "groups",
            function.groups.iter().map(String::as_str).collect(),
        ),
        (
            "extras",
            function.extras.iter().map(String::as_str).collect(),
        ),
        ("layers", loading.layers.iter().map(Name::as_str).collect()),
        ("skip_checks", loading.skipped_check.into_iter().collect()),
    ];
    lines.extend(
        lists
            .into_iter()
            .filter_map(|(key, items)| list(key, items.into_iter().map(quoted))),
    );
    if !loading.env.is_empty() {
        let variables: Vec<String> = loading
            .env
            .iter()
            .map(|(name, value)| setting(name, value))
            .collect();
        lines.push(format!("env = {{ {} }}", variables.join(", ")));
    }
    if loading.has_more {
        lines.push(
            "start_check = false # It has a layer or a path for code that only Terraform knows."
                .into(),
        );
    }

    if function.missing.is_some() {
        lines.iter_mut().for_each(|line| line.insert_str(0, "# "));
    }
    if let Some(comment) = function.missing.as_deref().or(function.remark) {
        // The advice may quote a file's name.
        lines.insert(
            0,
            format!("# To do: {}.", comment.replace(char::is_control, " ")),
        );
    }
    lines.join("\n")
}

pub fn stack(tree: &RepositoryFiles, stack: &FoundStack) -> String {
    let mut lines = vec![
        header("stacks", &stack.name),
        setting("dir", &tree.show(&stack.dir)),
    ];
    if stack.tool == Tool::Tofu {
        lines.push(setting("tool", "tofu"));
    }
    lines.extend(
        stack
            .workspace
            .iter()
            .map(|name| setting("workspace", name)),
    );
    let show = |file: &Path| quoted(&tree.show(file));
    lines.extend(list(
        "var_files",
        stack.var_files.iter().map(|file| show(file)),
    ));
    lines.extend(list(
        "backend_config",
        stack.backend_config.iter().map(|file| show(file.as_ref())),
    ));
    lines.extend(list(
        "after",
        stack.after.iter().map(|name| quoted(name.as_str())),
    ));
    if stack.builds_merged_code {
        lines.push(setting("merged_code", "build"));
    }
    if let Some(account) = &stack.account {
        let partition = partition(stack.region.as_deref());
        let role = |name| format!("arn:{partition}:iam::{account}:role/lambdaseal-{name}");
        lines.extend([
            setting("bucket", &format!("lambdaseal-{account}")),
            setting("expected_bucket_owner", account),
            setting("plan_role", &role("plan")),
            setting("apply_role", &role("apply")),
        ]);
    }
    lines.extend(
        stack
            .needs_approval
            .then(|| setting("environment", "production")),
    );
    let promoted = stack.promote_from.iter();
    lines.extend(promoted.map(|from| setting("promote_from", from.as_str())));
    // Which of them goes with which state is something only the team knows.
    let var_files = stack.other_var_files.iter().map(|file| show(file));
    lines.extend(var_files.map(|file| format!("# var_files = [{file}]")));
    if let Some(remark) = stack.remark {
        lines.insert(0, format!("# To do: {remark}."));
    }
    lines.join("\n")
}

/// The partition of a stack's region. One that the Terraform does not tell is taken from `AWS_REGION`.
fn partition(region: Option<&str>) -> &'static str {
    let from_environment = std::env::var("AWS_REGION").unwrap_or_default();
    match region.unwrap_or(&from_environment) {
        region if region.starts_with("cn-") => "aws-cn",
        region if region.starts_with("us-gov-") => "aws-us-gov",
        region if region.starts_with("eusc-") => "aws-eusc",
        _ => "aws",
    }
}

fn header(table: &str, name: &Name) -> String {
    if name.as_str().contains('.') {
        format!("[{table}.\"{name}\"]")
    } else {
        format!("[{table}.{name}]")
    }
}

fn setting(key: &str, value: &str) -> String {
    format!("{key} = {}", quoted(value))
}

fn list(key: &str, items: impl Iterator<Item = String>) -> Option<String> {
    let items: Vec<String> = items.collect();
    (!items.is_empty()).then(|| format!("{key} = [{}]", items.join(", ")))
}

/// A JSON string is a TOML string too, and always one line, so it can be commented out.
fn quoted(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}
