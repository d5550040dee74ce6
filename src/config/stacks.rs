//! `[stacks.*]`, checked and put in `after` order.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use super::document::TomlDocument;
use super::file::{BackendConfig, StackEntry};
use super::paths::{written, written_near};
use super::{Project, Stack, Storage, given, unknown};
use crate::error::{Error, Result};
use crate::name::Name;
use crate::text::escape_templates;

pub fn resolve(
    document: &TomlDocument,
    entries: &BTreeMap<String, StackEntry>,
    storage: &Storage,
) -> Result<Vec<Stack>> {
    let mut stacks = Vec::new();
    for (name, entry) in entries {
        let after = entry.after.iter().map(|other| ("after", other));
        let mut named = after.chain(
            entry
                .promote_from
                .iter()
                .map(|stack| ("promote_from", stack)),
        );
        if let Some((key, missing)) = named.find(|(_, other)| !entries.contains_key(*other)) {
            let others = entries.keys().filter(|other| *other != name);
            let error = unknown("stack", missing, others.map(String::as_str));
            return Err(document.place(error, &["stacks", name, key]));
        }
        if entry.environment.is_some() && given(&entry.environment).is_none() {
            let error = Error::usage("`environment` is empty")
                .help("name a GitHub environment, or remove the key to apply on every push");
            return Err(document.place(error, &["stacks", name, "environment"]));
        }
        for (key, role) in [
            ("plan_role", &entry.plan_role),
            ("apply_role", &entry.apply_role),
        ] {
            let checked = role.as_deref().map_or(Ok(()), check_role);
            checked.map_err(|error| document.place(error, &["stacks", name, key]))?;
        }
        if entry.policy.iter().any(|command| command.trim().is_empty()) {
            let error = Error::usage("a `policy` command is empty, so it would pass any plan")
                .help("write the command, or take it out of the list");
            return Err(document.place(error, &["stacks", name, "policy"]));
        }
        let storage = entry.storage().for_stack(storage);
        let storage =
            storage.map_err(|(key, error)| document.place(error, &["stacks", name, key]))?;
        let stack = stack(document.root(), name, entry, storage);
        let mut stack = stack.map_err(|error| document.place(error, &["stacks", name]))?;
        for (function, release) in &entry.release {
            let place =
                |(key, error)| document.place(error, &["stacks", name, "release", function, key]);
            let release = release.resolve(document.root()).map_err(place)?;
            let function = Name::new(function).map_err(|error| place(("", error)))?;
            stack.releases.insert(function, release);
        }
        stacks.push(stack);
    }
    in_order(stacks).map_err(|cycle| {
        let is_after = entries[&cycle[0]].after.contains(&cycle[1]);
        let key = if is_after { "after" } else { "promote_from" };
        let error = Error::usage("stacks wait for each other")
            .detail(format!("`{}`.", cycle.join("` is after `")))
            .help(format!("remove one of these from `{key}`"));
        document.place(error, &["stacks", &cycle[0], key])
    })
}

/// Refuses a release of something that is not one of the config's functions. A config without any
/// leaves them to a `package` step.
pub fn check_released_names(document: &TomlDocument, project: &Project) -> Result<()> {
    let functions = || {
        let functions = project.targets.values().filter(|target| !target.is_layer);
        functions.map(|function| function.name.as_str())
    };
    for stack in &project.stacks {
        for name in stack.releases.keys().map(Name::as_str) {
            if !project.targets.is_empty() && functions().all(|known| known != name) {
                let keys = ["stacks", stack.name.as_str(), "release", name];
                return Err(document.place(unknown("function", name, functions()), &keys));
            }
        }
    }
    Ok(())
}

fn stack(root: &Path, name: &str, entry: &StackEntry, storage: Storage) -> Result<Stack> {
    let dir = written(root, &entry.dir);
    let backend = match &entry.backend_config {
        None => Vec::new(),
        Some(BackendConfig::One(setting)) => vec![setting.clone()],
        Some(BackendConfig::List(settings)) => settings.clone(),
        Some(BackendConfig::Table(table)) => table
            .iter()
            .map(|(key, value)| format!("{key}={}", argument(value)))
            .collect(),
    };
    let vars = entry.vars.iter();
    let promoted = entry.promote_from.iter();
    let promoted = promoted.filter(|name| !entry.after.contains(name));
    let after = entry.after.iter().chain(promoted);
    let after = after.map(|name| Name::new(name));
    let watch = entry.watch.iter();
    let mut stack = Stack {
        tool: entry.tool,
        workspace: entry.workspace.clone(),
        vars: vars.map(|(k, v)| (k.clone(), argument(v))).collect(),
        lock_timeout: entry.lock_timeout.clone(),
        init_args: entry.init_args.clone(),
        plan_args: entry.plan_args.clone(),
        apply_args: entry.apply_args.clone(),
        after: after.collect::<Result<_>>()?,
        plan_role: given(&entry.plan_role).map(str::to_owned),
        apply_role: given(&entry.apply_role).map(str::to_owned),
        role: given(&entry.plan_role).map(str::to_owned),
        environment: given(&entry.environment).map(str::to_owned),
        promote_from: entry.promote_from.as_deref().map(Name::new).transpose()?,
        watch: watch.map(|path| written_near(root, &dir, path)).collect(),
        merged_code: entry.merged_code,
        ignore: entry.ignore.clone(),
        protect: entry.protect.clone(),
        policy: entry.policy.clone(),
        ..Stack::new(Name::new(name)?, dir, storage)
    };
    stack.add_files(root, &entry.var_files, &backend);
    if let Some(text) = &entry.policy_timeout {
        stack.policy_timeout = policy_timeout(text)?;
    }
    Ok(stack)
}

fn policy_timeout(text: &str) -> Result<Duration> {
    match text.trim().parse::<jiff::SignedDuration>() {
        Ok(limit) if limit.is_positive() => Ok(limit.unsigned_abs()),
        _ => Err(
            Error::usage(format!("`{text}` cannot be a `policy_timeout`"))
                .help("write a time above zero with its unit, such as `90s` or `10m`"),
        ),
    }
}

fn check_role(arn: &str) -> Result<()> {
    let pattern =
        regex::Regex::new(r"(?-u)^arn:aws[a-z-]*:iam::\d{12}:role/([!-~]+/)?[\w+=,.@-]+$");
    if pattern.expect("a valid pattern").is_match(arn.trim()) {
        Ok(())
    } else {
        Err(Error::usage(format!("`{arn}` is not the ARN of a role"))
            .help("write it in full, such as `arn:aws:iam::111122223333:role/lambdaseal-plan`"))
    }
}

impl Stack {
    /// Adds variable files and backend settings. Terraform users often name a file from the
    /// stack's folder, so one that is not under `base` is looked for there.
    pub fn add_files(&mut self, base: &Path, var_files: &[String], backend_config: &[String]) {
        let locate = |file: &String| written_near(base, &self.dir, file);
        self.var_files.extend(var_files.iter().map(locate));
        self.backend_config
            .extend(backend_config.iter().map(|setting| {
                if setting.contains('=') {
                    setting.clone()
                } else {
                    locate(setting).to_string_lossy().into_owned()
                }
            }));
    }
}

/// As Terraform takes a value on its command line: a string bare, the rest as HCL.
fn argument(value: &toml::Value) -> String {
    match value {
        toml::Value::String(text) => text.clone(),
        toml::Value::Datetime(time) => time.to_string(),
        other => hcl(other),
    }
}

fn hcl(value: &toml::Value) -> String {
    let quoted = |text: &str| escape_templates(&serde_json::Value::from(text).to_string());
    match value {
        toml::Value::String(text) => quoted(text),
        toml::Value::Datetime(time) => quoted(&time.to_string()),
        toml::Value::Array(items) => {
            format!("[{}]", items.iter().map(hcl).collect::<Vec<_>>().join(","))
        }
        toml::Value::Table(table) => {
            let pairs = table.iter();
            let pairs = pairs.map(|(key, value)| format!("{}:{}", quoted(key), hcl(value)));
            format!("{{{}}}", pairs.collect::<Vec<_>>().join(","))
        }
        scalar => scalar.to_string(),
    }
}

/// Each stack after those it names, and otherwise by name. The error is a cycle of names.
fn in_order(mut waiting: Vec<Stack>) -> Result<Vec<Stack>, Vec<String>> {
    let mut ordered = Vec::new();
    while !waiting.is_empty() {
        let blocker = |stack: &Stack| {
            let blocks = |other: &Stack| stack.after.contains(&other.name);
            waiting.iter().position(blocks)
        };
        if let Some(ready) = waiting.iter().position(|stack| blocker(stack).is_none()) {
            ordered.push(waiting.remove(ready));
            continue;
        }
        let mut trail = Vec::new();
        let mut next = 0;
        while !trail.contains(&next) {
            trail.push(next);
            next = blocker(&waiting[next]).expect("no stack is ready");
        }
        let cycle = trail.into_iter().skip_while(|index| *index != next);
        let names = cycle.chain([next]).map(|index| &waiting[index].name);
        return Err(names.map(Name::to_string).collect());
    }
    Ok(ordered)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn variables_are_spelled_as_terraform_reads_them() {
        let vars: toml::Table = r#"
            a = "x ${y}"
            b = 3
            c = { list = ["${y}", true], n = 1.5 }"#
            .parse()
            .unwrap();
        let spelled: Vec<String> = vars.values().map(argument).collect();
        assert_eq!(
            spelled,
            ["x ${y}", "3", r#"{"list":["$${y}",true],"n":1.5}"#]
        );
    }

    #[test]
    fn a_stack_follows_those_it_names() {
        let name = |text| Name::new(text).unwrap();
        let stack = |own, after: &[&'static str]| Stack {
            after: after.iter().map(|other| name(*other)).collect(),
            ..Stack::new(name(own), "/".into(), Storage::default())
        };
        let stacks = vec![stack("a", &["c"]), stack("b", &[]), stack("c", &["b"])];
        let ordered = in_order(stacks).unwrap();
        let names: Vec<&str> = ordered.iter().map(|stack| stack.name.as_str()).collect();
        assert_eq!(names, ["b", "c", "a"]);

        let stacks = vec![stack("a", &["b"]), stack("b", &["c"]), stack("c", &["b"])];
        assert_eq!(in_order(stacks).unwrap_err(), ["b", "c", "b"]);
    }
}
