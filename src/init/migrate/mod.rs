//! Rewrites Terraform so that functions take their code from lambdaseal. Nothing here writes a file.

mod leftovers;
mod list;
mod lost;
mod obstacles;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;

use super::files::{FileAction, InitFile};
use super::scan::{
    BlockMigration, INPUTS, RepositoryFiles, RepositoryScan, VARIABLE, VARIABLE_BLOCK,
};
use crate::config::Project;
use crate::error::{Error, Result};
use crate::name::Name;
use crate::terraform::config::edit::{BlockSettings, Edits, assignments, span_of};
use crate::terraform::config::{Block, Module, SourceFile};

const BYTE_ORDER_MARK: &str = "\u{feff}";

#[derive(Default)]
pub struct Migration {
    /// The files that change.
    pub files: Vec<InitFile>,
    /// What was left as it is, each with the reason.
    pub left: Vec<String>,
    /// By function, the files that its old zip had and its new one lacks.
    pub lost: BTreeMap<Name, BTreeSet<String>>,
    /// What the first plan will show besides new code.
    pub expect: BTreeSet<String>,
}

/// What the migration works from.
struct MigrationInput<'a> {
    tree: &'a RepositoryFiles,
    scan: &'a RepositoryScan,
    project: &'a Project,
}

pub fn plan(tree: &RepositoryFiles, scan: &RepositoryScan, project: &Project) -> Result<Migration> {
    let repository = MigrationInput {
        tree,
        scan,
        project,
    };
    let (mut migration, mut edits) = (Migration::default(), Edits::default());
    let mut by_module = BTreeMap::<&Path, (Vec<&BlockMigration>, Vec<&BlockMigration>)>::new();
    let mut passed_on = BTreeMap::new();
    for block_migration in &scan.wiring.moves {
        let (moved, unmoved) = by_module.entry(&block_migration.dir).or_default();
        let lost = obstacles::of(&repository, block_migration)
            .map_or_else(|| lost_files(&repository, block_migration), Err);
        if let Err(reason) = &lost {
            let place = repository.place(&block_migration.block);
            migration
                .left
                .push(format!("{place} was left as it is: {reason}"));
            unmoved.push(block_migration);
            continue;
        }
        migration.lost.extend(
            lost.into_iter()
                .flatten()
                .filter(|(_, files)| !files.is_empty()),
        );
        rewrite(&repository, block_migration, &mut edits);
        passed_on.extend(
            block_migration
                .calls
                .iter()
                .map(|call| ((&call.dir, &call.block.address), call)),
        );
        migration.expect.extend(expectations(block_migration));
        moved.push(block_migration);
    }
    for call in passed_on.values() {
        let line = (VARIABLE, repository.for_stack(&call.dir, &call.artifacts));
        set(&mut edits, &call.block, &[], &[line]);
    }

    let moved = by_module
        .values()
        .flat_map(|(moved, _)| moved)
        .map(|migration| (&migration.dir, &migration.block));
    let users = moved.chain(passed_on.values().map(|call| (&call.dir, &call.block)));
    let users: BTreeMap<_, _> = users.filter(|(_, block)| block.address != INPUTS).collect();
    for (dir, block) in users {
        let module = &scan.configurations.modules[dir];
        if module.variable(VARIABLE).is_none() {
            edits.append(
                variables_file(module).unwrap_or(&block.file),
                VARIABLE_BLOCK,
            );
        }
    }
    for (dir, (moved, unmoved)) in &by_module {
        if let Some(module) = scan.configurations.modules.get(*dir) {
            leftovers::remove(
                &repository,
                module,
                (moved, unmoved),
                &mut edits,
                &mut migration,
            );
        }
    }
    list::merge_packages(&repository, &mut edits, &mut migration);
    migration.files = edits
        .finish()
        .into_iter()
        .map(rewritten)
        .collect::<Result<_>>()?;
    Ok(migration)
}

/// What each of a block's zips would lose. If that cannot be told, the reason for leaving it alone.
fn lost_files(
    repository: &MigrationInput,
    block_migration: &BlockMigration,
) -> Result<Vec<(Name, BTreeSet<String>)>, String> {
    let by_name: BTreeMap<_, _> = block_migration
        .names
        .iter()
        .flatten()
        .zip(&block_migration.functions)
        .collect();
    let mut lost = Vec::new();
    for (name, function) in by_name {
        let files = lost::files(
            repository.tree,
            repository.project,
            &repository.project.targets[name],
            function,
        )
        .map_err(|error| format!("its new zip cannot be listed: {error}"))?;
        lost.push((name.clone(), files));
    }
    Ok(lost)
}

/// Points a block at its artifact, for its code and for the settings that the code is built for.
fn rewrite(repository: &MigrationInput, block_migration: &BlockMigration, edits: &mut Edits) {
    let targets = || {
        block_migration
            .names
            .iter()
            .flatten()
            .map(|name| &repository.project.targets[name])
    };
    let is_in_config = |fact: &str| match fact {
        "runtime" => targets().all(|target| target.runtime.is_some()),
        "handler" => targets().all(|target| target.handler.is_some()),
        _ => true,
    };
    let for_stack = |(name, value): &(&'static str, String)| {
        (*name, repository.for_stack(&block_migration.dir, value))
    };
    let (mut remove, mut lines): (_, Vec<_>) = (
        block_migration.remove.clone(),
        block_migration.add.iter().map(for_stack).collect(),
    );
    for (name, value) in block_migration
        .facts
        .iter()
        .filter(|(name, _)| is_in_config(name))
        .map(for_stack)
    {
        match block_migration.block.get(name) {
            Some(written) if block_migration.block.address != INPUTS => {
                edits.replace(&block_migration.block.file, span_of(written), &value)
            }
            _ => {
                remove.push(name.to_owned());
                lines.push((name, value));
            }
        }
    }
    set(edits, &block_migration.block, &remove, &lines);
}

/// Sets attributes of a block, or entries of a Terragrunt unit's `inputs`.
fn set(edits: &mut Edits, block: &Block, old: &[String], new: &[(&str, String)]) {
    if block.address != INPUTS {
        return edits.set(&BlockSettings::of_block(block), old, new);
    }
    match obstacles::inputs_of(&block.file)
        .as_ref()
        .and_then(|inputs| inputs.as_object())
    {
        Some(object) => edits.set(&BlockSettings::of_object(&block.file, object), old, new),
        None => {
            let lines = assignments(new);
            let lines: String = lines.lines().map(|line| format!("  {line}\n")).collect();
            edits.append(&block.file, &format!("{INPUTS} = {{\n{lines}}}"));
        }
    }
}

fn variables_file(module: &Module) -> Option<&Arc<SourceFile>> {
    let is_it = |file: &&Arc<SourceFile>| {
        file.path
            .file_stem()
            .is_some_and(|stem| stem == "variables")
    };
    module
        .files
        .iter()
        .filter(is_it)
        .find(|file| obstacles::in_file(file).is_none())
}

fn expectations(block_migration: &BlockMigration) -> impl Iterator<Item = String> {
    let module = "terraform-aws-modules/lambda destroys or replaces its own packaging helpers, and with `store_on_s3` deletes the old zip. \
                  Lambda keeps its own copy of the code";
    let layer = "Each layer gets a new version, since a version cannot be changed";
    let mut blocks = block_migration
        .replaces
        .iter()
        .chain([&block_migration.block]);
    let is_module = blocks.any(|block| block.get("source_path").is_some());
    let facts = "Nothing changes in a function's runtime, handler or architecture. From now on, set those in `lambdaseal.toml`";
    let notes = [
        (!block_migration.facts.is_empty()).then_some(facts),
        is_module.then_some(module),
        block_migration.functions[0].is_layer.then_some(layer),
    ];
    notes.into_iter().flatten().map(str::to_owned)
}

fn rewritten((file, text): (Arc<SourceFile>, String)) -> Result<InitFile> {
    if let Err(unreadable) = SourceFile::new(&file.path, text.as_str()).parse() {
        return Err(
            Error::new(format!("cannot migrate `{}`", file.path.display()))
                .detail(format!(
                    "The result would not parse: {}. Nothing was written.",
                    unreadable.reason
                ))
                .help("run `lambdaseal init`, and make the changes that it prints by hand"),
        );
    }
    let has_mark = fs_err::read(&file.path)?.starts_with(BYTE_ORDER_MARK.as_bytes());
    let mark = if has_mark { BYTE_ORDER_MARK } else { "" };
    Ok(InitFile {
        path: file.path.clone(),
        content: format!("{mark}{text}"),
        action: FileAction::Rewrite {
            before: format!("{mark}{}", file.text),
        },
    })
}

impl MigrationInput<'_> {
    fn place(&self, block: &Block) -> String {
        format!(
            "`{}` ({}:{})",
            block.address,
            self.tree.show(&block.file.path),
            block.line()
        )
    }

    /// Points an expression at the files of the unit in `dir`, which has its own if it has its own bucket.
    fn for_stack(&self, dir: &Path, expression: &str) -> String {
        let mut stacks = self.project.stacks.iter();
        match stacks.find(|stack| stack.dir == dir && stack.storage != self.project.storage) {
            Some(stack) => expression.replace(
                ".lambdaseal/",
                &format!(".lambdaseal/stacks/{}/", stack.name),
            ),
            None => expression.to_owned(),
        }
    }
}
