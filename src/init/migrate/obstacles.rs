//! The reasons for which a function's block cannot be rewritten safely.

use std::path::Path;
use std::sync::Arc;

use hcl_edit::expr::Expression;
use regex::Regex;

use super::{BYTE_ORDER_MARK, MigrationInput};
use crate::config::{Architecture, Code};
use crate::init::scan::{BlockMigration, INPUTS, VARIABLE, is_archive, is_off};
use crate::terraform::config::{Block, SourceFile, attribute};

const IGNORE_HASH: &str = "ignore_source_code_hash";

/// The first reason why a block cannot be migrated, with what the user can do about it.
pub fn of(repository: &MigrationInput, migration: &BlockMigration) -> Option<String> {
    if migration.ignores_code {
        return Some("its `ignore_changes` covers its code, so something else may deploy that. If not, take the code's attributes out".into());
    }
    let Some(names) = &migration.names else {
        return Some("nothing in it tells which function of the config each instance is. Make the change that `init` prints by hand".into());
    };
    for (name, function) in names.iter().zip(&migration.functions) {
        let Some(target) = repository.project.targets.get(name) else {
            return Some(format!(
                "the config has no `{name}` yet. Finish its table, and run this again"
            ));
        };
        if target.handler.is_some()
            && function.handler.is_some()
            && target.handler != function.handler
        {
            return Some(format!(
                "the config's `{name}` has another handler, so it may be another function"
            ));
        }
        let has_other_runtime = target.runtime.is_some()
            && function.runtime.is_some()
            && target.runtime != function.runtime;
        let is_settled = function.missing.is_none() && !function.is_layer && !function.is_image;
        if is_settled
            && (has_other_runtime
                || function.is_arm != (target.architecture == Architecture::Arm64))
        {
            return Some(format!(
                "the config's `{name}` has another runtime or architecture, which would replace its own. Make them agree"
            ));
        }
        if let (Some(region), false) = (&function.region, function.is_image) {
            let storages = repository.project.stacks.iter().map(|stack| &stack.storage);
            let has_bucket = storages
                .chain([&repository.project.storage])
                .any(|storage| storage.regional_buckets.contains_key(region));
            if target.region.as_ref() != Some(region) || !has_bucket {
                return Some(format!(
                    "it is in {region}, and Lambda reads a zip only from its own region. Set that as the `region` of `{name}`, name a bucket there in `regional_buckets`, and run this again"
                ));
            }
        }
        match &target.code {
            Code::Placeholder => {
                return Some(format!(
                    "`{name}` is a placeholder, which would replace its code. Set its `source`"
                ));
            }
            Code::Source(source) if function.script_does_more && source.command.is_none() => {
                return Some(format!(
                    "its script does more than a builder would. Give `{name}` a `command` that does the same, and run this again"
                ));
            }
            Code::Source(source)
                if is_archive(&source.path) && !target.is_layer && never_updates(migration) =>
            {
                return Some(format!(
                    "Terraform never deploys a change to its zip, so that may be a dummy which would replace its code. Set the `source` of `{name}` to the code, or have Terraform hash the zip"
                ));
            }
            _ => {}
        }
    }
    if lends_its_zip(repository, migration) {
        return Some("something reads its `local_filename`, which would be empty. Give that its code from `lambda_artifacts` first".into());
    }
    let mut blocks = migration
        .calls
        .iter()
        .map(|call| &call.block)
        .chain([&migration.block]);
    let mut dirs = migration
        .calls
        .iter()
        .map(|call| &call.dir)
        .chain([&migration.dir]);
    blocks
        .find_map(in_block)
        .or_else(|| dirs.find_map(|dir| in_module(repository, migration, dir)))
}

/// Whether Terraform reads a ready-made zip only to create the function.
fn never_updates(
    BlockMigration {
        block, replaces, ..
    }: &BlockMigration,
) -> bool {
    let is_unhashed = if block.keyword == "resource" {
        block.get("source_code_hash").is_none()
    } else {
        block.get(IGNORE_HASH).is_some() && !is_off(block, IGNORE_HASH)
    };
    is_unhashed && replaces.is_empty()
}

/// Whether another block uses the zip that this call of terraform-aws-modules/lambda has on disk.
fn lends_its_zip(repository: &MigrationInput, migration: &BlockMigration) -> bool {
    let address = regex::escape(&migration.block.address);
    let output = Regex::new(&format!(r"\b{address}(\[.*\])?\.local_filename\b"));
    let output = output.expect("the address is escaped");
    let module = repository.scan.configurations.modules.get(&migration.dir);
    let mut files = module.iter().flat_map(|module| &module.files);
    files.any(|file| output.is_match(&file.text))
}

pub fn in_block(block: &Block) -> Option<String> {
    let address = &block.address;
    if !block.overridden_in.is_empty() {
        return Some(format!("an override file changes `{address}`"));
    }
    let inputs = (address == INPUTS)
        .then(|| inputs_of(&block.file))
        .flatten();
    if inputs.is_some_and(|inputs| !inputs.is_object()) {
        return Some("the unit's `inputs` are computed".into());
    }
    in_file(&block.file)
}

pub fn in_file(file: &SourceFile) -> Option<String> {
    let name = file.path.file_name().unwrap_or_default().display();
    if file.is_json() {
        return Some(format!(
            "`{name}` is JSON, which a program usually writes. Make the change that `init` prints there"
        ));
    }
    let saved = fs_err::read_to_string(&file.path);
    let is_exact = saved.is_ok_and(|saved| saved.trim_start_matches(BYTE_ORDER_MARK) == file.text);
    (!is_exact).then(|| format!("`{name}` is not UTF-8. Save it as that"))
}

/// Why the module in `dir` cannot be migrated, if it cannot. All its files must be readable, and
/// each of its callers must be given the new variable.
fn in_module(
    repository: &MigrationInput,
    migration: &BlockMigration,
    dir: &Path,
) -> Option<String> {
    let configurations = &repository.scan.configurations;
    let module = configurations.modules.get(dir)?;
    if let Some(file) = module.unreadable.first() {
        return Some(format!(
            "`{}` cannot be read",
            repository.tree.show(&file.path)
        ));
    }
    let is_given = |call: &&Block| {
        let mut known = migration.calls.iter().map(|known| &known.block);
        call.get(VARIABLE).is_some()
            || known.any(|known| known.file.path == call.file.path && known.address == call.address)
    };
    let other = configurations.calls_of(dir).find(|call| !is_given(call))?;
    Some(format!(
        "{} calls its module too, and is in no stack of this config",
        repository.place(other)
    ))
}

/// The `inputs` of a unit as they are written.
pub fn inputs_of(unit: &Arc<SourceFile>) -> Option<Expression> {
    attribute(&unit.parse().ok()?.attributes, INPUTS).cloned()
}
