//! Traces a Terragrunt unit: the files that it includes and reads, its dependencies and its module.

mod scope;
mod settings;

use std::sync::LazyLock;

use hcl_edit::expr::Expression;
use regex::Regex;

use self::scope::{TerragruntFile, TerragruntUnit};
pub use self::settings::UnitSettings;
use super::variables::UnitInputs;
use super::{ENVIRONMENT, TERRAGRUNT_FILE, Tracer, remote};
use crate::config::absolute;
use crate::terraform::config::Block;
use crate::terraform::evaluate::{Disk, Value};

const HOOKS: [&str; 3] = ["after_hook", "before_hook", "error_hook"];

/// With one of these set, Terragrunt takes another file or another module than the unit names.
const REDIRECTIONS: [&str; 6] = [
    "TERRAGRUNT_CONFIG",
    "TERRAGRUNT_SOURCE",
    "TERRAGRUNT_SOURCE_MAP",
    "TG_CONFIG",
    "TG_SOURCE",
    "TG_SOURCE_MAP",
];

/// Generated Terraform is not evaluated, so it must have nothing that would need following.
static NEEDS_FOLLOWING: LazyLock<Regex> = LazyLock::new(|| {
    let calls = r"\b(file\w*|templatefile|\w*timestamp|uuid)\(";
    let blocks = r#"\b(module|resource|data|locals)\s*\\?["{]"#;
    Regex::new(&format!(r"{calls}|{blocks}|\.\./")).expect("the pattern is valid")
});

impl Tracer<'_> {
    pub(super) fn unit(&mut self) {
        for (name, value) in self.environment {
            if REDIRECTIONS.contains(&name.as_str()) {
                self.found.unseen(format!("`{name}` is set"));
            } else if name.starts_with("TF_VAR_") || name == "TG_FEATURE" {
                self.found.add(ENVIRONMENT, name, value);
            }
        }
        let dir = &self.stack.dir;
        let unit = TerragruntUnit::new(dir, self.repository, self.environment, self.disk(dir));
        let (own, findings) = unit.log.watch(|| unit.evaluate());
        self.evaluated(&unit.disk, &unit.log, findings);
        for (name, value) in unit.variables_read.take() {
            // As JSON, so that an unset variable differs from an empty one.
            self.found
                .add(ENVIRONMENT, &name, &serde_json::json!(value).to_string());
        }
        for path in unit.found.take() {
            let name = format!("found {}", self.show(&path));
            self.found.add(TERRAGRUNT_FILE, &name, "");
        }
        let files = unit.files.take();
        for file in &files {
            self.found.saw(&file.source);
            if !file.source.path.starts_with(dir) {
                self.path(TERRAGRUNT_FILE, &file.source.path);
            }
            for (block, settings) in &file.blocks {
                self.unit_block(block, settings, &unit.disk);
            }
        }
        if let Some(own) = own {
            self.module_of_unit(&own, &unit.disk);
        }
    }

    fn unit_block(&mut self, block: &Block, settings: &Value, disk: &Disk) {
        let setting = |name: &str| settings.as_map()?.get(name);
        match block.keyword.as_str() {
            "dependency" => match setting("config_path").and_then(Value::as_str) {
                Some(path) => drop(self.found.dependencies.insert(disk.absolute(path))),
                None => self
                    .found
                    .unseen(format!("the path of `{}` is computed", block.address)),
            },
            "remote_state" => self.unit_backend(settings),
            "terraform" => {
                if HOOKS.iter().any(|hook| setting(hook).is_some()) {
                    self.found
                        .untraced("it has a Terragrunt hook, which may read anything");
                }
                if let Some(arguments) = setting("extra_arguments") {
                    self.paths_in(arguments, disk, "extra_arguments");
                    self.found.uses_all_artifacts |= arguments.has_artifacts;
                }
            }
            "generate" => {
                let written = block.get("contents");
                let known = setting("contents").and_then(Value::as_str);
                let text = known
                    .map(str::to_owned)
                    .or(written.map(ToString::to_string));
                // The text of a local that is not worked out may hold anything.
                let is_hidden = known.is_none() && written.is_some_and(Expression::is_traversal);
                if is_hidden {
                    let name = &block.address;
                    self.found
                        .unseen(format!("what `{name}` writes is computed"));
                } else if text.is_some_and(|text| NEEDS_FOLLOWING.is_match(&text)) {
                    let name = &block.address;
                    self.found
                        .unseen(format!("`{name}` writes more than providers and a backend"));
                }
                self.found.uses_all_artifacts |= settings.has_artifacts;
            }
            _ => {}
        }
    }

    fn module_of_unit(&mut self, unit: &TerragruntFile, disk: &Disk) {
        let inputs = UnitInputs {
            values: unit.merged_inputs(),
            is_overridden: unit.passes_other_variables(),
        };
        // An input may be a path that only the module's provider opens.
        self.paths_in(&inputs.values, disk, "inputs");
        let dir = &self.stack.dir;
        match unit.source().as_ref().map(Value::as_str) {
            None => self.root_module(dir, Some(&inputs)),
            Some(None) => self.found.unseen("the source of its module is computed"),
            Some(Some(source)) if source.starts_with(['.', '/']) => {
                self.root_module(&absolute(dir, source), Some(&inputs));
            }
            Some(Some(source)) => {
                if !remote::is_pinned(source, None) {
                    self.found
                        .untraced("the source of its module is not pinned");
                }
                // This follows the unit's own Terraform and variable files.
                self.root_module(dir, Some(&inputs));
                // The module cannot be looked into, and a team's own may declare the variable.
                self.found.uses_all_artifacts |=
                    inputs.values.has_artifacts || !source.contains("terraform-aws-modules/");
            }
        }
    }
}
